"""Sparse counts of substructures, for kernels and trees.

A substructure's column is its hash, so no vocabulary is needed and an unseen one has a column too.
Each function gives the arrays of a CSR matrix with a row for each graph; `matrix` reads them.
"""

import itertools
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from downselect.base.arrays import mix, offsets, spans
from downselect.base.records import Arrays
from downselect.features.cache import Feature
from downselect.features.encoder import Attributes, encoder_of
from downselect.features.pieces import Piece, pieces
from downselect.graphs.pool import Pool

COLUMNS = 2**16  # a column's number then takes two bytes, and few substructures share one
PAIR_REACH = 48  # a node is paired with about this many near ones, which keeps the cost linear


class _Rows(NamedTuple):
    """Some graphs' counts: how many columns each graph has, and those columns and counts."""

    lengths: np.ndarray
    columns: np.ndarray
    counts: np.ndarray


@Feature
def near_subtrees(pool: Pool) -> Arrays:
    """Subtree labels to depth 1."""
    return subtree_counts(pool, encoder_of(pool).attributes, depth=1)


@Feature
def subtrees(pool: Pool) -> Arrays:
    """Subtree labels to depth 3."""
    return subtree_counts(pool, encoder_of(pool).attributes, depth=3)


@Feature
def pairs(pool: Pool) -> Arrays:
    """Pairs of node labels with the distance between them, like a chemist's atom pairs
    (Carhart, Smith and Venkataraghavan, 1985)."""
    attributes = encoder_of(pool).attributes
    return _joined((_pair_rows(part, attributes) for part in pieces(pool)), COLUMNS)


def subtree_counts(pool: Pool, attributes: Attributes, depth: int, width: int = COLUMNS) -> Arrays:
    """How often each Weisfeiler-Lehman label, to this depth, occurs in each graph."""
    return _joined((_subtree_rows(part, attributes, depth, width) for part in pieces(pool)), width)


def matrix(counts: Arrays, rows: np.ndarray | None = None) -> sparse.csr_array:
    """The counts of some graphs (by default, all), as a float32 matrix."""
    starts = counts["starts"]
    rows = np.arange(len(starts) - 1) if rows is None else rows
    at = spans(starts, rows)
    values = counts["counts"][at].astype(np.float32)
    columns = counts["columns"][at].astype(np.int32)
    row_starts = offsets(starts[rows + 1] - starts[rows]).astype(np.int32)
    return sparse.csr_array((values, columns, row_starts), shape=(len(rows), int(counts["width"])))


def _subtree_labels(part: Piece, attributes: Attributes) -> Iterator[np.ndarray]:
    """Each node's label at depth 0, 1, 2, ... (Shervashidze et al., 2011).

    The next label is hash(own label) + Σ hash(neighbour's label + edge's label), and a sum does
    not depend on the neighbours' order. A directed edge has another label when seen from its tail.
    """
    nodes, edges = attributes.labels(part.layout)
    senders, receivers = part.layout.ends()
    backward = edges + part.layout.one_way.astype(np.uint64)
    while True:
        yield nodes
        deeper = mix(nodes, salt=1)
        np.add.at(deeper, receivers, mix(nodes[senders] + edges, salt=2))
        np.add.at(deeper, senders, mix(nodes[receivers] + backward, salt=2))
        nodes = deeper


def _subtree_rows(part: Piece, attributes: Attributes, depth: int, width: int) -> _Rows:
    labels = np.stack(list(itertools.islice(_subtree_labels(part, attributes), depth + 1)))
    cells = part.owners * width + (labels % np.uint64(width)).astype(np.int64)
    cells, counts = np.unique(cells, return_counts=True)
    graphs, columns = np.divmod(cells, width)
    return _Rows(np.bincount(graphs, minlength=len(part.layout)), columns, counts)


def _pair_rows(part: Piece, attributes: Attributes) -> _Rows:
    from downselect.features.loops import label_pairs  # loads Numba; cached counts need not

    labels, _ = attributes.labels(part.layout)
    tails, heads = part.arcs()
    first_neighbour = offsets(np.bincount(tails, minlength=len(labels)))
    neighbours = heads[np.argsort(tails, kind="stable")]
    # In a directed graph (a, b) is not (b, a), so a pair's far end is hashed differently.
    near = mix(labels)
    far = np.where(part.layout.directed[part.owners], mix(labels, salt=1), near)

    room = np.minimum(part.layout.node_counts**2, COLUMNS).sum()
    starts = np.zeros(len(part.layout) + 1, int)
    columns, counts = np.empty((2, room), int)
    scratch = np.zeros(COLUMNS, int), np.zeros(len(labels), int), np.zeros(len(labels), int)
    out = starts, columns, counts
    label_pairs(
        part.layout.node_starts, first_neighbour, neighbours, near, far, PAIR_REACH, scratch, out
    )
    return _Rows(np.diff(starts), columns[: starts[-1]], counts[: starts[-1]])


def _joined(parts: Iterable[_Rows], width: int) -> Arrays:
    """Each part is shrunk to the smallest integer types as it comes, to bound the memory."""
    lengths, columns, counts = [], [], []
    for part in parts:
        lengths.append(part.lengths)
        columns.append(part.columns.astype(np.min_scalar_type(width - 1)))
        counts.append(part.counts.astype(np.min_scalar_type(part.counts.max(initial=0))))
    return {
        "starts": offsets(np.concatenate(lengths)),
        "columns": np.concatenate(columns),
        "counts": np.concatenate(counts),
        "width": np.array(width),
    }
