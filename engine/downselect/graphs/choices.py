"""Designs that are a choice in each of several slots."""

import dataclasses
import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any

import networkx as nx
import numpy as np

from downselect.base import plain, progress
from downselect.base.errors import InputError
from downselect.graphs import isomorphism
from downselect.graphs import layout as flat
from downselect.graphs.pool import Pool, record_of
from downselect.graphs.space import TooLarge, check_room

# The graph-level attribute that keeps the choice, since `build` cannot be inverted.
CHOICE = "choice"
# `sample` gives up after `build` has refused this many choices in a row. In a small space it does
# so sooner, once each choice has probably been drawn many times.
_MAX_REFUSALS = 100_000
_REFUSALS_FOR_EACH_CHOICE = 100
# Graphs are laid out and compared this many at a time.
_BATCH = 2_000
_ADVICE = "Give the slots fewer options, or search the space unlisted, as ds.Problem(space, ...)."


class Choices:
    """A space with one design for each way to fill its slots.

    Example:
        ds.Choices({"cell0": ["soft", "hard"], "cell1": ["soft", "hard"]}, build)

    Args:
        slots: The options of each slot: numbers, text, or lists of those.
        build: Takes a mapping from each slot to its option. Returns a graph, or None to leave that
            choice out. A graph that it gives no id gets a canonical one.
        unique: Whether isomorphic graphs with equal graph-level attributes are one design. Turn
            it off if only the nodes' names tell your designs apart.

    Each graph carries its choice as `graph.graph["choice"]`.
    """

    def __init__(
        self,
        slots: Mapping[Any, Iterable[Any]],
        build: Callable[[dict[Any, Any]], nx.Graph | None],
        *,
        unique: bool = True,
    ) -> None:
        if not isinstance(slots, Mapping) or not slots:
            raise InputError('The slots are a mapping, such as {"cell0": ["soft", "hard"]}.')
        if not callable(build):
            raise InputError("build must be a function from a choice to a graph.")
        self.slots = {slot: _options(slot, options) for slot, options in slots.items()}
        self.build = build
        self.unique = unique

    def __repr__(self) -> str:
        return f"<Choices of {len(self.slots)} slots, with {self.combinations:,} combinations>"

    @property
    def combinations(self) -> int:
        """The number of choices. There are fewer designs if some are left out or isomorphic."""
        return math.prod(map(len, self.slots.values()))

    def pool(self) -> Pool:
        """Every distinct design once, in order, with the last slot changing fastest."""
        if self.combinations > flat.MAX_GRAPHS:
            raise TooLarge.of(f"These slots have {self.combinations:,} combinations", _ADVICE)
        choices = itertools.product(*self.slots.values())
        parts, seen = [], set[int]()
        with progress.task("Building designs", self.combinations) as update:
            for done in range(0, self.combinations, _BATCH):
                parts += self._designs(self._records(itertools.islice(choices, _BATCH)), seen)
                check_room((part.layout for part in parts), "This space", _ADVICE)
                update(completed=done + _BATCH)
        if not parts:
            raise InputError(f"build returned None for all {self.combinations:,} choices.")
        return parts[0].extended(*parts[1:]).checked()

    def sample(self, random: np.random.Generator) -> nx.Graph:
        """The design of a uniformly random choice."""
        return self._designs([next(self.sample_records(random))], set())[0].graph(0)

    def neighbours(self, graph: nx.Graph, random: np.random.Generator) -> Iterator[nx.Graph]:
        """Every other design whose choice differs from `graph`'s in one slot, in random order."""
        seen: set[int] = set()
        self._designs(self._records([self._choice_of(graph)]), seen)  # leaves its own key in `seen`
        designs = self._designs(self.neighbour_records(graph, random), seen)
        return itertools.chain.from_iterable(designs)

    def sample_records(self, random: np.random.Generator) -> Iterator[flat.Record]:
        """`sample` without end, for an open search, which lays out many designs at once."""
        refusals = 0
        while refusals < min(_MAX_REFUSALS, _REFUSALS_FOR_EACH_CHOICE * self.combinations):
            choice = [options[random.integers(len(options))] for options in self.slots.values()]
            refusals += 1
            if record := self._record(choice):
                refusals = 0
                yield record
        raise InputError("build returned None for every choice that was drawn.")

    def neighbour_records(
        self, graph: nx.Graph, random: np.random.Generator
    ) -> Iterator[flat.Record]:
        """`neighbours` for an open search. Some may be the same design."""
        choice = self._choice_of(graph)
        changes = [
            (slot, option)
            for slot, options in enumerate(self.slots.values())
            for option in options
            if option is not choice[slot]
        ]
        shuffled = (changes[index] for index in random.permutation(len(changes)))
        return self._records([*choice[:at], option, *choice[at + 1 :]] for at, option in shuffled)

    def facts(self) -> dict[str, str]:
        """The options of each slot."""
        return {f"Slot {slot!r}": plain.dumps(options) for slot, options in self.slots.items()}

    def design_keys(self, layout: flat.Layout) -> np.ndarray:
        """A number for each graph, shared only by graphs that are the same design."""
        values = {n: c for n, c in layout.graphs.items() if n != CHOICE or not self.unique}
        return isomorphism.design_keys(layout, values)

    def _choice_of(self, graph: nx.Graph) -> list[Any]:
        """The options that made `graph`. They are matched as JSON, which a pool file holds."""
        kept = graph.graph.get(CHOICE)
        kept = {str(k): plain.to_json(v) for k, v in kept.items()} if isinstance(kept, dict) else {}
        choice = []
        for slot, options in self.slots.items():
            matching = [each for each in options if plain.to_json(each) == kept.get(str(slot))]
            if not matching:
                raise InputError(
                    f"Graph {graph.graph.get('id')!r} is not of these choices: its attribute "
                    f"{CHOICE!r} has none of the options of {slot!r}."
                )
            choice.append(matching[0])
        return choice

    def _records(self, choices: Iterable[Iterable[Any]]) -> Iterator[flat.Record]:
        return filter(None, map(self._record, choices))

    def _designs(self, built: Iterable[flat.Record], seen: set[int]) -> list[Pool]:
        """The designs whose keys are not yet in `seen`: one pool, or none if there are none."""
        if not (records := list(built)):
            return []
        layout = flat.build_numbered(records)
        if self.unique:
            isomorphism.check_comparable(layout.nodes, layout.edges, layout.graphs)
        keys = self.design_keys(layout)
        canonical_ids = isomorphism.ids_of(keys).tolist()
        ids = [record.id or id for record, id in zip(records, canonical_ids, strict=True)]
        rows = isomorphism.unseen(keys, seen)
        layout = dataclasses.replace(layout, ids=flat.id_array(ids))
        return [Pool(layout.take(rows))] if len(rows) else []

    def _record(self, options: Iterable[Any]) -> flat.Record | None:
        choice = dict(zip(self.slots, options, strict=True))
        try:
            graph = self.build(plain.copied(choice))
        except Exception as error:
            raise InputError(f"build raised {error!r} for the choice {choice}.") from error
        if graph is None:
            return None
        if not isinstance(graph, nx.Graph):
            raise InputError(
                f"build must return a networkx graph or None, but returned a "
                f"{type(graph).__name__} for the choice {choice}."
            )
        record = record_of(graph, f"The graph of the choice {choice}", default_id="")
        if "id" in graph.graph:
            flat.check_id(record)
        return record._replace(graph={**record.graph, CHOICE: choice})


def _options(slot: Any, given: Any) -> list[Any]:
    if isinstance(given, str | bytes | Mapping) or not isinstance(given, Iterable):
        raise InputError(f"The slot {slot!r} needs a list of options, not {given!r}.")
    # A set's order changes from process to process.
    options = sorted(given, key=repr) if isinstance(given, set | frozenset) else list(given)
    if not options:
        raise InputError(f"The slot {slot!r} has no options.")
    if not plain.is_plain([slot, options]):
        raise InputError(
            f"The slot {slot!r} holds objects, which a study cannot store. "
            "Give each a name as its option, and look the name up in build."
        )
    return list({plain.to_json(option): option for option in options}.values())
