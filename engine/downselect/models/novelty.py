"""Which graphs are unlike every one that has a result, so that no interval can be vouched for.

The tests take their standard from the results themselves, each compared with all the others.
"""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from downselect.features.encoder import encoder_of
from downselect.graphs.pool import Pool
from downselect.models.gaussian import GaussianProcess

# A label that no result has is remarkable only if fewer than this share of the results have a
# label of their own. Where attributes combine freely, most graphs do.
RARE = 0.05
_CHUNK_ROWS = 1000  # the similarities are worked out for so many graphs at a time


def unlike(pool: Pool, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Which of `rows` differ from all the `known` graphs in similarity, shape or labels."""
    tests = _is_far, _has_new_shape, _has_other_labels
    return np.any([test(pool, known, rows) for test in tests], axis=0)


def _is_far(pool: Pool, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether a graph is less like its nearest result than any result is like its own nearest."""
    similarity = GaussianProcess().similarity(pool, known)

    def nearest(these: np.ndarray) -> np.ndarray:
        chunks = np.array_split(these, len(these) // _CHUNK_ROWS + 1)
        to_others = (similarity(chunk) * (chunk[:, None] != known) for chunk in chunks)
        return np.concatenate([each.max(axis=1) for each in to_others])

    return nearest(rows) < nearest(known).min()


def _has_new_shape(pool: Pool, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether a graph has more or fewer nodes, pieces or independent cycles than any result."""
    nodes, ends = pool.layout.node_counts, pool.layout.ends()
    links = coo_array((np.ones(len(ends[0])), ends), shape=(nodes.sum(), nodes.sum()))
    first_nodes = np.unique(connected_components(links, directed=False)[1], return_index=True)[1]
    pieces = np.bincount(np.repeat(np.arange(len(pool)), nodes)[first_nodes], minlength=len(pool))
    shapes = np.column_stack([nodes, pieces, pool.layout.edge_counts - nodes + pieces])
    least, most = shapes[known].min(axis=0), shapes[known].max(axis=0)
    return ((shapes[rows] < least) | (shapes[rows] > most)).any(axis=1)


def _has_other_labels(pool: Pool, known: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Whether a graph has a kind of node or edge that no result has, or lacks one that all have."""
    layout, is_new = pool.layout, np.zeros(len(pool), bool)
    counts = layout.node_counts, layout.edge_counts
    for labels, count in zip(encoder_of(pool).attributes.labels(layout), counts, strict=True):
        owners = np.repeat(np.arange(len(pool)), count)
        is_known = np.isin(owners, known)
        held = np.unique([labels[is_known], owners[is_known].astype(labels.dtype)], axis=1)
        seen, first, holders = np.unique(held[0], return_index=True, return_counts=True)
        if len(np.unique(held[1, first[holders == 1]])) < RARE * len(known):
            is_new[owners[~np.isin(labels, seen)]] = True
        for label in seen[holders == len(known)]:
            is_new |= np.bincount(owners[labels == label], minlength=len(pool)) == 0
    return is_new[rows]
