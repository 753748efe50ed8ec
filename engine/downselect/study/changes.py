"""Comparing two sets of a study's settings, and saying in words what differs."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from downselect.base import plain
from downselect.fidelity import COMPUTED_COST

# These settings are mappings whose entries are compared one by one.
_BY_ENTRY = ("limits", "cheaper", "options", "features", "space")
_VERBS = {"min": "minimise", "max": "maximise"}


def changes_between(stored: Mapping[str, Any], given: Mapping[str, Any]) -> list[str]:
    """A clause for each difference, such as "the seed was 0 and is now 1"."""
    return [change for name in given for change in _changes(name, stored[name], given[name])]


def _changes(name: str, before: Any, after: Any) -> Iterator[str]:
    if name in _BY_ENTRY and isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            if _comparable(before.get(key)) != _comparable(after.get(key)):
                yield _entry_change(name, key, before.get(key), after.get(key))
    elif _comparable(before) != _comparable(after):
        yield _setting_change(name, before, after)


def _setting_change(name: str, before: Any, after: Any) -> str:
    match name:
        case "goal":
            return f"the goal was to {_goal(before)} and is now to {_goal(after)}"
        case "known":
            return f"the known metrics were {_names(before)} and are now {_names(after)}"
        case "noisy":
            was, now = ("exact", "noisy") if after else ("noisy", "exact")
            return f"the evaluator was {was} and is now {now}"
        case "cost":
            return f"the cost was {_cost(before)} and is now {_cost(after)}"
        case "prior":
            return "the prior studies, or their results, have changed"
        case "space":
            return "the space of designs has changed"
    subject = {"top_k": "top_k", "name": "the problem's name"}.get(name, f"the {name}")
    return f"{subject} was {_value(before)} and is now {_value(after)}"


def _entry_change(name: str, key: str, before: Any, after: Any) -> str:
    """`before` or `after` is None where the mapping lacks the key."""
    match name:
        case "limits":
            was = f"had to be {_bounds(*before)}" if before else "had no limit"
            now = f"must now be {_bounds(*after)}" if after else "now has no limit"
            return f"{key} {was} and {now}"
        case "cheaper" if before is None or after is None:
            return f"the cheap level {key!r} is {'gone' if after is None else 'new'}"
        case "cheaper":
            return f"the cost of the level {key!r} was {_cost(before)} and is now {_cost(after)}"
        case "features":
            return f"the {key} features were {_names(before)} and are now {_names(after)}"
    subject = f"the option {key}" if name == "options" else f"the space's entry {key!r}"
    return f"{subject} was {_value(before)} and is now {_value(after)}"


def _goal(goal: Mapping[str, str]) -> str:
    return " and ".join(f"{_VERBS[direction]} {metric}" for metric, direction in goal.items())


def _bounds(low: float, high: float) -> str:
    if math.isinf(low):
        return f"at most {high:.15g}"
    return f"at least {low:.15g}" if math.isinf(high) else f"between {low:.15g} and {high:.15g}"


def _cost(cost: float | str) -> str:
    if not isinstance(cost, str):
        return f"{cost:.15g}"
    return "computed by a function" if cost.startswith(COMPUTED_COST) else f"the attribute {cost!r}"


def _names(names: Sequence[str] | None) -> str:
    return "all the attributes" if names is None else ", ".join(names) or "none"


def _value(value: Any) -> str:
    return "not set" if value is None else f"{value!r:.120}"


def _comparable(value: Any) -> str:
    """Text that is equal for 1 and 1.0, for a tuple and a list, and for any order of keys."""
    if isinstance(value, dict):
        return str({key: _comparable(value[key]) for key in sorted(value)})
    if isinstance(value, list | tuple):
        return str([_comparable(item) for item in value])
    return plain.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
