"""Random designs, and from them an estimate of how many there are."""

import functools
import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from downselect.graphs import isomorphism
from downselect.graphs.catalogue import finishing
from downselect.graphs.catalogue.assembly import Wirings, assemble
from downselect.graphs.catalogue.counts import Counts
from downselect.graphs.catalogue.kit import Kit
from downselect.graphs.catalogue.plan import Plan
from downselect.graphs.catalogue.wiring import random_wiring
from downselect.graphs.layout import Layout

# Weights are capped so that their squares are finite. Only estimates past the second can be cut.
_MOST_WEIGHT, _HUGE = 1e150, 1e100
_KITS_KEPT = 1_024
# A draw costs about its edges × its ports. Where that is more than this, there are fewer draws, so
# that a catalogue of large designs is refused as quickly as any. But there are always a few.
_WORK_A_DRAW, _FEW = 1_000, 10


class Estimate(NamedTuple):
    """How many designs a catalogue has, from random draws.

    Attributes:
        designs: Those that keep every rule, before `rewrite` merges any.
        error: The standard error of `designs`.
        built: Those that must be built, since only the functions in `rules` can reject them.
    """

    designs: float
    error: float
    built: float

    def __str__(self) -> str:
        if not self.designs:
            return "none turned up in a random sample"
        if self.designs > _HUGE:
            return about(self.designs)
        return f"{about(self.designs)} (standard error {self.error / self.designs:.0%})"


def about(number: float) -> str:
    """A number to two figures."""
    if number > _HUGE:
        return f"more than {_HUGE:g}"
    if number >= 1e12:
        return f"about {number:.1e}"
    return f"about {max(float(f'{number:.2g}'), 1):,.0f}"


class Sampler:
    """Takes the three steps at random. Every design has some chance, but not the same chance."""

    def __init__(self, plan: Plan) -> None:
        self.plan, self.counts = plan, Counts(plan)
        self.kit = functools.lru_cache(_KITS_KEPT)(functools.partial(Kit, plan))

    def __reduce__(self) -> tuple[type, tuple[Plan]]:
        return Sampler, (self.plan,)

    def designs(self, random: np.random.Generator, draws: int) -> Layout | None:
        """The distinct designs that come of so many draws. None if all of them fail."""
        drawn = filter(None, (self._draw(random) for _ in range(draws)))
        return self.finished(wirings for wirings, _ in drawn)

    def finished(self, wirings: Iterable[Wirings]) -> Layout | None:
        if not (batches := list(wirings)):
            return None
        designs = finishing.distinct(assemble(self.plan, batches), set())
        return finishing.finished(self.plan, designs)

    def estimate(self, random: np.random.Generator, draws: int) -> Estimate:
        """An estimate by importance sampling.

        A draw is a graph with numbered nodes. A design G with nᵢ of part i can be numbered in
        Π nᵢ! / |Aut G| ways, so the number of designs is the mean over draws of

            |Aut G| / (Π nᵢ! × the probability of the draw),

        with 0 for a draw that fails.
        """
        attempts: list[tuple[Wirings, float] | None] = []
        work = 0
        while len(attempts) < draws and (work < _WORK_A_DRAW * draws or len(attempts) < _FEW):
            attempts.append(attempt := self._draw(random))
            work += attempt[0].edges.shape[1] * len(attempt[0].kit.owner) if attempt else 0
        draws, drawn = len(attempts), list(filter(None, attempts))
        if not drawn:
            return Estimate(0, 0, 0)
        batches, log_weights = zip(*drawn, strict=True)
        designs = assemble(self.plan, batches)
        logs = np.array(log_weights) + np.log(isomorphism.forms(designs).symmetries)
        built = np.exp(logs.clip(max=math.log(_MOST_WEIGHT)))
        kept = np.zeros(draws)
        kept[: len(built)] = built
        if self.plan.rules:
            kept[: len(built)] *= (
                finishing.broken_rules(self.plan, isomorphism.canonical(designs)) < 0
            )
        error = kept.std() / math.sqrt(draws)
        return Estimate(float(kept.mean()), float(error), float(built.sum() / draws))

    def _draw(self, random: np.random.Generator) -> tuple[Wirings, float] | None:
        """A wiring, and the log of 1 / (Π nᵢ! × its probability). None at a dead end."""
        if not (first := self.counts.draw(random)):
            return None
        kit = self.kit(first[0])
        if not (second := kit.draw_degrees(random)):
            return None
        if not (third := random_wiring(kit.rules, second[0], random)):
            return None
        numberings = sum(math.lgamma(count + 1) for count in kit.counts)
        return Wirings(kit, third[0][None]), third[1] - second[1] - first[1] - numberings
