"""Fields: what an evaluation returns by node, by edge or as an array, in the layout's order."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from enum import StrEnum
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from downselect.base.arrays import frozen
from downselect.base.packed import Packed, is_labelled
from downselect.graphs.layout import Layout
from downselect.graphs.naming import SEVERAL, Names, as_name

# Fields are held in memory for every result, so a larger array is only stored.
MAX_ARRAY_SIZE = 1_000_000


class Support(StrEnum):
    """What a field's values lie on."""

    NODES = "nodes"
    EDGES = "edges"
    ARRAY = "array"


class Field(NamedTuple):
    """One field of many results.

    `values` has a read-only float32 array for each result, or None where it lacks the field. An
    entry is NaN where it was absent or not finite, and a complex number is its magnitude.

    - NODES: (nodes, channels), in the layout's order.
    - EDGES: (2 × edges, channels). Row 2e was given under the key (sender, receiver) of edge e,
      and row 2e + 1 under the reversed key.
    - ARRAY: any shape, which may differ between results.
    """

    support: Support
    values: tuple[np.ndarray | None, ...]


class Aligned(NamedTuple):
    """One field of one result."""

    support: Support
    values: np.ndarray

    @property
    def kind(self) -> tuple[Support, int]:
        """The support and the number of channels, on which a field's results must agree."""
        return self.support, 0 if self.support == Support.ARRAY else self.values.shape[1]


AlignedResults = dict[tuple[int, str], dict[str, Aligned]]
"""Each result's fields, by its graph's row and its digest."""


class FieldReader:
    """Reads the fields of results, and aligns them with their graphs.

    All the readers of a study share the cache `read`, so that each result is aligned only once.
    """

    def __init__(self, layout: Layout, read: AlignedResults) -> None:
        self._layout, self._read = layout, read

    def fields(self, rows: np.ndarray, extras: Sequence[Packed]) -> dict[str, Field]:
        """The fields of these results, sorted by name."""
        results = []
        for row, packed in zip(rows.tolist(), extras, strict=True):
            if (row, packed.digest) not in self._read:
                names, entries = Names(self._layout, row), packed.unpacked()
                found = {name: align(entries[name], names) for name in packed.bulky}
                self._read[row, packed.digest] = {n: each for n, each in found.items() if each}
            results.append(self._read[row, packed.digest])
        every = sorted(set().union(*results))
        return {name: _commonest([result.get(name) for result in results]) for name in every}


def align(value: Any, names: Names) -> Aligned | None:
    """A returned value as a field of the graph with these names, or None if it is no field."""
    try:
        return _aligned(value, names)
    except TypeError:  # a key or a node's name, as it is stored, cannot be hashed
        return None


def _aligned(value: Any, names: Names) -> Aligned | None:
    if is_labelled(value):
        return _of_entries(value.index.tolist(), value.to_numpy().tolist(), names)
    if isinstance(value, Mapping):
        nested = _on_edges(_nested_rows(value), names)
        return nested or _of_entries(list(value), list(value.values()), names)
    if isinstance(value, list | tuple):
        return _on_edges(value, names) or _as_array(_numbers(value))
    return _as_array(_numbers(value)) if isinstance(value, np.ndarray) else None


def _commonest(results: list[Aligned | None]) -> Field:
    """The field of the commonest kind among the results. A result of another kind lacks it."""
    kinds = [result and result.kind for result in results]
    [(winner, _)] = Counter(filter(None, kinds)).most_common(1)
    pairs = zip(results, kinds, strict=True)
    return Field(winner[0], tuple(r.values if r and kind == winner else None for r, kind in pairs))


