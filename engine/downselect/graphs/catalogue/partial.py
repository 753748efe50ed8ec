"""A partly wired design: which edge the rules allow next, and adding or removing one.

The listing in `wiring` and the random draw in `drawing` both add only the edges that `may_join`
allows, so no finished graph is made just to be thrown away.
"""

from typing import NamedTuple

import numpy as np

from downselect.base.compiled import inlined, subroutine

NO_PORT = -1  # the end of an edge that has not been chosen yet


class Rules(NamedTuple):
    """The rules, as tables of one kit's nodes and ports."""

    part: np.ndarray  # of each node
    owner: np.ndarray  # each port's node
    first_port: np.ndarray  # of each node, and then the number of ports
    entry: np.ndarray  # each port's entry in the plan, which like ports of like nodes share
    direction: np.ndarray  # of each port: 1 out, -1 in, 0 undirected
    joinable: np.ndarray  # for two ports
    limit: np.ndarray  # the most edges from one node to another, or to itself
    forbidden_triples: np.ndarray  # of parts; empty if there are none
    connected: bool
    forest: bool
    dag: bool


class State(NamedTuple):
    """A partial design. Its *depth* is the number of edges that are in place."""

    edges: np.ndarray  # pairs of ports. Only the first `depth` are in place
    free: np.ndarray  # the edges that each port still needs
    links: np.ndarray  # the edges between two ports
    arcs: np.ndarray  # the edges from one node to another. An undirected edge counts both ways
    component: np.ndarray  # at each depth, a representative of each node's component
    reached: np.ndarray  # room for `_leads_to` to mark nodes in


def unwired_state(rules: Rules, degrees: np.ndarray) -> State:
    """A design whose ports have these degrees, before any edge is in place."""
    nodes, ports, edges = len(rules.part), len(degrees), degrees.sum() // 2
    component = np.empty((edges + 1, nodes), np.int64)
    component[0] = np.arange(nodes)
    return State(
        edges=np.full((edges, 2), NO_PORT, np.int64),
        free=degrees.copy(),
        links=np.zeros((ports, ports), np.int64),
        arcs=np.zeros((nodes, nodes), np.int64),
        component=component,
        reached=np.zeros(nodes, bool),
    )


# The rules.


@inlined
def room_between(rules: Rules, state: State, a: int, b: int) -> int:
    """How many more of port a's ends could go to port b, by the rules on pairs alone."""
    if not rules.joinable[a, b]:
        return 0
    u, v = rules.owner[a], rules.owner[b]
    out = state.arcs[u, v] if rules.direction[a] >= 0 else 0
    back = state.arcs[v, u] if rules.direction[a] <= 0 else 0
    edges = rules.limit[u, v] - max(out, back)
    if a == b:
        return 2 * min(edges, state.free[a] // 2)
    return min(edges, state.free[a], state.free[b])


@inlined
def may_join(rules: Rules, state: State, depth: int, a: int, b: int) -> bool:
    """Whether all the rules allow an edge between ports a and b, as the edge at this depth."""
    if room_between(rules, state, a, b) <= 0:
        return False
    u, v = rules.owner[a], rules.owner[b]
    if len(rules.forbidden_triples) and u != v and _makes_triple(rules, state, u, v):
        return False
    if rules.forest and state.component[depth, u] == state.component[depth, v]:
        return False
    if rules.dag and rules.direction[a] != 0:
        tail, head = (u, v) if rules.direction[a] > 0 else (v, u)
        if _leads_to(rules, state, depth, head, tail):
            return False
    return not rules.connected or _stays_connectable(rules, state, depth, a, b)


@subroutine
def _makes_triple(rules: Rules, state: State, u: int, v: int) -> bool:
    """Whether joining two nodes puts either of them in the middle of a forbidden triple."""
    part, arcs, forbidden = rules.part, state.arcs, rules.forbidden_triples
    for w in range(len(part)):
        if w != u and w != v:
            if (arcs[w, u] or arcs[u, w]) and forbidden[part[w], part[u], part[v]]:
                return True
            if (arcs[w, v] or arcs[v, w]) and forbidden[part[w], part[v], part[u]]:
                return True
    return False


@subroutine
def _leads_to(rules: Rules, state: State, depth: int, source: int, target: int) -> bool:
    """Whether directed edges lead from one node to another, or the two are one."""
    reached = state.reached
    for node in range(len(reached)):
        reached[node] = node == source
    spreading = True
    while spreading and not reached[target]:
        spreading = False
        for edge in range(depth):
            a, b = state.edges[edge, 0], state.edges[edge, 1]
            tail, head = (a, b) if rules.direction[a] > 0 else (b, a)
            if rules.direction[a] and reached[rules.owner[tail]] > reached[rules.owner[head]]:
                reached[rules.owner[head]] = spreading = True
    return reached[target]


@inlined
def _stays_connectable(rules: Rules, state: State, depth: int, a: int, b: int) -> bool:
    """Whether, after joining two ports, the edges left can still make one component.

    An edge that closes a cycle must leave enough edges, and no edge may seal its component off.
    """
    ours, theirs = state.component[depth, rules.owner[a]], state.component[depth, rules.owner[b]]
    edges_left = len(state.edges) - depth - 1
    if ours == theirs and edges_left < len(rules.part):
        components = 0
        for node in range(len(rules.part)):
            components += state.component[depth, node] == node
        if components - 1 > edges_left:
            return False
    if edges_left == 0 or (a != b and state.free[a] + state.free[b] > 2):
        return True
    free_ends = 0
    for port in range(len(state.free)):
        component = state.component[depth, rules.owner[port]]
        free_ends += state.free[port] if component in (ours, theirs) else 0
    return free_ends > 2


@inlined
def is_stuck(rules: Rules, state: State) -> bool:
    """Whether some port needs more edges than all the others together have room for."""
    for a in range(len(state.free)):
        needed, b = state.free[a], 0
        while needed > 0:
            if b == len(state.free):
                return True
            needed -= room_between(rules, state, a, b)
            b += 1
    return False


# Adding and removing edges.


@inlined
def place_edge(rules: Rules, state: State, depth: int) -> None:
    """Put in the edge `state.edges[depth]`, and merge the components at its ends."""
    a, b = state.edges[depth, 0], state.edges[depth, 1]
    count_edge(rules, state, a, b, np.int64(1))
    ours, theirs = state.component[depth, rules.owner[a]], state.component[depth, rules.owner[b]]
    for node in range(len(rules.part)):
        component = state.component[depth, node]
        state.component[depth + 1, node] = ours if component == theirs else component


@inlined
def count_edge(rules: Rules, state: State, a: int, b: int, change: np.int64) -> None:
    """Update the counts for an edge that is added (a `change` of 1) or taken out (-1)."""
    u, v = rules.owner[a], rules.owner[b]
    state.free[a] -= change
    state.free[b] -= change
    state.links[a, b] += change
    state.links[b, a] = state.links[a, b]
    if rules.direction[a] >= 0 or u == v:
        state.arcs[u, v] += change
    if rules.direction[a] <= 0 and u != v:
        state.arcs[v, u] += change
