from collections import Counter

import networkx as nx
import numpy as np
import pytest
from sklearn import metrics

import downselect as ds
from downselect.analysis.measures import Truth


def truth(goal, top_k, **values):
    pool = ds.Pool([nx.Graph()] * len(values["a"])).with_values(**values)
    return Truth.of(ds.Problem.replay(pool, goal), top_k)


def test_ties_fill_only_the_places_that_ties_hold():
    measure = truth({"a": "min"}, 3, a=[1.0, 2.0, 3.0, 3.0, 3.0, 9.0])
    assert list(measure.recall(np.array([2, 3, 5, 0, 4, 1])) * 3) == [1, 1, 1, 2, 2, 3]
    assert measure.cost(np.array([2, 3, 5, 0, 4, 1])) == 6 and np.isnan(measure.cost(np.array([0])))


def test_a_front_counts_distinct_points():
    measure = truth({"a": "min", "b": "max"}, 9, a=[1.0, 1.0, 2.0, 2.0], b=[1.0, 1.0, 5.0, 4.0])
    assert list(measure.recall(np.array([0, 1, 3, 2]))) == [0.5, 0.5, 0.5, 1]


class InOrder:
    calls = 0

    def __init__(self, step):
        self.step = step

    def propose(self, key, state, pool, history, count):
        InOrder.calls += 1
        return ds.Proposal(history.free[:: self.step][:count])


def test_the_table_has_the_costs_and_paired_ratios():
    pool = ds.Pool([nx.Graph()] * 40).with_values(a=np.arange(40.0))
    strategies = {"up": InOrder(1), "down": InOrder(-1)}
    comparison = ds.compare(
        ds.Problem.replay(pool, {"a": "min"}), strategies, budget=40, top_k=10, seeds=2
    )
    table = comparison.table.set_index("strategy")
    assert list(table["cost"]) == [9, 39] and table.loc["down", "cost_ratio"] == pytest.approx(
        39 / 9
    )
    assert len(comparison.plot().axes[0].get_legend().texts) == 2


def test_a_live_graph_is_paid_for_once_and_finished_runs_are_kept(graphs, tmp_path):
    paid = Counter()
    problem = ds.Problem(graphs(40), lambda g: paid.update([g.graph["id"]]) or len(g), "max")
    settings = {"budget": 25, "seeds": 3, "top_k": 5, "path": tmp_path}
    first = ds.compare(problem, ["random", InOrder(1)], **settings)
    InOrder.calls = 0
    assert ds.compare(problem, ["random", InOrder(1)], **settings).steps.equals(first.steps)
    assert InOrder.calls == 0 and not first.exact
    assert not ds.compare(problem, ["random", InOrder(-1)], **settings).steps.equals(first.steps)
    assert set(paid.values()) == {1}


@pytest.mark.parametrize("seed", range(3))
def test_classifier_measures_agree_with_scikit_learn(seed):
    predicted, actual = np.random.default_rng(seed).random((2, 50)) < 0.4
    confusion = ds.Confusion.of(predicted, actual)
    for name in ("accuracy", "precision", "recall", "f1"):
        assert getattr(confusion, name) == pytest.approx(
            getattr(metrics, f"{name}_score")(actual, predicted)
        )
    assert confusion.mcc == pytest.approx(metrics.matthews_corrcoef(actual, predicted))
    assert confusion.total_set_accuracy(50) == pytest.approx(
        ((predicted == actual).sum() + 50) / 100
    )
