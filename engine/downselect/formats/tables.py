"""A folder with nodes.csv, edges.csv and, optionally, graphs.csv."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.formats.records import NODE_WORDS, escaped, pool_of, record
from downselect.formats.sheets import Sheet
from downselect.graphs.pool import Pool

_GRAPH = ("graph", "graph id")
_COLUMNS: dict[str, dict[str, Sequence[str]]] = {
    "nodes": {"graph": (*_GRAPH, "id"), "node": ("node", "node id", "id")},
    "edges": {"graph": (*_GRAPH, "id"), "source": ("source", "from"), "target": ("target", "to")},
    "graphs": {"graph": (*_GRAPH, "id")},
}
_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "-"}


def read(path: Path, directed: bool = False) -> Pool:
    """`path` is the folder, or one of its tables."""
    folder = path if path.is_dir() else path.parent
    files = {f.stem.lower(): f for f in folder.iterdir() if f.suffix.lower() in (".csv", ".tsv")}
    for name in ("nodes", "edges"):
        if name not in files:
            raise InputError(
                f"A pool in CSV is nodes.csv and edges.csv; {folder} has no {name}.csv."
            )
    tables: dict[str, dict[str, list[dict[str, Any]]]] = {n: defaultdict(list) for n in _COLUMNS}
    for name in filter(files.__contains__, _COLUMNS):
        for place, row in _rows(Sheet(files[name], _COLUMNS[name], _COLUMNS[name]), _COLUMNS[name]):
            id = row.pop("graph")
            if name == "nodes":
                row = {"id": row.pop("node"), **escaped(row, NODE_WORDS)}
            elif id not in tables["nodes"]:
                raise InputError(f"{place}: graph {id!r} has no row in {files['nodes'].name}.")
            elif name == "graphs" and id in tables[name]:
                raise InputError(f"{place}: the id {id!r} is repeated; ids must differ.")
            tables[name][id].append(row)
    nodes, edges, graphs = tables.values()
    records = (
        record(str(folder), id, nodes[id], edges[id], (graphs[id] or [{}])[0], bool(directed), None)
        for id in nodes
    )
    return pool_of(records, folder)


def _rows(sheet: Sheet, names: Mapping[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    """The rows, with numbers in the columns that hold nothing else. `names` always stay text."""
    values: dict[str, dict[str, Any]] = {}
    for column in sheet.columns:
        if column not in names:
            cells = {row[column]: place for place, row in reversed(sheet.rows)}
            values[column] = _typed(sheet, column, cells)
    for place, row in sheet.rows:
        if blank := [name for name in names if not row[name]]:
            raise InputError(f"{place}: the {blank[0]} is blank.")
        if row is sheet.rows[-1][1] and row["graph"].lower() in ("total", "sum"):
            raise InputError(
                f"{place} looks like a row of totals. Delete it, or rename that graph."
            )
        typed = {name: values[name].get(c) if name in values else c for name, c in row.items()}
        yield place, {name: value for name, value in typed.items() if value is not None}


def _typed(sheet: Sheet, column: str, places: Mapping[str, str]) -> dict[str, Any]:
    """What each distinct cell of a column stands for."""
    filled = {cell: place for cell, place in places.items() if cell.lower() not in _NO_VALUE}
    numbers = {cell: sheet.number(place, cell) for cell, place in filled.items()}
    words = [cell for cell, number in numbers.items() if number is None]
    if filled and {cell.lower() for cell in filled} <= {"true", "false"}:
        return {cell: cell.lower() == "true" for cell in filled}
    measured = any(number is not None and number % 1 for number in numbers.values())
    if words and (len(words) < len(numbers) / 4 or (measured and len(words) <= len(numbers) / 2)):
        raise InputError(f"{filled[words[0]]}: {words[0]!r} is among the numbers of {column!r}.")
    if words or not filled or any(c[:1] == "0" and c.isdigit() and c != "0" for c in filled):
        return {cell: cell for cell in places if cell}
    whole = all(n is not None and n.is_integer() and abs(n) < 2**53 for n in numbers.values())
    return {cell: int(n or 0) if whole else n for cell, n in numbers.items()}
