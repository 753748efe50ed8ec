"""Whose fault a failure is. The simulators here know the truth, and the tables must match it."""

import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.execution.plan import Plan
from downselect.execution.runner import run

POOL = ds.Pool(nx.path_graph(2) for _ in range(1000))


def is_bad(graph, share=0.4):
    return int(graph.graph["id"]) * 7919 % 1000 < 1000 * share


class Simulator:
    """Does `when_down` on the calls in `down`, and `when_bad` on a `share` of the designs."""

    def __init__(self, down=(), when_down=None, share=0.0, when_bad=None):
        self.down, self.when_down, self.share, self.when_bad = down, when_down, share, when_bad
        self.calls = 0

    def __call__(self, graph):
        self.calls += 1
        if self.calls in self.down:
            return self._act(self.when_down)
        if is_bad(graph, self.share):
            return self._act(self.when_bad or ValueError(f"diverged at step {self.calls}"))
        return float(graph.graph["id"])

    def _act(self, what):
        if isinstance(what, Exception):
            raise what
        return what


def search(simulator, budget=60, **more):
    more = {"strategy": "random", "batch": 20, "patience": 5, **more}
    return ds.search(ds.Problem(POOL, simulator, "min"), budget=budget, **more)


def assert_true(result, share=0.0):
    table = result.evaluations
    expected = ["failed" if is_bad(POOL[id], share) else "ok" for id in table["id"]]
    assert table["status"].tolist() == expected and len(result.history) == len(table)


OUTAGES = [
    ConnectionError("licence server down"),
    RuntimeError("could not check out feature 12"),
    subprocess.CalledProcessError(1, "solver", stderr=b"FLEXlm error -15"),
    ds.Retry("busy"),
    {},
]


@pytest.mark.parametrize("error", [*OUTAGES, ds.Failed("no licence"), np.nan, None], ids=repr)
def test_a_long_outage_is_refunded_and_stops_the_run(error, tmp_path):
    simulator = Simulator(range(6, 10**6), error)
    with pytest.raises(ds.Stopped, match=r"(?s)machine has been failing.*resumes") as stop:
        search(simulator, patience=0.2, path=tmp_path)
    assert stop.value.result.spent == 5 and len(stop.value.result.evaluations) == 5
    simulator.down = ()
    resumed = search(simulator, path=tmp_path)
    assert resumed.history.rows.tolist() == search(Simulator()).history.rows.tolist()
    assert_true(resumed)


@pytest.mark.parametrize("error", OUTAGES, ids=repr)
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_a_short_outage_of_any_length_at_any_time_needs_nobody(error, share):
    calm = search(Simulator(share=share), budget=40).history.rows.tolist()
    for first, length in [(5, 1), (9, 2), (12, 4), (19, 5), (20, 3), (25, 12), (39, 2), (40, 9)]:
        result = search(Simulator(range(first, first + length), error, share), budget=40)
        assert_true(result, share)
        assert result.history.rows.tolist() == calm and result.spent == 40


@pytest.mark.parametrize("error", [ConnectionError("down"), ds.Retry("busy")], ids=repr)
@pytest.mark.parametrize("budget", [2, 30])
def test_an_outage_before_the_first_result_is_waited_out(error, budget):
    result = search(Simulator(range(1, 15), error), budget)
    assert_true(result)
    assert result.spent == budget


def test_an_outage_that_looks_just_like_a_bad_design_is_caught_by_its_streak():
    same = RuntimeError("solver failed")
    result = search(Simulator(range(70, 95), same, 0.4, same), budget=150)
    assert_true(result, 0.4)
    assert "machine's fault" in set(result.attempts["verdict"])


@pytest.mark.parametrize("seed", range(3))
def test_a_flaky_machine_is_never_taken_for_bad_designs(seed):
    down = set(np.flatnonzero(np.random.default_rng(seed).random(9000) < 0.05).tolist())
    assert_true(search(Simulator(down, OSError("stale handle"), 0.3), 400, seed=seed), 0.3)


