"""Digests of what goes into a search: the pool, the strategy and the evaluator."""

import io
import pickle
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

from downselect.base.fingerprint import fingerprint
from downselect.execution.command import Command
from downselect.execution.evaluator_watch import EvaluatorWatch
from downselect.graphs.pool import Pool
from downselect.problem import Problem
from downselect.protocols import Strategy
from downselect.workflows.cache import digest

# From an evaluator's fingerprint after it has run, to the one that it had at first.
_first_fingerprints: dict[str, str] = {}


def pool_key(pool: Pool) -> str:
    """Changes with the graphs, their ids, their values, their order and the order of edges."""
    layout = pool.layout
    return fingerprint([digest(pool.ids.tolist()), pool.digests, layout.senders, layout.receivers])


def strategy_key(strategy: Strategy) -> str:
    """Changes with a plug-in's code, and with the settings of any part of the strategy."""
    settings = io.BytesIO()
    try:
        _SettingsPickler(settings).dump(strategy)
    except Exception:  # what cannot be described is never taken for an earlier strategy
        return uuid.uuid4().hex
    return fingerprint([strategy, settings.getvalue()])


class _SettingsPickler(pickle.Pickler):
    """Writes out an object's data, and only the names of its code.

    A fingerprint does not look inside a library's objects and closures. A strategy has settings
    there: the rate of an Optax optimiser, or the depth of a scikit-learn forest.
    """

    def persistent_id(self, item: Any) -> Any:
        if isinstance(item, FunctionType):
            return [item.__qualname__, *(cell.cell_contents for cell in item.__closure__ or ())]
        if isinstance(item, type | ModuleType):
            return item.__name__
        return None


@contextmanager
def evaluator_key(problem: Problem) -> Iterator[str]:
    """Yield a digest that changes with the evaluator's code, its options and its version.

    An evaluator may change itself as it runs, as one does that counts its calls. What it has
    become by the end of the block is taken for the same evaluator for the rest of this process.
    """
    evaluate = problem.evaluate
    declared = [problem.version, problem.settings()["options"]]
    if isinstance(evaluate, Command):
        yield digest([EvaluatorWatch(evaluate).digest, declared])
        return
    present = fingerprint(evaluate)
    first = _first_fingerprints.get(present, present)
    try:
        yield digest([first, declared])
    finally:
        _first_fingerprints.setdefault(fingerprint(evaluate), first)
