"""Canonical keys and `pool.unique()`, against networkx's VF2 and igraph."""

import itertools

import igraph
import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.graphs import isomorphism
from downselect.graphs.describing import describe

KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]


def keys(graphs):
    return isomorphism.canonical_keys(ds.Pool(graphs).layout).tolist()


def shuffled(graph, random):
    names = dict(zip(graph, random.permutation(len(graph)).tolist(), strict=True))
    edges = list(graph.edges(data=True))
    copy = type(graph)()
    copy.add_nodes_from(sorted((names[node], data) for node, data in graph.nodes(data=True)))
    for index in random.permutation(len(edges)):
        u, v, data = edges[index]
        copy.add_edge(names[u], names[v], **data)
    return copy


def small_graph(kind, random):
    graph = kind()
    graph.add_nodes_from((node, {"label": int(random.random() < 0.15)}) for node in range(4))
    for u, v in random.integers(4, size=(3, 2)).tolist():
        graph.add_edge(u, v, label=int(random.random() < 0.15))
    return graph


def isomorphic(a, b):
    def bundle(edges):
        return sorted(each["label"] for each in (edges.values() if a.is_multigraph() else [edges]))

    return nx.is_isomorphic(a, b, dict.__eq__, lambda x, y: bundle(x) == bundle(y))


@pytest.mark.parametrize("small", [100, 0], ids=["own", "bliss"])
@pytest.mark.parametrize("kind", KINDS)
def test_graphs_share_a_key_just_if_they_are_isomorphic(kind, small, monkeypatch):
    monkeypatch.setattr(isomorphism, "SMALL_GRAPH", small)
    random = np.random.default_rng(0)
    graphs = [small_graph(kind, random) for _ in range(50)]
    found = keys(graphs)
    assert found == keys(shuffled(graph, random) for graph in graphs)
    pairs = list(itertools.combinations(range(len(graphs)), 2))
    expected = [isomorphic(graphs[i], graphs[j]) for i, j in pairs]
    assert any(expected) and [found[i] == found[j] for i, j in pairs] == expected


def test_every_graph_of_up_to_seven_nodes_has_its_own_key_and_the_right_symmetries():
    atlas = nx.graph_atlas_g()
    found = isomorphism.forms(ds.Pool(atlas).layout)
    assert len(set(found.keys)) == len(atlas) == 1253
    expected = [igraph.Graph(len(g), list(g.edges)).count_automorphisms() for g in atlas]
    assert found.symmetries.tolist() == expected


def test_graphs_that_refinement_cannot_tell_apart():
    rook = nx.cartesian_product(nx.complete_graph(4), nx.complete_graph(4))
    shrikhande = nx.Graph(
        ((x, y), ((x + a) % 4, (y + b) % 4)) for x, y in rook for a, b in [(0, 1), (1, 0), (1, 1)]
    )
    unions = [[rook], [shrikhande], [rook, shrikhande], [rook, rook], [rook, shrikhande] * 2]
    unions += [map(nx.cycle_graph, sizes) for sizes in ([3, 3, 6], [4, 4, 4], [12], range(3, 13))]
    unions += [[nx.hoffman_singleton_graph()], [nx.hypercube_graph(6)], [nx.complete_graph(20)]]
    graphs = [nx.disjoint_union_all(each) for each in unions]
    found = isomorphism.forms(ds.Pool(graphs).layout)
    assert len(set(found.keys)) == len(graphs)
    expected = [float(igraph.Graph(list(g.edges)).count_automorphisms()) for g in graphs]
    assert found.symmetries == pytest.approx(expected)
    random = np.random.default_rng(0)
    assert keys(shuffled(graph, random) for graph in graphs) == found.keys.tolist()


@pytest.mark.parametrize("size", [30, 300])
@pytest.mark.parametrize("kind", KINDS)
def test_isomorphic_graphs_become_identical(kind, size):
    random = np.random.default_rng(size)
    graph = kind()
    for node in range(1, size):
        for _ in range(random.integers(1, 3)):
            graph.add_edge(node // 3, node, label=int(random.random() < 0.1))
    pool = ds.Pool(isomorphism.canonical(ds.Pool([graph, shuffled(graph, random)]).layout))
    first, second = pool
    assert list(first.edges(data=True)) == list(second.edges(data=True))
    assert first.graph == second.graph and keys([first]) == keys([graph])


def test_unique_keeps_the_first_of_each_class_and_inspect_counts_the_rest():
    hexagon, triangles = nx.cycle_graph(6), nx.disjoint_union(*[nx.cycle_graph(3)] * 2)
    copy = shuffled(hexagon, np.random.default_rng(0))
    pool = ds.Pool([hexagon, triangles, copy, nx.DiGraph(hexagon), nx.MultiGraph(triangles)])
    assert pool.with_values(J=range(5)).unique().values("J").tolist() == [0, 1, 3]
    assert describe(pool)["Isomorphic copies"].startswith("2, such as '2' of '0'")
    assert describe(pool.unique())["Isomorphic copies"] == "none"


def test_unique_can_ignore_attributes_and_refuses_objects():
    graphs = [nx.path_graph(2), nx.path_graph(2)]
    for shift, graph in enumerate(graphs):
        graph.nodes[0].update(pos=(shift, 0.5), solver=object())
    pool = ds.Pool(graphs)
    assert len(pool.unique("solver")) == 2 and len(pool.unique(["solver", "pos"])) == 1
    assert "not counted" in describe(pool)["Isomorphic copies"]
    for ignore, message in (((), "'solver', which holds objects"), ("Pos", "attribute 'Pos'")):
        with pytest.raises(ds.InputError, match=message):
            pool.unique(ignore)
