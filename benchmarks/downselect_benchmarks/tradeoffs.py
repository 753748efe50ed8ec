"""Several goals, limits, and transfer from a prior study."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.workflows.cache_keys import pool_key
from downselect_benchmarks import tables
from downselect_benchmarks.peers import RandomScalarisation
from downselect_benchmarks.searches import joined, table_of
from downselect_benchmarks.suite import TOP_K, Bench

ACCURACY = "cifar10_valid_acc"
EARLY_ACCURACY = "cifar10_valid_acc_12ep"
LATENCY = "raspi4_latency"

SEEDS = 5
FRONT_BUDGET = 1500
# Recall is read after this many evaluations, with a front or with a limit.
SHORT_BUDGET = 800
FEASIBLE_SHARE = 0.25
PRIOR_BUDGET = 1000
# The prior's search has a seed that is neither reported nor tuned on.
PRIOR_SEED = 99

_FRONTS: dict[str, dict[str, Any]] = {
    "nasbench201": {"goal": {ACCURACY: "max", LATENCY: "min"}},
    "rc43k": {"goal": {"J": "min", "components": "min"}, "known": ["components"]},
}


def fronts(bench: Bench) -> pd.DataFrame:
    """The cost to 80% of the front's distinct points; `capped_cost` counts a miss as the budget."""
    rows = []
    for name in bench.cases(*_FRONTS):
        problem = bench.problem(name, **_FRONTS[name])
        for strategy in ("default", RandomScalarisation()):
            comparison = bench.compare(
                name, [strategy], SEEDS, problem, label=f"{name}-front", budget=FRONT_BUDGET
            )
            early = [comparison.truth.recall(r.rows[:SHORT_BUDGET])[-1] for r in comparison.runs]
            more = {
                "budget": FRONT_BUDGET,
                f"recall_at_{SHORT_BUDGET}": np.mean(early),
                "capped_cost": comparison.by_seed["cost"].fillna(FRONT_BUDGET).mean(),
            }
            rows.append(table_of(comparison, name).assign(**more))
    return joined(rows)


def limits(bench: Bench) -> pd.DataFrame:
    """The feasible top 100 found in 800 evaluations, when a quarter of the pool meets the limit."""
    rows = []
    for name in bench.cases("nasbench201"):
        slowest = float(np.quantile(bench.problem(name).pool.values(LATENCY), FEASIBLE_SHARE))
        problem = bench.problem(name, limits={LATENCY: (None, slowest)})
        comparison = bench.compare(
            name, ["default", "wl-gp"], SEEDS, problem, budget=SHORT_BUDGET, stop_at=None
        )
        rows.append(table_of(comparison, name))
    return joined(rows)


def transfer(bench: Bench) -> pd.DataFrame:
    """The cost with a related prior of 1,000 evaluations, and with that prior spoilt."""
    budget = 40 if bench.quick else PRIOR_BUDGET
    rows = []
    for name in bench.cases("nasbench201", "rc43k"):
        if name == "rc43k":
            related = ds.Problem.replay(tables.rc5(), {"J": "min"})
        else:
            related = bench.problem(name, goal={EARLY_ACCURACY: "max"})
        key = ["prior", pool_key(related.pool), related.settings(), budget]
        evaluated, target = bench.cached(key, partial(_prior_search, related, budget))
        graphs = related.pool.subset(related.pool.ids[evaluated])
        priors = {
            "none": None,
            "related": ds.Prior(graphs, target),
            "shuffled": ds.Prior(graphs, np.random.default_rng(0).permutation(target)),
            "reversed": ds.Prior(graphs, -target),
        }
        found = Truth.of(related, TOP_K).recall(evaluated)[-1]
        for kind, prior in priors.items():
            table = table_of(bench.compare(name, ["default"], SEEDS, prior=prior), name)
            spent = {} if prior is None else {"prior_evaluations": budget, "prior_recall": found}
            rows.append(table.assign(prior=kind, **spent))
    return joined(rows)


def _prior_search(problem: ds.Problem, budget: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows that a search evaluates, and their `History.target`."""
    history = ds.search(problem, budget=budget, batch=50, seed=PRIOR_SEED).history
    return history.rows, history.target
