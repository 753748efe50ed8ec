"""Networks that learn fields. One pool and one set of outputs serve all, so little is compiled."""

import dataclasses

import networkx as nx
import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import spearmanr

import downselect as ds
from downselect.models import ensemble, thresholds, training
from downselect.models.packing import Items
from downselect.models.targets import Targets

PLAIN = ds.Ensemble(structural=False)
KNOWN, REST = 40, np.arange(40, 300)
HEAT = {"a": 1.0, "b": -0.6, "c": 0.1}


@pytest.fixture
def trees(graphs):
    made, random = graphs(300), np.random.default_rng(0)
    for graph in made:
        nx.set_node_attributes(graph, {node: random.uniform(-1, 1) for node in graph}, "level")
    return made


def simulate(graph):
    """A heat that each node gets from its neighbours, a flow downhill, and J, the peak heat."""
    level, label = graph.nodes(data="level"), graph.nodes(data="label")
    heat = {i: sum(HEAT[label[j]] * level[j] for j in graph[i]) - level[i] for i in graph}
    flow = {(i, j): level[i] - level[j] for i, j in graph.edges}
    return {"J": max(heat.values()), "heat": heat, "flow": flow}


def skill(told, trees, results, truth):
    """The rank correlation with the `truth`, over the graphs that have no result."""
    scores = PLAIN.score(0, {}, *told(trees, results), REST)
    return spearmanr(scores.mean, [truth(trees[row]) for row in REST]).statistic


def untrained(told, trees):
    """The setup that `PLAIN` has for these graphs, and random weights for it."""
    pool, history = told(trees, map(simulate, trees[:KNOWN]))
    widths = Targets.fit(pool.layout, history, None)[0].widths
    goal = len(thresholds.THRESHOLDS)
    setup = PLAIN.setup(pool, history, widths._replace(graphs=goal + widths.graphs), ensemble.loss)
    random = np.random.default_rng(0)
    fresh = training.start(setup.recipe, 0).weights  # its biases are 0, which would hide them
    weights = {
        name: np.array(array) + 0.05 * random.standard_normal(array.shape, np.float32)
        for name, array in fresh.items()
    }
    return setup, weights


def by_the_formulas(weights, nodes, arcs, whole, ends, size):
    """The network's docstring for one graph, arc by arc. It gives the last states."""

    def silu(x):
        return x * expit(x)

    def embedded(inputs, kind, number):
        return inputs @ weights[f"embed_{kind}"][: inputs.shape[-1]] + biases[number]

    biases = weights["embed_biases"]
    h, e = embedded(nodes, "nodes", 0), embedded(arcs, "edges", 1)
    for (a, b, c, d), bias in zip(weights["layers"], weights["layer_biases"], strict=True):
        n, heard = h / np.sqrt(np.mean(h**2, axis=1, keepdims=True)), np.zeros_like(h)
        for arc, (j, i) in enumerate(ends):
            message = silu(e[arc] + n[j] @ a + n[i] @ b)
            e[arc] += message / 2
            heard[i] += message / 2
        h = h + silu(n @ c + heard @ d + bias)
    pools = np.hstack([h.sum(axis=0) / size, heard.sum(axis=0) / size, h.max(axis=0) / 2])
    return silu(embedded(whole, "graphs", 2) + pools @ weights["pooled"]), h, e


def test_each_member_of_a_padded_batch_agrees_with_a_loop_over_one_graph(told, trees):
    setup, weights = untrained(told, trees)
    (layout, nodes, arcs, wholes, scales), widths = setup.inputs, setup.recipe.widths
    rows = np.random.default_rng(0).permutation(300)[:40]
    found = training.apply(setup, weights, rows)
    for member in range(PLAIN.members):
        own, expected = {name: array[member] for name, array in weights.items()}, Items([], [], [])
        for row in rows:
            ends = [arc for i, j in trees[row].edges for arc in ((i, j), (j, i))]
            inputs = (
                scales[0][0, : nodes.shape[1]] * nodes[slice(*layout.node_starts[row : row + 2])],
                scales[1][0, : arcs.shape[1]] * arcs[slice(*2 * layout.edge_starts[row : row + 2])],
                scales[2][0, : wholes.shape[1]] * wholes[row],
            )
            states = by_the_formulas(own, *inputs, ends, widths.size)
            for kind, state in zip(expected, states, strict=True):
                kind.append(state @ own["heads"] + own["head_biases"])
        first = 0
        for outputs, kind in zip(found, expected, strict=True):
            heads = np.vstack(kind)[:, first : first + outputs.shape[2]]
            np.testing.assert_allclose(outputs[:, member], heads, atol=2e-3)
            first += outputs.shape[2]


