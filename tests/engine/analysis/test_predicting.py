import io

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import typer.testing

import downselect as ds
from downselect.analysis.predicting import predict
from downselect.cli import predicting as command
from downselect.models.novelty import unlike

QUICK = ds.Likeliest(ds.GaussianProcess())


def count(graph, label):
    return sum(each == label for _, each in graph.nodes(data="label"))


@pytest.fixture
def evaluate(value):
    def evaluate(graph):
        scatter = np.random.default_rng(int(graph.graph["id"][1:])).normal(0, 0.3, 2)
        metrics = {"J": 100 + 10 * (value(graph) + scatter[0]), "mass": len(graph) + scatter[1]}
        return None if count(graph, "c") > 3 else metrics

    return evaluate


def test_intervals_and_chances_hold_on_graphs_outside_the_pool(graphs, evaluate):
    made = graphs(700)
    problem = ds.Problem(made[:300], evaluate, {"J": "min"}, limits={"mass": (None, 8)})
    table = predict(ds.search(problem, budget=200, strategy=ds.Guided(QUICK.model)), made[300:])
    assert table["id"].tolist() == [graph.graph["id"] for graph in made[300:]]
    true = pd.DataFrame([evaluate(graph) or {} for graph in made[300:]])
    works = true["J"].notna()
    for name in ("J", "mass"):
        holds = true[name].between(table[f"{name}_low"], table[f"{name}_high"])
        assert 0.8 <= holds[works].mean() <= 0.98
        assert (table[name] - true[name]).abs().mean() < 0.5 * true[name].std()
    assert table["failure"][works].mean() < 0.15 and table["failure"][~works].mean() > 0.5
    assert table["unlike"].mean() < 0.05


def test_screening_does_not_flatter_the_graphs_that_it_passed_over(graphs, value):
    def noisy(size):
        return lambda g: value(g) + np.random.default_rng(int(g.graph["id"][1:])).normal(0, size)

    made = graphs(900)
    cheaper = {"rough": ds.Fidelity(noisy(0.1), 0.1)}
    problem = ds.Problem(made[:600], noisy(0.3), "max", cheaper=cheaper)
    result = ds.search(problem, budget=45, batch=10, top_k=15, strategy=QUICK)
    _, median, low, high, *_ = predict(result, made[600:]).to_numpy().T
    true = np.array([noisy(0.3)(graph) for graph in made[600:]])
    assert np.mean((low <= true) & (true <= high)) >= 0.8 and 0.3 < np.mean(true < median) < 0.7


def test_a_shape_or_a_missing_part_that_no_result_has_is_unlike():
    def chain(labels):
        graph = nx.path_graph(len(labels))
        nx.set_node_attributes(graph, dict(enumerate(labels)), "label")
        return graph

    random = np.random.default_rng(0)
    known = [chain(["pump", *random.choice(list("abc"), 6)]) for _ in range(40)]
    usual, ring, broken = (chain(["pump", *"abcabc"]) for _ in range(3))
    ring.add_edge(0, 6)
    broken.remove_edge(5, 6)
    pool = ds.Pool([*known, usual, ring, broken, chain("aabcabc")])
    assert unlike(pool, np.arange(40), np.arange(40, 44)).tolist() == [False, True, True, True]


def test_a_graph_gets_one_answer_however_it_is_named_and_the_search_is_unchanged(graphs, value):
    problem = ds.Problem(graphs(), goal="max", known={"size": len}, limits={"size": (None, 8)})
    looked, other = (ds.Study(problem, top_k=5, strategy=QUICK) for _ in range(2))
    for study in (looked, other) * 3:
        study.tell_all((graph.graph["id"], value(graph)) for graph in study.ask(15))
    result, strange = looked.result(refresh=False), nx.complete_graph(20)
    new_part = graphs(1)[0]
    new_part.nodes[0]["label"] = "z"
    by_id = predict(result, "g7")
    among_others = predict(result, [graphs()[7], strange, new_part])
    pd.testing.assert_frame_equal(by_id, among_others[:1], atol=1e-3)
    pd.testing.assert_frame_equal(by_id, predict(result, problem.pool.subset(["g7"])))
    assert among_others["unlike"].tolist() == [False, True, True]
    assert [g.graph["id"] for g in looked.ask(9)] == [g.graph["id"] for g in other.ask(9)]


def test_what_cannot_be_predicted_is_refused_and_a_constant_is_not(graphs):
    study = ds.Study(ds.Problem(graphs(), goal="min"), strategy="random")
    with pytest.raises(ds.InputError, match="needs 19 evaluations that worked"):
        predict(study.result(), ["g1"])
    study.tell_all({f"g{number}": 3.0 for number in range(20)})
    for wrong, message in ([], "at least one"), (["nothing"], "no graph"), ([2.5], "networkx"):
        with pytest.raises(ds.InputError, match=message):
            predict(study.result(), wrong)
    assert predict(study.result(), study.result().top[:2])["id"].tolist() == ["g0", "g1"]
    with pytest.raises(ds.InputError, match="between 0 and 1"):
        study.result().needed(90)
    assert predict(study.result(), "g50").iloc[0, 1:4].tolist() == [3, 3, 3]


def test_the_command_predicts_a_file(pool_file, tmp_path):
    (tmp_path / "mine.py").write_text(
        "import downselect as ds\nquick = ds.Likeliest(ds.GaussianProcess())\n"
    )
    pool, folder = ds.Pool.read(pool_file), tmp_path / "study"
    problem = ds.Problem.replay(pool, {"J": "min"})
    ds.search(problem, budget=40, batch=20, path=folder, strategy=f"{tmp_path}/mine.py:quick")
    done = typer.testing.CliRunner().invoke(command.app, [str(folder), str(pool_file)])
    table = pd.read_csv(io.StringIO(done.stdout))
    assert list(table) == ["id", "J", "J_low", "J_high", "failure", "unlike"]
    assert np.corrcoef(table["J"], pool.values("J"))[0, 1] > 0.8
