"""The graphs whose structure explanations and families read, kept to a bounded size."""

from typing import TYPE_CHECKING

import numpy as np

from downselect.graphs.layout import Layout
from downselect.graphs.pool import Pool

if TYPE_CHECKING:
    from downselect.analysis.result import Result


def pool_and_sample(result: "Result", count: int, budget: int) -> tuple[Pool, np.ndarray]:
    """A pool that starts with the result's, and the rows of a sample of the candidates in it.

    An open study's window is mostly near its best designs, so its first samples stand in.
    """
    if not result.problem.is_open:
        return result.pool, _random_rows(result.pool.layout, count, budget)
    first = result.study.candidates.first
    return result.pool.beside(first), len(result.pool) + _random_rows(first.layout, count, budget)


def visible_layout(result: "Result", pool: Pool, rows: np.ndarray) -> Layout:
    """These graphs, with only the attributes that the search may see, and the known metrics."""
    features = result.problem.features
    shown = features | {"graph": [*features["graph"], *result.problem.known]}
    return pool.showing(shown).layout.take(rows)


def within_budget(layout: Layout, rows: np.ndarray, budget: int) -> np.ndarray:
    """The first of `rows`, until they have `budget` nodes and edges in all."""
    sizes = layout.node_counts[rows] + layout.edge_counts[rows]
    return rows[np.cumsum(sizes) - sizes < budget]


def _random_rows(layout: Layout, count: int, budget: int) -> np.ndarray:
    """A sample of a pool, which is the same each time."""
    rows = np.random.default_rng(0).choice(len(layout), min(count, len(layout)), replace=False)
    return within_budget(layout, rows, budget)
