"""GraphML, as its specification and yEd, Gephi, Cytoscape, igraph and networkx write it.

networkx's reader is not used: it takes only a file's first graph, skips closed groups, and makes
up a node for a mistyped end of an edge.
"""

import dataclasses
import re
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

from downselect.base.errors import InputError
from downselect.base.files import reading
from downselect.formats.cells import DIRECTIONS, FLAGS
from downselect.formats.graphml_keys import Keys, children, tag
from downselect.formats.opening import files_in, head_of, open_bytes, stem_of, suffix_of
from downselect.formats.records import Attributes, Listing, layout_of
from downselect.graphs import layout
from downselect.graphs.columns import ABSENT
from downselect.graphs.pool import Pool

SUFFIXES = (".graphml", ".graphmlz")
ROOT = re.compile(r"<(\w+:)?graphml\b")
_STOCK_ID = "G"  # what yEd and igraph call every graph
_ONE_WAY = DIRECTIONS | FLAGS  # the words of edgedefault, and those of an edge's own `directed`
_OTHER_PORT = {"sourceport": "targetport", "targetport": "sourceport"}
_STRUCTURE = ("graph", "node", "edge")
# The children that are read, or that say nothing about the structure, for each kind of element.
_CHILDREN = {
    "graphml": ("desc", "data", "key", "graph"),
    "graph": ("desc", "data", "key", *_STRUCTURE),
    "node": ("desc", "data", "port", "graph"),
    "edge": ("desc", "data", "graph"),
}
_NOT_READ = {
    "hyperedge": "Replace each by a node with an edge to each of its ends",
    "locator": "Put the graph that it points to in the file itself",
}


def read(path: Path, directed: bool | None = None) -> Pool:
    """`path` is a file or a folder of them. `directed` overrules what they say."""
    files = list(filter(is_graphml, files_in(path))) if path.is_dir() else [path]
    own_ids = []

    def records() -> Iterator[layout.Record]:
        for file in files:
            for number, (element, keys) in enumerate(_graphs(file), 1):
                id = stem_of(file) if number == 1 else f"{stem_of(file)}-{number}"
                record = _record(element, keys, str(file), id, directed)
                own_id = element.get("id", "").strip()
                if own_id not in ("", _STOCK_ID) and "id" not in record.graph:
                    layout.check_id(record._replace(id=own_id))
                    own_ids.append(own_id)
                else:
                    own_ids.append(record.id)
                yield record

    built = layout_of(records(), path)
    if len(set(own_ids)) < len(own_ids):  # a program gave them all one name
        return Pool(built)
    return Pool(dataclasses.replace(built, ids=layout.id_array(own_ids)))


def is_graphml(file: Path) -> bool:
    if suffix_of(file) == ".xml":
        return bool(ROOT.search(head_of(file)))
    return suffix_of(file) in SUFFIXES


def _graphs(file: Path) -> Iterator[tuple[Element, Keys]]:
    """Each outermost <graph>. It is cleared afterwards, so only one is in memory at a time."""
    keys, depth, found = Keys(str(file)), 0, False
    for event, element in _events(file):
        if event == "start":
            if depth == 0 and tag(element) != "graphml":
                raise InputError(f"{file} is not GraphML: it starts with <{tag(element)}>.")
            depth += 1
            continue
        depth -= 1
        if depth <= 2 and tag(element) == "key":
            keys.declare(element)
        elif depth == 1 and tag(element) == "graph":
            yield element, keys
            element.clear()
            found = True
        elif depth == 1:
            _check_child("graphml", element, str(file))
    if not found:
        raise InputError(f"{file} holds no <graph>.")


def _events(file: Path) -> Iterator[tuple[str, Any]]:
    with reading(file), open_bytes(file) as content:
        try:
            yield from iterparse(content, ("start", "end"))
        except (ParseError, ValueError, LookupError) as error:  # the last two: an odd encoding
            raise InputError(f"{file} is not GraphML: {error}.") from error


