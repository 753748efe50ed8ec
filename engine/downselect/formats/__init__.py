"""Pool files. Each format has a module whose `read` takes a path and that format's options."""

import importlib
import inspect
import typing
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from downselect.base.errors import InputError
from downselect.formats.cells import FLAGS
from downselect.formats.recognising import format_of
from downselect.graphs.pool import Pool


def read_pool(path: Path, **options: Any) -> Pool:
    path = path.expanduser()
    try:
        read = importlib.import_module(f"downselect.formats.{format_of(path)}").read
        takes = dict(list(inspect.signature(read).parameters.items())[1:])
        if unknown := set(options) - set(takes):
            raise InputError(
                f"{path} has no option {min(unknown)!r}; it has: {', '.join(takes) or 'none'}."
            )
        return read(path, **{name: _checked(takes[name], value) for name, value in options.items()})
    except RecursionError as error:
        raise InputError(f"{path} is nested too deeply to be read.") from error
    except MemoryError as error:
        raise InputError(f"There is not enough memory to read {path}.") from error
    except OSError as error:  # such as a name in a netlist that no file could have
        raise InputError(f"Cannot read {path}: {error}.") from error


def _checked(option: inspect.Parameter, value: Any) -> Any:
    """An option's `value`, which may be text from the command line, as its annotated type."""
    kinds = typing.get_args(option.annotation) or (option.annotation,)
    choices = [w for k in kinds if typing.get_origin(k) is Literal for w in typing.get_args(k)]
    if value is None and type(None) in kinds:
        return None
    if bool in kinds:
        if str(value).lower() not in FLAGS:
            raise InputError(f"The option {option.name} is true or false, not {value!r}.")
        return FLAGS[str(value).lower()]
    if choices and value not in choices:
        raise InputError(f"The option {option.name} is {' or '.join(choices)}, not {value!r}.")
    is_list = isinstance(value, list | tuple) and Sequence[str] in kinds
    return value if is_list else str(value)
