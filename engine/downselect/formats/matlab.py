"""Adjacency matrices in a MATLAB file, with their labels.

Sirico and Herber keep a struct array with the fields A and Ln. The graph-kernel collections
(MUTAG, NCI1, ENZYMES, ...) keep one with am, nl.values and el.values, and the classes beside it.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from downselect.base.errors import InputError
from downselect.formats import matlab_values as matlab
from downselect.formats.records import Attributes, arcs_record, layout_of
from downselect.graphs import arcs, layout
from downselect.graphs.pool import Pool

USUAL = ""
"""As an option: whichever of the usual names the file has."""
_ADJACENCY = ("A", "am", "adj", "adjacency")
_LABELS = ("Ln", "nl", "L", "labels", "node_labels")
_VAGUE_LABELS = ("L", "labels")
_KERNEL_LABELS, _KERNEL_EDGE_LABELS = "nl", "el"
_KERNEL_NEIGHBOURS = "al"
_BLOCKS = "graph_ind"  # each node's graph, where one block-diagonal matrix holds them all
_LAYOUTS = (
    "Save the adjacency matrices in a struct array, a table, a cell array or an n × n × N array."
)


def read(
    path: Path,
    variable: str = USUAL,
    adjacency: str = USUAL,
    labels: str | None = USUAL,
    objective: str | None = USUAL,
    directed: bool | None = None,
) -> Pool:
    """Ids and node names count from 1. The pool is directed if any matrix is not symmetric.

    `labels` and `objective` are each a field, or a variable of its own. The objective becomes the
    metric of that name.
    """
    file = matlab.load(path)
    variable = _need(path, "variable", variable or _usual_variable(path, file), list(file))
    fields = matlab.fields_of(file[variable]) or {}
    if fields:
        adjacency = adjacency or _usual(_ADJACENCY, list(fields)) or _ADJACENCY[0]
        matrices = fields[_need(path, "adjacency", adjacency, list(fields))]
    elif not (matrices := matlab.matrices_of(file[variable]) or []):
        _refuse_graph_objects(path, {variable: file[variable]})
        raise InputError(
            f"{path}: {variable} holds neither structs nor square matrices. {_LAYOUTS}"
        )
    if len(matrices) == 1 and _BLOCKS in file:
        raise InputError(
            f"{path} has all its graphs in one matrix, with {_BLOCKS}. Save a cell array with a "
            "matrix for each graph, or read the collection's TUDataset."
        )
    columns = _Columns(path, file, variable, fields, len(matrices))
    if labels == USUAL:
        labels = columns.usual_labels(matrices, adjacency)
    if objective in (USUAL, "Labels"):
        objective = _usual(("Labels", f"l{variable.lower()}"), columns.names)
    built = layout_of(_records(columns, matrices, labels, objective), path)
    if "weight" in built.edges and (built.edges["weight"].numbers() == 1).all():
        others = {name: column for name, column in built.edges.items() if name != "weight"}
        built = dataclasses.replace(built, edges=others)
    return Pool(arcs.settled(built, directed))


class _Columns:
    """What a file has for each graph: the fields of its structs, and variables beside those."""

    def __init__(
        self, path: Path, file: dict[str, Any], variable: str, fields: dict[str, Any], count: int
    ) -> None:
        self._path, self._file, self.fields, self._count = path, file, fields, count
        self.names = [*fields, *(name for name in file if name != variable)]
        self.places = [f"{path}, {variable}({number})" for number in range(1, count + 1)]

    def labels(self, name: str) -> Sequence[Any]:
        if _need(self._path, "labels", name, self.names) in self.fields:
            return self.fields[name]
        value = self._file[name]
        if isinstance(value, np.ndarray) and value.dtype == object and value.size == self._count:
            return list(value.ravel(order="F"))
        return [value] * self._count  # every graph has the same nodes

    def objective(self, name: str) -> list[Any]:
        if _need(self._path, "objective", name, self.names) in self.fields:
            return list(map(matlab.plain, self.places, self.fields[name]))
        values = matlab.items_of(f"{self._path}, {name}", self._file[name], self._count)
        if len(values) != self._count:
            raise InputError(
                f"{self._path}: {name} has {len(values)} values for {self._count} graphs."
            )
        return values

    def usual_labels(self, matrices: list[Any], adjacency: str) -> str | None:
        """Which of the usual names holds the nodes' labels, if any.

        If none does, but some other field has an item for each node, the user is asked about it.
        """
        firsts = {name: values[0] for name, values in self.fields.items() if values}
        present = firsts or {name: self._file[name] for name in self.names}
        for name in filter(present.__contains__, _LABELS):
            # Numbers called L may be a Laplacian, and those called labels the graphs' classes.
            has_numbers = getattr(present[name], "dtype", np.dtype(object)).kind in "biuf"
            if name not in _VAGUE_LABELS or not has_numbers:
                return name
        size = np.shape(matrices[0])[:1]
        for name, first in firsts.items():
            letters = isinstance(first, np.ndarray) and first.dtype.kind == "U" and first.size == 1
            length = len(first.item()) if letters else np.size(first)
            if name not in (adjacency, _KERNEL_NEIGHBOURS) and (length,) == size and length > 1:
                raise InputError(
                    f"{self._path}: the field {name} may hold the nodes' labels. Give the option "
                    f"labels={name}, or labels=null for none."
                )
        return None


def _records(
    columns: _Columns, matrices: list[Any], labels: str | None, objective: str | None
) -> Iterator[layout.Record]:
    node_labels = columns.labels(labels) if labels else None
    edge_labels = columns.fields.get(_KERNEL_EDGE_LABELS)
    values = columns.objective(objective) if objective else [None] * len(matrices)
    for index, (place, matrix) in enumerate(zip(columns.places, matrices, strict=True)):
        senders, receivers, weights = (part.tolist() for part in matlab.entries(place, matrix))
        if not all(map(math.isfinite, weights)):
            raise InputError(f"{place}: the adjacency has NaN or Inf. Write 0 where no edge is.")
        size = matrix.shape[0]
        if size > layout.MAX_NODES:
            raise InputError(f"{place}: {size:,} nodes is past the limit of {layout.MAX_NODES:,}.")
        nodes: list[Attributes] = [{}] * size
        if node_labels is not None:
            nodes = _nodes(place, node_labels[index], size, classes=labels == _KERNEL_LABELS)
        edges: list[Attributes] = [{"weight": weight} for weight in weights]
        if edge_labels is not None:
            named = _edge_labels(place, edge_labels[index])
            for edge, a, b in zip(edges, senders, receivers, strict=True):
                if label := named.get((a + 1, b + 1)) or named.get((b + 1, a + 1)):
                    edge["label"] = label
        graph = {objective: values[index]} if objective and values[index] is not None else {}
        yield arcs_record(place, index, graph, nodes, senders, receivers, edges)


def _nodes(place: str, labels: Any, size: int, classes: bool) -> list[Attributes]:
    """With `classes`, whole numbers become text, so that no model takes 7 to be near 8."""
    names = matlab.items_of(place, labels, size)
    if len(names) != size:
        raise InputError(f"{place} has {len(names)} labels for {size} nodes.")
    if classes and all(isinstance(name, int | float) and name % 1 == 0 for name in names):
        names = [str(int(name)) for name in names]
    return [{"label": "" if name is None else name} for name in names]


def _edge_labels(place: str, value: Any) -> dict[tuple[float, float], str]:
    """From el.values, which has a row for each edge: its two nodes and its class."""
    numbers = matlab.plain(place, value) or []
    if not isinstance(numbers, list) or len(numbers) % 3 or {*map(type, numbers)} - {int, float}:
        raise InputError(f"{place}: el.values must have three columns: two nodes and a label.")
    rows = np.reshape(numbers, (-1, 3), order="F").tolist()
    return {(a, b): f"{label:.15g}" for a, b, label in rows}


def _usual_variable(path: Path, file: dict[str, Any]) -> str:
    """Graphs, or else the only variable that holds graphs."""
    if "Graphs" in file:
        return "Graphs"
    found = [name for name, value in file.items() if _holds_graphs(value)]
    if len(found) == 1:
        return found[0]
    if not found:
        _refuse_graph_objects(path, file)
        raise InputError(f"{path} has no graphs in {', '.join(file) or 'it'}. {_LAYOUTS}")
    raise InputError(
        f"{path} does not show which variable holds the graphs; it has: "
        f"{', '.join(found)}. Name it with the option variable."
    )


def _holds_graphs(value: Any) -> bool:
    columns = (matlab.fields_of(value) or {}).values() or [matlab.matrices_of(value) or []]
    # To MATLAB, a single number is a square matrix too.
    return any(matlab.is_adjacency(m) and m.shape[0] > 1 for column in columns for m in column)


def _refuse_graph_objects(path: Path, file: dict[str, Any]) -> None:
    for name, value in file.items():
        is_cell = isinstance(value, np.ndarray) and value.dtype == object and value.size
        matlab.refuse_objects(f"{path}, {name}", value.flat[0] if is_cell else value)


def _usual(names: Sequence[str], present: list[str]) -> str | None:
    return next((name for name in names if name in present), None)


def _need(path: Path, option: str, name: str, present: list[str]) -> str:
    if name not in present:
        raise InputError(
            f"{path} has no {name!r}; it has: {', '.join(present) or 'nothing'}. "
            f"Name the right one with the option {option}."
        )
    return name
