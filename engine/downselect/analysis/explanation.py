"""The few structural rules that go with a good result, with a broken limit, or with failure."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from downselect.analysis import facts, selection
from downselect.analysis.equivalence import copy_keys
from downselect.analysis.phrases import number_text
from downselect.analysis.samples import pool_and_sample, visible_layout, within_budget
from downselect.analysis.selection import LEAST_SUPPORT, Candidates, Effect
from downselect.analysis.structure.statements import Statements
from downselect.base import ranking

if TYPE_CHECKING:
    from downselect.analysis.result import Result

COLUMNS = [
    *("rule", "about", "verdict", "effect", "low", "high", "scale"),
    *("support", "out_of", "top_share", "pool_share", "example", "example_fits", "nodes"),
]
FAILURE = "failure"
NOTHING_CLEAR = "Nothing clear: no structural rule stands out from chance in these results."

# The chance of claiming any rule where there is none. It is shared between the subjects.
_FALSE_CLAIMS = 0.02
_RULES_OF_A_GOAL, _RULES_OF_A_FAULT = 5, 3
_ENOUGH_WITHIN_LIMITS = 30  # with fewer, a goal is explained on those outside the limits too
# Rounds are merged into stages of at least so many results, and into no more stages than so many.
_SMALLEST_STAGE, _MOST_STAGES = 10, 40
# At most so many nodes and edges are read of the results, and of the top or the pool's sample.
_RESULTS_BUDGET, _GROUP_BUDGET = 1_500_000, 200_000
_POOL_SAMPLE = 1000  # which gives a share to within three points
_LEAST_LEAD = 0.05  # of a rule's share of the top over its share of the pool
_OUTLIERS = 0.01  # the share of the values at each end that is winsorised to measure an effect


class Subject(NamedTuple):
    """Something to explain, with its `values` at `positions` of the history.

    A rule is worded so that it moves the values in the direction `sign`.
    """

    name: str
    positions: np.ndarray
    values: np.ndarray
    sign: float = 1.0

    @property
    def is_fault(self) -> bool:
        return self.values.dtype == bool


def explain(result: "Result") -> pd.DataFrame:
    """The table of `Result.explain`."""
    subjects = [
        subject
        for subject in _subjects(result)
        if len(subject.values) >= 2 * LEAST_SUPPORT and len(np.unique(subject.values)) > 1
    ]
    if not subjects:
        return pd.DataFrame(columns=COLUMNS)
    evidence, level = _Evidence(result), _FALSE_CLAIMS / len(subjects)
    rules = [rule for subject in subjects for rule in evidence.rules(subject, level)]
    return pd.DataFrame(rules, columns=COLUMNS)


def _subjects(result: "Result") -> Iterator[Subject]:
    """The goals and limits that had to be paid for, and failure."""
    history, problem = result.history, result.problem
    worked, feasible = np.flatnonzero(history.ok), np.flatnonzero(history.feasible)
    judged = feasible if len(feasible) >= _ENOUGH_WITHIN_LIMITS else worked
    for name in problem.goal:
        if name not in problem.known:
            sign = problem.sign(name)
            yield Subject(name, judged, sign * history.metric(name)[judged], sign)
    for name, (low, high) in history.limits.items():
        if name not in problem.known:
            values, limit = history.metric(name)[worked], {name: problem.limits[name]}
            broken = (values < low) | (values > high)
            yield Subject(f"breaking {facts.limits_text(limit)}", worked, broken)
    yield Subject(FAILURE, np.arange(len(history)), ~history.ok)


class _Evidence:
    """The structural statements that fit the evaluated designs, the top and a pool sample."""

    def __init__(self, result: "Result") -> None:
        self._history = history = result.history
        pool, sample = pool_and_sample(result, _POOL_SAMPLE, _GROUP_BUDGET)
        layout, self._ids = pool.layout, result.pool.ids
        shuffled = np.random.default_rng(0).permutation(history.rows)
        groups = [
            within_budget(layout, shuffled, _RESULTS_BUDGET),
            within_budget(layout, history.rows[history.top], _GROUP_BUDGET),
            sample,
        ]
        self._rows = np.unique(np.concatenate(groups))
        # Copies of one design are one piece of evidence.
        read = np.flatnonzero(np.isin(history.rows, groups[0]))
        self._counted = read[np.unique(copy_keys(result, read), return_index=True)[1]]
        self._top, self._pool = (np.searchsorted(self._rows, rows) for rows in groups[1:])
        self._statements = Statements(visible_layout(result, pool, self._rows), LEAST_SUPPORT)
        self._stages = _stages(result)

    def rules(self, subject: Subject, level: float) -> Iterator[dict[str, Any]]:
        kept = np.isin(subject.positions, self._counted)
        subject = subject._replace(positions=subject.positions[kept], values=subject.values[kept])
        if len(np.unique(subject.values)) < 2:
            return
        statements, stages = self._statements, self._stages[subject.positions]
        holds = statements.holds[self._designs(subject)]
        topics, _ = pd.factorize(np.array([id(each.quantity) for each in statements.each]))
        penalty, allowed = np.log(statements.rivals), self._allowed_signs(subject)
        candidates = Candidates(holds, statements.plainness, penalty, allowed, topics)
        if subject.is_fault:
            scores, most = subject.values, _RULES_OF_A_FAULT
        else:
            scores, most = ranking.normal_scores(subject.values), _RULES_OF_A_GOAL
        signs = selection.select(candidates, scores, stages, level, most)
        if not signs:
            return

        as_stated = {column: sign == subject.sign for column, sign in signs.items()}
        fits = holds[:, list(signs)].toarray() == list(as_stated.values())
        scale, effects = _effects(subject, fits, stages)
        for index, (column, stated) in enumerate(as_stated.items()):
            # Rules are chosen by ranks, and the values must bear them out. A few wild values can
            # widen any interval, so a goal's first rule needs only the right sign.
            margins = subject.sign * (np.array(effects[index]) - (1 if scale == "factor" else 0))
            if margins[0] <= 0 or ((index or subject.is_fault) and margins.min() <= 0):
                continue
            fits_all = statements.holds[:, [column]].toarray()[:, 0] == stated
            example = self._example(subject, fits[:, index] == stated, stated)
            yield {
                "rule": statements.each[column].text(stated),
                "about": subject.name,
                "verdict": "worse" if subject.is_fault else "better",
                **dict(zip(("effect", "low", "high"), effects[index], strict=True)),
                "scale": scale,
                "support": int(fits[:, index].sum()),
                "out_of": len(fits),
                "top_share": fits_all[self._top].mean() if len(self._top) else np.nan,
                "pool_share": fits_all[self._pool].mean(),
                "example": str(self._ids[self._rows[example]]),
                "example_fits": stated,
                "nodes": statements.nodes(statements.each[column], example),
            }

    def _allowed_signs(self, subject: Subject) -> np.ndarray | None:
        """The sign that each statement's effect must have, or 0 if it may not become a rule.

        With one goal, what is called better must be commoner in the top than in the pool.
        """
        top_is_small = 0 < len(self._history.top) <= len(subject.values) / 2
        if subject.is_fault or len(self._history.goals) > 1 or not top_is_small:
            return None
        holds = self._statements.holds
        lead = holds[self._top].mean(axis=0) - holds[self._pool].mean(axis=0)
        return np.where(np.abs(lead) >= _LEAST_LEAD, subject.sign * np.sign(lead), 0)

    def _designs(self, subject: Subject) -> np.ndarray:
        """The row in the statements of each of a subject's results."""
        return np.searchsorted(self._rows, self._history.rows[subject.positions])

    def _example(self, subject: Subject, has_pattern: np.ndarray, stated: bool) -> int:
        """A design on which the pattern can be shown: the best if it is good, else the worst."""
        merit = self._history.target[subject.positions]
        if subject.is_fault:
            merit = np.where(subject.values, -np.inf, merit)
        is_good = stated != subject.is_fault
        order = np.argsort(-merit if is_good else merit, kind="stable")
        return int(self._designs(subject)[order[has_pattern[order]][0]])


