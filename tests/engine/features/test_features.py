from collections import Counter
from itertools import combinations_with_replacement

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.features import counts, structure
from downselect.features.attributes import encode
from downselect.features.centrality import centralities
from downselect.features.pieces import piece
from downselect.models.gaussian import posterior, tanimoto


def gram(counters):
    return np.array([[sum(a[key] * b[key] for key in a) for b in counters] for a in counters])


def test_subtree_counts_agree_with_networkx(graphs):
    made, expected = graphs(12), []
    for graph in made:
        hashes = nx.weisfeiler_lehman_subgraph_hashes(
            graph, node_attr="label", iterations=3, include_initial_labels=True
        )
        expected.append(Counter(pair for depths in hashes.values() for pair in enumerate(depths)))
    found = counts.exact_subtrees(ds.Pool(made))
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


def test_diffusion_converges_to_the_linear_solve(graphs, monkeypatch):
    monkeypatch.setattr(structure, "STEPS", 400)
    graph = graphs(1)[0]
    random = np.random.default_rng(0)
    sources, weights = random.random((len(graph), 2)), random.uniform(0.1, 1, (len(graph.edges), 1))
    nx.set_edge_attributes(graph, dict(zip(graph.edges, weights[:, 0], strict=True)), "weight")
    matrix = nx.laplacian_matrix(graph).toarray() + structure.LEAK * np.diag(
        [d for _, d in graph.degree]
    )
    found = structure._diffused(piece(ds.Pool([graph]), np.arange(1)), sources, weights)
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


def test_numbers_keep_their_order_and_unique_names_are_ignored():
    graph, values = nx.Graph(), np.geomspace(1e-9, 1e300, 40)
    graph.add_nodes_from((i, {"size": float(v), "name": f"n{i}"}) for i, v in enumerate(values))
    encoded = encode(ds.Pool([graph]).layout.nodes, 40)
    assert len(encoded.attributes) == 1 and (np.diff(encoded.inputs()[:, -1]) > 0).all()


def test_the_posterior_agrees_with_the_textbook(graphs):
    features, known, rows = counts.subtrees(ds.Pool(graphs(90))), np.arange(70), np.arange(70, 90)
    roots = np.sqrt(counts.matrix(features).toarray().astype(float))
    dots = roots @ roots.T
    kernel = dots / (dots.diagonal()[:, None] + dots.diagonal() - dots)
    target = np.random.default_rng(0).normal(size=70)
    gains = kernel[70:, :70] @ np.linalg.inv(kernel[:70, :70] + 0.05 * np.eye(70))
    mean, variance = posterior(tanimoto(features, known), known, 0.05, target, rows, 1.0)
    assert mean == pytest.approx(gains @ target, abs=1e-3)
    assert variance == pytest.approx(1 - (gains * kernel[70:, :70]).sum(axis=1), abs=1e-3)


def test_features_are_kept_for_the_next_process(graphs, tmp_path, monkeypatch):
    first, second, other = ds.Pool(graphs(9)), ds.Pool(graphs(9)), ds.Pool(graphs(9, seed=1))
    first.cache_folder = second.cache_folder = other.cache_folder = tmp_path
    expected = first.derive(counts.subtrees)
    monkeypatch.setattr(counts, "_subtrees", lambda *_: 1 / 0)
    assert (second.derive(counts.subtrees)["columns"] == expected["columns"]).all()
    with pytest.raises(ZeroDivisionError):
        other.derive(counts.subtrees)
