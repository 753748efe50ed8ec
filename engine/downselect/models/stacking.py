"""Weighing models by how well each predicted graphs before they were evaluated.

With the members' earlier predictions as the columns of P, and the targets that then came as y, the
weights solve

    min ‖D (P w − y)‖² + pull² ‖w − 1 / m‖²   over w ≥ 0,

and are scaled to add up to 1. There are m members, and the diagonal D lets older results fade.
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


class Predictions(NamedTuple):
    """What each member predicted for some graphs.

    Attributes:
        means: A row for each member, and a column for each of `rows`.
        fits: For each graph, the number of results on which its prediction rested.
    """

    rows: np.ndarray
    means: np.ndarray
    fits: np.ndarray

    @classmethod
    def none(cls, members: int) -> "Predictions":
        return cls(np.zeros(0, int), np.zeros((members, 0), np.float32), np.zeros(0, int))

    @classmethod
    def best_of(
        cls, rows: np.ndarray, means: np.ndarray, blended: np.ndarray, results: int
    ) -> "Predictions":
        kept = best_first(blended, MOST_PENDING)
        return cls(rows[kept], means[:, kept], np.full(len(kept), results, np.int32))

    def with_tested(self, latest: "Predictions", history: History) -> "Predictions":
        """These, and then those of the `latest` predictions whose graphs now have a result."""
        tested = np.isin(latest.rows, history.rows)
        return Predictions(
            *(
                np.concatenate([old, new[..., tested]], axis=-1)[..., -MOST_TESTED:]
                for old, new in zip(self, latest, strict=True)
            )
        )


def weights(tested: Predictions, history: History, pull: float, memory: float) -> np.ndarray:
    """A weight for each member. A result counts `memory` times as much as the one after it."""
    equal = np.full(len(tested.means), 1 / len(tested.means))
    _, positions, results = np.intersect1d(tested.rows, history.rows, return_indices=True)
    table = np.vstack([tested.means[:, positions], history.target[results]])
    # Only differences within one fit's predictions count, since the scale moves as results come.
    fits = tested.fits[positions]
    for fit in np.unique(fits):
        table[:, fits == fit] -= table[:, fits == fit].mean(axis=1, keepdims=True)
    table *= memory ** (len(tested.rows) - positions)
    matrix = np.vstack([table[:-1].T, pull * np.eye(len(equal))])
    solution = scipy.optimize.nnls(matrix, np.append(table[-1], pull * equal))[0]
    return solution / solution.sum() if solution.any() else equal
