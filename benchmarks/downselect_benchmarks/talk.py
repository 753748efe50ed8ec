"""The four experiments of Sirico and Herber's talk (IDETC 2023), on rc43k, beside its numbers.

The talk's own 43,249 graphs could not be obtained, so its numbers are context and not a baseline.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.comparison import Run
from downselect.analysis.measures import Truth
from downselect.models.graphconv import GraphConv
from downselect.workflows.cache_keys import pool_key
from downselect_benchmarks import talk_figures
from downselect_benchmarks.suite import TOP_K, Bench

SEEDS = 2
EPOCHS = 600
QUICK_EPOCHS = 50
ITERATIONS = 5
# The talk evaluates a fifth of the pool, and trains on four fifths of that.
KNOWN_SHARE = 0.2
TRAINING_SHARE = 0.8
SMALLER_SHARES = (0.1, 0.05, 0.025, 0.01)
# For each known share, the size to which the loop tops its known set up.
LEAST_KNOWN = {KNOWN_SHARE: 2000, 0.1: 2000, 0.05: 2000, 0.025: 1000, 0.01: 400}

BASELINE = "baseline"
WITH_CENTRALITIES = "with centralities"

TALK_CLASSIFIERS = [
    {"features": BASELINE, "talk_accuracy": 0.79, "talk_precision": 0.77},
    {"features": WITH_CENTRALITIES, "talk_accuracy": 0.85, "talk_precision": 0.90},
]
TALK_DOWNSELECTIONS = [
    {"known": KNOWN_SHARE, "iterations": 4, "paid": 11282.2, "top_100": 88.2, "top_1000": 751.2},
    {"paid": 0.19 * 43249, "top_10": 9.2, "top_100": 85.2},
]


def classifiers(bench: Bench) -> pd.DataFrame:
    """Experiments 1 to 3: one classifier, by its features, the known share and the epoch."""
    problem = bench.problem("rc43k")
    epochs = QUICK_EPOCHS if bench.quick else EPOCHS
    settings = [(BASELINE, KNOWN_SHARE), (WITH_CENTRALITIES, KNOWN_SHARE)]
    if not bench.quick:
        settings += [(WITH_CENTRALITIES, share) for share in SMALLER_SHARES]
    rows = []
    for seed in bench.seed_range(SEEDS):
        for features, share in settings:
            model = GraphConv(epochs, centralities=features == WITH_CENTRALITIES)
            key = ["classifier", pool_key(problem.pool), features, share, seed]
            stages = bench.cached(key, partial(_tested_stages, problem, model, share, seed))
            rows += [{"features": features, "known": share} | stage for stage in stages]

    table = pd.DataFrame(rows)
    trained = table[table["epoch"] == epochs].drop(columns="epoch")
    summary = trained.groupby(["features", "known"]).mean().reset_index()
    summary = summary.merge(pd.DataFrame(TALK_CLASSIFIERS).assign(known=KNOWN_SHARE), how="left")

    baseline, enriched = (row for _, row in summary[summary["known"] == KNOWN_SHARE].iterrows())
    figures = {
        "1": talk_figures.confusion(baseline),
        "2": talk_figures.confusion(enriched),
        "3-epochs": talk_figures.by_epoch(table[table["features"] == WITH_CENTRALITIES]),
        "3-sizes": talk_figures.by_share(trained[trained["features"] == WITH_CENTRALITIES]),
    }
    for name, figure in figures.items():
        figure.savefig(bench.out / f"experiment-{name}.png", dpi=110)
    return summary.drop(columns=list(ds.Confusion._fields))


def _tested_stages(
    problem: ds.Problem, model: GraphConv, share: float, seed: int
) -> list[dict[str, Any]]:
    """Train a classifier of "at least as good as the known median", and test it as it learns."""
    pool, values = problem.pool.showing(problem.features), problem.pool.values("J")
    shuffled = np.random.default_rng(seed).permutation(len(pool))
    known, unknown = np.split(shuffled, [int(share * len(pool))])
    train, test = np.split(known, [int(TRAINING_SHARE * len(known))])
    good = values <= np.median(values[known])
    stages = []
    for epoch, weights in model.stages(seed, pool, train, good[train]):
        tested = ds.Confusion.of(model.logits(weights, pool, test) > 0, good[test])
        rest = ds.Confusion.of(model.logits(weights, pool, unknown) > 0, good[unknown])
        total = rest.total_set_accuracy(len(known))
        stages.append({"epoch": epoch, **tested.measures(), "total_set_accuracy": total})
    return stages


def downselection(bench: Bench) -> pd.DataFrame:
    """Experiment 4, and the same loop from smaller known sets.

    A row is the method stopped after so many iterations. `paid` counts the evaluations until then,
    and `top_*` the best graphs in Known 1 or Predicted 1. `cost` is ours: Predicted 1 is then
    evaluated, best first. It is blank unless every seed gets there.
    """
    problem = bench.problem("rc43k")
    truths = {top_k: Truth.of(problem, top_k) for top_k in (10, TOP_K, 1000)}
    model = GraphConv(QUICK_EPOCHS if bench.quick else EPOCHS)
    rows = []
    for share in [KNOWN_SHARE] if bench.quick else LEAST_KNOWN:
        paper = ds.Paper(share, ITERATIONS, LEAST_KNOWN[share], evaluate_final=False, model=model)
        comparison = bench.compare(
            "rc43k", [paper], SEEDS, problem, label="paper", budget=len(problem.pool), stop_at=None
        )
        setting = {"known": share, "least_known": LEAST_KNOWN[share]}
        for run in comparison.runs:
            rows += [setting | iteration for iteration in _iterations(run, truths)]
        if share == KNOWN_SHARE:
            figure = talk_figures.by_iteration(comparison.runs[0], problem.pool.values("J"))
            figure.savefig(bench.out / "experiment-4.png", dpi=110)
    groups = pd.DataFrame(rows).groupby(["known", "least_known", "iterations"], sort=False)
    ours = groups.mean(skipna=False).reset_index().assign(pool="rc43k")
    return pd.concat([ours, pd.DataFrame(TALK_DOWNSELECTIONS).assign(pool="the talk's own")])


def _iterations(run: Run, truths: Mapping[int, Truth]) -> Iterator[dict[str, float]]:
    """What a run of the paper's method had paid for and retained after each iteration."""
    for notes in run.rounds:
        for iteration in notes.get("iterations") or ():
            number, paid = iteration["iteration"], notes["known"]
            predicted = run.sets[f"Predicted 1 ({number})"]
            retained = np.append(run.sets[f"Known 1 ({number})"], predicted)
            row = {"iterations": number, "paid": paid}
            for top_k, truth in truths.items():
                row[f"top_{top_k}"] = truth.top_k * truth.recall(retained)[-1]
            row["cost"] = truths[TOP_K].cost(np.append(run.rows[:paid], predicted))
            yield row
