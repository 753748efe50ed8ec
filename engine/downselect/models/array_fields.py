"""Arrays, such as response curves, as a few labels for each graph: their main modes."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from downselect.history import History, Support

MODES = 16  # for all arrays together; later modes are mostly too fine to predict
MOST_ARRAYS = 8
MOST_POINTS = 2048  # a longer array is resampled, which bounds the cost of finding the modes
RESAMPLED_POINTS = 128  # also for arrays whose shapes differ
MODE_SAMPLE = 256  # the modes come from at most so many results
CLIP = 0.01  # this share of each point's values is cut off at each end, against wild results
_MIN_VARIANCE = 1e-6  # as a share of an array's whole variance: less is rounding


class Modes(NamedTuple):
    """The principal components of tables that have a row for each result.

    Each table is centred and scaled to a total variance of 1, so that none drowns the others.
    `centre` and `size` do that, for the tables' columns side by side.
    """

    centre: np.ndarray
    size: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, tables: list[np.ndarray], count: int, last_axes: np.ndarray | None) -> "Modes":
        """From tables in which NaN marks what is absent, and no column is wholly absent."""
        centre = np.concatenate([np.nanmean(table, axis=0) for table in tables])
        sizes = [np.sqrt(np.nanvar(table, axis=0).sum()) or 1.0 for table in tables]
        size = np.repeat(sizes, [table.shape[1] for table in tables])
        sample = np.hstack(tables)[:: len(tables[0]) // MODE_SAMPLE + 1]
        standard = np.nan_to_num((sample - centre) / size)
        axes = np.linalg.svd(standard, full_matrices=False).Vh[:count]
        axes = np.pad(axes, ((0, count - len(axes)), (0, 0)))
        if last_axes is not None and last_axes.shape == axes.shape:
            # The rotation that lies nearest the last modes, so that the warm network's outputs
            # still fit: the orthogonal Procrustes problem (Schönemann, 1966).
            left, _, right = np.linalg.svd(last_axes @ axes.T)
            axes = left @ right @ axes
        return cls(centre, size, axes)

    def amplitudes(self, tables: list[np.ndarray]) -> np.ndarray:
        """An absent value counts as its column's mean. A row that is wholly absent gives NaN."""
        standard = (np.hstack(tables) - self.centre) / self.size
        amplitudes = np.nan_to_num(standard) @ self.axes.T
        amplitudes[np.isnan(standard).all(axis=1)] = np.nan
        return amplitudes

    def tables(self, amplitudes: np.ndarray, widths: list[int]) -> list[np.ndarray]:
        """The tables, of these widths, that have these amplitudes."""
        whole = amplitudes @ (self.axes * self.size).astype(np.float32)
        return np.split(whole + self.centre.astype(np.float32), np.cumsum(widths)[:-1], axis=1)


class Array(NamedTuple):
    """An array's name, and its shape, unless it was `resampled` to that."""

    name: str
    shape: np.ndarray
    resampled: bool


class ArrayFields(NamedTuple):
    arrays: tuple[Array, ...]
    modes: Modes

    @classmethod
    def fit(
        cls, history: History, last: "ArrayFields | None"
    ) -> tuple["ArrayFields", np.ndarray, np.ndarray]:
        """The modes, and for each result its amplitudes and its arrays' summaries."""
        fields = [item for item in history.fields.items() if item[1].support == Support.ARRAY]
        arrays, tables, summaries = [], [], [np.zeros((len(history), 0))]
        for name, field in fields[:MOST_ARRAYS]:
            array, table = _table(name, field.values)
            arrays.append(array)
            tables.append(table)
            summaries.append(np.array(list(map(_summaries, field.values))))
        if not arrays:
            none = Modes(np.zeros(0), np.zeros(0), np.zeros((0, 0)))
            return cls((), none), summaries[0], summaries[0]
        modes = Modes.fit(tables, MODES, last.modes.axes if last else None)
        amplitudes = modes.amplitudes(tables) / np.sqrt(len(tables))
        return cls(tuple(arrays), modes), amplitudes, np.hstack(summaries)

    def forecasts(self, amplitudes: np.ndarray) -> dict[str, np.ndarray]:
        """Each array that was not resampled, with a first axis of graphs."""
        if not self.arrays:
            return {}
        widths = [int(array.shape.prod()) for array in self.arrays]
        tables = self.modes.tables(amplitudes * np.sqrt(len(widths)), widths)
        return {
            array.name: table.reshape(len(table), *array.shape)
            for array, table in zip(self.arrays, tables, strict=True)
            if not array.resampled
        }


def _table(name: str, values: tuple[np.ndarray | None, ...]) -> tuple[Array, np.ndarray]:
    """A row for each result, with NaN where it lacks the array."""
    shapes = Counter(each.shape for each in values if each is not None)
    shape, count = shapes.most_common(1)[0]
    resampled = count < 0.9 * shapes.total() or np.prod(shape) > MOST_POINTS
    array = Array(name, np.array((RESAMPLED_POINTS,) if resampled else shape), bool(resampled))
    table = np.full((len(values), array.shape.prod()), np.nan)
    for row, each in zip(table, values, strict=True):
        if each is not None and resampled:
            points = np.linspace(0, each.size - 1, RESAMPLED_POINTS)
            row[:] = np.interp(points, np.arange(each.size), each.ravel())
        elif each is not None and each.shape == shape:
            row[:] = each.ravel()
    table[:, np.isnan(table).all(axis=0)] = 0
    filled = np.where(np.isnan(table), np.nanmean(table, axis=0), table)
    low, high = np.quantile(filled, [CLIP, 1 - CLIP], axis=0, method="nearest")
    return array, table.clip(low, high)


def _summaries(values: np.ndarray | None) -> list[float]:
    """The maximum, the minimum, the mean and the root mean square."""
    if values is None:
        return [np.nan] * 4
    given = values[np.isfinite(values)].astype(float)
    return [given.max(), given.min(), given.mean(), np.sqrt(np.mean(given**2))]
