"""A search on a machine that keeps breaking, beside the same search on a calm one.

The search is a real `downselect run` with a shell script as its simulator, on local workers or on
a local Dask cluster. The script looks J up, and exits with an error on the worst fifth of the
circuits. So it is known which failures are the designs' own. A search is ended once its cost is
known.
"""

import itertools
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.workflows.cache_keys import pool_key
from downselect_benchmarks.suite import QUICK_TOP_K, TOP_K, Bench

WORKERS = 4
BUDGET, BATCH = 2500, 50
BAD_SHARE = 0.2
CALLS_BETWEEN_MISHAPS = 50
# The run waits this long for the licence server. Two of the outages are shorter, and one is longer.
PATIENCE_SECONDS = 6
_BLIP_SECONDS, _OUTAGE_SECONDS = 0.2, 3.0
_POLL_SECONDS = 0.02

# Both failures exit with status 1, so only their messages differ.
_SIMULATOR = """
echo >> {folder}/calls
sleep {seconds}
[ -e {folder}/down ] && echo "cannot check out a licence" >&2 && exit 1
grep -q '"diverges": true' graph.json && echo "diverged at step $$" >&2 && exit 1
grep -o '"J": [^,}}]*' graph.json | cut -d ' ' -f 2
"""


def run(bench: Bench) -> pd.DataFrame:
    """Means over the seeds. `blamed` counts all the machine's faults that were put on a design."""
    problem = bench.problem("rc43k")
    values = problem.pool.values("J")
    pool = problem.pool.with_values(diverges=values > np.quantile(values, 1 - BAD_SHARE))
    rows = []
    for seed, place, chaos in itertools.product(
        bench.seed_range(3), ("command", "dask"), (False, True)
    ):
        search = partial(measure, pool, place, chaos, seed, bench.quick)
        measured = bench.cached(["chaos", pool_key(pool), place, chaos, seed], search)
        rows.append({"through": place, "machine": "chaotic" if chaos else "calm", **measured})
    groups = pd.DataFrame(rows).groupby(["through", "machine"], sort=False)
    table = groups.mean(skipna=False).assign(blamed=groups["blamed"].sum())
    calm = table["cost"].xs("calm", level="machine")
    return table.assign(cost_ratio=table["cost"].div(calm, level="through")).reset_index()


def measure(pool: ds.Pool, place: str, chaos: bool, seed: int, quick: bool) -> dict[str, float]:
    """One search, through "command" or "dask". The pool carries `J` and `diverges`."""
    top_k = QUICK_TOP_K if quick else TOP_K
    with tempfile.TemporaryDirectory() as scratch, _cluster(place) as cluster:
        folder = Path(scratch)
        pool.write(folder / "pool.jsonl")
        (folder / "sim.sh").write_text(_SIMULATOR.format(folder=folder, seconds=0.1))
        words: list[Any] = ["--minimize", "J", "--top-k", top_k, "--seed", seed, "--batch", BATCH]
        words += ["--budget", 100, "--strategy", "random"] if quick else ["--budget", BUDGET]
        words += ["--command", "sh sim.sh", "--workers", WORKERS, "--patience", PATIENCE_SECONDS]
        words += ["--scheduler", cluster.scheduler_address] if cluster else []
        truth = Truth.of(ds.Problem.replay(pool, {"J": "min"}), top_k)

        def cost_is_known() -> bool:
            history = ds.Study.open(folder / "study").history()
            return not quick and bool(np.isfinite(truth.cost(history.rows)))

        calls = CALLS_BETWEEN_MISHAPS // 5 if quick else CALLS_BETWEEN_MISHAPS
        mishaps = _Machine(folder, words, cluster).finish(calls, chaos, cost_is_known)
        result = ds.Study.open(folder / "study").result(refresh=False)

    rows = pool.rows(result.evaluations["id"])
    failed = (result.evaluations["status"] != "ok").to_numpy()
    wrong_reason = ~result.evaluations["reason"].str.contains("diverged").to_numpy()
    return {
        "mishaps": mishaps,
        "spent": result.spent,
        "cost": truth.cost(rows),
        "bad_designs": int(failed.sum()),
        "blamed": int((failed & (wrong_reason | (pool.values("diverges")[rows] == 0))).sum()),
        "controls": len(result.controls),
        "uncharged": len(result.attempts) - result.spent,
    }


