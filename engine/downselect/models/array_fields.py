"""Arrays, such as response curves, as a few labels for each graph: their main modes."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from downselect.history import History, Support
from downselect.models.scales import as_float32

MODES = 16  # for all arrays together; later modes are mostly too fine to predict
MOST_ARRAYS = 8
MOST_POINTS = 2048  # a longer array is resampled, which bounds the cost of finding the modes
USUAL_SHAPE = 0.9  # so is one whose commonest shape has a smaller share of its results
RESAMPLED_POINTS = 128
MODE_SAMPLE = 256  # the modes come from at most so many results
CLIP = 0.01  # this share of each point's values is cut off at each end, against wild results
_ROUNDING = 1e-6  # a table that varies by less than this share of its size is constant


class Modes(NamedTuple):
    """The principal components of tables that have a row for each result.

    Each table is centred and scaled to a total variance of 1, so that none drowns the others.

    Attributes:
        centre, size: What does that, for the tables' columns side by side. A constant table has a
            size of 0, and no part in the amplitudes.
        axes: A row for each mode. Where there are too few to find, the rest are 0.
    """

    centre: np.ndarray
    size: np.ndarray
    axes: np.ndarray

    @classmethod
    def fit(cls, tables: list[np.ndarray], count: int, last_axes: np.ndarray | None) -> "Modes":
        """From tables in which NaN marks what is absent, and no column is wholly absent."""
        centres, sizes = zip(*map(_centre_and_size, tables), strict=True)
        centre, size = np.concatenate(centres), np.repeat(sizes, list(map(len, centres)))
        given = np.flatnonzero(_has_any(tables))
        sample = _standard(tables, given[:: len(given) // MODE_SAMPLE + 1], centre, size)
        axes = np.linalg.svd(sample, full_matrices=False).Vh[:count]
        axes = np.pad(axes, ((0, count - len(axes)), (0, 0)))
        if last_axes is not None and last_axes.shape == axes.shape:
            # The rotation that lies nearest the last modes, so that the warm network's outputs
            # still fit: the orthogonal Procrustes problem (Schönemann, 1966).
            left, _, right = np.linalg.svd(last_axes @ axes.T)
            axes = left @ right @ axes
        return cls(centre, size, axes)

    def amplitudes(self, tables: list[np.ndarray]) -> np.ndarray:
        """An absent value counts as its column's mean. A row that is wholly absent gives NaN."""
        amplitudes = np.full((len(tables[0]), len(self.axes)), np.nan)
        given = np.flatnonzero(_has_any(tables))
        for rows in np.array_split(given, len(given) // MODE_SAMPLE + 1):  # to bound the memory
            amplitudes[rows] = _standard(tables, rows, self.centre, self.size) @ self.axes.T
        return amplitudes

    def tables(self, amplitudes: np.ndarray, widths: list[int]) -> list[np.ndarray]:
        """The tables, of these widths, that have these amplitudes, in the same precision."""
        whole = amplitudes @ (self.axes * self.size).astype(amplitudes.dtype)
        whole += self.centre.astype(amplitudes.dtype)
        return np.split(whole, np.cumsum(widths)[:-1], axis=1)


class Array(NamedTuple):
    """An array's name, and the shape in which it is learned: its own, unless it is `resampled`."""

    name: str
    shape: np.ndarray
    resampled: bool


class ArrayFields(NamedTuple):
    """The first `MOST_ARRAYS` arrays by name, and the modes that they share."""

    arrays: tuple[Array, ...]
    modes: Modes

    @classmethod
    def fit(
        cls, history: History, last: "ArrayFields | None"
    ) -> tuple["ArrayFields", np.ndarray, np.ndarray]:
        """The modes, and for each result its amplitudes and its arrays' summaries."""
        fields = history.fields
        names = [name for name in fields if fields[name].support == Support.ARRAY][:MOST_ARRAYS]
        if not names:
            no_modes = Modes(np.zeros(0), np.zeros(0), np.zeros((0, 0)))
            no_columns = np.zeros((len(history), 0))
            return cls((), no_modes), no_columns, no_columns
        arrays = tuple(_array(name, fields[name].values) for name in names)
        tables = [_table(array, fields[array.name].values) for array in arrays]
        modes = Modes.fit(tables, MODES, last.modes.axes if last else None)
        amplitudes = modes.amplitudes(tables) / np.sqrt(len(tables))  # a total variance of 1
        summaries = np.hstack([list(map(_summaries, fields[name].values)) for name in names])
        return cls(arrays, modes), amplitudes, summaries

    def forecasts(self, amplitudes: np.ndarray) -> dict[str, np.ndarray]:
        """Each array that was not resampled, with a first axis of graphs."""
        if not self.arrays:
            return {}
        widths = [int(array.shape.prod()) for array in self.arrays]
        tables = self.modes.tables(amplitudes.astype(float) * np.sqrt(len(widths)), widths)
        return {
            array.name: as_float32(table).reshape(len(table), *array.shape)
            for array, table in zip(self.arrays, tables, strict=True)
            if not array.resampled
        }


def _centre_and_size(table: np.ndarray) -> tuple[np.ndarray, float]:
    table = table.astype(float)
    centre, size = np.nanmean(table, axis=0), np.sqrt(np.nanvar(table, axis=0).sum())
    return centre, size if size > _ROUNDING * np.linalg.norm(centre) else 0.0


def _has_any(tables: list[np.ndarray]) -> np.ndarray:
    """Which rows have a value in any of the tables."""
    return np.any([np.isfinite(table).any(axis=1) for table in tables], axis=0)


def _standard(
    tables: list[np.ndarray], rows: np.ndarray, centre: np.ndarray, size: np.ndarray
) -> np.ndarray:
    """These rows of the tables side by side, centred and scaled. What is absent is 0."""
    centred = np.nan_to_num(np.hstack([table[rows] for table in tables]) - centre)
    return centred / np.where(size > 0, size, np.inf)


def _array(name: str, values: tuple[np.ndarray | None, ...]) -> Array:
    shapes = Counter(each.shape for each in values if each is not None)
    [(shape, count)] = shapes.most_common(1)
    if count < USUAL_SHAPE * shapes.total() or np.prod(shape) > MOST_POINTS:
        return Array(name, np.array([RESAMPLED_POINTS]), resampled=True)
    return Array(name, np.array(shape), resampled=False)


def _table(array: Array, values: tuple[np.ndarray | None, ...]) -> np.ndarray:
    """A row for each result, with NaN where it lacks the array or has it in an unusual shape."""
    rows = {
        position: _resampled(each) if array.resampled else each.ravel()
        for position, each in enumerate(values)
        if each is not None and (array.resampled or each.shape == tuple(array.shape))
    }
    given = np.array(list(rows.values()), float)
    given[:, np.isnan(given).all(axis=0)] = 0  # a point that no result has is a constant
    filled = np.where(np.isnan(given), np.nanmean(given, axis=0), given)
    low, high = np.quantile(filled, [CLIP, 1 - CLIP], axis=0, method="nearest")
    table = np.full((len(values), given.shape[1]), np.nan, np.float32)
    table[list(rows)] = given.clip(low, high)
    return table


def _resampled(values: np.ndarray) -> np.ndarray:
    """Evenly spaced points from the first value to the last, interpolated linearly."""
    points = np.linspace(0, values.size - 1, RESAMPLED_POINTS)
    # Only the points' neighbours are read, so a long array costs no more than a short one.
    neighbours = np.union1d(np.floor(points), np.ceil(points)).astype(int)
    return np.interp(points, neighbours, values.flat[neighbours])


def _summaries(values: np.ndarray | None) -> list[float]:
    """The maximum, the minimum, the mean and the root mean square."""
    if values is None:
        return [np.nan] * 4
    given = values[np.isfinite(values)].astype(float)
    return [given.max(), given.min(), given.mean(), np.sqrt(np.mean(given**2))]
