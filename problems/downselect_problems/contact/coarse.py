"""The pad's cheap level: the same model on a coarse mesh, solved to a looser tolerance."""

from collections.abc import Iterable
from functools import cache
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np

from .layouts import CELL_HEIGHT, CELL_WIDTH, COLUMNS, LEFT, ROWS, TOP, layout_of
from .meshes import HEIGHT, WIDTH
from .metrics import stacked

if TYPE_CHECKING:
    from .problem import Pad
    from .simulation import Resolution

# The measured CPU time of a coarse evaluation, as a share of a full one with the default options.
COARSE_COST = 0.09
DEFAULT_ELEMENT_SIZE = 0.5
COST_EXPONENT = 2.5  # a full evaluation's time goes roughly as element_size ** -COST_EXPONENT

# The mesh's lines follow the cells' borders, so no element holds two materials.
COLUMN_BORDERS = (0.0, *(LEFT + CELL_WIDTH * column for column in range(COLUMNS + 1)), WIDTH)
ROW_BORDERS = (0.0, *(TOP - CELL_HEIGHT * row for row in range(ROWS, -1, -1)), HEIGHT)
# Elements in each layer, from the base up. With only one in the lowest, the base pressure is poor.
LAYER_ELEMENTS = (2, 3, 3, 3, 2)
LOADED_WIDTH = 1.0  # of an element in the column under the indenter, to resolve the contact
OTHER_WIDTH = 2.0
TOLERANCE = 1e-4  # far below the error of the mesh, and saves a Newton step or two


def coarse_mesh(graph: nx.Graph, pad: "Pad") -> dict[str, Any]:
    """The metrics and arrays of `pad(graph)`, from about 470 elements in place of 4,000.

    The profiles are interpolated to the points of the full mesh, so they have the same shape.
    """
    from .simulation import load_case

    layout, points, cases = layout_of(graph), pad.line.points, []
    for x in pad.positions:
        mesh = _resolution(x)
        base, contact, travel = load_case(layout, x, pad.force, pad.materials, mesh)
        cases.append(
            (np.interp(points, mesh.xs, base), np.interp(points, mesh.xs, contact), travel)
        )
    fields = stacked(cases)
    return {name: float(value) for name, value in pad.metrics(fields).items()} | fields


def coarse_cost(pad: "Pad") -> float:
    """The cost of `coarse_mesh` in full evaluations of this pad, whatever its element size."""
    return COARSE_COST * (pad.element_size / DEFAULT_ELEMENT_SIZE) ** COST_EXPONENT


@cache
def _resolution(x: float) -> "Resolution":
    """The coarse mesh for the indenter over ``x``."""
    from .simulation import Resolution

    column_elements = [
        round((right - left) / (LOADED_WIDTH if left <= x <= right else OTHER_WIDTH))
        for left, right in pairwise(COLUMN_BORDERS)
    ]
    xs, ys = _divided(COLUMN_BORDERS, column_elements), _divided(ROW_BORDERS, LAYER_ELEMENTS)
    return Resolution(xs, ys, TOLERANCE)


def _divided(borders: tuple[float, ...], counts: Iterable[int]) -> tuple[float, ...]:
    """The lines that cut the span between each two borders into its count of equal parts."""
    lines = [borders[0]]
    for (start, end), count in zip(pairwise(borders), counts, strict=True):
        lines += np.linspace(start, end, count + 1)[1:].tolist()
    return tuple(lines)
