"""An exact bound on recall, from a uniform random sample of what is unevaluated.

Freeze the k-th best value found. If M unevaluated graphs beat it, recall is at least 1 − M/k. The
number of such graphs in a random sample is hypergeometric, which bounds M whatever any model
believes. The bound holds for one planned look, so the sample is drawn once and stored.
"""

import bisect
import math
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import hypergeom

from downselect.base.arrays import fold
from downselect.base.errors import InputError
from downselect.evaluation import FULL_FIDELITY, Fault, Origin, Status
from downselect.execution.plan import Plan
from downselect.execution.runner import run
from downselect.problem import why_no_recall
from downselect.study.standing import FINISHED, Basis
from downselect.study.study import Study

_ROUNDING = 1e-9  # 100 * (1 - 0.9) is a little under 10


class _Terms(NamedTuple):
    """An audit as it was drawn.

    Attributes:
        threshold: The k-th best value then, with higher as better.
        population: How many graphs had no result then. `sample` holds the rows drawn from them.
        basis: The fields of the study's `Basis` then.
    """

    recall: float
    confidence: float
    threshold: float
    population: int
    sample: np.ndarray
    basis: dict[str, int]


class Audit(NamedTuple):
    """`cost` evaluations are sampled from `population`, and `left` have no result yet.

    Once none is left, `hits` of them beat the frozen value, and recall is at least `bound`.
    """

    recall: float
    confidence: float
    population: int
    cost: int
    left: int
    hits: int = 0
    bound: float | None = None

    def __str__(self) -> str:
        if self.bound is not None:
            return (
                f"Recall is at least {self.bound:.0%}, with {self.confidence:.4g} confidence: "
                f"{self.hits:,} of {self.cost:,} audited graphs beat the k-th best."
            )
        return (
            f"Showing recall {self.recall:g} with {self.confidence:.4g} confidence takes a clean "
            f"audit of {self.cost:,} of the {self.population:,} unevaluated graphs; "
            f"{self.left:,} evaluations are still to pay for."
        )


def audit(
    study: Any, recall: float = 0.9, confidence: float = 0.95, *, spend: bool = False, **how: Any
) -> Audit:
    """Quote an audit of a study or result; with `spend`, carry it out.

    An audit that was begun is continued on its own terms, and a finished one is reported again
    until more has been evaluated. It is drawn anew once graphs are added, or a result that it
    rested on is corrected or redone. Without an evaluator the sample is queued for `ask`. `how`
    takes `workers`, `timeout`, `executor` and `patience`.
    """
    study = getattr(study, "study", study)
    if not (0 < recall <= 1 and 0 < confidence < 1):
        raise InputError("recall and confidence must be between 0 and 1.")
    if reason := why_no_recall(study.problem):
        raise InputError(f"There can be no audit, as {reason}.")
    evaluates = spend and study.problem.evaluate is not None
    if evaluates:
        run(study, Plan(0, only_named=True, **how))  # which checks first for a changed evaluator
    while True:
        with study.store.transaction(write=spend):
            terms = _current_terms(study, recall, confidence)
            if spend:
                study.store.set(audit=terms._asdict())
                study.enqueue(study.pool.ids[terms.sample], Origin.AUDIT)
        queued = _cost_of_named(study)
        so_far = _so_far(study, terms)
        if not (evaluates and queued and so_far.left):
            return so_far
        # The run ends with the sample, and does not go on to what the strategy would choose.
        run(study, Plan(study.spent + queued, only_named=True, **how))


def sample_size(population: int, top_k: int, recall: float, confidence: float) -> int:
    """The smallest sample that shows `recall` if it has no hit."""
    allowed = math.floor(top_k * (1 - recall) + _ROUNDING)
    return bisect.bisect_left(
        range(population), True, key=lambda n: _unlikely(0, population, allowed + 1, n, confidence)
    )


def most_missed(population: int, sample: int, hits: int, confidence: float) -> int:
    """An upper confidence bound on the hits that are outside the sample."""
    return bisect.bisect_left(
        range(population - sample),
        True,
        key=lambda missed: _unlikely(hits, population, hits + missed + 1, sample, confidence),
    )


def _cost_of_named(study: Study) -> float:
    """The cost of what a run with `only_named` would evaluate."""
    named = [trial for trial in study.trials(Status.QUEUED) if trial.origin != Origin.STRATEGY]
    return sum(study.ledger.price(t.task) for t in named if t.request.fidelity == FULL_FIDELITY)


def _unlikely(hits: int, population: int, better: int, sample: int, confidence: float) -> bool:
    """Whether so few hits would be too rare if `better` graphs of the population beat the value."""
    return better > population or hypergeom.cdf(hits, population, better, sample) <= 1 - confidence


def _current_terms(study: Study, recall: float, confidence: float) -> _Terms:
    stored = study.store.setting("audit")
    terms = stored and _Terms(**stored)
    if terms and not _is_superseded(study, terms, recall, confidence):
        return terms
    return _draw(study, recall, confidence)


def _is_superseded(study: Study, terms: _Terms, recall: float, confidence: float) -> bool:
    with study.ledger.reading() as standing:
        if not standing.still_holds(Basis(**terms.basis), len(study.pool)):
            return True
    if _so_far(study, terms).left:
        return False
    return (terms.recall, terms.confidence) != (recall, confidence) or _has_moved_on(study, terms)


def _has_moved_on(study: Study, terms: _Terms) -> bool:
    """Whether the search has results that it asked for after the audit's last one had come."""
    trials, sample = study.trials(*FINISHED), set(terms.sample.tolist())
    times = [t.evaluation.time or 0 for t in trials if t.row in sample and t.evaluation]
    ended = max(times, default=math.inf)
    return any(trial.request.time > ended for trial in trials if trial.row not in sample)


def _draw(study: Study, recall: float, confidence: float) -> _Terms:
    history = study.history()
    if len(history.goals) > 1:
        raise InputError("An audit needs a single goal.")
    if len(history.top) < history.top_k:
        raise InputError(
            f"An audit needs {history.top_k} results within the limits, and there are "
            f"{len(history.top)}. Search further first."
        )
    with study.ledger.reading() as standing:
        basis = standing.basis(len(study.pool))
    population = np.sort(history.unevaluated)
    size = sample_size(len(population), history.top_k, recall, confidence)
    random = np.random.default_rng(fold(study.settings["seed"], "audit", len(history)))
    return _Terms(
        recall,
        confidence,
        threshold=history.values[history.top[-1], 0],
        population=len(population),
        sample=random.choice(population, size, replace=False),
        basis=basis._asdict(),
    )


def _so_far(study: Study, terms: _Terms) -> Audit:
    sample, history = terms.sample, study.history()
    given_up = [trial for trial in study.trials(Status.ERROR) if trial.fault != Fault.UNKNOWN]
    done = [*history.rows, *(t.row for t in given_up if t.request.fidelity == FULL_FIDELITY)]
    left = int((~np.isin(sample, done)).sum())
    quote = Audit(terms.recall, terms.confidence, terms.population, len(sample), left)
    if left:
        return quote
    better = history.rows[history.feasible & (history.values[:, 0] > terms.threshold)]
    hits = int(np.isin(sample, better).sum())
    # A graph that the machine could not evaluate may be better, and it has not been found.
    unknown = int((~np.isin(sample, history.rows)).sum())
    missed = unknown + most_missed(terms.population, len(sample), hits + unknown, terms.confidence)
    return quote._replace(hits=hits, bound=max(1 - missed / history.top_k, 0.0))
