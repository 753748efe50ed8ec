"""What a cheap level's results say of the full values, learned from the graphs that have both.

The cheap values are first put in the full level's units, by matching the two in rank among the
*pairs*. On the scale of normal scores, with x the cheap value,

    full = a + b · x + δ(graph, x)

where δ is a Gaussian process, so a cheap model's bias for a kind of design is learned too. How far
the level is trusted comes from leaving each pair out, and predicting it with x and without.
"""

import dataclasses
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from downselect.base import ranking
from downselect.base.arrays import fold
from downselect.base.packed import EMPTY
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.gaussian import GaussianProcess
from downselect.strategies.posterior import WORKS, Posterior, subjects

MIN_PAIRS = 3  # with fewer different values, there is no telling a rising line from a falling one
# Before any pair, a level is taken to be as good as its user hopes: as if so many pairs had shown
# an error of this size, beside the full values' deviation of 1.
PRIOR_PAIRS, PRIOR_ERROR = 2.0, 0.3
# A level is used if it removes at least a quarter of the variance that the graph alone leaves.
MOST_LEFT = 0.75
_PULL_TO_SLOPE_1 = 0.5  # as strong as two pairs that lie half a deviation from the middle
_MIN_ERROR = 0.02
_PROCESS = GaussianProcess(most=600)


class Screen(NamedTuple):
    """What one level says of one metric.

    Attributes:
        rows: The graphs that have a result at this level and none in full.
        values: Their expected full values, in the units of `History.values`.
        error: Their deviation, in normal scores.
        variance_left: The share that the level leaves of the variance that the graph alone does.
    """

    rows: np.ndarray
    values: np.ndarray
    error: float
    variance_left: float

    @property
    def is_useful(self) -> bool:
        return self.variance_left <= MOST_LEFT


Screens = Mapping[str, Screen]
"""For one metric, by level. A level with too few pairs has none."""


def subjects_with_screened(
    key: int, pool: Pool, history: History
) -> tuple[dict[str, History], dict[str, Screens]]:
    """What there is to learn, with the screened graphs among the results; and the screens."""
    learned, screens = subjects(history), dict[str, Screens]()
    for name, results in learned.items():
        if name != WORKS:
            screens[name] = _screens_of(fold(key, name), pool, history, results)
            learned[name] = _with_screened(results, history, screens[name])
    return learned, screens


def diagnostics(screens: Mapping[str, Screens]) -> dict[str, float]:
    """For each level, the share of the first learned metric's variance that it removes."""
    first = next(iter(screens.values()), {})
    return {f"trust in {level}": max(1 - each.variance_left, 0.0) for level, each in first.items()}


def _screens_of(key: int, pool: Pool, history: History, results: History) -> dict[str, Screen]:
    """`results` is the `history` about one metric."""
    found = {}
    for level, cheap in history.cheaper.items():
        if results.subject in cheap.names:
            about = cheap.about(str(results.subject))
            about = about.take(np.flatnonzero(np.isfinite(about.values[:, 0])))
            if screen := _screen(fold(key, level), pool, results, about, history.unevaluated):
                found[level] = screen
    return found


def _with_screened(results: History, history: History, screens: Screens) -> History:
    """`results`, and after them the screened graphs with their expected values.

    The other metrics and the fields all come from the one level that has the most results, since
    two levels' need not agree in their units.
    """
    rows, values, _ = _best(screens)
    if not len(rows):
        return results
    every = np.append(results.rows, rows)
    useful = [history.cheaper[level] for level, each in screens.items() if each.is_useful]
    source = max([history, *useful], key=len)
    source = source.take(np.flatnonzero(source.ok))
    position = {row: at for at, row in enumerate(source.rows.tolist())}
    at = np.array([position.get(row, -1) for row in every.tolist()])
    others = [name for name in source.names if name != results.subject]
    table = [np.append(source.metric(name), np.nan)[at] for name in others]
    return dataclasses.replace(
        results,
        rows=every,
        ok=np.ones(len(every), bool),
        values=np.column_stack([np.append(results.values[:, 0], values), *table]),
        names=(results.names[0], *others),
        forecasts=[{} for _ in every],
        extras=[source.extras[each] if each >= 0 else EMPTY for each in at],
    )


