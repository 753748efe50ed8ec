"""Python values as JSON text and back, tuples and arrays included, without pickle."""

import base64
import io
import json
from collections.abc import Mapping
from typing import Any

import numpy as np


def array_to_bytes(array: Any) -> bytes:
    buffer = io.BytesIO()
    np.save(buffer, np.asarray(array), allow_pickle=False)
    return buffer.getvalue()


def array_from_bytes(data: bytes) -> np.ndarray:
    return np.load(io.BytesIO(data), allow_pickle=False)


def dumps(value: Any) -> str:
    """JSON text for `value`. Keys become text, and so does any object that is not plain data."""
    return json.dumps(_tagged(value), separators=(",", ":"))


def loads(text: str) -> Any:
    return json.loads(text, object_hook=_untagged)


def untyped(value: Any) -> Any:
    """For `json.dumps(default=...)`, in files that other programs read: arrays become lists."""
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return np.asarray(value).tolist() if hasattr(value, "__array__") else str(value)


def _tagged(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {str(key): _tagged(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_tagged(item) for item in value]
    if isinstance(value, tuple):
        return {"$tuple": [_tagged(item) for item in value]}
    if isinstance(value, set | frozenset):
        return {"$set": sorted((_tagged(item) for item in value), key=repr)}
    if isinstance(value, complex):
        return {"$complex": [value.real, value.imag]}
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.ndim == 0 and array.dtype.kind in "biufcU":
            return _tagged(array.item())
        if array.dtype.kind in "OT":
            return _tagged(array.tolist())
        return {"$array": base64.b64encode(array_to_bytes(array)).decode()}
    text = repr(value)
    # A memory address differs from run to run, and would make the same pool look changed.
    return getattr(value, "__qualname__", type(value).__qualname__) if " at 0x" in text else text


def _untagged(entry: dict[str, Any]) -> Any:
    if len(entry) == 1:
        match entry:
            case {"$tuple": items}:
                return tuple(items)
            case {"$set": items}:
                return frozenset(items)
            case {"$complex": [real, imaginary]}:
                return complex(real, imaginary)
            case {"$array": text}:
                return array_from_bytes(base64.b64decode(text))
    return entry
