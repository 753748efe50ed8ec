"""Which files or worksheets hold the nodes, the edges and the graphs of one pool."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from downselect.base.errors import InputError
from downselect.formats import workbooks
from downselect.formats.opening import files_in, stem_of, suffix_of
from downselect.formats.sheets import Columns, Source, has_columns, sources

SUFFIXES = (".csv", ".tsv", ".txt", *workbooks.SUFFIXES)
ENDS = {
    "source": ("source", "sourceid", "from", "src", "srcid"),
    "target": ("target", "targetid", "to", "dst", "dstid"),
}
NODE = {"node": ("node", "nodeid", "id")}
# The words in a table's name that give its role. Those between ^ and $ must be the whole name.
_ROLE = re.compile(
    r"""(?<![a-z])(
        (?P<nodes> nodes | vertices | node[ _-]?list | ^node$)
        | (?P<edges> edges | edge[ _-]?list | ^edge$ | ^links$)
        | (?P<graphs> graphs)
    )(?![a-z])""",
    re.IGNORECASE | re.VERBOSE,
)

Tables = dict[str, Source]
"""The tables that belong together, by their role: "nodes", "edges" or "graphs"."""


class _Table(NamedTuple):
    """A worksheet or a file. The tables that belong together have the same `set_name`."""

    role: str
    set_name: str
    content: Source | Path


def find_sets(path: Path) -> dict[str, Tables]:
    """The sets of tables to read, each under the id that it gets if it is a single graph."""
    if path.is_dir():
        tables = _in_folder(path)
        if not _has_nodes(tables):
            _check_unneeded(tables)
        return _grouped(tables, path.resolve().name)
    role, set_name = role_of(stem_of(path))
    beside = _in_folder(path.parent) if role else []
    is_one_of_a_set = role in ("nodes", "edges") or any(table.role == "edges" for table in beside)
    if not is_one_of_a_set or _has_several_sheets(path):
        return _grouped(_in_file(path), stem_of(path))
    others = [t for t in beside if t.role != role and t.set_name.lower() == set_name.lower()]
    tables = [_Table(role, set_name, path), *(t._replace(set_name=set_name) for t in others)]
    return _grouped(tables, path.parent.resolve().name, _has_nodes(beside))


def role_of(name: str) -> tuple[str, str]:
    """A table's role, and the rest of its name, which the tables of one set share.

    >>> role_of("Plant A [Edges]"), role_of("nodes_v2"), role_of("scores")
    (('edges', 'Plant A'), ('nodes', 'v2'), ('', 'scores'))
    """
    if not (found := list(_ROLE.finditer(name))):
        return "", name
    last = found[-1]
    role = next(role for role, word in last.groupdict().items() if word)
    return role, (name[: last.start()] + name[last.end() :]).strip(" _-.[]")


def _in_folder(folder: Path) -> list[_Table]:
    files = [file for file in files_in(folder) if suffix_of(file) in SUFFIXES]
    return [_Table(*role_of(stem_of(file)), file) for file in files]


def _in_file(file: Path) -> list[_Table]:
    """A workbook's sheets by their titles. If none is called edges, the columns show which are."""
    every = sources(file)
    tables = [_Table(*role_of(source.title), source) for source in every]
    if not any(table.role == "edges" for table in tables):
        for index, source in enumerate(every):
            if len(every) == 1 or has_columns(source, ENDS):
                tables[index] = _Table("edges", source.title if len(every) > 1 else "", source)
    _check_unneeded(tables)
    return tables


def _has_several_sheets(file: Path) -> bool:
    return suffix_of(file) in workbooks.SUFFIXES and len(sources(file, head=True)) > 1


def _has_nodes(tables: list[_Table]) -> bool:
    return any(table.role == "nodes" for table in tables)


def _check_unneeded(tables: list[_Table]) -> None:
    """Refuse to pass over a table whose name gives it no role, if its columns suggest one."""
    telling: list[Columns] = [ENDS] if _has_nodes(tables) else [ENDS, NODE]
    for content in (table.content for table in tables if not table.role):
        for source in sources(content, head=True) if isinstance(content, Path) else [content]:
            if any(has_columns(source, columns) for columns in telling):
                raise InputError(
                    f"{source.place} may be part of the pool. Call it nodes, edges or graphs, or "
                    "move it elsewhere."
                )


def _grouped(tables: list[_Table], unnamed: str, has_nodes: bool = False) -> dict[str, Tables]:
    """The tables by set and role. The set whose tables are named by role alone is `unnamed`.

    Every set needs edges. If there is a table of nodes here, or elsewhere as `has_nodes` says,
    every set needs nodes too, so that a misnamed table is not passed over.
    """
    has_nodes |= _has_nodes(tables)
    wanted = {table.set_name for table in tables if table.role in ("nodes", "edges")}
    sets: dict[str, Tables] = defaultdict(dict)
    for role, set_name, content in tables:
        if role == "graphs" and not set_name:  # it serves all the sets, so any one may carry it
            set_name = min(wanted, default="")
        if role and set_name in wanted:
            source = _only_sheet(content) if isinstance(content, Path) else content
            twin = sets[set_name or unnamed].setdefault(role, source)
            if twin is not source:
                raise InputError(f"{twin.place} and {source.place} both hold {role}. Remove one.")
    for found in sets.values():
        for role in ("edges", "nodes") if has_nodes else ("edges",):
            if role not in found:
                raise InputError(
                    f"{next(iter(found.values())).place} has no table of {role} beside it. Tables "
                    "belong together if their names differ in that word alone, as nodes.csv and "
                    "edges.csv do."
                )
    return sets


def _only_sheet(file: Path) -> Source:
    every = sources(file)
    if len(every) != 1:
        raise InputError(f"{file} must have one sheet that is not empty, and has {len(every)}.")
    return every[0]
