"""The whole job in one call: make or resume a study, run it, and write its results."""

import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import timedelta
from os import PathLike
from typing import Any

from downselect.analysis.result import Result
from downselect.base import signals
from downselect.base.errors import DownselectError, InputError
from downselect.execution.plan import Plan
from downselect.execution.runner import run
from downselect.problem import Problem
from downselect.protocols import Strategy
from downselect.study.study import Study

log = logging.getLogger("downselect")


def search(
    problem: Problem,
    *,
    budget: float | None = None,
    top_k: int | None = None,
    seed: int | None = None,
    strategy: str | Strategy | None = None,
    prior: Any = None,
    path: str | PathLike[str] | None = None,
    on_change: str | None = None,
    revise: bool = False,
    tolerance: float | Mapping[str, float] | None = None,
    batch: int | None = None,
    workers: int | None = None,
    timeout: float | None = None,
    executor: Any = None,
    patience: float | None = None,
    until_recall: float | None = None,
    until: Callable[[Study], bool] | None = None,
    retry_failed: bool = False,
    keep_going: bool = False,
    time_limit: float | timedelta | str | None = None,
) -> Result:
    """Find the best `top_k` graphs within `budget`, which by default counts evaluations.

    `Study` explains the arguments from `top_k` to `tolerance`. `Plan` explains the rest, in
    `execution/plan.py`. Whatever ends the search early, the exception carries what was found as
    its `result`.
    """
    plan = Plan.of(
        problem,
        budget,
        batch=batch,
        workers=workers,
        timeout=timeout,
        executor=executor,
        patience=patience,
        until_recall=until_recall,
        until=until,
        retry_failed=retry_failed,
        keep_going=keep_going,
        time_limit=time_limit,
    )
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
        revise=revise,
        tolerance=tolerance,
    )
    result = _finish(study, plan)
    if study.path:
        result.save()
    return result


@signals.guarded
def _finish(study: Study, plan: Plan) -> Result:
    try:
        out_of_time = run(study, plan)
        if out_of_time:
            log.warning("The time limit has ended the run. The same call or command goes on.")
        result = study.result(refresh=not out_of_time)
        signals.checkpoint()
    except BaseException as stop:
        _leave_results(study, stop)
        raise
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
