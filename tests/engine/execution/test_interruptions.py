"""Real processes, killed or starved of disk. DOWNSELECT_KILLS=50 gives the long version."""

import itertools
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import downselect as ds
from downselect.cli import application
from downselect.execution.plan import Plan
from downselect.execution.runner import run

KILLS = int(os.environ.get("DOWNSELECT_KILLS", 4))
PROBLEM = """
import os, time, numpy as np, downselect as ds

def evaluate(graph):
    with open("calls", "a") as log:
        print(graph.graph["id"], file=log)
    time.sleep(0.01)
    bulk = np.full(int(os.environ.get("BULK", 1)), graph.graph["J"])  # equal ones are stored once
    return {"J": graph.graph["J"], "bulk": bulk}

problem = ds.Problem(ds.Pool.read("big.jsonl"), evaluate, {"J": "min"})
"""
# In a file of its own, since every process that loads it has to import JAX.
STRATEGY = """
import downselect as ds
strategy = ds.Likeliest(ds.GaussianProcess(kernels=["subtrees"]))
"""


@pytest.fixture
def start(tmp_path, graphs, value):
    made = graphs(200 + 30 * KILLS)
    ds.Pool(made).with_values(J=list(map(value, made))).write(tmp_path / "big.jsonl")
    (tmp_path / "mine.py").write_text(PROBLEM)
    (tmp_path / "chooser.py").write_text(STRATEGY)
    (tmp_path / "calls").touch()

    def start(*words, first="pass", **more):
        main = f"import resource, signal; {first}; from downselect.cli import main; main()"
        command = [sys.executable, "-c", main, "run", "mine.py:problem", "--batch", "7"]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen([*command, *map(str, words)], cwd=tmp_path, **pipes, **more)

    return start


def calls(tmp_path):
    return (tmp_path / "calls").read_text().split()


def await_call(tmp_path, process):
    before = len(calls(tmp_path))
    while len(calls(tmp_path)) == before and process.poll() is None:
        time.sleep(0.005)


def evaluated(path):
    return ds.Study.open(path).result(refresh=False).evaluations["id"].tolist()


@pytest.mark.parametrize("workers", [0, 2])
def test_sigkill_loses_nothing_and_repeats_only_what_was_in_flight(
    start, tmp_path, monkeypatch, workers
):
    def finish(out):
        """In this process, which has its imports already."""
        command = ["run", "mine.py:problem", "--batch", 7, *words, "--budget", budget, "--out", out]
        assert not application()(list(map(str, command)), standalone_mode=False)
        for name in ("mine", "chooser"):
            sys.modules.pop(name, None)

    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(ds.Result, "save", ds.Result.save_tables)  # a report takes seconds
    random, words = np.random.default_rng(workers), ["--top-k", 10]
    words += (
        ["--workers", workers, "--strategy", "random"]
        if workers
        else ["--strategy", "chooser.py:strategy"]
    )
    kept, allowed = [], Counter()
    for kill in range(KILLS):
        process = start(*words, "--budget", 40 + 30 * KILLS, "--out", "broken")
        for _ in range(6 if kill % 4 else 0):  # so that a kill comes after the model's first fit
            await_call(tmp_path, process)
        time.sleep(random.uniform(0, 0.15 if kill % 4 else 1.0))
        process.kill()
        process.communicate(timeout=60)
        if calls(tmp_path):
            now = evaluated(tmp_path / "broken")
            assert now[: len(kept)] == kept
            kept, in_flight = now, set(calls(tmp_path)) - set(now)
            assert len(in_flight) <= max(workers, 1)
            allowed.update(in_flight)
    budget = len(kept) + 17  # the rest of a batch, and at least one more
    finish("broken")
    final = evaluated(tmp_path / "broken")
    assert kept and len(set(final)) == len(final) == budget
    assert all(count <= 1 + allowed[id] for id, count in Counter(calls(tmp_path)).items())
    if not workers:
        finish("whole")
        assert final == evaluated(tmp_path / "whole")


