"""The figures of a result. Each function gives None where it has nothing to show."""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from downselect.base import ranking
from downselect.report.error_maps import error_map
from downselect.report.style import BLUE, GREY, ORANGE, figure, literal

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_MOST_MAPS = 12  # more would bury the rest of the page; `result.pmse` has every field


def figures(result: "Result") -> dict[str, Figure]:
    made = {plot.__name__: plot(result) for plot in (progress, recall, front, quality)}
    fields = sorted(result.predicted_fields, key=lambda name: name not in result.problem.meshes)
    made |= {f"pmse {name}": error_map(result, name) for name in fields[:_MOST_MAPS]}
    return {name: fig for name, fig in made.items() if fig is not None}


def progress(result: "Result") -> Figure | None:
    """Each result in order, with the best so far."""
    history, name = result.history, result.history.goals[0]
    if not history.ok.any():
        return None
    order = np.argsort(_steps(result))
    steps, turn = _steps(result)[order], result.problem.sign(name)
    values, feasible = (
        np.where(history.ok, history.values[:, 0], np.nan)[order],
        history.feasible[order],
    )
    best = np.isin(order, history.top)
    fig, axes = figure()
    axes.plot(steps, turn * values, ".", color=GREY, markersize=3, label="evaluated")
    axes.plot(steps[best], turn * values[best], ".", color=BLUE, markersize=5, label="in the top")
    so_far = turn * np.fmax.accumulate(np.where(feasible, values, np.nan))
    axes.step(steps, so_far, where="post", color=ORANGE, label="best so far")
    axes.set(xlabel="Evaluations", ylabel=literal(name), yscale=_scale(turn * values))
    fig.legend(loc="outside upper center", ncols=3, frameon=False)
    return fig


def recall(result: "Result") -> Figure | None:
    """The estimate of recall before each batch, and now."""
    if result.recall is None:
        return None
    columns = ["known", "recall", "recall_low", "recall_high"]
    before = result.rounds.reindex(columns=columns).dropna().to_numpy(float)
    known, estimate, low, high = np.vstack([before, [len(result.history), *result.recall]]).T
    fig, axes = figure()
    axes.fill_between(known, low, high, color=BLUE, alpha=0.2, linewidth=0, label="90% interval")
    axes.plot(known, estimate, ".-", color=BLUE, label="estimate")
    axes.set(xlabel="Evaluations", ylabel="Share of the true top found", ylim=(0, 1.02))
    fig.legend(loc="outside upper center", ncols=2, frameon=False)
    return fig


def front(result: "Result") -> Figure | None:
    """The first two goals against each other."""
    history = result.history
    if len(history.goals) < 2 or not len(history.top):
        return None
    points = history.values[:, :2] * [result.problem.sign(name) for name in history.goals[:2]]
    best = history.top[ranking.front(history.values[history.top, : len(history.goals)])]
    fig, axes = figure()
    axes.plot(*points[history.ok].T[::-1], ".", color=GREY, markersize=3, label="evaluated")
    axes.plot(*points[history.top].T[::-1], ".", color=BLUE, label="layers behind")
    line = "o-" if len(history.goals) == 2 else "o"
    axes.plot(*points[best].T[::-1], line, color=ORANGE, markersize=4, label="front")
    axes.set(ylabel=literal(history.goals[0]), yscale=_scale(points[history.ok, 0]))
    axes.set(xlabel=literal(history.goals[1]), xscale=_scale(points[history.ok, 1]))
    fig.legend(loc="outside upper center", ncols=3, frameon=False)
    return fig


def quality(result: "Result") -> Figure | None:
    """What the model said of each graph before it was evaluated, against what came of it."""
    history, learned = (
        result.history,
        [n for n in result.problem.goal if n in result.problem.learned],
    )
    said = history.forecast("expected")
    seen = np.flatnonzero(np.isfinite(said) & history.ok)
    if len(seen) < 3 or not learned:
        return None
    # A forecast is a percentile among the results of its day, so the outcome is made one too.
    values, steps = history.metric(learned[0]), _steps(result)
    rounds = [result.trials[row].request.round for row in history.rows[seen]]
    known, came = result.rounds["known"].to_numpy()[rounds], np.zeros(len(seen))
    for count in np.unique(known):
        before = np.sort(values[history.ok & (steps <= count)])
        came[known == count] = np.searchsorted(before, values[seen[known == count]]) / max(
            len(before), 1
        )
    fig, axes = figure()
    fig.colorbar(axes.scatter(100 * said[seen], 100 * came, 7, known), label="Results known then")
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=1)
    axes.set(xlabel="Forecast (percentile of the results then)", ylabel="Outcome (the same scale)")
    if np.ptp(said[seen]) and np.ptp(came):
        spearman = np.corrcoef(ranking.ranks(said[seen]), ranking.ranks(came))[0, 1]
        axes.set_title(f"Rank correlation {spearman:.2f}, over {len(seen):,} forecasts", size=10)
    return fig


def _steps(result: "Result") -> np.ndarray:
    """When each result of the history came, counted from 1."""
    step = np.zeros(len(result.pool), int)
    step[result.pool.find(result.evaluations["id"])] = np.arange(len(result.evaluations)) + 1
    return step[result.history.rows]


def _scale(values: Any) -> str:
    values = values[np.isfinite(values)]
    return "log" if values.min() > 0 and values.max() > 50 * values.min() else "linear"
