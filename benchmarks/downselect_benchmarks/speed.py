"""How long whole searches and single commands take, and how much memory."""

import tempfile
import time
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.formats import sheets
from downselect.graphs.describing import describe
from downselect_benchmarks import synthetic
from downselect_benchmarks.process import command_seconds, machine, measure
from downselect_benchmarks.suite import Bench

RACE_SEEDS = 3

_SEARCH = """
import sys, downselect as ds
file, budget, seed = sys.argv[1:]
problem = ds.Problem.replay(ds.Pool.load(file), "max")
result = ds.search(problem, budget=int(budget), batch=50, seed=int(seed))
"""

# The first batch is random, the second needs a fit that compiles, and the third only a fit.
_ASKS = ("ask, at random", "ask, first fit", "ask, again")
_ASKED = 20


def race(bench: Bench) -> pd.DataFrame:
    """`downselect run` on rc43k's file, with the budget at which that seed has 88 of the top 100.

    A cold run has no compiled code cached, neither JAX's nor Numba's. A warm one has.
    """
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "rc43k.jsonl")
        bench.problem("rc43k").pool.write(file)
        for comparison in (bench.default("rc43k"), bench.compare("rc43k", ["boosted"], 5)):
            for run in comparison.by_seed.head(RACE_SEEDS).itertuples():
                budget = run.evaluations if np.isnan(run.cost) else int(run.cost)
                words = ["run", file, "--minimize", "J", "--batch", 50, "--seed", run.seed]
                words += ["--budget", budget, "--strategy", run.strategy]
                folder = Path(scratch, f"{run.strategy}-{run.seed}")
                row = {"strategy": run.strategy, "evaluations": budget}
                row["cold_seconds"] = command_seconds([*words, "--out", folder / "cold"], folder)
                if run.strategy == "default":
                    warm = [*words, "--out", folder / "warm"]
                    row["warm_seconds"] = command_seconds(warm, folder)
                rows.append(row)
    return pd.DataFrame(rows).groupby("strategy", sort=False).mean().reset_index()


def scale(bench: Bench) -> pd.DataFrame:
    """`ds.search` with batches of 50, as the pool, the budget and the graphs grow."""
    usual = synthetic.circuit_sized
    cases = [
        ("300 graphs", usual(300), 60),
        ("10,000 graphs", usual(10_000), 500),
        ("10,000 graphs and one of 2,000 nodes", np.append(usual(10_000), 2000), 500),
        ("1,000 graphs of 5 to 2,000 nodes", synthetic.mixed(1000), 200),
        ("100,000 graphs", usual(100_000), 500),
        ("100,000 graphs, larger budget", usual(100_000), 2000),
        ("100,000 graphs, largest budget", usual(100_000), 20_000),
        ("1,000,000 graphs", usual(1_000_000), 500),
    ]
    rows = []
    for name, sizes, budget in cases[:1] if bench.quick else cases:
        search = partial(_measured_search, sizes, budget, bench.first_seed)
        measured = bench.cached(["scale", sizes, budget, bench.first_seed, machine()], search)
        rows.append({"pool": name, "budget": budget, **measured})
    return pd.DataFrame(rows)


def _measured_search(sizes: np.ndarray, budget: int, seed: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "pool.npz")
        synthetic.pool(sizes).save(file)
        return measure(["-c", _SEARCH, file, budget, seed], Path(scratch))


def features(bench: Bench) -> pd.DataFrame:
    """Seconds for each feature, on the command line and through the API of a running process."""
    tables = []
    for count in (300,) if bench.quick else (300, 30_000):
        with tempfile.TemporaryDirectory() as scratch:
            file = Path(scratch, "pool.jsonl")
            synthetic.pool(synthetic.circuit_sized(count)).write(file)
            table = pd.DataFrame({"command_line": _by_command(file), "api": _by_api(file)})
        tables.append(table.rename_axis("feature").reset_index().assign(graphs=count))
    return pd.concat(tables)


def _by_command(file: Path) -> dict[str, float]:
    study, asked = file.with_name("study"), file.with_name("asked.csv")
    goal = ["--maximize", "value", "--top-k", 10]
    search = [file, *goal, "--budget", 100, "--batch", 25]
    pool = ds.Pool.read(file)
    seconds = {}

    def timed(name: str, *words: Any) -> None:
        seconds[name] = command_seconds(words, file.with_name("compiled"))

    timed("help", "--help")
    timed("inspect", "inspect", file)
    timed("init", "init", file, *goal, "--out", study)
    for name in _ASKS:
        timed(name, "ask", study, "-n", _ASKED, "--out", asked)
        ids = pd.read_csv(asked, dtype=str)["id"]
        values = pool.values("value")[pool.rows(ids)]
        sheets.write(asked, ["id", "value"], zip(ids, values, strict=True))
        timed("tell", "tell", study, asked)
        asked.unlink()
    for name in ("status", "audit", "export", "report"):
        timed(name, name, study)
    timed("run, budget 100", "run", *search, "--out", file.with_name("run"))
    timed("compare", "compare", *search, "--seeds", 1, "--out", file.with_name("compared"))
    return seconds


def _by_api(file: Path) -> dict[str, float]:
    search: dict[str, Any] = {"top_k": 10, "budget": 100, "batch": 25}
    seconds = {}
    started = time.perf_counter()

    def done(name: str) -> None:
        """Charge the time since the last call to this feature."""
        nonlocal started
        seconds[name] = time.perf_counter() - started
        started = time.perf_counter()

    describe(ds.Pool.read(file))
    done("inspect")
    problem = ds.Problem.replay(ds.Pool.read(file), "max")
    study = ds.Study(problem, top_k=10, path=file.with_name("api"))
    done("init")
    for name in _ASKS:
        graphs = study.ask(_ASKED)
        done(name)
        study.tell_all((graph.graph["id"], graph.graph) for graph in graphs)
        done("tell")
    study.result(refresh=False).facts()
    done("status")
    ds.audit(study)
    done("audit")
    study.result(refresh=False).export(file.with_name("top"))
    done("export")
    study.result().save()
    done("report")
    ds.search(problem, **search)
    done("run, budget 100")
    ds.compare(problem, "default,random", seeds=1, **search)
    done("compare")
    return seconds
