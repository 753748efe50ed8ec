"""The dense features of a whole pool, which the networks and the Gaussian process share."""

import numpy as np

from downselect.base.arrays import spans
from downselect.base.records import Arrays
from downselect.features.cache import Feature
from downselect.features.encoder import Encoded, encoder_of
from downselect.features.pieces import piece, pieces
from downselect.graphs.pool import Pool


@Feature
def structure(pool: Pool) -> Arrays:
    """The fields of `Encoded`, for every graph of the pool."""
    encoder = encoder_of(pool)
    arc_starts = 2 * pool.layout.edge_starts
    first = encoder.encode(piece(pool, np.arange(1)))  # shows how wide each array is
    whole = Encoded(
        nodes=np.empty((pool.layout.node_starts[-1], first.nodes.shape[1]), np.int8),
        arcs=np.empty((arc_starts[-1], first.arcs.shape[1]), np.int8),
        graphs=np.empty((len(pool), first.graphs.shape[1]), np.int8),
    )
    for part in pieces(pool):
        encoded = encoder.encode(part)
        whole.nodes[part.nodes] = encoded.nodes
        whole.arcs[spans(arc_starts, part.graphs)] = encoded.arcs
        whole.graphs[part.graphs] = encoded.graphs
    return whole._asdict()


def dense_features(pool: Pool) -> Encoded:
    """`structure(pool)`, worked out once."""
    return Encoded(**pool.derive(structure))
