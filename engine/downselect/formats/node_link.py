"""One graph in node-link form, as any release of networkx or d3 writes it."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from downselect.base.errors import InputError
from downselect.formats.records import Listing
from downselect.graphs import layout
from downselect.graphs.columns import ABSENT, Table
from downselect.graphs.naming import as_name

# The entries that hold a graph's structure. An attribute of such a name is written as "$id".
NODE_WORDS = ("id",)
EDGE_WORDS = ("source", "target", "key")
_GRAPH_WORDS = ("directed", "multigraph", "graph", "nodes", "edges", "links")

Ends = Literal["ids", "positions"]


def record(
    entry: Any, place: str, id: str, directed: bool | None, ends: Ends | None
) -> layout.Record:
    """`id` is for an entry that has none. `directed`, unless None, overrules the entry."""
    try:
        return _record(entry, place, id, directed, ends)
    except KeyError as error:
        raise InputError(f"{place} is not a node-link graph: {error} is missing.") from error
    except TypeError as error:
        raise InputError(f"{place} is not a node-link graph: {error}.") from error


def escaped(attributes: Mapping[Any, Any], words: Sequence[str]) -> dict[Any, Any]:
    """`attributes` with a $ before each name that is one of the file's own `words`."""
    return {
        f"${name}" if str(name).lstrip("$") in words else name: value
        for name, value in attributes.items()
    }


def unescaped(table: Table, words: Sequence[str]) -> Table:
    return {
        name.removeprefix("$") if name.lstrip("$") in words else name: column
        for name, column in table.items()
    }


def _record(
    entry: Any, place: str, id: str, directed: bool | None, ends: Ends | None
) -> layout.Record:
    _check(entry)
    nodes = _objects(entry, "nodes")
    edges = _objects(entry, "links" if "links" in entry and not entry.get("edges") else "edges")
    graph = _graph_attributes(entry.get("graph") or {})
    own_id = entry.get("id", graph.get("id"))
    listing = Listing(place, id if own_id is None else str(own_id), graph, nodes=nodes, edges=edges)
    _connect(listing, entry, ends)
    stated, multigraph = entry.get("directed"), entry.get("multigraph")
    if multigraph:
        keys = _hashable([edge.pop("key", None) for edge in edges])
        listing.keys = [ABSENT if key is None else key for key in keys]
    if directed is None and stated is None:  # then each edge may say for itself
        directed = listing.settle_direction([_is_one_way(edge) for edge in edges])
    elif directed is None:
        directed = stated
    elif stated and not directed:  # a pair of opposite edges becomes parallel
        multigraph = multigraph or None
    return listing.record(bool(directed), None if multigraph is None else bool(multigraph))


def _check(entry: Any) -> None:
    if not isinstance(entry, dict):
        raise TypeError('it must be an object with "nodes" and "edges"')
    if entry.get("links") and entry.get("edges"):
        raise TypeError('it has both "links" and "edges"')
    if any(entry.get(flag) not in (True, False, None) for flag in ("directed", "multigraph")):
        raise TypeError('"directed" and "multigraph" must be true or false')
    for key in entry:
        if key.lower() in _GRAPH_WORDS and key.lower() not in entry:
            raise TypeError(f'"{key}" must be in lower case')


def _connect(listing: Listing, entry: dict[str, Any], ends: Ends | None) -> None:
    """Move the nodes' ids and the edges' ends out of their attributes, and into the listing."""
    flat_ends = _hashable([edge.pop(end) for edge in listing.edges for end in ("source", "target")])
    listing.names = _names(listing.nodes, flat_ends)
    if ends is None and "links" in entry:
        ends = _way_of_links(entry, listing, flat_ends)
    if ends == "positions":
        if not _are_positions(flat_ends, len(listing.nodes)):
            raise TypeError('a link\'s end is not a position in "nodes"')
        flat_ends = [listing.names[position] for position in flat_ends]
    listing.ends = list(zip(flat_ends[::2], flat_ends[1::2], strict=True))


def _is_one_way(edge: dict[str, Any]) -> bool:
    if (said := edge.get("directed")) not in (True, False, None):
        raise TypeError('an edge\'s "directed" must be true or false')
    return bool(said)


def _objects(entry: dict[str, Any], word: str) -> list[dict[str, Any]]:
    if not isinstance(entry[word], list) or not set(map(type, entry[word])) <= {dict}:
        raise TypeError(f'"{word}" must be a list of objects')
    return entry[word]


def _graph_attributes(graph: Any) -> dict[str, Any]:
    """The entry "graph", which networkx 1 wrote as a list of pairs."""
    if isinstance(graph, list) and all(type(pair) is list and len(pair) == 2 for pair in graph):
        return {str(name): value for name, value in graph}
    if not isinstance(graph, dict):
        raise TypeError('"graph" must be an object that holds the graph\'s attributes')
    return graph


def _hashable(names: list[Any]) -> list[Any]:
    """Nodes' names from JSON, where a tuple is a list and d3 may give a whole node for its id."""
    if not {list, dict} & set(map(type, names)):
        return names
    return [
        as_name(name.get("id", name.get("index", name)) if isinstance(name, dict) else name)
        for name in names
    ]


def _names(nodes: list[dict[str, Any]], ends: list[Any]) -> list[Any]:
    """The nodes' ids. d3's nodes may have none, and then links give a `name` or a position."""
    if any("id" in node for node in nodes):
        names = _hashable([node.pop("id") for node in nodes])
    elif _are_positions(ends, len(nodes)):
        names = list(range(len(nodes)))
    else:
        names = _hashable([node.pop("name" if "name" in node else "id") for node in nodes])
    if None in names:
        raise TypeError("a node's id is null")
    return names


def _are_positions(ends: list[Any], count: int) -> bool:
    return all(type(end) is int and 0 <= end < count for end in ends)


def _way_of_links(entry: dict[str, Any], listing: Listing, ends: list[Any]) -> Ends:
    """Whether "links" give positions in "nodes", as in networkx 1 and d3 3, or ids, as since."""
    names = listing.names
    if not _are_positions(ends, len(names)) or all(names[end] == end for end in ends):
        return "ids"
    if isinstance(entry.get("graph"), list) or set(map(str, ends)).isdisjoint(map(str, names)):
        return "positions"
    at = {name: position for position, name in enumerate(names)}
    if at.keys() >= set(ends):
        # Both readings fit. networkx lists links in the order of their sources, so they are ids
        # unless only the reading as positions has that order.
        as_ids, directed = [at[end] for end in ends], bool(entry.get("directed"))
        if _in_networkx_order(as_ids, directed) or not _in_networkx_order(ends, directed):
            return "ids"
    raise InputError(
        f"{listing.place}: the links' ends may be the nodes' ids, or their positions in "
        '"nodes". Say which with the option ends=ids or ends=positions.'
    )


def _in_networkx_order(ends: list[int], directed: bool) -> bool:
    sources, targets = ends[::2], ends[1::2]
    forward = directed or all(a <= b for a, b in zip(sources, targets, strict=True))
    return forward and all(a <= b for a, b in itertools.pairwise(sources))
