"""Searches with a cheap level, against the full level alone and against funnels with hindsight.

Cost is all that is spent, in full evaluations, until 88 of the true top 100 have been evaluated in
full. On the two small tables it is until 9 of the top 10 have.
"""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import networkx as nx
import numpy as np
import pandas as pd

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.base.arrays import best_first
from downselect.evaluation import FULL_FIDELITY
from downselect_benchmarks import cheap_tables
from downselect_benchmarks.suite import (
    QUICK_BUDGET,
    QUICK_TOP_K,
    TABLES,
    TOP_K,
    Bench,
    mean_and_interval,
)

SEEDS = 5
CHEAP = "cheap"
TABLE_TOP_K, TABLE_SHARE, TABLE_BATCH = 10, 0.9, 10
EARLY_ACCURACY, EARLY_COST = "cifar10_valid_acc_12ep", 0.06
SPOILT_CASES = ("nasbench201", *TABLES)
# A funnel's search of the cheap level goes on for this many batches, which is past its best n.
FUNNEL_BATCHES = 22


class Case(NamedTuple):
    """A problem at full fidelity, and for each graph its true value and its cheap one."""

    problem: ds.Problem
    truth: Truth
    batch: int
    cheap: ds.Fidelity
    cheap_values: np.ndarray

    def with_values(self, values: np.ndarray) -> "Case":
        """The same case with a cheap level that gives just these values."""
        level = ds.Fidelity(looking_up(self.problem.pool, values), self.cheap.cost)
        return self._replace(cheap=level, cheap_values=values)


def run(bench: Bench) -> pd.DataFrame:
    rows = []
    for name, case in cases(bench):
        costs = _costs(bench, name, case)
        rows += [{"case": name, "search": n, **mean_and_interval(c)} for n, c in costs.items()]
    return pd.DataFrame(rows)


def _costs(bench: Bench, name: str, case: Case) -> dict[str, list[float]]:
    seeds = bench.seed_range(SEEDS)

    def by_seed(label: str, measure: Callable[[int], Any]) -> list[Any]:
        return [bench.cached([label, name, seed], partial(measure, seed)) for seed in seeds]

    costs = {"with the cheap level": by_seed("two levels", partial(two_level_cost, case))}
    if name in TABLES:
        alone = by_seed("one level", partial(spent, case.problem, case.truth, case.batch))
    else:
        alone = bench.default(name).by_seed["cost"].tolist()
    at_random = [np.random.default_rng(seed).permutation(len(case.problem.pool)) for seed in seeds]
    costs |= {
        "full alone": alone,
        "funnel, at random": best_funnel(case, at_random),
        "funnel, by our search": best_funnel(case, by_seed("funnel", partial(cheap_order, case))),
    }
    if name in SPOILT_CASES:
        shuffled = np.random.default_rng(0).permutation(case.cheap_values)
        for label, values in (("useless", shuffled), ("reversed", -case.cheap_values)):
            costs[f"{label} level"] = by_seed(
                label, partial(two_level_cost, case.with_values(values))
            )
    return costs


def cases(bench: Bench) -> Iterator[tuple[str, Case]]:
    top_k = QUICK_TOP_K if bench.quick else TOP_K
    for name in bench.cases("pad", "rc43k-j", "nasbench201"):
        problem, answers = bench.problem(name), bench.answers(name)
        truth = Truth.of(ds.Problem.replay(answers, problem.goal), top_k)
        case = Case(
            problem, truth, bench.known[name].batch, ds.Fidelity(None, EARLY_COST), truth.signs
        )
        if name == "nasbench201":
            yield name, case.with_values(answers.values(EARLY_ACCURACY))
            continue
        level = cheap_tables.LEVELS["pad-coarse" if name == "pad" else "rc43k-short"]
        values = cheap_tables.cheap_values(level.pool)[problem.metrics[0]]
        values = values[level.problem().pool.rows(answers.ids)]
        case = case._replace(cheap=ds.Fidelity(level.evaluator(), level.cost), cheap_values=values)
        yield name, case if name == "pad" else case.with_values(values)
    for name, cost in TABLES.items():
        file = bench.pools and bench.pools / f"{name}.csv"
        if file and file.exists() and (name in bench.only or not (bench.only or bench.quick)):
            yield name, table_case(pd.read_csv(file), cost)


def table_case(table: pd.DataFrame, cost: float) -> Case:
    """From the columns `smiles`, `HF` and `LF`."""
    from downselect.formats.molecules import molecule_graph

    pool = ds.Pool(map(molecule_graph, table["smiles"]))
    problem = ds.Problem(pool, looking_up(pool, table["HF"].to_numpy()), {"HF": "max"})
    truth = Truth(problem, {"HF": table["HF"].to_numpy()}, TABLE_TOP_K)
    truth.share = TABLE_SHARE
    case = Case(problem, truth, TABLE_BATCH, ds.Fidelity(None, cost), truth.signs)
    return case.with_values(table["LF"].to_numpy())


