"""Telling which graphs are the same but for the names and the order of their nodes.

Isomorphic graphs match in their nodes' and edges' attributes, direction, loops and parallel edges.
Ids, multigraph keys and graph-level attributes do not count.

A graph's canonical key is a 64-bit hash of its canonical form. Among 5 million different graphs,
the chance that any two share a key is under one in a million.
"""

import dataclasses
from typing import Any, NamedTuple

import numpy as np

from downselect.base import plain
from downselect.base.arrays import mix, run_sums
from downselect.base.errors import InputError
from downselect.graphs.columns import Column, Table, table_hashes
from downselect.graphs.layout import Layout

# Larger graphs go to bliss, since each round of our own refinement is quadratic in the nodes.
SMALL_GRAPH = 100
# Enough rounds of refinement to tell most different graphs apart without an exact key.
_SCREENING_ROUNDS = 3
# Crockford's base 32. An id starts with a letter, so that no spreadsheet takes it for a number.
_ID_DIGITS = "0123456789abcdefghjkmnpqrstvwxyz"
_ID_START = "g"


class Forms(NamedTuple):
    """The canonical forms of some graphs.

    Attributes:
        keys: Each graph's canonical key.
        symmetries: Each graph's number of automorphisms, or NaN if it is past `SMALL_GRAPH`.
        positions: Each node's place in its graph's canonical order.
    """

    keys: np.ndarray
    symmetries: np.ndarray
    positions: np.ndarray


def canonical_keys(layout: Layout) -> np.ndarray:
    """A number for each graph, which two graphs share if and only if they are isomorphic."""
    return np.concatenate([forms(layout.take(rows)).keys for rows in layout.row_groups()])


def design_keys(layout: Layout, values: Table) -> np.ndarray:
    """Like `canonical_keys`, but the graphs must also agree in these graph-level `values`."""
    return canonical_keys(layout) + table_hashes(values, len(layout))


def ids_of(keys: np.ndarray) -> np.ndarray:
    """Keys as text, such as "g3k9x0v1m2c8ta"."""
    shifts = np.arange(60, -1, -5, dtype=np.uint64)  # five bits a digit, the highest first
    digits = np.array(list(_ID_DIGITS))[(keys[:, None] >> shifts) & np.uint64(31)]
    letters = np.column_stack([np.full(len(keys), _ID_START), digits])
    return letters.view(f"U{letters.shape[1]}").ravel()


def canonical(layout: Layout) -> Layout:
    """The same graphs with canonical ids, and with nodes numbered from 0 in canonical order.

    So isomorphic graphs become identical.
    """
    keys, _, positions = forms(layout)
    destinations = np.repeat(layout.node_starts[:-1], layout.node_counts) + positions
    nodes = np.empty_like(positions)  # the old index of each node, in the new order
    nodes[destinations] = np.arange(len(nodes))

    # An undirected edge starts at its lower end. Edges are sorted by their ends, then attributes.
    senders, receivers = (positions[end] for end in layout.ends())
    turn = (senders > receivers) & ~layout.one_way
    senders, receivers = np.where(turn, receivers, senders), np.where(turn, senders, receivers)
    most = int(layout.node_counts.max())
    owners = np.repeat(np.arange(len(layout)), layout.edge_counts)
    place = (owners * most + senders) * most + receivers
    edges = np.lexsort((table_hashes(layout.edges, len(place)), place))
    names = Column.of(range(most))
    return dataclasses.replace(
        layout,
        ids=ids_of(keys),
        senders=senders[edges].astype(layout.senders.dtype),
        receivers=receivers[edges].astype(layout.receivers.dtype),
        names=names.take(positions[nodes]),
        keys=Column.absent(len(edges)),
        nodes={name: column.take(nodes) for name, column in layout.nodes.items()},
        edges={name: column.take(edges) for name, column in layout.edges.items()},
    )


