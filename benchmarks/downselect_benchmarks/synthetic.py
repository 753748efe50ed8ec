"""Large random pools for timing, built straight into flat arrays."""

import numpy as np

import downselect as ds
from downselect.base.arrays import offsets
from downselect.graphs.columns import Column
from downselect.graphs.layout import Layout

_LABELS = tuple("abcdef")


def pool(sizes: np.ndarray) -> ds.Pool:
    """Labelled graphs of these sizes, each a tree with a few more edges, and a `value`."""
    random = np.random.default_rng(0)
    starts, owners = offsets(sizes), np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    names = (np.arange(starts[-1]) - starts[owners]).astype(np.int16)
    labels = random.integers(len(_LABELS), size=len(names), dtype=np.int8)
    later = np.repeat(np.arange(len(names)), (names > 0) * (1 + (names % 4 == 3)))
    earlier = (random.random(len(later)) * names[later]).astype(np.int16)
    affinity = random.normal(size=(len(_LABELS),) * 2)
    gains = (affinity + affinity.T)[labels[later], labels[later - names[later] + earlier]]
    values = np.bincount(owners[later], np.tanh(gains), len(sizes)) / np.sqrt(sizes)
    layout = Layout(
        ids=np.arange(len(sizes)).astype("U8"),
        directed=np.zeros(len(sizes), bool),
        multigraph=np.ones(len(sizes), bool),
        node_starts=starts,
        edge_starts=offsets(np.bincount(owners[later], minlength=len(sizes))),
        senders=earlier,
        receivers=names[later],
        names=Column(names, tuple(range(sizes.max()))),
        keys=Column(np.full(len(later), -1, np.int8), ()),
        nodes={"label": Column(labels, _LABELS)},
        edges={},
        graphs={"value": Column(values, None)},
    )
    return ds.Pool(layout)


def circuit_sized(count: int) -> np.ndarray:
    return np.random.default_rng(1).integers(12, 21, count)


def mixed(count: int) -> np.ndarray:
    """From 5 to 2,000 nodes, evenly in the logarithm."""
    return np.geomspace(5, 2000, count).round().astype(int)
