"""Sending an evaluator to another process, closures and functions from scripts included."""

import sys
from types import FunctionType, ModuleType

import cloudpickle

from downselect.base.errors import InputError
from downselect.execution.evaluator import Evaluator


def pack(evaluator: Evaluator) -> bytes:
    """The evaluator, and a way to the globals of each script whose functions travel with it.

    cloudpickle gives all the functions of one script one shared dictionary of globals. An empty
    function made in that script leads to it on the other side.
    """
    scripts = {"__main__", *cloudpickle.list_registry_pickle_by_value()} & set(sys.modules)
    anchors = {name: FunctionType(_nothing.__code__, vars(sys.modules[name])) for name in scripts}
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


def _nothing() -> None:
    pass
