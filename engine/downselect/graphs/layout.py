"""Many graphs as a few flat arrays, and the ways in and out of that form."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from downselect.base import plain
from downselect.base.arrays import mix, offsets, run_sums, spans
from downselect.base.errors import InputError
from downselect.graphs.columns import Column, Table, join_tables, table_hashes, table_of

MAX_GRAPHS = 5_000_000
MAX_NODES = 30_000  # in one graph, so that an edge's ends fit in int16
MAX_EDGES = 1_000_000  # in one graph
MAX_POOL_NODES = 100_000_000
MAX_ID_LENGTH = 500
# Graphs are handled in parts of about this many nodes, which bounds the Python objects alive.
_PART_NODES = 20_000
# At four bytes a character, an id this long takes no more room than a Python string does.
_SHORT_ID = 16


class Record(NamedTuple):
    """One graph on its way into a pool.

    Attributes:
        place: Where the graph came from, as an error message begins.
        names, nodes: Each node's name and attributes.
        senders, receivers: Each edge's ends, as positions in `names`.
        keys, edges: Each edge's key in a multigraph (else `ABSENT`), and its attributes.
        graph: The graph-level attributes.
    """

    place: str
    id: str
    directed: bool
    multigraph: bool
    names: Sequence[Any]
    nodes: Sequence[Mapping[Any, Any]]
    senders: Sequence[int]
    receivers: Sequence[int]
    keys: Sequence[Any]
    edges: Sequence[Mapping[Any, Any]]
    graph: Mapping[Any, Any]


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Layout:
    """Graph i owns nodes `node_starts[i]:node_starts[i + 1]`, and edges likewise.

    `senders` and `receivers` count from the graph's first node. An undirected edge is listed
    once. `nodes`, `edges` and `graphs` hold the attributes; `names` and `keys` hold the nodes'
    names and the multigraph edges' keys.
    """

    ids: np.ndarray
    directed: np.ndarray
    multigraph: np.ndarray
    node_starts: np.ndarray
    edge_starts: np.ndarray
    senders: np.ndarray
    receivers: np.ndarray
    names: Column
    keys: Column
    nodes: Table
    edges: Table
    graphs: Table

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def node_counts(self) -> np.ndarray:
        return np.diff(self.node_starts)

    @property
    def edge_counts(self) -> np.ndarray:
        return np.diff(self.edge_starts)

    @property
    def one_way(self) -> np.ndarray:
        """Whether each edge is directed."""
        return np.repeat(self.directed, self.edge_counts)

    def ends(self) -> tuple[np.ndarray, np.ndarray]:
        """Senders and receivers, counted from the first node of the first graph."""
        first = np.repeat(self.node_starts[:-1], self.edge_counts)
        return first + self.senders, first + self.receivers

    def take(self, rows: np.ndarray) -> "Layout":
        """The graphs at these rows, in this order."""
        nodes, edges = spans(self.node_starts, rows), spans(self.edge_starts, rows)
        return Layout(
            self.ids[rows],
            self.directed[rows],
            self.multigraph[rows],
            offsets(self.node_starts[rows + 1] - self.node_starts[rows]),
            offsets(self.edge_starts[rows + 1] - self.edge_starts[rows]),
            self.senders[edges],
            self.receivers[edges],
            self.names.take(nodes),
            self.keys.take(edges),
            {name: column.take(nodes) for name, column in self.nodes.items()},
            {name: column.take(edges) for name, column in self.edges.items()},
            {name: column.take(rows) for name, column in self.graphs.items()},
        )

    def compacted(self) -> "Layout":
        """The same graphs, without the values that `take` has left unused."""
        nodes, edges, graphs = (
            {name: column.compacted() for name, column in table.items()}
            for table in (self.nodes, self.edges, self.graphs)
        )
        names, keys = self.names.compacted(), self.keys.compacted()
        return dataclasses.replace(
            self, names=names, keys=keys, nodes=nodes, edges=edges, graphs=graphs
        )

    def row_groups(self) -> list[np.ndarray]:
        """The rows in pieces of bounded size, for work whose memory must not grow with the pool."""
        piece = (self.node_starts[:-1] + self.edge_starts[:-1]) // (2 * _PART_NODES)
        return np.split(np.arange(len(self)), np.flatnonzero(np.diff(piece)) + 1)

    def object_attribute(self) -> str | None:
        """The name of an attribute whose values cannot all be stored as they are, if any."""
        columns = [("the nodes' names", self.names), ("the edges' keys", self.keys)]
        for table in (self.nodes, self.edges, self.graphs):
            columns += [(repr(name), column) for name, column in table.items()]
        return next((name for name, column in columns if not plain.is_plain(column.levels)), None)

    def digests(self) -> np.ndarray:
        """A hash of each graph's content, whatever the order of its nodes and edges."""
        return np.concatenate([self.take(rows)._digests() for rows in self.row_groups()])

    def _digests(self) -> np.ndarray:
        names = self.names.hashes("node")
        senders, receivers = self.ends()
        # A directed edge's sender counts three times, so that reversing it changes the sum.
        ends = names[senders] * (1 + 2 * self.one_way.astype(np.uint64)) + names[receivers]
        nodes = mix(names + table_hashes(self.nodes, len(names)))
        edges = mix(ends + table_hashes(self.edges, len(ends)), 1)
        graphs = table_hashes(self.graphs, len(self))
        return run_sums(nodes, self.node_starts) + run_sums(edges, self.edge_starts) + graphs


