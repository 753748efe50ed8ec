"""Graphs of mixed sizes as jraph batches of a few fixed shapes.

Batches are filled up to a budget of nodes and edges, so nothing is padded to the largest graph.
A graph too large for the smallest shape goes into one 8 times as large, and so on.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jraph
import numpy as np

from downselect.base.arrays import offsets, spans

_GROWTH = 8


class Shape(NamedTuple):
    """The slots of one batch. The last node and the last graph are always padding."""

    nodes: int
    edges: int
    graphs: int


class Stack(NamedTuple):
    """Batches along a first axis, of which the first `used` hold graphs.

    `slots[batch, graph]` is a position in the rows that were packed, or -1 for padding.
    """

    graphs: jraph.GraphsTuple
    slots: np.ndarray
    used: int


def shape_for(inputs: Mapping[str, np.ndarray], graphs: int, most_nodes: int = 4096) -> Shape:
    """A shape that holds about `graphs` of the pool's typical graphs."""
    nodes, edges = (_typical(np.diff(inputs[f"{kind}_starts"])) for kind in ("node", "edge"))
    graphs = int(np.clip(most_nodes // max(nodes, edges / 4), 2, graphs))
    return Shape(_rounded(graphs * nodes * 0.97), _rounded(graphs * edges), graphs + 1)


def pack(
    inputs: Mapping[str, np.ndarray], rows: np.ndarray, shape: Shape, depth: int
) -> Iterator[Stack]:
    """Stacks of `depth` batches that hold each of `rows` once, in order within each shape."""
    nodes, edges = (inputs[s][rows + 1] - inputs[s][rows] for s in ("node_starts", "edge_starts"))
    left = np.arange(len(rows))
    while len(left):
        fits = (nodes[left] < shape.nodes) & (edges[left] <= shape.edges)
        taken, left = left[fits], left[~fits]
        cuts = _cuts(offsets(nodes[taken]), offsets(edges[taken]), shape)
        for first in range(0, len(cuts) - 1, depth):
            yield _stack(inputs, rows, taken, cuts[first : first + depth + 1], shape, depth)
        shape = Shape(shape.nodes * _GROWTH, shape.edges * _GROWTH, shape.graphs)
        depth = max(depth // _GROWTH, 1)


def padded(width: int) -> int:
    """Inputs are padded with zeros to a few widths, so that like pools share compiled code."""
    return width if width < 4 else _rounded(width, 16)


def _typical(counts: np.ndarray) -> float:
    """The mean, without the rare giants."""
    return max(float(counts[counts <= np.quantile(counts, 0.95)].mean()), 1.0)


def _rounded(size: float, least: int = 64) -> int:
    """The next of 16, 20, 24, 32, 40, 48, 64, ..."""
    power = 2 ** int(np.log2(max(size, least)))
    return next(n for n in (power, power * 5 // 4, power * 3 // 2, power * 2) if n >= size)


def _cuts(node_ends: np.ndarray, edge_ends: np.ndarray, shape: Shape) -> np.ndarray:
    """Where to cut a sequence of graphs so that each piece is a full batch."""
    reach = np.minimum.reduce(
        [
            np.searchsorted(node_ends, node_ends + shape.nodes - 1, side="right") - 1,
            np.searchsorted(edge_ends, edge_ends + shape.edges, side="right") - 1,
            np.arange(len(node_ends)) + shape.graphs - 1,
        ]
    )
    cuts = [0]
    while cuts[-1] < len(node_ends) - 1:
        cuts.append(reach[cuts[-1]])
    return np.array(cuts)


def _stack(
    inputs: Mapping[str, np.ndarray],
    rows: np.ndarray,
    taken: np.ndarray,
    cuts: np.ndarray,
    shape: Shape,
    depth: int,
) -> Stack:
    taken, sizes = taken[cuts[0] : cuts[-1]], np.diff(cuts)
    rows, batch = rows[taken], np.repeat(np.arange(len(sizes)), sizes)
    firsts = np.repeat(cuts[:-1] - cuts[0], sizes)
    slot = np.arange(len(rows)) - firsts

    def spread(values: np.ndarray, at: np.ndarray, width: int, fill: int = 0) -> np.ndarray:
        columns = tuple(map(padded, values.shape[1:]))
        out = np.full((depth * width, *columns), fill, values.dtype)
        (out[:, : values.shape[1]] if columns else out)[at] = values
        return out.reshape(depth, width, *columns)

    def place(starts: np.ndarray, width: int) -> tuple[np.ndarray, ...]:
        """Where the items come from and go to, each graph's first place, and the counts."""
        counts = starts[rows + 1] - starts[rows]
        ends = offsets(counts)[:-1]
        within = ends - ends[firsts]
        source = spans(starts, rows)
        target = source + np.repeat(batch * width + within - starts[rows], counts)
        tally = spread(counts.astype(np.int32), batch * shape.graphs + slot, shape.graphs)
        tally[:, -1] = width - tally.sum(axis=1)
        return source, target, within, counts, tally

    node_from, node_to, first_node, _, n_node = place(inputs["node_starts"], shape.nodes)
    edge_from, edge_to, _, edge_counts, n_edge = place(inputs["edge_starts"], shape.edges)
    shift = np.repeat(first_node.astype(np.int32), edge_counts)
    graph_to, padding = batch * shape.graphs + slot, shape.nodes - 1
    graphs = jraph.GraphsTuple(
        nodes=spread(inputs["nodes"][node_from], node_to, shape.nodes),
        edges=spread(inputs["edges"][edge_from], edge_to, shape.edges),
        senders=spread(inputs["senders"][edge_from] + shift, edge_to, shape.edges, padding),
        receivers=spread(inputs["receivers"][edge_from] + shift, edge_to, shape.edges, padding),
        globals=spread(inputs["graphs"][rows], graph_to, shape.graphs),
        n_node=n_node,
        n_edge=n_edge,
    )
    return Stack(graphs, spread(taken, graph_to, shape.graphs, -1), len(sizes))
