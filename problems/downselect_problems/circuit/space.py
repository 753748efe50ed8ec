"""The circuits of up to n impedances as an open space, for an n whose family is too large to list.

A design is a core with a block on each edge, as in `family`. Blocks are kept in a normal form, and
in the first of the orders that the core's symmetries allow. So one transfer function is one graph.
"""

import json
from collections.abc import Iterator, Sequence
from typing import Any

import networkx as nx
import numpy as np

from . import family
from .family import OTHER, Block
from .network import to_graph

MAX_OPEN_IMPEDANCES = 20  # which come to 40 components at most, each a variable of the fit
# Finding the cores of seven edges takes 20 s, and each further edge some fifty times as long.
MAX_CORE_EDGES = 6
NEIGHBOURS = 60
_KINDS = ("R", "C")
_DESIGN = "design"
_CORE_CHANGES = 0.15  # the share of edits that move the blocks, and change none of them


class Circuits:
    """Each graph carries its core's number and its blocks as the JSON text `design`."""

    def __init__(self, max_impedances: int) -> None:
        self.max_impedances = max_impedances
        sizes = range(2, min(max_impedances, MAX_CORE_EDGES) + 1)
        self._cores = [core for size in sizes for core in family.cores(size)]

    def sample(self, random: np.random.Generator) -> nx.Graph:
        """A random core, whose blocks grow by random edits to a random size."""
        core = self._any_core(random)
        blocks: list[Block] = [_pick(random, _KINDS) for _ in self._cores[core][0]]
        wanted = random.integers(len(blocks), self.max_impedances + 1)
        while _size(blocks) < wanted:
            grown = _with_one_edited(random, blocks)
            blocks = grown if _size(blocks) <= _size(grown) <= wanted else blocks
        return self._graph(core, blocks)

    def neighbours(self, graph: nx.Graph, random: np.random.Generator) -> Iterator[nx.Graph]:
        """Circuits with one part or pair added, removed or changed, or with the blocks moved."""
        own_core, stored = json.loads(graph.graph[_DESIGN])
        own = list(map(_normal, stored))
        seen = {repr((own_core, own))}
        for _ in range(NEIGHBOURS):
            if random.random() < _CORE_CHANGES:
                core = own_core if random.random() < 0.5 else self._any_core(random)
                spare = [_pick(random, _KINDS) for _ in range(len(self._cores[core][0]) - len(own))]
                every = [*own, *spare]
                blocks = [every[at] for at in random.permutation(len(every))]
                blocks = blocks[: len(self._cores[core][0])]
            else:
                core, blocks = own_core, _with_one_edited(random, own)
            if _size(blocks) <= self.max_impedances and repr((core, blocks)) not in seen:
                seen.add(repr((core, blocks)))
                yield self._graph(core, blocks)

    def _any_core(self, random: np.random.Generator) -> int:
        """Each size of core is as likely as another, though the large ones are many more."""
        sizes = np.array([len(edges) for edges, _ in self._cores])
        return int(random.choice(np.flatnonzero(sizes == random.choice(np.unique(sizes)))))

    def _graph(self, core: int, blocks: Sequence[Block]) -> nx.Graph:
        edges, symmetries = self._cores[core]
        first = min(([blocks[edge] for edge in order] for order in symmetries), key=repr)
        graph = to_graph(family.wired(edges, first), "")
        del graph.graph["id"]  # the study gives it a canonical one
        graph.graph[_DESIGN] = json.dumps([core, first])
        return graph


def _with_one_edited(random: np.random.Generator, blocks: Sequence[Block]) -> list[Block]:
    at = int(random.integers(len(blocks)))
    return [*blocks[:at], _normal(_edited(random, blocks[at])), *blocks[at + 1 :]]


def _edited(random: np.random.Generator, block: Block) -> Block:
    """The block with one edit, at its top or within one of its members."""
    how = _pick(random, list(OTHER))
    addition = _pick(random, [*_KINDS, (OTHER[how], *_KINDS)])
    if isinstance(block, str):  # it grows twice as often as it changes its kind
        grown = (how, block, addition)
        return _pick(random, [grown, grown, *set(_KINDS) - {block}])
    own, *members = block
    member = members.pop(random.integers(len(members)))
    if random.random() < 0.5:
        return (own, *members, _edited(random, member))
    return _pick(random, [(how, block, addition), (own, *members), (OTHER[own], *members, member)])


def _normal(block: Any) -> Block:
    """The same impedance with nothing nested in its own kind, and no bare part twice."""
    if isinstance(block, str):
        return block
    how, members = block[0], list[Block]()
    for member in map(_normal, block[1:]):
        members += member[1:] if member[0] == how else [member]
    bare = [kind for kind in _KINDS if kind in members]
    members = [*bare, *sorted((each for each in members if each not in _KINDS), key=repr)]
    return (how, *members) if len(members) > 1 else members[0]


def _size(blocks: Sequence[Block]) -> int:
    """The impedances in these blocks. The bare members of one connection count as one."""
    total = 0
    for block in blocks:
        members = [block] if isinstance(block, str) else block[1:]
        nested = [member for member in members if member not in _KINDS]
        total += _size(nested) + (len(nested) < len(members))
    return total


def _pick(random: np.random.Generator, options: Sequence[Any]) -> Any:
    return options[int(random.integers(len(options)))]
