"""A pool's edges as a network takes them: each one in both directions."""

import numpy as np

from downselect.features.attributes import UNIT, encode
from downselect.graphs.pool import Arrays, Pool


def links(pool: Pool) -> Arrays:
    """The edges' ends and int8 inputs. In a directed pool the last input tells the direction."""
    whole = pool.layout
    ends = np.column_stack([whole.senders, whole.receivers])
    edges = np.repeat(encode(whole.edges, len(ends)).inputs(), 2, axis=0)
    if whole.directed.any():
        one_way = np.repeat(whole.directed, whole.edge_counts)
        direction = one_way[:, None] * np.array([UNIT, -UNIT], np.int8)
        edges = np.column_stack([edges, direction.ravel()])
    return {
        "node_starts": whole.node_starts,
        "edge_starts": 2 * whole.edge_starts,
        "senders": ends.ravel(),
        "receivers": ends[:, ::-1].ravel(),
        "edges": edges,
    }
