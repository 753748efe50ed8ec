"""Classifying against several thresholds at once.

The paper's classifier asks one question: is this graph in the better half? Ours ask six, from
"among the best 80% of the results?" to "among the best 6%?". That is ordinal regression by binary
classification (Li and Lin, 2007), with most of the effort spent near the top.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import expit, ndtri

from downselect.history import History

THRESHOLDS = ndtri(1 - np.geomspace(0.8, 0.06, 6))  # on the target's scale of normal scores
STRICTEST = slice(3, 6)  # the thresholds that score a graph: the looser ones only teach
SOFTNESS = 0.25  # labels are soft, so that a near miss is not taught as a plain no
CALIBRATION_RESULTS = 1000  # enough to fix a mean and a deviation
_MIN_DEVIATION = 1e-3  # of the logits: a network that has learned nothing is not magnified


def labels(target: np.ndarray) -> np.ndarray:
    """For each result and threshold τ, sigmoid((target − τ) / SOFTNESS)."""
    return expit((target[:, None] - THRESHOLDS) / SOFTNESS)


class Calibration(NamedTuple):
    """From logits, by graph, member and threshold, to scores by graph and member.

    A score is the mean of the strictest logits, scaled so that on the latest results it has the
    target's mean and deviation.
    """

    slope: np.ndarray
    intercept: np.ndarray

    @classmethod
    def fit(cls, history: History, logits_of: Callable[[np.ndarray], np.ndarray]) -> "Calibration":
        target = history.target[-CALIBRATION_RESULTS:]
        fitted = logits_of(history.rows[-CALIBRATION_RESULTS:])[..., STRICTEST].mean(axis=-1)
        slope = target.std() / fitted.std(axis=0).clip(_MIN_DEVIATION)
        return cls(slope, target.mean() - slope * fitted.mean(axis=0))

    def __call__(self, logits: np.ndarray) -> np.ndarray:
        return self.intercept + self.slope * logits[..., STRICTEST].mean(axis=-1)
