"""The third step at random: one way to join ports whose degrees are settled."""

import math

import numpy as np

from downselect.base.compiled import njit
from downselect.graphs.catalogue.partial import (
    NO_PORT,
    Rules,
    State,
    may_join,
    place_edge,
    unwired_state,
)


def random_wiring(
    rules: Rules, degrees: np.ndarray, random: np.random.Generator, kept: np.ndarray | None = None
) -> tuple[np.ndarray, float] | None:
    """A wiring that begins with the `kept` edges, or None at a dead end.

    With it comes a log weight. If nothing is kept, the mean weight, with 0 for a dead end, is the
    number of wirings (Blitzstein and Diaconis's sequential importance sampling).
    """
    state = unwired_state(rules, degrees)
    if kept is not None:
        state.edges[: len(kept)] = kept
    log_weight = _draw_edges(rules, state, random.random(len(state.edges)))
    return None if log_weight == -math.inf else (state.edges, log_weight)


@njit()
def _draw_edges(rules: Rules, state: State, uniforms: np.ndarray) -> float:
    """Check the edges that are given, and draw the rest. Return the log weight, or -inf.

    The port with the most free ends is filled first, and partners are drawn in proportion to their
    free ends. The weight is

        1 / (the probability of these draws × the orders of draws that give the same edges).
    """
    edges, free = state.edges, state.free
    log_weight, port, drawn = 0.0, 0, 0
    for depth in range(len(edges)):
        if edges[depth, 0] != NO_PORT:
            if not may_join(rules, state, depth, edges[depth, 0], edges[depth, 1]):
                return -math.inf
            place_edge(rules, state, depth)
            continue
        if drawn == 0 or free[port] == 0:
            drawn = 0
            for other in range(len(free)):
                if free[other] > free[port]:
                    port = other
        total = 0
        for other in range(len(free)):
            total += free[other] if may_join(rules, state, depth, port, other) else 0
        if total == 0:
            return -math.inf
        partner, left = NO_PORT, int(uniforms[depth] * total)
        while left >= 0:
            partner += 1
            left -= free[partner] if may_join(rules, state, depth, port, partner) else 0
        drawn += 1
        log_weight += math.log(total / free[partner] * (state.links[port, partner] + 1) / drawn)
        edges[depth, 0], edges[depth, 1] = port, partner
        place_edge(rules, state, depth)
    return log_weight