@pytest.mark.parametrize("seed", range(3))
def test_with_several_workers_too(seed):
    simulator = Simulator({*range(30, 50), 90, 91, 140}, RuntimeError("no licence"), 0.4)
    with ThreadPoolExecutor(6) as executor:
        result = search(simulator, 200, seed=seed, executor=executor)
    assert_true(result, 0.4)
    assert result.spent == 200


@pytest.mark.parametrize(
    "error", [None, ds.Failed("buckles"), FileNotFoundError("no output"), OSError("bad mesh")]
)
@pytest.mark.parametrize("share", [0.0, 0.4])
def test_controls_cost_under_two_percent_and_are_shown(error, share):
    simulator = Simulator(share=share, when_bad=error)
    result = search(simulator, budget=600, batch=50)
    assert_true(result, share)
    assert simulator.calls - 600 == len(result.controls) < (12 if share else 1)
    assert ("Not charged" in result.facts()) == bool(len(result.controls))


def test_a_long_streak_of_bad_designs_is_learned_and_passed():
    problem = ds.Problem(POOL, lambda g: 1 / (not 20 <= int(g.graph["id"]) < 120), "min")
    study = ds.Study(problem, strategy="random")
    study.enqueue(map(str, range(140)))
    run(study, Plan(140))
    result = study.result()
    assert (result.evaluations["status"] == "failed").sum() == 100 and len(result.controls) < 12


def test_a_graph_that_always_asks_for_another_try_is_left_as_an_error():
    tries = []

    def evaluate(graph):
        if graph.graph["id"] != "3":
            return 1.0
        tries.append(1)
        raise ds.Retry("its mesh file is locked")

    problem = ds.Problem([nx.Graph()] * 8, evaluate, "min")
    result = ds.search(problem, budget=8, top_k=2, strategy="random")
    errors = result.evaluations.query("status == 'error'")
    assert errors[["id", "fault"]].to_numpy().tolist() == [["3", "machine"]] and len(tries) == 4
    assert result.spent == 7 and result.shortlist["id"].tolist() == ["3"]


def test_graphs_that_work_at_the_second_try_all_do():
    seen = set()

    def evaluate(graph):
        if graph.graph["id"] not in seen:
            seen.add(graph.graph["id"])
            raise ds.Retry("cold start")
        return 1.0

    assert search(evaluate, 30).evaluations["status"].tolist() == ["ok"] * 30


def test_an_imported_result_does_not_disarm_the_guard_at_the_start(tmp_path):
    simulator = Simulator(range(10**6), NameError("lenn"))
    ds.Study(ds.Problem(POOL, simulator, "min"), strategy="random", path=tmp_path).tell("0", 1.0)
    with pytest.raises(ds.Stopped, match="All 10 evaluations") as stop:
        search(simulator, path=tmp_path)
    assert simulator.calls == 10 and stop.value.result.spent == 0


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM, signal.SIGSEGV])
def test_a_simulator_that_is_killed_once_is_run_again(tmp_path, number):
    script = f"echo >> {tmp_path}/calls; [ $(wc -l < {tmp_path}/calls) = 3 ] && kill -{number} $$"
    result = search(ds.Command(["sh", "-c", f"{script}; echo 1"]), budget=5)
    assert result.evaluations["status"].tolist() == ["ok"] * 5
    assert result.attempts["reason"][2] == f"ended by {signal.Signals(number).name}"


def test_a_design_that_always_runs_out_of_memory_is_bad_but_a_signal_never_is():
    def evaluate(graph):
        if number := {"2": signal.SIGKILL, "4": signal.SIGTERM}.get(graph.graph["id"]):
            subprocess.run(["sh", "-c", f"kill -{number} $$"], check=True)
        return os.getpid()

    result = ds.search(ds.Problem([nx.Graph()] * 6, evaluate, "min"), budget=6, strategy="random")
    statuses = result.evaluations.set_index("id")["status"]
    assert statuses[statuses != "ok"].to_dict() == {"2": "failed", "4": "error"}


