"""Loading the user's code from a reference: `module:name` or `file.py:name`."""

import importlib
import importlib.util
import sys
from pathlib import Path
from types import ModuleType
from typing import Any

import cloudpickle

from downselect.base.errors import InputError


def load(reference: str, folder: Path = Path(), again: bool = False) -> Any:
    """The object that `reference` names. A file's path starts from `folder`.

    A file is run once in a process, unless `again` asks for it as it is now.
    """
    source, _, name = reference.rpartition(":")
    if source.endswith(".py"):
        module = _import_file((folder / source).absolute(), again)
    else:
        try:
            module = importlib.import_module(source)
        except ModuleNotFoundError as error:
            raise InputError(f"Cannot import {reference}: {error}.") from error
    if not hasattr(module, name):
        raise InputError(f"{source} defines no {name!r}.")
    return getattr(module, name)


def _import_file(path: Path, again: bool) -> ModuleType:
    """Import a user's script as Python would run it, with its own folder on the path."""
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    name = _module_name(path)
    if again or getattr(sys.modules.get(name), "__file__", None) != str(path):
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        try:
            # Python's cache of bytecode would miss an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), vars(module))
        except BaseException:
            del sys.modules[name]
            raise
    # A cluster's workers may not have the file, so its functions travel whole.
    cloudpickle.register_pickle_by_value(sys.modules[name])
    return sys.modules[name]


def _module_name(path: Path) -> str:
    """The file's own name, by which spawned processes can import it, unless that is taken."""
    taken = getattr(sys.modules.get(path.stem), "__file__", None) != str(path)
    if (taken and path.stem in sys.modules) or not path.stem.isidentifier():
        return f"_downselect_{path.stem}".replace(".", "_")
    return path.stem
