"""Pool files. Each format has a module whose `read` takes a path and that format's options."""

import importlib
import inspect
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.graphs.pool import Pool


def format_of(path: Path) -> str:
    """The module that reads `path`."""
    if not path.exists():
        raise InputError(f"There is no file or folder {path}.")
    suffixes = {p.suffix.lower() for p in (path.iterdir() if path.is_dir() else [path])}
    for kind, endings in (("graphml", {".graphml"}), ("tables", {".csv", ".tsv"})):
        if suffixes & endings:
            return kind
    if path.is_dir():
        raise InputError(f"{path} holds no .graphml files, and no nodes.csv and edges.csv.")
    return {".mat": "matlab", ".toml": "catalogue"}.get(path.suffix.lower(), "jsonl")


def read_pool(path: Path, **options: Any) -> Pool:
    path = path.expanduser()
    read = importlib.import_module(f"downselect.formats.{format_of(path)}").read
    takes = list(inspect.signature(read).parameters)[1:]
    if unknown := set(options) - set(takes):
        raise InputError(
            f"{path} has no option {min(unknown)!r}; it has: {', '.join(takes) or 'none'}."
        )
    return read(path, **options)