def measured(posterior: Posterior, screens: Screens) -> Posterior:
    """The posterior, in which each screened graph has what its own cheap result says."""
    rows, _, errors = _best(screens)
    if not len(rows):
        return posterior
    mean, spread = posterior.mean.copy(), posterior.spread.copy()
    mean[rows], spread[rows] = posterior.scores(rows), errors
    return Posterior(posterior.results, mean, spread, rows)


def deviations(screens: Screens) -> np.ndarray:
    """The deviation of each screened graph's expected value, in the order of its subject."""
    return _best(screens)[2]


def _best(screens: Screens) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The screened graphs, each with the value and the error of its most faithful useful level."""
    useful = sorted((each for each in screens.values() if each.is_useful), key=lambda s: s.error)
    rows = np.concatenate([np.zeros(0, int), *(each.rows for each in useful)])
    values = np.concatenate([np.zeros(0), *(each.values for each in useful)])
    errors = np.concatenate([np.zeros(0), *(np.full(len(s.rows), s.error) for s in useful)])
    first = np.sort(np.unique(rows, return_index=True)[1])
    return rows[first], values[first], errors[first]


def _screen(
    key: int, pool: Pool, full: History, cheap: History, unevaluated: np.ndarray
) -> Screen | None:
    pairs, in_full, in_cheap = np.intersect1d(full.rows, cheap.rows, return_indices=True)
    y, x = full.values[:, 0], cheap.values[:, 0]
    if len(np.unique(y[in_full])) < MIN_PAIRS or len(np.unique(x[in_cheap])) < 2:
        return None
    if np.corrcoef(ranking.ranks(y[in_full]), ranking.ranks(x[in_cheap]))[0, 1] < 0:
        x = -x
    # Cheap values are matched by their ranks among all of them, so no outlier stretches the scale.
    x = ranking.normal_scores(x)
    matched = _matched(x, x[in_cheap], y[in_full])
    only_cheap = np.isin(cheap.rows, unevaluated)
    together = np.append(y, matched[only_cheap])
    scale = ranking.normal_scores(together)
    target, x = scale[in_full], ranking.to_scores(matched, together, scale)

    centre = x[in_cheap].mean()
    centred = x[in_cheap] - centre
    slope = (centred @ target + _PULL_TO_SLOPE_1) / (centred @ centred + _PULL_TO_SLOPE_1)
    line = target.mean() + slope * (x - centre)
    covariate = np.zeros(len(pool))
    covariate[cheap.rows] = x
    rows = cheap.rows[only_cheap]
    with_x = _PROCESS.regression(key, pool, pairs, target - line[in_cheap], (covariate,), rows)
    without = _PROCESS.regression(key, pool, pairs, target, (), rows[:0])

    def variance(errors: np.ndarray, prior: float) -> float:
        return float((errors @ errors + PRIOR_PAIRS * prior**2) / (len(errors) + PRIOR_PAIRS))

    error = max(np.sqrt(variance(with_x.left_out_errors, PRIOR_ERROR)), _MIN_ERROR)
    values = ranking.to_scores(line[only_cheap] + with_x.mean, scale, together)
    left = error**2 / variance(without.left_out_errors, 1.0)
    return Screen(rows, values, error, left)


def _matched(x: np.ndarray, paired_x: np.ndarray, paired_y: np.ndarray) -> np.ndarray:
    """`x` in the units of y: the n-th highest of the pairs' x becomes the n-th highest y."""
    levels, group = np.unique(np.sort(paired_x), return_inverse=True)
    means = np.bincount(group, np.sort(paired_y)) / np.bincount(group)
    return ranking.to_scores(x, levels, means)
