"""A digest of what a piece of the user's code does, to notice when it has been edited.

Comments, docstrings, line numbers and the code around a function do not count. Its instructions
do, and so does all that it refers to: helper functions, classes, constants, closures and bound
arguments, and any script that it names. Installed libraries count by name alone.
Other files that the code reads do not count.
"""

import dis
import enum
import functools
import hashlib
import importlib.util
import inspect
import sys
import sysconfig
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress
from numbers import Number
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MappingProxyType, MethodType, ModuleType
from typing import Any, NamedTuple

import numpy as np

from downselect.base.scripts import file_fingerprint, is_script, with_helpers

# A function may refer to a whole data set. To stay quick, only so many of a container's items
# or an array's numbers count, spread evenly, and only so many objects in all.
MAX_ITEMS = 2_000
MAX_NUMBERS = 10_000_000
MAX_OBJECTS = 200_000
_SIMPLE = str | bytes | Number | enum.Enum | PurePath | range | None


class Reach(NamedTuple):
    """What a piece of code leads to.

    Attributes:
        digest: Of all but the content of the `scripts`.
        scripts: The scripts that it names, with their helpers.
        modules: The files that hold the user's code among it.
        imported: The digests of the user's modules that it imports only when it runs.
    """

    digest: str
    scripts: list[Path]
    modules: list[Path]
    imported: list[str]


class _Import(NamedTuple):
    """One of the user's modules that a function imports when it runs."""

    path: Path


def fingerprint(item: Any) -> str:
    """A digest of a function, a callable object or plain data. It is the same in every process."""
    reached = reach(item)
    parts = [reached.digest, *map(file_fingerprint, reached.scripts)]
    return hashlib.blake2b(" ".join(parts).encode(), digest_size=12).hexdigest()


def reach(item: Any) -> Reach:
    """Walk through all that `item` refers to, and hash what is found."""
    digest, scripts, modules, imported = hashlib.blake2b(), [], [], []
    seen: dict[int, Any] = {}
    waiting = deque([item])  # breadth first, so that code comes before the bulk of any data
    for _ in range(MAX_OBJECTS):
        if not waiting:
            break
        item = waiting.popleft()
        if isinstance(item, _SIMPLE):
            digest.update(ascii(item).encode())
            if isinstance(item, str | Path) and is_script(str(item)):
                scripts.append(Path(item).absolute())
        elif isinstance(item, _Import):
            modules.append(item.path)
            imported.append(file_fingerprint(item.path))
            digest.update(imported[-1].encode())
        elif isinstance(item, tuple):
            waiting += [*_sample(item), type(item) if hasattr(item, "_fields") else None]
        elif id(item) not in seen:
            seen[id(item)] = item  # held, so that no other object can take its id
            if isinstance(item, FunctionType) and not _is_installed(item.__code__.co_filename):
                modules.append(Path(item.__code__.co_filename))
            # An object that cannot be looked into must not end a search.
            with suppress(Exception):
                waiting += _parts(item)
    return Reach(digest.hexdigest(), with_helpers(scripts), modules, imported)