def looking_up(pool: ds.Pool, values: np.ndarray) -> Callable[[nx.Graph], float]:
    by_id = dict(zip(pool.ids.tolist(), values.tolist(), strict=True))
    return lambda graph: by_id[graph.graph["id"]]


def two_level_cost(case: Case, seed: int, **more: Any) -> float:
    return spent(
        case.problem.but(cheaper={CHEAP: case.cheap}), case.truth, case.batch, seed, **more
    )


def spent(problem: ds.Problem, truth: Truth, batch: int, seed: int, **more: Any) -> float:
    """What the default has spent when it has evaluated the wanted share of the top in full."""

    def so_far(study: ds.Study) -> float:
        trials = sorted(study.trials(ds.Status.OK, ds.Status.FAILED), key=lambda t: t.finished)
        is_full = np.array([trial.request.fidelity == FULL_FIDELITY for trial in trials], bool)
        count = truth.cost(np.array([trial.row for trial in trials], int)[is_full])
        totals = np.cumsum([trial.cost for trial in trials])[is_full]
        return float(totals[int(count) - 1]) if np.isfinite(count) else np.nan

    budget = max(25 * truth.top_k, QUICK_BUDGET) * problem.costs(problem.pool).mean()
    settings: dict[str, Any] = {"batch": batch, "top_k": truth.top_k, "seed": seed, **more}
    result = ds.search(
        problem, budget=budget, until=lambda study: bool(np.isfinite(so_far(study))), **settings
    )
    return so_far(result.study)


def cheap_order(case: Case, seed: int, **more: Any) -> np.ndarray:
    """The rows in the order in which our search of the cheap level alone evaluates them."""
    top_k, problem = case.truth.top_k, case.problem.but(evaluate=case.cheap.evaluate)
    budget = min(FUNNEL_BATCHES * case.batch, len(problem.pool) // 3)
    result = ds.search(problem, budget=budget, batch=case.batch, top_k=top_k, seed=seed, **more)
    return result.history.rows


def best_funnel(case: Case, orders: list[np.ndarray]) -> list[float]:
    """Each order's cost, for the one n whose mean cost is the least.

    The first n graphs are evaluated cheaply, and then in full from the best of them down.
    """
    merit, price = case.truth.signs[0] * case.cheap_values, case.problem.but(cost=case.cheap.cost)
    longest, each = min(map(len, orders)), float(price.costs(price.pool)[0])
    table = np.array(
        [
            [
                n * each + case.truth.cost(order[:n][best_first(merit[order[:n]])])
                for order in orders
            ]
            for n in np.unique(np.geomspace(1, longest, 300).round().astype(int))
        ]
    )
    return table[np.nan_to_num(table.mean(axis=1), nan=np.inf).argmin()].tolist()


def unequal_costs(bench: Bench) -> pd.DataFrame:
    """What is spent where costs vary tenfold, by a search that is told them and one that is not.

    The costs are log-uniform from 1 to 10: at random, or rising with the graph's true merit.
    """
    rows = []
    for name in bench.cases("nasbenchmacro", "nasbench201", "water"):
        problem, batch = bench.problem(name), bench.known[name].batch
        answers = ds.Problem.replay(bench.answers(name), problem.goal)
        truth = Truth.of(answers, QUICK_TOP_K if bench.quick else TOP_K)
        ranks = np.argsort(np.argsort(truth.points[:, 0])) / len(truth.points)
        blind = bench.compare(name, ["default"], SEEDS).runs
        for kind, share in (
            ("random", np.random.default_rng(0).permutation(ranks)),
            ("merit", ranks),
        ):
            costs = 10**share
            told = partial(spent, problem.but(cost=looking_up(problem.pool, costs)), truth, batch)
            found = {
                "told": [
                    bench.cached([kind, name, s], partial(told, s)) for s in bench.seed_range(SEEDS)
                ],
                "not told": [_spent_on(run.rows, truth, costs) for run in blind],
            }
            for search, each in found.items():
                rows.append(
                    {"pool": name, "costs": kind, "search": search, **mean_and_interval(each)}
                )
    return pd.DataFrame(rows)


def _spent_on(rows: np.ndarray, truth: Truth, costs: np.ndarray) -> float:
    count = truth.cost(rows)
    return float(costs[rows[: int(count)]].sum()) if np.isfinite(count) else np.nan
