"""The paper's measures of a binary classifier."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike


class Confusion(NamedTuple):
    """A confusion matrix. A measure whose denominator is zero is 0.

    >>> Confusion.of(predicted=[1, 1, 0, 0], actual=[1, 0, 0, 0]).precision
    0.5
    """

    true_positives: int
    false_positives: int
    false_negatives: int
    true_negatives: int

    @classmethod
    def of(cls, predicted: ArrayLike, actual: ArrayLike) -> "Confusion":
        said, true = np.asarray(predicted, bool), np.asarray(actual, bool)
        return cls(
            true_positives=int(np.sum(said & true)),
            false_positives=int(np.sum(said & ~true)),
            false_negatives=int(np.sum(~said & true)),
            true_negatives=int(np.sum(~said & ~true)),
        )

    @property
    def accuracy(self) -> float:
        return self.total_set_accuracy(0)

    @property
    def precision(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_positives, 1)

    @property
    def recall(self) -> float:
        return self.true_positives / max(self.true_positives + self.false_negatives, 1)

    @property
    def f1(self) -> float:
        wrong = self.false_positives + self.false_negatives
        return 2 * self.true_positives / max(2 * self.true_positives + wrong, 1)

    @property
    def mcc(self) -> float:
        """The Matthews correlation coefficient."""
        tp, fp, fn, tn = self
        margins = (tp + fp) * (tp + fn) * (tn + fp) * (tn + fn)
        return (tp * tn - fp * fn) / max(math.sqrt(margins), 1)

    def total_set_accuracy(self, known: int) -> float:
        """The accuracy over these unknown graphs and `known` others, whose class is certain."""
        return (self.true_positives + self.true_negatives + known) / max(sum(self) + known, 1)

    def measures(self) -> dict[str, float]:
        names = (*self._fields, "accuracy", "precision", "recall", "f1", "mcc")
        return {name: getattr(self, name) for name in names}
