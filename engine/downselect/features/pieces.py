"""A pool's structure and encoded attributes, a bounded piece at a time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from downselect.base import progress
from downselect.base.arrays import spans
from downselect.features.attributes import Encoded, encode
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

    @property
    def one_way(self) -> np.ndarray:
        return np.repeat(self.layout.directed, self.layout.edge_counts)

    def arcs(self) -> tuple[np.ndarray, np.ndarray]:
        """The tails and heads of the edges, with each undirected one in both directions."""
        senders, receivers = self.layout.ends()
        both = ~self.one_way
        return np.append(senders, receivers[both]), np.append(receivers, senders[both])


def piece(pool: Pool, rows: np.ndarray) -> Piece:
    whole = pool.layout
    return Piece(
        whole.take(rows), rows, spans(whole.node_starts, rows), spans(whole.edge_starts, rows)
    )


def pieces(pool: Pool) -> Iterator[Piece]:
    return (piece(pool, rows) for rows in progress.track(pool.layout.row_groups(), "Features"))


def encoded(pool: Pool) -> tuple[Encoded, Encoded]:
    """The node and the edge attributes."""
    whole = pool.layout
    return encode(whole.nodes, whole.node_starts[-1]), encode(whole.edges, whole.edge_starts[-1])
