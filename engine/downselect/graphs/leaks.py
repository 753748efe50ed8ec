"""Finding the node and edge attributes that give away a value which a search has to pay for."""

import numpy as np

from downselect.base import ranking
from downselect.graphs.columns import Column
from downselect.graphs.layout import Layout

# A copy of a value, even a rounded or rescaled one, orders the graphs as the value itself does.
_SAME_ORDER = 0.999
# Fewer distinct values than this can fall in the same order by chance, or by design.
_ENOUGH_VALUES = 8


def leaking(layout: Layout, kind: str, metrics: list[str]) -> list[str]:
    """The "node" or "edge" attributes that are named like one of `metrics`, or that copy one.

    Only the metrics that the graphs carry, as in a replay, can leak.
    """
    carried = {name: layout.graphs[name].numbers() for name in metrics if name in layout.graphs}
    table, starts = getattr(layout, f"{kind}s"), getattr(layout, f"{kind}_starts")
    return [
        attribute
        for attribute, column in table.items()
        if any(
            str(attribute).lower() == name.lower() or _copies(column, starts, values)
            for name, values in carried.items()
        )
    ]


def _copies(column: Column, starts: np.ndarray, values: np.ndarray) -> bool:
    """Whether a column has one number for each graph, in the same order as `values` or reversed."""
    if column.levels is not None and all(isinstance(level, str) for level in column.levels):
        return False
    graphs = np.flatnonzero(np.diff(starts))
    numbers = column.numbers()
    low, high = (extreme.reduceat(numbers, starts[graphs]) for extreme in (np.fmin, np.fmax))
    both = ~np.isnan(low) & ~np.isnan(values[graphs])
    low, high, values = low[both], high[both], values[graphs][both]
    if not np.array_equal(low, high) or len(np.unique(low)) < 2:
        return False
    if np.array_equal(low, values):
        return True
    if min(len(np.unique(low)), len(np.unique(values))) < _ENOUGH_VALUES:
        return False
    return abs(np.corrcoef(ranking.ranks(low), ranking.ranks(values))[0, 1]) > _SAME_ORDER
