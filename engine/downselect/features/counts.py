"""Sparse counts of substructures, for kernels and trees."""

from collections.abc import Iterable, Iterator

import numpy as np
import scipy.sparse as sparse

from downselect.base.arrays import mix, offsets, spans
from downselect.features.pieces import Piece, encoded, pieces
from downselect.graphs.pool import Arrays, Pool

_COLUMNS = 2**16
_REACH = 48


def subtree_labels(part: Piece, nodes: np.ndarray, edges: np.ndarray) -> Iterator[np.ndarray]:
    """Each node's Weisfeiler-Lehman label at depth 0, 1, 2, ..., with edge labels and direction."""
    senders, receivers = part.layout.ends()
    backward = edges + part.one_way.astype(np.uint64)
    while True:
        yield nodes
        deeper = mix(nodes, 1)
        np.add.at(deeper, receivers, mix(nodes[senders] + edges, 2))
        np.add.at(deeper, senders, mix(nodes[receivers] + backward, 2))
        nodes = deeper


def near_subtrees(pool: Pool) -> Arrays:
    """Subtree labels to depth 1."""
    return _joined(_subtrees(pool, 1, _COLUMNS), _COLUMNS)


def subtrees(pool: Pool) -> Arrays:
    """Subtree labels to depth 3."""
    return _joined(_subtrees(pool, 3, _COLUMNS), _COLUMNS)


def exact_subtrees(pool: Pool) -> Arrays:
    """Subtree labels to depth 3, in so many columns that two labels hardly ever share one."""
    return _joined(_subtrees(pool, 3, 2**31 - 1), 2**31 - 1)


def pairs(pool: Pool) -> Arrays:
    """Pairs of node labels with the distance between them, like a chemist's atom pairs."""
    return _joined(_pairs(pool), _COLUMNS)


def matrix(counts: Arrays, rows: np.ndarray | None = None) -> sparse.csr_array:
    """The counts of some graphs (by default, all), as a float32 matrix."""
    starts = counts["starts"]
    rows = np.arange(len(starts) - 1) if rows is None else rows
    at = spans(starts, rows)
    ends = offsets(starts[rows + 1] - starts[rows]).astype(np.int32)
    arrays = counts["counts"][at].astype(np.float32), counts["columns"][at].astype(np.int32), ends
    return sparse.csr_array(arrays, shape=(len(rows), int(counts["width"])))


def _subtrees(pool: Pool, depth: int, width: int) -> Iterator[tuple[np.ndarray, ...]]:
    nodes, edges = encoded(pool)
    for part in pieces(pool):
        depths = subtree_labels(part, nodes.labels(part.nodes), edges.labels(part.edges))
        labels = np.stack([next(depths) for _ in range(depth + 1)])
        keys = part.owners * width + (labels % np.uint64(width)).astype(np.int64)
        keys, counts = np.unique(keys, return_counts=True)
        yield np.bincount(keys // width, minlength=len(part.layout)), keys % width, counts


def _pairs(pool: Pool) -> Iterator[tuple[np.ndarray, ...]]:
    from downselect.features.loops import label_pairs

    nodes, _ = encoded(pool)
    for part in pieces(pool):
        tails, heads = part.arcs()
        labels = nodes.labels(part.nodes)
        near = mix(labels)
        room = np.minimum(part.layout.node_counts**2, _COLUMNS).sum()
        starts = np.zeros(len(part.layout) + 1, int)
        columns, counts = np.empty((2, room), int)
        label_pairs(
            part.layout.node_starts,
            offsets(np.bincount(tails, minlength=len(labels))),
            heads[np.argsort(tails, kind="stable")],
            near,
            np.where(part.layout.directed[part.owners], mix(labels, 1), near),
            _REACH,
            (np.zeros(_COLUMNS, int), np.zeros(len(labels), int), np.zeros(len(labels), int)),
            (starts, columns, counts),
        )
        yield np.diff(starts), columns[: starts[-1]], counts[: starts[-1]]


def _joined(parts: Iterable[tuple[np.ndarray, ...]], width: int) -> Arrays:
    small = np.min_scalar_type(width - 1)
    compact = [
        (n, c.astype(small), v.astype(np.min_scalar_type(v.max(initial=0)))) for n, c, v in parts
    ]
    lengths, columns, counts = map(np.concatenate, zip(*compact, strict=True))
    return {
        "starts": offsets(lengths),
        "columns": columns,
        "counts": counts,
        "width": np.array(width),
    }