def id_array(ids: Sequence[str]) -> np.ndarray:
    """Ids as an array: of fixed width, unless a few long ones would make every one as long."""
    lengths = np.fromiter(map(len, ids), int, len(ids))
    wasteful = len(ids) and lengths.max() > max(_SHORT_ID, 2 * lengths.mean())
    return np.array(ids, object if wasteful else str)


def build(records: Iterable[Record], source: str = "The pool") -> Layout:
    """Lay out `records`. `source` names them in an error."""
    parts: list[Layout] = []
    waiting: list[Record] = []
    seen: set[str] = set()
    nodes = laid_out = 0
    for record in records:
        nodes += len(record.names)
        _check(record, seen, nodes)
        seen.add(record.id)
        waiting.append(record)
        if nodes - laid_out > _PART_NODES:
            parts.append(_part(waiting))
            waiting, laid_out = [], nodes
    if waiting:
        parts.append(_part(waiting))
    if not parts:
        raise InputError(f"{source} is empty: a pool needs at least one graph.")
    return join(parts)


def build_numbered(records: Iterable[Record]) -> Layout:
    """Lay out `records` with their positions as ids, as their own may be missing or repeated."""
    return build(record._replace(id=str(row)) for row, record in enumerate(records))


def _check(record: Record, seen: set[str], nodes: int) -> None:
    if record.id in seen:
        raise InputError(f"{record.place}: the id {record.id!r} is repeated; ids must differ.")
    check_id(record)
    for size, limit, what in (
        (len(record.names), MAX_NODES, "nodes in a graph"),
        (len(record.senders), MAX_EDGES, "edges in a graph"),
        (len(seen) + 1, MAX_GRAPHS, "graphs in a pool"),
        (nodes, MAX_POOL_NODES, "nodes in a pool"),
    ):
        if size > limit:
            raise _past_limit(record, size, limit, what)


def check_id(record: Record) -> None:
    if not record.id.strip() or "\0" in record.id or plain.printable(record.id) != record.id:
        raise InputError(f"{record.place}: the id {record.id!r} is blank, or is not valid text.")
    if len(record.id) > MAX_ID_LENGTH:
        raise _past_limit(record, len(record.id), MAX_ID_LENGTH, "characters in an id")


def _past_limit(record: Record, size: int, limit: int, what: str) -> InputError:
    return InputError(f"{record.place}: {size:,} {what} is past the limit of {limit:,}.")


def _part(records: list[Record]) -> Layout:
    def every(field: str) -> list[Any]:
        return [item for record in records for item in getattr(record, field)]

    return Layout(
        id_array([record.id for record in records]),
        np.array([record.directed for record in records]),
        np.array([record.multigraph for record in records]),
        offsets(np.array([len(record.names) for record in records])),
        offsets(np.array([len(record.senders) for record in records])),
        np.array(every("senders"), np.int16),
        np.array(every("receivers"), np.int16),
        Column.of(every("names")),
        Column.of(every("keys")),
        table_of(every("nodes")),
        table_of(every("edges")),
        table_of([record.graph for record in records], ["id"]),
    )


def join(parts: Sequence[Layout]) -> Layout:
    """The graphs of all the parts, end to end. Their ids are not checked for repeats."""
    if len(parts) == 1:
        return parts[0]

    def every(field: str) -> list[Any]:
        return [getattr(part, field) for part in parts]

    return Layout(
        id_array([id for part in parts for id in part.ids.tolist()]),
        np.concatenate(every("directed")),
        np.concatenate(every("multigraph")),
        offsets(np.concatenate(every("node_counts"))),
        offsets(np.concatenate(every("edge_counts"))),
        np.concatenate(every("senders")),
        np.concatenate(every("receivers")),
        Column.join(every("names")),
        Column.join(every("keys")),
        join_tables(every("nodes"), [part.node_starts[-1] for part in parts]),
        join_tables(every("edges"), [part.edge_starts[-1] for part in parts]),
        join_tables(every("graphs"), list(map(len, parts))),
    )
