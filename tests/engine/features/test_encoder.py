import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.base.records import from_arrays, to_arrays
from downselect.features import counts
from downselect.features.attributes import UNIT, AttributeEncoder
from downselect.features.encoder import Encoder
from downselect.features.structure import structure
from downselect.graphs.columns import table_of

VALUES = [
    lambda random: str(random.choice([*"abcdef"])),
    lambda random: int(random.integers(4)),
    lambda random: float(random.lognormal(sigma=5)),
    lambda random: random.normal(size=2),
    lambda random: bool(random.integers(2)),
    lambda random: [None, "x", 3, 2.5, (1, 2), np.inf][random.integers(6)],
]


def odd_graphs(random, count):
    """Graphs of any kind. Each call gives the names other kinds of value, or leaves them out."""
    makers = {name: random.choice(VALUES) for name in "pqrs" if random.random() < 0.7}
    kinds = random.choice([nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph], 2)

    def attributes():
        return {name: make(random) for name, make in makers.items() if random.random() < 0.9}

    for _ in range(count):
        graph, size = random.choice(kinds)(**attributes()), int(random.integers(12))
        graph.add_nodes_from((node, attributes()) for node in range(size))
        ends = random.integers(max(size, 1), size=(size, 2)).tolist()
        graph.add_edges_from((a, b, attributes()) for a, b in ends)
        yield graph


def features(encoder, graphs, row):
    """All the features of one of `graphs`, worked out in a pool of them all."""
    pool = ds.Pool(graphs)
    pool.encoder_source = lambda _: encoder
    dense, held = structure(pool), pool.layout
    found = [
        dense["nodes"][slice(*held.node_starts[row : row + 2])],
        dense["arcs"][slice(*2 * held.edge_starts[row : row + 2])],
        dense["graphs"][row],
    ]
    for feature in (counts.near_subtrees, counts.subtrees, counts.pairs):
        counted = counts.matrix(feature(pool), np.array([row]))
        found += [counted.indices, counted.data]
    return [array.tolist() for array in found]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(25))
def test_a_graph_is_encoded_the_same_in_any_pool(seed):
    random = np.random.default_rng(seed)
    first, second, third = (list(odd_graphs(random, count)) for count in (1 + seed, 4, 6))
    encoder = Encoder.fit(ds.Pool(first))
    stored = from_arrays(Encoder, to_arrays(encoder))
    assert stored.digest() == encoder.digest()
    for graph in (first[0], second[0]):
        alone = features(encoder, [graph], 0)
        assert features(stored, [*third, graph, *first, *second], 6) == alone
        assert len(alone[0]) == len(graph) and len(alone[2]) == encoder.blocks[-1].stop


def encoded(fitted, applied):
    encoder = AttributeEncoder.fit(table_of(fitted))
    table = table_of(applied)
    return (encoder.inputs(table, len(applied)) / UNIT).tolist(), encoder.labels(
        table, len(applied)
    )


def test_unseen_labels_share_a_reserved_input_and_keep_their_own_hashes():
    fitted = [{"kind": name} for name in "aab"]
    inputs, labels = encoded(fitted, [{"kind": name} for name in "bxya"])
    assert inputs == [[0, 1, 0], [0, 0, 1], [0, 0, 1], [1, 0, 0]] and len(set(labels)) == 4


def test_an_unseen_attribute_is_ignored_and_a_missing_one_is_absent():
    fitted = [{"kind": "a"}, {"kind": "a"}, {}]
    inputs, labels = encoded(fitted, [{"kind": "a", "new": 1}, {"kind": "a"}, {"new": 2}])
    assert inputs == [[1, 0, 0], [1, 0, 0], [0, 1, 0]] and labels[0] == labels[1] != labels[2]
    assert encoded(fitted, [{"new": 2}])[0] == [[0, 1, 0]]


@pytest.mark.parametrize(("usual", "others"), [("steel", ["brass"]), (2.0, [3.0, 4.0])])
def test_a_constant_attribute_is_kept(usual, others):
    applied = [{"part": value} for value in (usual, *others)]
    inputs, labels = encoded([{"part": usual}] * 5, applied)
    assert len(set(map(tuple, inputs))) == len(set(labels)) == len(applied)


def test_a_number_gets_its_standard_score_and_its_rank():
    values = np.random.default_rng(0).gamma(3, size=500)
    applied = [0.5, 2.345, 6.0]
    inputs, _ = encoded([{"x": float(x)} for x in values], [{"x": x} for x in applied])
    for x, (*quartile, score, rank) in zip(applied, inputs, strict=True):
        assert sum(quartile) == 1
        assert 2 * score == pytest.approx((x - values.mean()) / values.std(), abs=1 / UNIT)
        assert (rank + 1) / 2 == pytest.approx(np.mean(values < x), abs=1 / UNIT)


def test_numbers_keep_their_order_and_identifiers_are_ignored():
    sizes = np.geomspace(1e-9, 1e300, 40).tolist()
    named = [{"size": size, "name": f"n{index}"} for index, size in enumerate(sizes)]
    inputs, _ = encoded(named, named)
    assert (np.diff(np.array(inputs)[:, -1]) > 0).all()
    assert inputs == encoded([{"size": size} for size in sizes], named)[0]


def test_a_subset_is_fitted_as_if_the_rest_had_never_been():
    made = [nx.path_graph(3) for _ in range(4)]
    for graph, size in zip(made, [1, 2, 5, "huge"], strict=True):
        nx.set_node_attributes(graph, size, "size")
    subset = ds.Pool(made).subset(["0", "1", "2"])
    assert Encoder.fit(subset).digest() == Encoder.fit(ds.Pool(made[:3])).digest()
