"""Graphs of mixed sizes as jraph batches of a few fixed shapes, so that little is compiled.

Batches are filled up to a budget of nodes and arcs, so nothing is padded to the largest graph.
A graph too large for the smallest shape goes into one 8 times as large, and so on. An *arc* is
one direction of an edge: every edge becomes two of jraph's edges.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import jraph
import numpy as np

from downselect.base.arrays import offsets, spans
from downselect.features.encoder import Sizes
from downselect.graphs.layout import Layout

GROWTH = 8  # each shape is compiled apart, so there must be few
MAX_BATCH_NODES = 4096  # batches of large graphs hold fewer, so that a step's cost is bounded
ARCS_PER_NODE = 4  # so many arcs cost about as much as one node
NODE_FILL = 0.97  # a batch that is a little short beats one rounded up to the next size
_MIN_SLOTS = 64
_MIN_WIDTH = 16
_UNPADDED_WIDTH = 3  # the paper's network has exactly three inputs


class Inputs(NamedTuple):
    """A pool as a network takes it: a row for each node, arc and graph.

    The rows travel as small integers. `scales` has the factor for each of the three arrays, or
    a factor for each of its padded columns.
    """

    layout: Layout
    nodes: np.ndarray
    arcs: np.ndarray
    graphs: np.ndarray
    scales: tuple[Any, Any, Any] = (1.0, 1.0, 1.0)


class Shape(NamedTuple):
    """The slots of one batch. The last node and the last graph are always padding."""

    nodes: int
    arcs: int
    graphs: int

    @classmethod
    def holding(cls, graphs: int, sizes: Sizes) -> "Shape":
        """A shape for about this many graphs of the typical size."""
        cost = max(sizes.typical_nodes, sizes.typical_arcs / ARCS_PER_NODE)
        graphs = int(np.clip(MAX_BATCH_NODES // cost, 2, graphs))
        nodes = _rounded_up(graphs * sizes.typical_nodes * NODE_FILL, _MIN_SLOTS)
        return cls(nodes, _rounded_up(graphs * sizes.typical_arcs, _MIN_SLOTS), graphs + 1)


class Stack(NamedTuple):
    """Batches along a first axis, of which the first `used` hold graphs.

    `slots[batch, graph]` is a position in the rows that were packed, or -1 for padding.
    """

    graphs: jraph.GraphsTuple
    slots: np.ndarray
    used: int


class Items(NamedTuple):
    """Something for the graphs, for their nodes and for their arcs. The last two may be None."""

    graphs: Any
    nodes: Any = None
    arcs: Any = None


class Ragged:
    """Moves `Items` of the graphs `rows`, laid end to end, into the slots of a stack and back."""

    def __init__(self, layout: Layout, rows: np.ndarray) -> None:
        self._starts = Items(np.arange(len(rows) + 1), *map(offsets, _counts(layout, rows)))
        self.lengths = Items(*(starts[-1] for starts in self._starts))

    def slotted(self, items: Items, stack: Stack) -> Items:
        """`items` by batch and slot. Padding is NaN for nodes and arcs, and 0 for graphs."""
        filled = []
        for kind, values in enumerate(items):
            slots = None
            if values is not None:
                real, at = self._places(stack, kind)
                slots = np.full(
                    (*real.shape, *values.shape[1:]), np.nan if kind else 0, values.dtype
                )
                slots[real] = values[at]
            filled.append(slots)
        return Items(*filled)

    def fill(self, items: Items, stack: Stack, slotted: Items) -> None:
        """Copy what is in the slots of `stack` to its place in `items`."""
        for kind, slots in enumerate(slotted):
            if slots is not None:
                real, at = self._places(stack, kind)
                items[kind][at] = slots[real]

    def _places(self, stack: Stack, kind: int) -> tuple[np.ndarray, np.ndarray]:
        """Which slots of this kind are no padding, and the positions of the items in them."""
        graphs, real = stack.graphs, stack.slots >= 0
        counts = (real, graphs.n_node, graphs.n_edge)[kind]
        room = (real, graphs.nodes, graphs.edges)[kind].shape[1]
        used = (counts * real).sum(axis=1, keepdims=True)
        return np.arange(room) < used, spans(self._starts[kind], stack.slots[real])


def pack(inputs: Inputs, rows: np.ndarray, shape: Shape, depth: int) -> Iterator[Stack]:
    """Stacks of `depth` batches that hold each of `rows` once, in order within each shape."""
    nodes, arcs = _counts(inputs.layout, rows)
    left = np.arange(len(rows))
    while len(left):
        fits = (nodes[left] < shape.nodes) & (arcs[left] <= shape.arcs)
        taken, left = left[fits], left[~fits]
        cuts = _cuts(nodes[taken], arcs[taken], shape)
        for first in range(0, len(cuts) - 1, depth):
            ends = cuts[first : first + depth + 1]
            positions = taken[ends[0] : ends[-1]]
            yield _stack(inputs, rows[positions], positions, np.diff(ends), shape, depth)
        shape = Shape(shape.nodes * GROWTH, shape.arcs * GROWTH, shape.graphs)
        depth = max(depth // GROWTH, 1)


def pack_shuffled(
    random: np.random.Generator,
    inputs: Inputs,
    rows: np.ndarray,
    count: int,
    shape: Shape,
    depth: int,
) -> Iterator[Stack]:
    """`count` graphs for training: `rows` again and again, in a new order each epoch."""
    epochs = math.ceil(count / len(rows))
    order = np.concatenate([random.permutation(len(rows)) for _ in range(epochs)])[:count]
    for stack in pack(inputs, rows[order], shape, depth):
        yield stack._replace(slots=np.where(stack.slots < 0, -1, order[stack.slots]))


def padded(width: int) -> int:
    """Inputs are padded with zeros to a few widths, so that like pools share compiled code."""
    return width if width <= _UNPADDED_WIDTH else _rounded_up(width, _MIN_WIDTH)


def _rounded_up(size: float, least: int) -> int:
    """The next of 16, 20, 24, 32, 40, 48, 64, ..., from `least` on."""
    power = 2 ** int(np.log2(max(size, least)))
    return next(n for n in (power, power * 5 // 4, power * 3 // 2, power * 2) if n >= size)


def _counts(layout: Layout, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many nodes and how many arcs each of `rows` has."""
    nodes = layout.node_starts[rows + 1] - layout.node_starts[rows]
    edges = layout.edge_starts[rows + 1] - layout.edge_starts[rows]
    return nodes, 2 * edges


