"""A circuit as a list of parts, and its conversion from and to a labelled graph."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import networkx as nx

import downselect as ds

INPUT, OUTPUT, GROUND = 0, 1, 2
TERMINALS = ("I", "O", "G")
LABELS = (*TERMINALS, "P", "R", "C")
MAX_COMPONENTS = 100


class Part(NamedTuple):
    """A resistor ("R") or capacitor ("C") between two nets. Inner nets count from 3."""

    kind: str
    a: int
    b: int


def to_graph(parts: Sequence[Part], id: str) -> nx.Graph:
    """The graph of a circuit: the nets come first, then one node for each part."""
    nets = max(GROUND, *(max(a, b) for _, a, b in parts)) + 1
    labels = [*TERMINALS, *"P" * (nets - 3), *(part.kind for part in parts)]
    graph = nx.Graph(id=id, components=len(parts))
    graph.add_nodes_from((node, {"label": label}) for node, label in enumerate(labels))
    graph.add_edges_from((net, k) for k, part in enumerate(parts, nets) for net in part[1:])
    return graph


def from_graph(graph: nx.Graph) -> dict[Hashable, Part]:
    """The part at each component node, or `ds.Failed` if the graph is no circuit.

    Nets and parts are numbered canonically, so node names and node order change nothing.
    """
    import igraph

    labels = dict(graph.nodes(data="label"))
    ends = _ends(graph, labels)
    index = {node: k for k, node in enumerate(labels)}
    edges = [(index[node], index[net]) for node, nets in ends.items() for net in set(nets)]
    skeleton = igraph.Graph(len(index), edges)
    skeleton.vs["node"] = list(labels)
    colours = [LABELS.index(label) for label in labels.values()]
    canonical = skeleton.permute_vertices(skeleton.canonical_permutation(color=colours))
    order = sorted(canonical.vs["node"], key=lambda node: LABELS.index(labels[node]))
    number = {node: k for k, node in enumerate(order)}
    parts = {
        node: Part(labels[node], *sorted((number[a], number[b]))) for node, (a, b) in ends.items()
    }
    if not any(part.a == INPUT for part in live(parts.values())):
        raise ds.Failed("no signal reaches the output: every path from I to O is open or meets G")
    return dict(sorted(parts.items(), key=lambda item: (item[1].a, item[1].b, item[1].kind)))


def sized(graph: nx.Graph, outcome: Mapping[str, Any]) -> tuple[list[Part], list[float]]:
    """An evaluated circuit's parts, and their values in ohms or farads."""
    parts = from_graph(graph)
    return list(parts.values()), [float(outcome["values"][str(node)]) for node in parts]


def _ends(graph: nx.Graph, labels: dict) -> dict[Hashable, tuple[Hashable, Hashable]]:
    """Check the graph and find each component's two nets (one net twice, if it is shorted)."""
    for node, label in labels.items():
        if label not in LABELS:
            raise ds.Failed(
                f"node {node!r} has the label {label!r}; a circuit's are {', '.join(LABELS)}"
            )
    for terminal in TERMINALS:
        if (count := list(labels.values()).count(terminal)) != 1:
            raise ds.Failed(f"a circuit needs one node labelled {terminal}, and this has {count}")
    if len(set(map(str, labels))) < len(labels):
        raise ds.Failed("two nodes have names that read the same, such as 1 and '1'; rename one")
    leads: dict[Hashable, list] = {node: [] for node in labels if labels[node] in ("R", "C")}
    if len(leads) > MAX_COMPONENTS:
        raise ds.Failed(f"the circuit has {len(leads)} components; the limit is {MAX_COMPONENTS}")
    for u, v in graph.edges():
        if (u in leads) == (v in leads):
            raise ds.Failed(
                f"the edge {u!r}-{v!r} joins {labels[u]} to {labels[v]}; "
                "every edge must join a component (R, C) to a net (I, O, G, P)"
            )
        component, net = (u, v) if u in leads else (v, u)
        leads[component].append(net)
    ends = {}
    for node, nets in leads.items():
        distinct = list(dict.fromkeys(nets))
        if len(nets) < 2 or len(distinct) > 2:
            raise ds.Failed(f"component {node!r} is joined to {len(distinct)} net(s), not two")
        ends[node] = distinct[0], distinct[-1]
    return ends


def reach(parts: Iterable[Part], start: Iterable[int], stop: Iterable[int] = ()) -> set[int]:
    """The nets connected to `start` without passing through a net in `stop`."""
    parts, nets, barred = list(parts), set(start), set(stop)
    while new := {n for _, a, b in parts if a in nets or b in nets for n in (a, b)} - nets - barred:
        nets |= new
    return nets


def live(parts: Iterable[Part]) -> list[Part]:
    """Leave out the parts that are shorted, or that only the source or nothing joins to O."""
    parts = list(parts)
    nets = reach(parts, [OUTPUT], stop=[INPUT, GROUND])
    return [part for part in parts if part.a != part.b and (part.a in nets or part.b in nets)]


def names(parts: Iterable[Part]) -> list[str]:
    """R1, R2, C1, ...: what the netlist and the schematic call each part."""
    kinds = [part.kind for part in parts]
    return [f"{kind}{kinds[: k + 1].count(kind)}" for k, kind in enumerate(kinds)]
