"""Python values as JSON text and back, without pickle.

`dumps` and `loads` are for our own files. They keep tuples, sets, arrays and a mapping's keys, by
tagging them. `to_json` is for files that other programs read.
"""

import base64
import copy
import io
import json
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

_STRING_OR_CONSTANT = re.compile(r'"(?:[^"\\]|\\.)*"|NaN|Infinity')
# JSON has no word for these. A number too large for a double is read as infinity.
_STRICT_CONSTANTS = {"NaN": "null", "Infinity": "1e999"}
# These cannot be changed, and JSON holds them as they are. Most values are of these types, so
# looking for them first saves a call for each.
_SCALARS = frozenset({str, int, float, bool, type(None)})


def array_to_bytes(array: Any) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()


def array_from_bytes(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)


def dumps(value: Any, *, keys_as_text: bool = False) -> str:
    """JSON text for `value`. An object that is not plain data becomes its text."""
    return json.dumps(_tagged(value, keys_as_text), separators=(",", ":"))


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def is_plain(value: Any) -> bool:
    """Whether `loads(dumps(value))` can stand in for `value`."""
    if type(value) in (list, tuple, set, frozenset):
        return _are_scalars(value) or all(map(is_plain, value))
    if isinstance(value, dict):
        return is_plain(list(value)) and is_plain(list(value.values()))
    if isinstance(value, np.ndarray | np.generic):
        return value.dtype.kind in "biufcU"
    return value is None or type(value) in (str, int, float, bool, complex)


def copied(value: Any) -> Any:
    """`copy.deepcopy`, but quick for a list or a dict of single values."""
    if type(value) in (list, dict) and _are_scalars(
        value.values() if type(value) is dict else value
    ):
        return value.copy()
    return copy.deepcopy(value)


def _are_scalars(values: Iterable[Any]) -> bool:
    return _SCALARS.issuperset(map(type, values))


def to_json(value: Any, *, strict: bool = False) -> str:
    """JSON with no tags: arrays become lists, and other objects their text.

    With `strict`, NaN becomes null and infinity 1e999, which every JSON parser accepts.
    """
    try:
        text = json.dumps(value, default=_untyped)
    except TypeError:  # a key that JSON does not take, such as an edge's (u, v)
        text = json.dumps(_with_text_keys(value), default=_untyped)
    if strict:
        return _STRING_OR_CONSTANT.sub(
            lambda found: _STRICT_CONSTANTS.get(found[0], found[0]), text
        )
    return text


def printable(text: str) -> str:
    """`text` with the bytes that could not be decoded, as in some file names, written out."""
    return text.encode(errors="backslashreplace").decode()


def _untyped(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return unmasked(value).tolist() if hasattr(value, "__array__") else str(value)


def _with_text_keys(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _with_text_keys(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_with_text_keys(item) for item in value]
    return value


def _tagged(value: Any, keys_as_text: bool) -> Any:
    def each(items: Any) -> list[Any]:
        return [item if type(item) in _SCALARS else _tagged(item, keys_as_text) for item in items]

    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        if keys_as_text or all(isinstance(key, str) and key[:1] != "$" for key in value):
            return dict(zip(map(str, value), each(value.values()), strict=True))
        return {"$dict": list(map(list, zip(each(value), each(value.values()), strict=True)))}
    if isinstance(value, list):
        return each(value)
    if isinstance(value, tuple):
        return {"$tuple": each(value)}
    if isinstance(value, set | frozenset):
        return {"$set": sorted(each(value), key=repr)}
    if isinstance(value, complex):
        return {"$complex": [value.real, value.imag]}
    if hasattr(value, "__array__"):
        array = unmasked(value)
        if array.ndim == 0 and array.dtype.kind in "biufcU":
            return _tagged(array.item(), keys_as_text)
        if array.dtype.kind in "OT":
            return _tagged(array.tolist(), keys_as_text)
        return {"$array": base64.b64encode(array_to_bytes(array)).decode()}
    text = repr(value)
    if " at 0x" in text:  # a memory address would make the same pool look changed in each run
        return getattr(value, "__qualname__", type(value).__qualname__)
    return text


def unmasked(value: Any) -> np.ndarray:
    """`value` as an array, with NaN for masked numbers. NumPy alone shows what the mask hides."""
    array = np.asarray(value)
    if isinstance(value, np.ma.MaskedArray) and array.dtype.kind in "biufc":
        return np.where(np.ma.getmaskarray(value), np.nan, array)
    return array


def _untagged(entry: dict[str, Any]) -> Any:
    if len(entry) == 1:
        match entry:
            case {"$dict": pairs}:
                return dict(pairs)
            case {"$tuple": items}:
                return tuple(items)
            case {"$set": items}:
                return frozenset(items)
            case {"$complex": [real, imaginary]}:
                return complex(real, imaginary)
            case {"$array": text}:
                return array_from_bytes(base64.b64decode(text))
    return entry
