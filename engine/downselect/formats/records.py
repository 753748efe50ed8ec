"""What the readers have in common: from named nodes and edges to a pool."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from downselect.base import progress
from downselect.base.errors import InputError
from downselect.graphs import layout
from downselect.graphs.columns import ABSENT

# Every attribute takes room at every node, edge or graph, whether that has it or not.
MAX_ATTRIBUTES = 5_000

Attributes = dict[str, Any]


@dataclass
class Listing:
    """One graph as a file lists it.

    Attributes:
        names, nodes: Each node's name, and its attributes.
        ends, edges: The names of each edge's source and target, and its attributes.
        keys: What tells parallel edges apart, if the file says. `ABSENT` where it does not.
    """

    place: str
    id: str
    graph: Mapping[str, Any] = field(default_factory=dict)
    names: list[Hashable] = field(default_factory=list)
    nodes: list[Attributes] = field(default_factory=list)
    ends: list[tuple[Hashable, Hashable]] = field(default_factory=list)
    edges: list[Attributes] = field(default_factory=list)
    keys: list[Any] = field(default_factory=list)

    def add_node(self, name: Hashable, attributes: Attributes) -> None:
        self.names.append(name)
        self.nodes.append(attributes)

    def add_edge(self, source: Hashable, target: Hashable, attributes: Attributes) -> None:
        self.ends.append((source, target))
        self.edges.append(attributes)

    def settle_direction(
        self, one_way: Sequence[bool], reverse: Callable[[Attributes], Attributes] = dict
    ) -> bool:
        """Whether the graph is directed, which it is if any edge is `one_way`.

        Each undirected edge of a directed graph then gets a second edge, the other way, whose
        attributes are the `reverse` of its own.
        """
        if not any(one_way):
            return False
        for index, (source, target) in enumerate(self.ends[:]):
            if not one_way[index] and source != target:
                self.add_edge(target, source, reverse(self.edges[index]))
                self.keys += self.keys[index : index + 1]
        return True

    def record(self, directed: bool, multigraph: bool | None = None) -> layout.Record:
        """The graph, once checked. By default it is a multigraph if it has parallel edges."""
        at = {name: index for index, name in enumerate(self.names)}
        if len(at) < len(self.names):
            twice = next(name for index, name in enumerate(self.names) if at[name] != index)
            raise self._error(f"lists the node {twice!r} twice")
        try:
            senders, receivers = [at[a] for a, _ in self.ends], [at[b] for _, b in self.ends]
        except KeyError as error:
            raise self._error(f"has an edge that ends at {error}, which is not a node") from None
        pairs = list(zip(senders, receivers, strict=True))
        if not directed:
            pairs = [(a, b) if a < b else (b, a) for a, b in pairs]
        has_parallel_edges = len(set(pairs)) < len(pairs)
        if has_parallel_edges and multigraph is False:
            raise self._error('repeats an edge, but "multigraph" is false')
        many = bool(multigraph) or has_parallel_edges
        keys = self._distinct_keys(pairs) if many and self.keys else [ABSENT] * len(pairs)
        return layout.Record(
            self.place, self.id, directed, many, self.names, self.nodes,
            senders, receivers, keys, self.edges, self.graph,
        )  # fmt: skip

    def _distinct_keys(self, pairs: list[tuple[int, int]]) -> list[Any]:
        """The edges' keys, with unused numbers for those that have none.

        networkx merges parallel edges that share a key, even one that it has chosen itself.
        """
        taken = set()
        for pair, key, ends in zip(pairs, self.keys, self.ends, strict=True):
            if key is not ABSENT and (pair, key) in taken:
                raise self._error(f"has two edges {ends} with the key {key!r}")
            taken.add((pair, key))
        used = set(self.keys)
        if used == {ABSENT}:
            return self.keys
        unused = (number for number in range(2 * len(self.keys)) if number not in used)
        return [next(unused) if key is ABSENT else key for key in self.keys]

    def _error(self, fault: str) -> InputError:
        return InputError(f"{self.place}: graph {self.id!r} {fault}.")


def arcs_record(
    place: str,
    index: int,
    graph: Attributes,
    nodes: list[Attributes],
    senders: list[int],
    receivers: list[int],
    arcs: list[Attributes],
) -> layout.Record:
    """A graph of one-way arcs, for `arcs.settled`. Its id and its nodes' names count from 1."""
    names, keys = range(1, len(nodes) + 1), [ABSENT] * len(arcs)
    return layout.Record(
        place, str(index + 1), True, True, names, nodes, senders, receivers, keys, arcs, graph
    )


def layout_of(records: Iterable[layout.Record], path: Path) -> layout.Layout:
    return layout.build(progress.track(_bounded(records), f"Reading {path.name}"), str(path))


def _bounded(records: Iterable[layout.Record]) -> Iterator[layout.Record]:
    names: set[str] = set()
    for record in records:
        names.update(record.graph, *record.nodes, *record.edges)
        if len(names) > MAX_ATTRIBUTES:
            raise InputError(f"{record.place} is past the limit of {MAX_ATTRIBUTES:,} attributes.")
        yield record
