"""Several goals, limits, and transfer from a prior study."""

from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import Truth
from downselect_benchmarks import tables
from downselect_benchmarks.peers import RandomScalarisation
from downselect_benchmarks.searches import table_of
from downselect_benchmarks.suite import Bench

ACCURACY, LATENCY = "cifar10_valid_acc", "raspi4_latency"
_FRONTS: dict[str, dict[str, Any]] = {
    "nasbench201": {"goal": {ACCURACY: "max", LATENCY: "min"}},
    "rc43k": {"goal": {"J": "min", "components": "min"}, "known": ["components"]},
}


def fronts(bench: Bench) -> pd.DataFrame:
    """The cost to 80% of the front's distinct points; `capped_cost` counts a miss as the budget."""
    rows, most = [], 1500
    for name in bench.cases(*_FRONTS):
        problem = bench.problem(name, **_FRONTS[name])
        for strategy in ("default", RandomScalarisation()):
            comparison = bench.compare(
                name, [strategy], 5, problem, budget=most, label=f"{name}-front"
            )
            early = [comparison.truth.recall(run.rows[:800])[-1] for run in comparison.runs]
            costs = comparison.by_seed["cost"].fillna(most)
            more = {"budget": most, "recall_at_800": np.mean(early), "capped_cost": costs.mean()}
            rows.append(table_of(comparison, name).assign(**more))
    return pd.concat(rows)


def limits(bench: Bench) -> pd.DataFrame:
    """The feasible top 100 found in 800 evaluations, when a quarter of the pool meets the limit."""
    rows = [pd.DataFrame()]
    for name in bench.cases("nasbench201"):
        most = float(np.quantile(bench.problem(name).pool.values(LATENCY), 0.25))
        problem = bench.problem(name, limits={LATENCY: (None, most)})
        comparison = bench.compare(name, ["default", "wl-gp"], 5, problem, budget=800, stop_at=None)
        rows.append(table_of(comparison, name))
    return pd.concat(rows)


def transfer(bench: Bench) -> pd.DataFrame:
    """The cost with a related prior of 1,000 evaluations, and with that prior spoilt."""
    rows = []
    for name in bench.cases("nasbench201", "rc43k"):
        if name == "rc43k":
            related = ds.Problem.replay(tables.rc5(), {"J": "min"})
        else:
            related = bench.problem(name, goal={"cifar10_valid_acc_12ep": "max"})
        budget = 40 if bench.quick else 1000
        folder = bench.out / "priors" / name
        history = ds.search(related, budget=budget, batch=50, seed=99, path=folder).history
        graphs, target = related.pool.subset(related.pool.ids[history.rows]), history.target
        found = Truth.of(related, 100).recall(history.rows)[-1]
        for kind, prior in {
            "none": None,
            "related": ds.Prior(graphs, target),
            "shuffled": ds.Prior(graphs, np.random.default_rng(0).permutation(target)),
            "reversed": ds.Prior(graphs, -target),
        }.items():
            table = table_of(bench.compare(name, ["default"], 5, prior=prior), name)
            spent = {"prior_evaluations": budget, "prior_recall": found} if prior else {}
            rows.append(table.assign(prior=kind, **spent))
    return pd.concat(rows)