def originals(layout: Layout) -> np.ndarray:
    """For each graph, the row of the first that is isomorphic to it, which may be its own."""
    check_comparable(layout.nodes, layout.edges)
    rough = np.concatenate([_rough_keys(layout.take(rows)) for rows in layout.row_groups()])
    _, group, sizes = np.unique(rough, return_inverse=True, return_counts=True)
    first = np.arange(len(rough))
    if len(suspects := np.flatnonzero(sizes[group] > 1)):
        keys = canonical_keys(layout.take(suspects))
        _, earliest, group = np.unique(keys, return_index=True, return_inverse=True)
        first[suspects] = suspects[earliest[group]]
    return first


def unseen(keys: np.ndarray, seen: set[Any]) -> np.ndarray:
    """The rows whose key or id comes for the first time. Those are added to `seen`."""
    rows = []
    for row, key in enumerate(keys.tolist()):
        if key not in seen:
            seen.add(key)
            rows.append(row)
    return np.array(rows, np.intp)


def check_comparable(*tables: Table) -> None:
    """Refuse attributes that hold objects. Their hashes need not tell two of them apart."""
    for name, column in (item for table in tables for item in table.items()):
        if not plain.is_plain(column.levels):
            raise InputError(
                f"Graphs cannot be compared by {name!r}, which holds objects. "
                "Use numbers, text, lists or arrays, or leave that attribute out."
            )


def forms(layout: Layout) -> Forms:
    """The canonical forms: of small graphs from `refinement`, and of large ones from bliss."""
    from downselect.graphs import refinement

    colours, labels = _colours(layout)
    ends = np.column_stack([layout.senders, layout.receivers]).astype(np.int64)
    found = Forms(
        np.empty(len(layout), np.uint64),
        np.full(len(layout), np.nan),
        np.empty(len(colours), np.int64),
    )
    small = layout.node_counts <= SMALL_GRAPH
    starts = layout.node_starts, layout.edge_starts
    refinement.label_each(np.flatnonzero(small), *starts, colours, ends, labels, *found)
    for row in np.flatnonzero(~small):
        nodes, edges = (slice(*each[row : row + 2]) for each in starts)
        found.keys[row], found.positions[nodes] = _bliss(colours[nodes], ends[edges], labels[edges])
    return found


def _colours(layout: Layout) -> tuple[np.ndarray, np.ndarray]:
    """A hash of each node, and of each edge as its sender and as its receiver see it."""
    nodes = mix(table_hashes(layout.nodes, layout.node_starts[-1]))
    edges = table_hashes(layout.edges, layout.edge_starts[-1])
    both_ways, out, back = (mix(edges, salt) for salt in (1, 2, 3))
    labels = [np.where(layout.one_way, label, both_ways) for label in (out, back)]
    return nodes, np.column_stack(labels)


def _recoloured(colours: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """One round of colour refinement (the Weisfeiler-Leman step)."""
    sums = mix(colours, 1)
    np.add.at(sums, ends.ravel(), mix(colours[ends[:, ::-1]] + labels).ravel())
    return mix(sums)


def _rough_keys(layout: Layout) -> np.ndarray:
    """A number for each graph, which isomorphic graphs share, and a few others."""
    colours, labels = _colours(layout)
    ends = np.column_stack(layout.ends())
    for _ in range(_SCREENING_ROUNDS):
        colours = _recoloured(colours, ends, labels)
    return run_sums(colours, layout.node_starts)


def _bliss(colours: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> tuple[int, np.ndarray]:
    """One graph's key, and its nodes' positions.

    bliss takes simple graphs with coloured nodes. So each edge u-v becomes a path u-a-b-v, where
    a and b are coloured by the edge as u and as v see it.
    """
    import igraph

    halves = len(colours) + np.arange(ends.size).reshape(-1, 2)
    paths = np.concatenate([halves, np.column_stack([ends.ravel(), halves.ravel()])])
    _, classes = np.unique(np.concatenate([colours, labels.ravel()]), return_inverse=True)
    graph = igraph.Graph(len(classes), paths.tolist())
    graph.vs["node"] = range(len(classes))
    # igraph's versions differ in which way a permutation points, but agree with themselves.
    graph = graph.permute_vertices(graph.canonical_permutation(color=classes.tolist()))
    order = np.array(graph.vs["node"])
    positions = np.argsort(order[order < len(colours)])
    return int(_recoloured(colours + mix(positions, 4), ends, labels).sum()), positions
