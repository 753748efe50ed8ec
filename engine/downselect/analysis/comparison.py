"""The tables and curves of `compare`."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from downselect.analysis.measures import Truth
from downselect.base.files import replacing
from downselect.formats import sheets
from downselect.problem import Problem

if TYPE_CHECKING:
    from matplotlib.figure import Figure

CONFIDENCE = 0.95


class Run(NamedTuple):
    """One strategy on one seed.

    Attributes:
        rows: The graphs that it evaluated, in order.
        rounds: The rows of its `Result.rounds`.
        sets: Its `Result.sets`, as rows of the pool.
        values: Each paid metric of `rows`, NaN for a failure. Empty if the answers were known.
    """

    strategy: str
    seed: int
    rows: np.ndarray
    strategy_seconds: float
    evaluator_seconds: float
    wall_seconds: float
    cpu_seconds: float
    rounds: Sequence[Mapping[str, Any]]
    sets: Mapping[str, np.ndarray]
    values: Mapping[str, np.ndarray] = {}


class Comparison:
    """Runs of several strategies on one problem, measured against its `truth`.

    `exact` says whether `truth` covers the whole pool, or only the graphs that the runs evaluated.
    """

    def __init__(self, problem: Problem, runs: Sequence[Run], truth: Truth, exact: bool) -> None:
        self.problem = problem
        self.runs = runs
        self.truth = truth
        self.exact = exact

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Every evaluation of every run. `value` is the first goal, in the user's sign."""
        return pd.concat(map(self._steps_of, self.runs), ignore_index=True)

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """A row for each run. `cost` is NaN if the run did not reach the wanted recall."""
        return pd.DataFrame(map(self._measures_of, self.runs))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Means over seeds, each with the half-width of its 95% interval (`_ci`).

        `cost` is NaN unless every seed got there; `reached` counts those that did. `cost_ratio` is
        the geometric mean, over paired seeds, of the cost over that of the cheapest strategy.
        """
        groups = dict(list(self.by_seed.set_index("seed").groupby("strategy", sort=False)))
        costs = [runs["cost"] for runs in groups.values()]
        cheapest = min(costs, key=lambda cost: cost.fillna(np.inf).mean())
        return pd.DataFrame(
            {"strategy": name} | _summary(runs, cheapest) for name, runs in groups.items()
        )

    def plot(self) -> "Figure":
        """Recall against evaluations: each strategy's mean, in a band from worst to best seed.

        A run that has ended counts with its last recall.
        """
        from downselect.report.style import figure, literal

        fig, axes = figure(7, 4.2)
        for name in dict.fromkeys(run.strategy for run in self.runs):
            curves = self._recall_curves(name)
            steps = np.arange(curves.shape[1])
            (line,) = axes.plot(steps, curves.mean(axis=0), label=literal(name))
            worst, best = curves.min(axis=0), curves.max(axis=0)
            axes.fill_between(steps, worst, best, color=line.get_color(), alpha=0.18, linewidth=0)
        axes.axhline(self.truth.share, color="grey", linestyle=":", linewidth=1)
        wanted = "front" if len(self.problem.goal) > 1 else f"top {self.truth.top_k:,}"
        label = f"Share of the true {wanted}" if self.exact else f"Share of the best known {wanted}"
        axes.set(xlabel="Evaluations", ylabel=label, ylim=(0, 1.02), xlim=(0, None))
        axes.legend(loc="lower right")
        return fig

    def save(self, folder: Path, settings: Mapping[str, Any]) -> None:
        """Write the three tables, the settings and the plot."""
        for name in ("steps", "by_seed", "table"):
            sheets.write_frame(folder / f"{name}.csv", getattr(self, name))
        with replacing(folder / "settings.json") as scratch:
            scratch.write_text(json.dumps(settings, indent=2, default=str))
        with replacing(folder / "recall.png") as scratch:
            self.plot().savefig(scratch, dpi=130)

    def __repr__(self) -> str:
        shown = self.table.drop(columns=["ratio_low", "ratio_high", "best_ci", "wall_seconds_ci"])
        note = "" if self.exact else "\nRecall and cost are against the best that any run found."
        return shown.to_string(index=False, na_rep="-", float_format="{:.5g}".format) + note

    def _steps_of(self, run: Run) -> pd.DataFrame:
        return pd.DataFrame(
            {
                "strategy": run.strategy,
                "seed": run.seed,
                "step": np.arange(1, len(run.rows) + 1),
                "id": self.problem.pool.ids[run.rows],
                "value": self.truth.signs[0] * self.truth.points[run.rows, 0],
            }
        )

    def _measures_of(self, run: Run) -> dict[str, Any]:
        truth = self.truth
        values = truth.points[run.rows[truth.feasible[run.rows]], 0]
        return {
            "strategy": run.strategy,
            "seed": run.seed,
            "evaluations": len(run.rows),
            "cost": truth.cost(run.rows),
            "recall": truth.recall(run.rows).max(initial=0),
            "best": truth.signs[0] * values.max() if len(values) else np.nan,
            "strategy_seconds": run.strategy_seconds,
            "evaluator_seconds": run.evaluator_seconds,
            "wall_seconds": run.wall_seconds,
            "cpu_seconds": run.cpu_seconds,
        }

    def _recall_curves(self, strategy: str) -> np.ndarray:
        """A row for each seed, with the recall after 0, 1, 2, ... evaluations."""
        runs = [run for run in self.runs if run.strategy == strategy]
        curves = [np.append(0, self.truth.recall(run.rows)) for run in runs]
        longest = max(map(len, curves))
        return np.array([np.pad(curve, (0, longest - len(curve)), "edge") for curve in curves])


def _summary(runs: pd.DataFrame, cheapest: pd.Series) -> dict[str, Any]:
    """One strategy's row of the table. Both arguments are indexed by seed, which pairs them."""
    row = {"seeds": len(runs), "reached": runs["cost"].count()}
    for column in ("cost", "recall", "best", "wall_seconds"):
        row[column], row[f"{column}_ci"] = interval(runs[column].to_numpy())
    log_ratio, half_width = interval(np.log(runs["cost"] / cheapest).to_numpy())
    return row | {
        "cost_ratio": np.exp(log_ratio),
        "ratio_low": np.exp(log_ratio - half_width),
        "ratio_high": np.exp(log_ratio + half_width),
        "strategy_seconds": runs["strategy_seconds"].mean(),
        "evaluator_seconds": runs["evaluator_seconds"].mean(),
    }


def interval(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the half-width t · s / √n of its 95% interval by Student's t."""
    if len(values) < 2:
        return float(values.mean()), np.nan
    t = stdtrit(len(values) - 1, (1 + CONFIDENCE) / 2)
    return float(values.mean()), float(t * values.std(ddof=1) / np.sqrt(len(values)))
