import jax
import networkx as nx
import numpy as np
import pytest
from scipy.stats import spearmanr

import downselect as ds
from downselect.base.records import from_arrays
from downselect.models import ensemble, targets, thresholds, training
from downselect.models.ensemble import EnsembleState
from downselect.models.graphconv import GraphConv
from downselect.models.network import Network
from downselect.models.packing import Inputs, Items, Ragged, Shape, pack, pack_shuffled

EMPTY = ds.History.of(np.zeros(0, int), np.zeros(0))


def shuffled(graph, random):
    other = type(graph)(**graph.graph)
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True))
    other.add_nodes_from(nodes[i] for i in random.permutation(len(nodes)))
    other.add_edges_from(edges[i] for i in random.permutation(len(edges)))
    return other


def setup_for(pool):
    outputs = Items(len(thresholds.THRESHOLDS) + targets.NUMBERS)
    return ds.Classifier().setup(pool, EMPTY, outputs, ensemble.loss)


def untrained(pool, shape=None):
    setup = setup_for(pool)
    weights = training.start(setup.recipe, 0).weights
    setup = setup._replace(shape=shape or setup.shape)
    return training.apply(setup, weights, np.arange(len(pool))).graphs


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
def test_scores_do_not_depend_on_node_order_or_padding(graphs, kind):
    made, random = graphs(kind=kind), np.random.default_rng(0)
    scores = untrained(ds.Pool(made))
    assert scores.std(axis=0).min() > 0.01
    assert untrained(ds.Pool(shuffled(g, random) for g in made)) == pytest.approx(scores, abs=1e-4)
    # The larger graphs do not fit this shape, and go into the next.
    assert untrained(ds.Pool(made), Shape(8, 16, 3)) == pytest.approx(scores, abs=1e-4)


def test_a_whole_search_traces_the_network_a_fixed_number_of_times(graphs, value):
    traces = []

    class Counted(Network):
        def __call__(self, graphs, rngs):
            traces.append(rngs is not None)
            return super().__call__(graphs, rngs)

    strategy = ds.Guided(ds.Classifier(Counted, steps=60))
    ds.search(ds.Problem(graphs(), value, "min"), budget=100, batch=9, strategy=strategy)
    assert traces == [True, False], "once to train, once to score"


def test_one_large_graph_leaves_the_others_shape_alone(graphs):
    small, mixed = (ds.Pool(graphs() + more) for more in ([], [nx.path_graph(2000)]))
    _, inputs, shape = setup_for(mixed)
    assert shape == setup_for(small).shape
    slots = [stack.slots[stack.slots >= 0] for stack in pack(inputs, np.arange(121), shape, 16)]
    assert [list(s) for s in slots] == [list(range(120)), [120]]


@pytest.mark.parametrize("model", [ds.Classifier(), ds.GaussianProcess()], ids=["gnn", "gp"])
def test_models_learn(graphs, value, model):
    made = graphs(300)
    values, known, rest = np.array(list(map(value, made))), np.arange(200), np.arange(200, 300)
    scores = model.score(0, {}, ds.Pool(made), ds.History.of(known, values[known]), rest)
    assert spearmanr(scores.mean, values[rest]).statistic > 0.85


def test_training_sees_each_graph_once_an_epoch(graphs):
    _, inputs, shape = setup_for(ds.Pool(graphs()))
    rows = np.arange(10, 110, 2)
    stacks = list(pack_shuffled(np.random.default_rng(0), inputs, rows, 150, shape, 2))
    slots = np.concatenate([stack.slots[stack.slots >= 0] for stack in stacks])
    sizes = np.concatenate([stack.graphs.n_node[stack.slots >= 0] for stack in stacks])
    assert (np.sort(slots.reshape(3, 50)) == np.arange(50)).all()
    assert (sizes == inputs.layout.node_counts[rows[slots]]).all()


@pytest.mark.parametrize("seed", range(5))
def test_labels_land_on_the_slots_of_their_graphs_nodes_and_arcs(seed):
    random = np.random.default_rng(seed)
    made = [nx.gnp_random_graph(n, 0.5, seed) for n in random.integers(0, 12, 40).tolist()]
    layout, rows = ds.Pool(made).layout, random.permutation(40)[:25]
    # Each item's input and label are both its number, so they must meet in the same slot.
    counts = layout.node_starts[-1], 2 * layout.edge_starts[-1], 40
    inputs = Inputs(layout, *(np.arange(1.0, count + 1)[:, None] for count in counts))
    labels = Items(
        inputs.graphs[rows],
        np.vstack([inputs.nodes[slice(*layout.node_starts[row : row + 2])] for row in rows]),
        np.vstack([inputs.arcs[slice(*2 * layout.edge_starts[row : row + 2])] for row in rows]),
    )
    ragged, back = Ragged(layout, rows), Items(*map(np.zeros_like, labels))
    for stack in pack_shuffled(random, inputs, rows, 60, Shape(10, 24, 4), 3):
        slotted = ragged.slotted(labels, stack)
        batches = stack.graphs
        np.testing.assert_array_equal(slotted.graphs, batches.globals)
        np.testing.assert_array_equal(slotted.nodes, np.where(batches.nodes, batches.nodes, np.nan))
        np.testing.assert_array_equal(slotted.arcs, np.where(batches.edges, batches.edges, np.nan))
        ragged.fill(back, stack, slotted)
    np.testing.assert_equal(back, labels)


def test_a_warm_start_goes_by_name_and_only_under_the_same_encoder(graphs, value):
    made, rows = graphs(), np.arange(60)
    pool, history = ds.Pool(made), ds.History.of(rows, list(map(value, made[:60])))
    trained = ds.Classifier().score(0, {}, pool, history, rows)
    frozen = ds.Classifier(keep=1.0, rate=0.0)  # its scores are those of the weights it starts from

    def scores(state):
        return frozen.score(1, state, pool, history, rows).mean

    assert scores(dict(reversed(trained.state.items()))) == pytest.approx(trained.mean, abs=1e-5)
    fresh = scores({})
    assert fresh != pytest.approx(trained.mean, abs=0.1)
    weights = from_arrays(EnsembleState, trained.state).network.weights
    format_1 = {str(index): array for index, array in enumerate(weights.values())}
    for state in (format_1, trained.state | {"network/encoder": np.array("another")}):
        assert (scores(state) == fresh).all()


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_the_papers_network_is_three_graphconv_layers(graphs, kind):
    made, model = graphs(6, kind=kind), GraphConv()
    recipe, inputs, _ = model.setup(pool := ds.Pool(made))
    weights = jax.device_get(training.start(recipe, 0).weights)
    kernels = [weights[f"layers/{depth}/kernel"] for depth in range(3)]
    assert [kernel.shape for kernel in kernels] == [(6, 64), (128, 64), (128, 64)]
    features = np.split(inputs.nodes, pool.layout.node_starts[1:-1])
    logits = model.logits(weights, pool, np.arange(6))
    for graph, x, found in zip(made, features, logits, strict=True):
        for depth, kernel in enumerate(kernels):
            x = np.hstack([x, nx.to_numpy_array(graph).T @ x]) @ kernel
            x += weights[f"layers/{depth}/bias"]
            x = x.clip(0) if depth < 2 else x
        classes = x.mean(axis=0) @ weights["head/kernel"] + weights["head/bias"]
        assert found == pytest.approx(classes[1] - classes[0], abs=1e-4)