def _check_child(parent: str, child: Element, place: str) -> None:
    """Refuse an element that is not read, if a graph, a node or an edge would be lost with it."""
    if (name := tag(child)) in _CHILDREN[parent]:
        return
    if name in _NOT_READ:
        raise InputError(f"{place}: a <{name}> cannot be read. {_NOT_READ[name]}.")
    if any(tag(each).lower() in _STRUCTURE for each in child.iter()):
        raise InputError(
            f"{place} is not GraphML: a <{parent}> cannot hold a <{name}>. Each <node> and <edge> "
            "goes directly in a <graph>, and the tags are in lower case."
        )


def _members(root: Element, place: str) -> Iterator[tuple[Element, Element | None, str | None]]:
    """Each node and edge of a graph and of the graphs nested in it, such as yEd's groups.

    With each come the node that holds its graph, if any, and that graph's edgedefault.
    """
    graphs: deque[tuple[Element, Element | None, str | None]] = deque([(root, None, None)])
    while graphs:
        graph, group, inherited = graphs.popleft()
        default = graph.get("edgedefault", inherited)
        for element in graph:
            _check_child("graph", element, place)
            if (kind := tag(element)) == "graph":
                graphs.append((element, group, default))
            elif kind in ("node", "edge"):
                for child in element:
                    _check_child(kind, child, place)
                holder = element if kind == "node" else group
                graphs += [(nested, holder, default) for nested in children(element, "graph")]
                yield element, group, default


def _record(root: Element, keys: Keys, place: str, id: str, directed: bool | None) -> layout.Record:
    """Nested graphs are flattened, and their nodes get the attribute `group`."""
    values = keys.attributes("graph", root)
    listing = Listing(place, str(values.get("id", id)), values)
    one_way: list[bool] = []
    labels: dict[Element, Any] = {}
    for element, group, default in _members(root, place):
        attributes = keys.attributes(tag(element), element)
        if tag(element) == "node":
            name = _needed(element, "id", place)
            labels[element] = attributes.get("label", name)
            if group is not None:
                attributes.setdefault("group", labels[group])
            listing.add_node(name, attributes)
        else:
            ports = {end: element.attrib[end] for end in _OTHER_PORT if end in element.attrib}
            source, target = (_needed(element, end, place) for end in ("source", "target"))
            listing.add_edge(source, target, ports | attributes)
            listing.keys.append(_key(element.get("id")))
            said = element.get("directed", default)
            one_way.append(_is_one_way(said, place) if directed is None else directed)
    if not one_way:
        said = root.get("edgedefault", "").strip().lower()
        return listing.record(said == "directed" if directed is None else directed)
    directed = listing.settle_direction(one_way, _with_ports_swapped)
    if not directed:
        _start_at_earlier_node(listing)
    if len(set(zip(listing.ends, listing.keys, strict=True))) < len(listing.keys):
        listing.keys = []  # repeated ids cannot tell parallel edges apart
    return listing.record(directed)


def _needed(element: Element, name: str, place: str) -> str:
    if name not in element.attrib:
        raise InputError(f"{place}: a <{tag(element)}> has no {name}.")
    return element.attrib[name]


def _is_one_way(said: str | None, place: str) -> bool:
    if (one_way := _ONE_WAY.get((said or "").strip().lower())) is None:
        fault = "has no edgedefault" if said is None else f"gives the direction as {said!r}"
        raise InputError(
            f"{place} {fault}. Say what is meant with the option directed=true or directed=false."
        )
    return one_way


def _key(id: str | None) -> Any:
    """networkx writes a multigraph's keys as ids, so "1" is the number. "01" is not."""
    if id is None:
        return ABSENT
    is_number = id.isascii() and id.isdigit() and len(id) < 19 and str(int(id)) == id
    return int(id) if is_number else id


def _with_ports_swapped(attributes: Attributes) -> Attributes:
    return {_OTHER_PORT.get(name, name): value for name, value in attributes.items()}


def _start_at_earlier_node(listing: Listing) -> None:
    """Turn each undirected edge, with its ports, to start at the node that is listed first.

    networkx reports it that way round, so `sourceport` would otherwise name the wrong end.
    """
    at = {name: position for position, name in enumerate(listing.names)}
    for index, (source, target) in enumerate(listing.ends):
        if at.get(source, 0) > at.get(target, 0):
            listing.ends[index] = target, source
            listing.edges[index] = _with_ports_swapped(listing.edges[index])
