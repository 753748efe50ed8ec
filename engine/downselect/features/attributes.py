"""Attributes of any kind as numbers for a network and as labels for counting.

Numbers are kept as int8 in steps of 1 / UNIT, which holds a million graphs in little memory.
"""

from collections.abc import Iterator
from numbers import Real
from typing import NamedTuple

import numpy as np

from downselect.base.arrays import mix, text_hash
from downselect.graphs.columns import Column, Table

UNIT = 32
_FEW = 12  # a number with no more distinct values than this is also a category
_CATEGORIES = 32  # rarer categories share columns
_BINS = 4
_WIDTH = 256
_SAMPLE = 200_000


class Coded(NamedTuple):
    """One attribute: item i has the inputs `inputs[codes[i]]` and the label `labels[codes[i]]`.

    `groups` marks the inputs that are 0 or 1.
    """

    codes: np.ndarray
    inputs: np.ndarray
    labels: np.ndarray
    groups: np.ndarray


class Encoded(NamedTuple):
    """All the attributes of a pool's nodes, edges or graphs."""

    attributes: list[Coded]
    length: int

    @property
    def groups(self) -> np.ndarray:
        return np.concatenate([np.zeros(0, bool), *(a.groups for a in self.attributes)])[:_WIDTH]

    def inputs(self, items: slice | np.ndarray = slice(None)) -> np.ndarray:
        blank = np.zeros((self.length, 0), np.int8)[items]
        return np.hstack([blank, *(a.inputs[a.codes[items]] for a in self.attributes)])[:, :_WIDTH]

    def labels(self, items: np.ndarray) -> np.ndarray:
        blank = np.zeros(len(items), np.uint64)
        return sum((a.labels[a.codes[items]] for a in self.attributes), blank)


def encode(table: Table, length: int) -> Encoded:
    coded = [c for name, column in table.items() for c in _coded(str(name), column) if c]
    return Encoded(coded, length)


def quantised(values: np.ndarray) -> np.ndarray:
    return np.rint(values * UNIT).clip(-127, 127).astype(np.int8)


def _coded(name: str, column: Column) -> Iterator[Coded | None]:
    levels = column.levels
    if levels is None:
        yield _number(name, column.data)
    elif (vectors := _vectors(levels)) is not None:
        for index, values in enumerate(vectors.T[:_WIDTH]):
            yield _number(f"{name}[{index}]", np.append(values, np.nan)[column.data])
    else:
        hashes = Column(np.arange(len(levels)), levels).hashes(name)
        yield _category(column.data, np.append(hashes, np.uint64(0)))


def _vectors(levels: tuple) -> np.ndarray | None:
    """The levels as rows of numbers, if they are all numbers or all equally long lists of them."""
    rows = [np.nan if level is None else level for level in levels]
    if all(isinstance(row, Real) for row in rows):
        return np.array(rows, float)[:, None]
    try:
        array = np.array(rows)
    except ValueError:
        return None
    return array.reshape(len(rows), -1).astype(float) if array.dtype.kind in "biuf" else None


def _category(codes: np.ndarray, hashes: np.ndarray) -> Coded | None:
    """The last of `hashes` stands for "absent"."""
    counts = np.roll(np.bincount(codes.astype(np.int32) + 1, minlength=len(hashes)), -1)
    used = np.lexsort([hashes, -counts])[: np.count_nonzero(counts)]
    if len(used) < 2 or (len(used) > _CATEGORIES and np.median(counts[used]) == 1 and
                         counts[counts == 1].sum() > 0.9 * counts[:-1].sum()):  # fmt: skip
        return None  # constant, or a name that no two items share
    place = np.arange(len(used))
    shared = _CATEGORIES + (hashes[used] % np.uint64(_CATEGORIES // 2)).astype(int)
    place = np.where(place < _CATEGORIES, place, shared)
    inputs = np.zeros((len(hashes), place.max() + 1), np.int8)
    inputs[used, place] = UNIT
    return Coded(codes, inputs, hashes, np.ones(inputs.shape[1], bool))


def _number(name: str, values: np.ndarray) -> Coded | None:
    """A number is seen as its rank and its standard score, at up to 1,024 of its quantiles."""
    present = np.sort(values[~np.isnan(values)])
    if not len(present):
        return None
    grid = np.unique(present[:: max(len(present) // _SAMPLE, 1)])
    if len(grid) > 1024:
        grid = np.unique(present[np.linspace(0, len(present) - 1, 1024).astype(int)])
    codes = np.searchsorted(grid, values).clip(max=len(grid) - 1)
    codes = np.where(np.isnan(values), -1, codes).astype(np.int16)
    rank = (np.searchsorted(present, grid) + np.searchsorted(present, grid, "right")) / 2
    rank /= len(present)
    finite = present[np.isfinite(present)] if np.isfinite(present).any() else np.zeros(1)
    finite = finite / (scale := max(np.abs(finite).max(), 1e-300))
    score = (grid / scale - finite.mean()) / max(finite.std(), 1e-12)
    few = len(grid) <= _FEW
    bins = np.arange(len(grid)) if few else (rank * _BINS).astype(int)
    bin_labels = np.append(mix(np.arange(bins.max() + 1), text_hash(name)), np.uint64(0))
    binned = _category(np.append(bins, -1)[codes], bin_labels)
    if binned is None:
        return None
    at = np.append(bins, -1)
    numbers = np.column_stack([score / 2] if few else [score / 2, 2 * rank - 1])
    numbers = quantised(np.pad(numbers, ((0, 1), (0, 0))))[:, : 2 * (len(grid) > 2)]
    groups = np.append(binned.groups, np.zeros(numbers.shape[1], bool))
    return Coded(codes, np.hstack([binned.inputs[at], numbers]), binned.labels[at], groups)
