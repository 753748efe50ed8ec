"""Small patterns that a person can look for in a drawing: where they occur, and their names."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from downselect.analysis.phrases import counted
from downselect.analysis.structure import labels
from downselect.analysis.structure.labels import Labelling
from downselect.analysis.structure.walks import Walks
from downselect.graphs.layout import Layout

_ARROWS = (" – ", " → ", " ← ", " ↔ ")  # by the codes of `Walks.ways`
_REVERSED_WAY = np.array([0, 2, 1, 3])
_MANY = 6  # nodes with so many neighbours or more are one class
_HUBS = (3, 4, 5, 8, 12, 20)  # the numbers of neighbours from which nodes are counted


class Name(NamedTuple):
    """Such as "a valve" and "valve nodes". A pattern without a plural occurs so many "times"."""

    one: str
    many: str | None = None


class Patterns(NamedTuple):
    """Patterns of one kind, such as all pairs of labels.

    Occurrence i lies on `nodes[i]`. Occurrences with equal rows of `codes` are of one pattern,
    which is called `name(*row)`. One with a negative code is of none. `terms` is the number of
    things that a reader must find to see the pattern.
    """

    nodes: np.ndarray
    codes: np.ndarray
    name: Callable[..., Name]
    terms: int = 1
    at_places: bool = False


def patterns(layout: Layout, walks: Walks) -> Iterator[Patterns]:
    """Every kind of pattern, the plainest first."""
    on_nodes = labels.labellings(layout.nodes, "node")
    on_edges = labels.labellings(layout.edges, "edge")
    degrees = _by_count(walks.degrees, "neighbour")
    main = on_nodes[0][0] if on_nodes else degrees
    each_node = np.arange(walks.size)[:, None]

    for way in _every(on_nodes):
        yield _nodes_by(way)
    for way in _every(on_edges):
        yield Patterns(walks.edges, way.codes[:, None], partial(_item, way))
    cycles = list(walks.cycles())
    yield from _shapes(walks, cycles, degrees)
    if has_places := labels.has_places(layout):
        yield from _at_places(labels.places(layout), walks, _every(on_nodes), _every(on_edges))

    for way in [ways[0] for ways in on_nodes] or [degrees]:
        yield Patterns(walks.edges, _ends(walks, way), partial(_pair, way), terms=2)
    if main.bare:
        for way in [*_every(on_nodes[1:]), degrees]:
            codes = np.column_stack([main.codes, way.codes])
            yield Patterns(each_node, codes, partial(_qualified, main, way), terms=2)
    yield _paths(walks, main)
    for way in [ways[0] for ways in on_edges]:
        meeting = walks.edges_that_meet()
        codes = np.sort(way.codes[meeting], axis=1)
        yield Patterns(walks.edges[meeting].reshape(-1, 4), codes, partial(_meeting, way), terms=2)
        if on_nodes:
            codes = np.column_stack([_ends(walks, main), way.codes])
            yield Patterns(walks.edges, codes, partial(_joined, main, way), terms=3)
    if not on_nodes or (has_places and np.ptp(layout.edge_counts) == 0):
        return  # in a fixed grid, a cycle's labels only say obscurely what is at its places
    for nodes in cycles:
        codes = np.sort(main.codes[nodes], axis=1)
        yield Patterns(nodes, codes, partial(_cycle, main), terms=nodes.shape[1] + 1)


def _every(attributes: list[list[Labelling]]) -> list[Labelling]:
    return [way for ways in attributes for way in ways]


def _nodes_by(way: Labelling) -> Patterns:
    return Patterns(np.arange(len(way.codes))[:, None], way.codes[:, None], partial(_item, way))


def _by_count(counts: np.ndarray, noun: str) -> Labelling:
    """Nodes by how many of something they have, such as "1 neighbour"."""
    names = [counted(count, noun) for count in range(_MANY)]
    return Labelling(counts.clip(max=_MANY), [*names, f"{_MANY} or more {noun}s"])


def _shapes(walks: Walks, cycles: list[np.ndarray], degrees: Labelling) -> Iterator[Patterns]:
    """The patterns that need no labels."""

    def single(nodes: np.ndarray, one: str, many: str) -> Patterns:
        return Patterns(nodes, np.zeros((len(nodes), 1), int), lambda _: Name(one, many))

    for nodes in cycles:
        size = nodes.shape[1]
        yield single(nodes, f"a cycle of {size} nodes", f"cycles of {size} nodes")
    looped = walks.on_directed_cycles()[:, None]
    yield single(looped, "a directed cycle", "nodes on directed cycles")
    yield single(walks.loops, "a self-loop", "self-loops")
    yield single(walks.parallel(), "a pair joined more than once", "pairs joined more than once")
    yield _nodes_by(degrees)
    for least in _HUBS:
        with_them = f"with {least} or more neighbours"
        hubs = np.argwhere(walks.degrees >= least)
        yield single(hubs, f"a node {with_them}", f"nodes {with_them}")
    if walks.one_way.any():
        for end, way in enumerate(("outgoing", "incoming")):
            counts = np.bincount(walks.edges[:, end], minlength=walks.size)
            yield _nodes_by(_by_count(counts, f"{way} edge"))


def _at_places(
    places: Labelling, walks: Walks, on_nodes: list[Labelling], on_edges: list[Labelling]
) -> Iterator[Patterns]:
    """The patterns that say where, for designs whose nodes have the same names."""
    each_node, ends = np.arange(walks.size)[:, None], _ends(walks, places)

    def node_at(way: Labelling, place: int, code: int) -> Name:
        return Name(f"{way.names[code]} at {places.names[place]}")

    def edge_at(way: Labelling | None, first: int, second: int, one_way: int, *code: int) -> Name:
        edge = way.one(*code) if way else "an edge"
        a, b = places.names[first], places.names[second]
        return Name(f"{edge} from {a} to {b}" if one_way else f"{edge} between {a} and {b}")

    for way in on_nodes:
        codes = np.column_stack([places.codes, way.codes])
        yield Patterns(each_node, codes, partial(node_at, way), at_places=True)
    yield Patterns(walks.edges, ends, partial(edge_at, None), at_places=True)
    for way in on_edges:
        codes = np.column_stack([ends, way.codes])
        yield Patterns(walks.edges, codes, partial(edge_at, way), at_places=True)


def _ends(walks: Walks, way: Labelling) -> np.ndarray:
    """The classes of each edge's ends, in order if it has a direction, and whether it has one."""
    ends = way.codes[walks.edges]
    ends = np.where(walks.one_way[:, None], ends, np.sort(ends, axis=1))
    return np.column_stack([ends, walks.one_way])


