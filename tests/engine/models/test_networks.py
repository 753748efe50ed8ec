import os
import subprocess
import sys

import jax
import networkx as nx
import numpy as np
import pytest
from scipy.stats import spearmanr

import downselect as ds
from downselect.models import classifier, training
from downselect.models.graphconv import GraphConv
from downselect.models.network import Network
from downselect.models.packing import Shape, pack, shape_for

EMPTY = ds.History.of(np.zeros(0, int), np.zeros(0))


def shuffled(graph, random):
    other = type(graph)(**graph.graph)
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True))
    other.add_nodes_from(nodes[i] for i in random.permutation(len(nodes)))
    other.add_edges_from(edges[i] for i in random.permutation(len(edges)))
    return other


def untrained(pool, shape=None):
    recipe, inputs, scales = ds.Classifier().setup(pool, EMPTY, classifier.OUTPUTS, classifier.loss)
    weights, rows = training.start(recipe, 0), np.arange(len(pool))
    return training.apply(recipe, weights, inputs, scales, rows, shape or shape_for(inputs, 32))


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
    inputs = [
        ds.Classifier().setup(pool, EMPTY, classifier.OUTPUTS, classifier.loss)[1]
        for pool in (small, mixed)
    ]
    shape = shape_for(inputs[1], 32)
    assert shape == shape_for(inputs[0], 32)
    slots = [stack.slots[stack.slots >= 0] for stack in pack(inputs[1], np.arange(121), shape, 16)]
    assert [list(s) for s in slots] == [list(range(120)), [120]]


@pytest.mark.parametrize("model", [ds.Classifier(), ds.GaussianProcess()], ids=["gnn", "gp"])
def test_models_learn(graphs, value, model):
    made = graphs(300)
    values, known, rest = np.array(list(map(value, made))), np.arange(200), np.arange(200, 300)
    scores = model.score(0, {}, ds.Pool(made), ds.History.of(known, values[known]), rest)
    assert spearmanr(scores.mean, values[rest]).statistic > 0.85


def test_a_blend_comes_to_trust_the_member_that_forecast_well(graphs):
    truth = np.random.default_rng(0).normal(size=120)

    class Says:
        def __init__(self, scores):
            self.scores = scores

        def score(self, key, state, pool, history, rows):
            return ds.Scores(self.scores[rows])

    blend, state = ds.Blend([Says(truth[::-1]), Says(truth)]), {}
    for count in (20, 60, 100):
        history = ds.History.of(np.arange(count), truth[:count])
        state = blend.score(0, state, None, history, np.arange(count, 120)).state
    assert state["weights"][1] > 0.9


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph])
def test_the_papers_network_is_three_graphconv_layers(graphs, kind):
    made, model = graphs(6, kind=kind), GraphConv()
    recipe, inputs, _ = model.setup(pool := ds.Pool(made))
    head_bias, head, *layers = weights = jax.device_get(training.start(recipe, 0))
    assert [w.shape for w in layers[1::2]] == [(6, 64), (128, 64), (128, 64)]
    features = np.split(inputs["nodes"], inputs["node_starts"][1:-1])
    for graph, x, found in zip(
        made, features, model.logits(weights, pool, np.arange(6)), strict=True
    ):
        for depth, (bias, kernel) in enumerate(zip(layers[::2], layers[1::2], strict=True)):
            x = np.hstack([x, nx.to_numpy_array(graph).T @ x]) @ kernel + bias
            x = x.clip(0) if depth < 2 else x
        assert found == pytest.approx(np.diff(x.mean(axis=0) @ head + head_bias)[0], abs=1e-4)


@pytest.mark.parametrize("platform", ["cuda", "tpu"])
@pytest.mark.parametrize("model", ["default", "paper"])
def test_training_and_scoring_lower_for_accelerators(graphs, platform, model):
    pool = ds.Pool(graphs())
    setup = (
        GraphConv().setup(pool)
        if model == "paper"
        else ds.Classifier().setup(pool, EMPTY, classifier.OUTPUTS, classifier.loss)
    )
    recipe, inputs, scales = setup
    stack = next(pack(inputs, np.arange(120), shape_for(inputs, 32), 4))
    weights = jax.eval_shape(lambda: training.start(recipe, 0))
    labels = (
        np.zeros(stack.slots.shape, np.int32)
        if model == "paper"
        else np.zeros((*stack.slots.shape, classifier.OUTPUTS), np.float32)
    )
    by_step = labels, np.ones(stack.slots.shape, np.float32), np.ones(4, np.float32)

    def program(weights):
        carry = weights, recipe.optimizer.init(weights)
        trained, _ = training.train_stack(recipe, carry, stack.graphs, scales, by_step, 4, 0)
        return training.apply_stack(recipe, trained, stack.graphs, scales), training.start(
            recipe, 1
        )

    exported = jax.export.export(jax.jit(program), platforms=[platform])(weights)
    assert exported.platforms == (platform,) and "stablehlo.while" in exported.mlir_module()


def test_scoring_is_shared_out_over_several_devices(graphs, tmp_path):
    (pool := ds.Pool(graphs(2500))).save(tmp_path / "pool.npz")
    script = """if True:
        import jax, numpy as np, downselect as ds
        from downselect.models import classifier, packing, training
        pool, rows = ds.Pool.load("pool.npz"), np.arange(2500)
        task = ds.History.of(rows, rows), classifier.OUTPUTS, classifier.loss
        recipe, inputs, scales = ds.Classifier().setup(pool, *task)
        weights, shape = training.start(recipe, 0), packing.shape_for(inputs, 32)
        stack = next(packing.pack(inputs, rows, shape, 64))
        shards = training.apply_stack(recipe, weights, stack.graphs, scales).addressable_shards
        assert [len(shard.data) for shard in shards] == [16] * 4
        np.save("scores", training.apply(recipe, weights, inputs, scales, rows, shape))"""
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert np.load(tmp_path / "scores.npy") == pytest.approx(untrained(pool), abs=1e-4)
