"""The figures of a result. Each function gives None where it has nothing to show.

A point that stands for a design has that design's id as its URL, by which the page links it.
"""

from typing import TYPE_CHECKING, Any

import numpy as np
from matplotlib.figure import Figure

from downselect.analysis.facts import arrival_numbers, front_of, spans_decades
from downselect.base import ranking
from downselect.protocols import EXPECTED
from downselect.report.error_maps import error_map
from downselect.report.style import BLUE, GREY, ORANGE, RED, figure, literal

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_MOST_MAPS = 12  # more would bury the rest of the page; `result.pmse` has every field
_FEWEST_FORECASTS = 3  # for a correlation to mean anything
# Points are close if they are within this share of the axes. Their numbers take these places by
# turns, which are offsets in typographic points.
_CLOSE = 0.08
_NUMBER_PLACES = ((9, 9), (-9, -9), (9, -9), (-9, 9))
_LEGEND: dict[str, Any] = {
    "loc": "outside upper center",
    "ncols": 4,
    "frameon": False,
    "fontsize": 9,
    "columnspacing": 1.2,
    "handletextpad": 0.4,
}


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
    steps, sign = arrival_numbers(result), result.problem.sign(name)
    values, order = sign * history.values[:, 0], np.argsort(steps)
    fig, axes = figure()
    _plot_results(axes, result, np.column_stack([steps, values]))
    so_far = np.fmax.accumulate(np.where(history.feasible, history.values[:, 0], np.nan)[order])
    if history.feasible.any():
        axes.step(steps[order], sign * so_far, where="post", color=ORANGE, label="best so far")
    axes.set(xlabel="Evaluations", ylabel=_goal_label(result, name))
    axes.set_yscale(_scale(values[history.ok]))
    fig.legend(**_LEGEND)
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
    fig.legend(**_LEGEND)
    return fig


def front(result: "Result") -> Figure | None:
    """The first two goals against each other, with each family's number at its representative."""
    history = result.history
    if len(history.goals) < 2 or not len(history.top):
        return None
    up, across = history.goals[:2]
    points = np.column_stack([result.problem.sign(n) * history.metric(n) for n in (across, up)])
    best = front_of(history)
    fig, axes = figure()
    _plot_results(axes, result, points)
    line = "o-" if len(history.goals) == 2 else "o"
    axes.plot(*points[best].T, line, color=ORANGE, markersize=4, linewidth=1, label="front")
    axes.set(xlabel=_goal_label(result, across), xscale=_scale(points[history.ok, 0]))
    axes.set(ylabel=_goal_label(result, up), yscale=_scale(points[history.ok, 1]))
    position_of = dict(zip(result.top["id"], history.top, strict=True))
    _number_points(axes, points[[position_of[id] for id in result.families()["id"]]])
    fig.legend(**_LEGEND)
    return fig


def quality(result: "Result") -> Figure | None:
    """What the model predicted for each graph before it was evaluated, against its result."""
    history = result.history
    learned = [name for name in result.problem.goal if name in result.problem.learned]
    predicted = history.forecast(EXPECTED)
    shown = np.flatnonzero(np.isfinite(predicted) & history.ok)
    if len(shown) < _FEWEST_FORECASTS or not learned:
        return None
    # A prediction is a percentile among the results known before it, so the result becomes one too.
    values, arrivals = history.metric(learned[0]), arrival_numbers(result)
    rounds = [result.trials[row].request.round for row in history.rows[shown]]
    known = result.rounds["known"].to_numpy()[rounds]
    predicted, actual = predicted[shown], np.zeros(len(shown))
    for count in np.unique(known):
        earlier = np.sort(values[history.ok & (arrivals <= count)])
        beaten = np.searchsorted(earlier, values[shown[known == count]])
        actual[known == count] = beaten / max(len(earlier), 1)
    fig, axes = figure()
    dots = axes.scatter(100 * predicted, 100 * actual, s=7, c=known, urls=_ids(result, shown))
    fig.colorbar(dots, label="Results known at the time")
    axes.plot([0, 100], [0, 100], color=GREY, linewidth=1)
    axes.set_xlabel(f"Predicted percentile in {literal(learned[0], 30)} (100 is best)")
    axes.set_ylabel("Actual percentile")
    if np.ptp(predicted) and np.ptp(actual):
        spearman = np.corrcoef(ranking.ranks(predicted), ranking.ranks(actual))[0, 1]
        axes.set_title(f"Rank correlation {spearman:.2f}, over {len(shown):,} designs", size=10)
    return fig


def _number_points(axes: Any, points: np.ndarray) -> None:
    """Ring these points and number them from 1, with the numbers of close ones set apart."""
    axes.scatter(*points.T, s=60, facecolors="none", edgecolors="black", linewidths=0.8, zorder=3)
    axes.autoscale_view()
    shares = (axes.transScale + axes.transLimits).transform(points)
    style = {"weight": "bold", "ha": "center", "va": "center"}
    for index, point in enumerate(points):
        crowd = np.sum(np.abs(shares[:index] - shares[index]).max(axis=1) < _CLOSE)
        offset = _NUMBER_PLACES[crowd % len(_NUMBER_PLACES)]
        axes.annotate(str(index + 1), point, offset, textcoords="offset points", **style)


def _plot_results(axes: Any, result: "Result", points: np.ndarray) -> None:
    """A mark for each result that worked, at its row of `points`, which shows how it stands."""
    history = result.history
    in_top = np.isin(np.arange(len(history)), history.top)
    cross = {"color": RED, "marker": "x", "s": 10, "linewidths": 0.6, "alpha": 0.6}
    for label, shown, style in (
        ("breaks a limit", history.ok & ~history.feasible, cross),
        ("evaluated", history.feasible & ~in_top, {"color": GREY, "s": 4}),
        ("in the top", in_top, {"color": BLUE, "s": 9}),
    ):
        if shown.any():
            axes.scatter(*points[shown].T, label=label, urls=_ids(result, shown), **style)


def _ids(result: "Result", positions: np.ndarray) -> list[str]:
    return result.pool.ids[result.history.rows[positions]].tolist()


def _goal_label(result: "Result", name: str) -> str:
    way = "lower" if result.problem.goal[name] == "min" else "higher"
    return f"{literal(name, 30)} ({way} is better)"


def _scale(values: np.ndarray) -> str:
    return "log" if spans_decades(values) else "linear"
