"""The tables and curves of `compare`."""

import json
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from downselect.analysis.measures import Truth
from downselect.base.files import replacing
from downselect.formats import sheets
from downselect.problem import Problem
from downselect.study.snapshot import sign

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Run(NamedTuple):
    """One strategy on one seed: the rows it evaluated, in order, and what it said on the way."""

    strategy: str
    seed: int
    rows: np.ndarray
    strategy_seconds: float
    evaluator_seconds: float
    wall_seconds: float
    cpu_seconds: float
    rounds: Sequence[Mapping[str, Any]]
    sets: Mapping[str, np.ndarray]


class Comparison:
    """`exact` says whether `truth` is the whole pool's, or only the best that any run found."""

    def __init__(self, problem: Problem, runs: Sequence[Run], truth: Truth, exact: bool) -> None:
        self.problem, self.runs, self.truth, self.exact = problem, runs, truth, exact
        self._sign = sign(problem, problem.metrics[0])

    @cached_property
    def steps(self) -> pd.DataFrame:
        """Every evaluation of every run. `value` is the first goal, in the user's sign."""
        return pd.concat(
            pd.DataFrame(
                {
                    "strategy": run.strategy,
                    "seed": run.seed,
                    "step": np.arange(1, len(run.rows) + 1),
                    "id": self.problem.pool.ids[run.rows],
                    "value": self._sign * self.truth.points[run.rows, 0],
                }
            )
            for run in self.runs
        ).reset_index(drop=True)

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """A row for each run. `cost` is NaN if the run did not get there."""
        return pd.DataFrame(map(self._measured, self.runs))

    @cached_property
    def table(self) -> pd.DataFrame:
        """Means over seeds, each with the half-width of its 95% interval (`_ci`).

        `cost` is NaN unless every seed got there; `reached` counts those that did. `cost_ratio` is
        the geometric mean, over paired seeds, of the cost over that of the cheapest strategy.
        """
        runs = self.by_seed.set_index("seed")
        groups = dict(list(runs.groupby("strategy", sort=False)))
        costs = {name: group["cost"].mean(skipna=False) for name, group in groups.items()}
        cheapest = groups[min(costs, key=lambda name: np.nan_to_num(costs[name], nan=np.inf))]
        rows = []
        for name, group in groups.items():
            row = {"strategy": name, "seeds": len(group), "reached": group["cost"].count()}
            for column in ("cost", "recall", "best", "wall_seconds"):
                row[column], row[f"{column}_ci"] = interval(group[column].to_numpy())
            mean, half = interval(np.log(group["cost"] / cheapest["cost"]).to_numpy())
            ratios = np.exp([mean, mean - half, mean + half])
            row |= dict(zip(("cost_ratio", "ratio_low", "ratio_high"), ratios, strict=True))
            rows.append(row | group[["strategy_seconds", "evaluator_seconds"]].mean().to_dict())
        return pd.DataFrame(rows)

    def plot(self) -> "Figure":
        """Recall against evaluations: each strategy's mean, in a band from worst to best seed.

        A run that has ended counts with its last recall.
        """
        from downselect.report.style import figure, literal

        fig, axes = figure(7, 4.2)
        for name in dict.fromkeys(run.strategy for run in self.runs):
            curves = [self.truth.recall(run.rows) for run in self.runs if run.strategy == name]
            steps = np.arange(max(map(len, curves)) + 1)
            padded = np.array([np.append(0, c)[steps.clip(max=len(c))] for c in curves])
            (line,) = axes.plot(steps, padded.mean(axis=0), label=literal(name))
            band = padded.min(axis=0), padded.max(axis=0)
            axes.fill_between(steps, *band, color=line.get_color(), alpha=0.18, linewidth=0)
        axes.axhline(self.truth.share, color="grey", linestyle=":", linewidth=1)
        wanted = "front" if len(self.problem.goal) > 1 else f"top {self.truth.top_k:,}"
        label = f"Share of the true {wanted}" if self.exact else f"Share of the best known {wanted}"
        axes.set(xlabel="Evaluations", ylabel=label, ylim=(0, 1.02), xlim=(0, None))
        axes.legend(loc="lower right")
        return fig

    def save(self, folder: Path, settings: Mapping[str, Any]) -> None:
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

    def _measured(self, run: Run) -> dict[str, Any]:
        values = self.truth.points[run.rows[self.truth.feasible[run.rows]], 0]
        return {
            "strategy": run.strategy,
            "seed": run.seed,
            "evaluations": len(run.rows),
            "cost": self.truth.cost(run.rows),
            "recall": self.truth.recall(run.rows).max(initial=0),
            "best": self._sign * values.max() if len(values) else np.nan,
            **{name: value for name, value in run._asdict().items() if name.endswith("_seconds")},
        }


def interval(values: np.ndarray) -> tuple[float, float]:
    """The mean, and the half-width of its 95% Student interval."""
    from scipy.special import stdtrit

    if len(values) < 2:
        return float(values.mean()), np.nan
    half = stdtrit(len(values) - 1, 0.975) * values.std(ddof=1) / np.sqrt(len(values))
    return float(values.mean()), float(half)
