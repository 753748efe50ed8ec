"""Attributes of any kind, as inputs for a network and as labels for counting substructures.

An item is a node, an edge or a graph. Its *label* is a 64-bit hash of its attributes, and its
*inputs* are a row of small numbers. Inputs are kept as int8 in steps of 1 / UNIT, which holds a
million graphs in little memory.
"""

from collections.abc import Iterator
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from downselect.base.arrays import mix, text_hash
from downselect.graphs.columns import Column, Table

UNIT = 32  # an int8 then spans ±4, which holds nearly all of a standardised feature
MAX_INPUTS = 384  # for one item; more are cut off, so that long vectors cannot fill the memory
MAX_COMPONENTS = 256  # of a vector, for the same reason
OWN_COLUMNS = 32  # this many of the commonest categories get an input each
SHARED_COLUMNS = 16  # the rarer ones share these, by their hashes
FEW_VALUES = 12  # a number with no more distinct values than this is also a category
QUANTILE_BINS = 4  # any other number's category is its quartile: finer ones would rarely match
GRID_POINTS = 1024  # ranks are read off this many quantiles, which is finer than an int8 can show
IDENTIFIER_SHARE = 0.9  # if this share of items have a value of their own, it only names them

_ABSENT = np.uint64(0)  # the label of an item that lacks the attribute, as in `Column.hashes`


def quantised(values: np.ndarray) -> np.ndarray:
    """The nearest multiples of 1 / UNIT, as int8."""
    return np.rint(values * UNIT).clip(-127, 127).astype(np.int8)


class Vocabulary(NamedTuple):
    """One-hot coding: `labels[i]` sets input `columns[i]`. The labels are sorted.

    "Absent" is a label like any other.
    """

    labels: np.ndarray
    columns: np.ndarray

    @classmethod
    def fit(cls, labels: np.ndarray, counts: np.ndarray) -> "Vocabulary":
        """From labels, which may repeat, and how many items have each."""
        labels, inverse = np.unique(labels[counts > 0], return_inverse=True)
        counts = np.bincount(inverse, counts[counts > 0])
        place = np.argsort(np.argsort(-counts, kind="stable"))
        shared = OWN_COLUMNS + (labels % np.uint64(SHARED_COLUMNS)).astype(int)
        return cls(labels, np.where(place < OWN_COLUMNS, place, shared))

    @property
    def width(self) -> int:
        return int(self.columns.max()) + 1

    def one_hot(self, labels: np.ndarray) -> np.ndarray:
        """`width` inputs, and one more that is reserved for labels outside the vocabulary."""
        at = np.searchsorted(self.labels, labels).clip(max=len(self.labels) - 1)
        columns = np.where(self.labels[at] == labels, self.columns[at], self.width)
        return (UNIT * np.eye(self.width + 1, dtype=np.int8))[columns]

    def groups(self) -> list[bool]:
        """For each of the `width` inputs, whether it marks some items and not all."""
        return [len(self.labels) > 1] * self.width


class Category(NamedTuple):
    """An attribute whose values are only equal or different."""

    name: str
    vocabulary: Vocabulary

    def labels(self, column: Column) -> np.ndarray:
        """Each value's own hash, so that counts tell even two unseen values apart."""
        return column.hashes(self.name)

    def inputs(self, column: Column) -> np.ndarray:
        return self.vocabulary.one_hot(self.labels(column))

    def groups(self) -> list[bool]:
        return [*self.vocabulary.groups(), False]


