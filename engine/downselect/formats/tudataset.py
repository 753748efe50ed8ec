"""A TUDataset: text files that list the nodes and arcs of all graphs together, counted from 1.

The files are described at https://chrsmrrs.github.io/datasets/docs/format/.
"""

import io
import warnings
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from downselect.base.errors import InputError
from downselect.formats.opening import decoded, files_in, open_zip, parsing, read_text
from downselect.formats.records import Attributes, arcs_record, layout_of
from downselect.graphs import arcs, layout
from downselect.graphs.pool import Pool

_INDICATOR = "graph_indicator"
_ATTRIBUTES = [f"{a}_{b}" for a in ("node", "edge", "graph") for b in ("labels", "attributes")]
_AS_SPACES = str.maketrans(',;"', "   ")
_PARTS = ("A", _INDICATOR, *_ATTRIBUTES)


def read(path: Path, directed: bool | None = None) -> Pool:
    """`path` is the folder, one of its files, or the .zip that it comes in."""
    tables = _Tables(path)
    return Pool(arcs.settled(layout_of(_records(tables), path), directed))


def is_dataset(path: Path) -> bool:
    if path.is_dir():
        return bool(_datasets([file.name for file in files_in(_raw(path))]))
    if not path.name.lower().endswith(tuple(f"_{part.lower()}.txt" for part in _PARTS)):
        return False
    return path.name.startswith(tuple(_datasets([file.name for file in files_in(path.parent)])))


def _raw(folder: Path) -> Path:
    """PyTorch Geometric keeps the files in raw/."""
    return folder / "raw" if (folder / "raw").is_dir() else folder


def _datasets(files: list[str]) -> list[str]:
    """For each dataset among the `files`, what its files' names start with."""
    ending = f"{_INDICATOR}.txt"
    visible = [name for name in files if not PurePosixPath(name).name.startswith(".")]
    return [name[: -len(ending)] for name in visible if name.lower().endswith(f"_{ending}")]


