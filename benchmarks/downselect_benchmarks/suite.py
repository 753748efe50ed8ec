"""What the benchmarks share: the evaluated pools, and the way that strategies are run on them."""

import dataclasses
import functools
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import downselect as ds
from downselect_benchmarks import pad_table, schedules, tables

QUICK_SIZE = 600
_SLOW = ("pad", "rc5-shelf", "schedules")


class Case(NamedTuple):
    """A search to measure. `source` is a bundled pool's loader, or an outside file's stem."""

    source: Callable[[], ds.Pool] | str
    goal: Mapping[str, str]
    budget: int
    batch: int = 50
    top_k: int = 100
    held_out: bool = False


_J, _DOCKING = {"J": "min"}, {"docking_score": "min"}
CASES = {
    "rc43k": Case(tables.rc43k, _J, 2500),
    "enamine10k": Case("enamine10k", _DOCKING, 2100, batch=105),
    "nasbench201": Case("nasbench201", {"cifar10_valid_acc": "max"}, 1200),
    "nasbenchmacro": Case("nasbenchmacro", {"mean_acc": "max"}, 800),
    "enamine50k": Case("enamine50k", _DOCKING, 2982, batch=497, top_k=500),
    "pad": Case(pad_table.pool, {"score": "min"}, 2500),
    "rc5-bump": Case(tables.rc5_bump, _J, 2000, held_out=True),
    "rc5-shelf": Case(tables.rc5_shelf, _J, 2000, held_out=True),
    "schedules": Case(schedules.pool, {"throughput": "max"}, 2000, held_out=True),
    "nasbench201-cifar100": Case(
        "nasbench201", {"cifar100_valid_acc_12ep": "max"}, 2000, held_out=True
    ),
}


@dataclasses.dataclass(frozen=True)
class Bench:
    """One invocation. In `quick` mode pools and budgets shrink, so its figures mean nothing.

    `only` limits the cases by name, and `seeds` overrides each benchmark's number of seeds.
    """

    out: Path
    pools: Path | None = None
    quick: bool = False
    only: tuple[str, ...] = ()
    seeds: int | None = None

    @functools.cached_property
    def known(self) -> dict[str, Case]:
        """The usual cases, and those that `goals.json` among the outside pools describes."""
        if self.pools is None or not (file := self.pools / "goals.json").exists():
            return CASES
        try:
            listed = json.loads(file.read_text(encoding="utf-8-sig")).items()
            return CASES | {name: Case(name, **{"budget": 2000, **case}) for name, case in listed}
        except (ValueError, TypeError, AttributeError) as error:
            form = '{"my-pool": {"goal": {"J": "min"}}}'
            raise ds.InputError(f"{file} should look like {form}: {error}.") from error

    def cases(self, *names: str) -> list[str]:
        """Those of the named cases (by default, all) that are wanted and at hand."""
        wanted = self.only or (("rc43k",) if self.quick else self.known)
        return [n for n in names or self.known if n in wanted and self._source(n) is not None]

    def problem(self, name: str, **changes: Any) -> ds.Problem:
        pool = _loaded(self._source(name), self.quick)
        return ds.Problem.replay(pool, **{"goal": self.known[name].goal, "name": name, **changes})

    def seed_range(self, count: int) -> range:
        """Reported seeds count from 0. Those from 100 are for tuning."""
        return range(self.seeds or (1 if self.quick else count))

    def compare(
        self, name: str, strategies: Any, seeds: int, problem: ds.Problem | None = None, **more: Any
    ) -> ds.Comparison:
        """`ds.compare` on a case, kept in its folder. Runs end when the cost is known."""
        case, problem = self.known[name], problem or self.problem(name)
        share = 0.88 if len(problem.goal) == 1 else 0.8
        settings: dict[str, Any] = {"budget": case.budget, "batch": case.batch, "top_k": case.top_k}
        settings |= {"stop_at": share if case.top_k == 100 else None, **more}
        if self.quick:
            settings |= {"budget": min(settings["budget"], 160), "batch": 40, "top_k": 10}
        folder = self.out / "searches" / settings.pop("label", name)
        return ds.compare(
            problem, strategies, seeds=self.seed_range(seeds), path=folder, **settings
        )

    def default(self, name: str) -> ds.Comparison:
        """The default's headline runs. They go on until its own estimate would stop them."""
        ending: Any = {"stop_at": 0.9, "until_recall": 0.9} if self.known[name].top_k == 100 else {}
        return self.compare(name, ["default"], 5 if name in _SLOW else 10, **ending)

    def _source(self, name: str) -> Callable[[], ds.Pool] | Path | None:
        source = self.known[name].source
        if not isinstance(source, str):
            return source
        return next(self.pools.glob(f"{source}.jsonl*"), None) if self.pools else None


@functools.lru_cache(maxsize=2)
def _loaded(source: Callable[[], ds.Pool] | Path, quick: bool) -> ds.Pool:
    pool = ds.Pool.read(source) if isinstance(source, Path) else source()
    if quick and len(pool) > QUICK_SIZE:
        pool = pool.subset(np.random.default_rng(0).choice(pool.ids, QUICK_SIZE, replace=False))
    return pool
