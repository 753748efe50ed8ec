"""One attribute of every node, edge or graph of a pool, as a flat array."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from downselect.base import plain
from downselect.base.arrays import mix, text_hash

# Stands for an attribute that an item lacks, as None is a value like any other.
ABSENT: Any = type("Absent", (), {})()
_SCALARS = {str, int, float, bool, type(None), type(ABSENT)}


class Column(NamedTuple):
    """An attribute's values, in one of two forms.

    If `levels` is None, `data` holds floats, with NaN where the attribute is absent. Otherwise
    `levels` holds the distinct values, and `data` their codes, with -1 where it is absent.
    """

    data: np.ndarray
    levels: tuple[Any, ...] | None

    @classmethod
    def of(cls, values: Sequence[Any]) -> "Column":
        kinds = set(map(type, values)) - {type(ABSENT)}
        if kinds and kinds <= {float, np.float64}:
            data = np.array([np.nan if v is ABSENT else v for v in values], np.float64)
            if np.isnan(data).sum() == values.count(ABSENT):  # a NaN that was given needs a code
                return cls(data, None)
        keys = values if len(kinds) == 1 and kinds <= _SCALARS else list(map(_key, values))
        levels = dict(zip(keys, values, strict=True))
        levels.pop(ABSENT, None)
        codes = {key: code for code, key in enumerate(levels)} | {ABSENT: -1}
        data = np.fromiter(map(codes.__getitem__, keys), _code_type(len(levels)), len(keys))
        return cls(data, tuple(levels.values()))

    @classmethod
    def absent(cls, length: int) -> "Column":
        return cls(np.full(length, -1, np.int8), ())

    @classmethod
    def join(cls, parts: Sequence["Column"]) -> "Column":
        """The parts end to end. Their codes are translated to one merged list of levels."""
        if any(p.levels is None for p in parts) and not any(p.levels for p in parts):
            floats = [p.data if p.levels is None else p.numbers() for p in parts]
            return cls(np.concatenate(floats), None)
        coded = [part.coded() for part in parts]
        every = [level for part in coded for level in part.levels or ()]
        merged = cls.of(every).coded()
        tables = np.split(merged.data, np.cumsum([len(p.levels or ()) for p in coded])[:-1])
        absent = np.full(1, -1, merged.data.dtype)
        data = [np.append(t, absent)[p.data] for t, p in zip(tables, coded, strict=True)]
        return cls(np.concatenate(data), merged.levels)

    def coded(self) -> "Column":
        """The same values, as codes and levels even if they are floats."""
        if self.levels is not None:
            return self
        levels, codes = np.unique(self.data, return_inverse=True)
        levels = levels[~np.isnan(levels)]
        codes = np.where(np.isnan(self.data), -1, codes).astype(_code_type(len(levels)))
        return Column(codes, tuple(levels.tolist()))

    def take(self, positions: np.ndarray | slice) -> "Column":
        return Column(self.data[positions], self.levels)

    def compacted(self) -> "Column":
        """The same values, without the levels that none of them uses."""
        if not self.levels:
            return self
        used = np.unique(self.data)
        used = used[used >= 0]
        if len(used) == len(self.levels):
            return self
        codes = np.where(self.data < 0, -1, np.searchsorted(used, self.data))
        levels = tuple(self.levels[code] for code in used.tolist())
        return Column(codes.astype(_code_type(len(levels))), levels)

    def tolist(self) -> list[Any]:
        if self.levels is None:
            return [ABSENT if value != value else value for value in self.data.tolist()]
        return [ABSENT if code < 0 else self.levels[code] for code in self.data.tolist()]

    def numbers(self) -> np.ndarray:
        """The values as floats: NaN where absent or not a number."""
        if self.levels is None:
            return self.data
        table = [float(v) if isinstance(v, Real | np.bool_) else np.nan for v in self.levels]
        return np.array([*table, np.nan])[self.data]

    def hashes(self, name: Hashable) -> np.ndarray:
        """A stable hash of the name and each value: 0 where absent."""
        salt = text_hash(str(name))
        if self.levels is None:
            return np.where(np.isnan(self.data), np.uint64(0), _float_hashes(self.data, salt))
        used, codes = np.arange(-1, len(self.levels)), self.data.astype(np.intp) + 1
        if len(self.levels) > len(self.data):
            used, codes = np.unique(self.data, return_inverse=True)
        table = np.zeros(len(used), np.uint64)
        for position, code in enumerate(used.tolist()):
            if code >= 0:
                table[position] = _level_hash(self.levels[code], salt)
        return table[codes]


Table = Mapping[Any, Column]


def table_of(records: Sequence[Mapping[Any, Any]], skip: Iterable[str] = ()) -> Table:
    """Columns for attribute dictionaries. The caller may change its own values afterwards."""
    table = {}
    for name in sorted(set().union(*records) - set(skip), key=str):
        data, levels = Column.of([record.get(name, ABSENT) for record in records])
        table[name] = Column(data, levels and tuple(map(_own, levels)))
    return table


def join_tables(tables: Sequence[Table], lengths: Sequence[int]) -> Table:
    blanks = [Column(np.broadcast_to(np.int8(-1), length), ()) for length in lengths]
    return {
        name: Column.join([t.get(name, blank) for t, blank in zip(tables, blanks, strict=True)])
        for name in sorted(set().union(*tables), key=str)
    }


def records_of(table: Table, start: int, stop: int) -> list[dict[Any, Any]]:
    """Fresh attribute dictionaries for the positions `start:stop`."""
    records: list[dict[Any, Any]] = [{} for _ in range(stop - start)]
    for name, column in table.items():
        for record, value in zip(records, column.take(slice(start, stop)).tolist(), strict=True):
            if value is not ABSENT:
                record[name] = _own(value)
    return records


def table_hashes(table: Table, length: int) -> np.ndarray:
    """One hash of all the attributes at each position."""
    total = np.zeros(length, np.uint64)
    for name, column in table.items():
        total += column.hashes(name)
    return total


def _own(value: Any) -> Any:
    """A copy, unless the value is immutable."""
    return value if type(value) in _SCALARS else plain.copied(value)


def _key(value: Any) -> Any:
    """Equal for interchangeable values. It tells 1, 1.0 and True apart, and takes lists."""
    if value is ABSENT:
        return value
    if isinstance(value, list | tuple):
        return type(value), tuple(map(_key, value))
    if isinstance(value, np.ndarray) and value.dtype != object:
        return np.ndarray, value.dtype, value.shape, value.tobytes()
    return type(value), value if type(value).__hash__ is not None else id(value)


def _code_type(levels: int) -> np.dtype:
    return np.min_scalar_type(-max(levels, 1))


def _float_hashes(values: np.ndarray, salt: int) -> np.ndarray:
    return mix((values + 0.0).view(np.uint64), salt)  # adding 0.0 turns -0.0 into 0.0


def _level_hash(level: Any, salt: int) -> int:
    if isinstance(level, float | np.floating):
        return int(_float_hashes(np.array([level], np.float64), salt)[0])
    return text_hash(f"{salt} {plain.dumps(level, keys_as_text=True)}")