def test_a_comparison_keeps_no_failure_of_the_machine():
    simulator = Simulator(range(45, 52), RuntimeError("no licence"), 0.4)
    problem = ds.Problem(POOL.subset(POOL.ids[:60]), simulator, "min")
    comparison = ds.compare(problem, ["random"], budget=40, top_k=5, seeds=3)
    bad = [is_bad(POOL[id]) for id in comparison.steps["id"]]
    assert comparison.steps["value"].isna().tolist() == bad and simulator.calls < 80


@pytest.mark.parametrize("from_call", [0, 40])
@pytest.mark.parametrize("error", [OSError("No space left"), RuntimeError("no GPU")], ids=repr)
def test_one_broken_worker_makes_no_design_bad(error, from_call):
    simulator = Simulator()

    def evaluate(graph):
        if threading.current_thread().name.endswith("_1") and simulator.calls >= from_call:
            raise error
        time.sleep(0.02)
        return simulator(graph)

    with ThreadPoolExecutor(4) as executor:
        result = search(evaluate, 100, executor=executor)
    assert_true(result)
    assert result.spent == 100


def test_a_broken_worker_is_not_fed_graphs_as_fast_as_it_fails():
    def evaluate(graph):
        if threading.current_thread().name.endswith("_1"):
            raise RuntimeError("no GPU")
        time.sleep(0.3)
        return 1.0

    with ThreadPoolExecutor(4) as executor:
        result = search(evaluate, 30, executor=executor)
    assert_true(result)
    worked = (result.attempts["status"] == "ok").to_numpy()
    since_the_tenth_last_success = worked[np.flatnonzero(worked)[-10] :]
    assert not worked.all() and (~since_the_tenth_last_success).sum() <= 30


def in_order(evaluate, ids, budget, **more):
    study = ds.Study(ds.Problem(POOL, evaluate, "min", version="1"), strategy="random")
    study.enqueue(map(str, ids))
    return study, lambda: run(study, Plan(budget, **more))


def test_patience_ends_an_outage_at_the_start_among_bad_designs():
    calls = []

    def evaluate(graph):
        calls.append(graph.graph["id"])
        raise ds.Failed("bad") if graph.graph["id"] == "0" else PermissionError("no")

    _, finish = in_order(evaluate, [0, 1], 2, patience=0.3)
    with pytest.raises(ds.Stopped, match="has been failing"):
        finish()
    assert calls.count("0") == 1


@pytest.mark.parametrize("only", [{"0"}, {"0", "1", "2"}])
def test_a_control_graph_that_cannot_run_twice_is_no_outage(tmp_path, only):
    def evaluate(graph):
        id = graph.graph["id"]
        if id in only:
            (tmp_path / id).mkdir()
        time.sleep(0.01 * int(id))
        return 1 / (id != "3")

    study, finish = in_order(evaluate, range(4), 4, patience=1)
    finish()
    assert (study.count("ok"), study.count("failed")) == (3, 1)


def test_a_finished_search_is_not_undone_by_a_later_outage():
    simulator = Simulator(range(0), RuntimeError("no licence"), share=0.4)
    bad = [id for id in POOL.ids if is_bad(POOL[id])]
    study, finish = in_order(simulator, [1, 2, *bad[:2]], 4, patience=0.1)
    finish()
    calls, simulator.down = simulator.calls, range(10**6)
    finish()
    assert study.spent == 4 and simulator.calls == calls


def test_a_run_ends_when_a_person_spends_what_its_suspects_were_waiting_for():
    def evaluate(graph):
        if graph.graph["id"] == "4":
            study.tell_all(dict.fromkeys(study.pending[:3], 1.0))
        return 1 / (graph.graph["id"] not in "123")

    study, finish = in_order(evaluate, [20, 21, 22], 5, batch=5)
    study.ask(3)
    study.enqueue("01234"[index] for index in range(5))
    finish()
    assert study.spent == 5 and not study.count("error", "failed")


