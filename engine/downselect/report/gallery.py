"""The graphs of all the designs that the page mentions, as data from which a browser draws them.

Drawing each here would take a tenth of a second, and a page can mention tens of thousands.
"""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from downselect.analysis import facts
from downselect.analysis.structure.labels import text_of
from downselect.evaluation import Status
from downselect.graphs.columns import Table, records_of, table_hashes
from downselect.graphs.layout import Layout
from downselect.report import cells
from downselect.report.drawing import colours_of, is_position, label_of, pool_labels

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_LARGEST = 3000  # nodes and edges of one graph; a browser takes seconds to lay out more
_BUDGET = 1_000_000  # nodes and edges of all the graphs, which take a few megabytes
_MOST_METRICS = 12


class Gallery:
    """`numbers` gives each id's place in the data. Graphs are kept in that order, to a budget."""

    def __init__(self, result: "Result") -> None:
        self._result = result
        self.numbers: dict[str, int] = {}
        self._in_full: set[str] = set()
        self._digits = cells.metric_digits(result)

    def add(self, ids: Iterable[str], in_full: bool = True) -> list[int]:
        """The numbers of these designs. Those `in_full` also show the texts that they returned."""
        ids = list(ids)
        if in_full:
            self._in_full.update(ids)
        return [self.numbers.setdefault(id, len(self.numbers)) for id in ids]

    def data(self) -> dict[str, Any]:
        """What viewer.js reads. A graph's nodes and edges refer to `nodeKinds` and `edgeKinds`."""
        result = self._result
        rows, layout = result.pool.rows(self.numbers), result.pool.layout
        positions = {row: at for at, row in enumerate(result.history.rows.tolist())}
        designs: list[dict[str, Any]] = [
            {"id": id, "facts": self._facts(id, row, positions.get(row))}
            for id, row in zip(self.numbers, rows.tolist(), strict=True)
        ]
        sizes = layout.node_counts[rows] + layout.edge_counts[rows]
        is_small = sizes <= _LARGEST
        drawn = np.flatnonzero(is_small & (np.cumsum(sizes * is_small) <= _BUDGET))
        graphs, kinds = _graphs(layout.take(rows[drawn]), pool_labels(layout))
        for number, graph in zip(drawn, graphs, strict=True):
            designs[number]["graph"] = graph
        return {"designs": designs, **kinds}

    def _facts(self, id: str, row: int, position: int | None) -> list[tuple[str, str]]:
        result = self._result
        trial = result.trials.get(row)
        if trial is None:
            return [("status", "not evaluated")]
        if trial.status != Status.OK or position is None:
            return [(str(trial.status), cells.cell(trial.reason))]
        metrics = cells.metrics_of(
            result, trial, result.history.names[:_MOST_METRICS], self._digits
        )
        found = [*metrics.items(), ("breaks", facts.broken_limits(result, position))]
        if id in self._in_full:
            extras = trial.outcome.extras.unpacked().items()
            found += [(name, cells.cell(text)) for name, text in extras if isinstance(text, str)]
        else:
            found.append((facts.WARNING, facts.warning_of(trial)))
        return [(name, text) for name, text in found if text]


def _graphs(layout: Layout, labels: list[str]) -> tuple[list[dict[str, Any]], dict[str, Any]]:
    nodes, node_kinds = _kinds(layout.nodes, int(layout.node_starts[-1]))
    edges, edge_kinds = _kinds(layout.edges, int(layout.edge_starts[-1]))
    colours = colours_of([*labels, *(kind["label"] for kind in node_kinds)])
    for kind in node_kinds:
        kind["colour"] = colours[kind["label"]]
    names = layout.names.tolist()
    links = np.column_stack([layout.senders, layout.receivers, edges])
    graphs = []
    for row in range(len(layout)):
        own = slice(*layout.node_starts[row : row + 2])
        graph = {
            "nodes": nodes[own].tolist(),
            "edges": links[slice(*layout.edge_starts[row : row + 2])].ravel().tolist(),
        }
        if layout.directed[row]:
            graph["directed"] = True
        if names[own] != list(range(len(names[own]))):
            graph["names"] = list(map(text_of, names[own]))
        graphs.append(graph)
    return graphs, {"nodeKinds": node_kinds, "edgeKinds": edge_kinds}


def _kinds(table: Table, count: int) -> tuple[np.ndarray, list[dict[str, Any]]]:
    """For each node or edge, which distinct set of attributes it has, and those sets."""
    _, first, kind_of = np.unique(
        table_hashes(table, count), return_index=True, return_inverse=True
    )
    examples = {name: column.take(first) for name, column in table.items()}
    kinds = []
    for data in records_of(examples, 0, len(first)):
        about = ", ".join(f"{name}: {text_of(value)}" for name, value in data.items())
        kind: dict[str, Any] = {"label": label_of(data), "about": about}
        if is_position(data.get("pos")):
            kind["pos"] = np.asarray(data["pos"], float).tolist()
        kinds.append(kind)
    return kind_of, kinds
