"""The default against the peers, and against itself with one part taken out."""

import dataclasses
from typing import Any

import pandas as pd

import downselect as ds
from downselect.strategies.default import default_model
from downselect_benchmarks import pad_table
from downselect_benchmarks.suite import HEADLINE_SEEDS, Bench, title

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


def batches(bench: Bench) -> pd.DataFrame:
    """The cost at the default batch, which grows with the results. The peers get the same."""
    tables = []
    for name in bench.cases("rc43k-fields", "nasbench201", "nasbenchmacro"):
        for strategies, seeds in (["default"], HEADLINE_SEEDS), (PEERS, 5):
            tables.append(table_of(bench.compare(name, strategies, seeds, batch=None), name))
    return joined(tables)


def ablations(bench: Bench) -> pd.DataFrame:
    """What the networks earn, and what they earn by learning the fields."""
    process, *ensembles = default_model().members
    without_fields = [
        dataclasses.replace(each, fields=False)
        for each in ensembles
        if isinstance(each, ds.Ensemble)
    ]
    strategies = {
        "default": ds.Likeliest(),
        "no networks": ds.Likeliest(process),
        "no fields": ds.Likeliest(ds.Blend([process, *without_fields])),
    }
    names = bench.cases("truss", "water", "grid", "pad", "rc43k-fields", "nasbench201")
    return joined([table_of(bench.compare(name, strategies, 5), name) for name in names])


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
