import dataclasses

import numpy as np
import pytest

import downselect as ds
from downselect.strategies.acquisition import TopKProbability
from downselect.strategies.pareto import FrontProbability
from downselect.strategies.posterior import WORKS, Posterior, subjects

RESULTS, GRAPHS = 40, 440


def history_of(values, **changes):
    history = ds.History.of(np.arange(RESULTS), values, top_k=30)
    return dataclasses.replace(history, **{"free": np.arange(RESULTS, GRAPHS), **changes})


def test_the_probabilities_agree_with_drawing_the_whole_pool():
    random = np.random.default_rng(0)
    history = history_of(random.normal(size=RESULTS))
    mean, spread = random.normal(size=GRAPHS), np.full(GRAPHS, 0.6)
    acquired = TopKProbability()(0, history, {"value": Posterior(history, mean, spread)}, 5)
    draws = random.normal(mean, spread, (4000, GRAPHS))
    draws[:, :RESULTS] = history.target
    in_top = draws >= np.sort(draws)[:, [-history.top_k]]
    assert acquired.probability == pytest.approx(in_top.mean(axis=0)[RESULTS:], abs=0.04)
    assert acquired.rows.tolist() == (RESULTS + np.argsort(-mean[RESULTS:])[:5]).tolist()


def test_a_limit_is_read_in_the_metrics_own_units():
    history = history_of(np.geomspace(1, 1e6, RESULTS))
    posterior = Posterior(history, history.target[[20, 0, 39]], np.full(3, 0.3))
    chances = np.exp(posterior.log_within(np.arange(3), -np.inf, history.values[20, 0]))
    assert chances == pytest.approx([0.5, 1, 0], abs=1e-6)


def test_a_likely_failure_yields_to_a_slightly_worse_graph():
    history = history_of(np.arange(RESULTS), ok=np.arange(RESULTS) % 2 == 0)
    learned, spread = subjects(history), np.full(GRAPHS, 0.5)
    value, works = np.zeros(GRAPHS), np.full(GRAPHS, 2.0)
    value[[50, 60]], works[50] = [2.5, 2.0], 0.0
    posteriors = {
        "value": Posterior(learned["value"], value, spread),
        WORKS: Posterior(learned[WORKS], works, spread),
    }
    acquired = TopKProbability()(0, history, posteriors, 1)
    assert acquired.rows.tolist() == [60]
    assert acquired.probability[50 - RESULTS] == pytest.approx(0.5, abs=0.01)


def test_with_several_goals_it_picks_the_graphs_that_extend_the_front():
    values = np.random.default_rng(0).normal(size=(RESULTS, 2))
    history = history_of(values[:, 0])
    history = dataclasses.replace(history, values=values, names=("a", "b"), goals=("a", "b"))
    means = np.full((GRAPHS, 2), -3.0)
    means[[100, 200, 300]] = [[5, 0], [3.5, 3.5], [0, 5]]
    posteriors = {
        name: Posterior(history.about(name), means[:, column], np.full(GRAPHS, 0.1))
        for column, name in enumerate("ab")
    }
    acquired = FrontProbability()(0, history, posteriors, 3)
    assert sorted(acquired.rows) == [100, 200, 300]
    assert history.unevaluated[acquired.probability > 0.5].tolist() == [100, 200, 300]
