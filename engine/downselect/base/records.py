"""Typed records as flat mappings of plain arrays, and back.

A study stores a strategy's state as named arrays, and so does an .npz file. Inside the engine
those are NamedTuples. A field's name in the mapping is its path, such as "members/0/noise".

>>> class Fit(NamedTuple):
...     steps: int
...     weights: np.ndarray
>>> arrays = to_arrays(Fit(3, np.zeros(2)))
>>> sorted(arrays), from_arrays(Fit, arrays).steps
(['steps', 'weights'], 3)
>>> from_arrays(Fit, {"other": np.zeros(2)}) is None
True

A field may be an array, a bool, int, float or str, another NamedTuple, a `Mapping[str, ndarray]`,
or a `tuple[X, ...]` of any of those.
"""

import typing
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeVar

import numpy as np

Arrays = Mapping[str, np.ndarray]
Record = TypeVar("Record", bound=NamedTuple)

_LENGTH = "length"  # a tuple's length is stored too, as its items may be empty mappings
_DTYPE_KINDS = {bool: "b", int: "iu", float: "f", str: "U"}


def nest(name: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The arrays, under names that cannot clash with another part's."""
    return {f"{name}/{key}": value for key, value in arrays.items()}


def part(name: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """What `nest` put under `name`."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): arrays[key] for key in arrays if key.startswith(prefix)}


def to_arrays(record: NamedTuple) -> dict[str, np.ndarray]:
    """Each of the record's arrays and single values, under its path."""
    return _flattened(record._asdict())


def from_arrays(kind: type[Record], arrays: Arrays) -> Record | None:
    """The record that `to_arrays` gave these arrays for, or None if they are anything else.

    A missing name, a name too many and a scalar of the wrong type all give None. What another
    release or another kind of model stored is thus never misread.
    """
    try:
        record = _read_record(kind, arrays)
    except (KeyError, TypeError):
        return None
    return record if to_arrays(record).keys() == set(arrays) else None


def _flattened(fields: Mapping[str, Any]) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}
    for name, value in fields.items():
        if isinstance(value, Mapping):
            arrays |= nest(name, value)
        elif hasattr(value, "_asdict"):
            arrays |= nest(name, to_arrays(value))
        elif isinstance(value, tuple):
            items = {str(index): item for index, item in enumerate(value)}
            arrays |= nest(name, _flattened({_LENGTH: len(value), **items}))
        else:
            arrays[name] = np.asarray(value)
    return arrays


def _read_record(kind: Any, arrays: Arrays) -> Any:
    fields = typing.get_type_hints(kind)
    return kind(**{name: _read_field(hint, name, arrays) for name, hint in fields.items()})


def _read_field(hint: Any, name: str, arrays: Arrays) -> Any:
    if hint is np.ndarray:
        return np.asarray(arrays[name])
    if hint in _DTYPE_KINDS:
        scalar = np.asarray(arrays[name])
        if scalar.ndim or scalar.dtype.kind not in _DTYPE_KINDS[hint]:
            raise TypeError(f"{name} is no {hint.__name__}")
        return scalar.item()
    inner = part(name, arrays)
    if typing.get_origin(hint) is Mapping:
        return inner
    if typing.get_origin(hint) is tuple:
        item_hint = typing.get_args(hint)[0]
        length = _read_field(int, _LENGTH, inner)
        return tuple(_read_field(item_hint, str(index), inner) for index in range(length))
    return _read_record(hint, inner)
