"""How long whole searches take, and how much memory."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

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
