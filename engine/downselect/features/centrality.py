"""The paper's node features: the label as one integer, betweenness and eigenvector centrality.

As in the paper, the labels are numbered within the pool. No encoder is needed, because the
paper's method trains a new network each time.
"""

import igraph
import numpy as np

from downselect.base.records import Arrays
from downselect.features.attributes import AttributeEncoder
from downselect.features.pieces import Piece, pieces
from downselect.graphs.pool import Pool

POWER_STEPS = 100  # networkx's limit for the same iteration
_LAST_IN_TEXT_ORDER = "\U0010ffff"


def centralities(pool: Pool) -> Arrays:
    """The three features of each node, as "nodes". Centralities are scaled as in networkx."""
    nodes = np.zeros((pool.layout.node_starts[-1], 3), np.float32)
    nodes[:, 0] = _label_numbers(pool)
    for part in pieces(pool):
        nodes[part.nodes, 1] = _betweenness(part)
        nodes[part.nodes, 2] = _eigenvector(part)
    return {"nodes": nodes}


def _betweenness(part: Piece) -> np.ndarray:
    """The share of the shortest paths between other nodes that pass each node (Freeman, 1977)."""
    layout, paths = part.layout, []
    for row, size in enumerate(layout.node_counts):
        edges = slice(*layout.edge_starts[row : row + 2])
        ends = zip(layout.senders[edges].tolist(), layout.receivers[edges].tolist(), strict=True)
        graph = igraph.Graph(size, list(ends), bool(layout.directed[row]))
        paths += graph.simplify().betweenness()
    sizes = layout.node_counts[part.owners]
    pairs = (sizes - 1) * (sizes - 2) / np.where(layout.directed[part.owners], 1, 2)
    return np.array(paths) / np.maximum(pairs, 1)


def _eigenvector(part: Piece) -> np.ndarray:
    """Each graph's leading eigenvector, by power iteration on A + I (Bonacich, 1972)."""
    tails, heads = part.arcs()
    owners = part.owners
    vector = np.ones(len(owners))
    for _ in range(POWER_STEPS):
        vector += np.bincount(heads, vector[tails], len(vector))
        vector /= np.sqrt(np.bincount(owners, vector**2))[owners]
    return vector


def _label_numbers(pool: Pool) -> np.ndarray:
    """The attribute `label`, numbered from 0 in text order, with absent labels last.

    Where there is no such attribute, each combination of all the attributes gets a number.
    """
    nodes = pool.layout.nodes
    if "label" in nodes:
        codes, levels = nodes["label"].coded()
        names = np.array([*map(str, levels or ()), _LAST_IN_TEXT_ORDER])
        return np.argsort(np.argsort(names))[codes]
    labels = AttributeEncoder.fit(nodes).labels(nodes, pool.layout.node_starts[-1])
    return np.unique(labels, return_inverse=True)[1]
