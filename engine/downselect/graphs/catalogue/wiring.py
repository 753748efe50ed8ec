"""The third step: every way to join ports whose degrees are settled.

A depth-first search takes one port at a time and gives it all its edges. It avoids repeats in three
ways:

1. A port's partners are taken in rising order.
2. Of two nodes that nothing tells apart yet, only the first is tried.
3. When a port is full, the partial design is dropped if an isomorphic one has been seen, since
   both can be completed into the same designs.

The few repeats that slip through have equal ids, by which they are dropped later.
"""

from collections.abc import Iterator

import numpy as np

from downselect.base.compiled import inlined, njit
from downselect.graphs.catalogue.partial import (
    NO_PORT,
    Rules,
    State,
    count_edge,
    is_stuck,
    may_join,
    place_edge,
    room_between,
    unwired_state,
)
from downselect.graphs.refinement import class_size, quick_key, refine, scramble

# The compiled search returns after this many steps or designs, so that Ctrl-C is heard.
_STEPS = 100_000
_DESIGNS = 1_024
# Keys of partial designs are kept in this many slots. A key that is overwritten only costs time.
_SEEN_SLOTS = 2**22


def nothing_seen() -> np.ndarray:
    """An empty hash table of partial designs, which the searches of one listing share."""
    return np.zeros(_SEEN_SLOTS, np.uint64)


def every_wiring(rules: Rules, degrees: np.ndarray, seen: np.ndarray) -> Iterator[np.ndarray]:
    """Arrays of wirings, each a list of pairs of ports. A long search also yields empty arrays."""
    state = unwired_state(rules, degrees)
    if not len(state.edges):
        yield state.edges[None]
        return
    found = np.empty((_DESIGNS, len(state.edges), 2), np.int64)
    depth = 0
    while depth >= 0:
        depth, count = _search(rules, state, degrees, depth, seen, found)
        yield found[:count].copy()


@njit()
def _search(
    rules: Rules,
    state: State,
    degrees: np.ndarray,
    depth: int,
    seen: np.ndarray,
    found: np.ndarray,
) -> tuple[int, int]:
    """Go on with the search for up to `_STEPS` steps, and write its finished wirings to `found`.

    Each step moves the edge at the present depth on to its next partner, or backtracks if there is
    none. Returns the depth reached, which is -1 when the search is over, and the number found.
    """
    edges = state.edges
    size = len(rules.part)
    first_colours, colours = np.empty(size, np.uint64), np.empty(size, np.uint64)
    ends, labels = np.empty((len(edges), 2), np.int64), np.empty((len(edges), 2), np.uint64)
    has_like_nodes = _colour_nodes(rules, degrees, first_colours)
    if edges[0, 0] == NO_PORT:
        edges[0, 0] = _next_port(rules, state, first_colours)
    count = 0
    for _ in range(_STEPS):
        if depth < 0 or count == len(found):
            break
        port, last = edges[depth, 0], edges[depth, 1]
        if last != NO_PORT:
            count_edge(rules, state, port, last, np.int64(-1))
            start = last + 1
        else:
            start = edges[depth - 1, 1] if depth and edges[depth - 1, 0] == port else 0
        edges[depth, 1] = _next_partner(rules, state, first_colours, depth, start)
        if edges[depth, 1] == NO_PORT:
            depth -= 1
            continue
        place_edge(rules, state, depth)

        if state.free[port] == 0:
            if is_stuck(rules, state):
                continue
            if not has_like_nodes:  # then no two partial designs are isomorphic
                port = _next_port(rules, state, first_colours)
            else:
                for node in range(size):
                    colours[node] = first_colours[node]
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
            edges[depth, 0], edges[depth, 1] = port, NO_PORT
        else:
            for edge in range(len(edges)):
                found[count, edge, 0], found[count, edge, 1] = edges[edge, 0], edges[edge, 1]
            count += 1
    return depth, count


@inlined
def _colour_nodes(rules: Rules, degrees: np.ndarray, colours: np.ndarray) -> bool:
    """Colour each node by its part and degrees. Return whether any two are alike."""
    any_alike = False
    for node in range(len(colours)):
        colours[node] = scramble(np.uint64(rules.part[node]))
        for port in range(rules.first_port[node], rules.first_port[node + 1]):
            colours[node] = scramble(colours[node] + np.uint64(degrees[port]))
        any_alike |= node > 0 and colours[node] == colours[node - 1]
    return any_alike


@inlined
def _between_nodes(rules: Rules, edges: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> None:
    """Write edges between ports as edges between nodes, labelled by the ports at their ends."""
    for edge in range(len(edges)):
        for side in range(2):
            near, far = edges[edge, side], edges[edge, 1 - side]
            ends[edge, side] = rules.owner[near]
            labels[edge, side] = np.uint64((rules.entry[near] << 32) + rules.entry[far])


@inlined
def _next_port(rules: Rules, state: State, colours: np.ndarray) -> int:
    """The port to fill next: one in the smallest colour class, with the most free ends.

    Each node of the same colour could take its place, and reach the same design by another route.
    """
    best, fewest = NO_PORT, len(colours) + 1
    for port in range(len(state.free)):
        if state.free[port]:
            alike = class_size(colours, rules.owner[port])
            if alike < fewest or (alike == fewest and state.free[port] > state.free[best]):
                best, fewest = port, alike
    return best


@inlined
def _next_partner(rules: Rules, state: State, colours: np.ndarray, depth: int, start: int) -> int:
    """The first partner from `start` on that leaves enough later ones to fill the port."""
    port = state.edges[depth, 0]
    stop, room = len(state.free), 0
    while room < state.free[port]:
        if stop == start:
            return NO_PORT
        stop -= 1
        room += room_between(rules, state, port, stop)
    for partner in range(start, stop + 1):
        if state.free[partner] == 0 or _follows_twin(rules, state, colours, port, partner):
            continue
        if may_join(rules, state, depth, port, partner):
            return partner
    return NO_PORT


@inlined
def _follows_twin(rules: Rules, state: State, colours: np.ndarray, a: int, b: int) -> bool:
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
