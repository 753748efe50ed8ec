"""The default against the peers, and against itself with one part taken out."""

import dataclasses
from typing import Any

import pandas as pd

import downselect as ds
from downselect.models.learner import ADAM
from downselect_benchmarks import pad_table
from downselect_benchmarks.suite import CASES, Bench

PEERS = ("boosted", "wl-gp")
_COLUMNS = ["strategy", "seeds", "reached", "cost", "cost_ci", "recall", "recall_ci"]


def peers(bench: Bench) -> pd.DataFrame:
    """Each pool's cost. Where a run ends at its budget, `recall` is the figure to read."""
    tables = []
    for name in bench.cases():
        others = [*PEERS, *["ridge"] * (name == "pad")]
        comparisons = [bench.default(name), bench.compare(name, others, 5)]
        if name == "pad":
            comparisons.append(bench.compare(name, **_with_fields(bench), seeds=5))
        runs, first = [run for each in comparisons for run in each.runs], comparisons[0]
        together = ds.Comparison(first.problem, runs, first.truth, exact=True)
        together.plot().savefig(bench.out / f"peers-{name}.png", dpi=110)
        tables += [table_of(comparison, name) for comparison in comparisons]
    return pd.concat(tables)


def forest(bench: Bench) -> pd.DataFrame:
    """The forest peer, apart from the others because a seed takes minutes on larger pools."""
    return pd.concat(table_of(bench.compare(n, ["forest"], 3), n) for n in bench.cases())


def ablations(bench: Bench) -> pd.DataFrame:
    """What each part of the default earns."""
    blend: Any = ds.Likeliest().model
    process, structural, plain = blend.members
    models = {
        "no Gaussian process": ds.Blend([structural, plain]),
        "no structural network": ds.Blend([process, plain]),
        "no plain network": ds.Blend([process, structural]),
        "no networks": process,
        "Adam for both networks": ds.Blend(
            [process, dataclasses.replace(structural, optimizer=ADAM), plain]
        ),
        "equal weights": dataclasses.replace(blend, pull=1e3),
        "no diffusion features": ds.Blend(
            [ds.GaussianProcess(("near", "subtrees", "pairs", "totals", "flow")), plain]
        ),
    }
    tables = []
    for name in bench.cases("rc43k", "enamine10k", "nasbench201", "pad"):
        # The pad's runs are long, so it tries only the parts that the other pools leave in doubt.
        tried = ["Adam for both networks", "equal weights"] if name == "pad" else models
        parts = bench.compare(name, {part: ds.Likeliest(models[part]) for part in tried}, 3)
        whole = [run for run in bench.default(name).runs if run.seed in bench.seed_range(3)]
        together = ds.Comparison(parts.problem, [*whole, *parts.runs], parts.truth, exact=True)
        tables.append(table_of(together, name))
    return pd.concat(tables)


def sizes(bench: Bench) -> pd.DataFrame:
    """Recall at a fixed budget, for a small pool and for a top k from 1 to 1,000."""
    tables = []
    for name in bench.cases("rc43k", "nasbench201"):
        whole = bench.problem(name)
        small = whole.but(graphs=whole.pool.subset(whole.pool.ids[:300]))
        for problem, top_k, budget, batch in (
            (small, 10, 60, 5),
            (whole, 1, 400, 50),
            (whole, 10, 400, 50),
            (whole, 1000, 2000, 250),
        ):
            size = {"top_k": top_k, "budget": budget, "batch": batch}
            comparison = bench.compare(name, ["default", *PEERS], 3, problem, stop_at=None, **size)
            tables.append(table_of(comparison, name).assign(graphs=len(problem.pool), **size))
    return pd.concat(tables).drop(columns=["reached", "cost", "cost_ci"])


def table_of(comparison: ds.Comparison, name: str) -> pd.DataFrame:
    table = comparison.table[_COLUMNS].copy()
    table.insert(0, "pool", name + " (held out)" * (name in CASES and CASES[name].held_out))
    return table


def _with_fields(bench: Bench) -> dict[str, Any]:
    answers, problem = bench.problem("pad").pool, pad_table.replay()
    problem = problem.but(graphs=problem.pool.subset(answers.ids))
    return {
        "strategies": {"field surrogate": problem.strategy},
        "problem": problem,
        "answers": answers,
    }
