"""What the formats that list nodes and edges by name have in common."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from downselect.base import progress
from downselect.base.errors import InputError
from downselect.graphs import layout
from downselect.graphs.columns import ABSENT
from downselect.graphs.pool import Pool


def record(
    place: str,
    id: str,
    nodes: Sequence[Mapping[str, Any]],
    edges: Sequence[Mapping[str, Any]],
    graph: Mapping[str, Any],
    directed: bool,
    multigraph: bool | None,
) -> layout.Record:
    """Nodes have an "id", and edges a "source" and a "target". None lets the edges decide."""
    at = {node["id"]: index for index, node in enumerate(nodes)}
    if len(at) < len(nodes):
        twice = next(node["id"] for index, node in enumerate(nodes) if at[node["id"]] != index)
        raise InputError(f"{place}: graph {id!r} lists the node {twice!r} twice.")
    senders = [at.get(edge["source"], -1) for edge in edges]
    receivers = [at.get(edge["target"], -1) for edge in edges]
    if -1 in senders or -1 in receivers:
        name = next(e[end] for e in edges for end in ("source", "target") if e[end] not in at)
        raise InputError(f"{place}: an edge of graph {id!r} ends at {name!r}, which is not a node.")
    if not multigraph:
        pairs = zip(senders, receivers, strict=True)
        distinct = set(pairs) if directed else {(a, b) if a < b else (b, a) for a, b in pairs}
        if multigraph is not None and len(distinct) < len(edges):
            raise InputError(f'{place}: graph {id!r} repeats an edge, but "multigraph" is false.')
        multigraph = len(distinct) < len(edges)
    keys = [edge.get("key", ABSENT) for edge in edges] if multigraph else [ABSENT] * len(edges)
    return layout.Record(
        place, id, directed, multigraph, list(at), nodes, senders, receivers, keys, edges, graph
    )


def pool_of(records: Iterable[layout.Record], path: Path) -> Pool:
    records = progress.track(records, f"Reading {path.name}")
    return Pool(layout.build(records, str(path), skip=(["id"], ["source", "target", "key"])))
