"""Where a field lives: points, and the cells that join them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from downselect.base.errors import InputError

if TYPE_CHECKING:
    import networkx as nx


class Mesh:
    """Where a field lives.

    ``points`` has shape ``(n,)`` for a line, else ``(n, 2)`` or ``(n, 3)``. Each of ``cells``
    lists its points, counted from 0: two for an edge, or a polygon's corners in order. Sizes may
    be mixed. ``labels`` name the rows of a field that has several, such as load cases.
    """

    def __init__(self, points: ArrayLike, cells: Any = (), labels: Sequence[str] = ()) -> None:
        self.points = as_numbers(points, "mesh's points")
        if self.points.shape[1:] == (1,):
            self.points = self.points[:, 0]
        shape = self.points.shape
        if not (shape and shape[0] and shape[1:] in ((), (2,), (3,))):
            raise InputError(f"A mesh's points need shape (n,), (n, 2) or (n, 3), not {shape}.")
        if not np.isfinite(self.points).all():
            raise InputError("A mesh's points must be finite.")
        self.cells = _cell_table(cells, shape[0])
        self.labels = tuple(labels)

    @classmethod
    def from_graph(cls, graph: nx.Graph, positions: Mapping[Any, ArrayLike] | None = None) -> Mesh:
        """A graph's nodes and edges in their own order, at ``positions``, ``pos`` or a layout."""
        import networkx as nx

        if positions is None:
            positions = nx.get_node_attributes(graph, "pos")
            if len(positions) < len(graph):
                positions = nx.spring_layout(nx.Graph(graph), weight=None, seed=0)
        if missing := [node for node in graph if node not in positions]:
            raise InputError(f"Node {missing[0]!r} has no position. Give one for every node.")
        index = {node: i for i, node in enumerate(graph)}
        edges = [(index[a], index[b]) for a, b in graph.edges()]
        return cls(np.array([positions[node] for node in graph]), edges)

    def __repr__(self) -> str:
        return f"Mesh({len(self.points)} points, {len(self.cells)} cells)"


def _cell_table(cells: Any, count: int) -> np.ndarray:
    """Cells as rows of one length; a short one repeats its last point."""
    try:
        cells = list(cells)
        width = max(map(len, cells), default=2)
        rows = [[*cell, *[cell[-1]] * (width - len(cell))] for cell in cells]
    except (TypeError, IndexError):
        raise InputError("Give each of a mesh's cells as a list of point numbers.") from None
    table = as_numbers(rows, "mesh's cells").reshape(-1, width)
    wrong = np.flatnonzero(((table < 0) | (table >= count) | (table % 1 != 0)).any(axis=1))
    if wrong.size:
        raise InputError(
            f"Cell {wrong[0]} names a point that the mesh lacks. "
            f"Its {count} points are numbered from 0 to {count - 1}."
        )
    return table.astype(int)


def as_numbers(values: Any, what: str) -> np.ndarray:
    """`values` as a new array of real or complex numbers. `what` names them in an error."""
    try:
        return np.array(values, complex if np.iscomplexobj(values) else float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The {what} must be a rectangular array of numbers: {error}") from None
