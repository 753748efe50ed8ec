"""Undirected graphs from sources that can only list one-way arcs, such as a matrix."""

import dataclasses

import numpy as np

from downselect.base.arrays import mix, offsets
from downselect.graphs.layout import Layout


def settled(arcs: Layout, directed: bool | None = None) -> Layout:
    """`arcs`, or undirected graphs in which an arc and its mirror image are one edge.

    A mirror image runs the other way and has the same attributes. With a `directed` of None, the
    graphs become undirected only if every arc of every graph has one, so that nothing is lost.
    """
    senders, receivers = arcs.ends()
    kept = np.ones(len(senders), bool)
    if not directed:
        hashes = _mirror_hashes(arcs)
        forward, backward = np.flatnonzero(senders < receivers), np.flatnonzero(senders > receivers)
        mirrored = np.isin(_numbered(hashes[backward]), _numbered(hashes[forward]))
        if directed is None:
            directed = not (mirrored.all() and len(forward) == len(backward))
        if not directed:
            kept[backward[mirrored]] = False
            senders, receivers = np.minimum(senders, receivers), np.maximum(senders, receivers)
    owners = np.repeat(np.arange(len(arcs)), arcs.edge_counts)[kept]
    pairs = (senders * arcs.node_starts[-1] + receivers)[kept]
    _, first, counts = np.unique(pairs, return_index=True, return_counts=True)
    return dataclasses.replace(
        arcs,
        directed=np.full(len(arcs), directed),
        multigraph=np.isin(np.arange(len(arcs)), owners[first[counts > 1]]),
        edge_starts=offsets(np.bincount(owners, minlength=len(arcs))),
        senders=arcs.senders[kept],
        receivers=arcs.receivers[kept],
        keys=arcs.keys.take(kept),
        edges={name: column.take(kept) for name, column in arcs.edges.items()},
    )


def _mirror_hashes(arcs: Layout) -> np.ndarray:
    """A hash of each arc's two ends, in either order, and of its attributes."""
    senders, receivers = arcs.ends()
    hashes = mix(mix(np.minimum(senders, receivers)) + mix(np.maximum(senders, receivers), 1))
    for column in arcs.edges.values():
        hashes = mix(hashes + mix(column.coded().data))
    return hashes


def _numbered(hashes: np.ndarray) -> np.ndarray:
    """Hashes that also tell the first of several equal ones from the second, and so on."""
    order = np.argsort(hashes, kind="stable")
    occurrence = np.empty(len(hashes), np.int64)
    occurrence[order] = np.arange(len(hashes)) - np.searchsorted(hashes[order], hashes[order])
    return hashes + mix(occurrence)