def _parts(item: Any) -> list[Any]:
    """What the behaviour of `item` depends on."""
    match item:
        case dict() | MappingProxyType():
            return _sample(list(item.items()))
        case list():
            return _sample(item)
        case set() | frozenset():
            return _sample(sorted(map(_stable, item), key=ascii))
        case np.ndarray() if item.dtype.kind in "biufcSU":
            sample = item.flat[:: item.size // MAX_NUMBERS + 1]
            return [item.shape, hashlib.blake2b(sample.tobytes()).hexdigest()]
        case np.ndarray():
            return [item.shape, item.ravel().tolist()]
        case _ if hasattr(type(item), "to_numpy"):  # a table, as in pandas
            return [item.to_numpy()]
        case functools.partial():
            return [item.func, item.args, item.keywords]
        case MethodType():
            return [item.__func__, item.__self__]
        case staticmethod() | classmethod():
            return [item.__func__]
        case _ if hasattr(type(item), "adj"):  # a networkx graph
            return [item.graph, dict(item.nodes(data=True)), list(item.edges(data=True))]
        case property():
            return [item.fget]
        case functools.cached_property():
            return [item.func]
        case ModuleType():
            return [item.__name__]
        case FunctionType() if not _is_installed(item.__code__.co_filename):
            return [*_code_parts(item), *_references(item)]
        case type() if not _in_library(item):
            members = {name: value for name, value in vars(item).items() if _is_own(name, value)}
            return [members, item.__bases__]
    if wrapped := inspect.getattr_static(item, "__dict__", None) and vars(item).get("__wrapped__"):
        return [wrapped]
    if inspect.isroutine(item) or isinstance(item, type):
        return [getattr(item, "__module__", None), getattr(item, "__qualname__", None)]
    # A library's object holds its internal state, unless it is there to be called with settings.
    has_settings = not _in_library(type(item)) or callable(item) or _is_settings(item)
    if not has_settings:
        return [type(item)]
    slots = [getattr(item, name, None) for name in getattr(item, "__slots__", ())]
    return [type(item), getattr(item, "__dict__", None), slots]


def _is_own(name: str, member: Any) -> bool:
    """Whether a class's member was written by its author, and not added by Python."""
    if name.startswith("__annotate"):  # since Python 3.14; it leads to the class's line number
        return False
    added = name.startswith(("__", "_abc_"))
    return not added or isinstance(member, FunctionType | staticmethod | classmethod)


def _is_settings(item: Any) -> bool:
    return hasattr(item, "__dataclass_fields__") or type(item).__name__.endswith("Namespace")


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """Those of `code`, and of the functions and comprehensions inside it."""
    for instruction in dis.get_instructions(code):
        if isinstance(instruction.argval, CodeType):
            yield from _instructions(instruction.argval)
        elif instruction.opname != "NOP":  # left behind by `pass` and by line breaks
            yield instruction


def _code_parts(function: FunctionType) -> Iterator[Any]:
    instructions = list(_instructions(function.__code__))
    yield ascii([(each.opname, _stable(each.argval)) for each in instructions])
    for index, instruction in enumerate(instructions):
        if instruction.opname == "LOAD_CONST" and isinstance(instruction.argval, str | tuple):
            yield instruction.argval  # which may name a script
        elif instruction.opname == "IMPORT_NAME":
            # The two instructions before it give the import's number of dots and its names.
            dots = instructions[index - 2].argval
            package = function.__globals__.get("__package__")
            name = "." * dots + instruction.argval if isinstance(dots, int) else instruction.argval
            yield _imported_source(name, package)


def _stable(value: Any) -> Any:
    """`value` without what differs from process to process: a set's order, and addresses."""
    if isinstance(value, frozenset):
        return sorted(map(_stable, value), key=ascii)
    if isinstance(value, tuple):
        return tuple(map(_stable, value))
    return value if isinstance(value, _SIMPLE) else type(value).__name__


def _sample(items: Sequence[Any]) -> list[Any]:
    return [*items[:: len(items) // MAX_ITEMS + 1], len(items)]


def _references(function: FunctionType) -> Iterator[Any]:
    """The defaults, closure and globals of a function, and what it uses of the user's modules."""
    yield function.__defaults__, function.__kwdefaults__
    names = dict.fromkeys(
        instruction.argval
        for instruction in _instructions(function.__code__)
        if instruction.opcode in dis.hasname
    )
    names.pop("__file__", None)  # it serves to find other files, and is no script that is run
    values = [function.__globals__[name] for name in names if name in function.__globals__]
    for cell in function.__closure__ or ():
        try:
            values.append(cell.cell_contents)
        except ValueError:  # the variable has not been assigned yet
            continue
    for value in values:
        yield value
        if isinstance(value, ModuleType) and not _is_installed(vars(value).get("__file__")):
            yield [vars(value)[name] for name in names if name in vars(value)]


def _imported_source(name: str, package: str | None) -> _Import | None:
    try:
        name = importlib.util.resolve_name(name, package)
        # Finding a module imports the packages above it, which must not load a whole library.
        spec = importlib.util.find_spec(name.partition(".")[0])
        if spec and not _is_installed(spec.origin):
            spec = importlib.util.find_spec(name)
    except (ImportError, ValueError):
        return None
    if spec is None or not spec.has_location or _is_installed(spec.origin):
        return None
    return _Import(Path(str(spec.origin)))


def _in_library(kind: type) -> bool:
    module = sys.modules.get(kind.__module__)
    if module is None or kind.__module__ == "__main__":  # a script or a notebook
        return False
    return _is_installed(vars(module).get("__file__"))


@functools.cache
def _is_installed(file: str | None) -> bool:
    """Whether a source file belongs to Python, to an installed library or to this engine."""
    if file is None or file.startswith("<frozen"):
        return True
    path = Path(file)
    return (
        bool({"site-packages", "dist-packages"} & set(path.parts))
        or path.is_relative_to(sysconfig.get_path("stdlib"))
        or path.is_relative_to(Path(__file__).parents[1])
    )
