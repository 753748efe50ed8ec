"""What still flows from a directed graph's sources to its sinks when some edges are cut."""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from downselect.features.pieces import Piece

# A cycle has endless walks, and these two limits end the count.
MAX_LENGTH = 64
MAX_WALKS = 1000


class Walks(NamedTuple):
    """By node and view: how many walks come from a source, and how many go on to a sink."""

    arriving: np.ndarray
    leaving: np.ndarray

    @property
    def through(self) -> np.ndarray:
        """How many walks from a source to a sink pass the node."""
        return self.arriving * self.leaving


def walks(part: Piece, open_edges: np.ndarray) -> Walks:
    """The walks over the edges that are 1 in `open_edges`, which has a column for each view.

    Sources and sinks are those of the uncut graph. Undirected edges carry nothing.
    """
    senders, receivers = (ends[part.layout.one_way] for ends in part.layout.ends())
    weights, nodes = open_edges[part.layout.one_way], len(part.nodes)
    return Walks(
        arriving=_count(senders, receivers, weights, nodes),
        leaving=_count(receivers, senders, weights, nodes),
    )


def summary(part: Piece, members: np.ndarray, walks: Walks, view: int) -> np.ndarray:
    """Three numbers for each graph and group of nodes, in one view.

    They are how many of the nodes lie on a walk from a source to a sink, how many reach a sink,
    and log(1 + the walks through them).
    """
    through, leaving = walks.through[:, view], walks.leaving[:, view]
    on_a_walk = part.node_sums(members, (through > 0).astype(float))
    reach_a_sink = part.node_sums(members, (leaving > 0).astype(float))
    return np.hstack([on_a_walk, reach_a_sink, np.log1p(part.node_sums(members, through))])


def _count(tails: np.ndarray, heads: np.ndarray, weights: np.ndarray, nodes: int) -> np.ndarray:
    """The fixed point of n = s + Aᵀn, where s marks the nodes at which no edge arrives."""
    edges = len(heads)
    arriving = sparse.csr_array((np.ones(edges), (heads, np.arange(edges))), (nodes, edges))
    is_source = np.bincount(heads, minlength=nodes) == 0
    sources = np.outer(is_source, np.ones(weights.shape[1]))
    counts = sources
    for _ in range(MAX_LENGTH):
        longer = np.minimum(sources + arriving @ (weights * counts[tails]), MAX_WALKS)
        if np.array_equal(longer, counts):
            break
        counts = longer
    return counts
