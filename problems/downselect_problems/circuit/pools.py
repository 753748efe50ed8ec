"""The pools of circuits, built once and then read from the user's cache."""

from pathlib import Path

import numpy as np

import downselect as ds
from downselect.graphs.cache import cached_pool

from . import family
from .network import to_graph

HERE = Path(__file__).parent
RC43K = HERE / "data" / "rc43k.jsonl.gz"


def rc43k() -> ds.Pool:
    """The bundled random 43,249 of the circuits of up to six impedances."""
    return cached_pool("rc43k", [np.fromfile(RC43K, np.uint8)], lambda: ds.Pool.read(RC43K))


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

    code = [(HERE / name).read_text(encoding="utf-8") for name in ("family.py", "network.py")]
    return cached_pool(f"rc{max_impedances}", code, build)
