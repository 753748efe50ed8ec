"""The first step: how many of each part a design has."""

import math
from collections.abc import Iterator

import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.catalogue.part import Range
from downselect.graphs.catalogue.plan import Plan
from downselect.graphs.isomorphism import SMALL_GRAPH

# A design's nodes, with those of its named ports. Up to this size, ids rest on no other library.
MAX_NODES = SMALL_GRAPH
# So that three parts of 0.1 kg meet a limit of 0.3 kg.
_ROUNDING = 1e-9


class Counts:
    """The counts that meet a plan's bounds on weighted sums. `nodes` is the sum with weights of 1.

    They are chosen part by part. A count is ruled out once the later parts cannot make up a sum.
    """

    def __init__(self, plan: Plan) -> None:
        most_nodes = min(plan.nodes.most, plan.edges.most + 1 if plan.connected else math.inf)
        self._sums = [([1.0] * len(plan.parts), Range(max(plan.nodes.least, 1), most_nodes))]
        for attribute, (least, most) in plan.totals.items():
            slack = _ROUNDING * max(map(abs, plan.weights(attribute)))
            self._sums.append((plan.weights(attribute), Range(least - slack, most + slack)))
        self._ranges = [self._finite_range(plan, part) for part in range(len(plan.parts))]
        self._check_size(plan, most_nodes)
        self._later = [self._reach_of_later_parts(weights) for weights, _ in self._sums]

    def __iter__(self) -> Iterator[tuple[int, ...]]:
        waiting: list[tuple[int, ...]] = [()]
        while waiting:
            if len(chosen := waiting.pop()) == len(self._ranges):
                yield chosen
            else:
                waiting += [(*chosen, count) for count in reversed(self._options(chosen))]

    def draw(self, random: np.random.Generator) -> tuple[tuple[int, ...], float] | None:
        """Random counts and the log of their probability, or None at a dead end."""
        chosen: tuple[int, ...] = ()
        log_probability = 0.0
        for uniform in random.random(len(self._ranges)):
            if not (options := self._options(chosen)):
                return None
            chosen += (options[int(uniform * len(options))],)
            log_probability -= math.log(len(options))
        return chosen, log_probability

    def allows(self, counts: tuple[int, ...]) -> bool:
        return all(count in self._options(counts[:part]) for part, count in enumerate(counts))

    def _options(self, chosen: tuple[int, ...]) -> list[int]:
        part = len(chosen)
        options = list(self._ranges[part])
        for (weights, bounds), later in zip(self._sums, self._later, strict=True):
            so_far = sum(w * count for w, count in zip(weights, chosen, strict=False))
            least = bounds.least - so_far - later[part].most
            most = bounds.most - so_far - later[part].least
            options = [count for count in options if least <= weights[part] * count <= most]
        return options

    def _reach_of_later_parts(self, weights: list[float]) -> list[Range]:
        """For each part, what those after it can add to a sum."""
        reach = [Range(0, 0)]
        for weight, counts in reversed(list(zip(weights, self._ranges, strict=True))[1:]):
            least, most = sorted([weight * counts[0], weight * counts[-1]])
            reach.append(Range(reach[-1].least + least, reach[-1].most + most))
        return reach[::-1]

    def _finite_range(self, plan: Plan, part: int) -> range:
        """A part's counts, cut off by any sum that has no negative weight."""
        least, most = plan.parts[part].count
        for weights, bounds in self._sums:
            if weights[part] > 0 and min(weights) >= 0:
                most = min(most, bounds.most / weights[part])
        if most == math.inf:
            raise InputError(
                f"Nothing limits how many {plan.names[part]!r} a design has. "
                "Give its count an upper end, or give nodes=."
            )
        return range(int(least), int(max(least, most)) + 1)

    def _check_size(self, plan: Plan, most_nodes: float) -> None:
        sizes = [1 + sum(port.name is not None for port in part.ports) for part in plan.parts]
        fullest = sum(size * counts[-1] for size, counts in zip(sizes, self._ranges, strict=True))
        largest = min(fullest, most_nodes * max(sizes))
        if max(largest, *(counts[-1] for counts in self._ranges)) > MAX_NODES:
            raise InputError(
                f"A design could have more than {MAX_NODES} nodes, counting named ports, which is "
                "the limit. Lower the counts, or give nodes=."
            )
