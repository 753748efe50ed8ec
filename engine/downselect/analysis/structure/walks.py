"""The paths and cycles of many graphs at once, as rows of node positions in their layout."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from downselect.base.arrays import spans
from downselect.graphs.layout import Layout

LONGEST_CYCLE = 6
# Dense graphs have too many walks to list. Past this many, the longer ones are left out.
_MOST_WALKS = 5_000_000
_PRUNINGS = 30  # a longer chain that leads nowhere is left in, which only costs time


class Walks:
    """All of a layout's graphs as one. Only the methods that say so heed direction or repeats."""

    def __init__(self, layout: Layout) -> None:
        self.edges = np.column_stack(layout.ends()).astype(np.int32)
        self.one_way = np.repeat(layout.directed, layout.edge_counts)
        self.size = int(layout.node_starts[-1])
        is_loop = self.edges[:, 0] == self.edges[:, 1]
        self.loops = self.edges[is_loop, :1]
        self._arrows = self._matrix(self.edges[self.one_way & ~is_loop])
        links = self._matrix(self.edges[~is_loop])
        self._links = (links + links.T).tocsr()
        self.degrees = np.diff(self._links.indptr)

    def parallel(self) -> np.ndarray:
        """The pairs of nodes that more than one edge joins."""
        return np.column_stack((sparse.triu(self._links) > 1).nonzero())

    def ways(self, pairs: np.ndarray) -> np.ndarray:
        """For each pair: 0 without direction, 1 forwards, 2 backwards and 3 both ways."""
        if not self.one_way.any() or not len(pairs):
            return np.zeros(len(pairs), int)
        first, second = pairs.T
        return (self._arrows[first, second] > 0) + 2 * (self._arrows[second, first] > 0)

    def paths_of_three(self) -> np.ndarray:
        paths = _extended(np.column_stack(self._links.nonzero()), self._links)
        return paths[paths[:, 0] < paths[:, 2]]

    def edges_that_meet(self) -> np.ndarray:
        """The pairs of edges that share a node, as positions in `edges`."""
        count = len(self.edges)
        at_node = sparse.csr_array(
            (np.ones(2 * count), (self.edges.ravel(), np.repeat(np.arange(count), 2))),
            (self.size, count),
        )
        found = _extended(np.column_stack(at_node.nonzero()[::-1]), at_node)[:, [0, 2]]
        return found[found[:, 0] < found[:, 1]]

    def cycles(self) -> Iterator[np.ndarray]:
        """The cycles of 3 nodes, then of 4, and so on. Each starts at its first node."""
        core = self.core()
        pairs = np.column_stack(self._links.nonzero())
        pairs = pairs[core[pairs].all(axis=1)]
        links, paths = self._matrix(pairs), pairs[pairs[:, 0] < pairs[:, 1]]
        for _ in range(3, LONGEST_CYCLE + 1):
            paths = _extended(paths, links)
            last = paths[:, -1:]
            paths = paths[(last[:, 0] > paths[:, 0]) & (paths[:, 1:-1] != last).all(axis=1)]
            one_way_round = paths[paths[:, 1] < paths[:, -1]]
            if len(one_way_round):
                yield one_way_round[links[one_way_round[:, 0], one_way_round[:, -1]] > 0]

    def core(self) -> np.ndarray:
        """The 2-core: which nodes are left once all dead ends are cut off."""
        links, kept = (self._links > 0).astype(np.int32), np.ones(self.size, bool)
        for _ in range(_PRUNINGS):
            before, kept = kept, kept & (links @ kept > 1)
            if (before == kept).all():
                break
        return kept

    def first_of_each_piece(self) -> np.ndarray:
        """One node of each connected component."""
        _, piece = connected_components(self._links, directed=False)
        return np.unique(piece, return_index=True)[1]

    def on_directed_cycles(self) -> np.ndarray:
        _, piece = connected_components(self._arrows, connection="strong")
        return np.flatnonzero(np.bincount(piece)[piece] > 1)

    def _matrix(self, pairs: np.ndarray) -> sparse.csr_array:
        """How often each pair is listed."""
        return sparse.csr_array((np.ones(len(pairs), np.int32), pairs.T), (self.size, self.size))


def _extended(walks: np.ndarray, links: sparse.csr_array) -> np.ndarray:
    """Each walk with each step that it can take next, or none if they would be too many."""
    choices = np.diff(links.indptr)[walks[:, -1]]
    if choices.sum() > _MOST_WALKS:
        return np.zeros((0, walks.shape[1] + 1), np.int32)
    steps = links.indices[spans(links.indptr, walks[:, -1])]
    return np.column_stack([np.repeat(walks, choices, axis=0), steps])
