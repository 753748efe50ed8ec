"""A mapping of plain values whose bulky entries are bytes, which are read only when asked for.

>>> packed = pack({"solver": "direct", "flow": {(0, 1): 0.1}})
>>> packed["flow"], packed.bulky
({(0, 1): 0.1}, ('flow',))
>>> Packed(packed.index, packed.read) == packed
True
"""

import hashlib
import zlib
from collections.abc import Callable, Iterator, Mapping
from enum import StrEnum
from typing import Any

import numpy as np

from downselect.base import plain

MAX_BYTES = 500_000_000  # half of what SQLite takes in one row
_SHORT_TEXT = 200  # characters; a longer text is bulky, since the index stays in memory
_DIGEST_DIGITS = 32  # hexadecimal, so 128 bits
_NUMERIC = "biufc"  # NumPy's kinds of boolean, integer, real and complex arrays


class _Form(StrEnum):
    """How a value is laid out. The last three are a sequence of other values."""

    ARRAY = "array"
    FLOATS = "floats"
    """A list of floats, held as an array."""
    JSON = "json"
    MAPPING = "mapping"
    SERIES = "series"
    FRAME = "frame"


class Packed(Mapping[str, Any]):
    """Each look-up of a bulky entry gives a new copy, so nobody can change what is stored.

    Args:
        index: Text that holds the single numbers and short texts, and where the rest lies.
        read: Gives the bytes of the rest.

    Attributes:
        digest: A hash of the bulky entries, or "" if there are none.
    """

    __slots__ = ("_places", "_small", "digest", "index", "read")

    def __init__(self, index: str, read: Callable[[], bytes] = bytes) -> None:
        self.index, self.read = index, read
        self._small, self._places, self.digest = plain.loads(index)

    @property
    def bulky(self) -> tuple[str, ...]:
        return tuple(self._places)

    def unpacked(self) -> dict[str, Any]:
        """All the entries, from one reading."""
        data = self.read() if self._places else b""
        return self._small | {name: _decoded(place, data) for name, place in self._places.items()}

    def __getitem__(self, name: str) -> Any:
        if name in self._places:
            return _decoded(self._places[name], self.read())
        return self._small[name]

    def __contains__(self, name: object) -> bool:
        return name in self._small

    def __iter__(self) -> Iterator[str]:
        return iter(self._small)

    def __len__(self) -> int:
        return len(self._small)

    def __eq__(self, other: object) -> bool:
        return self.index == other.index if isinstance(other, Packed) else super().__eq__(other)

    def __reduce__(self) -> tuple[Any, ...]:
        return in_memory, (self.index, self.read())

    def __repr__(self) -> str:
        return f"<Packed: {', '.join(map(str, self))}>"


def pack(entries: Mapping[str, Any]) -> Packed:
    """The entries, packed. One that cannot be stored becomes a text that says why."""
    small: dict[str, Any] = {}
    places, data = {}, bytearray()
    for name, value in entries.items():
        start = len(data)
        try:
            if _is_small(value):
                small[name] = plain.loads(plain.dumps(value))
            else:
                place = _encoded(value, data)
                if len(data) > MAX_BYTES:
                    raise ValueError(f"a result may hold {MAX_BYTES:,} bytes")
                _decoded(place, data)  # what cannot be read back must not be stored
                small[name], places[name] = None, place
        except Exception as error:  # the user's objects may raise anything
            del data[start:]
            small[name] = f"<{type(value).__name__} that could not be stored: {error}>"
    hashed = hashlib.sha256(plain.dumps(places).encode() + data)
    digest = hashed.hexdigest()[:_DIGEST_DIGITS] if places else ""
    return in_memory(plain.dumps([small, places, digest]), bytes(data))


def is_labelled(value: Any) -> bool:
    """Whether a value is a pandas Series or DataFrame. Asking pandas would mean importing it."""
    return hasattr(value, "iloc") and hasattr(value, "index")


def in_memory(index: str, data: bytes) -> Packed:
    return Packed(index, lambda: data)


def _is_small(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) <= _SHORT_TEXT
    return value is None or isinstance(value, int | float) or getattr(value, "shape", None) == ()


def _encoded(value: Any, data: bytearray) -> list[Any]:
    """Append a value to `data`, and give its form with its span there, or with its parts."""
    if isinstance(value, Mapping):
        return [_Form.MAPPING, _encoded(list(value), data), _encoded(list(value.values()), data)]
    if is_labelled(value):
        parts = [np.asarray(value), value.index.tolist()]
        if value.ndim == 1:
            return [_Form.SERIES, *(_encoded(part, data) for part in parts)]
        return [_Form.FRAME, *(_encoded(part, data) for part in (*parts, value.columns.tolist()))]
    start = len(data)
    array = plain.unmasked(value) if hasattr(value, "__array__") else None
    if array is not None and array.ndim and array.dtype.kind in _NUMERIC:
        form, encoded = _Form.ARRAY, plain.array_to_bytes(array)
    elif isinstance(value, list) and all(isinstance(item, float | np.float32) for item in value):
        form, encoded = _Form.FLOATS, np.array(value, "<f8").tobytes()
    else:
        form, encoded = _Form.JSON, zlib.compress(plain.dumps(value).encode(), level=1)
    data += encoded
    return [form, start, len(data)]


def _decoded(place: list[Any], data: bytes | bytearray) -> Any:
    match place:
        case [_Form.ARRAY, start, stop]:
            return plain.array_from_bytes(bytes(data[start:stop]))
        case [_Form.FLOATS, start, stop]:
            return np.frombuffer(data[start:stop], "<f8").tolist()
        case [_Form.JSON, start, stop]:
            return plain.loads(zlib.decompress(data[start:stop]).decode())
    form, parts = place[0], [_decoded(part, data) for part in place[1:]]
    if form == _Form.MAPPING:
        return dict(zip(*parts, strict=True))
    import pandas as pd

    values, *labels = parts
    return (pd.Series if form == _Form.SERIES else pd.DataFrame)(values, *map(pd.Index, labels))


EMPTY = pack({})
