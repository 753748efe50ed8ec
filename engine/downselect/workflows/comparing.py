"""Strategies side by side, on paired seeds."""

import inspect
import io
import json
import sys
import time
from collections.abc import Iterable, Mapping
from importlib.metadata import version
from os import PathLike
from pathlib import Path
from typing import Any

import cloudpickle
import numpy as np

from downselect.analysis.comparison import Comparison, Run
from downselect.analysis.measures import Truth
from downselect.base import plain, progress
from downselect.base.arrays import text_hash
from downselect.base.errors import InputError
from downselect.base.files import replacing
from downselect.evaluation import Outcome
from downselect.execution.runner import Plan, run
from downselect.execution.workers import Evaluator
from downselect.graphs.pool import Pool
from downselect.problem import Problem, replay
from downselect.protocols import Strategy
from downselect.strategies.plugins import OWN_STRATEGIES, make_strategy, strategy_name, suggested_or
from downselect.study.study import Study, whole_number

_LIBRARIES = ("downselect", "jax", "flax", "jraph", "optax", "numpy", "scipy")


def compare(
    problem: Problem,
    strategies: Iterable[str | Strategy] | Mapping[str, str | Strategy],
    *,
    budget: int | None = None,
    seeds: int | Iterable[int] = 5,
    batch: int | None = None,
    top_k: int = 100,
    prior: Any = None,
    answers: Pool | None = None,
    stop_at: float | None = None,
    until_recall: float | None = None,
    path: str | PathLike[str] | None = None,
) -> Comparison:
    """Run each strategy on each seed, through the same `Study` that users get.

    Recall is measured against a replayed pool's values, or those that `answers` carries. Without
    either it is against the best that any run found, and each graph is evaluated once for all the
    runs. A run ends at the budget or, to save time, once its true recall has reached `stop_at` and
    its own estimate `until_recall`. With `path`, finished runs are kept there and not repeated,
    and the tables and curves go there.
    """
    given = _named(strategies, problem)
    named = {name: make_strategy(s) if isinstance(s, str) else s for name, s in given.items()}
    prints = {
        name: _fingerprint(s if s in list(OWN_STRATEGIES) else named[name])
        for name, s in given.items()
    }
    seeds = list(seeds if isinstance(seeds, Iterable) else range(whole_number("seeds", seeds, 1)))
    folder = None if path is None else Path(path)
    plan = Plan.of(problem, budget, batch)
    if problem.evaluate is None:
        raise InputError("To compare strategies, the problem needs an evaluate function.")
    answers = problem.pool if problem.evaluate is replay else answers
    truth = None
    if answers is not None:
        rows = answers.rows(problem.pool.ids)
        truth = Truth(problem, {n: answers.values(n)[rows] for n in problem.metrics}, top_k)
    if stop_at and not truth:
        raise InputError("stop_at needs a replayed pool, or answers.")
    paid = None if truth else Study(problem, strategy="random", path=folder and folder / "paid")
    shared = problem.but(evaluate=_PaidOnce(paid)) if paid else problem
    settings = problem.settings() | {
        "pool": f"{len(problem.pool)} graphs, {text_hash(plain.dumps(problem.pool.digests)):016x}",
        "budget": plan.budget,
        "batch": batch,
        "top_k": top_k,
        "stop_at": [stop_at, until_recall] if until_recall else stop_at,
    }

    def reached(study: Study) -> bool:
        rows = np.array([trial.row for trial in study.trials("ok")], int)
        found = not stop_at or bool(truth and np.isfinite(truth.cost(rows, stop_at)))
        return found and (
            not until_recall or bool((said := study.recall) and said.reaches(until_recall))
        )

    plan = Plan(plan.budget, batch, until=reached if stop_at or until_recall else None)
    runs = []
    for seed, name in progress.track([(s, n) for s in seeds for n in named], "Comparing"):
        study = Study(shared, top_k=top_k, seed=seed, strategy=named[name], prior=prior)
        identity = [settings, seed, study.settings["prior"], prints[name]]
        kept = folder and folder / "runs" / f"{text_hash(plain.dumps(identity)):016x}.json"
        runs.append(_run(study, plan, kept)._replace(strategy=name))
    comparison = Comparison(problem, runs, truth or _found(problem, paid, top_k), truth is not None)
    if folder:
        versions = {"python": sys.version.split()[0]} | {n: version(n) for n in _LIBRARIES}
        described = settings | {"strategies": list(named), "seeds": seeds, "versions": versions}
        comparison.save(folder, described)
    return comparison