class Number(NamedTuple):
    """One number. Its inputs are its category, its standard score and, unless it has few values,
    its rank. The rank shows the order of values that span many magnitudes.

    `ranks[i]` is the share of the fitted values that lie below `grid[i]`. The standard score is
    (x / magnitude − mean) / deviation, where `magnitude` keeps squares from overflowing.
    """

    name: str
    grid: np.ndarray
    ranks: np.ndarray
    magnitude: float
    mean: float
    deviation: float
    vocabulary: Vocabulary

    @classmethod
    def fit(cls, name: str, values: np.ndarray) -> "Number":
        """From the items' values, with NaN where there is none."""
        present = np.sort(values[~np.isnan(values)])
        absent = len(values) - len(present)
        if not len(present):
            present = np.zeros(1)
        grid = present[np.append(True, present[1:] != present[:-1])]
        if len(grid) > GRID_POINTS:
            grid = np.unique(present[np.linspace(0, len(present) - 1, GRID_POINTS).astype(int)])
        below = np.searchsorted(present, grid, "left")
        up_to = np.searchsorted(present, grid, "right")
        ranks = (below + up_to) / (2 * len(present))

        finite = present[np.isfinite(present)] if np.isfinite(present).any() else np.zeros(1)
        magnitude = float(np.abs(finite).max()) or 1.0
        finite = finite / magnitude
        # A flag is scaled by its range: a rare one would otherwise get a huge standard score.
        deviation = float(finite.std() if len(grid) > 2 else np.ptp(finite)) or 1.0

        labels = _number_labels(name, grid, ranks, np.append(grid, np.nan))
        vocabulary = Vocabulary.fit(labels, np.append(np.diff(up_to, prepend=0), absent))
        return cls(name, grid, ranks, magnitude, float(finite.mean()), deviation, vocabulary)

    def labels(self, values: np.ndarray) -> np.ndarray:
        return _number_labels(self.name, self.grid, self.ranks, values)

    def inputs(self, values: np.ndarray) -> np.ndarray:
        # An unseen value needs no reserved input, as its standard score describes it.
        category = self.vocabulary.one_hot(self.labels(values))[:, :-1]
        with np.errstate(over="ignore"):
            score = (values / self.magnitude - self.mean) / self.deviation
            numbers = [score / 2]  # halved, to be about as large as the other inputs
            if len(self.grid) > FEW_VALUES:
                numbers.append(2 * _rank(self.grid, self.ranks, values) - 1)
            table = np.where(np.isnan(values)[:, None], 0, np.column_stack(numbers))
            return np.hstack([category, quantised(table)])

    def groups(self) -> list[bool]:
        numbers = [False, False] if len(self.grid) > FEW_VALUES else [False]
        return [*self.vocabulary.groups(), *numbers]


class Vector(NamedTuple):
    """An attribute that holds `length` numbers, or just one. Any other value counts as absent."""

    name: str
    length: int
    components: tuple[Number, ...]

    def labels(self, column: Column) -> np.ndarray:
        labels = [number.labels(values) for number, values in self._split(column)]
        return np.add.reduce(labels)

    def inputs(self, column: Column) -> np.ndarray:
        return np.hstack([number.inputs(values) for number, values in self._split(column)])

    def groups(self) -> list[bool]:
        return [flag for number in self.components for flag in number.groups()]

    def _split(self, column: Column) -> Iterator[tuple[Number, np.ndarray]]:
        return zip(self.components, _components(column, self.length), strict=True)


