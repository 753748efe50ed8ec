"""Where candidates come from. A pool is a space that has been listed."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Protocol, runtime_checkable

import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.layout import MAX_GRAPHS, MAX_POOL_NODES, Layout
from downselect.graphs.pool import Pool

if TYPE_CHECKING:
    import networkx as nx

# Building each combination of some `Choices` in Python takes about a minute for this many.
MOST_COMBINATIONS_LISTED = 200_000


@runtime_checkable
class Space(Protocol):
    """Designs that can be drawn at random and edited, such as a `Catalogue` or `Choices`.

    A space that can be listed also has a method `pool()`, which gives each design once. Any
    other is *open*: a search draws designs from it as it goes. Both methods must take all their
    randomness from `random`, so that a seeded search repeats.
    """

    def sample(self, random: np.random.Generator) -> "nx.Graph":
        """Any one design. Each must have some chance."""

    def neighbours(self, graph: "nx.Graph", random: np.random.Generator) -> "Iterable[nx.Graph]":
        """Designs that are one edit away from `graph`: all of them, or a random few."""


class TooLarge(InputError):
    """A space has more designs than a pool can hold."""

    @classmethod
    def of(cls, size: str, advice: str) -> "TooLarge":
        return cls(f"{size}, and a pool holds at most {MAX_GRAPHS:,}. {advice}")


def check_room(parts: Iterable[Layout], space: str, advice: str) -> None:
    """Stop a listing whose parts so far are more than a pool can hold."""
    sizes = [(len(part), part.node_starts[-1]) for part in parts]
    if sum(graphs for graphs, _ in sizes) > MAX_GRAPHS:
        raise TooLarge.of(f"{space} has more than {MAX_GRAPHS:,} designs", advice)
    if sum(nodes for _, nodes in sizes) > MAX_POOL_NODES:
        raise TooLarge(f"{space} is past a pool's limit of {MAX_POOL_NODES:,} nodes. {advice}")


def listed(space: Space) -> Pool | None:
    """Every design of a space, or None if it cannot list them or has too many."""
    pool = getattr(space, "pool", None)
    if not callable(pool) or getattr(space, "combinations", 0) > MOST_COMBINATIONS_LISTED:
        return None
    try:
        return Pool(pool())
    except TooLarge:
        return None