class _Tables:
    """The numbers in each of a dataset's files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._texts = self._unzipped() if path.suffix.lower() == ".zip" else self._from_folder()

    def name(self, part: str) -> str:
        """The file of a part, such as "A" or "node_labels", for messages."""
        holder = self.path.parent if self.path.suffix.lower() == ".txt" else self.path
        return f"{holder}: {self._prefix}{part}.txt"

    def __contains__(self, part: str) -> bool:
        return part in self._texts

    def numbers(self, part: str, rows: int | None = None) -> np.ndarray:
        if part not in self:
            raise InputError(f"{self.name(part)} is missing.")
        lines = io.StringIO(self._texts[part].translate(_AS_SPACES), newline=None)
        try:
            with warnings.catch_warnings(action="ignore"):  # of an empty file
                table = np.loadtxt(lines, ndmin=2, comments=None)
        except ValueError as error:
            why = str(error).partition("; use")[0].rstrip(".")
            raise InputError(f"{self.name(part)} is no table of numbers: {why}.") from error
        if rows is not None and len(table) != rows:
            kind = part.partition("_")[0]
            raise InputError(f"{self.name(part)} has {len(table):,} rows for {rows:,} {kind}s.")
        return table

    def positions(self, part: str, columns: int, most: int) -> np.ndarray:
        """A file that counts from 1, as positions that count from 0."""
        table = self.numbers(part)
        if table.size and table.shape[1] != columns:
            raise InputError(f"{self.name(part)} must have {columns} numbers in each row.")
        wrong = ~((table >= 1) & (table <= most) & (table == np.floor(table))).all(axis=1)
        if wrong.any():
            place = f"{self.name(part)}, row {wrong.argmax() + 1}"
            raise InputError(f"{place}: the numbers must be whole, from 1 to {most:,}.")
        return table.astype(np.int64).reshape(-1, columns) - 1

    def _from_folder(self) -> dict[str, str]:
        folder = _raw(self.path) if self.path.is_dir() else self.path.parent
        members = self._members([file.name for file in files_in(folder)])
        return {part: read_text(folder / name) for part, name in members.items()}

    def _unzipped(self) -> dict[str, str]:
        with parsing(self.path, "a zip file"), open_zip(self.path) as archive:
            members = self._members(archive.namelist())
            return {part: decoded(archive.read(name)) for part, name in members.items()}

    def _members(self, files: list[str]) -> dict[str, str]:
        """The file of each part that the dataset has."""
        datasets = _datasets(files)
        if self.path.suffix.lower() == ".txt":  # one file was named, and it picks the dataset
            datasets = [max((d for d in datasets if self.path.name.startswith(d)), key=len)]
        if len(datasets) != 1:
            raise InputError(
                f"{self.path} must hold one TUDataset, with its NAME_{_INDICATOR}.txt, and holds "
                f"{len(datasets)}. Unpack it if need be, and name a file of the pool to read."
            )
        self._prefix, by_name = datasets[0], {name.lower(): name for name in files}
        wanted = {part: f"{self._prefix}{part}.txt".lower() for part in _PARTS}
        return {part: by_name[name] for part, name in wanted.items() if name in by_name}


def _records(tables: _Tables) -> Iterator[layout.Record]:
    owners = tables.positions(_INDICATOR, 1, layout.MAX_GRAPHS)[:, 0]
    if not len(owners):
        raise InputError(f"{tables.name(_INDICATOR)} is empty.")
    ends = tables.positions("A", 2, len(owners))
    if (crossing := owners[ends[:, 0]] != owners[ends[:, 1]]).any():
        raise InputError(f"{tables.name('A')}, row {crossing.argmax() + 1} joins two graphs.")
    sizes = np.bincount(owners)
    if not sizes.all():
        raise InputError(f"{tables.name(_INDICATOR)} gives graph {sizes.argmin() + 1} no node.")
    nodes, edges = _columns(tables, "node", len(owners)), _columns(tables, "edge", len(ends))
    values = _graph_values(tables, len(sizes))
    within = np.empty(len(owners), int)  # each node's position in its own graph
    groups = zip(_groups(owners, len(sizes)), _groups(owners[ends[:, 0]], len(sizes)), strict=True)
    for index, (own_nodes, own_arcs) in enumerate(groups):
        within[own_nodes] = np.arange(len(own_nodes))
        senders, receivers = within[ends[own_arcs]].T.tolist()
        graph = {name: column[index] for name, column in values.items()}
        node_rows, edge_rows = _rows(nodes, own_nodes), _rows(edges, own_arcs)
        yield arcs_record(str(tables.path), index, graph, node_rows, senders, receivers, edge_rows)


def _groups(owners: np.ndarray, count: int) -> list[np.ndarray]:
    """The rows that each of `count` graphs owns."""
    order = np.argsort(owners, kind="stable")
    return np.split(order, np.searchsorted(owners[order], np.arange(1, count)))


def _columns(tables: _Tables, kind: str, count: int) -> dict[str, np.ndarray]:
    """Labels become text, since they are classes, and a model must not take 7 to be near 8."""
    columns = {}
    if f"{kind}_labels" in tables:
        for name, column in _named("label", tables.numbers(f"{kind}_labels", count)).items():
            classes, codes = np.unique(column, return_inverse=True)
            columns[name] = np.array([f"{each:.15g}" for each in classes], object)[codes]
    if f"{kind}_attributes" in tables:
        table = tables.numbers(f"{kind}_attributes", count)
        columns["attributes"] = table[:, 0] if table.shape[1] == 1 else table
    return columns


def _graph_values(tables: _Tables, count: int) -> dict[str, list[Any]]:
    """The graphs' metrics. Each column gets a name of its own, since a goal is one number."""
    columns: dict[str, np.ndarray] = {}
    for name in ("label", "attribute"):
        if f"graph_{name}s" in tables:
            columns |= _named(name, tables.numbers(f"graph_{name}s", count))
    return {name: column.tolist() for name, column in columns.items()}


def _named(name: str, table: np.ndarray) -> dict[str, np.ndarray]:
    """A table's one column as `name`, or its several as name1, name2, and so on."""
    if table.shape[1] == 1:
        return {name: table[:, 0]}
    return {f"{name}{number}": column for number, column in enumerate(table.T, 1)}


def _rows(columns: Mapping[str, np.ndarray], rows: np.ndarray) -> list[Attributes]:
    taken = {name: column[rows].tolist() for name, column in columns.items()}
    return [{name: items[row] for name, items in taken.items()} for row in range(len(rows))]