def _stages(result: "Result") -> np.ndarray:
    """For each result, the stage of the search that chose it. Imported results are one stage."""
    rounds = [result.trials[row].request.round for row in result.history.rows.tolist()]
    numbers = np.array([-1 if number is None else number for number in rounds])
    results_before = np.searchsorted(np.sort(numbers), numbers)
    return results_before // max(_SMALLEST_STAGE, len(numbers) // _MOST_STAGES)


def _effects(subject: Subject, fits: np.ndarray, stages: np.ndarray) -> tuple[str, list[Effect]]:
    """The rules' effects in the user's units, and the name of their scale."""
    values, fits = subject.values, fits.astype(float)
    if subject.is_fault:
        found = selection.effects(fits, values, stages)
        return "chance", [Effect(*np.clip(effect, -1, 1)) for effect in found]
    by_factors = facts.spans_decades(values)
    values = np.log(values) if by_factors else values
    ends = np.quantile(values, [_OUTLIERS, 1 - _OUTLIERS], method="nearest")
    found = selection.effects(fits, values.clip(*ends) if ends[0] < ends[1] else values, stages)
    if by_factors:
        return "factor", [Effect(*np.exp(effect)) for effect in found]
    return "difference", found


def effect_text(rule: Any) -> str:
    """The effect in a row of the explanation, in words and with its interval."""
    numbers = np.array([rule.effect, rule.low, rule.high])
    if rule.scale == "factor":
        size, low, high = (number_text(number, 2) for number in numbers)
        return f"{rule.about} multiplied by {size} (90% interval {low} to {high})"
    if rule.scale == "chance":
        size, low, high = (f"{100 * number:.0f}" for number in numbers)
        rise = f"chance of {rule.about} higher by {size} percentage points"
        return f"{rise} (90% interval {low} to {high})"
    way, numbers = ("higher", numbers) if rule.effect > 0 else ("lower", -numbers[[0, 2, 1]])
    size, low, high = (number_text(number, 3) for number in numbers)
    return f"{rule.about} {way} by {size} (90% interval {low} to {high})"


def support_text(rule: Any) -> str:
    """How many designs a row of the explanation fits, in words."""
    top = "" if np.isnan(rule.top_share) else f"{rule.top_share:.0%} of the top, "
    return (
        f"fits {top}{rule.pool_share:.0%} of the pool, "
        f"and {rule.support:,} of the {rule.out_of:,} results compared"
    )
