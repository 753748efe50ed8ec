"""Large random pools for timing, built straight into flat arrays."""

import numpy as np

import downselect as ds
from downselect.base.arrays import offsets
from downselect.graphs.columns import Column
from downselect.graphs.layout import Layout

_LABELS = tuple("abcdef")


def pool(sizes: np.ndarray) -> ds.Pool:
    """Labelled graphs of these sizes, each a tree with a few more edges, and a `value`.

    Each node but the first has an edge to a random earlier one, and every fourth node has two.
    The value is the sum, over the edges, of a gain for the two labels, divided by √nodes.
    """
    random = np.random.default_rng(0)
    node_starts = offsets(sizes)
    node_owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    # Nodes are named 0, 1, ... within their graph. A position counts through the whole pool.
    names = (np.arange(node_starts[-1]) - node_starts[node_owners]).astype(np.int16)
    labels = random.integers(len(_LABELS), size=len(names), dtype=np.int8)

    back_edges = np.select([names == 0, names % 4 == 3], [0, 2], default=1)
    receiver_positions = np.repeat(np.arange(len(names)), back_edges)
    receivers, edge_owners = names[receiver_positions], node_owners[receiver_positions]
    senders = (random.random(len(receivers)) * receivers).astype(np.int16)
    sender_positions = node_starts[edge_owners] + senders

    affinity = random.normal(size=(len(_LABELS), len(_LABELS)))
    gains = np.tanh(affinity + affinity.T)[labels[receiver_positions], labels[sender_positions]]
    values = np.bincount(edge_owners, gains, len(sizes)) / np.sqrt(sizes)
    layout = Layout(
        ids=np.arange(len(sizes)).astype("U8"),
        directed=np.zeros(len(sizes), bool),
        multigraph=np.ones(len(sizes), bool),
        node_starts=node_starts,
        edge_starts=offsets(np.bincount(edge_owners, minlength=len(sizes))),
        senders=senders,
        receivers=receivers,
        names=Column(names, tuple(range(sizes.max()))),
        keys=Column(np.full(len(receivers), -1, np.int8), ()),
        nodes={"label": Column(labels, _LABELS)},
        edges={},
        graphs={"value": Column(values, None)},
    )
    return ds.Pool(layout)


def circuit_sized(count: int) -> np.ndarray:
    """Sizes of 12 to 20 nodes."""
    return np.random.default_rng(1).integers(12, 21, count)


def mixed(count: int) -> np.ndarray:
    """Sizes of 5 to 2,000 nodes, spread evenly in the logarithm."""
    return np.geomspace(5, 2000, count).round().astype(int)
