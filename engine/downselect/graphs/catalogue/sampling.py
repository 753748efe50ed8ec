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
from downselect.graphs.catalogue.drawing import random_wiring
from downselect.graphs.catalogue.kit import Kit
from downselect.graphs.catalogue.plan import Plan
from downselect.graphs.layout import Layout

# A draw's weight is capped at this, so that its square is finite.
_MOST_WEIGHT = 1e150
# The cap may have lowered an estimate above this, so it is only reported as "more than" this.
_HUGE = 1e100
_KITS_KEPT = 1_024  # making a kit takes longer than a draw from it
# A draw costs about its edges × its ports. Where that is more than this, there are fewer draws, so
# that a catalogue of large designs is refused as quickly as any.
_WORK_A_DRAW = 1_000
_FEWEST_DRAWS = 10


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


class _Draw(NamedTuple):
    """One wiring, and the log of 1 / (Π nᵢ! × its probability), where it has nᵢ of part i."""

    wirings: Wirings
    log_weight: float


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
        """The distinct designs of these wirings, after the user's functions. None for none."""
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
        attempts = self._attempts(random, draws)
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
            broken = finishing.broken_rules(self.plan, isomorphism.canonical(designs))
            kept[: len(built)] *= broken < 0
        error = kept.std() / math.sqrt(draws)
        return Estimate(float(kept.mean()), float(error), float(built.sum() / draws))

    def _attempts(self, random: np.random.Generator, most: int) -> list[_Draw | None]:
        """`most` draws, or fewer where the designs are large."""
        attempts: list[_Draw | None] = []
        work = 0
        while len(attempts) < most:
            attempts.append(attempt := self._draw(random))
            if attempt:
                work += attempt.wirings.edges.shape[1] * len(attempt.wirings.kit.owner)
            if work >= _WORK_A_DRAW * most and len(attempts) >= _FEWEST_DRAWS:
                break
        return attempts

    def _draw(self, random: np.random.Generator) -> _Draw | None:
        """The three steps at random. None at a dead end."""
        if not (counted := self.counts.draw(random)):
            return None
        counts, log_p_counts = counted
        kit = self.kit(counts)
        if not (drawn := kit.draw_degrees(random)):
            return None
        degrees, log_p_degrees = drawn
        if not (wired := random_wiring(kit.rules, degrees, random)):
            return None
        edges, log_weight = wired
        log_numberings = sum(math.lgamma(count + 1) for count in counts)
        log_weight = log_weight - log_p_degrees - log_p_counts - log_numberings
        return _Draw(Wirings(kit, edges[None]), log_weight)
