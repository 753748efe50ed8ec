import os
import subprocess
import sys
from collections import Counter
from functools import cache
from itertools import combinations, combinations_with_replacement, count, product

import igraph
import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect_problems import circuit
from downselect_problems.circuit import family


@cache
def forests(edges):
    """H's terms by the matrix-forest theorem: (edges, whether the numerator has it too)."""
    nets, found = {0, 1, 2, *(net for edge in edges for net in edge)}, []
    for chosen in combinations(range(len(edges)), len(nets) - 2):
        tree = {net: net for net in nets}
        for a, b in (edges[e] for e in chosen):
            tree = {net: tree[a] if root == tree[b] else root for net, root in tree.items()}
        if tree[0] != tree[2] and len(set(tree.values())) == 2:
            found.append((chosen, tree[0] == tree[1]))
    return found


@cache
def transfer_name(kinds, edges):
    """Equal for two circuits just when their H is, up to renaming parts of one kind."""
    terms, levels = forests(edges), sorted(set(kinds))
    links = [(e, k) for k, (chosen, _) in enumerate(terms, len(edges)) for e in chosen]
    graph = igraph.Graph(len(edges) + len(terms), links)
    graph.vs["c"] = [2 + levels.index(kind) for kind in kinds] + [int(top) for _, top in terms]
    graph = graph.permute_vertices(graph.canonical_permutation(color=graph.vs["c"]))
    return tuple(levels), tuple(graph.vs["c"]), frozenset(graph.get_edgelist())


def name(parts):
    return transfer_name(tuple(p[0] for p in parts), tuple(tuple(p[1:]) for p in parts))


def all_count(parts):
    """Whether H, as a function of the admittances, needs each part and each like pair apart."""
    terms = forests(tuple(p[1:] for p in parts))
    y = np.random.default_rng(0).uniform(1, 2, len(parts))

    def same(changes):
        h = []
        for z in (y, np.array([changes.get(k, v) for k, v in enumerate(y)])):
            weights = [(z[list(chosen)].prod(), top) for chosen, top in terms]
            h.append(sum(w for w, top in weights if top) / sum(w for w, _ in weights))
        return abs(h[0] - h[1]) < 1e-12

    like = [(i, j) for i, j in combinations(range(len(y)), 2) if parts[i][0] == parts[j][0]]
    return bool(terms) and not (
        any(same({k: 3.0}) for k in range(len(y)))
        or any(same({i: y[i] + 0.5, j: y[j] - 0.5}) for i, j in like)
        or any(same({i: 1 / (1 / y[i] + 0.2), j: 1 / (1 / y[j] - 0.2)}) for i, j in like)
    )


def test_the_counts():
    sizes = [family.family_size(n) for n in range(2, 7)]
    assert sizes == [16, 80, 976, 9520, 115728]


def test_the_family_is_what_brute_force_finds():
    expected, seen = set(), set()
    pairs = [pair for pair in combinations(range(5), 2) if pair != (0, 2)]
    for edges in (e for n in (2, 3, 4) for e in combinations_with_replacement(pairs, n)):
        skeleton = [(str(k), *edge) for k, edge in enumerate(edges)]
        if not all_count(skeleton) or (key := transfer_name("Z" * len(edges), edges)) in seen:
            continue
        seen.add(key)
        for choice in product(["R", "C", "RC", "series"], repeat=len(edges)):
            parts, inner = [], count(5)
            for how, (a, b) in zip(choice, edges, strict=True):
                if how == "series":
                    parts += [("R", a, net := next(inner)), ("C", net, b)]
                else:
                    parts += [(kind, a, b) for kind in how]
            if name(parts) not in expected and all_count(parts):
                expected.add(name(parts))
    assert Counter(map(name, family.circuits(4))) == Counter(expected)


def merged(parts):
    """The circuit with each series or parallel group as one part, whose kind spells it out."""
    parts = [(frozenset(p[1:]), "", [p[0]]) for p in parts]

    def text(how, members):
        return f"{how}({','.join(sorted(members))})"

    while True:
        degree = Counter(net for ends, _, _ in parts for net in ends)
        for p, q in combinations(parts, 2):
            if p[0] == q[0]:
                ends, how = p[0], "|"
            elif any(net > 2 and degree[net] == 2 for net in p[0] & q[0]):
                ends, how = p[0] ^ q[0], "+"
            else:
                continue
            members = [m for _, h, ms in (p, q) for m in (ms if h == how else [text(h, ms)])]
            parts = [r for r in parts if r is not p and r is not q] + [(ends, how, members)]
            break
        else:
            return [(text(how, members), *sorted(ends)) for ends, how, members in parts]


def test_the_bundled_circuits_are_distinct_members_of_the_family():
    """Checks a sample, or all 43,249 where DOWNSELECT_THOROUGH is set."""
    pool = circuit().pool
    assert list(pool.ids) == [f"rc-{k:05d}" for k in range(43249)]
    with pytest.raises(ds.InputError):
        pool.values("J")

    def tally(parts):
        return sum(p[0] == "R" for p in parts), len(parts), len({n for p in parts for n in p[1:]})

    bundled, thorough = [], "DOWNSELECT_THOROUGH" in os.environ
    for graph in pool if thorough else map(pool.graph, range(3000)):
        labels = nx.get_node_attributes(graph, "label")
        assert [labels[k] for k in range(3)] == ["I", "O", "G"]
        bundled.append([(labels[k], *graph[k]) for k in graph if labels[k] in "RC"])
        assert graph.graph["components"] == len(bundled[-1])
    if not thorough:
        bundled = [parts for parts in bundled if tally(parts) in {(4, 8, 6), (6, 11, 7)}]
    tallies = set(map(tally, bundled))
    members = [name(merged(p)) for p in family.circuits(6) if tally(p) in tallies]
    found = {name(merged(parts)) for parts in bundled}
    assert len(set(members)) == len(members)
    assert len(found) == len(bundled) > 150
    assert found <= set(members)


def test_a_circuit_keeps_its_id_in_a_larger_family():
    small, large = circuit(3).pool, circuit(4).pool
    assert (len(small), len(large)) == (80, 976)
    assert all(nx.utils.graphs_equal(graph, large[graph.graph["id"]]) for graph in small)


def test_a_family_is_enumerated_once_and_quietly(tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("DOWNSELECT_CACHE", str(tmp_path))
    first = circuit(3).pool
    with monkeypatch.context() as patch:
        patch.delattr(family, "circuits")
        assert all(map(nx.utils.graphs_equal, first, circuit(3).pool))
    assert capfd.readouterr() == ("", "")


def test_a_damaged_or_unwritable_cache_does_no_harm(tmp_path, monkeypatch):
    monkeypatch.setenv("DOWNSELECT_CACHE", str(tmp_path))
    circuit(2)
    (file,) = tmp_path.iterdir()
    file.write_bytes(file.read_bytes()[:200])
    assert len(circuit(2).pool) == len(ds.Pool.load(file)) == 16
    monkeypatch.setenv("DOWNSELECT_CACHE", str(file / "below a file"))
    assert len(circuit(2).pool) == 16


def test_making_the_problem_imports_nothing_heavy():
    code = (
        "import sys, downselect_problems; downselect_problems.circuit(2); "
        "print(sorted({'jax', 'numba', 'matplotlib'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "[]\n"
