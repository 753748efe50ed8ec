"""The pad's layouts: their names, their graphs, and the material at each point."""

from collections.abc import Iterator
from functools import cache
from itertools import product

import networkx as nx
import numpy as np

import downselect as ds

from .meshes import HEIGHT, WIDTH

ROWS, COLUMNS = 3, 5
CELL_WIDTH, CELL_HEIGHT = 8.0, 5.0
LEFT, TOP = 5.0, 17.0  # the corner of the first cell
MATERIALS = {"s": "soft", "H": "hard", "f": "foam"}

_LETTERS = {name: letter for letter, name in MATERIALS.items()}
_CELLS = [[f"r{row}c{column}" for column in range(COLUMNS)] for row in range(ROWS)]


def symmetric_layouts() -> Iterator[str]:
    """All 3⁹ mirror-symmetric layouts, each named by its rows from the top."""
    rows = [a + b + c + b + a for a, b, c in product(MATERIALS, repeat=3)]
    return map("/".join, product(rows, repeat=ROWS))


@cache
def symmetric_pool() -> ds.Pool:
    """The graphs of `symmetric_layouts`."""

    def graphs() -> Iterator[nx.Graph]:
        # A pool copies each graph as it comes, and relabelling one is quicker than building it.
        graph = layout_graph(next(symmetric_layouts()))
        cells = [graph.nodes[cell] for row in _CELLS for cell in row]
        for layout in symmetric_layouts():
            graph.graph["id"] = layout
            for cell, letter in zip(cells, layout.replace("/", ""), strict=True):
                cell["material"] = MATERIALS[letter]
            yield graph

    return ds.Pool(graphs())


def layout_graph(layout: str) -> nx.Graph:
    """The graph of a layout such as ``"HsssH/fHHHf/sfffs"``, symmetric or not."""
    rows = layout.split("/")
    if [len(row) for row in rows] != [COLUMNS] * ROWS or set(layout) - {*MATERIALS, "/"}:
        raise ds.InputError(
            f"{layout!r} is not a pad layout. Give {ROWS} rows of {COLUMNS} letters (s soft, "
            "H hard, f foam), from the top, such as 'HsssH/fHHHf/sfffs'."
        )
    graph = nx.Graph(id=layout)
    for row, column in product(range(ROWS), range(COLUMNS)):
        graph.add_node(
            _CELLS[row][column],
            material=MATERIALS[rows[row][column]],
            depth=HEIGHT - TOP + (row + 0.5) * CELL_HEIGHT,
            distance=abs(LEFT + (column + 0.5) * CELL_WIDTH - WIDTH / 2),
        )
        if column:
            graph.add_edge(_CELLS[row][column - 1], _CELLS[row][column], direction="horizontal")
        if row:
            graph.add_edge(_CELLS[row - 1][column], _CELLS[row][column], direction="vertical")
    graph.add_node("indenter", material="indenter", depth=0.0, distance=0.0)
    graph.add_node("base", material="base", depth=HEIGHT, distance=0.0)
    graph.add_edge("indenter", _CELLS[0][COLUMNS // 2], direction="vertical")
    graph.add_edges_from(((cell, "base") for cell in _CELLS[-1]), direction="vertical")
    return graph


def layout_of(graph: nx.Graph) -> str:
    """The layout that a graph's cell nodes describe, whatever its id."""
    try:
        return "/".join(
            "".join(_LETTERS[graph.nodes[cell]["material"]] for cell in row) for row in _CELLS
        )
    except KeyError as error:
        raise ds.InputError(
            f"Graph {graph.graph.get('id')!r} is not a pad: it has no node, attribute or material "
            f"{error}. Make pads with downselect_problems.contact.layout_graph."
        ) from None


def letters_at(layout: str, points: np.ndarray) -> np.ndarray:
    """The letter of the material at each point. All around the cells is soft."""
    cells = np.pad([list(row) for row in layout.split("/")], 1, constant_values="s")
    row = np.floor((TOP - points[:, 1]) / CELL_HEIGHT).astype(int).clip(-1, ROWS)
    column = np.floor((points[:, 0] - LEFT) / CELL_WIDTH).astype(int).clip(-1, COLUMNS)
    return cells[row + 1, column + 1]