def _cuts(nodes: np.ndarray, arcs: np.ndarray, shape: Shape) -> np.ndarray:
    """Where to cut a sequence of graphs of these sizes so that each piece is a full batch."""
    node_ends, arc_ends = offsets(nodes), offsets(arcs)
    # For a batch that starts at each graph: where its nodes, its arcs and its graphs run out.
    by_nodes = np.searchsorted(node_ends, node_ends + shape.nodes - 1, side="right") - 1
    by_arcs = np.searchsorted(arc_ends, arc_ends + shape.arcs, side="right") - 1
    by_graphs = np.arange(len(node_ends)) + shape.graphs - 1
    reach = np.minimum.reduce([by_nodes, by_arcs, by_graphs])
    cuts = [0]
    while cuts[-1] < len(nodes):
        cuts.append(reach[cuts[-1]])
    return np.array(cuts)


class _Slots:
    """Where one kind of item (nodes, arcs or graphs) goes in a stack.

    Each graph has `counts` items. The batches hold `batch_sizes` graphs in turn, and have `room`
    slots each.
    """

    def __init__(self, counts: np.ndarray, batch_sizes: np.ndarray, room: int, depth: int) -> None:
        self.room, self.depth = room, depth
        items_before = offsets(counts)
        batch = np.repeat(np.arange(len(batch_sizes)), batch_sizes)
        batch_starts = items_before[offsets(batch_sizes)[batch]]
        self.first = items_before[:-1] - batch_starts  # each graph's first slot in its batch
        self.at = np.arange(items_before[-1]) + np.repeat(batch * room - batch_starts, counts)

    def numbers(self, values: np.ndarray, padding: int = 0) -> np.ndarray:
        """A number for each item, by batch and slot."""
        out = np.full(self.depth * self.room, padding, np.int32)
        out[self.at] = values
        return out.reshape(self.depth, self.room)

    def rows(self, values: np.ndarray) -> np.ndarray:
        """A row of inputs for each item, by batch and slot, and widened with zeros."""
        width = padded(values.shape[1])
        out = np.zeros((self.depth * self.room, width), values.dtype)
        out[self.at, : values.shape[1]] = values
        return out.reshape(self.depth, self.room, width)


def _stack(
    inputs: Inputs,
    rows: np.ndarray,
    positions: np.ndarray,
    batch_sizes: np.ndarray,
    shape: Shape,
    depth: int,
) -> Stack:
    layout = inputs.layout
    node_counts, arc_counts = _counts(layout, rows)
    nodes = _Slots(node_counts, batch_sizes, shape.nodes, depth)
    arcs = _Slots(arc_counts, batch_sizes, shape.arcs, depth)
    graphs = _Slots(np.ones(len(rows), int), batch_sizes, shape.graphs, depth)

    # Arc 2e runs along edge e, and arc 2e + 1 against it. Ends count from the batch's first node.
    edges = spans(layout.edge_starts, rows)
    first_node = np.repeat(nodes.first, arc_counts // 2)
    tails, heads = layout.senders[edges] + first_node, layout.receivers[edges] + first_node
    arc_rows = np.column_stack([2 * edges, 2 * edges + 1]).ravel()

    # The spare slots all belong to the last graph, and the spare arcs loop on the last node.
    n_node, n_edge = graphs.numbers(node_counts), graphs.numbers(arc_counts)
    n_node[:, -1] = shape.nodes - n_node.sum(axis=1)
    n_edge[:, -1] = shape.arcs - n_edge.sum(axis=1)
    batches = jraph.GraphsTuple(
        nodes=nodes.rows(inputs.nodes[spans(layout.node_starts, rows)]),
        edges=arcs.rows(inputs.arcs[arc_rows]),
        senders=arcs.numbers(np.column_stack([tails, heads]).ravel(), padding=shape.nodes - 1),
        receivers=arcs.numbers(np.column_stack([heads, tails]).ravel(), padding=shape.nodes - 1),
        globals=graphs.rows(inputs.graphs[rows]),
        n_node=n_node,
        n_edge=n_edge,
    )
    return Stack(batches, graphs.numbers(positions, padding=-1), used=len(batch_sizes))
