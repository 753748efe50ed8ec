"""A study's tables, in the user's own signs and units."""

import re
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from downselect.base import plain, ranking
from downselect.base.errors import InputError
from downselect.base.files import replacing
from downselect.formats import sheets
from downselect.storage.store import Trial
from downselect.study import snapshot
from downselect.study.ledger import FINISHED

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure

    from downselect.study.study import Study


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
            self._outlook_known = study.store.setting("outlook_known")
            self._rounds = study.store.rounds()
        self._by_row = {trial.row: trial for trial in self._trials}
        self.recall = self._outlook.recall

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        """Every evaluation, in the order in which the results came."""
        return self._table(self._trials, "reason", "seconds", "round", "origin")

    @cached_property
    def top(self) -> pd.DataFrame:
        """The best graphs within the limits, best first, with all that they stored but arrays."""
        history = self.history
        table = self._table([self._by_row[row] for row in history.rows[history.top]])
        if len(history.goals) > 1:
            points = history.values[history.top, : len(history.goals)]
            table.insert(2, _unused("layer", table), ranking.layers(points, len(points)))
        extras = pd.DataFrame([plain.loads(history.extras[i]) for i in history.top])
        for name, column in extras.items():
            if not any(isinstance(value, np.ndarray) for value in column):
                table[_unused(str(name), table)] = column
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

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Failures by reason, the commonest first. Reasons that differ in numbers are merged."""
        groups: dict[tuple[str, str], list[Trial]] = {}
        for trial in self._trials:
            if trial.status != "ok":
                groups.setdefault((trial.status, re.sub(r"[\d.]+", "", trial.reason)), []).append(
                    trial
                )
        rows = [(len(g), g[0].status, g[0].reason, g[0].id) for g in groups.values()]
        rows.sort(key=lambda row: -row[0])
        return pd.DataFrame(rows, columns=["count", "status", "reason", "example"])

    def outcome(self, id: Any) -> dict[str, Any]:
        """Everything that evaluating a graph returned: metrics, arrays and text."""
        trial = self._by_row.get(self.pool.rows([id])[0])
        if trial is None:
            raise InputError(f"Graph {id!r} has not been evaluated.")
        return {**trial.metrics, **plain.loads(trial.stored)}

    def graph(self, id: Any) -> "nx.Graph":
        return self.pool[id]

    def field(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The forecasts of an array that were made before evaluation, and the arrays that came."""
        history = self.history
        pairs = zip(
            (said.get(name) for said in history.forecasts), history.stored(name), strict=True
        )
        both = [pair for pair in pairs if pair[0] is not None and pair[1] is not None]
        return np.array([pair[0] for pair in both], float), np.array(
            [pair[1] for pair in both], float
        )

    @property
    def predicted_fields(self) -> list[str]:
        names = {
            n for said in self.history.forecasts for n, value in said.items() if np.ndim(value)
        }
        return sorted(name for name in names if len(self.field(name)[0]))

    def headline(self) -> str:
        """The best value so far and the recall estimate, in a line."""
        parts = [f"recall {self.recall}"] if self.recall else []
        if len(top := self.history.top):
            name = self.history.goals[0]
            best = snapshot.sign(self.problem, name) * self.history.values[top[0], 0]
            parts.insert(0, f"best {name} {best:.5g}")
        return ", ".join(parts)

    def facts(self) -> dict[str, str]:
        """How the study stands, for people."""
        problem, counts = self.problem, Counter(trial.status for trial in self._trials)
        counts.update(pending=len(self.pending), imported=len(self._trials) - self.spent)
        device = [notes["device"] for notes in self._rounds if "device" in notes]
        age = len(self.history) - (self._outlook_known or 0)
        facts = {
            "Goal": ", ".join(f"{way}imise {name}" for name, way in problem.goal.items())
            + f"; top {self.history.top_k:,}",
            "Limits": ", ".join(
                f"{name} {relation} {bound:g}"
                for name, bounds in problem.limits.items()
                for relation, bound in zip((">=", "<="), bounds, strict=True)
                if np.isfinite(bound)
            ),
            "Evaluated": f"{len(self._trials):,} of {len(self.pool):,} graphs "
            f"({len(self._trials) / len(self.pool):.1%})",
            "Results": ", ".join(f"{count:,} {name}" for name, count in counts.items() if count),
            "Recall": f"{self.recall}{f', before the last {age:,} results' * (age > 0)}"
            * bool(self.recall),
            "Strategy": "{strategy}, seed {seed}".format(**self.study.settings),
            "Device": device[-1] if device else "",
        }
        return {name: fact for name, fact in facts.items() if fact}

    def figures(self) -> "dict[str, Figure]":
        """The report's plots: "progress", "recall", "front", "quality" and "pmse <field>"."""
        from downselect.report.plots import figures

        return figures(self)

    def draw(self, id: Any) -> "Figure":
        """An evaluated design, in the problem's own picture if it has one."""
        from downselect.report.drawing import draw_graph

        draw = self.problem.draw
        return draw(self.graph(id), self.outcome(id)) if draw else draw_graph(self.graph(id))

    def save_tables(self, folder: str | PathLike[str] | None = None) -> Path:
        """Write evaluations.csv and top.csv, by default in the study's folder."""
        if not (folder := folder or self.study.path):
            raise InputError("This study has no folder; name one to save to.")
        for name in ("evaluations", "top"):
            sheets.write_frame(Path(folder, f"{name}.csv"), getattr(self, name))
        return Path(folder)

    def save(self, folder: str | PathLike[str] | None = None) -> None:
        """Write the two tables and report.html."""
        from downselect.report.page import page

        with replacing(self.save_tables(folder) / "report.html") as scratch:
            scratch.write_text(page(self), encoding="utf-8", errors="replace")

    def export(self, folder: str | PathLike[str], count: int | None = None) -> list[Path]:
        """Write the best designs as top.jsonl, and as the files that the problem exports."""
        from downselect.report.export import export

        return export(self, Path(folder), count)

    def __repr__(self) -> str:
        evaluated = f"{len(self._trials):,} of {len(self.pool):,} graphs evaluated"
        return f"<Result: {', '.join(filter(None, [evaluated, self.headline()]))}>"

    def _repr_html_(self) -> str:
        from downselect.report.page import summary

        return str(summary(self))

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
