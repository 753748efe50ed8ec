"""A pool a piece at a time, so that the working memory does not grow with the pool."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from downselect.base import progress
from downselect.base.arrays import spans
from downselect.graphs.layout import Layout
from downselect.graphs.pool import Pool


class Piece(NamedTuple):
    """Some graphs, and where they, their nodes and their edges are in the whole pool."""

    layout: Layout
    graphs: np.ndarray
    nodes: np.ndarray
    edges: np.ndarray

    @property
    def owners(self) -> np.ndarray:
        """The graph of each node."""
        return np.repeat(np.arange(len(self.layout)), self.layout.node_counts)

    def arcs(self) -> tuple[np.ndarray, np.ndarray]:
        """The tails and heads of the edges, with each undirected one in both directions."""
        senders, receivers = self.layout.ends()
        both = ~self.layout.one_way
        return np.append(senders, receivers[both]), np.append(receivers, senders[both])

    def node_sums(self, values: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
        """For each graph, the sum of its nodes' rows of `values`, each times its weight."""
        return _sums(values, self.layout.node_starts, weights)

    def edge_sums(self, values: np.ndarray) -> np.ndarray:
        """For each graph, the sum of its edges' rows of `values`."""
        return _sums(values, self.layout.edge_starts, None)


def piece(pool: Pool, rows: np.ndarray) -> Piece:
    whole = pool.layout
    nodes, edges = spans(whole.node_starts, rows), spans(whole.edge_starts, rows)
    return Piece(whole.take(rows), rows, nodes, edges)


def pieces(pool: Pool) -> Iterator[Piece]:
    return (piece(pool, rows) for rows in progress.track(pool.layout.row_groups(), "Features"))


def _sums(values: np.ndarray, starts: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    weights = np.ones(len(values)) if weights is None else weights
    shape = len(starts) - 1, len(values)
    owners = sparse.csr_array((weights, np.arange(len(values)), starts), shape, copy=True)
    owners.eliminate_zeros()
    return owners @ values
