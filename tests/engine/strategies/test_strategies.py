import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.models.graphconv import GraphConv
from downselect.strategies import rules

QUICK = ds.Likeliest(ds.GaussianProcess())


@pytest.fixture
def answers(graphs, value):
    made = graphs(1000)
    mass = [sum(name == "a" for _, name in g.nodes(data="label")) + value(g) % 0.01 for g in made]
    return ds.Pool(made).with_values(J=list(map(value, made)), mass=mass, size=list(map(len, made)))


def recall(problem, **more):
    result = ds.search(problem, top_k=20, batch=10, **more)
    return Truth.of(problem, 20).recall(result.history.rows)[-1], result


def test_the_default_finds_the_best_and_knows_it(answers):
    found, result = recall(ds.Problem.replay(answers, {"J": "min"}), budget=400, until_recall=0.9)
    assert found >= 0.85 and result.spent < 300, "at random, 0.85 takes 850"
    assert result.recall.low <= found and result.recall.estimate >= 0.9
    chances = result.shortlist["probability"]
    assert chances.is_monotonic_decreasing and len(chances) == 1000 - result.spent
    assert chances.sum() == pytest.approx(20 * (1 - result.recall.estimate), abs=0.01)


def test_before_it_can_know_the_interval_is_wide(answers):
    _, result = recall(ds.Problem.replay(answers, {"J": "min"}), budget=5)
    assert result.recall.high - result.recall.low > 0.9


def test_choices_do_not_depend_on_the_budget_or_on_looking(answers, tmp_path):
    problem = ds.Problem.replay(answers, {"J": "min"})
    recall(problem, budget=23, path=tmp_path)
    resumed, unbroken = (recall(problem, budget=50, path=path)[1] for path in (tmp_path, None))
    assert resumed.evaluations["id"].equals(unbroken.evaluations["id"])


def test_it_learns_to_avoid_failures(answers):
    def evaluate(graph):
        return graph.graph if graph.degree[0] <= 2 else None

    assert 0.35 < np.mean([evaluate(graph) is None for graph in answers]) < 0.6
    marked = [graph.add_node(0, root=True) or graph for graph in answers]
    result = ds.search(ds.Problem(marked, evaluate, {"J": "min"}), budget=200, batch=20, top_k=50)
    assert (result.evaluations["status"][100:] == "failed").mean() < 0.1


@pytest.mark.parametrize("known", [[], ["mass"]])
def test_limits(answers, known):
    problem = ds.Problem.replay(answers, {"J": "max"}, limits={"mass": (None, 1.5)}, known=known)
    found, result = recall(problem, budget=150, strategy=QUICK)
    assert found >= 0.8 and result.top["mass"].max() <= 1.5
    assert (result.evaluations["mass"].max() > 1.5) != bool(known)


@pytest.mark.parametrize("other", ["mass", "size"])
def test_several_goals(answers, other):
    problem = ds.Problem.replay(answers, {"J": "max", other: "min"}, known=["size"])
    found, result = recall(problem, budget=150, strategy=QUICK)
    assert found >= 0.7 and result.top["layer"].iloc[0] == 1 and len(result.top) >= 20


def test_a_prior_on_another_pool_helps_and_a_reversed_one_is_seen_through(answers, graphs, value):
    problem = ds.Problem.replay(answers, {"J": "min"})
    found = {"none": recall(problem, budget=30, strategy=QUICK)[0]}
    for goal in ("min", "max"):
        earlier = ds.search(ds.Problem(graphs(seed=5), value, goal), budget=120, strategy="random")
        found[goal] = recall(problem, budget=30, strategy=QUICK, prior=earlier)[0]
    assert found["min"] > found["none"] and found["max"] >= found["none"]


def test_a_correction_changes_the_next_choice(answers):
    study = ds.Study(ds.Problem(answers, goal="min"), top_k=20, strategy=QUICK)
    told = {graph.graph["id"]: graph.graph["J"] for graph in study.ask(60)}
    study.tell_all(told)
    low = np.mean([graph.graph["J"] for graph in study.ask(10)])
    study.tell_all({id: -value for id, value in told.items()}, correct=True)
    assert np.mean([graph.graph["J"] for graph in study.ask(10)]) > low + 2


def test_any_kind_of_graph_can_be_searched():
    random, made = np.random.default_rng(0), [nx.Graph(), nx.empty_graph(3), nx.star_graph(300)]
    for index in range(40):
        graph = (nx.MultiGraph, nx.DiGraph)[index % 2]()
        graph.add_edges_from(random.integers(6, size=(9, 2)).tolist(), weight=random.random())
        graph.add_node("alone", position=random.random(2), kind=[None, "x", 3][index % 3])
        made.append(graph)
    result = ds.search(ds.Problem(made, nx.number_of_edges, "max"), budget=43, batch=15, top_k=1)
    assert result.top["id"].tolist() == ["2"] and result.recall == (1, 1, 1)


def test_graphs_with_no_attributes_or_edges_can_be_searched():
    result = ds.search(
        ds.Problem(map(nx.empty_graph, range(1, 61)), len, "max"), budget=20, batch=10, top_k=3
    )
    assert sorted(result.top["value"]) == [58, 59, 60]


def test_the_papers_loop(answers):
    paper = ds.Paper(iterations=2, least_known=150, model=GraphConv(150))
    problem = ds.Problem.replay(answers, {"J": "min"})
    result = ds.search(problem, budget=1000, strategy=paper)
    sets, values = result.sets, dict(zip(answers.ids, answers.values("J"), strict=True))
    assert result.rounds["proposed"].tolist()[:2] == [200, 50], "20%, then a top-up to 150"
    assert len(sets["Known 1 (1)"]) == 100 and len(sets["Known 1"]) == 75
    assert max(map(values.get, sets["Known 1"])) < min(map(values.get, sets["Known 0"]))
    second = {
        id for name in ("Known", "Predicted") for side in "01" for id in sets[f"{name} {side}"]
    }
    assert second == {*sets["Known 1 (1)"], *sets["Predicted 1 (1)"]}
    assert result.evaluations["id"][250:].tolist() == sets["Predicted 1"] and result.spent < 1000
    assert result.rounds["accuracy"].dropna().iloc[0] > 0.6


def test_the_rules_pick_what_they_say():
    history = ds.History.of(np.arange(3), np.arange(3.0))  # the bar is the median, 0
    samples = np.array([[3.0, 1, -1, 0.2], [2, 4, 1, 0.1], [1, 1, 0.3, 0.3]])
    scores = ds.Scores(samples.mean(axis=0), samples.std(axis=0), samples)
    scores = scores._replace(mean=scores.mean + np.array([0.1, 0, 0, 0]))
    picks = {
        rules.highest: [0, 1],
        rules.upper_bound(1.0): [1, 0],
        rules.least_sure: [2, 1],
        rules.most_disputed: [2, 0],
        rules.sampled: [0, 1],
    }
    for rule, expected in picks.items():
        assert rule(0, scores, None, history, 2).tolist() == expected


def test_a_diverse_batch_passes_over_a_twin():
    study = ds.Study(ds.Problem([nx.path_graph(5), nx.path_graph(5), nx.star_graph(4)], goal="min"))
    scores = ds.Scores(np.array([1.0, 0.99, 0.8]))
    assert rules.unlike(0, scores, study.pool, study.history(), 2).tolist() == [0, 2]
