"""The default against the peers, and against itself with one part taken out."""

from typing import Any

import pandas as pd

import downselect as ds
from downselect.strategies.default import default_model
from downselect_benchmarks import pad_table
from downselect_benchmarks.suite import Bench, title

PEERS = ("boosted", "wl-gp")
_COLUMNS = ["strategy", "seeds", "reached", "cost", "cost_ci", "recall", "recall_ci"]


def peers(bench: Bench) -> pd.DataFrame:
    """Each pool's cost. Where a run ends at its budget, `recall` is the figure to read."""
    tables = []
    for name in bench.cases():
        default = bench.default(name)
        if name == "pad":
            others = [bench.compare(name, [*PEERS, "ridge"], seeds=5), _pad_with_fields(bench)]
        else:
            others = [bench.compare(name, PEERS, seeds=5)]
        comparisons = [default, *others]
        runs = [run for comparison in comparisons for run in comparison.runs]
        together = ds.Comparison(default.problem, runs, default.truth, exact=True)
        together.plot().savefig(bench.out / f"peers-{name}.png", dpi=110)
        tables += [table_of(comparison, name) for comparison in comparisons]
    return joined(tables)


def forest(bench: Bench) -> pd.DataFrame:
    """The forest peer, apart from the others because a seed takes minutes on larger pools."""
    return joined([table_of(bench.compare(n, ["forest"], seeds=3), n) for n in bench.cases()])


def ablations(bench: Bench) -> pd.DataFrame:
    """What each part of the default earns."""
    process, structural, plain = default_model().members
    models = {
        "no Gaussian process": ds.Blend([structural, plain]),
        "no structural network": ds.Blend([process, plain]),
        "no plain network": ds.Blend([process, structural]),
        "no networks": process,
        "equal weights": ds.Blend([process, structural, plain], pull=1e3),
        "no diffusion features": ds.Blend(
            [ds.GaussianProcess(("near", "subtrees", "pairs", "totals", "flow")), plain]
        ),
    }
    tables = []
    for name in bench.cases("rc43k", "enamine10k", "nasbench201"):
        parts = bench.compare(name, {part: ds.Likeliest(models[part]) for part in models}, 3)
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
        searches: list[tuple[ds.Problem, dict[str, Any]]] = [
            (small, {"top_k": 10, "budget": 60, "batch": 5}),
            (whole, {"top_k": 1, "budget": 400, "batch": 50}),
            (whole, {"top_k": 10, "budget": 400, "batch": 50}),
            (whole, {"top_k": 1000, "budget": 2000, "batch": 250}),
        ]
        for problem, size in searches:
            comparison = bench.compare(name, ["default", *PEERS], 3, problem, stop_at=None, **size)
            table = table_of(comparison, name).drop(columns=["reached", "cost", "cost_ci"])
            tables.append(table.assign(graphs=len(problem.pool), **size))
    return joined(tables)


def table_of(comparison: ds.Comparison, name: str) -> pd.DataFrame:
    """A comparison's costs and recalls, under the name of its case."""
    table = comparison.table[_COLUMNS].copy()
    table.insert(0, "pool", title(name))
    return table


def joined(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """The tables as one, which is empty if none of a benchmark's pools was at hand."""
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _pad_with_fields(bench: Bench) -> ds.Comparison:
    """The pad's own strategy, which needs an evaluator that returns the pressure profiles."""
    answers, whole = bench.problem("pad").pool, pad_table.replay()
    problem = whole.but(graphs=whole.pool.subset(answers.ids))
    return bench.compare("pad", {"field surrogate": problem.strategy}, 5, problem, answers=answers)
