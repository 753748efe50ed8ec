"""Canonical forms of small graphs, by individualisation and refinement, compiled with Numba.

This is the method of nauty (McKay and Piperno, "Practical graph isomorphism, II"), with 64-bit
hashes as colours. It is written out here because calling a library from Python costs far more than
labelling a small graph does, and because ids must not change with a library's version.

A graph is three arrays:

    colours   a hash for each node
    ends      the two nodes of each edge
    labels    a hash for each edge as its first node sees it, and one as its second does

So loops, parallel edges, direction and attributes need no special cases. The functions use plain
loops, which Numba compiles far sooner than array expressions.
"""

import numpy as np

from downselect.base.compiled import njit, subroutine

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_HIGHEST = np.uint64(2**64 - 1)


@subroutine
def scramble(x: np.uint64) -> np.uint64:
    """The splitmix64 finaliser, as `arrays.mix` is for arrays."""
    x += _GOLDEN
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return x ^ (x >> np.uint64(31))


@subroutine
def class_size(colours: np.ndarray, node: int) -> int:
    """How many nodes have this node's colour."""
    size = 0
    for other in range(len(colours)):
        size += colours[other] == colours[node]
    return size


@subroutine
def _count_classes(colours: np.ndarray) -> int:
    classes = 0
    for node in range(len(colours)):
        repeated = False
        for earlier in range(node):
            repeated |= colours[earlier] == colours[node]
        classes += not repeated
    return classes


@subroutine
def _total(colours: np.ndarray) -> np.uint64:
    total = np.uint64(0)
    for node in range(len(colours)):
        total += colours[node]
    return total


@subroutine
def _add_neighbours(
    sums: np.ndarray, colours: np.ndarray, ends: np.ndarray, labels: np.ndarray
) -> None:
    """Add to each node's sum a hash of each of its edges, with the colour at the other end."""
    for edge in range(len(ends)):
        u, v = ends[edge, 0], ends[edge, 1]
        sums[u] += scramble(colours[v] + labels[edge, 0])
        sums[v] += scramble(colours[u] + labels[edge, 1])


@subroutine
def refine(colours: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> bool:
    """Recolour each node by its neighbours until no class splits. Return whether all differ.

    If they all differ, the last round has written each node's edges into its colour, so that the
    sum of the colours identifies the graph.
    """
    sums = np.empty(len(colours), np.uint64)
    before, classes = -1, _count_classes(colours)
    while classes > before:
        for node in range(len(colours)):
            sums[node] = colours[node] * _GOLDEN
        _add_neighbours(sums, colours, ends, labels)
        for node in range(len(colours)):
            colours[node] = scramble(sums[node])
        before, classes = classes, _count_classes(colours)
    return classes == len(colours)


@subroutine
def _number_twins(colours: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> float:
    """Give different colours to twins: like nodes with the very same neighbours.

    Any order of k twins gives the same graph, so none need be searched. Returns the product of
    their k!, which is the number of symmetries that this removes.
    """
    identities = np.empty(len(colours), np.uint64)
    surroundings = np.empty(len(colours), np.uint64)
    for node in range(len(colours)):
        identities[node] = scramble(np.uint64(node))
        surroundings[node] = colours[node]
    _add_neighbours(surroundings, identities, ends, labels)
    symmetries = 1.0
    for node in range(len(colours)):
        rank = 1
        for earlier in range(node):
            rank += surroundings[earlier] == surroundings[node]
        colours[node] = scramble(scramble(colours[node]) + np.uint64(rank))
        symmetries *= rank
    return symmetries


@subroutine
def _next_to_single_out(colours: np.ndarray, after: np.int64) -> int:
    """The next node of the smallest class that has several, or -1. The lower colour wins a tie."""
    smallest, colour = len(colours) + 1, _HIGHEST
    for node in range(len(colours)):
        size = class_size(colours, node)
        if size > 1 and (size < smallest or (size == smallest and colours[node] < colour)):
            smallest, colour = size, colours[node]
    for node in range(after + 1, len(colours)):
        if colours[node] == colour:
            return node
    return -1


@subroutine
def quick_key(colours: np.ndarray, ends: np.ndarray, labels: np.ndarray) -> np.uint64:
    """A hash that only isomorphic graphs share, and that they nearly always do share.

    It follows one branch of the search in `canonical_key`. The colours are overwritten.
    """
    _number_twins(colours, ends, labels)
    while not refine(colours, ends, labels):
        node = _next_to_single_out(colours, np.int64(-1))
        colours[node] = scramble(colours[node])
    return _total(colours)


@subroutine
def canonical_key(
    colours: np.ndarray, ends: np.ndarray, labels: np.ndarray
) -> tuple[np.uint64, float]:
    """A hash that graphs share exactly when isomorphic, and the number of automorphisms.

    While some nodes look alike, each of one class is singled out in turn, and the colours are
    refined. Of the leaves of that search, the one whose path has the lowest sums of colours wins.
    Its colours, which all differ, are left in `colours`.
    """
    symmetries = _number_twins(colours, ends, labels)
    if refine(colours, ends, labels):
        return _total(colours), symmetries

    size = len(colours)
    stack = np.empty((size + 1) * size, np.uint64)  # the colours at each depth
    lowest = np.empty(size, np.uint64)  # the sums along the best path
    path, best_path = np.empty(size, np.int64), np.empty(size, np.int64)
    orbits = np.empty(size, np.int64)  # at each depth, the choices equivalent to the best
    for node in range(size):
        stack[node], lowest[node], path[node] = colours[node], _HIGHEST, -1
    depth = 0
    while depth >= 0:
        parent = stack[depth * size : (depth + 1) * size]
        child = stack[(depth + 1) * size : (depth + 2) * size]
        path[depth] = _next_to_single_out(parent, path[depth])
        if path[depth] < 0:
            depth -= 1
            continue
        for node in range(size):
            child[node] = scramble(parent[node]) if node == path[depth] else parent[node]
        is_leaf = refine(child, ends, labels)
        total = _total(child)
        if total > lowest[depth]:
            continue
        is_better = total < lowest[depth]
        if is_better:
            for deeper in range(depth, size):
                lowest[deeper] = total if deeper == depth else _HIGHEST
        if not is_leaf:
            depth += 1
            path[depth] = -1
        elif is_better:
            for i in range(size):
                colours[i], best_path[i], orbits[i] = child[i], path[i], 1
        else:
            # An automorphism: all below the fork from the best path repeats what has been seen.
            depth = 0
            while path[depth] == best_path[depth]:
                depth += 1
            orbits[depth] += 1
    for depth in range(size):
        symmetries *= orbits[depth]
    return _total(colours), symmetries


@njit()
def label_each(
    rows: np.ndarray,
    node_starts: np.ndarray,
    edge_starts: np.ndarray,
    colours: np.ndarray,
    ends: np.ndarray,
    labels: np.ndarray,
    keys: np.ndarray,
    symmetries: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Fill in the last three arrays for some of many graphs that lie end to end.

    A node's position is its place in the canonical order, which keeps like nodes together.
    """
    for row in rows:
        first, size = node_starts[row], node_starts[row + 1] - node_starts[row]
        edges = slice(edge_starts[row], edge_starts[row + 1])
        given, final = colours[first : first + size], np.empty(size, np.uint64)
        for node in range(size):
            final[node] = given[node]
        keys[row], symmetries[row] = canonical_key(final, ends[edges], labels[edges])
        for node in range(size):
            before = 0
            for other in range(size):
                alike = given[other] == given[node]
                before += final[other] < final[node] if alike else given[other] < given[node]
            positions[first + node] = before
