"""The candidates: a read-only sequence of graphs with distinct ids."""

import dataclasses
import functools
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence, Set
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from downselect.base.arrays import frozen
from downselect.base.errors import InputError
from downselect.graphs import archive, isomorphism, tensors
from downselect.graphs import layout as flat
from downselect.graphs.columns import ABSENT, Column, records_of

if TYPE_CHECKING:
    import networkx as nx

T = TypeVar("T")


class Pool:
    """Holds graphs as flat arrays, and makes a fresh networkx graph on demand.

    A graph's id is `str(graph.graph["id"])`, else its position counted from `start`. The graphs
    may also be PyTorch Geometric's or jraph's.
    """

    def __init__(self, graphs: "Iterable[nx.Graph] | Pool | flat.Layout", start: int = 0) -> None:
        if isinstance(graphs, Pool):
            graphs = graphs.layout
        if not isinstance(graphs, flat.Layout):
            graphs = _laid_out(graphs, start)
        self.layout: flat.Layout = graphs
        self.cache_folder: Path | None = None
        # Gives the encoder of this pool's features. With None, one is fitted on the pool itself.
        self.encoder_source: Callable[[Pool], Any] | None = None
        self._derived: dict[Any, Any] = {}
        self._locks: dict[Any, threading.Lock] = {}
        frozen(graphs.ids)

    @classmethod
    def read(cls, path: str | PathLike[str], **options: Any) -> "Pool":
        """Read a pool file or folder; docs/file-formats.md lists the formats and their options."""
        from downselect.formats import read_pool

        return read_pool(Path(path), **options)

    def write(self, path: str | PathLike[str]) -> None:
        """Write JSON Lines, gzipped if the name ends in .gz."""
        from downselect.formats.jsonl import write

        write(self, Path(path))

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "Pool":
        """Read what `save` wrote."""
        return cls(archive.load(Path(path)))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the flat arrays as an .npz file, which loads far faster than a pool file."""
        archive.save(self.layout, Path(path))

    @property
    def ids(self) -> np.ndarray:
        return self.layout.ids

    def __len__(self) -> int:
        return len(self.layout)

    def __iter__(self) -> "Iterator[nx.Graph]":
        return map(self.graph, range(len(self)))

    def __contains__(self, id: object) -> bool:
        return bool(self.find([str(id)])[0] >= 0)

    def __getitem__(self, id: str) -> "nx.Graph":
        if (row := self.find([id])[0]) < 0:
            raise KeyError(f"The pool has no graph with the id {id!r}.")
        return self.graph(row)

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, (self.layout,)

    def __repr__(self) -> str:
        return f"<Pool of {len(self):,} graphs>"

    def graph(self, row: int) -> "nx.Graph":
        """The graph at a position. It is the caller's to change."""
        import networkx as nx

        layout = self.layout
        kinds = [[nx.Graph, nx.DiGraph], [nx.MultiGraph, nx.MultiDiGraph]]
        graph = kinds[int(layout.multigraph[row])][int(layout.directed[row])]()
        graph.graph.update(records_of(layout.graphs, row, row + 1)[0], id=str(layout.ids[row]))
        start, stop = layout.node_starts[row : row + 2]
        names = layout.names.take(slice(start, stop)).tolist()
        graph.add_nodes_from(zip(names, records_of(layout.nodes, start, stop), strict=True))
        start, stop = layout.edge_starts[row : row + 2]
        ends = layout.senders[start:stop], layout.receivers[start:stop]
        edges = [[names[node] for node in end.tolist()] for end in ends]
        if layout.multigraph[row]:
            keys = layout.keys.take(slice(start, stop)).tolist()
            edges.append([None if key is ABSENT else key for key in keys])
        graph.add_edges_from(zip(*edges, records_of(layout.edges, start, stop), strict=True))
        return graph

    def find(self, ids: Iterable[Any]) -> np.ndarray:
        """The position of each id, or -1."""
        wanted = ids if isinstance(ids, np.ndarray) and ids.dtype.kind == "U" else None
        wanted = flat.id_array([str(id) for id in ids]) if wanted is None else wanted
        order, sorted_ids = self._sorted
        at = np.searchsorted(sorted_ids, wanted.astype(sorted_ids.dtype)).clip(max=len(self) - 1)
        return np.where(sorted_ids[at] == wanted, order[at], -1)

    def rows(self, ids: Iterable[Any]) -> np.ndarray:
        """The position of each id. An unknown id is an error."""
        ids = [ids] if isinstance(ids, str) else list(ids)
        rows = self.find(ids)
        if (rows < 0).any():
            raise InputError(f"The pool has no graph with the id {str(ids[rows.argmin()])!r}.")
        return rows

    def subset(self, ids: Iterable[Any]) -> "Pool":
        rows = self.rows(ids)
        if not len(rows):
            raise InputError("The subset is empty: name at least one graph.")
        return Pool(self.layout.take(rows)).checked()

    def unique(self, ignore: str | Iterable[str] = ()) -> "Pool":
        """The first graph of each isomorphism class.

        Graphs are compared with their direction and all their node and edge attributes, but for
        those named in `ignore`. Names of nodes and graph-level attributes do not count.
        """
        ignored = {ignore} if isinstance(ignore, str) else set(ignore)
        tables = {"node": self.layout.nodes, "edge": self.layout.edges}
        if unknown := ignored.difference(*tables.values()):
            raise InputError(f"No node or edge of the pool has the attribute {unknown.pop()!r}.")
        kept = {kind: [n for n in table if n not in ignored] for kind, table in tables.items()}
        first = isomorphism.originals(self.showing(kept).layout)
        return Pool(self.layout.take(np.unique(first)))

    def extended(self, *others: "Pool") -> "Pool":
        """This pool followed by the others."""
        if not others:
            return self
        return Pool(flat.join([pool.layout for pool in (self, *others)])).checked()

    def beside(self, other: "Pool") -> "Pool":
        """This pool's graphs and then the other's, with their positions as ids."""
        both = flat.join([self.layout, other.layout])
        return Pool(dataclasses.replace(both, ids=np.arange(len(both)).astype(str)))

    def values(self, name: str) -> np.ndarray:
        """A graph-level attribute as floats: NaN where absent or not a number."""
        if name not in self.layout.graphs:
            has = ", ".join(map(str, self.layout.graphs)) or "none"
            raise InputError(f"No graph of the pool has a value {name!r}. Its values are: {has}.")
        return self.layout.graphs[name].numbers().copy()

    def with_values(self, **values: Sequence[Any] | np.ndarray) -> "Pool":
        """The same graphs with these graph-level attributes: a value for each graph, in order."""
        graphs = dict(self.layout.graphs)
        for name, given in values.items():
            if isinstance(given, str | Mapping | Set) or not isinstance(given, Iterable):
                raise InputError(
                    f"{name!r} must be a list with a value for each graph, in the pool's order, "
                    f"not a {type(given).__name__}."
                )
            column = given.tolist() if hasattr(given, "tolist") else list(given)
            if len(column) != len(self):
                raise InputError(f"{name!r} has {len(column)} values for {len(self)} graphs.")
            graphs[name] = Column.of(column)
        return Pool(dataclasses.replace(self.layout, graphs=graphs))

    def showing(self, features: Mapping[str, Sequence[str] | None]) -> "Pool":
        """The same graphs with only the named "node", "edge" and "graph" attributes (None: all)."""
        key = ("showing", repr(features))
        if key not in self._derived:
            tables: dict[str, Any] = {}
            for kind, names in features.items():
                table = getattr(self.layout, f"{kind}s")
                tables[f"{kind}s"] = {n: c for n, c in table.items() if names is None or n in names}
            self._derived[key] = Pool(dataclasses.replace(self.layout, **tables))
        return self._derived[key]

    @functools.cached_property
    def digests(self) -> np.ndarray:
        """A hash of each graph's content, whatever the order of its nodes and edges."""
        return frozen(self.layout.digests())

    def derive(self, compute: Callable[["Pool"], T]) -> T:
        """`compute(self)`, worked out once for this pool.

        The engine's own features have a `derive_for` method, through which they are also kept in
        `cache_folder` for the next process.
        """
        if hasattr(compute, "derive_for"):
            return compute.derive_for(self)
        with self._locks.setdefault(compute, threading.Lock()):
            if compute not in self._derived:
                self._derived[compute] = compute(self)
        return self._derived[compute]

    @functools.cached_property
    def _sorted(self) -> tuple[np.ndarray, np.ndarray]:
        order = np.argsort(self.ids, kind="stable")
        return order, self.ids[order]

    def checked(self) -> "Pool":
        """This pool. It raises if an id is repeated or there are too many graphs."""
        ids = self._sorted[1]
        if len(twice := ids[1:][ids[1:] == ids[:-1]]):
            raise InputError(f"The id {str(twice[0])!r} is repeated; ids must differ.")
        if len(self) > flat.MAX_GRAPHS:
            raise InputError(f"{len(self):,} graphs is past the limit of {flat.MAX_GRAPHS:,}.")
        return self


