import dataclasses

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.strategies.exploring import with_explorers
from downselect.strategies.posterior import WORKS, Posterior


def two_families():
    """300 chains of steel, and 20 stars of foam. The stars are the best, but none has a result."""
    random, made = np.random.default_rng(0), []
    for foam in [False] * 300 + [True] * 20:
        graph = nx.star_graph(7) if foam else nx.path_graph(8)
        labels = random.choice(["foam", "gel"] if foam else ["hard", "soft"], 8)
        nx.set_node_attributes(graph, dict(enumerate(labels.tolist())), "label")
        graph.graph["J"] = 20 * foam + np.sum(labels == "hard") + random.random() / 10
        made.append(graph)
    return ds.Pool(made)


def test_exploring_finds_a_family_that_following_the_predictions_misses():
    pool, found = two_families(), {}
    values = pool.values("J")
    for explores in (False, True):
        strategy = ds.Likeliest(ds.GaussianProcess(), explores=explores)
        study = ds.Study(ds.Problem.replay(pool, {"J": "max"}), top_k=10, strategy=strategy)
        study.tell_all(zip(pool.ids[:40], values[:40], strict=True))
        for _ in range(6):
            study.tell_all((graph.graph["id"], graph.graph["J"]) for graph in study.ask(10))
        found[explores] = np.sum(study.history().rows >= 300)
    assert found[False] == 0 and found[True] >= 10


HISTORY = dataclasses.replace(ds.History.of(np.arange(2), np.arange(2)), free=np.arange(2, 1000))
SPREADS = {"value": Posterior(HISTORY, np.zeros(1000), np.linspace(0.5, 1, 1000))}


def explorers(size, recall, posteriors=SPREADS, batches=400):
    batch, found = np.arange(2, 2 + size), []
    for key in range(batches):
        rows = with_explorers(key, HISTORY, posteriors, batch, recall)
        kept = np.isin(rows, batch).sum()
        assert len(set(rows)) == size and (rows[:kept] == batch[:kept]).all()
        found += rows[kept:].tolist()
    return np.array(found)


def test_the_share_rises_with_the_recall_whatever_the_batchs_size():
    nearly_done = explorers(50, 1.0)
    assert 0 < len(explorers(50, 0.0)) < len(nearly_done) / 2 and nearly_done.min() > 800
    assert 50 * len(explorers(1, 1.0)) == pytest.approx(len(nearly_done), rel=0.35)


def test_explorers_pass_over_the_next_in_line_and_mostly_go_to_those_that_could_be_good():
    history = dataclasses.replace(
        ds.History.of(np.arange(200), np.arange(200)), free=np.arange(200, 1200)
    )
    # From row 200: the next in line, the hopeful, the poor, and the poor but little known.
    mean = np.repeat([0, 2, 1, -2, -2], [200, 110, 90, 700, 100])
    spread = np.repeat([1, 2], [1100, 100])
    posteriors = {"value": Posterior(history, mean, spread)}
    batches = [
        with_explorers(key, history, posteriors, np.arange(200, 210), 1) for key in range(200)
    ]
    kinds = np.digitize(np.array(batches)[:, -3:], [310, 400, 1100])
    assert np.bincount(kinds.ravel()) / kinds.size == pytest.approx([0, 2 / 3, 0, 1 / 3], abs=0.06)


def test_a_graph_with_a_cheap_result_is_no_explorer():
    screened = {"value": SPREADS["value"]._replace(measured=np.arange(900, 1000))}
    assert explorers(50, 1.0, screened, batches=10).max() < 900


def test_explorers_keep_away_from_designs_that_fail():
    works = Posterior(HISTORY, np.where(np.arange(1000) < 600, 3.0, -3.0), np.ones(1000))
    found = explorers(50, 1.0, SPREADS | {WORKS: works}, batches=10)
    assert found.min() > 400 and found.max() < 600
