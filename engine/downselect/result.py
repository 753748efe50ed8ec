"""A study's tables, in the user's own signs and units."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from downselect import plain, ranking, snapshot
from downselect.errors import InputError
from downselect.ledger import FINISHED
from downselect.store import Trial

if TYPE_CHECKING:
    from downselect.study import Study


class Result:
    """A snapshot: it does not change when the study goes on.

    Attributes:
        recall: The estimated share of the true top k that has been evaluated, or None.
        history: The same results as a strategy sees them, with its forecasts.
    """

    def __init__(self, study: "Study") -> None:
        self.study, self.problem = study, study.problem
        with study.store.transaction(write=False):
            self.pool = study.pool
            self.history = study.history()
            self.spent, self.pending = study.spent, study.pending
            self._trials = sorted(study.trials(*FINISHED), key=lambda trial: trial.finished or 0)
            self._outlook = snapshot.outlook_from(study.store.arrays("outlook"))
            self._rounds = study.store.rounds()
        self._by_row = {trial.row: trial for trial in self._trials}
        self.recall = self._outlook.recall

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        """Every evaluation, in the order in which the results came."""
        return self._table(self._trials, "reason", "seconds", "round", "origin")

    @cached_property
    def top(self) -> pd.DataFrame:
        """The best evaluated graphs within the limits, best first."""
        history = self.history
        table = self._table([self._by_row[row] for row in history.rows[history.top]])
        if len(history.goals) > 1:
            points = history.values[history.top, : len(history.goals)]
            table.insert(2, _unused("layer", table), ranking.layers(points, len(points)))
        return table

    @cached_property
    def shortlist(self) -> pd.DataFrame:
        """The unevaluated graphs, likeliest members of the top k first.

        `probability` is NaN where the strategy gives none.
        """
        rows, probability = self._outlook.rows, self._outlook.probability
        probability = np.full(len(rows), np.nan) if probability is None else probability
        unevaluated = np.union1d(self.history.free, self.history.pending)
        unranked = np.setdiff1d(unevaluated, rows)
        kept = np.isin(rows, unevaluated)
        rows = np.concatenate([rows[kept], unranked])
        return pd.DataFrame(
            {
                "id": self.pool.ids[rows],
                "status": np.where(np.isin(rows, self.pool.find(self.pending)), "pending", "free"),
                "probability": np.append(probability[kept], np.full(len(unranked), np.nan)),
                **{name: self.pool.values(name)[rows] for name in self.problem.known},
            }
        )

    @cached_property
    def sets(self) -> dict[str, list[str]]:
        """The ids in each group that the strategy names, such as the paper's "Predicted 1"."""
        return {name: self.pool.ids[rows].tolist() for name, rows in self._outlook.sets.items()}

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each batch chosen: results known, seconds taken, recall, and diagnostics."""
        return pd.DataFrame(self._rounds, columns=None if self._rounds else ["round", "seconds"])

    def outcome(self, id: Any) -> dict[str, Any]:
        """Everything that evaluating a graph returned: metrics, arrays and text."""
        trial = self._by_row.get(self.pool.rows([id])[0])
        if trial is None:
            raise InputError(f"Graph {id!r} has not been evaluated.")
        return {**trial.metrics, **plain.loads(trial.stored)}

    def __repr__(self) -> str:
        return f"<Result: {len(self._trials):,} of {len(self.pool):,} graphs evaluated>"

    def _table(self, trials: Sequence[Trial], *fields: str) -> pd.DataFrame:
        columns: dict[str, Any] = {
            name: pd.Series([getattr(trial, name) for trial in trials], dtype=str)
            for name in ("id", "status")
        }
        rows = [trial.row for trial in trials]
        for name in self.history.names:
            values = [trial.metrics.get(name, np.nan) for trial in trials]
            known = name in self.problem.known
            column = self.pool.values(name)[rows] if known else np.array(values, float)
            columns[_unused(name, columns)] = column
        for name in fields:
            values = [getattr(trial, name) for trial in trials]
            dtype = {"seconds": float, "round": "Int64"}.get(name, str)
            columns[_unused(name, columns)] = pd.Series(values, dtype=dtype)
        return pd.DataFrame(columns)


def _unused(name: str, columns: Any) -> str:
    """A column never takes the place of an earlier one: its name gets an underscore instead."""
    return _unused(f"{name}_", columns) if name in columns else name
