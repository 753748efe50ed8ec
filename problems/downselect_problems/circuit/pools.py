"""The pools of circuits, built once and then read from the user's cache."""

import hashlib
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs

import downselect as ds

from . import family
from .network import to_graph

HERE = Path(__file__).parent
RC43K = HERE / "data" / "rc43k.jsonl.gz"


def rc43k() -> ds.Pool:
    """The bundled random 43,249 of the circuits of up to six impedances."""
    return _cached("rc43k", [RC43K], lambda: ds.Pool.read(RC43K))


def whole_family(max_impedances: int) -> ds.Pool:
    """Every circuit of up to this many impedances. A circuit's id is the same in each family."""

    def build() -> ds.Pool:
        from rich.console import Console
        from rich.progress import track

        console = Console(stderr=True)
        circuits = track(
            family.circuits(max_impedances),
            "Enumerating circuits",
            total=family.family_size(max_impedances),
            console=console,
            transient=True,
            disable=not console.is_terminal,
        )
        return ds.Pool(to_graph(parts, f"rcf-{k:07d}") for k, parts in enumerate(circuits))

    return _cached(f"rc{max_impedances}", [HERE / "family.py", HERE / "network.py"], build)


def _cached(name: str, sources: list[Path], build: Callable[[], ds.Pool]) -> ds.Pool:
    """The cached pool, built again if its sources changed or its file does not load."""
    folder = Path(os.environ.get("DOWNSELECT_CACHE") or platformdirs.user_cache_dir("downselect"))
    digest = hashlib.sha256(b"".join(source.read_bytes() for source in sources)).hexdigest()
    path = folder / f"{name}-{digest[:12]}.npz"
    with suppress(Exception):  # absent, damaged, or in another release's format
        return ds.Pool.load(path)
    pool = build()
    with suppress(ds.StorageError):  # a cache that cannot be written only costs time
        pool.save(path)  # atomically
    return pool
