"""Writing into a folder that may hold the user's files too.

A hidden manifest in the folder lists a digest of each file that we wrote. A file is overwritten or
deleted only while it still has that digest, so neither the user's own files nor their edits to ours
are ever lost.
"""

import hashlib
import itertools
import json
import logging
from collections.abc import Mapping
from contextlib import nullcontext
from pathlib import Path

from downselect.base.errors import InputError, StorageError
from downselect.base.files import replacing
from downselect.base.locks import file_lock

MANIFEST = ".downselect-files.json"
log = logging.getLogger("downselect")

Digests = dict[str, list[str]]
"""For each file's name, the contents that are ours."""


def write_files(folder: Path, group: str, files: Mapping[str, bytes], *, set_aside: bool) -> None:
    """Write `files` by name, and delete the other files that were last written as this `group`.

    A file that is in the way and is not ours is renamed if `set_aside` is true, which suits a
    study's own folder. Otherwise nothing is written, and the error names it.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        # Several processes may write a study's tables at once.
        with file_lock(folder / ".files.lock") if set_aside else nullcontext():
            _write_files(folder, group, files, set_aside)
    except StorageError:
        raise
    except OSError as error:
        raise StorageError(f"Cannot write in {folder}: {error.strerror or error}.") from error


def _write_files(folder: Path, group: str, files: Mapping[str, bytes], set_aside: bool) -> None:
    manifest = _read_manifest(folder)
    before = manifest.get(group, {})
    after = {name: [_digest(content)] for name, content in files.items()}
    either = {name: before.get(name, []) + after.get(name, []) for name in before | after}
    present = [name for name in either if (folder / name).exists()]
    ours = {name for name in present if _digest((folder / name).read_bytes()) in either[name]}
    for name in present:
        if name in files and name not in ours:
            if not set_aside:
                raise InputError(
                    f"{folder / name} is in the way, and it is not as downselect wrote it. "
                    "Move it, or name another folder."
                )
            _set_aside(folder / name)

    # Both contents count as ours while the files change, in case the process is killed meanwhile.
    _write_manifest(folder, manifest | {group: either})
    for name, content in files.items():
        with replacing(folder / name) as scratch:
            scratch.write_bytes(content)
    for name in ours - set(files):
        (folder / name).unlink()
    _write_manifest(folder, manifest | {group: after})


def _set_aside(path: Path) -> None:
    names = (path.with_stem(f"{path.stem}-kept-{number}") for number in itertools.count(1))
    kept = path.rename(next(name for name in names if not name.exists()))
    log.warning("%s may hold your own work, so it is kept as %s.", path, kept.name)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _read_manifest(folder: Path) -> dict[str, Digests]:
    try:
        return json.loads((folder / MANIFEST).read_bytes())
    except (FileNotFoundError, ValueError):  # then nothing here can be shown to be ours
        return {}


def _write_manifest(folder: Path, manifest: Mapping[str, Digests]) -> None:
    with replacing(folder / MANIFEST) as scratch:
        scratch.write_text(json.dumps(manifest))
