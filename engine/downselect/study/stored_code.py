"""Finding a stored study's problem and strategy again, from the names that it keeps."""

from collections.abc import Mapping
from enum import StrEnum
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.fidelity import Fidelity
from downselect.problem import Problem, replay
from downselect.protocols import Strategy
from downselect.storage.folder import Folder
from downselect.strategies.plugins import (
    load_problem,
    make_strategy,
    registered,
    strategy_name,
    suggested_or,
)
from downselect.study.candidates import FIRST_PART
from downselect.study.settings import check_settings


class StrategySource(StrEnum):
    """Where a study's strategy came from. A study stores that, and the strategy's name."""

    NAME = "name"
    """The name alone gives it."""
    PROBLEM = "problem"
    """It is the object that the problem suggests."""
    CALLER = "caller"
    """It is an object that was passed as `strategy=`, and has to be passed again."""


class StrategyMissing(InputError):
    """A reopened study needs its strategy, and cannot make it."""


def problem_without_code(folder: Folder) -> Problem:
    """All of a stored problem that is plain data."""
    with folder.store.transaction(write=False):
        settings = folder.store.settings()
    names = ("goal", "limits", "known", "features", "name", "options", "cost", "noisy")
    arguments = {name: settings[name] for name in names}
    cheaper = {name: Fidelity(None, cost) for name, cost in settings["cheaper"].items()}
    problem = Problem(folder.get_pool(FIRST_PART), cheaper=cheaper, **arguments)
    problem.reference, problem.space_description = settings["reference"], settings["space"]
    return problem


def load_problem_of(
    path: Path | None, settings: Mapping[str, Any], bare: Problem
) -> Problem | None:
    """The problem with its code, if the study says where that is. `bare` is the one without."""
    if settings["reference"] and settings["reference"][0].lower().endswith(".toml"):
        from downselect.formats.catalogue import read_catalogue

        found = bare.but(graphs=read_catalogue(Path(settings["reference"][0])))
    elif settings["reference"]:
        found = load_problem(*settings["reference"])
    else:
        if bare.name in registered("problems") and bare.options:
            found = load_problem(bare.name, bare.options)
        else:
            found = bare.but(evaluate=replay)
        # A study that only borrowed a built-in's graphs must not get its evaluator.
        if found.evaluator_name != settings["evaluator"]:
            return None
    check_settings(path, settings, {name: found.settings()[name] for name in ("options", "space")})
    return found


def take_code(bare: Problem, found: Problem) -> None:
    """Give a stored problem the functions of the one that was loaded.

    If the caller has given it an evaluator, as `--command` does, that one stays.
    """
    bare.strategy = found.strategy
    if bare.evaluate is None:
        for name in ("evaluate", "version", "draw", "export", "glossary", "meshes"):
            setattr(bare, name, getattr(found, name))
    bare.known = {name: found.known.get(name) for name in bare.known}  # for new graphs
    if found.space:  # new designs need their costs worked out
        bare.cost = found.cost if callable(found.cost) else bare.cost
        bare.cheaper = {n: found.cheaper.get(n, level) for n, level in bare.cheaper.items()}
        bare.space = bare.but(graphs=found.space).space


def source_of(strategy: str | Strategy | None, problem: Problem) -> StrategySource:
    """Where a study that is reopened can find this strategy."""
    if strategy is None or isinstance(strategy, str) or _is_as_its_name_gives_it(strategy):
        return StrategySource.NAME
    return StrategySource.PROBLEM if strategy is problem.strategy else StrategySource.CALLER


def needs_problem(settings: Mapping[str, Any], problem: Problem) -> bool:
    """Whether the problem's code must be loaded, to get the strategy that it suggests."""
    return _source(settings, problem) == StrategySource.PROBLEM and problem.strategy is None


def strategy_of(settings: Mapping[str, Any], problem: Problem) -> Strategy:
    """The stored study's strategy. If that cannot be found, it raises `StrategyMissing`."""
    name, source = settings["strategy"], _source(settings, problem)
    if source == StrategySource.NAME:
        return make_strategy(name)
    if source == StrategySource.PROBLEM and _suggests_object(problem, name):
        return suggested_or(name, problem)
    if _is_importable(name):
        what = f"a customised {name!r} strategy"
        other_way = f"change to the plain one with strategy={name!r} (--strategy {name})"
    else:
        what, other_way = f"the object {name!r}", "start a study with a strategy as file.py:name"
    raise StrategyMissing(
        f"This study chooses with {what}, which its folder does not hold. Open it from Python "
        f"and pass that object as strategy=, or {other_way}."
    )


def _source(settings: Mapping[str, Any], problem: Problem) -> StrategySource:
    """The stored source. A study from format 1 has none, so it is inferred from the name."""
    if source := settings.get("strategy_source"):
        return StrategySource(source)
    name = settings["strategy"]
    is_named = _is_importable(name) and not _suggests_object(problem, name)
    return StrategySource.NAME if is_named else StrategySource.PROBLEM


def _suggests_object(problem: Problem, name: str) -> bool:
    return not isinstance(suggested_or(name, problem), str)


def _is_as_its_name_gives_it(strategy: Strategy) -> bool:
    """`ds.Likeliest(model)` and `ds.Paper(known=0.1)` bear a registered name, but differ."""
    if (name := strategy_name(strategy)) not in registered("strategies"):
        return False
    plain = make_strategy(name)
    fields, plain_fields = (getattr(each, "__dict__", each) for each in (strategy, plain))
    return type(strategy) is type(plain) and fields == plain_fields


def _is_importable(name: str) -> bool:
    return ":" in name or name in registered("strategies")