def test_outputs_follow_their_nodes_and_arcs_into_any_order(told, trees):
    def by_name(made):
        outputs = training.apply(*untrained(told, made), np.arange(30))
        nodes = [(row, node) for row in range(30) for node in made[row]]
        edges = [(row, edge) for row in range(30) for edge in made[row].edges]
        arcs = [(row, *arc) for row, edge in edges for arc in (edge, edge[::-1])]
        return dict(zip(nodes + arcs, [*outputs.nodes, *outputs.arcs], strict=True))

    backwards = [nx.Graph(**graph.graph) for graph in trees]
    for other, graph in zip(backwards, trees, strict=True):
        other.add_nodes_from(list(graph.nodes(data=True))[::-1])
        other.add_edges_from(list(graph.edges)[::-1])
    expected = by_name(trees)
    assert np.ptp(list(expected.values()), axis=0).min() > 0.01
    for name, outputs in by_name(backwards).items():
        np.testing.assert_allclose(outputs, expected[name], atol=1e-4)


def test_a_field_makes_its_maximum_much_easier_to_learn(told, trees):
    results = list(map(simulate, trees[:KNOWN]))
    # With the fields of just one result, the network is the same and has little but J to go by.
    alone = [results[0], *({"J": result["J"]} for result in results[1:])]
    with_fields, without = (
        skill(told, trees, r, lambda g: simulate(g)["J"]) for r in (results, alone)
    )
    assert with_fields > 0.8 and 1 - with_fields < (1 - without) / 3


def test_fields_of_noise_do_little_harm(told, trees):
    def value(graph):
        return sum(level + HEAT[graph.nodes[i]["label"]] for i, level in graph.nodes(data="level"))

    random = np.random.default_rng(0)
    noisy = [
        {
            "J": value(graph),
            "heat": {node: random.normal() for node in graph},
            "flow": {edge: random.normal() for edge in graph.edges},
        }
        for graph in trees[:KNOWN]
    ]
    alone = [noisy[0], *({"J": result["J"]} for result in noisy[1:])]
    with_noise, without = (skill(told, trees, results, value) for results in (noisy, alone))
    assert with_noise > without - 0.15 and without > 0.6


def test_a_flow_is_forecast_with_its_sign(told, trees):
    pool, history = told(trees, map(simulate, trees[:KNOWN]))
    state = PLAIN.score(0, {}, pool, history, REST).state
    forecast = PLAIN.forecast(state, pool, history, REST)["flow"]
    flows = np.hstack([list(simulate(trees[row])["flow"].values()) for row in REST])
    assert np.mean((forecast[np.isfinite(forecast)] - flows) ** 2) < 0.1 * flows.var()
    assert PLAIN.forecast({}, pool, history, REST) == {}


def test_scoring_in_pieces_changes_nothing(told, trees, monkeypatch):
    model = dataclasses.replace(PLAIN, steps=5)
    task = *told(trees, map(simulate, trees[:KNOWN])), REST[:6]
    whole = model.score(0, {}, *task)
    monkeypatch.setattr(ensemble, "CHUNK_NODES", 4)  # less than a graph, so some pieces are empty
    assert model.score(0, {}, *task).samples == pytest.approx(whole.samples, abs=1e-4)


def test_the_default_maps_its_errors_and_resumes_exactly(trees, tmp_path):
    problem, more = ds.Problem(trees, simulate, {"J": "max"}), {"batch": 24, "top_k": 10}
    unbroken = ds.search(problem, budget=72, **more)
    assert unbroken.predicted_fields == ["flow", "heat"]
    chosen = [unbroken.graph(id) for id in unbroken.evaluations["id"][24:]]
    predicted, actual = unbroken.field("heat")
    heats = np.hstack([list(simulate(graph)["heat"].values()) for graph in chosen])
    assert actual[:, 0] == pytest.approx(heats, abs=1e-6)
    assert np.mean((predicted - actual) ** 2) < 0.5 * heats.var()
    at_the_root = np.hstack([list(graph) for graph in chosen]) == 0
    errors = (predicted - actual)[at_the_root] ** 2
    assert unbroken.pmse("heat").loc[0].tolist() == pytest.approx([errors.mean(), 48])

    ds.search(problem, budget=40, path=tmp_path, **more)
    resumed = ds.search(problem, budget=72, path=tmp_path, **more)
    np.testing.assert_equal(resumed.field("flow"), unbroken.field("flow"))
    assert resumed.evaluations["id"].equals(unbroken.evaluations["id"])
