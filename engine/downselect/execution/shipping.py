"""Sending an evaluator to another process, closures and functions from scripts included."""

import sys
from pathlib import Path
from types import FunctionType, ModuleType

import cloudpickle

from downselect.base.errors import InputError
from downselect.execution.evaluator import Evaluator


def pack(evaluator: Evaluator) -> bytes:
    """The evaluator, and a way to the globals of each script whose functions travel with it.

    cloudpickle gives all the functions of one script one shared dictionary of globals. An empty
    function made in that script leads to it on the other side.
    """
    anchors = {name: FunctionType(_nothing.__code__, vars(module)) for name, module in _scripts()}
    try:
        return cloudpickle.dumps((evaluator, anchors))
    except Exception as error:
        raise InputError(
            f"evaluate cannot be sent to a worker ({error}). "
            "Open files, locks and connections inside it, not around it."
        ) from error


def unpack(packed: bytes) -> Evaluator:
    """The evaluator, in a process of our own.

    Its scripts are registered as modules without being run. An evaluator that starts a
    `multiprocessing.Pool` needs that, because pickle finds functions by their module and name.
    """
    evaluator, anchors = cloudpickle.loads(packed)
    for name, anchor in anchors.items():
        if any(not key.startswith("__") for key in anchor.__globals__):
            sys.modules[name] = module = ModuleType(name)
            vars(module).update(anchor.__globals__)
    return evaluator


def files_sent_whole() -> set[Path]:
    """The files that a worker does not import, since their functions travel with the evaluator."""
    return {Path(getattr(module, "__file__", None) or "") for _, module in _scripts()}


def _scripts() -> list[tuple[str, ModuleType]]:
    names = ("__main__", *cloudpickle.list_registry_pickle_by_value())
    return [(name, sys.modules[name]) for name in names if name in sys.modules]


def _nothing() -> None:
    pass
