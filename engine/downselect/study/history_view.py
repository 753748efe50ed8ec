"""From a study's trials to the `History` that a strategy sees, in which higher is always better."""

from collections.abc import Iterable, Sequence

import numpy as np

from downselect.base.arrays import frozen
from downselect.evaluation import Status
from downselect.graphs.fields import FieldReader
from downselect.graphs.pool import Pool
from downselect.history import History, Prior
from downselect.problem import Problem
from downselect.study.standing import KNOWN, OPEN, Trial


def history_of(
    problem: Problem,
    pool: Pool,
    trials: Iterable[Trial],
    top_k: int,
    priors: tuple[Prior, ...],
    reader: FieldReader,
) -> History:
    in_order = sorted(trials, key=lambda trial: trial.request.chosen)

    def rows_with(*statuses: Status) -> np.ndarray:
        return np.array([trial.row for trial in in_order if trial.status in statuses], int)

    results = [trial for trial in in_order if trial.status in KNOWN]
    known = {name: frozen(problem.sign(name) * pool.values(name)) for name in problem.known}
    names, values = _metrics(problem, results, known)

    limits = {}
    free = np.ones(len(pool), bool)
    free[rows_with(*KNOWN, *OPEN, Status.ERROR)] = False
    for name, bounds in problem.limits.items():
        low, high = sorted(problem.sign(name) * bound for bound in bounds)
        limits[name] = low, high
        if name in known:
            free &= (known[name] >= low) & (known[name] <= high)
    return History(
        rows=rows_with(*KNOWN),
        ok=np.array([trial.status == Status.OK for trial in results], bool),
        values=values,
        names=names,
        goals=tuple(problem.goal),
        limits=limits,
        known=known,
        free=np.flatnonzero(free),
        pending=rows_with(*OPEN),
        undecided=rows_with(Status.ERROR),
        top_k=top_k,
        priors=priors,
        forecasts=tuple(trial.request.forecasts for trial in results),
        extras=tuple(trial.outcome.extras for trial in results),
        reader=reader,
        subject=problem.metrics[0] if len(problem.metrics) == 1 else None,
    )


def _metrics(
    problem: Problem, results: Sequence[Trial], known: dict[str, np.ndarray]
) -> tuple[tuple[str, ...], np.ndarray]:
    """The metrics' names, the problem's own first, and a row of their values for each result."""
    reported = [trial.outcome.metrics for trial in results]
    others = set(known).union(*reported) - set(problem.metrics)
    names = (*problem.metrics, *sorted(others))
    values = np.empty((len(results), len(names)))
    for column, name in enumerate(names):
        if name in known:
            values[:, column] = known[name][[trial.row for trial in results]]
        else:
            values[:, column] = [problem.sign(name) * each.get(name, np.nan) for each in reported]
    return names, values
