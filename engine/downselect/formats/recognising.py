"""Which format a file or a folder is in: by its names, and where those do not say, its content."""

import re
from pathlib import Path

from downselect.base.errors import InputError
from downselect.formats import (
    graphml,
    jsonl,
    sheets,
    smiles,
    spice,
    table_sets,
    tudataset,
    workbooks,
)
from downselect.formats.opening import READABLE, files_in, head_of, stem_of, suffix_of

_BY_SUFFIX = {
    **dict.fromkeys(graphml.SUFFIXES, "graphml"),
    **dict.fromkeys(spice.SUFFIXES, "spice"),
    **dict.fromkeys(smiles.SUFFIXES, "smiles"),
    **dict.fromkeys(jsonl.SUFFIXES, "jsonl"),
    ".mat": "matlab",
    ".toml": "catalogue",
    ".zip": "tudataset",
}
_JSON = re.compile(r'\s*(\[\s*)?\{\s*"')
_JSON_GRAPH = re.compile(r'"(nodes|links|edges)"\s*:\s*\[')
# Pajek's networks and KiCad's own netlists are called .net too.
_NOT_SPICE = re.compile(r"^(\*vertices|\*network|\(export)\b", re.I | re.M)
_OTHER_GRAPH_FILES = (".gml", ".gexf", ".xgmml", ".cyjs")


def format_of(path: Path) -> str:
    """The module that reads `path`."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    if not path.is_file() and not path.is_dir():
        return "jsonl"  # a pipe, which can be read only once
    if path.is_file() and not path.stat().st_size:
        raise InputError(f"{path} is empty: a pool needs at least one graph.")
    if tudataset.is_dataset(path):
        return "tudataset"
    if kind := _of_folder(path) if path.is_dir() else _of_file(path):
        return kind
    if path.is_dir():
        raise InputError(f"{path} is no pool. If one file in it is, name that file. {READABLE}")
    raise InputError(f"{path} is no pool in a known format. {READABLE}")


def _of_folder(folder: Path) -> str | None:
    """A reader takes only its own format's files, so graphs in a second format are refused."""
    files = files_in(folder)
    for file in files:  # Notepad adds .txt to a name, and Windows hides it
        meant = file.with_suffix("")
        if suffix_of(file) == ".txt" and suffix_of(meant) in _BY_SUFFIX and not meant.exists():
            raise InputError(f"{file} would not be read. Call it {meant.name}, or move it.")
    examples = {kind: file.name for file in files if (kind := _of_member(file))}
    if len(examples) > 1:
        raise InputError(
            f"{folder} holds graphs in several formats: {', '.join(examples.values())}. "
            "Give each format a folder, or name the file to read."
        )
    if examples:
        (kind,) = examples
        return None if kind in _OTHER_GRAPH_FILES else kind
    return "jsonl" if any(suffix_of(file) in jsonl.SUFFIXES for file in files) else None


def _of_member(file: Path) -> str | None:
    """The format of a file that holds part of a folder's pool. A .jsonl is a pool by itself."""
    suffix = suffix_of(file)
    if graphml.is_graphml(file):
        return "graphml"
    if suffix in spice.SUFFIXES:
        return "spice"
    if _role(file) in ("nodes", "edges"):
        return "tables"
    if suffix == ".json" and _JSON_GRAPH.search(head_of(file)):
        return "jsonl"
    return suffix if suffix in _OTHER_GRAPH_FILES else None


def _of_file(file: Path) -> str | None:
    suffix = suffix_of(file)
    if suffix == ".net" and _NOT_SPICE.search(head_of(file)):
        return None
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    if suffix in (*workbooks.SUFFIXES, *workbooks.NOT_READ):
        return _of_table(file)
    head = head_of(file)
    if _JSON.match(head):
        return "jsonl"
    if graphml.ROOT.search(head):
        return "graphml"
    return _of_table(file) if suffix in table_sets.SUFFIXES else None


def _of_table(file: Path) -> str:
    """Nodes and edges, or else molecules, whose reader says so if the table is neither."""
    if _role(file) in ("nodes", "edges"):
        return "tables"
    if _role(file) == "graphs" and "edges" in map(_role, files_in(file.parent)):
        return "tables"
    found = sheets.sources(file, head=True)
    if any(table_sets.role_of(source.title)[0] == "edges" for source in found):
        return "tables"
    is_edge_list = any(sheets.has_columns(source, table_sets.ENDS) for source in found)
    has_molecules = any(sheets.has_columns(source, smiles.COLUMN) for source in found)
    return "tables" if is_edge_list and not has_molecules else "smiles"


def _role(file: Path) -> str:
    return table_sets.role_of(stem_of(file))[0] if suffix_of(file) in table_sets.SUFFIXES else ""
