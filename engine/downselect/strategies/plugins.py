"""Finding problems and strategies by name. Nothing is imported until it is needed."""

import inspect
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.base.references import load
from downselect.problem import Problem
from downselect.protocols import Strategy

OWN_STRATEGIES = {
    "default": "downselect.strategies.default:default",
    "random": "downselect.strategies.random:Random",
    "paper": "downselect.strategies.paper:Paper",
    **{
        name: f"downselect.strategies.usual:{name}"
        for name in ("greedy", "uncertainty", "committee", "ucb", "thompson", "diverse")
    },
}


def registered(group: str) -> dict[str, str]:
    """The "problems", "strategies" or "commands" that have a name, with their import references."""
    own = OWN_STRATEGIES if group == "strategies" else {}
    return own | {entry.name: entry.value for entry in entry_points(group=f"downselect.{group}")}


def load_problem(reference: str, options: Mapping[str, Any] | None = None) -> Problem:
    """A registered problem, or `file.py:name`: a `Problem`, or a function that makes one."""
    found, options = load(_resolved("problems", reference)), options or {}
    if callable(found):
        try:
            inspect.signature(found).bind(**options)
        except TypeError as error:
            takes = ", ".join(inspect.signature(found).parameters) or "none"
            raise InputError(f"{reference}: {error}. Its options are: {takes}.") from error
        found = found(**options)
    elif options:
        raise InputError(f"{reference} takes no options; make it a function that does.")
    if not isinstance(found, Problem):
        raise InputError(f"{reference} gives a {type(found).__name__}, not a ds.Problem.")
    found.reference = _absolute(reference), options
    return found


def strategy_name(strategy: str | Strategy) -> str:
    """The name that a study stores: the given one, the object's `name`, or its class's."""
    if isinstance(strategy, str):
        _resolved("strategies", strategy)
        return _absolute(strategy)
    if isinstance(strategy, type) or not isinstance(strategy, Strategy):
        raise InputError(f"A strategy is a name or an object with propose(), not {strategy!r:.80}.")
    return getattr(strategy, "name", type(strategy).__name__)


def suggested_or(strategy: Any, problem: Problem) -> Any:
    """The problem's own strategy if `strategy` is its name; else `strategy`."""
    own = problem.strategy
    return own if own and isinstance(strategy, str) and strategy == strategy_name(own) else strategy


def make_strategy(name: str) -> Strategy:
    found = load(_resolved("strategies", name))
    return found() if isinstance(found, type) or not isinstance(found, Strategy) else found


def _resolved(group: str, name: str) -> str:
    names = registered(group)
    if ":" not in name and name not in names:
        raise InputError(f"{name!r} is none of the {group}: {', '.join(names)}, or file.py:name.")
    return names.get(name, name)


def _absolute(reference: str) -> str:
    source, _, name = reference.rpartition(":")
    return f"{Path(source).absolute()}:{name}" if source.endswith(".py") else reference