def _of_entries(keys: list[Hashable], values: list[Any], names: Names) -> Aligned | None:
    """The field for values by key: on the nodes or edges that the keys name, or else an array.

    Exact names are tried before names written as text, and nodes before edges.
    """
    table = _table(values)
    if table is None:
        return None
    for as_text in (False, True):
        if (nodes := names.node_index.find(keys, as_text)) is not None:
            return _scattered(Support.NODES, len(names.nodes), nodes, table)
        if (arcs := names.arc_index.find(keys, as_text)) is not None:
            return _scattered(Support.EDGES, 2 * len(names.edges), arcs, table)
    return _as_array(table[_key_order(keys)])


def _nested_rows(mapping: Mapping[Any, Any]) -> list[tuple[Any, ...]]:
    """The rows of {u: {v: value}}, which is how networkx gives a flow."""
    if not all(isinstance(inner, Mapping) for inner in mapping.values()):
        return []
    return [(u, v, value) for u, inner in mapping.items() for v, value in inner.items()]


def _on_edges(rows: Sequence[Any], names: Names) -> Aligned | None:
    """The field for rows of [u, v, value] or [u, v, key, value], if each names another edge."""
    if not all(isinstance(row, list | tuple) and len(row) in (3, 4) for row in rows):
        return None
    keys = [as_name(row[:-1]) for row in rows]
    # A table of measurements has floats there, even where they are whole.
    if not all(map(_could_be_name, keys)) or (table := _table([row[-1] for row in rows])) is None:
        return None
    arcs = names.arc_index.find(keys, as_text=True)
    return None if arcs is None else _scattered(Support.EDGES, 2 * len(names.edges), arcs, table)


def _could_be_name(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_could_be_name, value))
    return isinstance(value, str | int)


def _scattered(
    support: Support, size: int, places: np.ndarray, table: np.ndarray
) -> Aligned | None:
    clear = places != SEVERAL
    values = np.full((size, table[0].size), np.nan, np.float32)
    values[places[clear]] = table.reshape(len(table), -1)[clear]
    return Aligned(support, frozen(values)) if clear.any() else None


def _as_array(numbers: np.ndarray | None) -> Aligned | None:
    if numbers is None or numbers.size > MAX_ARRAY_SIZE:
        return None
    return Aligned(Support.ARRAY, frozen(numbers))


def _table(values: list[Any]) -> np.ndarray | None:
    """A row of numbers for each value, which is None, a number, a vector or a record of numbers."""
    given = [position for position, value in enumerate(values) if value is not None]
    rows = [values[position] for position in given]
    if rows and all(isinstance(row, dict) for row in rows):
        columns = list(dict.fromkeys(key for row in rows for key in row))
        columns = [columns[position] for position in _key_order(columns)]
        rows = [[row.get(key) for key in columns] for row in rows]
    numbers = _numbers(rows)
    if numbers is None:
        return None
    table = np.full((len(values), *numbers.shape[1:]), np.nan, np.float32)
    table[given] = numbers
    return table


def _numbers(value: Any) -> np.ndarray | None:
    """`value` as float32, if it is a rectangular array of numbers of which some are finite."""
    try:
        array = np.asarray(value)
        if array.dtype == object and all(x is None or isinstance(x, Number) for x in array.flat):
            array = np.where(np.equal(array, np.array(None)), np.nan, array)
            has_complex = any(isinstance(x, complex) for x in array.flat)
            array = array.astype(complex if has_complex else float)
    except (ValueError, OverflowError):  # ragged rows, or an integer beyond any float
        return None
    if array.dtype.kind not in "biufc" or not array.ndim:
        return None
    with np.errstate(over="ignore"):
        numbers = (np.abs(array) if array.dtype.kind == "c" else array).astype(np.float32)
    missing = ~np.isfinite(numbers)
    numbers[missing] = np.nan
    return None if missing.all() else numbers


def _key_order(keys: Sequence[Any]) -> list[int]:
    """The keys' positions, sorted as numbers if all are, so that "20" comes before "100"."""
    try:
        sortable: list[Any] = [float(key) for key in keys]
    except (TypeError, ValueError, OverflowError):
        sortable = [str(key) for key in keys]
    return sorted(range(len(keys)), key=sortable.__getitem__)
