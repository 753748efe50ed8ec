"""The recall that one goal's model implies, once its errors have been checked.

With μ a graph's predicted score and f its chance of being feasible, the number of unevaluated
graphs that beat a score t is expected to be

    M(t) = Σ f · Φ((μ + b − t) / σ)

If tⱼ is the j-th best result, the recall is j / k where j + M(tⱼ) = k. The bias b and the error σ
are shared by all graphs. Their posterior comes from the predictions that were made before
evaluation, by whether each of those graphs did beat the k-th best result.

A model's own spreads are not used. They are widest for poor graphs, and those are so many that
their tails would swamp the sum.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtr, softmax

from downselect.base import ranking
from downselect.base.arrays import mix
from downselect.history import History
from downselect.strategies.acquisition import MIN_SPREAD
from downselect.strategies.posterior import Goals, Posterior, Posteriors, log_feasible

# The prior's median σ is USUAL_ERROR at USUAL_EFFORT results for each place in the top k. A search
# that goes on for longer has a model that errs more, and is left with the graphs it errs most on.
USUAL_ERROR, USUAL_EFFORT, ERROR_GROWTH = 0.48, 4.0, 1 / 3
EFFORT_RANGE = (1.0, 10.0)  # without an end to that growth, a long search would never be sure
# That σ is below the errors measured on chosen graphs, as the many poor graphs are easier to judge.
# A weak model tells none apart, though. Its σ moves to the measured one as the deviation of its
# predictions falls from this share of that error to nothing.
USUAL_SIGNAL = 0.65
LOG_ERROR_DEVIATION = 0.15
BIAS_DEVIATION = 0.15
# Models improve, so a prediction's weight falls by e over this share of the results.
MEMORY = 0.3
# Like graphs have like errors, so however many are checked, they count as no more than this many.
MOST_INDEPENDENT = 40
SURPRISE = 0.002  # no hit or miss is less likely than this
_STANDARD_GRID = np.linspace(-3, 3, 9)  # of b and of log σ, in the priors' deviations
_BIN_WIDTH = 0.01  # graphs whose scores are this close are summed as one
_MOST_BINS = 2000
_MOST_THRESHOLDS = 30  # M is worked out at so many results, and interpolated between them


class Recalls(NamedTuple):
    """A recall for each pair of b and σ, and the pairs' posterior chances."""

    values: np.ndarray
    chances: np.ndarray


def untied_ranks(history: History) -> np.ndarray:
    """The results' ranks in the first goal, with ties broken by a hash of the graph's row."""
    return np.argsort(np.lexsort([mix(history.rows), history.values[:, 0]]))


def predicted_values(goal: Posterior, rows: np.ndarray) -> np.ndarray:
    """The model's predictions in the goal's units, as its scores slide when results come.

    They are NaN for a graph that a cheap result has measured.
    """
    values, scores = np.sort(goal.results.values[:, 0]), np.sort(goal.results.target)
    predicted = np.interp(goal.mean[rows], scores, values)
    return np.where(np.isin(rows, goal.measured), np.nan, predicted)


def modelled_recalls(history: History, posteriors: Posteriors, predicted: np.ndarray) -> Recalls:
    """`predicted` has the `predicted_values` of `history.rows` when each was chosen, or NaN."""
    rows, goal = history.unevaluated, posteriors.get(history.goals[0])
    mean, spread, results = (table[:, 0] for table in Goals.of(history, posteriors, rows))
    if goal is not None:  # tied results would all be one threshold, however many places they hold
        is_feasible = np.isin(goal.results.rows, history.rows[history.feasible])
        results = ranking.normal_scores(untied_ranks(goal.results))[is_feasible]
    feasible = np.exp(log_feasible(history, posteriors, rows))
    top = np.sort(results)[::-1][: history.top_k]
    if len(top) + feasible.sum() <= history.top_k or not len(top):  # every feasible graph counts
        return Recalls(np.array([len(top) / max(len(top) + feasible.sum(), 1)]), np.ones(1))

    places = np.unique(np.linspace(1, len(top), _MOST_THRESHOLDS).round().astype(int))
    thresholds = top[places - 1]
    # A known goal is exact, and a graph with a cheap result has that result's own error.
    modelled = np.full(len(rows), False) if goal is None else ~np.isin(rows, goal.measured)
    above, chances = np.zeros((1, len(places))), np.ones(1)
    if goal is not None and modelled.any():
        tested = _Tested.of(history, goal, predicted, results)
        median = _median_error(len(goal.results) / history.top_k, tested, mean[modelled].std())
        bias, error, chances = _errors(tested, median, top[-1])
        above = _expected_above(mean[modelled], feasible[modelled], thresholds, bias, error)
    if not modelled.all():
        error = np.array([max(np.median(spread[~modelled]), MIN_SPREAD)])
        above += _expected_above(mean[~modelled], feasible[~modelled], thresholds, 0 * error, error)
    found = [np.interp(history.top_k, [0, *(places + each)], [0, *places]) for each in above]
    return Recalls(np.array(found) / history.top_k, chances)


