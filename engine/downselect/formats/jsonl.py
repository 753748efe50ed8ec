"""The native pool file: one graph a line, in networkx's node-link form."""

import gzip
import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.base.files import reading, replacing
from downselect.formats.records import EDGE_WORDS, NODE_WORDS, escaped, pool_of, record
from downselect.graphs import layout
from downselect.graphs.naming import as_name
from downselect.graphs.pool import Pool

if TYPE_CHECKING:
    import networkx as nx

MAX_LINE = 2**27


def read(path: Path) -> Pool:
    with reading(path):
        return pool_of(_records(path), path)


def write(pool: Pool, path: Path) -> None:
    with replacing(path) as scratch, _open(scratch, "wt") as file:
        file.writelines(map(line, pool))


def line(graph: "nx.Graph", strict: bool = False) -> str:
    """A graph as one line. `strict` is for programs whose JSON parser does not take NaN."""
    nodes = [{**escaped(data, NODE_WORDS), "id": name} for name, data in graph.nodes(data=True)]
    many = graph.is_multigraph()
    edges = [
        escaped(data, EDGE_WORDS) | dict(zip(EDGE_WORDS, ends, strict=False))
        for *ends, data in (graph.edges(keys=True, data=True) if many else graph.edges(data=True))
    ]
    attributes = dict(graph.graph)
    entry = {"id": attributes.pop("id"), "directed": graph.is_directed(), "multigraph": many}
    entry |= {"graph": attributes, "nodes": nodes, "edges": edges}
    return plain.to_json(entry, strict=strict) + "\n"


def _open(path: Path, mode: str) -> Any:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    return opener(path, mode, encoding="utf-8-sig" if mode == "rt" else "utf-8")


def _records(path: Path) -> Iterator[layout.Record]:
    with _open(path, "rt") as file:
        lines = enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1)
        for position, (number, text) in enumerate(pair for pair in lines if pair[1].strip()):
            place = f"{path}, line {number}"
            if len(text) == MAX_LINE:
                raise InputError(f"{place} is past the limit of {MAX_LINE:,} characters.")
            try:
                yield _record(json.loads(text), place, position)
            except json.JSONDecodeError as error:
                why = f"{error.msg}, at character {error.pos + 1}"
                raise InputError(f"{place} is not JSON ({why}). Put one graph a line.") from error
            except KeyError as error:
                raise InputError(
                    f"{place} is not a node-link graph: {error} is missing."
                ) from error
            except (TypeError, AttributeError, RecursionError) as error:
                raise InputError(f"{place} is not a node-link graph: {error}.") from error


def _record(entry: dict[str, Any], place: str, position: int) -> layout.Record:
    nodes, graph = entry["nodes"], entry.get("graph", {})
    edges = entry["links"] if "links" in entry else entry["edges"]
    directed, multigraph = entry.get("directed", False), entry.get("multigraph")
    if directed not in (True, False) or multigraph not in (True, False, None):
        raise TypeError('"directed" and "multigraph" must be true or false')
    id = entry.get("id", graph.get("id"))
    if any(type(node["id"]) is list for node in nodes):
        for items, words in ((nodes, NODE_WORDS), (edges, EDGE_WORDS)):
            for item in items:
                item.update({word: as_name(item[word]) for word in words if word in item})
    id = str(position if id is None else id)
    return record(place, id, nodes, edges, graph, bool(directed), multigraph)
