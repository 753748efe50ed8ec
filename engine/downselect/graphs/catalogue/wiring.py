"""The third step: joining ports whose degrees are settled, in every way or in one at random.

Both take one port at a time and give it all its edges. An edge is only ever added if the rules
allow it, so no finished graph is made just to be thrown away. The listing avoids repeats in three
ways:

1. A port's partners are taken in rising order.
2. Of two nodes that nothing tells apart yet, only the first is tried.
3. When a port is full, the partial design is dropped if an isomorphic one has been seen, since
   both can be completed into the same designs.

The few repeats that slip through have equal ids, by which they are dropped later.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from downselect.base.compiled import njit
from downselect.graphs.refinement import class_size, quick_key, refine, scramble

# The compiled search returns after this many steps or designs, so that Ctrl-C is heard.
_STEPS = 100_000
_DESIGNS = 1_024
# Keys of partial designs are kept in this many slots. A key that is overwritten only costs time.
_SEEN_SLOTS = 2**22
_NONE = -1
# A call copies the addresses and shapes of all the arrays, which costs more than these small
# functions' own work.
_inlined = njit(forceinline=True)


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


class _State(NamedTuple):
    """A partial design."""

    edges: np.ndarray  # pairs of ports. Only those before the search's depth are in place
    free: np.ndarray  # the edges that each port still needs
    links: np.ndarray  # the edges between two ports
    arcs: np.ndarray  # the edges from one node to another. An undirected edge counts both ways
    component: np.ndarray  # at each depth, a representative of each node's component
    reached: np.ndarray  # room for `_leads_to` to mark nodes in


def nothing_seen() -> np.ndarray:
    return np.zeros(_SEEN_SLOTS, np.uint64)


def every_wiring(rules: Rules, degrees: np.ndarray, seen: np.ndarray) -> Iterator[np.ndarray]:
    """Arrays of wirings, each a list of pairs of ports. A long search also yields empty arrays."""
    state = _unwired(rules, degrees)
    if not len(state.edges):
        yield state.edges[None]
        return
    found = np.empty((_DESIGNS, len(state.edges), 2), np.int64)
    depth = 0
    while depth >= 0:
        depth, count = _search(rules, state, degrees, depth, seen, found)
        yield found[:count].copy()


def random_wiring(
    rules: Rules, degrees: np.ndarray, random: np.random.Generator, kept: np.ndarray | None = None
) -> tuple[np.ndarray, float] | None:
    """A wiring that begins with the `kept` edges, or None at a dead end.

    With it comes a log weight. If nothing is kept, the mean weight, with 0 for a dead end, is the
    number of wirings (Blitzstein and Diaconis's sequential importance sampling).
    """
    state = _unwired(rules, degrees)
    if kept is not None:
        state.edges[: len(kept)] = kept
    log_weight = _walk(rules, state, random.random(len(state.edges)))
    return None if log_weight == -math.inf else (state.edges, log_weight)


def _unwired(rules: Rules, degrees: np.ndarray) -> _State:
    nodes, ports, edges = len(rules.part), len(degrees), degrees.sum() // 2
    component = np.empty((edges + 1, nodes), np.int64)
    component[0] = np.arange(nodes)
    return _State(
        edges=np.full((edges, 2), _NONE, np.int64),
        free=degrees.copy(),
        links=np.zeros((ports, ports), np.int64),
        arcs=np.zeros((nodes, nodes), np.int64),
        component=component,
        reached=np.zeros(nodes, bool),
    )


# The two ways of wiring.


@njit()
def _search(
    rules: Rules,
    state: _State,
    degrees: np.ndarray,
    depth: int,
    seen: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int]:
    """Go on with a depth-first search. Return its depth, -1 at its end, and the number `found`."""
    edges = state.edges
    size = len(rules.part)
    unwired, colours = np.empty(size, np.uint64), np.empty(size, np.uint64)
    ends, labels = np.empty((len(edges), 2), np.int64), np.empty((len(edges), 2), np.uint64)
    has_like_nodes = _colour(rules, degrees, unwired)
    if edges[0, 0] == _NONE:
        edges[0, 0] = _next_port(rules, state, unwired)
    count = 0
    for _ in range(_STEPS):
        if depth < 0 or count == len(found):
            break
        port, last = edges[depth, 0], edges[depth, 1]
        if last != _NONE:
            _count_edge(rules, state, port, last, np.int64(-1))
            start = last + 1
        else:
            start = edges[depth - 1, 1] if depth and edges[depth - 1, 0] == port else 0
        edges[depth, 1] = _next_partner(rules, state, unwired, depth, start)
        if edges[depth, 1] == _NONE:
            depth -= 1
            continue
        _place(rules, state, depth)

        if state.free[port] == 0:
            if _is_stuck(rules, state):
                continue
            if not has_like_nodes:
                port = _next_port(rules, state, unwired)
            else:
                for node in range(size):
                    colours[node] = unwired[node]
                _between_nodes(rules, edges[: depth + 1], ends, labels)
                refine(colours, ends[: depth + 1], labels[: depth + 1])
                port = _next_port(rules, state, colours)
                key = quick_key(colours, ends[: depth + 1], labels[: depth + 1])
                slot = key & np.uint64(len(seen) - 1)
                if seen[slot] == key:
                    continue
                seen[slot] = key

        if depth + 1 < len(edges):
            depth += 1
            edges[depth, 0], edges[depth, 1] = port, _NONE
        else:
            for edge in range(len(edges)):
                found[count, edge, 0], found[count, edge, 1] = edges[edge, 0], edges[edge, 1]
            count += 1
    return depth, count


@njit()
def _walk(rules: Rules, state: _State, uniforms: np.ndarray) -> float:
    """Check the edges that are given, and draw the rest. Return the log weight, or -inf.

    The neediest port is filled first, and partners are drawn in proportion to their free ends. The
    weight is 1 / (the probability of these draws × the orders of draws that give the same edges).
    """
    edges, free = state.edges, state.free
    log_weight, port, drawn = 0.0, 0, 0
    for depth in range(len(edges)):
        if edges[depth, 0] != _NONE:
            if not _may_join(rules, state, depth, edges[depth, 0], edges[depth, 1]):
                return -math.inf
            _place(rules, state, depth)
            continue
        if drawn == 0 or free[port] == 0:
            drawn = 0
            for other in range(len(free)):
                if free[other] > free[port]:
                    port = other
        total = 0
        for other in range(len(free)):
            total += free[other] if _may_join(rules, state, depth, port, other) else 0
        if total == 0:
            return -math.inf
        partner, left = _NONE, int(uniforms[depth] * total)
        while left >= 0:
            partner += 1
            left -= free[partner] if _may_join(rules, state, depth, port, partner) else 0
        drawn += 1
        log_weight += math.log(total / free[partner] * (state.links[port, partner] + 1) / drawn)
        edges[depth, 0], edges[depth, 1] = port, partner
        _place(rules, state, depth)
    return log_weight


# The rules.


@_inlined
def _room(rules: Rules, state: _State, a: int, b: int) -> int:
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


@_inlined
def _may_join(rules: Rules, state: _State, depth: int, a: int, b: int) -> bool:
    if _room(rules, state, a, b) <= 0:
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


@njit()
def _makes_triple(rules: Rules, state: _State, u: int, v: int) -> bool:
    """Whether joining two nodes puts either of them in the middle of a forbidden triple."""
    part, arcs, forbidden = rules.part, state.arcs, rules.forbidden_triples
    for w in range(len(part)):
        if w != u and w != v:
            if (arcs[w, u] or arcs[u, w]) and forbidden[part[w], part[u], part[v]]:
                return True
            if (arcs[w, v] or arcs[v, w]) and forbidden[part[w], part[v], part[u]]:
                return True
    return False


@njit()
def _leads_to(rules: Rules, state: _State, depth: int, source: int, target: int) -> bool:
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


@_inlined
def _stays_connectable(rules: Rules, state: _State, depth: int, a: int, b: int) -> bool:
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


@_inlined
def _is_stuck(rules: Rules, state: _State) -> bool:
    """Whether some port needs more edges than all the others together have room for."""
    for a in range(len(state.free)):
        needed, b = state.free[a], 0
        while needed > 0:
            if b == len(state.free):
                return True
            needed -= _room(rules, state, a, b)
            b += 1
    return False


# Adding and removing edges.


@_inlined
def _place(rules: Rules, state: _State, depth: int) -> None:
    a, b = state.edges[depth, 0], state.edges[depth, 1]
    _count_edge(rules, state, a, b, np.int64(1))
    ours, theirs = state.component[depth, rules.owner[a]], state.component[depth, rules.owner[b]]
    for node in range(len(rules.part)):
        component = state.component[depth, node]
        state.component[depth + 1, node] = ours if component == theirs else component


@_inlined
def _count_edge(rules: Rules, state: _State, a: int, b: int, change: int) -> None:
    u, v = rules.owner[a], rules.owner[b]
    state.free[a] -= change
    state.free[b] -= change
    state.links[a, b] += change
    state.links[b, a] = state.links[a, b]
    if rules.direction[a] >= 0 or u == v:
        state.arcs[u, v] += change
    if rules.direction[a] <= 0 and u != v:
        state.arcs[v, u] += change


# Avoiding repeats.


@njit()
def _colour(rules: Rules, degrees: np.ndarray, colours: np.ndarray) -> bool:
    """Colour each node by its part and degrees. Return whether any two are alike."""
    any_alike = False
    for node in range(len(colours)):
        colours[node] = scramble(np.uint64(rules.part[node]))
        for port in range(rules.first_port[node], rules.first_port[node + 1]):
            colours[node] = scramble(colours[node] + np.uint64(degrees[port]))
        any_alike |= node > 0 and colours[node] == colours[node - 1]
    return any_alike


@_inlined
def _between_nodes(rules: Rules, edges: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> None:
    """Write edges between ports as edges between nodes, labelled by the ports at their ends."""
    for edge in range(len(edges)):
        for side in range(2):
            near, far = edges[edge, side], edges[edge, 1 - side]
            ends[edge, side] = rules.owner[near]
            labels[edge, side] = np.uint64((rules.entry[near] << 32) + rules.entry[far])


@_inlined
def _next_port(rules: Rules, state: _State, colours: np.ndarray) -> int:
    """The port to fill next: on a node with the fewest look-alikes, and then the neediest.

    Each look-alike could take that node's place, and reach the same design by another route.
    """
    best, fewest = _NONE, len(colours) + 1
    for port in range(len(state.free)):
        if state.free[port]:
            alike = class_size(colours, rules.owner[port])
            if alike < fewest or (alike == fewest and state.free[port] > state.free[best]):
                best, fewest = port, alike
    return best


@_inlined
def _next_partner(rules: Rules, state: _State, colours: np.ndarray, depth: int, start: int) -> int:
    """The first partner from `start` on that leaves enough later ones to fill the port."""
    port = state.edges[depth, 0]
    stop, room = len(state.free), 0
    while room < state.free[port]:
        if stop == start:
            return _NONE
        stop -= 1
        room += _room(rules, state, port, stop)
    for partner in range(start, stop + 1):
        if state.free[partner] == 0 or _follows_twin(rules, state, colours, port, partner):
            continue
        if _may_join(rules, state, depth, port, partner):
            return partner
    return _NONE


@_inlined
def _follows_twin(rules: Rules, state: _State, colours: np.ndarray, a: int, b: int) -> bool:
    """Whether the node before port b's is just like it so far, and neither of them has port a."""
    node = rules.owner[b]
    if node == 0 or colours[node] != colours[node - 1] or node - 1 <= rules.owner[a] <= node:
        return False
    width = rules.first_port[node + 1] - rules.first_port[node]
    for port in range(rules.first_port[node], rules.first_port[node + 1]):
        for other in range(len(state.free)):
            if state.links[port, other] != state.links[port - width, other]:
                return False
    return True
