"""Finding the nodes and edges of a graph that the keys of a user's mapping name."""

import ast
import re
from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from downselect.base import plain
from downselect.graphs.columns import ABSENT
from downselect.graphs.layout import Layout

SEVERAL = -1
"""The position for a key that could mean more than one node or edge."""
_BRACKETS_AND_QUOTES = re.compile(r"""[()\[\]'"]""")
_SEPARATOR = re.compile(r"\s*(?:->|[,-])\s*")


class Names:
    """The names of one graph's nodes and edges, in the layout's order, as a study stores them."""

    def __init__(self, layout: Layout, row: int) -> None:
        self._layout, self._row = layout, row

    @cached_property
    def nodes(self) -> list[Hashable]:
        start, stop = self._layout.node_starts[self._row : self._row + 2]
        return _as_stored(self._layout.names.take(slice(start, stop)).tolist())

    @cached_property
    def edges(self) -> list[tuple[Hashable, ...]]:
        """Each edge as (sender, receiver), or in a multigraph as (sender, receiver, key)."""
        layout, nodes = self._layout, self.nodes
        span = slice(*layout.edge_starts[self._row : self._row + 2])
        ends = zip(layout.senders[span].tolist(), layout.receivers[span].tolist(), strict=True)
        if not layout.multigraph[self._row]:
            return [(nodes[u], nodes[v]) for u, v in ends]
        edges: list[tuple[Hashable, ...]] = []
        taken: dict[Any, set[Hashable]] = defaultdict(set)
        for (u, v), key in zip(ends, layout.keys.take(span).tolist(), strict=True):
            keys = taken[(u, v) if layout.directed[self._row] else frozenset((u, v))]
            if key is ABSENT:  # the key that networkx gives it
                key = next(k for k in range(len(keys), 2 * len(keys) + 1) if k not in keys)
            keys.add(key)
            edges.append((nodes[u], nodes[v], key))
        return _as_stored(edges)

    @cached_property
    def node_index(self) -> "Index":
        return Index(_positions((name, position) for position, name in enumerate(self.nodes)))

    @cached_property
    def arc_index(self) -> "Index":
        """Edge e is at 2e, and its reverse at 2e + 1 unless that is an edge of its own."""
        forward = [(edge, 2 * e) for e, edge in enumerate(self.edges)]
        if self._layout.multigraph[self._row]:
            forward += [(edge[:2], arc) for edge, arc in forward]
        backward = [((v, u, *key), arc + 1) for (u, v, *key), arc in forward if u != v]
        if self._layout.directed[self._row]:
            return Index(_positions(backward) | _positions(forward))
        return Index(_positions(forward + backward))


class Index:
    """Positions by name. A name may also be given as text, as JSON's keys must be."""

    def __init__(self, positions: dict[Hashable, int]) -> None:
        self._exact = positions

    def find(self, keys: Sequence[Hashable], as_text: bool) -> np.ndarray | None:
        """The position of each key; None if one names nothing, or two name the same."""
        found = []
        for key in keys:
            position = self._exact.get(key)
            if position is None and (not as_text or (position := self._by_text(key)) is None):
                return None
            found.append(position)
        distinct = len(set(found) - {SEVERAL}) == len(found) - found.count(SEVERAL)
        return np.array(found) if distinct else None

    def _by_text(self, key: Hashable) -> int | None:
        position = self._spellings.get(_spelling(key))
        if position != SEVERAL:
            return position
        try:  # brackets and quotes tell ("a,b", "c") from ("a", "b,c")
            return self._exact.get(as_name(ast.literal_eval(str(key))), SEVERAL)
        except (ValueError, SyntaxError, TypeError):
            return SEVERAL

    @cached_property
    def _spellings(self) -> dict[Hashable, int]:
        return _positions((_spelling(name), position) for name, position in self._exact.items())


def as_name(value: Any) -> Any:
    """JSON has no tuples, so a node that was named by one comes as a list."""
    return tuple(map(as_name, value)) if isinstance(value, list | tuple) else value


def _spelling(name: Hashable) -> str:
    """Text that is the same for all the ways to write a name.

    >>> {_spelling(name) for name in [("a", 1), "a,1", "('a', 1)", '["a", 1]', "a->1", "a-1"]}
    {'a,1'}
    """
    if isinstance(name, tuple):
        return ",".join(map(_spelling, name))
    return _SEPARATOR.sub(",", _BRACKETS_AND_QUOTES.sub("", str(name)).strip())


def _positions(pairs: Iterable[tuple[Hashable, int]]) -> dict[Hashable, int]:
    positions: dict[Hashable, int] = {}
    for name, position in pairs:
        if positions.setdefault(name, position) != position:
            positions[name] = SEVERAL
    return positions


def _as_stored(names: list[Any]) -> list[Any]:
    """A study keeps objects, such as enums, as their text, and so it does in a result's keys."""
    return names if plain.is_plain(names) else plain.loads(plain.dumps(names))
