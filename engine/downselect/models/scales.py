"""The scale on which a network learns numbers that come in the user's units."""

from typing import NamedTuple

import numpy as np

_ONE_DEVIATION = (0.16, 0.5, 0.84)  # the quantiles of a normal distribution at −1, 0 and 1
_SAMPLE = 20_000  # enough values to fix three quantiles
_LARGEST = 12.0  # sinh(12) is 80,000 widths: anything beyond is just as much an outlier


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
    def fit(cls, table: np.ndarray) -> "Scale":
        columns = [_fit_column(column[np.isfinite(column)]) for column in table.T]
        return cls(*np.reshape(columns, (-1, 3)).T)

    def apply(self, table: np.ndarray) -> np.ndarray:
        return _compressed((table - self.centre) / self.width) / self.deviation

    def invert(self, table: np.ndarray) -> np.ndarray:
        return self.centre + self.width * np.sinh(
            (table * self.deviation).clip(-_LARGEST, _LARGEST)
        )


def _fit_column(values: np.ndarray) -> tuple[float, float, float]:
    if not len(values):
        return 0.0, 1.0, 1.0
    values = values[:: len(values) // _SAMPLE + 1].astype(float)
    low, centre, high = np.quantile(values, _ONE_DEVIATION)
    # Where most values are equal, as in a field that is mostly zero, the others set the width.
    width = (high - low) / 2 or np.abs(values - centre).mean() or 1.0
    return centre, width, _compressed((values - centre) / width).std() or 1.0


def _compressed(standard: np.ndarray) -> np.ndarray:
    return np.arcsinh(standard).clip(-_LARGEST, _LARGEST)
