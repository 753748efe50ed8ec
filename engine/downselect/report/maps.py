"""Maps of a field on a mesh or a graph."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, Literal

import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from downselect.base.errors import InputError
from downselect.base.mesh import Mesh, as_numbers

Place = Literal["nodes", "cells", "corners"]
_MOST_PANELS = 12
_FEWEST_TRIANGLES = 2000  # in a smoothly shaded map


def plot_field(
    mesh: Mesh | nx.Graph,
    values: ArrayLike | Mapping[Any, float],
    *,
    on: Place | None = None,
    label: str = "",
    ax: Axes | None = None,
    **colours: Any,
) -> Figure:
    """Map a field onto a mesh or a graph, and return the figure.

    ``values`` has a number for each node, each cell (a graph's edge), or each corner of each
    cell. Its shape tells which; nodes win a tie unless ``on`` says otherwise. On a graph it may
    also map nodes to numbers. Several rows give one curve each on a line, else one panel each.
    In three dimensions, values are coloured dots. ``colours`` may set matplotlib's ``cmap``, and
    ``norm`` or ``vmin`` and ``vmax``.
    """

    if isinstance(mesh, nx.Graph):
        if isinstance(values, Mapping):
            if missing := [node for node in mesh if node not in values]:
                raise InputError(f"The field has no value for node {missing[0]!r}.")
            values, on = [values[node] for node in mesh], "nodes"
        mesh = Mesh.from_graph(mesh)
    on, rows = _rows(mesh, as_numbers(values, "field's values"), on)
    names = list(mesh.labels) if len(mesh.labels) == len(rows) else [""] * len(rows)
    line = mesh.points.ndim == 1
    panels = 1 if line else len(rows)
    if panels > (_MOST_PANELS if ax is None else 1):
        raise InputError(
            f"The field has {panels} rows, too many panels to draw here. "
            "Pick one row, or reduce samples to one field with ds.pmse."
        )
    if ax is None:
        figure = Figure(figsize=(6.4, 3.2 * panels), layout="constrained")
        projection = "3d" if mesh.points.shape[1:] == (3,) else None
        axes = list(
            figure.subplots(panels, squeeze=False, subplot_kw={"projection": projection}).flat
        )
    else:
        axes = [ax]

    if line:
        places = _places(mesh, on)
        order = np.argsort(places, kind="stable")
        for row, name in zip(rows, names, strict=True):
            axes[0].plot(places[order], row.ravel()[order], label=name)
        axes[0].set_ylabel(label, parse_math=False)
        if any(names):
            for text in axes[0].legend(frameon=False).get_texts():
                text.set_parse_math(False)
    else:
        if "norm" not in colours:
            finite = rows[np.isfinite(rows)] if np.isfinite(rows).any() else np.zeros(1)
            colours = {"vmin": finite.min(), "vmax": finite.max()} | colours
        for panel, row, name in zip(axes, rows, names, strict=True):
            painted = _paint(panel, mesh, row, on, colours)
            panel.set_aspect("equal")
            if name:
                panel.set_title(name, parse_math=False)
        bar = axes[0].figure.colorbar(painted, ax=axes, shrink=0.8)
        bar.set_label(label, parse_math=False)
    return axes[0].get_figure(root=True)


def _rows(mesh: Mesh, values: np.ndarray, on: Place | None) -> tuple[Place, np.ndarray]:
    """What the values lie on, and the values with one leading axis of rows."""
    shapes: dict[Place, tuple[int, ...]] = {
        "nodes": (len(mesh.points),),
        "cells": (len(mesh.cells),),
        "corners": mesh.cells.shape,
    }
    if np.iscomplexobj(values):
        raise InputError("A complex field cannot be drawn. Pass its abs() or its real part.")
    fits = [
        place
        for place, shape in shapes.items()
        if on in (None, place) and values.size and values.shape[-len(shape) :] == shape
    ]
    if not fits:
        options = ", ".join(f"{shape} on={place!r}" for place, shape in shapes.items() if shape[0])
        given = f"shape {values.shape}" + (f" on={on!r}" if on else "")
        raise InputError(f"A field of {given} does not fit this mesh. It takes {options}.")
    place = max(fits, key=lambda place: len(shapes[place]))
    return place, values.reshape(-1, *shapes[place])


def _places(mesh: Mesh, on: Place) -> np.ndarray:
    """The position of each value."""
    if on == "nodes":
        return mesh.points
    corners = mesh.points[mesh.cells]
    return corners.mean(axis=1) if on == "cells" else np.concatenate(corners)


def _paint(ax: Any, mesh: Mesh, values: np.ndarray, on: Place, colours: dict[str, Any]) -> Any:
    """Draw one field, and return what the colour bar reads."""

    points, cells = mesh.points, mesh.cells
    if points.shape[1] == 3:
        if ax.name != "3d":
            raise InputError("A mesh in three dimensions needs axes made with projection='3d'.")
        return ax.scatter(*_places(mesh, on).T, c=values.ravel(), depthshade=False, **colours)
    polygons = cells.shape[1] > 2
    if not polygons and len(cells):
        ax.set_axis_off()
    if on == "cells":
        style = {key: colours[key] for key in colours.keys() - {"vmin", "vmax"}}
        if polygons:
            painted: Any = PolyCollection(
                points[cells], edgecolors="face", rasterized=True, **style
            )
        else:
            painted = LineCollection(points[cells], linewidths=3, **style)
            ax.scatter(*points.T, s=12, color="0.3", zorder=3)
        painted.set_array(values)
        painted.set_clim(colours.get("vmin"), colours.get("vmax"))
        ax.add_collection(painted)
        ax.autoscale_view()
        return painted
    if not polygons:
        ax.add_collection(LineCollection(points[cells], colors="0.7", linewidths=1, zorder=1))
        size = np.clip(6000 / len(points), 6, 160)
        return ax.scatter(
            *_places(mesh, on).T, c=values.ravel(), s=size, zorder=2, plotnonfinite=True, **colours
        )
    at_corners = np.dstack([points[cells], values if on == "corners" else values[cells]])
    x, y, value = _triangles(at_corners).reshape(-1, 3).T
    triangles = np.arange(len(x)).reshape(-1, 3)
    return ax.tripcolor(
        x, y, value, triangles=triangles, shading="gouraud", rasterized=True, **colours
    )


def _triangles(polygons: np.ndarray) -> np.ndarray:
    """Polygons cut into triangles so small that blending their colours follows the colour bar."""
    pieces = np.concatenate([polygons[:, [0, i, i + 1]] for i in range(1, polygons.shape[1] - 1)])
    while len(pieces) < _FEWEST_TRIANGLES:
        six = np.concatenate([pieces, (pieces + np.roll(pieces, -1, axis=1)) / 2], axis=1)
        pieces = np.concatenate(six[:, [[0, 3, 5], [3, 1, 4], [5, 4, 2], [3, 4, 5]]])
    return pieces
