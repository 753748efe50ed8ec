"""Searches with many workers, and with designs that fail."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.base.arrays import text_hash
from downselect_benchmarks.suite import Bench

WORKERS = 32


def workers(bench: Bench) -> pd.DataFrame:
    """32 worker processes on rc43k, with evaluations that sleep for 2 to 20 s.

    `busy` is the share of the workers' time spent evaluating, from the call of `ds.search` to the
    start of the last evaluation; after that the budget, not the engine, leaves them idle.
    """
    replay, rows = bench.problem("rc43k"), []
    count, scale, budget = (2, 0.002, 40) if bench.quick else (WORKERS, 1.0, 800)
    truth = Truth.of(replay, 100)

    def evaluate(graph: Any) -> dict[str, float]:
        start = time.time()
        time.sleep(scale * (2 + 18 * (text_hash(graph.graph["id"]) % 1000) / 999))
        return {"J": graph.graph["J"], "start": start, "end": time.time()}

    for seed in bench.seed_range(2):
        kept = bench.out / "workers" / f"{seed}.csv"
        if not kept.exists():
            began = time.time()
            result = ds.search(
                replay.but(evaluate=evaluate), budget=budget, workers=count, seed=seed
            )
            kept.parent.mkdir(parents=True, exist_ok=True)
            result.evaluations.assign(began=began).to_csv(kept)
        table = pd.read_csv(kept)
        last = table["start"].max()
        worked = (table["end"].clip(upper=last) - table["start"]).sum()
        busy = worked / count / (last - table["began"][0])
        rows.append({"seed": seed, "busy": busy, "cost": truth.cost(replay.pool.rows(table["id"]))})
    return pd.DataFrame(rows)


def failures(bench: Bench) -> pd.DataFrame:
    """The share of failures in the later half of 600 evaluations, when 40% of a pool fails.

    The graphs that fail are those with the most edges between two nodes that are both unlike the
    pool's commonest label, with ties broken by other counts. `failing_of_best` is their share of
    the 600 best values: what a search that did not learn of failures would meet.
    """
    rows = []
    for name in bench.cases("rc43k", "enamine10k", "nasbench201"):
        replay = bench.problem(name)
        failing = _failing(replay.pool)
        problem = replay.but(evaluate=_unless(replay.pool.ids[failing]))
        comparison = bench.compare(
            name, ["default"], 3, problem, budget=600, stop_at=None, label=f"{name}-failing"
        )
        late = [failing[run.rows[len(run.rows) // 2 :]].mean() for run in comparison.runs]
        best = failing[np.argsort(-Truth.of(replay, 1).points[:, 0])[:600]]
        shares: dict[str, Any] = {"failing": failing, "failing_of_best": best, "failed_later": late}
        rows.append({"pool": name, **{key: np.mean(value) for key, value in shares.items()}})
    return pd.DataFrame(rows)


def _failing(pool: ds.Pool) -> np.ndarray:
    held = pool.layout
    labels = held.nodes["label"].data
    senders, receivers = held.ends()
    common = labels == np.bincount(labels).argmax()
    owners = np.repeat(np.arange(len(pool)), held.edge_counts)
    counts: Any = np.bincount(owners, ~common[senders] & ~common[receivers], len(pool))
    counts += np.add.reduceat(common * 1e-2, held.node_starts[:-1]) + 1e-4 * held.edge_counts
    counts += np.bincount(owners, labels[senders] == labels[receivers], len(pool)) * 1e-6
    cut = min(np.unique(counts), key=lambda count: abs(np.mean(counts >= count) - 0.4))
    return counts >= cut


def _unless(ids: np.ndarray) -> Callable[[Any], Any]:
    failing = set(ids.tolist())

    def evaluate(graph: Any) -> Any:
        if graph.graph["id"] in failing:
            raise ds.Failed("does not simulate")
        return graph.graph

    return evaluate
