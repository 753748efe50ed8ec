import os
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import optax
import pytest
from scipy import stats
from sklearn import linear_model, metrics

import downselect as ds
from downselect.analysis.comparison import interval
from downselect.analysis.measures import Truth
from downselect.strategies import rules
from downselect.workflows import cache
from downselect.workflows.cache_keys import strategy_key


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


def test_a_graph_beyond_a_limit_or_without_a_metric_is_not_among_the_best():
    values = {"a": [1.0, 2.0, 3.0, 4.0, 5.0], "b": [9.0, np.nan, 2.0, 1.0, 1.0]}
    pool = ds.Pool([nx.Graph()] * 5).with_values(**values)
    problem = ds.Problem.replay(pool, {"a": "min"}, limits={"a": (None, 4), "b": (None, 2)})
    assert list(Truth.of(problem, 100).recall(np.arange(5))) == [0, 0, 0.5, 1, 1]


def test_the_interval_is_students():
    values = np.array([3.0, 9.0, 4.0, 7.0])
    mean, half = interval(values)
    expected = stats.ttest_1samp(values, 0).confidence_interval(0.95)
    assert (mean - half, mean + half) == pytest.approx(tuple(expected))


@pytest.mark.parametrize("seeds", [[], [1, 1], [-1], 0])
def test_unusable_seeds_are_refused(graphs, seeds):
    with pytest.raises(ds.InputError, match="seed"):
        ds.compare(ds.Problem(graphs(9), len, "max"), "random", budget=5, seeds=seeds)


def compared(problem, folder, strategy=None, **settings):
    """The comparison, and whether its search had to be run."""
    InOrder.calls = 0
    settings = {"budget": 10, "seeds": 1, "top_k": 5, "path": folder} | settings
    comparison = ds.compare(problem, [strategy or InOrder(1)], **settings)
    return comparison, InOrder.calls > 0


def logging(paid, factor=1):
    return lambda graph: paid.update([graph.graph["id"]]) or factor * len(graph)


def test_a_live_graph_is_paid_for_once_and_finished_runs_are_kept(graphs, tmp_path):
    paid = Counter()
    problem = ds.Problem(graphs(40), logging(paid), "max")
    first, searched = compared(problem, tmp_path, seeds=3, budget=25)
    assert searched and not first.exact
    again, searched = compared(problem, tmp_path, seeds=3, budget=25)
    assert not searched and again.by_seed.equals(first.by_seed) and again.steps.equals(first.steps)
    other, searched = compared(problem, tmp_path, InOrder(-1), budget=25)
    assert searched and other.steps["id"][0] == "g39"
    assert len(paid) == 40 and set(paid.values()) == {1}


def test_an_interrupted_comparison_pays_only_for_the_rest(graphs, tmp_path):
    paid = []

    def evaluate(graph):
        paid.append(graph.graph["id"])
        if len(paid) == 4:
            raise KeyboardInterrupt
        return len(graph)

    problem = ds.Problem(graphs(20), evaluate, "max")
    with pytest.raises(KeyboardInterrupt):
        compared(problem, tmp_path)
    compared(problem, tmp_path)
    assert paid == [f"g{number}" for number in (0, 1, 2, 3, 3, 4, 5, 6, 7, 8, 9)]


def test_another_evaluator_or_version_gets_no_old_values_and_deletes_none(graphs, tmp_path):
    sizes = [len(graph) for graph in graphs(10)]
    for factor, version, evaluations in [(1, None, 10), (2, None, 10), (1, "b", 10), (1, None, 0)]:
        paid = Counter()
        problem = ds.Problem(graphs(20), logging(paid, factor), "max", version=version)
        comparison, _ = compared(problem, tmp_path)
        assert list(comparison.steps["value"]) == [factor * size for size in sizes]
        assert len(paid) == evaluations


def test_a_changed_pool_or_goal_pays_only_for_the_graphs_that_changed(graphs, tmp_path):
    paid, made = [], graphs(20)

    def evaluate(graph):
        paid.append(graph.graph["id"])
        return None if graph.graph["id"] == "g5" else len(graph)

    compared(ds.Problem(made[:15], evaluate, "max"), tmp_path)
    made[3].add_node("more")
    comparison, searched = compared(ds.Problem(made, evaluate, "min"), tmp_path)
    assert searched and paid[10:] == ["g3"]
    assert comparison.steps["value"][3] == len(made[3]) and np.isnan(comparison.steps["value"][5])


