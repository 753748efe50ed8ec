"""Why a catalogue has no design. The rule at fault is found by lifting each in turn."""

import copy
import dataclasses
import functools
import math
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.catalogue.part import Direction, Part, Range
from downselect.graphs.catalogue.plan import Plan, name_of
from downselect.graphs.catalogue.sampling import Sampler
from downselect.graphs.catalogue.steps import search_steps

# How hard to look for a design once a rule is lifted: steps of the listing, then random draws.
_STEPS = 100
_DRAWS = 200
# What a limit on loops or parallel edges is raised to, since None might leave the ports unbounded.
_GENEROUS = 20
# How far above its least an open count may go, once the rule that bounded it is lifted.
_A_FEW_MORE = 4

_Lift = Callable[[Plan], Plan]


def why_rejected(plan: Plan, rejected: Counter[int]) -> str:
    tally = [f"{name_of(plan.rules[rule])} rejects {n:,}" for rule, n in sorted(rejected.items())]
    return (
        f"No design keeps all the rules. Of the {rejected.total():,} that the parts make, "
        f"{', and then '.join(tally)}. A rule must return True for a design to keep."
    )


def why_none(plan: Plan, searched_all: bool = True) -> str:
    """Names ports that cannot pair up, or else the rules without which there would be a design."""
    opening = "This catalogue has no design." if searched_all else "A long search found no design."
    plan = dataclasses.replace(plan, rules=(), rewrite=None)
    lifts = _lifts(plan)
    if unpaired := _unpaired(plan):
        return f"{opening} {unpaired}"
    if alone := [name for name, lift in lifts.items() if _has_design(lift(plan))]:
        return f"{opening} It would have some without {', or without '.join(alone)}."
    if not _has_design(_lifted(plan, lifts.values())):
        return f"{opening} No one rule is at fault: check the parts' counts and ports."
    for name in list(lifts):
        if _has_design(_lifted(plan, (lift for other, lift in lifts.items() if other != name))):
            del lifts[name]
    return f"{opening} It would have some without all of {', '.join(lifts)}."


def _unpaired(plan: Plan) -> str | None:
    """What is wrong if the ports of some kind cannot pair up, whatever the other rules."""
    for kind, directed in plan.kinds.items():
        of_kind = f" of the kind {kind!r}" if kind else ""
        owners = {part for part, port in plan.ports if port.kind == kind}
        if kind and len(owners) == 1 and _has_no_partner(plan, min(owners), kind):
            return f"Only the one {plan.names[min(owners)]!r} has ports{of_kind}: none can join it."
        if directed:
            outputs, inputs = (_ends(plan, kind, way) for way in (Direction.OUT, Direction.IN))
            if outputs.most < inputs.least or inputs.most < outputs.least:
                return (
                    f"Every output feeds one input, but of the ports{of_kind}, {outputs} are "
                    f"outputs and {inputs} are inputs."
                )
        elif _always_odd(plan, kind):
            return f"Every edge takes two ports, but the parts always have an odd number{of_kind}."
    return None


def _has_no_partner(plan: Plan, part: int, kind: str) -> bool:
    needs_one = any(port.degree.least for port in plan.parts[part].ports if port.kind == kind)
    return needs_one and plan.parts[part].count == (1, 1) and not plan.most_loops[part]


def _ends(plan: Plan, kind: str | None, direction: Direction) -> Range:
    """How many ports of one kind and direction a design can have."""
    pairs = [
        (plan.parts[part].count, port.degree)
        for part, port in plan.ports
        if (port.kind, port.direction) == (kind, direction) and plan.parts[part].count.most
    ]
    least = sum(count.least * degree.least for count, degree in pairs)
    return Range(least, sum(count.most * degree.most for count, degree in pairs))


def _always_odd(plan: Plan, kind: str | None) -> bool:
    """Whether every design would have an odd number of ports of this undirected kind."""
    total = 0.0
    for part in plan.parts:
        degrees = [port.degree for port in part.ports if port.kind == kind and part.count.most]
        each = sum(degree.least for degree in degrees)
        degree_varies = any(degree.least < degree.most for degree in degrees)
        count_varies = part.count.least < part.count.most
        if degree_varies or (each % 2 and count_varies):
            return False
        total += each * part.count.least
    return total % 2 == 1


def _lifted(plan: Plan, lifts: Iterable[_Lift]) -> Plan:
    return functools.reduce(lambda plan, lift: lift(plan), lifts, plan)


def _lifts(plan: Plan) -> dict[str, _Lift]:
    """Each rule in force, as the user would write it, and a function that lifts it."""

    def setting(**changes: Any) -> _Lift:
        return lambda plan: dataclasses.replace(plan, **changes)

    rules: dict[str, _Lift] = {}
    for names in plan.forbid:
        rules[f"forbid={names}"] = functools.partial(_without_forbidden, names)
    for attribute, bounds in plan.totals.items():
        rules[f"the total {attribute} of {bounds}"] = functools.partial(_without_total, attribute)
    for name in ("nodes", "edges"):
        if (bounds := getattr(plan, name)) != (0, math.inf):
            rules[f"{name}={bounds}"] = functools.partial(_without_size, name)
    for name in ("connected", "acyclic"):
        if getattr(plan, name):
            rules[f"{name}=True"] = setting(**{name: False})
    for name in ("loops", "parallel"):
        if (limit := getattr(plan, name)) < _GENEROUS:
            rules[f"{name}={limit}"] = setting(**{name: _GENEROUS})
        for index, part in enumerate(plan.parts):
            if (limit := getattr(part, name)) is not None and limit < _GENEROUS:
                lift = functools.partial(_with_generous, name, index)
                rules[f"{name}={limit} on {plan.names[index]!r}"] = lift
    return rules


def _without_forbidden(names: tuple[str, ...], plan: Plan) -> Plan:
    return dataclasses.replace(plan, forbid=tuple(each for each in plan.forbid if each != names))


def _without_total(attribute: str, plan: Plan) -> Plan:
    totals = {name: bounds for name, bounds in plan.totals.items() if name != attribute}
    return dataclasses.replace(plan, totals=totals, parts=_with_finite_counts(plan))


def _without_size(name: str, plan: Plan) -> Plan:
    unlimited: dict[str, Any] = {name: Range(0, math.inf)}
    return dataclasses.replace(plan, parts=_with_finite_counts(plan), **unlimited)


def _with_finite_counts(plan: Plan) -> tuple[Part, ...]:
    """The parts with an end to each open count, which the lifted rule may have been bounding."""
    parts = tuple(map(copy.copy, plan.parts))
    for part in parts:
        if part.count.most == math.inf:
            part.count = Range(part.count.least, part.count.least + _A_FEW_MORE)
    return parts


def _with_generous(limit: str, index: int, plan: Plan) -> Plan:
    parts: list[Part] = list(map(copy.copy, plan.parts))
    setattr(parts[index], limit, _GENEROUS)
    return dataclasses.replace(plan, parts=tuple(parts))


def _has_design(plan: Plan) -> bool:
    try:
        for step, wirings in enumerate(search_steps(plan), 1):
            if wirings:
                return True
            if step == _STEPS:
                return Sampler(plan).designs(np.random.default_rng(0), _DRAWS) is not None
        return False
    except InputError:  # without the lifted rule, a design could be past the limits of size
        return False
