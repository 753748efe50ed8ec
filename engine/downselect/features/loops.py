"""The compiled inner loops of the features. Each is linear in the size of a graph.

They allocate nothing and call no NumPy function, which keeps their compilation short.
"""

import numpy as np

from downselect.base.compiled import njit

# Fibonacci hashing: multiply by 2⁶⁴ / φ and keep the top 16 bits (Knuth, TAOCP 3, section 6.4).
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_SHIFT = np.uint64(64 - 16)  # 2¹⁶ is `counts.COLUMNS`


@njit(nogil=True, fastmath=True, error_model="numpy")
def diffuse(
    node_starts: np.ndarray,
    edge_starts: np.ndarray,
    senders: np.ndarray,
    receivers: np.ndarray,
    weights: np.ndarray,
    inverse_diagonal: np.ndarray,
    sources: np.ndarray,
    relaxation: np.ndarray,
    solution: np.ndarray,
    other: np.ndarray,
    pull: np.ndarray,
) -> None:
    """Solve (diagonal − weighted adjacency) · solution = sources, a system for each column.

    This is Chebyshev-accelerated Jacobi iteration with an even number of `relaxation` factors.
    It works a graph at a time to stay in cache. `solution` and `other` start at 0, and hold the
    last two iterates. `pull` starts at `sources`, and holds sources + adjacency · iterate.
    """
    lanes = sources.shape[1]
    now, before = solution, other
    for graph in range(len(node_starts) - 1):
        for omega in relaxation:
            for edge in range(edge_starts[graph], edge_starts[graph + 1]):
                a, b = senders[edge], receivers[edge]
                for c in range(lanes):
                    pull[a, c] += weights[edge, c] * now[b, c]
                for c in range(lanes):
                    pull[b, c] += weights[edge, c] * now[a, c]
            for i in range(node_starts[graph], node_starts[graph + 1]):
                for c in range(lanes):
                    before[i, c] += omega * (pull[i, c] * inverse_diagonal[i, c] - before[i, c])
                    pull[i, c] = sources[i, c]
            now, before = before, now


@njit(nogil=True)
def label_pairs(
    node_starts: np.ndarray,
    first_neighbour: np.ndarray,
    neighbours: np.ndarray,
    near: np.ndarray,
    far: np.ndarray,
    reach: int,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
    out: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """Count each graph's (label, label, distance) triples, hashed to 16 bits, as CSR arrays.

    A pair hashes as `near[start] + far[end]`. The search from a node ends with the first whole
    level that brings it past `reach` nodes. `scratch` is three arrays of zeros: a tally for each
    hash, a mark for each node, and room for the queue of the breadth-first search.
    """
    tally, seen, queue = scratch
    starts, found, counts = out
    used = 0
    for graph in range(len(node_starts) - 1):
        for start in range(node_starts[graph], node_starts[graph + 1]):
            seen[start], queue[0] = start + 1, start
            head, tail, distance = 0, 1, 0
            while head < tail:
                level_end = tail
                for position in range(head, level_end):
                    node = queue[position]
                    key = (near[start] + far[node]) ^ np.uint64(distance)
                    column = (key * _MULTIPLIER) >> _SHIFT
                    if tally[column] == 0:
                        found[used] = column
                        used += 1
                    tally[column] += 1
                    if level_end <= reach:
                        for edge in range(first_neighbour[node], first_neighbour[node + 1]):
                            if seen[neighbours[edge]] != start + 1:
                                seen[neighbours[edge]], queue[tail] = start + 1, neighbours[edge]
                                tail += 1
                head, distance = level_end, distance + 1
        for position in range(starts[graph], used):
            counts[position], tally[found[position]] = tally[found[position]], 0
        starts[graph + 1] = used