@contextmanager
def _cluster(place: str) -> Iterator[Any]:
    if place != "dask":
        yield None
        return
    from distributed import LocalCluster

    quiet = {"dashboard_address": None, "silence_logs": 50}
    with LocalCluster(
        n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", **quiet
    ) as cluster:
        yield cluster


class _Machine:
    """Runs the search to its end, starting it again whenever a mishap has ended it."""

    def __init__(self, folder: Path, words: list[Any], cluster: Any) -> None:
        self._folder, self._cluster = folder, cluster
        words = ["-m", "downselect", "run", "pool.jsonl", "--out", "study", *words]
        self._command = [sys.executable, *map(str, words)]
        (folder / "calls").touch()
        self._start()

    def finish(self, interval: int, chaos: bool, is_done: Callable[[], bool]) -> int:
        """Look in after every `interval` calls of the simulator. Return the number of mishaps."""
        mishaps: Iterator[Callable[[], None]] = itertools.cycle(
            [
                partial(self._outage, _BLIP_SECONDS),
                self._kill_simulators,
                partial(self._outage, _OUTAGE_SECONDS),
                self._kill_worker,
                self._end_the_job,
                self._kill_the_run,
                self._outlast_the_patience,
            ]
        )
        count = calls = 0
        while self._run.poll() is None:
            if self._calls() >= calls + interval:
                if is_done():
                    self._run.terminate()
                    self._run.wait()
                    return count
                if chaos:
                    next(mishaps)()
                    count += 1
                calls = self._calls()
            time.sleep(_POLL_SECONDS)
        if self._run.returncode:
            raise ds.DownselectError((self._folder / "run.log").read_text())
        return count

    def _start(self) -> None:
        with (self._folder / "run.log").open("w") as log:
            self._run = subprocess.Popen(self._command, cwd=self._folder, stdout=log, stderr=log)

    def _restart(self) -> None:
        self._run.wait()
        self._start()

    def _calls(self) -> int:
        return (self._folder / "calls").stat().st_size

    def _outage(self, seconds: float) -> None:
        (self._folder / "down").touch()
        time.sleep(seconds)
        (self._folder / "down").unlink()

    def _outlast_the_patience(self) -> None:
        (self._folder / "down").touch()
        self._run.wait()
        (self._folder / "down").unlink()
        self._start()

    def _kill_simulators(self) -> None:
        _signal(self._simulators(), signal.SIGKILL)

    def _kill_worker(self) -> None:
        """The process that started a simulator, or the Dask worker that started that process."""
        for simulator in self._simulators()[:1]:
            with suppress(psutil.Error, IndexError):
                _signal([simulator.parents()[1 if self._cluster else 0]], signal.SIGKILL)

    def _end_the_job(self) -> None:
        """A scheduler's SIGTERM, which reaches the simulators a moment before the run."""
        _signal(self._simulators(), signal.SIGTERM)
        time.sleep(_BLIP_SECONDS)
        with suppress(psutil.Error):
            run = psutil.Process(self._run.pid)
            _signal([*run.children(recursive=True), run], signal.SIGTERM)
        self._restart()

    def _kill_the_run(self) -> None:
        self._run.kill()
        self._restart()

    def _simulators(self) -> list[psutil.Process]:
        """Those of this search that are running, as soon as there is one."""
        found: list[psutil.Process] = []
        while not found and self._run.poll() is None:
            for process in psutil.Process(os.getpid()).children(recursive=True):
                with suppress(psutil.Error):
                    if process.cmdline()[:2] == ["sh", str(self._folder / "sim.sh")]:
                        found.append(process)
        return found


def _signal(processes: list[psutil.Process], number: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(number)
