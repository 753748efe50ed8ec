"""Files of named arrays.

`read` and `write` are for files that can be made again, so that losing one is never an error.
"""

import tokenize
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from downselect.base.errors import StorageError
from downselect.base.files import replacing
from downselect.base.records import Arrays

# What NumPy and zipfile raise for a missing, cut or overwritten file. Zip entries have checksums.
UNREADABLE = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    RuntimeError,
    SyntaxError,
    tokenize.TokenError,
    zipfile.BadZipFile,
    zlib.error,
)
_COUNT = "$arrays"  # a zip's index has no checksum, so damage there could hide an array unnoticed


def load(path: Path) -> dict[str, np.ndarray]:
    """All the arrays of an .npz file. It raises one of `UNREADABLE` if it cannot."""
    with path.open("rb") as file, np.load(file, allow_pickle=False) as stored:
        return dict(stored)


def read(path: Path) -> dict[str, np.ndarray] | None:
    """The arrays that `write` stored, or None if the file is missing or damaged."""
    try:
        arrays = load(path)
    except UNREADABLE:
        return None
    count = arrays.pop(_COUNT, np.zeros(0))
    return arrays if np.array_equal(count, len(arrays)) else None


def write(path: Path, arrays: Arrays) -> None:
    """Write the file whole, or not at all if the disk is full or read-only."""
    contents: dict[str, Any] = {**arrays, _COUNT: len(arrays)}
    with suppress(StorageError), replacing(path) as scratch:
        np.savez(scratch, **contents)
