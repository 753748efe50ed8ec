import dataclasses
from types import SimpleNamespace

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.base import ranking
from downselect.strategies.acquisition import TopKProbability
from downselect.strategies.pareto import FrontProbability
from downselect.strategies.posterior import Posterior
from downselect.study.proposals import stored_outlook

SIZE, TOP_K, BATCH = 3000, 50, 25


class Blurred:
    """A model that sees each metric through a fixed error, and is scaled to its results."""

    def __init__(self, **seen):
        self.seen = seen

    def score(self, key, state, pool, history, rows):
        seen = self.seen[history.subject]
        line = np.polyfit(seen[history.rows], history.target, 2)
        return ds.Scores(np.polyval(line, seen[rows].clip(min=0)), np.full(len(rows), 0.5))


@pytest.fixture(scope="module")
def blank():
    return ds.Pool([nx.empty_graph(1)] * SIZE)


def search(pool, seed, error=0.4, rounded=None, goals=("J",), limits=None, **more):
    """Search until a stop at 0.9. Gives each round beside its true recall."""
    random = np.random.default_rng(seed)
    values = {name: random.normal(size=SIZE) for name in ("J", "K")}
    seen = {name: each + error * random.normal(size=SIZE) for name, each in values.items()}
    if rounded:
        values["J"] = np.round(values["J"] / rounded) * rounded
    problem = ds.Problem.replay(
        pool.with_values(**values), dict.fromkeys(goals, "max"), limits=limits
    )
    more = {"budget": 1000, "until_recall": 0.9} | more
    strategy = ds.Likeliest(Blurred(**seen))
    result = ds.search(problem, top_k=TOP_K, batch=BATCH, seed=seed, strategy=strategy, **more)
    true = Truth.of(problem, TOP_K, more.get("tolerance", 0)).recall(result.history.rows)
    rounds = result.rounds.assign(true=np.append(0, true)[result.rounds["known"]])
    return SimpleNamespace(result=result, rounds=rounds, true=true)


def test_the_interval_and_the_forecast_hold_and_most_stops_are_safe(blank):
    held, foreseen, at_stop = [], [], []
    for seed, more in enumerate([{"error": 0.4}, {"error": 0.6}, {"error": 0.8}, {"rounded": 0.5}]):
        run = search(blank, seed, **more)
        judged = run.rounds[run.rounds["true"].between(0.3, 0.95)]
        held += judged["true"].between(judged["recall_low"], judged["recall_high"]).tolist()
        if run.true[-1] >= 0.9:
            before = judged[judged["true"] < 0.9]
            left = np.argmax(run.true >= 0.9) + 1 - before["known"]
            foreseen += left.between(before["needed_low"], before["needed_high"]).tolist()
        assert run.result.recall.reaches(0.9)
        at_stop.append(run.true[-1])
    assert np.mean(held) >= 0.8 and np.mean(foreseen) >= 0.8
    assert min(at_stop) >= 0.8 and np.median(at_stop) >= 0.9


@pytest.mark.parametrize("error", [1.5, 100])
def test_a_model_that_knows_little_or_nothing_claims_no_more(blank, error):
    held = []
    for seed in range(2):
        run = search(blank, seed, error=error, budget=500)
        rounds = run.rounds[run.rounds["true"] >= 0.1]
        held += rounds["true"].between(rounds["recall_low"], rounds["recall_high"]).tolist()
        assert not run.result.recall.reaches(0.9)
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize(
    "more", [{"limits": {"K": (0.5, None)}}, {"goals": ("J", "K"), "budget": 300}]
)
def test_limits_and_several_goals_get_a_safe_stop(blank, more):
    run = search(blank, 0, error=0.3, **more)
    assert run.result.recall.reaches(0.9) and run.true[-1] >= 0.85


def test_a_tolerance_stops_sooner_and_safely(blank):
    strict, tolerant = (search(blank, 1, error=0.6, tolerance=each) for each in (0, 0.6))
    assert tolerant.result.spent <= 0.7 * strict.result.spent and tolerant.true[-1] >= 0.85


def test_a_tolerance_beyond_all_differences_stops_at_the_first_estimate(blank):
    assert search(blank, 1, tolerance=1e6).result.spent <= 3 * BATCH


def test_near_ties_fill_only_the_places_of_near_ties():
    pool = ds.Pool([nx.empty_graph(1)] * 6).with_values(J=[9, 5.1, 5, 4.9, 4.95, 1])
    problem, rows = ds.Problem.replay(pool, {"J": "max"}), np.array([5, 4, 3, 2, 0])
    assert (3 * Truth.of(problem, 3).recall(rows)).tolist() == [0, 0, 0, 1, 2]
    assert (3 * Truth.of(problem, 3, 0.2).recall(rows)).tolist() == [0, 1, 2, 2, 3]


@pytest.mark.parametrize("acquisition", [TopKProbability(), FrontProbability()])
def test_a_graph_that_can_only_just_win_is_not_worth_chasing(acquisition):
    values = np.arange(40.0)
    history = dataclasses.replace(ds.History.of(np.arange(40), values, 20), free=np.array([40, 41]))
    mean = ranking.to_scores(np.append(values, [24, 37]), values, history.target)
    goal = Posterior(history, mean, np.full(42, 0.01))
    strict, tolerant = (
        acquisition(0, dataclasses.replace(history, tolerance=each), {"value": goal}, 1).probability
        for each in ({}, {"value": 10.0})
    )
    assert strict.min() > 0.9 and tolerant[0] < 0.01 and tolerant[1] > 0.9


def test_the_forecast_is_stored_with_the_outlook(blank):
    outlook = stored_outlook(search(blank, 2, budget=75).result.study.store)
    needed = outlook.needed_for(0.9)
    assert outlook.needed_for(0.05).high == 0 < needed.estimate < outlook.needed_for(0.99).estimate
    assert outlook.needed_for(0.9, since=5).high == needed.high - 5
    assert outlook.needed_for(0.999) is None


def test_imported_results_of_one_family_do_not_make_the_search_sure():
    random, made = np.random.default_rng(0), []
    for seed in range(400):
        graph, share = nx.gnm_random_graph(8, 11, seed=seed), random.random()
        labels = np.where(random.random(8) < share, "A", "B")
        nx.set_node_attributes(graph, dict(enumerate(labels.tolist())), "label")
        count = int(np.sum(labels == "A"))
        graph.graph |= {"count": count, "J": abs(count - 4) + random.random() / 2}
        made.append(graph)
    problem = ds.Problem.replay(made, {"J": "max"})
    study = ds.Study(problem, top_k=20, strategy=ds.Likeliest(ds.GaussianProcess()))
    leaning = [(id, each.graph["J"]) for id, each in enumerate(made) if each.graph["count"] >= 4]
    study.tell_all(leaning[:20])
    for _ in range(8):
        study.tell_all((graph.graph["id"], graph.graph["J"]) for graph in study.ask(20))
        recall, true = study.result().recall, Truth.of(problem, 20).recall(study.history().rows)[-1]
        assert true >= 0.85 or not recall.reaches(0.9)
    assert true >= recall.low > 0.5
