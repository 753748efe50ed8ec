"""The paper's MATLAB layout: a struct array with an adjacency matrix and labels for each graph."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sparse

from downselect.base.errors import InputError
from downselect.formats.records import pool_of, record
from downselect.graphs.pool import Pool


def read(
    path: Path,
    variable: str = "Graphs",
    adjacency: str = "A",
    labels: str | None = "Ln",
    objective: str | None = "Labels",
    directed: bool | None = None,
) -> Pool:
    """Ids and node names count from 1. The pool is directed if any matrix is not symmetric.

    `objective` is a field or a variable of its own, and becomes the metric of that name.
    """
    try:
        file = scipy.io.loadmat(path, spmatrix=False)
    except NotImplementedError as error:
        raise InputError(f"{path} is a v7.3 file. In MATLAB, save it again with '-v7'.") from error
    except Exception as error:  # SciPy raises a dozen kinds on a damaged file
        raise InputError(f"{path} is not a MATLAB file that can be read: {error}.") from error
    _need(path, "variable", variable, [name for name in file if not name.startswith("__")])
    structs = file[variable].ravel(order="F")
    fields = list(structs.dtype.names or ())
    for option, field in (("adjacency", adjacency), ("labels", labels)):
        if field is not None:
            _need(path, option, field, fields)
    if objective not in (None, "Labels"):
        _need(path, "objective", objective, [*fields, *(n for n in file if not n.startswith("__"))])
    values = structs[objective] if objective in fields else file.get(objective)
    if values is not None and values.size != len(structs):
        raise InputError(f"{path}: {objective} has {values.size} values for {len(structs)} graphs.")
    places = [f"{path}, {variable}({number})" for number in range(1, len(structs) + 1)]
    matrices = [_entries(place, s[adjacency]) for place, s in zip(places, structs, strict=True)]
    if directed is None:
        directed = any(m.get((b, a)) != w for _, m in matrices for (a, b), w in m.items())
    weighted = any(weight != 1 for _, entries in matrices for weight in entries.values())

    def records() -> Iterator[Any]:
        for index, (place, (size, entries)) in enumerate(zip(places, matrices, strict=True)):
            nodes: list[dict[str, Any]] = [{"id": node + 1} for node in range(size)]
            if labels is not None:
                names = _labels(structs[index][labels], size)
                if len(names) != size:
                    raise InputError(f"{place} has {len(names)} labels for {size} nodes.")
                nodes = [node | {"label": name} for node, name in zip(nodes, names, strict=True)]
            edges = [
                {"source": a + 1, "target": b + 1} | ({"weight": weight} if weighted else {})
                for (a, b), weight in entries.items()
                if directed or a <= b or (b, a) not in entries
            ]
            value = np.ravel([] if values is None else values.ravel(order="F")[index]).tolist()
            graph = {str(objective): value[0] if len(value) == 1 else value} if value else {}
            yield record(place, str(index + 1), nodes, edges, graph, bool(directed), False)

    return pool_of(records(), path)


def _need(path: Path, option: str, name: Any, present: list[str]) -> None:
    if name not in present:
        raise InputError(
            f"{path} has no {name!r}; it has: {', '.join(present) or 'nothing'}. "
            f"Name the right one with the option {option}."
        )


def _entries(place: str, matrix: Any) -> tuple[int, dict[tuple[int, int], float]]:
    if matrix.ndim != 2 or matrix.shape[0] != matrix.shape[1] or matrix.dtype.kind not in "biuf":
        raise InputError(f"{place}: the adjacency must be a square matrix of numbers.")
    rows, columns, weights = (
        sparse.find(matrix) if sparse.issparse(matrix) else (*matrix.nonzero(), matrix[matrix != 0])
    )
    pairs = zip(rows.tolist(), columns.tolist(), strict=True)
    return matrix.shape[0], dict(sorted(zip(pairs, weights.astype(float).tolist(), strict=True)))


def _labels(array: np.ndarray, size: int) -> list[Any]:
    """From a cell array, a character array or a vector of numbers."""
    items = [
        item.ravel().tolist() if array.dtype == object else [item.item()] for item in array.flat
    ]
    names = [item[0] if item else "" for item in items]
    if len(names) == 1 and size > 1 and isinstance(names[0], str):
        return list(names[0])
    return [name.strip() if isinstance(name, str) else name for name in names]
