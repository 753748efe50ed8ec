"""A pool in a few lines, to check that a file was understood."""

import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.columns import Column
from downselect.graphs.isomorphism import originals
from downselect.graphs.pool import Pool

# How much is shown of a long list, and of a long value.
_SHOWN_IDS = 4
_SHOWN_VALUES = 8
_SHOWN_CHARACTERS = 24


def describe(pool: Pool, copies: bool = True) -> dict[str, str]:
    """A line of text for each heading. With `copies`, the isomorphic copies are counted too."""
    layout = pool.layout
    facts = {
        "Graphs": f"{len(pool):,} ({layout.directed.sum():,} directed, "
        f"{layout.multigraph.sum():,} multigraphs)",
        "Ids": _first_few([repr(id) for id in pool.ids[:_SHOWN_IDS].tolist()], len(pool)),
        "Nodes": f"{_range(layout.node_counts)} a graph",
        "Edges": f"{_range(layout.edge_counts)} a graph",
    }
    if copies:
        facts["Isomorphic copies"] = _copies(pool)
    for kind, table in (("Node", layout.nodes), ("Edge", layout.edges), ("Graph", layout.graphs)):
        hidden = "; hidden from the model" if kind == "Graph" else ""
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
    """The range of a numeric attribute, or the commonest values of any other."""
    numbers = column.numbers()
    is_number = ~np.isnan(numbers)
    absent = np.sum(~is_number if column.levels is None else column.data < 0)
    missing = f", missing from {absent:,}" if absent else ""
    if is_number.any() and not any(isinstance(level, str) for level in column.levels or ()):
        return f"numbers, {_range(numbers[is_number])}{missing}"
    codes, levels = column.coded()
    counts = np.bincount(codes[codes >= 0])
    texts = [repr(level)[:_SHOWN_CHARACTERS] for level in levels or ()]
    used = sorted(np.flatnonzero(counts), key=lambda code: (-counts[code], texts[code]))
    shown = [f"{texts[code]} ({counts[code]:,})" for code in used[:_SHOWN_VALUES]]
    return f"{len(used):,} values: {_first_few(shown, len(used))}{missing}"


def _first_few(shown: list[str], total: int) -> str:
    return ", ".join([*shown, "..."] if total > len(shown) else shown)
