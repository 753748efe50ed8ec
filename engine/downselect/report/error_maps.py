"""Where the forecasts of a field were wrong: its PMSE, on a mesh, a design or an index."""

from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from downselect.analysis.forecasts import Pair, point_names
from downselect.base.errors import InputError
from downselect.base.mesh import Mesh
from downselect.graphs.fields import Support
from downselect.report.drawing import node_places
from downselect.report.maps import plot_field
from downselect.report.style import BLUE, GREY, figure, literal

if TYPE_CHECKING:
    from downselect.analysis.result import Result

# A point without a value is grey, which is no colour of the scale.
_COLOURS = colormaps["viridis"].with_extremes(bad=GREY)
_FEW = 50  # so many points can each be marked or named


def error_map(result: "Result", name: str) -> Figure:
    pairs, table = result.forecast_pairs[name], result.pmse(name)
    support = result.history.fields[name].support
    mse = (table["pmse"] * table["forecasts"]).sum() / table["forecasts"].sum()
    title = f"{literal(name, 30)}: MSE {mse:.3g} over {len(pairs):,} forecasts"
    if support == Support.ARRAY:
        errors = table["pmse"].to_numpy().reshape(pairs[0].actual.shape)
        fig = _of_array(errors, result.problem.meshes.get(name))
    else:
        fig, shown = _on_design(result, pairs, table, support)
        title += f"\n{shown}"
    fig.suptitle(title, size=10)
    return fig


def _of_array(errors: np.ndarray, mesh: Mesh | None) -> Figure:
    """The map on the array's mesh if it has one that fits, and otherwise by index."""
    fig, axes = figure()
    if mesh:
        with suppress(InputError):  # a mesh that does not fit must not cost the user their report
            is_line = mesh.points.ndim == 1
            fig = plot_field(mesh, errors, label="PMSE", ax=axes if is_line else None)
            for panel in fig.axes[:1] if is_line else fig.axes[:-1]:  # the last is the colour bar
                panel.set_xlabel("Position on the mesh" if is_line else "x")
                panel.set_ylabel("PMSE" if is_line else "y")
            return fig
    if errors.squeeze().ndim < 2:
        axes.plot(errors.ravel(), ".-" if errors.size <= _FEW else "-", color=BLUE)
        axes.set(xlabel="Index in the array", ylabel="PMSE")
    else:
        rows = errors.reshape(-1, errors.shape[-1])
        image = axes.imshow(rows, _COLOURS, aspect="auto", interpolation="nearest")
        fig.colorbar(image, label="PMSE")
        axes.set(xlabel="Last index", ylabel="First index" if errors.ndim == 2 else "Other indices")
        axes.yaxis.set_major_locator(MaxNLocator(integer=True))
        axes.grid(False)
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return fig


def _on_design(
    result: "Result", pairs: list[Pair], table: pd.DataFrame, support: Support
) -> tuple[Figure, str]:
    """The map on the best design that has a forecast, and words for what it shows."""
    history, layout = result.history, result.pool.layout
    merit = dict(zip(history.rows.tolist(), history.target, strict=True))
    best = max(pairs, key=lambda pair: merit[pair.row])
    row = best.row
    by_point = dict(zip(table.index, table.to_numpy(), strict=True))
    points = point_names(layout, row, support)
    errors, counts = np.array([by_point.get(point, (np.nan, 0)) for point in points]).T
    # In another design, the name of a point that has no value here stands for something else.
    absent = np.isnan(best.squared_errors(support))
    errors[absent], counts[absent] = np.nan, 0

    graph = result.pool.graph(row)
    places, ends = node_places(graph), np.column_stack(layout.take(np.array([row])).ends())
    mesh = Mesh([places[node] for node in graph], ends.tolist())
    fig, axes = figure()
    axes.set_axis_off()
    is_mean = counts.max() > 1
    plot_field(
        mesh,
        errors,
        on="nodes" if support == Support.NODES else "cells",
        label="PMSE" if is_mean else "Squared error",
        ax=axes,
        cmap=_COLOURS,
        vmin=0,
    )
    axes.margins(0.1)
    axes.set_adjustable("datalim")
    if len(graph) <= _FEW:
        for node, place in places.items():
            offset = {"xytext": (7, 5), "textcoords": "offset points"}
            axes.annotate(literal(node, 12), place, size=7, **offset)
    point, id = "node" if support == Support.NODES else "edge", literal(layout.ids[row], 20)
    if is_mean:
        return fig, f"Mean by {point} name over up to {counts.max():,.0f} designs, on design {id}"
    return fig, f"Design {id} alone: no other forecast shares its {point}s' names"