@pytest.mark.parametrize(("seats", "workers"), [(3, 4), (2, 6)])
@pytest.mark.parametrize("message", ["all licences are in use", "cannot start"])
def test_more_workers_than_licences_make_no_design_bad(seats, workers, message):
    licences = threading.Semaphore(seats)

    def evaluate(graph):
        if not licences.acquire(blocking=False):
            raise RuntimeError(message)
        time.sleep(0.02 + int(graph.graph["id"]) % 7 / 300)
        licences.release()
        return 1.0

    with ThreadPoolExecutor(workers) as executor:
        assert_true(search(evaluate, 40, executor=executor))


def test_a_machine_that_fails_after_each_success_makes_no_design_bad():
    assert_true(search(Simulator(range(2, 10**4, 2), RuntimeError("not ready")), 60))


@pytest.mark.parametrize(
    ("bad", "down"), [("error 3", "error 15"), ("it said 'singular'", "it said 'server gone'")]
)
def test_a_short_outage_is_told_from_bad_designs_by_its_message(bad, down):
    assert_true(search(Simulator(range(60, 64), ValueError(down), 0.4, ValueError(bad)), 100), 0.4)


def test_messages_that_differ_for_every_design_cost_few_repeats():
    parts, calls = ["rib", "spar", "web", "skin", "inlet", "outlet", "flange"], []

    def evaluate(graph):
        calls.append(number := int(graph.graph["id"]))
        if 400 <= len(calls) < 403:
            raise ValueError("no licence")
        if is_bad(graph):
            raise ValueError(f"{parts[number % 7]} meets {parts[number // 7 % 7]}")
        return 1.0

    result = search(evaluate, 600, batch=50)
    assert_true(result, 0.4)
    assert len(result.controls) < 15


def test_an_outage_that_strikes_a_repeat_proves_nothing():
    # Call 6 fails, 7 is its witness, and the repeats meet a longer outage. Call 40 is a blip.
    assert_true(search(Simulator({6, *range(8, 30), 40}, RuntimeError("cannot start")), 60))


@pytest.mark.parametrize("good", [0, 5])
def test_patience_ends_a_run_on_an_executor_that_loses_every_task(good):
    class Losing(ThreadPoolExecutor):
        left = good

        def submit(self, *call):
            self.left -= 1
            return super().submit(*call) if self.left >= 0 else super().submit(lambda: 1 / 0)

    with Losing(1) as executor, pytest.raises(ds.Stopped, match="lost it") as stop:
        search(Simulator(), executor=executor, patience=0.2)
    assert stop.value.result.spent == good


@pytest.mark.parametrize("workers", [2, 4])
@pytest.mark.parametrize("error", [ds.Failed("bad"), ValueError("bad")], ids=repr)
def test_a_late_run_of_bad_designs_is_not_put_on_the_workers(workers, error):
    def evaluate(graph):
        if int(graph.graph["id"]) >= 200:
            raise error
        time.sleep(int(graph.graph["id"]) % 3 / 500)
        return 1.0

    with ThreadPoolExecutor(workers) as executor:
        study, finish = in_order(evaluate, range(215), 215, executor=executor)
        finish()
    assert (study.count("ok"), study.count("failed")) == (200, 15)


def test_keep_going_passes_first_designs_that_raise_a_systems_error():
    def evaluate(graph):
        if int(graph.graph["id"]) < 12:
            raise OSError("mesh unreadable")
        return 1.0

    study, finish = in_order(evaluate, range(20), 20, keep_going=True, patience=0.1)
    finish()
    assert (study.count("ok"), study.count("failed")) == (8, 12)


def test_failures_that_a_run_left_unsettled_can_be_asked_for_by_hand():
    study, finish = in_order(lambda graph: 1 / 0, [4, 7], 2)
    with pytest.raises(ds.Stopped, match="All 2"):
        finish()
    assert [graph.graph["id"] for graph in study.ask(2)] == ["4", "7"]
