"""The native pool file: one graph a line, in networkx's node-link form."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from downselect import layout
from downselect.columns import ABSENT
from downselect.errors import InputError
from downselect.files import replacing
from downselect.pool import Pool


def read(path: Path) -> Pool:
    return Pool(layout.build(_records(path), skip=(["id"], ["source", "target", "key"])))


def write(pool: Pool, path: Path) -> None:
    import networkx as nx

    with replacing(path) as scratch, _open(scratch, "wt") as file:
        for graph in pool:
            id = graph.graph.pop("id")
            file.write(json.dumps({"id": id, **nx.node_link_data(graph, edges="edges")}) + "\n")


def _open(path: Path, mode: str) -> Any:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding="utf-8-sig" if mode == "rt" else "utf-8")


def _records(path: Path) -> Iterator[layout.Record]:
    with _open(path, "rt") as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if not line.isspace())
        for position, (number, line) in enumerate(lines):
            place = f"{path}, line {number}"
            try:
                yield _record(json.loads(line), place, position)
            except (ValueError, KeyError, TypeError, AttributeError) as error:
                raise InputError(f"{place}: not a node-link graph ({error!r}).") from error


def _record(entry: dict[str, Any], place: str, position: int) -> layout.Record:
    nodes, edges, graph = entry["nodes"], entry["edges"], entry.get("graph", {})
    at = {node["id"]: index for index, node in enumerate(nodes)}
    return layout.Record(
        place,
        str(entry.get("id", graph.get("id", position))),
        entry.get("directed", False),
        entry.get("multigraph", False),
        list(at),
        nodes,
        [at[edge["source"]] for edge in edges],
        [at[edge["target"]] for edge in edges],
        [edge.get("key", ABSENT) for edge in edges],
        edges,
        graph,
    )