class _PaidOnce:
    """An evaluator that keeps each outcome in a study of its own, and never pays twice."""

    def __init__(self, paid: Study) -> None:
        assert paid.problem.evaluate is not None
        self.paid, self.evaluate = paid, Evaluator(paid.problem.evaluate, paid.problem.learned)

    def __call__(self, graph: Any) -> Outcome:
        id = graph.graph["id"]
        with self.paid.store.transaction(write=False):
            trial = self.paid.store.trials.get(self.paid.pool.rows([id])[0])
        if trial and trial.status in ("ok", "failed"):
            return Outcome(trial.status, trial.metrics, trial.stored, trial.reason)
        outcome = self.evaluate(graph)
        # An accident, such as a typo, is kept only once something has worked.
        if outcome.status == "ok" or (outcome.status == "failed" and self.paid.count("ok")):
            self.paid.tell(id, outcome)
        return outcome


def _run(study: Study, plan: Plan, kept: Path | None) -> Run:
    if kept and kept.exists():
        return Run(**plain.loads(kept.read_text()))
    started, cpu = time.perf_counter(), time.process_time()
    run(study, plan)
    wall, cpu = time.perf_counter() - started, time.process_time() - cpu
    result = study.result(refresh=False)
    trials = sorted(study.trials("ok", "failed", "error"), key=lambda trial: trial.finished or 0)
    finished = Run(
        strategy="",
        seed=study.settings["seed"],
        rows=np.array([trial.row for trial in trials], int),
        strategy_seconds=float(result.rounds["seconds"].sum()),
        evaluator_seconds=float(sum(trial.seconds or 0 for trial in trials)),
        wall_seconds=wall,
        cpu_seconds=cpu,
        rounds=json.loads(result.rounds.to_json(orient="records")),
        sets={name: study.pool.rows(ids) for name, ids in result.sets.items()},
    )
    if kept:
        with replacing(kept) as scratch:
            scratch.write_text(plain.dumps(finished._asdict()))
    return finished


def _named(strategies: Any, problem: Problem) -> dict[str, Any]:
    if not isinstance(strategies, Mapping):
        listed = strategies.split(",") if isinstance(strategies, str) else list(strategies)
        listed = [item.strip() if isinstance(item, str) else item for item in listed]
        strategies = {s if isinstance(s, str) else strategy_name(s): s for s in listed}
        if len(strategies) < len(listed):
            raise InputError(
                "Two strategies share a name; pass a mapping from names to strategies."
            )
    if not strategies:
        raise InputError("Name at least one strategy to compare.")
    return {name: suggested_or(strategy, problem) for name, strategy in strategies.items()}


def _found(problem: Problem, paid: Study | None, top_k: int) -> Truth:
    assert paid is not None
    values = {name: np.full(len(problem.pool), np.nan) for name in problem.learned}
    for trial in paid.trials("ok"):
        for name, column in values.items():
            column[trial.row] = trial.metrics[name]
    known = {name: problem.pool.values(name) for name in problem.known}
    return Truth(problem, values | known, top_k)


def _fingerprint(strategy: str | Strategy) -> int:
    """Changes with the strategy's settings, the engine's version, and the code of plug-ins."""
    sources = {version("downselect")}

    class Noting(cloudpickle.Pickler):
        def reducer_override(self, item: Any) -> Any:
            if inspect.isclass(item) or inspect.isfunction(item):
                file = getattr(inspect.getmodule(item), "__file__", None) or ""
                if file.endswith(".py") and not item.__module__.startswith("downselect."):
                    sources.add(Path(file).read_text(errors="replace"))
            return super().reducer_override(item)

    try:
        Noting(buffer := io.BytesIO()).dump(strategy)
    except Exception:  # what cannot be described is never taken for an earlier run
        return time.time_ns()
    return text_hash(repr([buffer.getvalue(), sorted(sources)]))
