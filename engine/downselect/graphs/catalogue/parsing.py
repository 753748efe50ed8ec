"""From a design's graph back to its parts and wiring, so that it can be edited."""

from collections import Counter
from typing import Any, NamedTuple

import networkx as nx

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.graphs.catalogue.assembly import KIND
from downselect.graphs.catalogue.part import PORT, Direction, Signature
from downselect.graphs.catalogue.plan import Plan


class Design(NamedTuple):
    """Each node's part, and the edges. An end is a node and a place among its part's ports."""

    parts: list[int]
    edges: list[tuple[tuple[int, int], tuple[int, int]]]


def design_of(plan: Plan, graph: nx.Graph) -> Design:
    """The design that `assemble` turns into this graph, however its nodes are named."""
    try:
        if graph.is_directed() != plan.directed:
            raise LookupError(f"it is {'directed' if graph.is_directed() else 'undirected'}")
        edges = _edges_between_parts(plan, graph)
        nodes = [node for node, name in graph.nodes(data=PORT) if name is None]
        parts: list[int] = []
        for node in nodes:
            degrees = Counter(port for edge in edges for owner, port in edge if owner == node)
            parts.append(_part_of(plan, graph.nodes[node], degrees, parts))
    except LookupError as error:
        id = graph.graph.get("id")
        raise InputError(f"Graph {id!r} is not of this catalogue: {error.args[0]}.") from None

    def end(owner: Any, signature: Signature) -> tuple[int, int]:
        node = nodes.index(owner)
        return node, [port.signature for port in plan.parts[parts[node]].ports].index(signature)

    return Design(parts, [(end(*a), end(*b)) for a, b in edges])


def _edges_between_parts(plan: Plan, graph: nx.Graph) -> list[list[tuple[Any, Signature]]]:
    """Each edge between parts, as the part's node and the port at each of its ends."""
    name = dict(graph.nodes(data=PORT))
    owner = {node: node for node in graph if name[node] is None}
    for u, v, kind in graph.edges(data=KIND):
        if kind == PORT:
            owner |= {v: u} if name[u] is None else {u: v}
    edges, opposites = [], Counter[Any]()
    for u, v, kind in graph.edges(data=KIND):
        if kind == PORT:
            continue
        if kind not in plan.kinds or not {u, v} <= owner.keys():
            raise LookupError(f"no ports give its edge from {u!r} to {v!r}")
        if plan.kinds[kind]:
            directions = Direction.OUT, Direction.IN
        elif opposites[u, v, kind]:
            opposites[u, v, kind] -= 1
            continue
        else:
            directions = Direction.TWO_WAY, Direction.TWO_WAY
            opposites[v, u, kind] += plan.directed
        ends = zip((u, v), directions, strict=True)
        edges.append([(owner[node], (kind, direction, name[node])) for node, direction in ends])
    return edges


def _part_of(
    plan: Plan, attributes: dict[str, Any], degrees: Counter[Signature], taken: list[int]
) -> int:
    """The part that a node is. `taken` has the parts of the nodes before it.

    If several fit, one that is still below its least count comes first, and then one that is below
    its most.
    """

    def fits(index: int) -> bool:
        part = plan.parts[index]
        same_attributes = all(
            plain.to_json(attributes.get(name)) == plain.to_json(value)
            for name, value in part.attributes.items()
        )
        return (
            attributes.get("label") == plan.labels[index]
            and same_attributes
            and degrees.keys() <= {port.signature for port in part.ports}
            and all(port.degree.holds(degrees[port.signature]) for port in part.ports)
        )

    fitting = list(filter(fits, range(len(plan.parts))))
    if not fitting:
        raise LookupError(f"no part is a node {attributes} with {degrees.total()} edge ends")
    return min(fitting, key=lambda part: [taken.count(part) >= n for n in plan.parts[part].count])
