"""Pools that are slow to make, kept in the user's cache. The folder may be deleted at any time."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

import numpy as np
from platformdirs import user_cache_path

from downselect.base.arrays import DIGEST_LENGTH, digest
from downselect.base.errors import InputError
from downselect.graphs.pool import Pool

# Past this, the least recently used pools of one name are deleted, but never the last one.
MAX_BYTES = 2 * 10**9


def cached_pool(name: str, sources: Iterable[np.ndarray | str], build: Callable[[], Pool]) -> Pool:
    """What `build` gives, made again only if the `sources`, all that it depends on, change."""
    folder = Path(os.environ.get("DOWNSELECT_CACHE") or user_cache_path("downselect"))
    path = folder / f"{name}-{digest(sources)}.npz"
    try:
        pool = Pool.load(path)
    except InputError:  # absent or damaged
        pool = build()
        with suppress(OSError):  # a cache that cannot be written only costs time
            if pool.layout.object_attribute() is None:
                pool.save(path)
                _trim(folder, name)
    else:
        with suppress(OSError):
            os.utime(path)
    return pool


def _trim(folder: Path, name: str) -> None:
    ours = folder.glob(f"{name}-{'[0-9a-f]' * DIGEST_LENGTH}.npz")
    newest_first = sorted(ours, key=lambda path: -path.stat().st_mtime)
    total = 0
    for age, path in enumerate(newest_first):
        total += path.stat().st_size
        if age and total > MAX_BYTES:
            path.unlink()
