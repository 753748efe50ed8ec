import os
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import downselect as ds


def search(graphs, evaluate, **more):
    more = {"budget": len(graphs), "strategy": "random", **more}
    return ds.search(ds.Problem(graphs, evaluate, "min"), **more)


def gone(pid):
    for _ in range(100):
        if not psutil.pid_exists(pid) or psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
            return True
        time.sleep(0.05)
    return False


def test_a_typo_stops_early_and_can_be_retried(graphs, tmp_path):
    with pytest.raises(ds.Stopped, match="NameError") as stop:
        search(graphs(), lambda graph: lenn(graph), path=tmp_path)  # noqa: F821
    assert len(stop.value.result.evaluations) == 10 and "lenn(graph)" in stop.value.details
    assert stop.value.result.spent == 0
    result = search(graphs(), len, path=tmp_path, budget=30)
    assert result.evaluations["status"].tolist() == ["ok"] * 30


def test_results_survive_a_strategy_that_breaks(graphs):
    class Breaks:
        def propose(self, key, state, pool, history, count):
            return ds.Proposal(history.free[: count // (8 - len(history))])

    with pytest.raises(ZeroDivisionError) as error:
        search(graphs(), len, strategy=Breaks(), batch=64)
    assert len(error.value.result.evaluations) == 8


def test_an_unknown_metric_is_named(graphs):
    with pytest.raises(ds.Stopped, match="no metric 'value'; it has: J"):
        search(graphs(5), lambda graph: {"J": 1.0})


@pytest.mark.parametrize(("error", "more"), [(ds.Failed, {}), (ValueError, {"keep_going": True})])
def test_a_pool_that_nearly_always_fails_is_searchable(graphs, error, more):
    def evaluate(graph):
        if int(graph.graph["id"][1:]) % 20:
            raise error("no")
        return 1.0

    assert len(search(graphs(400), evaluate, **more).top) == 20


def test_evaluate_may_wreck_its_graph(graphs):
    result = search(graphs(9), lambda graph: graph.clear() or 1.0)
    assert len(result.top) == 9 and all(len(graph) for graph in result.pool)


def test_workers_run_closures_and_survive_crashes_and_hangs(graphs, tmp_path):
    def evaluate(graph):
        id = graph.graph["id"]
        if id == "g1" or (id == "g2" and not (tmp_path / "once").exists()):
            (tmp_path / ("once" if id == "g2" else "always")).touch()
            os.kill(os.getpid(), 9)
        if id == "g3":
            subprocess.run(["sh", "-c", f"sleep 600 & echo $! > {tmp_path}/orphan"], check=True)
            time.sleep(600)
        return {"value": 1.0, "pid": os.getpid()}

    table = search(graphs(12), evaluate, workers=2, timeout=2).evaluations.set_index("id")
    assert "crashed" in table.loc["g1", "reason"] and "timed out" in table.loc["g3", "reason"]
    assert sorted(table.index[table["status"] != "ok"]) == ["g1", "g3"]
    assert gone(int((tmp_path / "orphan").read_text()))
    assert os.getpid() not in set(table["pid"]) and all(
        map(gone, table["pid"].dropna().astype(int))
    )


def test_no_worker_waits_for_a_slow_graph_or_for_a_refit(graphs):
    done, progressed, overlapped = [], threading.Event(), []

    def evaluate(graph):
        if not done:
            done.append(None)
            assert progressed.wait(60), "the others waited for this one"
        time.sleep(0.01)
        done.append(graph)
        if len(done) > 30:
            progressed.set()
        return 1.0

    class Slow:
        def propose(self, key, state, pool, history, count):
            before = len(done)
            time.sleep(0.1)
            overlapped.append(len(done) > before)
            return ds.Proposal(history.free[:count])

    with ThreadPoolExecutor(3) as executor:
        result = search(
            graphs(60), evaluate, executor=executor, batch=5, budget=50, strategy=Slow()
        )
    assert result.evaluations["status"].tolist() == ["ok"] * 50 and any(overlapped)


def test_a_result_that_is_told_during_a_run_is_not_paid_for_or_overwritten(graphs, tmp_path):
    paid, told = [], []

    def evaluate(graph):
        paid.append(graph.graph["id"])
        if not told:
            study = ds.Study.open(tmp_path)
            told.extend([study.pending[0], study.pending[-1]])  # running, and not yet started
            study.tell_all(dict.fromkeys(told, 123.0))
        return 1.0

    result = search(graphs(), evaluate, budget=4, batch=4, path=tmp_path)
    assert [result.outcome(id) for id in told] == [{"value": 123.0}] * 2 and told[1] not in paid
    assert result.attempts.query("verdict == 'spare'")["id"].tolist() == [told[0]]


def test_a_second_run_on_one_study_is_refused(graphs, tmp_path):
    def evaluate(graph):
        with pytest.raises(ds.DownselectError, match="Another run"):
            search(graphs(3), len, path=tmp_path)
        return 1.0

    assert search(graphs(3), evaluate, path=tmp_path, budget=1).spent == 1


@pytest.mark.parametrize(
    "bad",
    [
        {"budget": None},
        {"batch": 0},
        {"top_k": 0},
        {"timeout": -1},
        {"budget": np.nan},
        {"until_recall": 0.9},
    ],
)
def test_bad_arguments_are_named(graphs, bad):
    with pytest.raises(ds.InputError, match=next(iter(bad))):
        search(graphs(3), len, **bad)
