"""A study's results: its tables, and the way to its figures and files."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from downselect.analysis import facts, forecasts, tables
from downselect.base import plain, ranking
from downselect.base.checks import unused, whole_number
from downselect.base.errors import InputError, StorageError
from downselect.base.owned import write_files
from downselect.evaluation import Origin, Ruling
from downselect.formats import sheets
from downselect.graphs.fields import Support
from downselect.protocols import Needed
from downselect.strategies.noise import denoised
from downselect.study.proposals import stored_guesses, stored_outlook
from downselect.study.standing import FINISHED, Trial

if TYPE_CHECKING:
    import networkx as nx
    from matplotlib.figure import Figure

    from downselect.analysis.families import Grouping
    from downselect.study.study import Study


class Result:
    """A snapshot: it does not change when the study goes on.

    Attributes:
        recall: The estimated share of the true top k that has been evaluated. It is None if the
            strategy gives none, or if graphs were added or results withdrawn since it was made.
        recall_is_outdated: Whether it is None for the second reason.
        history: The same results as a strategy sees them, with its forecasts. If they are
            noisy, its values are the estimated means.
        trials: Where each graph that was evaluated in full stands, by its row in the pool.
        every_trial: Those of every level and repeat, in the order in which they finished.
    """

    def __init__(self, study: "Study") -> None:
        self.study, self.problem = study, study.problem
        with study.ledger.reading() as standing:
            self.pool, self.history = study.pool, study.history()
            self.spent, self.pending, self.recall = study.spent, study.pending, study.recall
            self.every_trial = sorted(study.trials(*FINISHED), key=lambda trial: trial.finished)
            self.ruled = tables.attempts_of(standing)
            self._outlook = stored_outlook(study.store)
            self.settings, self._rounds = study.store.settings(), study.store.rounds()
            self._errors = np.zeros_like(self.history.values)
            if self.history.repeats:
                guesses = stored_guesses(study.store, self.history)
                self.history, self._errors, _ = denoised(self.history, guesses)
        self.trials = tables.by_graph(self.every_trial, self.history, self.problem)
        self._groupings: dict[int, Grouping] = {}
        self.recall_is_outdated = self._outlook.recall is not None and self.recall is None

    @cached_property
    def evaluations(self) -> pd.DataFrame:
        """The evaluation that counts for each graph, level and repeat, as they finished."""
        trials = self.every_trial
        return tables.frame(*self._leading_columns(trials), tables.trial_columns(trials))

    @cached_property
    def attempts(self) -> pd.DataFrame:
        """Every evaluation that the study has ever had, with controls and withdrawn results."""
        return tables.attempt_table(self.ruled, self.pool.ids, self.problem.learned)

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The attempts that only served to settle whose fault a failure was, or to test an edit."""
        served = [
            attempt.evaluation.origin == Origin.CONTROL
            or bool(attempt.verdict and attempt.verdict.ruling == Ruling.REPEATED)
            for attempt in self.ruled
        ]
        return self.attempts[np.array(served, bool)].reset_index(drop=True)

    @cached_property
    def top(self) -> pd.DataFrame:
        """The best graphs within the limits, best first, with all that they stored but arrays."""
        history = self.history
        trials = [self.trials[row] for row in history.rows[history.top]]
        noise = {}
        if history.repeats:
            noise = {f"{name}_error": self.standard_errors(name) for name in self.problem.learned}
            noise["repeats"] = history.repeats.runs[history.top]
        table = tables.frame(*self._leading_columns(trials), noise, tables.extra_columns(trials))
        if len(history.goals) > 1:
            points = history.values[history.top, : len(history.goals)]
            table.insert(2, unused("layer", table), ranking.layers(points, len(points)))
        return table

    def standard_errors(self, name: str) -> np.ndarray:
        """A goal's or a limited metric's standard error in each row of `top`; 0 without noise."""
        return self._errors[self.history.top, self.history.names.index(name)]

    @cached_property
    def near_misses(self) -> pd.DataFrame:
        """The graphs that break a limit, the nearest first, with the limits that each `breaks`."""
        history = self.history
        outside = np.flatnonzero(history.ok & ~history.feasible)
        nearest = outside[np.argsort(-history.target[outside], kind="stable")][: history.top_k]
        broken = [facts.broken_limits(self, position) for position in nearest]
        trials = [self.trials[row] for row in history.rows[nearest]]
        return tables.frame(*self._leading_columns(trials), {"breaks": tables.texts(broken)})

    @cached_property
    def shortlist(self) -> pd.DataFrame:
        """The unevaluated graphs, likeliest members of the top k first.

        `probability` is NaN where the strategy gives none, or where it is out of date.
        """
        unevaluated, ranked = np.sort(self.history.unevaluated), self._outlook.rows
        kept = np.isin(ranked, unevaluated)
        rows = np.concatenate([ranked[kept], np.setdiff1d(unevaluated, ranked)])
        probability = np.full(len(rows), np.nan)
        if self._outlook.probability is not None and not self.recall_is_outdated:
            probability[: kept.sum()] = self._outlook.probability[kept]
        status = np.select(
            [np.isin(rows, self.pool.find(self.pending)), np.isin(rows, self.history.undecided)],
            ["pending", "error"],
            "free",
        )
        return tables.frame(
            {"id": self.pool.ids[rows], "status": status, "probability": probability},
            {name: self.pool.values(name)[rows] for name in self.problem.known},
        )

    @property
    def has_ranking(self) -> bool:
        """Whether the strategy has ranked the `shortlist`. If not, it is in the pool's order."""
        return len(self._outlook.rows) > 0

    @cached_property
    def sets(self) -> dict[str, list[str]]:
        """The ids in each group that the strategy names, such as the paper's "Predicted 1"."""
        return {name: self.pool.ids[rows].tolist() for name, rows in self._outlook.sets.items()}

    @cached_property
    def rounds(self) -> pd.DataFrame:
        """A row for each batch chosen: results known, seconds taken, recall, and diagnostics."""
        return pd.DataFrame(self._rounds, columns=None if self._rounds else ["round", "seconds"])

    @cached_property
    def revisions(self) -> pd.DataFrame:
        """Each revision: its `time`, the `evaluations` there were by then, and its `changes`."""
        table = pd.DataFrame(self.settings["revisions"], columns=["time", "evaluations", "changes"])
        times = pd.to_datetime(table["time"], unit="s", utc=True)
        return table.assign(time=times, changes=table["changes"].map("; ".join))

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Failures by reason, the commonest first, with all their `ids`.

        Reasons that differ only in numbers are merged.
        """
        return tables.failure_table(self.every_trial)

    def explain(self) -> pd.DataFrame:
        """The structural rules that go with good results, broken limits and failure.

        There is a row for each rule, and none if nothing is clear. docs/deciding.md has the
        columns.
        """
        return self._rules.copy()

    def families(self, most: int = 8, *, members: bool = False) -> pd.DataFrame:
        """The top in at most `most` families of really different designs, a row for each.

        With `members`, there is a row for each design of the top, and equivalent ones share it.
        """
        from downselect.analysis import families

        if (most := whole_number("most", most, 1)) not in self._groupings:
            self._groupings[most] = families.grouping(self, most)
        table = families.design_table if members else families.family_table
        return table(self, self._groupings[most])

    def predict(self, graphs: Any) -> pd.DataFrame:
        """Each learned metric with a 90% interval, for networkx graphs, a `Pool`, or ids.

        Every call fits the models anew. docs/stopping.md has the columns.
        """
        from downselect.analysis.predicting import predict

        return predict(self, graphs)

    def needed(self, recall: float = 0.9) -> Needed | None:
        """About how many more evaluations reach this recall, if the strategy can say."""
        if not (isinstance(recall, Real) and 0 < recall <= 1):
            raise InputError(f"A recall is a share between 0 and 1, such as 0.9, not {recall!r}.")
        return self.recall and self._outlook.needed_for(recall, self.results_since_recall)

    @property
    def results_since_recall(self) -> int:
        """How many results have come in since the recall was estimated."""
        return len(self.history) - self.settings.get("outlook_known", 0)

    def outcome(self, id: Any) -> dict[str, Any]:
        """Everything that evaluating a graph returned: metrics, arrays and text.

        With noise, the metrics are the estimated means, and the rest is of the first run.
        """
        trial = self.trials.get(self.pool.rows([id])[0])
        if trial is None:
            raise InputError(f"Graph {id!r} has not been evaluated.")
        return {**trial.outcome.metrics, **trial.outcome.extras.unpacked()}

    def graph(self, id: Any) -> "nx.Graph":
        if id not in self.pool:
            raise KeyError(f"The pool has no graph with the id {id!r}.")
        if self.problem.is_open and id not in self.study.pool:  # the window has moved on since
            return self.pool[id]
        return self.study.candidates.graph(str(id), as_text=True)

    def field(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """The forecasts of a field that were made before evaluation, and the values that came.

        Arrays are stacked along a new first axis. A field on nodes or edges has a row of channels
        for each node or edge of each design. What is unknown is NaN.
        """
        pairs = self.forecast_pairs.get(name)
        if not pairs:
            return np.zeros(0), np.zeros(0)
        join = np.stack if self.history.fields[name].support == Support.ARRAY else np.vstack
        _, predicted, actual = zip(*pairs, strict=True)
        return join(predicted, dtype=float), join(actual, dtype=float)

    def pmse(self, name: str) -> pd.DataFrame:
        """A field's `pmse` at each point, and the number of `forecasts` that it is the mean of.

        A point is an array's index, or the name of a node or an edge in any design that has it.
        """
        if name not in self.forecast_pairs:
            has = ", ".join(self.predicted_fields) or "none"
            raise InputError(f"No field {name!r} was forecast. Those that were: {has}.")
        support = self.history.fields[name].support
        return forecasts.pmse_table(self.forecast_pairs[name], support, self.pool.layout)

    @property
    def predicted_fields(self) -> list[str]:
        """The names for which `field` and `pmse` have something to give."""
        return list(self.forecast_pairs)

    @cached_property
    def forecast_pairs(self) -> dict[str, list[forecasts.Pair]]:
        """For each field that was forecast, every forecast beside what came of it."""
        names = {name for trial in self.trials.values() for name in trial.request.forecasts.bulky}
        found = {name: forecasts.pairs(self.history, name) for name in sorted(names)}
        return {name: pairs for name, pairs in found.items() if pairs}

    def headline(self) -> str:
        """The best value so far and the recall estimate, in a line."""
        history = self.history
        if not len(history.top):
            return "nothing within the limits" if history.ok.any() else ""
        name = history.goals[0]
        best = f"best {name} {self.problem.sign(name) * history.values[history.top[0], 0]:.5g}"
        return f"{best}, recall {self.recall}" if self.recall else best

    def facts(self) -> dict[str, str]:
        """How the study stands, for people."""
        return facts.of(self)

    def figures(self) -> "dict[str, Figure]":
        """The report's plots: "progress", "recall", "front", "quality" and "pmse <field>"."""
        from downselect.report.plots import figures

        return figures(self)

    def draw(self, id: Any, highlight: Iterable[Any] | None = None) -> "Figure":
        """A design, in the problem's own picture if it has one and the design gave a result.

        With `highlight`, such as a rule's `nodes`, it is the graph with those nodes marked.
        """
        from downselect.report.drawing import draw_design

        return draw_design(self, id, highlight)

    def save_tables(self, folder: str | PathLike[str] | None = None) -> Path:
        """Write evaluations.csv, top.csv and attempts.csv, by default in the study's folder."""
        names = ("evaluations", "top", "attempts")
        files = {f"{name}.csv": sheets.frame_bytes(getattr(self, name)) for name in names}
        return self.write_files(folder, "tables", files)

    def save(self, folder: str | PathLike[str] | None = None) -> None:
        """Write the tables and report.html."""
        from downselect.report.page import page

        self.save_tables(folder)
        self.write_files(folder, "report", {"report.html": plain.printable(page(self)).encode()})

    def export(self, folder: str | PathLike[str], count: int | None = None) -> list[Path]:
        """Write the best designs as top.jsonl, and as the files that the problem exports."""
        from downselect.report.export import export

        return export(self, Path(folder), count)

    def write_files(
        self, folder: str | PathLike[str] | None, group: str, files: Mapping[str, bytes]
    ) -> Path:
        """Write a group of files without destroying anything of the user's, and say where."""
        home = self.study.path
        if folder is None and home is None:
            raise InputError("This study has no folder; name one to save to.")
        target = Path(folder or home or "").expanduser()
        at_home = home is not None and target.resolve().is_relative_to(home.resolve())
        if at_home and not self.study.folder.is_in_place():
            raise StorageError(f"The study in {home} has been moved or deleted.")
        write_files(target, group, files, set_aside=at_home)
        return target

    def __repr__(self) -> str:
        of_all = "" if self.problem.is_open else f" of {len(self.pool):,}"
        evaluated = f"{len(self.trials):,}{of_all} graphs evaluated"
        return f"<Result: {', '.join(filter(None, [evaluated, self.headline()]))}>"

    def _repr_html_(self) -> str:
        from downselect.report.page import summary

        return str(summary(self))

    @cached_property
    def _rules(self) -> pd.DataFrame:
        from downselect.analysis.explanation import explain

        return explain(self)

    def _leading_columns(self, trials: Sequence[Trial]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The ids and statuses of these trials, and their metrics."""
        metrics = tables.metric_columns([trial.outcome for trial in trials], self.history.names)
        for name in self.problem.known:
            metrics[name] = self.pool.values(name)[[trial.row for trial in trials]]
        ids, statuses = [trial.id for trial in trials], [trial.status for trial in trials]
        return {"id": tables.texts(ids), "status": tables.texts(statuses)}, metrics
