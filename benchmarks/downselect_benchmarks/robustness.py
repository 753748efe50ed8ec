"""Searches with many workers, and with designs that fail."""

import time
from functools import partial
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.base.arrays import best_first, text_hash
from downselect.workflows.cache_keys import pool_key
from downselect_benchmarks.process import machine
from downselect_benchmarks.suite import TOP_K, Bench

WORKERS = 32
WORKERS_BUDGET = 800
SLEEP_SECONDS = (2.0, 20.0)

FAILING_SHARE = 0.4
FAILURES_BUDGET = 600


def workers(bench: Bench) -> pd.DataFrame:
    """32 worker processes on rc43k, with evaluations that sleep for 2 to 20 s."""
    replay = bench.problem("rc43k")
    count, budget, sleep = WORKERS, WORKERS_BUDGET, SLEEP_SECONDS
    if bench.quick:
        count, budget, sleep = 2, 40, (0.004, 0.04)
    problem = replay.but(evaluate=partial(_sleep_and_replay, seconds=sleep))
    truth = Truth.of(replay, TOP_K)
    rows = []
    for seed in bench.seed_range(2):
        key = ["workers", pool_key(problem.pool), problem.settings(), machine(), seed]
        search = bench.cached(key, partial(_timed_search, problem, budget, count, seed))
        busy = busy_share(search["starts"], search["ends"], count)
        rows.append({"seed": seed, "busy": busy, "cost": truth.cost(search["rows"])})
    return pd.DataFrame(rows)


def busy_share(starts: np.ndarray, ends: np.ndarray, workers: int) -> float:
    """The share of the workers' time spent evaluating, from time 0 to the last evaluation's start.

    After that it is the budget, not the engine, that leaves them idle.
    """
    last = starts.max()
    return float((np.minimum(ends, last) - starts).sum() / (workers * last))


def _sleep_and_replay(graph: nx.Graph, seconds: tuple[float, float]) -> dict[str, float]:
    start = time.time()
    time.sleep(np.random.default_rng(text_hash(graph.graph["id"])).uniform(*seconds))
    return {"J": graph.graph["J"], "start": start, "end": time.time()}


def _timed_search(problem: ds.Problem, budget: int, workers: int, seed: int) -> dict[str, Any]:
    """The graphs that a search evaluated, with their times in seconds from its call."""
    began = time.time()
    evaluations = ds.search(problem, budget=budget, workers=workers, seed=seed).evaluations
    return {
        "rows": problem.pool.rows(evaluations["id"]),
        "starts": evaluations["start"].to_numpy() - began,
        "ends": evaluations["end"].to_numpy() - began,
    }


def failures(bench: Bench) -> pd.DataFrame:
    """The share of failures in the later half of 600 evaluations, when 40% of a pool fails.

    `failing_of_best` is the share that fails of the 600 best graphs. A search that did not learn
    of failures would meet about that many.
    """
    rows = []
    for name in bench.cases("rc43k", "enamine10k", "nasbench201"):
        replay = bench.problem(name)
        fails = _failing(replay.pool)
        evaluate = partial(_replay_unless, failing=frozenset(replay.pool.ids[fails].tolist()))
        comparison = bench.compare(
            name,
            ["default"],
            seeds=3,
            problem=replay.but(evaluate=evaluate),
            label=f"{name}-failing",
            budget=FAILURES_BUDGET,
            stop_at=None,
        )
        later_halves = [run.rows[len(run.rows) // 2 :] for run in comparison.runs]
        best = best_first(Truth.of(replay, TOP_K).points[:, 0], FAILURES_BUDGET)
        rows.append(
            {
                "pool": name,
                "failing": fails.mean(),
                "failing_of_best": fails[best].mean(),
                "failed_later": np.mean([fails[half].mean() for half in later_halves]),
            }
        )
    return pd.DataFrame(rows)


def controls(bench: Bench) -> pd.DataFrame:
    """The controls and repeats that a search of 600 runs on a healthy machine, as a share of that.

    The designs that fail are those of `failures`, and they raise an ordinary exception.
    """
    rows = []
    for name in bench.cases("rc43k", "enamine10k", "nasbench201"):
        replay = bench.problem(name)
        failing = frozenset(replay.pool.ids[_failing(replay.pool)].tolist())
        for strategy, ids in (
            ("random", frozenset[str]()),
            ("random", failing),
            ("default", failing),
        ):
            problem = replay.but(
                evaluate=partial(_replay_unless, failing=ids, error=ArithmeticError)
            )
            key = ["controls", pool_key(problem.pool), problem.settings(), strategy, len(ids)]
            shares = [
                bench.cached([*key, seed], partial(_control_share, problem, strategy, seed))
                for seed in bench.seed_range(3)
            ]
            row = {"pool": name, "strategy": strategy, "failing": len(ids) / len(problem.pool)}
            rows.append(row | {"mean_share": np.mean(shares), "largest_share": max(shares)})
    return pd.DataFrame(rows)


def _control_share(problem: ds.Problem, strategy: str, seed: int) -> float:
    result = ds.search(problem, budget=FAILURES_BUDGET, batch=50, strategy=strategy, seed=seed)
    return len(result.controls) / result.spent


def _failing(pool: ds.Pool) -> np.ndarray:
    """Which graphs fail: about 40% of them, for a structural reason that a model can learn.

    They are those with the most edges between two nodes that both lack the pool's commonest label.
    Ties are broken by the nodes with that label, then by all edges, then by edges between likes.
    """
    layout = pool.layout
    labels = layout.nodes["label"].data
    common = labels == np.bincount(labels).argmax()
    senders, receivers = layout.ends()
    edge_owners = np.repeat(np.arange(len(pool)), layout.edge_counts)
    node_owners = np.repeat(np.arange(len(pool)), layout.node_counts)
    counts = [
        np.bincount(edge_owners, ~common[senders] & ~common[receivers], len(pool)),
        np.bincount(node_owners, common, len(pool)),
        layout.edge_counts,
        np.bincount(edge_owners, labels[senders] == labels[receivers], len(pool)),
    ]
    # Graphs with the same counts share a rank, and so they fail together or not at all.
    ranks = np.unique(np.column_stack(counts), axis=0, return_inverse=True)[1].ravel()
    cut = min(np.unique(ranks), key=lambda rank: abs(np.mean(ranks >= rank) - FAILING_SHARE))
    return ranks >= cut


def _replay_unless(
    graph: nx.Graph, failing: frozenset[str], error: type[Exception] = ds.Failed
) -> dict[str, Any]:
    if graph.graph["id"] in failing:
        raise error("does not simulate")
    return graph.graph
