"""Trials and evaluations as DataFrames, in the user's own signs and units."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from downselect.base.checks import unused
from downselect.evaluation import FULL_FIDELITY, Evaluation, Fault, Outcome, Status, Verdict
from downselect.history import History
from downselect.problem import Problem
from downselect.study.judging import kind_of
from downselect.study.standing import FINISHED, Standing, Trial, status_of

# So many characters of the evaluator's digest stand for a version that the user has not named.
_SHORT_DIGEST = 8


class RuledEvaluation(NamedTuple):
    """An evaluation, with whose fault it was if it failed, and the latest verdict on it."""

    evaluation: Evaluation
    fault: Fault | None
    verdict: Verdict | None

    @property
    def status(self) -> Status:
        return status_of(self.evaluation.outcome, self.fault)


def attempts_of(standing: Standing) -> list[RuledEvaluation]:
    verdicts = standing.rows.verdict_on
    return [
        RuledEvaluation(evaluation, standing.fault(evaluation), verdicts.get(evaluation.number))
        for evaluation in standing.rows.evaluations
    ]


def frame(*groups: Mapping[str, Any]) -> pd.DataFrame:
    """These groups of columns, in order. A name that is taken gets an underscore after it."""
    columns: dict[str, Any] = {}
    for group in groups:
        for name, column in group.items():
            columns[unused(name, columns)] = column
    return pd.DataFrame(columns)


def texts(values: Sequence[Any]) -> pd.Series:
    """A column of text, in which None is blank."""
    return pd.Series(["" if value is None else str(value) for value in values], dtype=str)


def metric_columns(outcomes: Sequence[Outcome], names: Sequence[str]) -> dict[str, np.ndarray]:
    return {
        name: np.array([outcome.metrics.get(name, np.nan) for outcome in outcomes], float)
        for name in names
    }


def extra_columns(trials: Sequence[Trial]) -> dict[str, pd.Series]:
    """What the results hold besides metrics, but for the names under which any holds an array."""
    stored = [trial.outcome.extras.unpacked() for trial in trials]
    names = dict.fromkeys(name for extras in stored for name in extras)
    return {
        name: pd.Series([extras.get(name, np.nan) for extras in stored])
        for name in names
        if not any(hasattr(extras.get(name), "__array__") for extras in stored)
    }


def trial_columns(trials: Sequence[Trial]) -> dict[str, Any]:
    """The bookkeeping columns of `result.evaluations`."""
    evaluations = [trial.evaluation for trial in trials if trial.evaluation]
    return {
        "reason": texts([trial.reason for trial in trials]),
        "seconds": np.array([trial.outcome.seconds for trial in trials], float),
        "round": pd.Series([trial.request.round for trial in trials], dtype="Int64"),
        "origin": texts([trial.origin for trial in trials]),
        "fault": texts([trial.fault for trial in trials]),
        **_task_columns(evaluations),
        "cost": np.array([trial.cost for trial in trials], float),
    }


def attempt_table(
    attempts: Sequence[RuledEvaluation], ids: np.ndarray, first: list[str]
) -> pd.DataFrame:
    """`result.attempts`. `first` names the metrics that come before the others."""
    evaluations = [attempt.evaluation for attempt in attempts]
    outcomes = [evaluation.outcome for evaluation in evaluations]
    others = {name for outcome in outcomes for name in outcome.metrics} - set(first)
    verdicts = [attempt.verdict for attempt in attempts]
    return frame(
        {
            "id": texts([ids[evaluation.row] for evaluation in evaluations]),
            "status": texts([attempt.status for attempt in attempts]),
        },
        metric_columns(outcomes, [*first, *sorted(others)]),
        {
            "reason": texts([outcome.reason for outcome in outcomes]),
            "seconds": np.array([outcome.seconds for outcome in outcomes], float),
            "origin": texts([evaluation.origin for evaluation in evaluations]),
            "fault": texts([attempt.fault for attempt in attempts]),
            **_task_columns(evaluations),
            "worker": texts([outcome.worker for outcome in outcomes]),
            "verdict": texts([verdict and verdict.ruling for verdict in verdicts]),
            "note": texts([verdict and verdict.reason for verdict in verdicts]),
            "time": pd.to_datetime([each.time for each in evaluations], unit="s", utc=True),
        },
    )


def by_graph(trials: Sequence[Trial], history: History, problem: Problem) -> dict[int, Trial]:
    """One full-fidelity trial for each graph.

    With noise it is the first that worked, and its metrics are the `history`'s estimated means.
    """
    found: dict[int, Trial] = {}
    for trial in trials:
        if trial.request.fidelity == FULL_FIDELITY:
            found[trial.row] = min(found.get(trial.row, trial), trial, key=_rank_of_status)
    if not history.repeats:
        return found
    for row, values in zip(history.rows.tolist(), history.values, strict=True):
        if found[row].status == Status.OK:
            means = {n: problem.sign(n) * v for n, v in zip(history.names, values, strict=True)}
            outcome = found[row].outcome
            metrics = {name: float(means[name]) for name in outcome.metrics}
            found[row] = found[row]._replace(outcome=outcome._replace(metrics=metrics))
    return found


def _rank_of_status(trial: Trial) -> int:
    return FINISHED.index(trial.status)


def reason_of(trial: Trial) -> str:
    """Why a trial failed, with its level unless that is the full one."""
    level = trial.request.fidelity
    return trial.reason if level == FULL_FIDELITY else f"at the level {level}: {trial.reason}"


def failure_table(trials: Sequence[Trial]) -> pd.DataFrame:
    """Failures by their level and kind, the commonest first."""
    groups: dict[tuple[Status, str, str], list[Trial]] = {}
    for trial in trials:
        if trial.status != Status.OK:
            kind = trial.status, trial.request.fidelity, kind_of(trial.reason)
            groups.setdefault(kind, []).append(trial)
    rows = []
    for group in sorted(groups.values(), key=len, reverse=True):
        ids = list(dict.fromkeys(trial.id for trial in group))
        rows.append((len(group), str(group[0].status), reason_of(group[0]), ids[0], ids))
    return pd.DataFrame(rows, columns=["count", "status", "reason", "example", "ids"])


def _task_columns(evaluations: Sequence[Evaluation]) -> dict[str, Any]:
    """Which level and repeat each evaluation was, and by which version of the evaluator."""
    versions = [each.version or (each.code or "")[:_SHORT_DIGEST] for each in evaluations]
    return {
        "fidelity": texts([evaluation.fidelity for evaluation in evaluations]),
        "repeat": np.array([evaluation.repeat for evaluation in evaluations], int),
        "version": texts(versions),
    }
