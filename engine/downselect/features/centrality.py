"""The paper's node features: the label as one integer, betweenness and eigenvector centrality."""

import numpy as np

from downselect.features.attributes import encode
from downselect.features.pieces import pieces
from downselect.graphs.pool import Arrays, Pool

_ITERATIONS = 100


def centralities(pool: Pool) -> Arrays:
    """Both are scaled as networkx scales them. Labels are numbered from 0, in text order."""
    import igraph

    whole = pool.layout
    out = np.zeros((whole.node_starts[-1], 3), np.float32)
    out[:, 0] = _label_numbers(pool)
    for part in pieces(pool):
        tails, heads = part.arcs()
        owners, sizes = part.owners, part.layout.node_counts[part.owners]
        for row, (start, size) in enumerate(
            zip(part.layout.node_starts, part.layout.node_counts, strict=False)
        ):
            at = slice(*part.layout.edge_starts[row : row + 2])
            ends = zip(
                part.layout.senders[at].tolist(), part.layout.receivers[at].tolist(), strict=True
            )
            graph = igraph.Graph(size, list(ends), bool(part.layout.directed[row])).simplify()
            out[part.nodes[start : start + size], 1] = graph.betweenness()
        pairs = (sizes - 1) * (sizes - 2) / np.where(part.layout.directed[owners], 1, 2)
        out[part.nodes, 1] /= np.maximum(pairs, 1)
        vector = np.ones(len(owners))
        for _ in range(_ITERATIONS):
            vector += np.bincount(heads, vector[tails], len(vector))
            vector /= np.sqrt(np.bincount(owners, vector**2))[owners]
        out[part.nodes, 2] = vector
    return {"nodes": out}


def _label_numbers(pool: Pool) -> np.ndarray:
    """Of the attribute `label`, or where there is none, of all the attributes together."""
    nodes, count = pool.layout.nodes, pool.layout.node_starts[-1]
    if "label" in nodes:
        codes, levels = nodes["label"].coded()
        names = np.array([*map(str, levels or ()), "\U0010ffff"])
        return np.argsort(np.argsort(names))[codes]
    return np.unique(encode(nodes, count).labels(np.arange(count)), return_inverse=True)[1]
