"""Intervals and chances from a model's errors on results that it was not shown.

The results are dealt into folds, and the model is fitted once without each. A graph's prediction
is the mean of those fits. Its interval comes from the left-out errors of the results that were
predicted to do about as well, as in cross-conformal prediction (Vovk, 2015). A search evaluates
mostly good graphs, so the errors of all the results together would say little of a poor one.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

from downselect.base import progress
from downselect.base.arrays import fold
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import Model

FOLDS = 5
QUANTILES = (0.5, 0.05, 0.95)  # the median, and the ends of a 90% interval
# An interval rests on the errors of this share of the results, and of at least so many.
NEIGHBOUR_SHARE, MIN_NEIGHBOURS = 0.15, 39
OPENING_SHARE = 0.2  # the first results, among which are a search's only random ones
_MOST_WINDOWS = 200  # quantiles are worked out at so many predictions, and interpolated between
_MIN_SPREAD = 0.02  # so that one sure prediction that was wrong cannot widen all the others
_SLOPE_PENALTY = 0.01  # keeps the logistic curve finite where the model makes no mistake


class Predicted(NamedTuple):
    """Predictions of `History.target`, and the size that the model expects each error to have."""

    mean: np.ndarray
    scale: np.ndarray


class CrossValidated(NamedTuple):
    """The `target` of each result, its prediction when `left_out`, and those of the `wanted`."""

    target: np.ndarray
    left_out: Predicted
    wanted: Predicted

    @classmethod
    def of(
        cls,
        model: Model,
        key: int,
        pool: Pool,
        history: History,
        rows: np.ndarray,
        blur: np.ndarray,
    ) -> "CrossValidated":
        """`blur` is the deviation of each target that is itself an estimate, and else 0. The
        errors are taken against a draw of the true target, so that they include it."""
        folds = _folds(len(history))
        left_out, wanted = np.zeros((2, len(history))), np.zeros((2, len(rows)))
        for number in progress.track(range(FOLDS), "Fitting"):
            held, shown = folds == number, history.take(np.flatnonzero(folds != number))
            asked = np.append(history.rows[held], rows)
            scores = model.score(fold(key, number), {}, pool, shown, asked)
            # A model's spreads vary more than its errors do, so only their root is used.
            spread = np.ones(len(asked)) if scores.spread is None else scores.spread
            both = np.array([scores.mean, np.sqrt(spread.clip(_MIN_SPREAD))])
            left_out[:, held] = both[:, : held.sum()]
            wanted += both[:, held.sum() :] / FOLDS
        target = np.random.default_rng(key).normal(history.target, blur)
        return cls(target, Predicted(*left_out), Predicted(*wanted))

    def quantiles(self) -> np.ndarray:
        """A row for each of the `QUANTILES` of the wanted graphs' targets."""
        order = np.argsort(self.left_out.mean)
        means = self.left_out.mean[order]
        errors = ((self.target - self.left_out.mean) / self.left_out.scale)[order]
        size = min(max(MIN_NEIGHBOURS, int(NEIGHBOUR_SHARE * len(order))), len(order))
        windows = np.lib.stride_tricks.sliding_window_view(np.arange(len(order)), size)
        windows = windows[np.unique(np.linspace(0, len(windows) - 1, _MOST_WINDOWS).astype(int))]
        # Weibull's positions i / (n + 1) are the chances that one more error falls below each.
        by_window = np.quantile(errors[windows], QUANTILES, axis=1, method="weibull")
        centres = means[windows].mean(axis=1)
        offsets = np.array([np.interp(self.wanted.mean, centres, each) for each in by_window])
        return self.wanted.mean + self.wanted.scale * offsets

    def chance(self, happened: np.ndarray) -> np.ndarray:
        """For each wanted graph, the chance of what `happened` to some of the results.

        It is a logistic curve in the prediction. As in Platt (1999), it is fitted to labels that
        are kept off 0 and 1 by Laplace's rule of succession.
        """
        yes, no = happened.sum(), (~happened).sum()
        labels = np.where(happened, (yes + 1) / (yes + 2), 1 / (no + 2))

        def loss(line: np.ndarray) -> float:
            odds = line[0] + line[1] * self.left_out.mean
            fit = labels @ log_expit(odds) + (1 - labels) @ log_expit(-odds)
            return _SLOPE_PENALTY * line[1] ** 2 - fit

        intercept, slope = minimize(loss, np.zeros(2)).x
        return expit(intercept + slope * self.wanted.mean)


def _folds(count: int) -> np.ndarray:
    """The fold of each result. Graphs that were chosen together are alike, and would give each
    other away, so they are left out together. Every fit needs some of the opening, though."""
    opening = int(OPENING_SHARE * count)
    later = np.arange(count - opening) * FOLDS // (count - opening)
    return np.append(np.arange(opening) % FOLDS, later)
