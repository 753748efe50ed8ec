from collections import Counter
from itertools import combinations_with_replacement

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.features import counts, diffusion, flow
from downselect.features.centrality import centralities
from downselect.features.encoder import Attributes
from downselect.features.pieces import piece
from downselect.models.kernels import tanimoto


def gram(counters):
    return np.array([[sum(a[key] * b[key] for key in a) for b in counters] for a in counters])


def test_subtree_counts_agree_with_networkx(graphs):
    made, expected = graphs(12), []
    for graph in made:
        hashes = nx.weisfeiler_lehman_subgraph_hashes(
            graph, node_attr="label", iterations=3, include_initial_labels=True
        )
        expected.append(Counter(pair for depths in hashes.values() for pair in enumerate(depths)))
    pool = ds.Pool(made)
    found = counts.subtree_counts(pool, Attributes.fit(pool), depth=3, width=2**31 - 1)
    ends = zip(found["starts"], found["starts"][1:], strict=False)
    ours = [
        Counter(dict(zip(found["columns"][a:b], found["counts"][a:b].tolist(), strict=True)))
        for a, b in ends
    ]
    assert (gram(ours) == gram(expected)).all()


def test_pair_counts_agree_with_shortest_paths(graphs):
    made, expected = graphs(12), []
    for graph in made:
        label, far = graph.nodes(data="label"), dict(nx.shortest_path_length(graph))
        expected.append(
            Counter((*sorted([label[a], label[b]]), far[a][b]) for a in graph for b in graph)
        )
    matrix = counts.matrix(counts.pairs(ds.Pool(made)))
    assert ((matrix @ matrix.T).toarray() == gram(expected)).all()


def test_direction_and_edge_labels_tell_graphs_apart():
    made = [
        nx.DiGraph([(0, 1), (1, 2)]),
        nx.DiGraph([(0, 1), (2, 1)]),
        nx.DiGraph([(0, 1), (1, 2)]),
    ]
    made[2].edges[0, 1]["kind"] = "x"
    similar = tanimoto(counts.subtrees(ds.Pool(made)), np.arange(3))(np.arange(3))
    assert all(similar[a, b] < 0.9 for a, b in combinations_with_replacement(range(3), 2) if a != b)


def test_diffusion_converges_to_the_linear_solve(graphs):
    graph = graphs(1)[0]
    random = np.random.default_rng(0)
    sources, weights = random.random((len(graph), 2)), random.uniform(0.1, 1, (len(graph.edges), 1))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights[:, 0], strict=True)), "weight")
    matrix = nx.laplacian_matrix(graph).toarray() + diffusion.LEAK * np.diag(
        [d for _, d in graph.degree]
    )
    found = diffusion.fields(piece(ds.Pool([graph]), np.arange(1)), sources, weights, steps=400)
    assert found[:, 0] == pytest.approx(np.linalg.solve(matrix, sources), rel=1e-8)


def test_centralities_agree_with_networkx(graphs):
    made = graphs(5)
    made[0].add_edges_from([(0, 3), (2, 4)])
    found = iter(centralities(ds.Pool(made))["nodes"])
    for graph in made:
        between, eigen = nx.betweenness_centrality(graph), nx.eigenvector_centrality_numpy(graph)
        for node, label in graph.nodes(data="label"):
            assert next(found) == pytest.approx(
                ["abc".index(label), between[node], eigen[node]], abs=2e-3
            )


def test_resistances_agree_with_the_inverse_of_the_laplacian(graphs):
    graph = graphs(1)[0]
    part, sources = piece(ds.Pool([graph]), np.arange(1)), np.eye(len(graph))[:, [0, 4]]
    fields = diffusion.fields(part, sources, np.ones((len(graph.edges), 1)), steps=400)
    found = diffusion.resistances(part, sources, diffusion.couplings(part, sources, fields))
    # The leak is a second way between two nodes, so it lowers their resistance a little.
    assert found[0, 0, 0, 1] == pytest.approx(nx.resistance_distance(graph, 0, 4), rel=0.03)


def test_walks_agree_with_listed_paths():
    graph = nx.DiGraph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3), (3, 4), (2, 4)])
    open_edges = np.array([[1.0, edge != (2, 3)] for edge in graph.edges])
    found = flow.walks(piece(ds.Pool([graph]), np.arange(1)), open_edges).through
    for view, cut in enumerate([[], [(2, 3)]]):
        paths = list(nx.all_simple_paths(nx.restricted_view(graph, [], cut), 0, 4))
        assert found[:, view].tolist() == [sum(node in path for path in paths) for node in graph]
