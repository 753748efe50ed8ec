"""Which files or worksheets hold the nodes, the edges and the graphs of one pool."""

import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from downselect.base.errors import InputError
from downselect.formats import workbooks
from downselect.formats.opening import files_in, stem_of, suffix_of
from downselect.formats.sheets import Source, has_columns, sources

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
        return _grouped(_in_folder(path), path.resolve().name)
    role, set_name = role_of(stem_of(path))
    is_workbook = suffix_of(path) in workbooks.SUFFIXES
    beside = _in_folder(path.parent) if role else []
    has_siblings = role in ("nodes", "edges") or any(table.role == "edges" for table in beside)
    if not has_siblings or (is_workbook and len(sources(path, head=True)) > 1):
        return _grouped(_in_file(path), stem_of(path))
    others = [t for t in beside if t.role != role and t.set_name.lower() == set_name.lower()]
    tables = [_Table(role, set_name, path), *(t._replace(set_name=set_name) for t in others)]
    has_nodes = any(table.role == "nodes" for table in beside)
    return _grouped(tables, path.parent.resolve().name, has_nodes)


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
    """A workbook's sheets by their titles. Failing that, each table that lists edges."""
    every = sources(file)
    tables = [_Table(*role_of(source.title), source) for source in every]
    roles = {table.role for table in tables}
    if "edges" in roles:
        for source in (source for source in every if not role_of(source.title)[0]):
            _check_unneeded(source, has_nodes="nodes" in roles)
        return tables
    if len(every) == 1:
        return [_Table("edges", "", every[0])]
    lists = [_Table("edges", each.title, each) for each in every if has_columns(each, ENDS)]
    return lists + [table for table in tables if table.role == "nodes"]


def _check_unneeded(source: Source, has_nodes: bool) -> None:
    """Refuse to pass over a sheet whose title gives it no role, if its columns suggest one."""
    if has_columns(source, ENDS) or (not has_nodes and has_columns(source, NODE)):
        raise InputError(
            f"{source.place} may be part of the pool. Call it nodes, edges or graphs, or remove it."
        )


def _grouped(tables: list[_Table], unnamed: str, has_nodes: bool = False) -> dict[str, Tables]:
    """The tables by set and role. The set whose tables are named by role alone is `unnamed`.

    Every set needs edges. If there is a table of nodes here, or elsewhere as `has_nodes` says,
    every set needs nodes too, so that a misnamed table is not passed over.
    """
    has_nodes |= any(table.role == "nodes" for table in tables)
    wanted = {table.set_name for table in tables if table.role in ("nodes", "edges")}
    sets: dict[str, Tables] = defaultdict(dict)
    for role, set_name, content in tables:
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
