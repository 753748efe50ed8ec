"""How a study stands, in sentences for people."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from downselect.analysis.phrases import counted, number_text
from downselect.analysis.tables import RuledEvaluation
from downselect.base import ranking
from downselect.evaluation import Fault, Origin, Ruling, Status
from downselect.history import History
from downselect.strategies.noise import degrees_of_freedom, noise_of
from downselect.study.disagreement import sign_of_noise
from downselect.study.revising import lacking, lacking_text
from downselect.study.standing import Trial

if TYPE_CHECKING:
    from downselect.analysis.result import Result

WARNING = "warning"
# A metric spans decades if its highest value is so many times its lowest, and its median.
_WIDE_RATIO, _LONG_TAIL = 50, 5
_SETTLED = 0.05  # the largest share of a settled top that came in the last quarter of the search
_LEAST_TO_SETTLE = 25  # results in that quarter; fewer may bring nothing by chance
_QUOTED_CHARACTERS = 200  # of a warning


def of(result: "Result") -> dict[str, str]:
    """The lines of `downselect status`, by their names. Empty ones are left out."""
    problem, trials, ledger = result.problem, result.trials.values(), result.study.ledger
    goals = ", ".join(f"{way}imise {name}" for name, way in problem.goal.items())
    counts = Counter(str(trial.status) for trial in trials)
    counts["pending"] = len(result.pending)
    counts["imported"] = sum(trial.origin == Origin.IMPORTED for trial in trials)
    evaluated = (
        f"{len(trials):,} of {len(result.pool):,} graphs ({len(trials) / len(result.pool):.1%})"
    )
    devices = result.rounds.get("device", pd.Series()).dropna()
    lines = {
        "Goal": f"{goals}; top {result.history.top_k:,}",
        "Limits": limits_text(problem.limits),
        "Tolerance": ", ".join(f"{n} {size:g}" for n, size in result.history.tolerance.items()),
        "Revised": "; ".join(result.revisions["changes"].tail(1)),
        "Version": result.settings["version"],
        "Evaluated": f"{len(trials):,} designs of an open space" if problem.is_open else evaluated,
        "Results": counts_text(counts),
        "Spent": _spending_text(result),
        "Not charged": uncharged_text(result.ruled),
        "Lacking": lacking_text(*lacking(ledger)),
        "Noise": sign_of_noise(ledger, problem) or _noise_text(result),
        "Fields": fields_text(result.history),
        "Best": _shortfall(result.history),
        "Recall": _recall_text(result),
        "Progress": str(Progress.of(result)) if problem.is_open and len(result.top) else "",
        "Strategy": "{strategy}, seed {seed}".format(**result.settings),
        "Device": "".join(devices.tail(1)),
    }
    return {name: line for name, line in lines.items() if line}


class Progress(NamedTuple):
    """Whether the top is still improving, which needs no model to tell.

    Attributes:
        entered: How many of the `top` came in the last quarter of the search.
        since_best: The number of results that have come since the best in `goal`.
        is_settled: Whether that quarter was long enough to tell, and brought hardly any.
    """

    entered: int
    top: int
    goal: str
    since_best: int
    is_settled: bool

    @classmethod
    def of(cls, result: "Result") -> "Progress":
        history = result.history
        ages = len(history) - arrival_numbers(result)[history.top]
        quarter = math.ceil(len(history) / 4)
        entered = int(np.sum(ages < quarter))
        is_long_enough = quarter >= max(history.top_k, _LEAST_TO_SETTLE)
        is_settled = is_long_enough and entered <= _SETTLED * len(ages)
        return cls(entered, len(ages), history.goals[0], int(ages[0]), is_settled)

    def __str__(self) -> str:
        when = f"{counted(self.since_best, 'result')} ago" if self.since_best else "last"
        return (
            f"{self.entered:,} of the top {self.top:,} came in the last quarter of the search. "
            f"The best {self.goal} came {when}."
        )


def arrival_numbers(result: "Result") -> np.ndarray:
    """For each result of the history, its place in the order of finishing, counted from 1."""
    finished = [result.trials[row].finished for row in result.history.rows.tolist()]
    return np.argsort(np.argsort(finished)) + 1


def front_of(history: History) -> np.ndarray:
    """The positions of the results within the limits that no other beats in every goal."""
    return history.top[ranking.front(history.values[history.top, : len(history.goals)])]


def spans_decades(values: np.ndarray) -> bool:
    """Whether a metric is better read in factors, and on a logarithmic axis."""
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    low, middle, high = np.quantile(values, [0, 0.5, 1])
    return bool(low > 0 and high > _WIDE_RATIO * low and high > _LONG_TAIL * middle)


def broken_limits(result: "Result", position: int) -> str:
    """The limits that the result at a position of the history breaks."""
    history = result.history
    broken = {
        name: result.problem.limits[name]
        for name, (low, high) in history.limits.items()
        if not low <= history.metric(name)[position] <= high
    }
    return limits_text(broken)


def warning_of(trial: Trial) -> str:
    """What the evaluator returned under "warning", if that is text."""
    text = trial.outcome.extras.get(WARNING)
    return text if isinstance(text, str) else ""


def warnings_text(result: "Result") -> str:
    """How much of the top came with a warning, in words. It is blank if none did."""
    history = result.history
    trials = [result.trials[row] for row in history.rows[history.top].tolist()]
    warnings = list(map(warning_of, trials))
    if not (warned := list(filter(None, warnings))):
        return ""
    text = f"{len(warned):,} of the top {len(trials):,} came with a warning, such as"
    text += f' "{warned[0][:_QUOTED_CHARACTERS]}".'
    if warnings[0] and len(warned) < len(trials) and len(history.goals) == 1:
        text += f" The best design without one is {trials[warnings.index('')].id}."
    return text


def limits_text(limits: Mapping[str, tuple[float, float]]) -> str:
    return ", ".join(
        f"{name} {relation} {bound:g}"
        for name, bounds in limits.items()
        for relation, bound in zip((">=", "<="), bounds, strict=True)
        if math.isfinite(bound)
    )


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def fields_text(history: History) -> str:
    """What was taken for a field in the latest result that worked. The others are not read."""
    fields = history.take(np.flatnonzero(history.ok)[-1:]).fields
    return ", ".join(f"{name} ({field.support})" for name, field in fields.items())


def uncharged_text(attempts: Sequence[RuledEvaluation]) -> str:
    """The evaluations that ran, or were told, but do not count against the budget."""
    counts = Counter(filter(None, map(_why_uncharged, attempts)))
    return ", ".join(f"{why}: {count:,}" for why, count in counts.items())


def _why_uncharged(attempt: RuledEvaluation) -> str | None:
    ruling = attempt.verdict.ruling if attempt.verdict else None
    if attempt.evaluation.origin == Origin.CONTROL:
        return "controls" if attempt.status == Status.OK else "controls that failed"
    if ruling is None or not ruling.withdraws:
        return None
    if attempt.fault == Fault.MACHINE:
        return "failures of the machine"
    if ruling in (Ruling.REPEATED, Ruling.UNSETTLED):
        return "failures tried again"
    return str(ruling)


def _spending_text(result: "Result") -> str:
    """What each level has cost. It is blank where the budget just counts graphs."""
    if result.problem.counts_evaluations and not result.problem.noisy:
        return ""
    parts = []
    for level in result.problem.levels:
        costs = [trial.cost for trial in result.every_trial if trial.request.fidelity == level]
        trust = result.rounds.get(f"trust in {level}", pd.Series()).dropna().tail(1)
        trusted = "".join(f", trusted {share:.0%}" for share in trust)
        parts.append(f"{sum(costs):,.6g} on {len(costs):,} {level}{trusted}")
    return "; ".join(parts)


def _noise_text(result: "Result") -> str:
    problem, history = result.problem, result.history
    if not problem.noisy:
        return ""
    if not degrees_of_freedom(history):
        return "not known until a graph has been run twice"
    sizes = [f"{name} ± {number_text(noise_of(history, name), 3)}" for name in problem.learned]
    return f"{', '.join(sizes)} in one run, from {counted(degrees_of_freedom(history), 'repeat')}"


def _shortfall(history: History) -> str:
    if not history.limits or len(history.top):
        return ""
    if history.ok.any():
        return f"none yet: all {history.ok.sum():,} results break a limit"
    return "" if len(history) or len(history.unevaluated) else "no graph meets the limits"


def _recall_text(result: "Result") -> str:
    if result.recall_is_outdated:
        return "out of date; the next round or `downselect report` estimates it again"
    if result.recall is None or _shortfall(result.history):
        return ""
    age = result.results_since_recall
    return f"{result.recall}, before the last {age:,} results" if age > 0 else str(result.recall)
