"""Drawing designs from a space that is not listed, and checking what its methods give."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from downselect.base import progress
from downselect.base.arrays import digest
from downselect.base.errors import DownselectError, InputError
from downselect.graphs import isomorphism
from downselect.graphs import layout as flat
from downselect.graphs.pool import Pool, record_of
from downselect.graphs.space import Space

if TYPE_CHECKING:
    import networkx as nx

# The first designs fix the encoder's vocabularies and scales, which this many show well enough.
FIRST_DESIGNS = 1000
# One design's neighbours are read up to this many, as they may never end.
MOST_NEIGHBOURS = 2000
# Where graphs are large, drawing stops early at this many nodes, which bounds the memory.
MOST_NODES = 300_000
# If samples keep repeating, up to this many neighbours are drawn to make up the first designs.
_MOST_FIRST_NEIGHBOURS = 4 * FIRST_DESIGNS
# Two different spaces hardly ever agree in this many samples.
_IDENTIFYING_SAMPLES = 10


class OpenSpace:
    """A space whose designs are told apart by their canonical keys.

    Args:
        declared: The graph-level attributes that are part of a design. The others may be
            bookkeeping, or copied from the graph that was edited.
        computed: The graph-level attributes that the problem works out for each design.
    """

    def __init__(self, space: Space, declared: Sequence[str], computed: Sequence[str]) -> None:
        self.space, self.declared, self.computed = space, declared, computed
        self._name = type(space).__name__

    def description(self) -> Any:
        """What a study stores, to notice that it is resumed with another space.

        A space without `facts` is known by its first samples, if they repeat under one seed.
        """
        facts = getattr(self.space, "facts", None)
        if callable(facts):
            return facts()
        once, again = self._digest_of_samples(), self._digest_of_samples()
        return f"{self._name}, with the samples {once}" if once == again else self._name

    @functools.cached_property
    def first_designs(self) -> Pool:
        """The same sample each time. If samples repeat, neighbours make up the number."""
        random = np.random.default_rng(0)
        pool = self.novel(within(FIRST_DESIGNS, self.samples(random)), None)
        assert pool is not None
        next(self.neighbours(pool.graph(0), random), None)  # a fault shows before any spending
        drawn, walked = 0, 0  # the neighbours so far, and the designs whose neighbours they are
        while walked < len(pool) < FIRST_DESIGNS and drawn < _MOST_FIRST_NEIGHBOURS:
            if pool.layout.node_starts[-1] >= MOST_NODES:
                break
            parents = map(pool.graph, range(walked, len(pool)))
            found = (each for parent in parents for each in self.neighbours(parent, random))
            records = within(FIRST_DESIGNS, found)
            drawn, walked = drawn + len(records), len(pool)
            pool = pool.extended(*filter(None, [self.novel(records, pool)]))
        return pool

    def samples(self, random: np.random.Generator) -> Iterator[flat.Record]:
        """Random designs, without end."""
        if many := getattr(self.space, "sample_records", None):  # quicker, where a space has it
            yield from many(random)
        while True:
            yield self._record("sample", self._calling("sample", self.space.sample, random))

    def neighbours(self, graph: "nx.Graph", random: np.random.Generator) -> Iterator[flat.Record]:
        """Up to `MOST_NEIGHBOURS` of a design's neighbours. Of a longer list, a random choice."""
        import networkx as nx

        neighbours = getattr(self.space, "neighbour_records", self.space.neighbours)
        found = self._calling("neighbours", neighbours, graph, random)
        if isinstance(found, nx.Graph | str) or not isinstance(found, Iterable):
            raise InputError(
                f"{self._name}.neighbours must give an iterable of networkx graphs, such as a "
                f"list, but gave {_kind(found)}."
            )
        if isinstance(found, Sequence) and len(found) > MOST_NEIGHBOURS:
            found = [found[index] for index in random.permutation(len(found))]
        remaining, end = iter(found), object()
        for _ in range(MOST_NEIGHBOURS):
            if (each := self._calling("neighbours", next, remaining, end)) is end:
                return
            yield self._record("neighbours", each)

    def keys(self, layout: flat.Layout) -> np.ndarray:
        """A number for each graph, shared only by graphs that are the same design."""
        if own := getattr(self.space, "design_keys", None):
            given = {n: column for n, column in layout.graphs.items() if n not in self.computed}
            return own(dataclasses.replace(layout, graphs=given))
        declared = {name: layout.graphs[name] for name in self.declared if name in layout.graphs}
        return isomorphism.design_keys(layout, declared)

    def novel(self, records: Sequence[flat.Record], held: Pool | None) -> Pool | None:
        """The designs among `records` that are not `held`, each once; None if there are none.

        A design keeps its own id, unless it has none or that is taken, as when it was made by
        editing a copy of another. It then gets a canonical one.
        """
        if not records:
            return None
        layout = flat.build_numbered(records)
        if attribute := layout.object_attribute():
            raise InputError(
                f"The graphs of {self._name} hold Python objects in {attribute}, which a study "
                "cannot store and hand back to neighbours. Use numbers, text, lists or arrays."
            )
        keys = self.keys(layout)
        rows = isomorphism.unseen(keys, set(self.keys(held.layout).tolist()) if held else set())
        if not len(rows):
            return None
        ids = _free_ids([records[row].id for row in rows], keys[rows], held.ids if held else ())
        return Pool(dataclasses.replace(layout.take(rows), ids=ids))

    def rows(self, records: Sequence[flat.Record], held: Pool) -> list[int]:
        """Where these designs are in a pool that holds them all."""
        row_of = {key: row for row, key in enumerate(self.keys(held.layout).tolist())}
        return [row_of[key] for key in self.keys(flat.build_numbered(records)).tolist()]

    def _digest_of_samples(self) -> str:
        records = within(_IDENTIFYING_SAMPLES, self.samples(np.random.default_rng(0)))
        return digest([self.keys(flat.build_numbered(records))])

    def _record(self, method: str, graph: Any) -> flat.Record:
        import networkx as nx

        if isinstance(graph, flat.Record):
            return graph
        if not isinstance(graph, nx.Graph):
            raise InputError(
                f"{self._name}.{method} must give networkx graphs, but gave {_kind(graph)}."
            )
        record = record_of(graph, f"A graph from {self._name}.{method}", default_id="")
        if record.id:
            flat.check_id(record)
        return record

    def _calling(self, method: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run the user's code, and blame any error on this method of their space."""
        try:
            return function(*arguments)
        except DownselectError:
            raise
        except Exception as error:
            raise InputError(f"{self._name}.{method} raised {error!r}.") from error


def within(count: int, records: Iterable[flat.Record]) -> list[flat.Record]:
    """The first `count` of `records`, or fewer if they come to `MOST_NODES`."""
    taken, nodes = [], 0
    with progress.task("Drawing designs", count) as update:
        for record in itertools.islice(records, count):
            taken.append(record)
            update(completed=len(taken))
            if (nodes := nodes + len(record.names)) >= MOST_NODES:
                break
    return taken


def _free_ids(own: Sequence[str], keys: np.ndarray, held: Collection[str]) -> np.ndarray:
    """Each design's `own` id, or its canonical one if that is blank or taken."""
    taken, ids = {"", *held}, []
    for id, canonical in zip(own, isomorphism.ids_of(keys).tolist(), strict=True):
        ids.append(canonical if id in taken else id)
        taken.add(ids[-1])
    return flat.id_array(ids)


def _kind(value: Any) -> str:
    return "None" if value is None else f"a {type(value).__name__}"