def test_all_that_a_run_used_is_in_its_key(graphs, tmp_path, monkeypatch):
    pool = ds.Pool(graphs(20)).with_values(value=np.arange(20.0))
    turned = pool.with_values(value=-np.arange(20.0))
    replayed, live = ds.Problem.replay(pool, "min"), ds.Problem(pool, len, "min")
    cases = [
        (replayed, {}),
        (replayed.but(graphs=turned), {}),
        (replayed.but(graphs=pool.subset(pool.ids[::-1])), {}),
        (replayed.but(limits={"value": (3, None)}), {}),
        (replayed, {"seeds": [7]}),
        (replayed, {"batch": 3}),
        (replayed, {"top_k": 4}),
        (replayed, {"stop_at": 0.5}),
        (replayed, {"prior": ds.Prior(pool, np.arange(20.0))}),
        (replayed, {"prior": ds.Prior(pool, np.arange(20.0) ** 2)}),
        (live, {"answers": pool, "stop_at": 0.5}),
        (live, {"answers": turned, "stop_at": 0.5}),
    ]
    monkeypatch.setattr(ds.Comparison, "save", lambda *_: None)  # drawing takes most of the time
    for expected in (True, False):
        searched = [compared(problem, tmp_path, **settings)[1] for problem, settings in cases]
        assert searched == [expected] * len(cases)
    upgraded = cache.library_versions() | {"numpy": "99"}
    assert cache.library_versions()["numpy"] == np.__version__
    monkeypatch.setattr(cache, "library_versions", lambda: upgraded)
    assert compared(replayed, tmp_path)[1]


@pytest.mark.parametrize(
    "make",
    [
        InOrder,
        lambda number: InOrder(linear_model.Ridge(alpha=number)),
        lambda number: InOrder(optax.adam(number)),
        lambda number: ds.Guided(ds.GaussianProcess(most=number)),
        lambda number: ds.Guided(ds.GaussianProcess(), rules.upper_bound(number)),
    ],
)
def test_a_strategys_key_follows_its_settings(make):
    assert strategy_key(make(1)) == strategy_key(make(1)) != strategy_key(make(2))


def test_a_strategy_that_cannot_be_described_is_never_taken_for_another():
    strategy = InOrder(step for step in (1, 2))
    assert strategy_key(strategy) != strategy_key(strategy)


@pytest.mark.parametrize(
    "damage",
    [
        lambda text: text[: len(text) // 2],
        lambda text: "[]",
        lambda text: text.replace('"cpu_seconds":', '"cpu_seconds":-'),
    ],
)
def test_a_damaged_run_is_repeated(graphs, tmp_path, damage):
    problem = ds.Problem(graphs(20), len, "max")
    first, _ = compared(problem, tmp_path)
    (entry,) = tmp_path.glob("runs/*")
    entry.write_text(damage(entry.read_text()))
    again, searched = compared(problem, tmp_path)
    assert searched and again.steps.equals(first.steps)
    assert not compared(problem, tmp_path)[1]


def test_the_files_of_a_command_count_but_their_comments_do_not(graphs, tmp_path):
    script, data, log = (tmp_path / name for name in ("simulate.sh", "data.txt", "log"))
    problem = ds.Problem(graphs(9), goal="max")
    for comment, number, evaluations in [("one", 5, 2), ("two", 5, 2), ("two", 7, 4)]:
        script.write_text(f"# {comment}\necho >> {log}\ncat $1\n")
        data.write_text(str(number))
        command = ds.Command(["sh", script, data])
        comparison, _ = compared(problem.but(evaluate=command), tmp_path / "out", budget=2)
        assert set(comparison.steps["value"]) == {number}
        assert len(log.read_text()) == evaluations


SCRIPT = """
import networkx as nx
import downselect as ds

def evaluate(graph):
    print("evaluated")
    return len(graph)

class First:
    def propose(self, key, state, pool, history, count):
        print("searched")
        return ds.Proposal(history.free[:count])

problem = ds.Problem(map(nx.path_graph, range(1, 9)), evaluate, "max")
ds.Comparison.save = lambda *_: None
ds.compare(problem, [First()], budget=2, seeds=1, path="out")
"""


def test_edits_between_processes_repeat_just_what_they_touch(tmp_path):
    shutil.copytree(Path(ds.__file__).parent, tmp_path / "downselect")
    script, engine = tmp_path / "script.py", tmp_path / "downselect/base/errors.py"
    script.write_text(SCRIPT)

    def after(file, old, new):
        assert old in file.read_text()
        file.write_text(file.read_text().replace(old, new, 1))
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, script]
        return set(subprocess.check_output(command, cwd=tmp_path, env=environment).split())

    assert after(script, "", "") == {b"searched", b"evaluated"}
    engine.write_text("# A remark.\n" + engine.read_text())
    assert after(script, "def evaluate(graph):", "def evaluate(graph):\n    # A remark.") == set()
    assert after(engine, "\nclass ", "\nNEW = 1\nclass ") == {b"searched"}
    assert after(script, "free[:count]", "free[0:count]") == {b"searched"}
    assert after(script, "len(graph)", "-len(graph)") == {b"searched", b"evaluated"}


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


def test_failures_that_are_looked_up_are_not_taken_for_a_broken_worker(graphs, caplog):
    def evaluate(graph):
        return None if int(graph.graph["id"][1:]) % 5 < 2 else len(graph)

    problem = ds.Problem(graphs(200), evaluate, "max")
    comparison = ds.compare(problem, ["random"], seeds=3, budget=150, top_k=5)
    assert [len(run.rows) for run in comparison.runs] == [150] * 3
    assert "keeps failing" not in caplog.text
