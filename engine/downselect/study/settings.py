"""What must stay the same for a study to resume: its problem, its search and its graphs."""

import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

from downselect.base.checks import whole_number
from downselect.base.errors import InputError
from downselect.graphs.pool import Pool
from downselect.history import Prior
from downselect.problem import Problem
from downselect.protocols import Strategy
from downselect.strategies.plugins import strategy_name
from downselect.study import priors
from downselect.study.candidates import object_attributes
from downselect.study.changes import changes_between

DEFAULT_TOP_K = 100
REVISABLE = ("goal", "limits", "top_k", "known", "noisy", "space", "cost", "cheaper")
_REVISE = " To go on with its results under the change, pass revise=True (--revise)."


def check_settings(path: Path | None, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
    """Refuse to resume under other settings, naming each change."""
    if changes := changes_between(stored, given):
        can_revise = not changes_between(stored, unrevisable(stored, given))
        _refuse(path, "; ".join(changes), _REVISE if can_revise else "")


def unrevisable(stored: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The `given` settings that no revision can change. Only an open space can become another."""
    revisable = set(REVISABLE)
    if not (stored["space"] and given.get("space")):
        revisable.remove("space")
    return {name: given[name] for name in given if name not in revisable}


def check_pool(path: Path | None, first: Pool, whole: Pool, given: Pool) -> None:
    """`given` must hold the `first` graphs, and may hold those added since, in any order."""
    if given is first:
        return
    rows = whole.find(given.ids)
    for ids, what in (
        (first.ids[given.find(first.ids) < 0], "missing"),
        (given.ids[rows < 0], "new (append graphs with `add`)"),
        (given.ids[whole.digests[rows] != given.digests], "changed"),
    ):
        if len(ids):
            others = f", like {len(ids) - 1:,} more" if len(ids) > 1 else ""
            _refuse(path, f"in the pool, graph {str(ids[0])!r} is {what}{others}")


def _refuse(path: Path | None, changes: str, more: str = "") -> NoReturn:
    raise InputError(
        f"{path} holds another study: {changes}. "
        f"Undo the change to resume it, or choose another folder.{more}"
    )


def given_settings(
    problem: Problem,
    top_k: int | None = None,
    seed: int | None = None,
    strategy: str | Strategy | None = None,
    earlier: Sequence[Prior] | None = None,
) -> dict[str, Any]:
    """The problem's settings, and those of a study's arguments that were not left out."""
    arguments = {
        "top_k": None if top_k is None else whole_number("top_k", top_k, 1),
        "seed": None if seed is None else whole_number("seed", seed, 0),
        "strategy": None if strategy is None else strategy_name(strategy),
        "prior": None if earlier is None else list(map(priors.summary, earlier)),
    }
    given = {name: value for name, value in arguments.items() if value is not None}
    return problem.settings() | given


def first_settings(problem: Problem, prior_count: int) -> dict[str, Any]:
    """A new study's settings, apart from those that the user gave."""
    return {
        "id": uuid.uuid4().hex,
        "top_k": DEFAULT_TOP_K,
        "seed": 0,
        "strategy": strategy_name(problem.strategy or "default"),
        "prior": [],
        "prior_count": prior_count,
        "pool_parts": 1,
        "object_attributes": object_attributes(0, problem.pool),
        "reference": problem.reference,
        "evaluator": problem.evaluator_name,
        "version": problem.version,
        "code_settled_for": problem.version,  # the version under which edits need no check
    }
