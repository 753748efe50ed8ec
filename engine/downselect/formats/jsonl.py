"""Node-link JSON. The native pool file has one graph a line; other files are read whole."""

import dataclasses
import gzip
import io
import json
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.base.files import reading, replacing
from downselect.formats import node_link
from downselect.formats.node_link import EDGE_WORDS, NODE_WORDS, Ends, escaped, unescaped
from downselect.formats.opening import files_of, open_bytes, read_text, stem_of
from downselect.formats.records import layout_of
from downselect.formats.sheets import check_not_table_name
from downselect.graphs.pool import Pool

if TYPE_CHECKING:
    import networkx as nx

SUFFIXES = (".jsonl", ".ndjson", ".json")
MAX_LINE = 2**27
_NOT_SPACE = re.compile(r"\S")


def read(path: Path, directed: bool | None = None, ends: Ends | None = None) -> Pool:
    """`path` is a file, or a folder of them.

    `directed` overrules what they say. `ends` says how links name nodes, if that is in doubt.
    """
    entries = _entries(path, directed)
    records = (node_link.record(entry, place, id, directed, ends) for place, id, entry in entries)
    built = layout_of(records, path)
    nodes, edges = unescaped(built.nodes, NODE_WORDS), unescaped(built.edges, EDGE_WORDS)
    return Pool(dataclasses.replace(built, nodes=nodes, edges=edges))


def write(pool: Pool, path: Path) -> None:
    check_not_table_name(path, "JSON Lines. End its name in .jsonl")
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    with replacing(path) as scratch, opener(scratch, "wt", encoding="utf-8") as file:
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


def _entries(path: Path, directed: bool | None) -> Iterator[tuple[str, str, Any]]:
    """Each graph's place, the id that it gets if it has none, and its JSON."""
    in_folder = path.is_dir()
    for file in files_of(path, SUFFIXES):
        graphs = (
            each for place, value in _values(file) for each in _graphs(place, value, directed)
        )
        for position, (place, key, entry) in enumerate(graphs):
            in_file = f"{stem_of(file)}-{position}" if position else stem_of(file)
            yield place, key or (in_file if in_folder else str(position)), entry


def _graphs(place: str, value: Any, directed: bool | None) -> list[tuple[str, str, Any]]:
    """The graphs in one JSON value: itself, the items of a list, or the values of an object.

    Each comes with its place, and with its key if it has one.
    """
    if isinstance(value, dict) and "nodes" not in value:
        if "elements" in value:
            raise InputError(f"{place} is Cytoscape's JSON, which is not read. Export GraphML.")
        value = _unwrapped(place, value, directed)
        if isinstance(value, dict) and _graphs_in(value):
            return [(f"{place}, graph {key!r}", key, entry) for key, entry in value.items()]
    if isinstance(value, list) and _graphs_in(value):
        return [(f"{place}, graph {number}", "", entry) for number, entry in enumerate(value, 1)]
    return [(place, "", value)]


def _unwrapped(place: str, value: dict[str, Any], directed: bool | None) -> Any:
    """What an object has under "graphs", or under "graph" alone. Any other object stays as it is.

    The JSON Graph Format wraps graphs so. Its graphs are directed unless they say otherwise, and
    networkx's are not, so a wrapped graph must say which it is.
    """
    if list(value) == ["graph"] and _graphs_in(value):
        value = {"graphs": [value["graph"]]}
    inner = value.get("graphs")
    if not (graphs := _graphs_in(inner)):
        return value
    for key, other in value.items():
        if key != "graphs" and (_graphs_in([other]) or _graphs_in(other)):
            raise InputError(f'{place} has graphs under {key!r} too. Put them all under "graphs".')
    if directed is None and not all("directed" in graph for graph in graphs):
        raise InputError(
            f'{place} has a graph without "directed". Say what is meant with the option '
            "directed=true or directed=false."
        )
    return inner


def _graphs_in(holder: Any) -> list[dict[str, Any]]:
    """The graphs among a list's items or an object's values."""
    if not isinstance(holder, list | dict):
        return []
    items = holder.values() if isinstance(holder, dict) else holder
    objects = (item for item in items if isinstance(item, dict))
    return [each for each in objects if isinstance(each.get("nodes"), list | dict)]


def _values(path: Path) -> Iterator[tuple[str, Any]]:
    """The file's JSON values, each with its place."""
    with reading(path):
        if path.is_file() and not _starts_with_a_graph_line(path):
            yield from _document(path)
            return
        for number, text in _lines(path):
            yield f"{path}, line {number}", _parsed(path, number, json.loads, text.rstrip())


def _starts_with_a_graph_line(path: Path) -> bool:
    _, first = next(_lines(path, errors="replace"), (0, ""))
    try:
        return first.lstrip().startswith("{") and "nodes" in json.loads(first)
    except ValueError:
        return False


def _lines(path: Path, errors: str = "strict") -> Iterator[tuple[int, str]]:
    """The lines that are not blank, with their numbers."""
    with open_bytes(path) as content, io.TextIOWrapper(content, "utf-8-sig", errors) as file:
        for number, text in enumerate(iter(lambda: file.readline(MAX_LINE), ""), 1):
            if len(text) == MAX_LINE:
                raise InputError(
                    f"{path}, line {number} is past the limit of {MAX_LINE:,} characters."
                )
            if text.strip():
                yield number, text


def _document(path: Path) -> Iterator[tuple[str, Any]]:
    """The values of a file that is read whole, since they may span lines."""
    text, decode = read_text(path), json.JSONDecoder(object_pairs_hook=_object).raw_decode
    number, start, end = 1, 0, 0
    while found := _NOT_SPACE.search(text, end):
        number += text.count("\n", start, found.start())
        start = found.start()
        value, end = _parsed(path, 1, decode, text, start)
        yield f"{path}, line {number}", value


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """Refuse a repeated key, of which `json` would keep only the last graph."""
    if len(entries := dict(pairs)) < len(pairs):
        ((twice, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"an object has the key {twice!r} twice")
    return entries


def _parsed(path: Path, first_line: int, parse: Any, *arguments: Any) -> Any:
    """`parse(*arguments)`, for a text that starts on that line of the file."""
    try:
        return parse(*arguments)
    except json.JSONDecodeError as error:
        place = f"{path}, line {first_line + error.lineno - 1}"
        raise InputError(f"{place} is not JSON ({error.msg}, at column {error.colno}).") from error
    except ValueError as error:  # a repeated key, or a whole number of thousands of digits
        raise InputError(f"{path} is not JSON that can be read: {error}.") from error
