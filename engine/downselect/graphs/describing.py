"""A pool in a few lines, to check that a file was understood."""

import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.columns import Column
from downselect.graphs.isomorphism import originals
from downselect.graphs.pool import Pool


def describe(pool: Pool, copies: bool = True) -> dict[str, str]:
    held = pool.layout
    facts = {
        "Graphs": f"{len(pool):,} ({held.directed.sum():,} directed, "
        f"{held.multigraph.sum():,} multigraphs)",
        "Ids": ", ".join(map(repr, pool.ids[:4].tolist())) + ", ..." * (len(pool) > 4),
        "Nodes": f"{_range(held.node_counts)} a graph",
        "Edges": f"{_range(held.edge_counts)} a graph",
    }
    if copies:
        facts["Isomorphic copies"] = _copies(pool)
    for kind, table in (("Node", held.nodes), ("Edge", held.edges), ("Graph", held.graphs)):
        hidden = "; hidden from the model" * (kind == "Graph")
        facts |= {f"{kind} {name!r}": _column(column) + hidden for name, column in table.items()}
    return facts


def _copies(pool: Pool) -> str:
    try:
        first = originals(pool.layout)
    except InputError as error:
        return f"not counted. {error}"
    copies = np.flatnonzero(first != np.arange(len(pool)))
    if not len(copies):
        return "none"
    copy, original = pool.ids[[copies[0], first[copies[0]]]].tolist()
    return f"{len(copies):,}, such as {copy!r} of {original!r}; pool.unique() drops them"


def _range(values: np.ndarray) -> str:
    return f"{values.min():.6g} to {values.max():.6g} (median {np.median(values):.6g})"


def _column(column: Column) -> str:
    numbers = column.numbers()
    present = ~np.isnan(numbers) if column.levels is None else column.data >= 0
    missing = f", missing from {(~present).sum():,}" * bool((~present).any())
    if np.isfinite(numbers).any() and all(not isinstance(v, str) for v in column.levels or ()):
        return f"numbers, {_range(numbers[~np.isnan(numbers)])}{missing}"
    counts = np.bincount(column.data[present].astype(int))
    names = sorted(
        (-n, f"{(column.levels or ())[code]!r:.24}") for code, n in enumerate(counts) if n
    )
    listed = ", ".join(f"{name} ({-count:,})" for count, name in names[:8])
    return f"{len(names):,} values: {listed}{', ...' * (len(names) > 8)}{missing}"
