"""Pools that are slow to make, kept in the user's cache. The folder may be deleted at any time."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from platformdirs import user_cache_path

from downselect.base.errors import InputError
from downselect.graphs.pool import Pool

# Past this, the pools that have gone unused for longest are deleted. The newest always stays.
MAX_BYTES = 2 * 10**9


def cache_folder() -> Path:
    return Path(os.environ.get("DOWNSELECT_CACHE") or user_cache_path("downselect"))


def cached_pool(name: str, build: Callable[[], Pool]) -> Pool:
    """The pool kept under `name`, which must change with all that `build` depends on."""
    path = cache_folder() / "pools" / f"{name}.npz"
    try:
        pool = Pool.load(path)
    except InputError:  # absent or damaged
        pool = build()
        with suppress(OSError):  # a cache that cannot be written only costs time
            if pool.layout.object_attribute() is None:
                pool.save(path)
                _trim(path.parent)
    else:
        with suppress(OSError):
            os.utime(path)
    return pool


def _trim(folder: Path) -> None:
    newest_first = sorted(folder.glob("[!.]*.npz"), key=lambda path: -path.stat().st_mtime)
    total = 0
    for age, path in enumerate(newest_first):
        total += path.stat().st_size
        if age and total > MAX_BYTES:
            path.unlink()
