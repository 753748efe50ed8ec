"""The scale on which a network learns numbers that come in the user's units."""

from typing import NamedTuple

import numpy as np

_ONE_DEVIATION = (0.16, 0.5, 0.84)  # the quantiles of a normal distribution at −1, 0 and 1
_SAMPLE = 20_000  # enough values to fix three quantiles
_LARGEST = 12.0  # sinh(12) is 80,000 widths: anything beyond is just as much an outlier
_HUGE = float(np.finfo(np.float32).max)
_TINY = float(np.finfo(np.float32).tiny)  # the width of a constant, which then inverts to itself


class Scale(NamedTuple):
    """z = asinh((x − centre) / width) / deviation, for each column.

    The centre and the width come from quantiles. Near the centre z is linear in x, and far from it
    logarithmic. So outliers do not crowd out the rest, and yet, unlike ranks, z can be inverted
    beyond the values that have been seen. NaN stays NaN.
    """

    centre: np.ndarray
    width: np.ndarray
    deviation: np.ndarray

    @classmethod
    def fit(cls, table: np.ndarray, peaks: np.ndarray | None = None) -> "Scale":
        """`peaks` has rows of values that are usual, however far out, and must not be cut off."""
        peaks = table[:0] if peaks is None else peaks
        columns = [_fit_column(*pair) for pair in zip(table.T, peaks.T, strict=True)]
        return cls(*np.reshape(columns, (-1, 3)).T)

    def of_column(self, column: int) -> "Scale":
        return Scale(*(array[column : column + 1] for array in self))

    def apply(self, table: np.ndarray) -> np.ndarray:
        return _compressed((table - self.centre) / self.width) / self.deviation

    def invert(self, table: np.ndarray) -> np.ndarray:
        compressed = (table * self.deviation).clip(-_LARGEST, _LARGEST)
        return self.centre + self.width * np.sinh(compressed)


def as_float32(values: np.ndarray) -> np.ndarray:
    """The precision of fields. A value beyond its range becomes the largest within it."""
    return values.clip(-_HUGE, _HUGE).astype(np.float32)


def _fit_column(values: np.ndarray, peaks: np.ndarray) -> tuple[float, float, float]:
    values = sample = values[np.isfinite(values)].astype(float)
    if not len(values):
        return 0.0, 1.0, 1.0
    if len(values) > _SAMPLE:  # at random, as every nth value could be the same node of each graph
        sample = np.random.default_rng(0).choice(values, _SAMPLE)
    low, centre, high = np.quantile(sample, _ONE_DEVIATION)
    width = (high - low) / 2
    if width * np.sinh(_LARGEST) <= np.abs(peaks - centre).max(initial=0):
        # Most values are equal but for rounding, as in a field that is mostly zero. The others
        # then set the width.
        width = np.abs(values - centre).mean() or _TINY
    return centre, width, _compressed((sample - centre) / width).std() or 1.0


def _compressed(standard: np.ndarray) -> np.ndarray:
    return np.arcsinh(standard).clip(-_LARGEST, _LARGEST)