@pytest.mark.parametrize("workers", [[], ["--workers", 2]])
def test_ctrl_c_says_how_to_resume(start, tmp_path, workers):
    restore = "signal.signal(signal.SIGINT, signal.default_int_handler)"
    process = start("--budget", 300, "--strategy", "random", "--out", "s", *workers, first=restore)
    for _ in range(5):
        await_call(tmp_path, process)
    process.send_signal(signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 130 and "same command" in errors and "Traceback" not in errors
    assert evaluated(tmp_path / "s") and not ds.Study.open(tmp_path / "s").pending


def test_a_full_disk_gives_a_clear_error_and_a_study_that_opens(start, tmp_path):
    limit = "resource.setrlimit(resource.RLIMIT_FSIZE, (2**21, 2**21))"
    words = "--budget", 40, "--strategy", "random", "--out", "s"
    process = start(*words, first=limit, env=os.environ | {"BULK": "20000"})
    errors = process.communicate(timeout=60)[1]
    assert process.returncode == 1 and "disk is full" in errors and "Traceback" not in errors
    assert len(evaluated(tmp_path / "s")) == len(calls(tmp_path)) - 1
    assert start(*words).wait() == 0 and evaluated(tmp_path / "s") == calls(tmp_path)
    assert len(calls(tmp_path)) == 40, "the result that did not fit was kept"


def script(tmp_path, budget=300, **more):
    words = ", ".join(f"{name}={value!r}" for name, value in more.items())
    text = f"{PROBLEM}\nds.search(problem, budget={budget}, strategy='random', path='s', {words})"
    return subprocess.Popen([sys.executable, "-c", text], cwd=tmp_path)


@pytest.mark.parametrize("more", [{}, {"workers": 2}])
def test_sigterm_to_a_script_writes_its_tables(start, tmp_path, more):
    process = script(tmp_path, **more)
    for _ in range(5):
        await_call(tmp_path, process)
    process.terminate()
    assert process.wait(60) == 128 + signal.SIGTERM
    lines = (tmp_path / "s/evaluations.csv").read_text().splitlines()
    assert [line.split(",")[0] for line in lines[1:]] == evaluated(tmp_path / "s") != []


def test_sigterm_ends_a_wait_for_the_store_and_the_paid_result_is_kept(start, tmp_path):
    process = script(tmp_path)
    await_call(tmp_path, process)
    other = sqlite3.connect(tmp_path / "s/study.sqlite", isolation_level=None, timeout=60)
    other.execute("BEGIN IMMEDIATE")
    time.sleep(1)
    process.terminate()
    assert process.wait(60) != 0, "it does not wait for as long as the lock is held"
    other.close()
    assert script(tmp_path, budget=len(calls(tmp_path)) + 3).wait() == 0
    assert evaluated(tmp_path / "s") == calls(tmp_path)


def test_a_schedulers_sigterm_to_the_whole_job_blames_no_design(pool_file, tmp_path):
    (tmp_path / "sim.sh").write_text(
        f"if mkdir {tmp_path}/first; then echo 1; else echo $$ >> {tmp_path}/calls; "
        "exec sleep 600; fi"
    )
    (tmp_path / "calls").touch()
    words = ["--minimize=J", "--budget=3", "--strategy=random", "--workers=2", "--out=s"]
    command = [sys.executable, "-m", "downselect", "run", pool_file, "--command", "sh sim.sh"]
    process = subprocess.Popen([*command, *words], cwd=tmp_path)
    while len(calls(tmp_path)) < 2:
        time.sleep(0.05)
    for pid in calls(tmp_path):
        os.kill(int(pid), signal.SIGTERM)
    time.sleep(0.5)
    process.terminate()
    assert process.wait(60) == 130
    study = ds.Study.open(tmp_path / "s")
    assert study.spent == 1 and not study.count("failed", "error", "pending")


def test_a_signal_at_any_line_loses_no_result(graphs, tmp_path):
    """It is sent at the edges of transactions and locks, where it could do most harm."""
    paid, calls = [], [0]
    problem = ds.Problem(graphs(6), lambda graph: paid.append(1) or 1, "min", version="1")

    def profiler(frame, event, _):
        if event == "call" and "contextlib" in frame.f_code.co_filename:
            calls[0] += 1
            if calls[0] == moment:
                signal.raise_signal(signal.SIGINT)

    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    for moment in itertools.count(1, 61):
        paid.clear()
        study = ds.Study(problem, strategy="random", path=tmp_path / str(moment))
        calls[0] = 0
        sys.setprofile(profiler)
        try:
            run(study, Plan(4, batch=2))
            break
        except KeyboardInterrupt:
            pass
        finally:
            sys.setprofile(None)
        assert study.spent == len(paid) and not study.pending
        study.tell("g5", 7.0, correct=True)
        assert ds.Study.open(study.path).result(refresh=False).outcome("g5") == {"value": 7}
    signal.signal(signal.SIGINT, before)
    assert moment > calls[0] > 500


def test_sigterm_does_not_wait_for_a_fit(graphs, tmp_path):
    fitted = threading.Event()

    class Slow:
        def propose(self, key, state, pool, history, count):
            os.kill(os.getpid(), signal.SIGTERM)
            fitted.wait(600)
            return ds.Proposal(history.free[:0])

    with ThreadPoolExecutor(2) as executor, pytest.raises(SystemExit):
        problem = ds.Problem(graphs(9), len, "min")
        ds.search(problem, budget=5, strategy=Slow(), executor=executor, path=tmp_path)
    fitted.set()
    assert (tmp_path / "top.csv").exists()


@pytest.mark.parametrize("handler", [signal.SIG_DFL, lambda *_: sys.exit(143)])
def test_a_signal_that_the_evaluator_turns_into_a_failure_still_ends_the_run(graphs, handler):
    def evaluate(graph):
        try:
            signal.raise_signal(signal.SIGTERM)
        except BaseException:
            raise ds.Failed("the solver stopped") from None

    before = signal.signal(signal.SIGTERM, handler)
    with pytest.raises(SystemExit) as stop:
        ds.search(ds.Problem(graphs(9), evaluate, "min"), budget=5, strategy="random")
    assert signal.signal(signal.SIGTERM, before) == handler and stop.value.result.attempts.empty
