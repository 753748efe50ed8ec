"""A catalogue as a TOML file. Its keys are the arguments of `Catalogue` and of `Part`."""

import inspect
import io
import tomllib
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.base.references import load
from downselect.formats.opening import read_text
from downselect.graphs.catalogue.catalogue import Catalogue
from downselect.graphs.catalogue.part import Part
from downselect.graphs.pool import Pool

_KEYS = list(inspect.signature(Catalogue).parameters)
_NOT_OF_PARTS = set(_KEYS) - set(inspect.signature(Part).parameters)


def read(path: Path, cache: bool = True) -> Pool:
    return read_catalogue(path).pool(cache)


def read_catalogue(path: Path) -> Catalogue:
    text = io.StringIO(read_text(path), newline=None).read()  # with any kind of line end
    try:
        return _catalogue(tomllib.loads(text), path.parent)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not TOML: {error}.") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _catalogue(settings: dict[str, Any], folder: Path) -> Catalogue:
    if unknown := [key for key in settings if key not in _KEYS]:
        raise InputError(f"A catalogue has no key {unknown[0]!r}. It has: {', '.join(_KEYS)}.")
    parts = settings.pop("parts", None)
    if not isinstance(parts, dict) or not parts:
        raise InputError("There are no parts. Give each a table, such as [parts.pump].")
    rules = settings.get("rules", [])
    if isinstance(rules, dict):
        raise InputError("Rules such as acyclic go above the first [table]. Remove [rules].")
    rules = rules if isinstance(rules, list) else [rules]
    settings["rules"] = [_function(reference, folder) for reference in rules]
    if "rewrite" in settings:
        settings["rewrite"] = _function(settings["rewrite"], folder)
    return Catalogue({name: _part(name, table) for name, table in parts.items()}, **settings)


def _part(name: str, table: Any) -> Part:
    if not isinstance(table, dict):
        raise InputError(f"The part {name!r} must be a table, such as {{count = 1, ports = 2}}.")
    if misplaced := [key for key in table if key.lower() in _NOT_OF_PARTS]:
        raise InputError(
            f"{misplaced[0]!r} is a rule of the whole catalogue, but TOML takes it for a key of "
            f"the part {name!r}. Move it above the first [table]."
        )
    try:
        return Part(**table)
    except InputError as error:
        raise InputError(f"In the part {name!r}: {error}") from error


def _function(reference: Any, folder: Path) -> Any:
    """What "module:name" refers to, or "file.py:name" with the file beside the catalogue."""
    if not isinstance(reference, str) or ":" not in reference:
        raise InputError(f'A function is named as "file.py:name", not {reference!r}.')
    try:
        return load(reference, folder, again=True)
    except InputError as error:
        raise InputError(f"Cannot load {reference!r}. {error}") from error
    except Exception as error:  # the user's file may raise anything
        raise InputError(f"Cannot load {reference!r}. {type(error).__name__}: {error}.") from error
