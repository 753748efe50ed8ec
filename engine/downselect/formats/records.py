"""What the formats that list nodes and edges by name have in common."""

import dataclasses
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from downselect.base import progress
from downselect.base.errors import InputError
from downselect.graphs import layout
from downselect.graphs.columns import ABSENT, Table
from downselect.graphs.pool import Pool

# The entries that hold a graph's structure. An attribute of such a name is written as "$id".
NODE_WORDS = ("id",)
EDGE_WORDS = ("source", "target", "key")


def record(
    place: str,
    id: str,
    nodes: Sequence[dict[str, Any]],
    edges: Sequence[dict[str, Any]],
    graph: Mapping[str, Any],
    directed: bool,
    multigraph: bool | None,
) -> layout.Record:
    """Nodes have an "id", and edges a "source" and a "target", which are taken out of them.

    With a `multigraph` of None the edges decide. A multigraph's edges may have a "key".
    """
    names = [node.pop("id") for node in nodes]
    at = {name: index for index, name in enumerate(names)}
    if len(at) < len(names):
        twice = next(name for index, name in enumerate(names) if at[name] != index)
        raise InputError(f"{place}: graph {id!r} lists the node {twice!r} twice.")
    ends = [edge.pop(end) for edge in edges for end in ("source", "target")]
    positions = [at.get(name, -1) for name in ends]
    if -1 in positions:
        name = ends[positions.index(-1)]
        raise InputError(f"{place}: an edge of graph {id!r} ends at {name!r}, which is not a node.")
    senders, receivers = positions[::2], positions[1::2]
    if not multigraph:
        pairs = zip(senders, receivers, strict=True)
        distinct = set(pairs) if directed else {(a, b) if a < b else (b, a) for a, b in pairs}
        if multigraph is not None and len(distinct) < len(edges):
            raise InputError(f'{place}: graph {id!r} repeats an edge, but "multigraph" is false.')
        multigraph = len(distinct) < len(edges)
    keys = [edge.pop("key", ABSENT) for edge in edges] if multigraph else [ABSENT] * len(edges)
    return layout.Record(
        place, id, directed, multigraph, names, nodes, senders, receivers, keys, edges, graph
    )


def pool_of(records: Iterable[layout.Record], path: Path) -> Pool:
    """The pool of `records`, whose escaped attributes get their own names back."""
    built = layout.build(progress.track(records, f"Reading {path.name}"), str(path))
    nodes, edges = _unescaped(built.nodes, NODE_WORDS), _unescaped(built.edges, EDGE_WORDS)
    return Pool(dataclasses.replace(built, nodes=nodes, edges=edges))


def escaped(attributes: Mapping[Any, Any], words: Sequence[str]) -> dict[Any, Any]:
    """`attributes` with a $ before each name that is one of the file's own `words`."""
    return {
        f"${name}" if str(name).lstrip("$") in words else name: value
        for name, value in attributes.items()
    }


def _unescaped(table: Table, words: Sequence[str]) -> Table:
    return {
        name.removeprefix("$") if name.lstrip("$") in words else name: column
        for name, column in table.items()
    }