def _paths(walks: Walks, way: Labelling) -> Patterns:
    """Paths of three nodes. Each is read along its arrows, or else from its lower class."""
    nodes = walks.paths_of_three()
    steps = np.column_stack([walks.ways(nodes[:, :2]), walks.ways(nodes[:, 1:])])
    forwards = np.column_stack([steps, way.codes[nodes]])
    backwards = np.column_stack([_REVERSED_WAY[steps[:, ::-1]], way.codes[nodes[:, ::-1]]])
    first_difference = (forwards != backwards).argmax(axis=1)[:, None]
    is_lower = np.take_along_axis(forwards < backwards, first_difference, axis=1)

    def name(first_step: int, second_step: int, *codes: int) -> Name:
        a, b, c = map(way.short, codes)
        return Name(f"a path {a}{_ARROWS[first_step]}{b}{_ARROWS[second_step]}{c}")

    return Patterns(nodes, np.where(is_lower, forwards, backwards), name, terms=3)


def _item(way: Labelling, code: int) -> Name:
    return Name(way.one(code), way.many(code))


def _qualified(main: Labelling, way: Labelling, label: int, code: int) -> Name:
    quality = f"with {way.names[code]}"
    return Name(f"{main.one(label)} {quality}", f"{main.many(label)} {quality}")


def _pair(way: Labelling, first: int, second: int, one_way: int) -> Name:
    return Name(f"{way.one(first)} {'leading' if one_way else 'next'} to {way.one(second)}")


def _joined(
    main: Labelling, way: Labelling, first: int, second: int, one_way: int, code: int
) -> Name:
    verb = "leading" if one_way else "joined"
    return Name(f"{main.one(first)} {verb} to {main.one(second)} by {way.one(code)}")


def _meeting(way: Labelling, first: int, second: int) -> Name:
    return Name(f"{way.one(first)} that meets {way.one(second)}")


def _cycle(way: Labelling, *codes: int) -> Name:
    *others, last = map(way.short, codes)
    return Name(f"a cycle made of {', '.join(others)} and {last}")