class _Tested(NamedTuple):
    """The feasible results that a model chose: the scores `predicted` before evaluation, the
    `actual` ones, and their weights."""

    predicted: np.ndarray
    actual: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(
        cls, history: History, goal: Posterior, predicted: np.ndarray, scores: np.ndarray
    ) -> "_Tested":
        """`predicted` is for every result, and `scores` for the feasible ones."""
        at = np.flatnonzero(history.feasible & ~np.isnan(predicted))
        weights = np.exp((at / len(history) - 1) / MEMORY)
        return cls(
            ranking.to_scores(predicted[at], goal.results.values[:, 0], goal.results.target),
            scores[~np.isnan(predicted[history.feasible])],
            weights / (1 + weights.sum() / MOST_INDEPENDENT),
        )

    def deviation(self) -> float:
        """Of the errors. It starts from one error of 1, the deviation of the scores themselves."""
        errors, total = self.actual - self.predicted, self.weights.sum() + 1
        errors -= self.weights @ errors / total
        return float(np.sqrt((self.weights @ errors**2 + 1) / total))


def _median_error(effort: float, tested: _Tested, signal: float) -> float:
    """The prior's median σ. `signal` is the deviation of the unevaluated graphs' predictions."""
    usual = USUAL_ERROR * (np.clip(effort, *EFFORT_RANGE) / USUAL_EFFORT) ** ERROR_GROWTH
    measured = tested.deviation()
    return float(np.interp(signal / measured, [0, USUAL_SIGNAL], [measured, usual]))


def _errors(tested: _Tested, median: float, threshold: float) -> tuple[np.ndarray, ...]:
    """A grid of b and σ, and each pair's posterior chance."""
    for_bias, for_error = (each.ravel() for each in np.meshgrid(_STANDARD_GRID, _STANDARD_GRID))
    bias, error = BIAS_DEVIATION * for_bias, median * np.exp(LOG_ERROR_DEVIATION * for_error)
    chance = ndtr((tested.predicted + bias[:, None] - threshold) / error[:, None])
    chance = chance.clip(SURPRISE, 1 - SURPRISE)
    likelihoods = np.where(tested.actual >= threshold, chance, 1 - chance)
    log_prior = -(for_bias**2 + for_error**2) / 2
    return bias, error, softmax(np.log(likelihoods) @ tested.weights + log_prior)


def _expected_above(
    mean: np.ndarray,
    feasible: np.ndarray,
    thresholds: np.ndarray,
    bias: np.ndarray,
    error: np.ndarray,
) -> np.ndarray:
    """M, with a row for each bias and error, and a column for each threshold."""
    bins = ((mean - mean.min()) / max(_BIN_WIDTH, np.ptp(mean) / _MOST_BINS)).astype(int)
    counts, sums = np.bincount(bins, feasible), np.bincount(bins, feasible * mean)
    counts, sums = counts[counts > 0], sums[counts > 0]
    leads = sums / counts - thresholds[:, None]
    return np.array(
        [ndtr((leads + b) / sigma) @ counts for b, sigma in zip(bias, error, strict=True)]
    )
