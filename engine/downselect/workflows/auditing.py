"""An exact bound on recall, from a uniform random sample of what is unevaluated.

Freeze the k-th best value found. If M unevaluated graphs beat it, recall is at least 1 − M/k. The
number of such graphs in a random sample is hypergeometric, which bounds M whatever any model
believes. The bound holds for one planned look, so the sample is drawn once and stored.
"""

import bisect
import math
from typing import Any, NamedTuple

import numpy as np

from downselect.base.arrays import fold
from downselect.base.errors import InputError
from downselect.execution.runner import Plan, run
from downselect.study.ledger import FINISHED
from downselect.study.study import Study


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
    until more has been evaluated. Without an evaluator the sample is queued for `ask`. `how`
    takes `workers`, `timeout` and `executor`.
    """
    study = getattr(study, "study", study)
    if not (0 < recall <= 1 and 0 < confidence < 1):
        raise InputError("recall and confidence must be between 0 and 1.")
    with study.store.transaction(write=spend):
        terms = study.store.setting("audit")
        if terms is None or _superseded(study, terms, recall, confidence):
            terms = _draw(study, recall, confidence)
        if spend:
            study.store.set(audit=terms)
            study.enqueue(study.pool.ids[terms["sample"]], origin="audit")
    while spend and study.problem.evaluate and (left := _standing(study, terms).left):
        spent = study.spent
        if study.count("queued"):
            queued = sum(trial.origin != "strategy" for trial in study.trials("queued"))
            run(study, Plan(spent + queued, **how))
        elif any(trial.holder == "runner" for trial in study.trials("pending")):
            run(study, Plan(spent + left, **how))
        if study.spent == spent:
            break
    return _standing(study, terms)


def sample_size(population: int, top_k: int, recall: float, confidence: float) -> int:
    """The smallest sample that shows `recall` if it has no hit."""
    allowed = math.floor(top_k * (1 - recall) + 1e-9)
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


def _unlikely(hits: int, population: int, better: int, sample: int, confidence: float) -> bool:
    from scipy.stats import hypergeom

    return better > population or hypergeom.cdf(hits, population, better, sample) <= 1 - confidence


def _draw(study: Study, recall: float, confidence: float) -> dict[str, Any]:
    history = study.history()
    if len(history.goals) > 1:
        raise InputError("An audit needs a single goal.")
    if len(history.top) < history.top_k:
        raise InputError(
            f"An audit needs {history.top_k} results within the limits, and there are "
            f"{len(history.top)}. Search further first."
        )
    errors = [trial.row for trial in study.trials("error")]
    rest = np.sort(np.concatenate([history.free, history.pending, errors]).astype(int))
    size = sample_size(len(rest), history.top_k, recall, confidence)
    random = np.random.default_rng(fold(study.settings["seed"], "audit", len(history)))
    return {
        "recall": recall,
        "confidence": confidence,
        "threshold": history.values[history.top[-1], 0],
        "population": len(rest),
        "pool": len(study.pool),
        "finished": study.count(*FINISHED),
        "sample": random.choice(rest, size, replace=False),
    }


def _superseded(study: Study, terms: dict[str, Any], recall: float, confidence: float) -> bool:
    if terms["pool"] != len(study.pool):
        return True
    moved_on = study.count(*FINISHED) > terms["finished"] + len(terms["sample"])
    other_terms = (terms["recall"], terms["confidence"]) != (recall, confidence)
    return not _standing(study, terms).left and (moved_on or other_terms)


def _standing(study: Study, terms: dict[str, Any]) -> Audit:
    sample, history = terms["sample"], study.history()
    left = int((~np.isin(sample, [trial.row for trial in study.trials(*FINISHED)])).sum())
    quote = Audit(terms["recall"], terms["confidence"], terms["population"], len(sample), left)
    if left:
        return quote
    better = history.rows[history.feasible & (history.values[:, 0] > terms["threshold"])]
    # A graph that the machine could not evaluate may be better, and it has not been found.
    unknown = int((~np.isin(sample, history.rows)).sum())
    hits = int(np.isin(sample, better).sum())
    missed = unknown + most_missed(quote.population, len(sample), hits + unknown, quote.confidence)
    return quote._replace(hits=hits, bound=max(1 - missed / history.top_k, 0.0))