def _laid_out(graphs: Any, start: int) -> flat.Layout:
    graphs, are_tensors = tensors.recognise(graphs)
    return tensors.layout_of(graphs, start) if are_tensors else flat.build(_records(graphs, start))


def _records(graphs: "Iterable[nx.Graph]", start: int) -> Iterator[flat.Record]:
    import networkx as nx

    if isinstance(graphs, nx.Graph | str | PathLike | Mapping) or not isinstance(graphs, Iterable):
        raise InputError(
            f"Expected several networkx graphs, not one {type(graphs).__name__}. "
            "Pass a list of graphs, or ds.Pool.read(path) for a file."
        )
    if isinstance(graphs, Sequence) and len(graphs) > flat.MAX_GRAPHS:
        raise InputError(f"{len(graphs):,} graphs is past the limit of {flat.MAX_GRAPHS:,}.")
    for position, graph in enumerate(graphs):
        if not isinstance(graph, nx.Graph):
            raise InputError(f"Graph {position} is a {type(graph).__name__}, not a networkx graph.")
        yield record_of(graph, f"Graph {position}", start + position)


def record_of(graph: "nx.Graph", place: str, default_id: Any) -> flat.Record:
    """A networkx graph as a record. `place` names it in an error."""
    at = {name: index for index, name in enumerate(graph)}
    is_multigraph = graph.is_multigraph()
    edges = list(graph.edges(keys=True, data=True) if is_multigraph else graph.edges(data=True))
    # The dictionaries are copied now: a generator may change and yield one graph again.
    return flat.Record(
        place,
        str(graph.graph.get("id", default_id)),
        graph.is_directed(),
        is_multigraph,
        list(at),
        [dict(data) for _, data in graph.nodes(data=True)],
        [at[edge[0]] for edge in edges],
        [at[edge[1]] for edge in edges],
        [edge[2] for edge in edges] if is_multigraph else [ABSENT] * len(edges),
        [dict(edge[-1]) for edge in edges],
        dict(graph.graph),
    )
