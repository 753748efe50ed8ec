"""A catalogue's rules, checked and put in one form, and the tables that follow from them."""

import dataclasses
import difflib
import functools
import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Real
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.catalogue.part import Direction, Part, Port, Range

Rule = Callable[[nx.Graph], Any]


class PartPort(NamedTuple):
    part: int
    port: Port


@dataclasses.dataclass(frozen=True, eq=False)
class Plan:
    """The fields are `Catalogue`'s arguments. Parts, ports and kinds are known by their index."""

    names: tuple[str, ...]
    parts: tuple[Part, ...]
    connected: bool
    acyclic: bool
    loops: float
    parallel: float
    forbid: tuple[tuple[str, ...], ...]
    nodes: Range
    edges: Range
    totals: Mapping[str, Range]
    rules: tuple[Rule, ...]
    rewrite: Rule | None

    @functools.cached_property
    def labels(self) -> list[str]:
        return [part.label or name for name, part in zip(self.names, self.parts, strict=True)]

    @functools.cached_property
    def ports(self) -> list[PartPort]:
        return [PartPort(i, port) for i, part in enumerate(self.parts) for port in part.ports]

    @functools.cached_property
    def kinds(self) -> dict[str | None, bool]:
        """Each kind of port, and whether its edges are directed."""
        return {port.kind: port.direction != Direction.TWO_WAY for _, port in self.ports}

    @property
    def directed(self) -> bool:
        return any(self.kinds.values())

    @functools.cached_property
    def multigraph(self) -> bool:
        """Whether some design could have parallel edges, so that all of them are multigraphs."""
        # A single loop can make parallel edges: beside the edge that joins a named port to its
        # part, or as the two opposite edges that stand for an undirected one in a directed graph.
        doubles = any(port.name for _, port in self.ports) or len(set(self.kinds.values())) > 1
        return bool(self.most_parallel.max() > 1 or self.most_loops.max() > (0 if doubles else 1))

    @functools.cached_property
    def most_loops(self) -> np.ndarray:
        return np.array([self.loops if p.loops is None else p.loops for p in self.parts], float)

    @functools.cached_property
    def most_parallel(self) -> np.ndarray:
        """For two parts, the most edges from one to the other: the lower of their limits."""
        own = np.array([self.parallel if p.parallel is None else p.parallel for p in self.parts])
        return np.minimum.outer(own, own).astype(float)

    @functools.cached_property
    def mates(self) -> np.ndarray:
        """For two ports, whether they are of one kind and of matching directions."""
        mates = [
            a.kind == b.kind and a.direction == -b.direction
            for _, a in self.ports
            for _, b in self.ports
        ]
        return np.array(mates, bool).reshape(len(self.ports), len(self.ports))

    @functools.cached_property
    def forbidden_pairs(self) -> np.ndarray:
        """For two ports on different nodes, whether `forbid` keeps them apart."""
        forbidden = np.zeros_like(self.mates)
        for a, b in (names for names in self.forbid if len(names) == 2):
            forbidden |= np.outer(self._ports_called(a), self._ports_called(b))
        return forbidden | forbidden.T

    @functools.cached_property
    def forbidden_triples(self) -> np.ndarray:
        """At [a, b, c], whether part b may not touch both a and c. Empty without such a rule."""
        triples = [names for names in self.forbid if len(names) == 3]
        forbidden = np.zeros((len(self.parts) if triples else 0,) * 3, bool)
        for names in triples:
            forbidden[np.ix_(*map(self._parts_called, names))] = True
        return forbidden | forbidden.transpose(2, 1, 0)

    def weights(self, attribute: str) -> list[float]:
        """Each part's share of one of the `totals`."""
        return [part.attributes.get(attribute, 0) for part in self.parts]

    def check(self) -> None:
        """Refuse rules that name nothing, and ports that could never be joined."""
        for names in self.forbid:
            for name in names:
                self._check_forbidden(name, may_be_port=len(names) == 2)
        for attribute in self.totals:
            if not any(attribute in part.attributes for part in self.parts):
                known = {name for part in self.parts for name in part.attributes}
                raise InputError(f"totals: no part has {attribute!r}.{_hint(attribute, known)}")
            for name, weight in zip(self.names, self.weights(attribute), strict=True):
                if not isinstance(weight, Real) or not math.isfinite(weight):
                    raise InputError(f"totals: {name!r} has {weight!r} for {attribute}, no number.")
        for a, b in itertools.combinations(filter(None, self.kinds), 2):
            if a.strip().lower() == b.strip().lower():
                raise InputError(f"The kinds {a!r} and {b!r} would never join. Spell them alike.")
        for part, port in self.ports:
            if self.kinds[port.kind] != (port.direction != Direction.TWO_WAY):
                raise InputError(
                    f"{self.names[part]!r} has {port}, but other ports of that kind are "
                    f"{'directed' if self.kinds[port.kind] else 'undirected'}. To mix the two, "
                    'give each a kind, such as ports={"shaft": 1}, inputs={"signal": 1}.'
                )

    def _check_forbidden(self, name: str, may_be_port: bool) -> None:
        if any(self._parts_called(name)):
            return
        if not any(self._ports_called(name)):
            hint = _hint(name, [*self.names, *self.labels])
            raise InputError(f"forbid: no part has the name or label {name!r}.{hint}")
        if not may_be_port:
            raise InputError(f"forbid: only a pair can name a port, such as {name!r}.")

    def _parts_called(self, name: str) -> list[bool]:
        return [name in both for both in zip(self.names, self.labels, strict=True)]

    def _ports_called(self, name: str) -> list[bool]:
        """All the ports of the parts so called, or else the one called "part.port"."""
        whole = self._parts_called(name)
        owner, _, port_name = name.rpartition(".")
        owners = self._parts_called(owner)
        return [whole[i] or (owners[i] and port.name == port_name) for i, port in self.ports]


def name_of(rule: Rule) -> str:
    return getattr(rule, "__name__", None) or repr(rule)[:60]


def _hint(name: str, known: Iterable[str]) -> str:
    by_lower_case = {each.lower(): each for each in known}
    close = difflib.get_close_matches(name.lower(), by_lower_case, 1)
    return f" Did you mean {by_lower_case[close[0]]!r}?" if close else ""
