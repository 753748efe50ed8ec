"""Results that took long to compute, kept for as long as the code and data behind them stand.

An entry is named by a digest of the engine's source, the installed libraries' versions and the
caller's key. So a change never overwrites or deletes an entry: it only leads to another name.
"""

import functools
import hashlib
import importlib.metadata
import platform
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from downselect.base import plain
from downselect.base.files import replacing
from downselect.base.fingerprint import file_fingerprint

T = TypeVar("T")

ENGINE = Path(__file__).parents[1]


class Cache:
    """A folder with one JSON file for each result. With no folder, nothing is kept."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    def get(self, key: Any, compute: Callable[[], T]) -> T:
        """The result that is kept under `key`. If it is missing or damaged, it is computed.

        The key and the result are plain data: numbers, text, arrays, and lists, tuples and
        dictionaries of those. The key must cover all that `compute` uses besides the engine.
        """
        if self.folder is None:
            return compute()
        name = digest([source_digest(ENGINE), library_versions(), key])
        path = self.folder / f"{name}.json"
        try:
            entry = plain.loads(path.read_text(encoding="utf-8"))
            if entry["checksum"] == digest([name, entry["result"]]):
                return entry["result"]
        except Exception:  # a damaged file can fail to parse in many ways, and all mean the same
            pass
        result = compute()
        entry = {"checksum": digest([name, result]), "result": result}
        with replacing(path) as scratch:
            scratch.write_text(plain.dumps(entry), encoding="utf-8")
        return result


def digest(data: Any) -> str:
    """A digest of plain data, short enough for a file's name."""
    return hashlib.blake2b(plain.dumps(data).encode(), digest_size=12).hexdigest()


@functools.cache
def source_digest(package: Path) -> str:
    """A digest of the Python files under a folder, without their comments and docstrings.

    It is worked out once, because a process goes on running the code that it has imported.
    """
    files = sorted(file for file in package.rglob("*.py") if file.is_file())
    return digest({file.relative_to(package).as_posix(): file_fingerprint(file) for file in files})


@functools.cache
def library_versions() -> dict[str, str]:
    """The versions of Python and of every installed library, since a plug-in may use any."""
    versions: dict[str, str] = {}
    for library in importlib.metadata.distributions():
        metadata = library.metadata
        if "Name" in metadata:  # an interrupted installation leaves a record without one
            # Of two copies of a library, the first on the path is the one that is imported.
            versions.setdefault(metadata["Name"].lower(), metadata["Version"])
    return {"python": platform.python_version()} | dict(sorted(versions.items()))
