"""The bundled table of the pad: every layout's metrics and pressure profiles."""

from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import downselect as ds
from downselect.base.fingerprint import file_fingerprint
from downselect_problems.contact import FIELDS, Pad, pad
from downselect_problems.contact.layouts import layout_of

BUNDLED = Path(__file__).parent / "data" / "pad.npz"
METRICS = ("score", "base_pressure", "contact_pressure", "travel")
PROFILES = ("base_profile", "contact_profile")
STEP = 4e-4  # profiles are rounded to this; the metrics come from the unrounded ones
_OFFSET = 128  # keeps small differences of either sign within the low byte


class _Lookup(Pad):
    """The pad's evaluator, reading the table in place of solving."""

    def __call__(self, graph: nx.Graph) -> dict[str, Any]:
        return look_up(graph)


def look_up(graph: nx.Graph) -> dict[str, Any]:
    """What the pad's evaluator returns for a symmetric layout."""
    table, layout = _bundled(), layout_of(graph)
    rows = np.flatnonzero(table["id"] == layout)
    if not rows.size:
        raise ds.InputError(f"The table has only symmetric layouts. Use pad() for {layout}.")
    metrics = {name: float(table[name][rows[0]]) for name in METRICS}
    return metrics | {name: table[name][rows[0]].astype(float) for name in FIELDS}


def replay() -> ds.Problem:
    """`pad()`, but with an evaluator that looks its answers up."""
    live = pad()
    # The answers are in a file, whose content the evaluator's code does not show.
    return live.but(evaluate=_Lookup(**live.options), version=file_fingerprint(BUNDLED))


def pool() -> ds.Pool:
    """The layouts, with their metrics as graph attributes."""
    graphs, table = pad().pool, _bundled()
    return graphs.subset(table["id"]).with_values(**{name: table[name] for name in METRICS})


def recompute(out: Path, ids: Iterable[str] | None = None, **running: Any) -> Path:
    """Solve every layout, or those named, and write `out/pad.npz` in the bundled form.

    The study is kept in `out/pad`, so the same call resumes it. `running` goes to `ds.search`.
    """
    problem, out = pad(), Path(out)
    if ids is not None:
        problem = problem.but(graphs=problem.pool.subset(ids))
    budget = len(problem.pool)
    result = ds.search(
        problem, budget=budget, batch=500, strategy="random", path=out / "pad", **running
    )
    if len(failed := result.evaluations.query("status != 'ok'")):
        first = failed.iloc[0]
        raise ds.DownselectError(f"Layout {first['id']} has no result: {first['reason']}")
    write(out / "pad.npz", {id: result.outcome(id) for id in problem.pool.ids})
    return out / "pad.npz"


def write(path: Path, outcomes: Mapping[str, Mapping[str, Any]]) -> None:
    """Save outcomes, which are given by id, in the bundled form."""
    arrays: dict[str, Any] = {"id": np.array(list(outcomes), bytes)}
    for name in *METRICS, *FIELDS:
        values = np.array([outcome[name] for outcome in outcomes.values()])
        if name in PROFILES:
            arrays[name] = _packed(values)
        else:
            arrays[name] = values.astype(np.float32)
    np.savez_compressed(path, **arrays)


def read(path: Path) -> dict[str, np.ndarray]:
    """What `write` saved: `id`, the metrics and the fields, each with a row for every layout."""
    with np.load(path, allow_pickle=False) as file:
        table = dict(file)
    for name in PROFILES:
        table[name] = _unpacked(table[name])
    return table | {"id": table["id"].astype(str)}


def _packed(profiles: np.ndarray) -> np.ndarray:
    """Profiles of shape (layouts, load cases, points), as bytes that compress well.

    A smooth profile has small second differences. They are stored as 16-bit integers, with the
    axes reversed, so that all the low bytes come first and each point's layouts stand together.
    """
    steps = np.rint(profiles / STEP).astype(np.int32)
    padded = np.pad(steps, [(0, 0), (0, 0), (2, 0)])  # so that differencing loses nothing
    differences = (np.diff(padded, n=2) + _OFFSET).astype("<i2")
    return differences[..., None].view(np.uint8).T.copy()


def _unpacked(packed: np.ndarray) -> np.ndarray:
    """The inverse of `_packed`, but for its rounding."""
    differences = packed.T.copy().view("<i2")[..., 0] - _OFFSET
    return (STEP * differences.cumsum(axis=-1).cumsum(axis=-1)).astype(np.float32)


@cache
def _bundled() -> dict[str, np.ndarray]:
    return read(BUNDLED)
