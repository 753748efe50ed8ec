"""Weighing models by how well each predicted graphs before they were evaluated.

With the members' earlier predictions as the columns of P, and the targets that then came as y, the
weights solve

    min ‖D (P w − y)‖² + pull² ‖w − c‖²   over w ≥ 0,

and are scaled to add up to 1. The shares c are what the members claim, which are usually equal.
The diagonal D lets older results fade.
The same predictions show by what factor the blend's spread was too narrow or too wide.
"""

from typing import NamedTuple

import numpy as np
import scipy.optimize

from downselect.base.arrays import best_first
from downselect.history import History

# Only the best-scored graphs can be chosen before the next fit, so only they are remembered.
MOST_PENDING = 30_000
# Results further back than this have all but faded.
MOST_TESTED = 2_000
# The spreads start out as if this many results had borne them out.
TRUSTED = 10
_MIN_SPREAD = 0.02  # so that one sure prediction that was wrong cannot widen all the others


class Predictions(NamedTuple):
    """What each member predicted for some graphs.

    Attributes:
        means: A row for each member, and a column for each of `rows`.
        spreads: The blend's spread for each graph, before it was calibrated.
        fits: For each graph, the number of results on which its prediction rested.
    """

    rows: np.ndarray
    means: np.ndarray
    spreads: np.ndarray
    fits: np.ndarray

    @classmethod
    def none(cls, members: int) -> "Predictions":
        means = np.zeros((members, 0), np.float32)
        return cls(np.zeros(0, int), means, means[0], np.zeros(0, int))

    def best(self, blended: np.ndarray) -> "Predictions":
        """Those of the graphs whose `blended` means are the highest."""
        kept = best_first(blended, MOST_PENDING)
        return Predictions(*(array[..., kept] for array in self))

    def with_tested(self, latest: "Predictions", history: History) -> "Predictions":
        """These, and then those of the `latest` predictions whose graphs now have a result."""
        tested = np.isin(latest.rows, history.rows)
        return Predictions(
            *(
                np.concatenate([old, new[..., tested]], axis=-1)[..., -MOST_TESTED:]
                for old, new in zip(self, latest, strict=True)
            )
        )


class Record(NamedTuple):
    """The tested predictions beside the targets that came. Older ones are scaled down, to fade.

    Only differences within one fit's predictions count, since the scale moves as results come. So
    each fit's means and targets are centred, and `freedom` is what that leaves of their number.
    """

    means: np.ndarray
    target: np.ndarray
    spreads: np.ndarray
    freedom: float

    @classmethod
    def of(cls, tested: Predictions, history: History, memory: float) -> "Record":
        """A result counts `memory` times as much as the one after it."""
        _, positions, results = np.intersect1d(tested.rows, history.rows, return_indices=True)
        table = np.vstack([tested.means[:, positions], history.target[results]])
        fits, left = tested.fits[positions], np.ones(len(positions))
        for fit in np.unique(fits):
            table[:, fits == fit] -= table[:, fits == fit].mean(axis=1, keepdims=True)
            left[fits == fit] -= 1 / np.sum(fits == fit)
        fading = memory ** (len(tested.rows) - positions)
        table *= fading
        return cls(table[:-1], table[-1], tested.spreads[positions], float(left @ fading**2))

    def weights(self, claims: np.ndarray, pull: float) -> np.ndarray:
        """A weight for each member."""
        claimed = claims / claims.sum()
        matrix = np.vstack([self.means.T, pull * np.eye(len(claimed))])
        solution = scipy.optimize.nnls(matrix, np.append(self.target, pull * claimed))[0]
        return solution / solution.sum() if solution.any() else claimed

    def spread_factor(self, weights: np.ndarray) -> float:
        """The root mean square of the blend's errors, each in units of its spread."""
        errors = (weights @ self.means - self.target) / self.spreads.clip(_MIN_SPREAD)
        return float(np.sqrt((errors @ errors + TRUSTED) / (self.freedom + TRUSTED)))