class AttributeEncoder(NamedTuple):
    """Encodes all the attributes of nodes, of edges or of graphs.

    An attribute that it was not fitted on is ignored, and one that is missing counts as absent.
    A constant attribute is kept, because later graphs may differ in it.
    """

    categories: tuple[Category, ...]
    vectors: tuple[Vector, ...]

    @classmethod
    def fit(cls, table: Table) -> "AttributeEncoder":
        categories, vectors = [], []
        for key, column in table.items():
            # A subset keeps all its pool's levels, which must neither count nor cost time.
            name, column = str(key), column.compacted()
            if column.levels == ():
                continue  # no item has it
            if length := _vector_length(column):
                numbers = [
                    Number.fit(f"{name}[{index}]", values)
                    for index, values in enumerate(_components(column, length))
                ]
                vectors.append(Vector(name, length, tuple(numbers)))
            elif category := _fit_category(name, column):
                categories.append(category)
        return cls(tuple(categories), tuple(vectors))

    def labels(self, table: Table, count: int) -> np.ndarray:
        """A hash for each of the table's `count` items."""
        labels = np.zeros(count, np.uint64)
        for attribute, column in self._paired(table, count):
            labels += attribute.labels(column)
        return labels

    def inputs(self, table: Table, count: int) -> np.ndarray:
        """A row of int8 for each of the table's `count` items."""
        blocks = [attribute.inputs(column) for attribute, column in self._paired(table, count)]
        return np.hstack([np.zeros((count, 0), np.int8), *blocks])[:, :MAX_INPUTS]

    def group_columns(self) -> np.ndarray:
        """The inputs that mark a group: the items that share one value of an attribute."""
        flags = [flag for attribute in self._attributes() for flag in attribute.groups()]
        return np.flatnonzero(flags[:MAX_INPUTS])

    def _attributes(self) -> list[Category | Vector]:
        return [*self.categories, *self.vectors]

    def _paired(self, table: Table, count: int) -> Iterator[tuple[Category | Vector, Column]]:
        columns = {str(key): column for key, column in table.items()}
        missing = Column.absent(count)
        for attribute in self._attributes():
            yield attribute, columns.get(attribute.name, missing)


def _fit_category(name: str, column: Column) -> Category | None:
    """None for an identifier, such as a part number, from which nothing can be learned."""
    levels = column.levels or ()
    codes, counts = np.unique(column.data, return_counts=True)
    given = counts[codes >= 0]
    if len(given) > OWN_COLUMNS and np.sum(given == 1) > IDENTIFIER_SHARE * given.sum():
        return None
    return Category(name, Vocabulary.fit(Column(codes, levels).hashes(name), counts))


def _rank(grid: np.ndarray, ranks: np.ndarray, values: np.ndarray) -> np.ndarray:
    return ranks[np.searchsorted(grid, values).clip(max=len(grid) - 1)]


def _number_labels(
    name: str, grid: np.ndarray, ranks: np.ndarray, values: np.ndarray
) -> np.ndarray:
    """A hash of each value if the grid has few, and else of its quartile."""
    if len(grid) <= FEW_VALUES:
        return Column(values, None).hashes(name)
    quartiles = (_rank(grid, ranks, values) * QUANTILE_BINS).astype(int)
    return np.where(np.isnan(values), _ABSENT, mix(quartiles, text_hash(name)))


def _as_numbers(value: Any) -> np.ndarray | None:
    """A number, or a list or an array of them, as a flat array. None for anything else."""
    try:
        array = np.asarray(float(value) if isinstance(value, Real) else value)
    except (ValueError, OverflowError):
        return None
    return array.ravel() if array.dtype.kind in "biuf" else None


def _vector_length(column: Column) -> int:
    """How many numbers each value holds, or 0 unless that is the same for all. None is skipped."""
    if column.levels is None:
        return 1
    lengths = set()
    for level in column.levels:
        if level is not None:
            numbers = _as_numbers(level)
            if numbers is None:
                return 0
            lengths.add(len(numbers))
    return lengths.pop() if len(lengths) == 1 else 0


def _components(column: Column, length: int) -> Iterator[np.ndarray]:
    """Each component's value for every item: NaN unless the item holds `length` numbers."""
    kept = min(length, MAX_COMPONENTS)
    if column.levels is None:
        values = column.data if length == 1 else np.full(len(column.data), np.nan)
        return iter([values] * kept)
    codes, levels = column.compacted()
    table = np.full((len(levels or ()) + 1, kept), np.nan)  # the last row serves the code −1
    for row, numbers in enumerate(map(_as_numbers, levels or ())):
        if numbers is not None and len(numbers) == length:
            table[row] = numbers[:kept]
    return (values[codes] for values in table.T)
