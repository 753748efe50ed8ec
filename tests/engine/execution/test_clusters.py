"""Executors, Dask clusters and what schedulers do to jobs, with real processes."""

import multiprocessing
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, contextmanager

import distributed
import networkx as nx
import psutil
import pytest
from dask import config

import downselect as ds

POOL = ds.Pool(nx.path_graph(size) for size in range(1, 41))


def search(evaluate, budget=20, **more):
    return ds.search(ds.Problem(POOL, evaluate, "min"), budget=budget, strategy="random", **more)


def not_ok(result):
    table = result.evaluations.query("status != 'ok'")
    return dict(zip(table["id"], table["status"], strict=True))


def lines(path):
    return path.read_text().split() if path.exists() else []


def once_running(log, count, action):
    """Do something in the background once the evaluator has logged this many calls."""

    def wait():
        while len(lines(log)) < count:
            time.sleep(0.02)
        action()

    threading.Thread(target=wait, daemon=True).start()


def logging_to(log, seconds):
    def evaluate(graph):
        with log.open("a") as file:
            print(os.getpid(), file=file)
        time.sleep(seconds)
        return len(graph)

    return evaluate


def crashing_on_one(log):
    def evaluate(graph):
        if len(graph) == 7:
            with log.open("a") as file:
                print("crash", file=file)
            os.kill(os.getpid(), signal.SIGKILL)
        return len(graph)

    return evaluate


@contextmanager
def dask(workers, **more):
    local = {"host": "127.0.0.1", "protocol": "tcp://", "threads_per_worker": 1}
    local["dashboard_address"] = None
    with (
        distributed.LocalCluster(n_workers=workers, silence_logs=50, **local, **more) as cluster,
        distributed.Client(cluster, set_as_default=False, timeout=10) as client,
    ):
        yield cluster, client


def test_a_design_that_crashes_or_hangs_costs_no_dask_worker(tmp_path):
    with dask(2) as (_, client):
        pids = client.run(os.getpid)
        result = search(crashing_on_one(tmp_path / "log"), 40, executor=client)
        slow = search(
            lambda g: time.sleep(600 * (len(g) == 7)) or 1, 40, executor=client, timeout=1
        )
        assert client.run(os.getpid) == pids
    assert not_ok(result) == not_ok(slow) == {"6": "failed"} and len(lines(tmp_path / "log")) == 3


def test_a_dask_worker_that_is_killed_blames_no_design(tmp_path):
    with dask(2) as (_, client):
        victim = next(iter(client.run(os.getpid).values()))
        once_running(tmp_path / "log", 6, lambda: os.kill(victim, signal.SIGKILL))
        result = search(logging_to(tmp_path / "log", 0.1), executor=client)
    assert not not_ok(result) and result.spent == 20


def test_a_lost_scheduler_stops_the_run_and_blames_no_design(tmp_path):
    log = tmp_path / "log"
    with ExitStack() as teardown, dask(3, processes=False) as (cluster, client):
        once_running(log, 7, lambda: cluster.sync(cluster.scheduler.close))
        with pytest.raises(ds.Stopped, match=r"(?i)scheduler|executor") as stop:
            search(
                logging_to(log, 0.3), executor=client, workers=3, patience=3, path=tmp_path / "s"
            )
        # Closing the cluster would otherwise try for 30 s to reach its scheduler.
        teardown.enter_context(config.set({"distributed.comm.timeouts.connect": "200ms"}))
    assert not not_ok(stop.value.result) and 0 < stop.value.result.spent < 20


def test_a_cluster_whose_workers_have_expired_is_waited_for_and_then_given_up(tmp_path, caplog):
    log = tmp_path / "log"
    with dask(1, processes=False) as (cluster, client):
        once_running(log, 3, lambda: cluster.scale(0))
        with pytest.raises(ds.Stopped, match="no workers") as stop:
            search(logging_to(log, 0.2), executor=client, patience=3)
    assert not not_ok(stop.value.result) and "Waiting for up to 3 s" in caplog.text


def test_an_adaptive_cluster_grows(tmp_path):
    with dask(0, processes=False) as (cluster, client):
        cluster.adapt(minimum=0, maximum=4, interval="100ms", target_duration="200ms")
        search(logging_to(tmp_path / "log", 0.5), 40, executor=client)
    assert len(set(lines(tmp_path / "log"))) >= 3


def test_ctrl_c_ends_what_a_dask_cluster_is_running(tmp_path):
    log = tmp_path / "log"
    with dask(2, processes=False) as (_, client):
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        once_running(log, 2, lambda: signal.pthread_kill(threading.main_thread().ident, 2))
        with pytest.raises(KeyboardInterrupt) as stop:
            search(logging_to(log, 600), executor=client)
        signal.signal(signal.SIGINT, before)
        assert not any(psutil.pid_exists(int(pid)) for pid in lines(log))
    assert stop.value.result.attempts.empty and not stop.value.result.pending


def test_a_design_that_crashes_does_not_break_a_process_pool(tmp_path):
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as executor:
        result = search(crashing_on_one(tmp_path / "log"), 40, executor=executor)
        assert executor.submit(abs, -1).result() == 1
    assert not_ok(result) == {"6": "failed"}


def test_a_worker_that_grows_keeps_working():
    def evaluate(graph):
        sys.kept = getattr(sys, "kept", None) or b"x" * 350_000_000
        time.sleep(0.3)
        return os.getpid()

    result = search(evaluate, 6, workers=1)
    assert result.attempts["value"].nunique() == 1 and len(result.attempts) == 6


def test_the_time_for_which_a_job_is_suspended_does_not_count():
    script = "(sleep 3; kill -CONT $$) & kill -STOP $$; echo 1"
    result = search(ds.Command(["sh", "-c", script]), 1, timeout=1.5)
    assert result.attempts["status"].tolist() == ["ok"]


SPAWNING = """
import multiprocessing, networkx as nx, downselect as ds

SCALE = 3

def load_case(size):
    return SCALE * size

def evaluate(graph):
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return sum(pool.map(load_case, [len(graph), 1]))

problem = ds.Problem([nx.path_graph(4)], evaluate, "min")
if __name__ == "__main__":
    ds.search(problem, budget=1, strategy="random", workers=1, path="s")
"""


@pytest.mark.parametrize(
    "words",
    [
        "mine.py",
        "-m downselect run mine.py:problem --budget 1 --workers 1 --out s --strategy random",
    ],
)
def test_an_evaluator_may_spawn_a_pool_of_its_own(tmp_path, words):
    (tmp_path / "mine.py").write_text(SPAWNING)
    subprocess.run([sys.executable, *words.split()], cwd=tmp_path, check=True, timeout=120)
    assert ds.Study.open(tmp_path / "s").result().outcome("0") == {"value": 15}
