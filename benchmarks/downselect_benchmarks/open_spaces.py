"""Searches of spaces that are not listed."""

import itertools
import json
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import TOP_SHARE, Truth
from downselect.problem import replay
from downselect_benchmarks import hidden, open_peers, tables
from downselect_benchmarks.suite import QUICK_BUDGET, QUICK_TOP_K, TOP_K, Bench, mean_and_interval
from downselect_problems import circuit

SEEDS = 5
BATCH = 50
MARKS: dict[str, Callable[[ds.Pool], Any]] = {
    "rc43k-j": hidden.circuit_marks,
    "pad": hidden.pad_marks,
    "nasbench201": hidden.cell_marks,
}
PEERS: dict[str, Callable[..., Iterator[int]]] = {
    **{
        f"evolution, {size} by {rivals}": partial(
            open_peers.evolution, population=size, tournament=rivals
        )
        for size, rivals in ((20, 5), (50, 10), (100, 25), (100, 5), (300, 10))
    },
    "local search, with restarts": open_peers.hill_climbing,
    "local search, best first": open_peers.best_first,
}
# A peer that has stalled looks at the same designs for ever, so it is stopped after so many looks.
PEER_LOOKS = 100_000
LIBRARY = "quinazoline94m.json"
LIBRARY_BUDGET, CIRCUIT_BUDGET, IMPEDANCES = 1000, 2000, 9
_SCORE_ROUNDING = 1e-9


def hidden_pools(bench: Bench) -> pd.DataFrame:
    """The cost on listed pools when only `sample` and `neighbours` show them."""
    rows = []
    for name in bench.cases(*MARKS):
        answers, case = bench.answers(name), bench.known[name]
        space = hidden.Hidden(answers, bench.cached(["marks", name], partial(MARKS[name], answers)))
        truth = Truth.of(
            ds.Problem.replay(answers, case.goal), QUICK_TOP_K if bench.quick else TOP_K
        )
        seeds = bench.seed_range(SEEDS)
        search = partial(hidden_cost, bench, name, space, truth)
        costs = {
            "default, listed": bench.default(name).by_seed["cost"].tolist(),
            "default, open": [bench.cached(["open", name, s], partial(search, s)) for s in seeds],
        }
        for peer, looks in PEERS.items():
            runs = (looks(space, truth.points[:, 0], np.random.default_rng(seed)) for seed in seeds)
            costs[peer] = [truth.cost(_paid_for(run, len(space))) for run in runs]
        rows += [{"pool": name, "search": n, **mean_and_interval(c)} for n, c in costs.items()]
    return pd.DataFrame(rows)


def hidden_cost(
    bench: Bench, name: str, space: hidden.Hidden, truth: Truth, seed: int, **more: Any
) -> float:
    answers, case = bench.answers(name), bench.known[name]
    evaluate = case.evaluate or replay
    problem = ds.Problem(space, lambda graph: evaluate(answers[graph.graph["id"]]), case.goal)

    def cost(study: ds.Study) -> float:
        return truth.cost(answers.rows(study.pool.ids[study.history().rows]))

    result = ds.search(
        problem,
        budget=QUICK_BUDGET if bench.quick else case.budget,
        batch=BATCH,
        top_k=truth.top_k,
        seed=seed,
        until=lambda study: bool(np.isfinite(cost(study))),
        **more,
    )
    return cost(result.study)


def library(bench: Bench) -> pd.DataFrame:
    """The evaluations until 88 of the top 100 of a library of 94 million molecules are found."""
    if bench.pools is None:
        return pd.DataFrame()
    files = [bench.pools / LIBRARY, bench.pools.parent / "spaces" / LIBRARY]
    return pd.DataFrame(
        bench.cached(["library", file.read_text(), seed], partial(library_search, file, seed))
        for file in list(filter(Path.exists, files))[:1]
        for seed in bench.seed_range(SEEDS)
    )


def library_search(file: Path, seed: int, **more: Any) -> dict[str, float]:
    from downselect_benchmarks import reagents

    described = json.loads(file.read_text(encoding="utf-8"))
    best = np.array([score for _, score in described["top"]])
    last = best.min()
    places_for_ties = np.sum(best <= last + _SCORE_ROUNDING)

    def found(study: ds.Study) -> np.ndarray:
        """How many of the top have been found after each evaluation."""
        scores = study.history().values[:, 0]
        ties = np.cumsum(np.abs(scores - last) <= _SCORE_ROUNDING).clip(max=places_for_ties)
        return np.cumsum(scores > last + _SCORE_ROUNDING) + ties

    started, wanted = time.process_time(), round(TOP_SHARE * len(best))
    result = ds.search(
        reagents.problem(described),
        budget=LIBRARY_BUDGET,
        batch=BATCH,
        seed=seed,
        until=lambda study: bool((found(study) >= wanted).any()),
        **more,
    )
    curve = found(result.study)
    return {
        "seed": seed,
        "cost": float(np.argmax(curve >= wanted) + 1) if curve[-1] >= wanted else np.nan,
        "found": int(curve[-1]),
        "cpu_seconds": time.process_time() - started,
    }


def open_circuits(bench: Bench) -> pd.DataFrame:
    """The evaluations until a circuit of up to nine impedances beats the best of rc43k."""
    budget = BATCH if bench.quick else CIRCUIT_BUDGET
    return pd.DataFrame(
        bench.cached(["open circuits", seed], partial(_circuit_search, budget, seed))
        for seed in bench.seed_range(SEEDS)
    )


def _circuit_search(budget: int, seed: int) -> dict[str, float]:
    listed = float(tables.rc43k().values("J").min())

    def costs(study: ds.Study) -> np.ndarray:
        return -study.history().values[:, 0]

    problem = circuit(IMPEDANCES)
    result = ds.search(
        problem,
        budget=budget,
        batch=BATCH,
        seed=seed,
        until=lambda study: bool((costs(study) < listed).any()),
    )
    better = np.flatnonzero(costs(result.study) < listed)
    return {
        "seed": seed,
        "evaluations": float(better[0] + 1) if len(better) else np.nan,
        "J": float(np.nanmin(costs(result.study))),
        "best_of_rc43k": listed,
    }


def _paid_for(looks: Iterator[int], size: int) -> np.ndarray:
    """The rows in the order in which each was first looked at."""
    return np.fromiter(dict.fromkeys(itertools.islice(looks, min(PEER_LOOKS, 10 * size))), int)
