"""From stored trials to what a strategy sees. Signs are turned here and nowhere else."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType

import numpy as np

from downselect.base.arrays import frozen
from downselect.graphs.pool import Pool
from downselect.history import History, Prior
from downselect.problem import Problem
from downselect.protocols import Outlook, Recall, nest, part
from downselect.storage.store import Trial


def sign(problem: Problem, name: str) -> float:
    """The factor that makes higher better."""
    return -1.0 if problem.goal.get(name) == "min" else 1.0


def history(
    problem: Problem, pool: Pool, trials: Sequence[Trial], top_k: int, priors: tuple[Prior, ...]
) -> History:
    trials = sorted(trials, key=lambda trial: trial.chosen)
    told = [trial for trial in trials if trial.status in ("ok", "failed")]
    rows = np.array([trial.row for trial in told], int)
    known = {name: frozen(sign(problem, name) * pool.values(name)) for name in problem.known}
    others = set(known).union(*(trial.metrics for trial in told)) - set(problem.metrics)
    names = (*problem.metrics, *sorted(others))
    values = np.empty((len(told), len(names)))
    for column, name in enumerate(names):
        reported = sign(problem, name) * np.array([t.metrics.get(name, np.nan) for t in told])
        values[:, column] = known[name][rows] if name in known else reported

    limits = {}
    free = np.ones(len(pool), bool)
    free[[trial.row for trial in trials if trial.status != "released"]] = False
    for name, bounds in problem.limits.items():
        low, high = sorted(sign(problem, name) * bound for bound in bounds)
        limits[name] = low, high
        if name in known:
            free &= (known[name] >= low) & (known[name] <= high)
    return History(
        rows=rows,
        ok=np.array([trial.status == "ok" for trial in told], bool),
        values=values,
        names=names,
        goals=tuple(problem.goal),
        limits=limits,
        known=known,
        free=np.flatnonzero(free),
        pending=np.array([t.row for t in trials if t.status in ("queued", "pending")], int),
        top_k=top_k,
        priors=priors,
        forecasts=tuple(MappingProxyType(trial.forecasts) for trial in told),
        extras=tuple(trial.stored for trial in told),
        subject=problem.metrics[0] if len(problem.metrics) == 1 else None,
    )


def outlook_arrays(outlook: Outlook | None) -> dict[str, np.ndarray]:
    if outlook is None:
        return {}
    arrays = {name: getattr(outlook, name) for name in ("rows", "probability", "recall")}
    return {k: v for k, v in arrays.items() if v is not None} | nest("sets", outlook.sets)


def outlook_from(arrays: Mapping[str, np.ndarray]) -> Outlook:
    recall = Recall(*arrays["recall"].tolist()) if "recall" in arrays else None
    rows = arrays.get("rows", np.zeros(0, int))
    return Outlook(rows, arrays.get("probability"), recall, part("sets", arrays))
