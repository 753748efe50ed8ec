"""The whole job in one call: make or resume a study, run it, and write its results."""

from contextlib import suppress
from os import PathLike
from typing import Any

from downselect.analysis.result import Result
from downselect.base.errors import DownselectError, InputError
from downselect.execution.plan import Plan
from downselect.execution.runner import run, sigterm_raises
from downselect.problem import Problem
from downselect.protocols import Strategy
from downselect.study.study import Study


def search(
    problem: Problem,
    *,
    budget: int | None = None,
    top_k: int | None = None,
    seed: int | None = None,
    strategy: str | Strategy | None = None,
    prior: Any = None,
    path: str | PathLike[str] | None = None,
    on_change: str | None = None,
    batch: int | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    executor: Any = None,
    **more: Any,
) -> Result:
    """Find the best `top_k` graphs within `budget` evaluations.

    `Study` explains `top_k`, `seed`, `strategy`, `prior`, `path` and `on_change`. `Plan` explains
    the rest, and has `more`: `patience`, `until_recall`, `until`, `retry_failed` and `keep_going`.
    Whatever ends the search early, the exception carries what was found as its `result`.
    """
    plan = Plan.of(problem, budget, batch, workers, timeout, executor, **more)
    if isinstance(problem, Problem) and problem.evaluate is None:
        raise InputError("This problem has no evaluate function: drive it with ds.Study.")
    study = Study(
        problem,
        top_k=top_k,
        seed=seed,
        strategy=strategy,
        prior=prior,
        path=path,
        on_change=on_change,
    )
    with sigterm_raises():
        try:
            run(study, plan)
            result = study.result()
        except BaseException as stop:
            _leave_results(study, stop)
            raise
    if study.path:
        result.save()
    return result


def _leave_results(study: Study, stop: BaseException) -> None:
    """Put what was found on the exception that ends a search, and in the study's tables."""
    with suppress(DownselectError), study.store.database.hurried():
        vars(stop)["result"] = result = study.result(refresh=False)
        if study.path is None:
            stop.add_note("The finished evaluations are in this exception's `result`.")
        else:
            result.save_tables()
            stop.add_note(f"The finished evaluations are in {study.path}; the same call resumes.")
