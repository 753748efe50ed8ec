"""PyTorch Geometric's and jraph's graphs, on their way into a pool.

Both are known by their classes and read through `tolist`, so neither library is imported.
"""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np

from downselect.base.errors import InputError
from downselect.graphs import arcs, layout
from downselect.graphs.columns import ABSENT

# PyTorch Geometric's entries that say how a graph is stored, and nothing about the graph.
_STRUCTURE = ("edge_index", "num_nodes", "batch", "ptr")
_OTHER_STRUCTURE = ("adj", "adj_t", "face")
# The entries that hold what is to be predicted, which the model must never see.
_TARGETS = ("y", "globals")


class _Graph(NamedTuple):
    """Each attribute is a list with an item for each node or edge, or the graph's own value."""

    size: int
    senders: list[int]
    receivers: list[int]
    nodes: dict[str, Any]
    edges: dict[str, Any]
    graph: dict[str, Any]


def recognise(graphs: Any) -> tuple[Any, bool]:
    """The graphs, and whether they come from one of the two libraries.

    An iterator loses its first item by being looked at, so use the graphs that are returned.
    """
    if _library(graphs):
        return graphs, True
    if isinstance(graphs, Iterator):
        first = list(itertools.islice(graphs, 1))
        return itertools.chain(first, graphs), any(map(_library, first))
    is_collection = isinstance(graphs, Collection) and not isinstance(graphs, np.ndarray)
    return graphs, is_collection and bool(_library(next(iter(graphs), None)))


def layout_of(graphs: Any, start: int) -> layout.Layout:
    """From one `Data`, `Batch` or `GraphsTuple`, or from a list, dataset or loader of them."""
    batches = [graphs] if _library(graphs) == "jraph" or hasattr(graphs, "stores") else graphs
    by_library: dict[str, list[Any]] = {}
    for position, batch in enumerate(batches):
        by_library.setdefault(_library(batch), []).append(batch)
        if len(by_library) > 1:
            raise InputError(f"Graph {position} is a {type(batch).__name__}, unlike those before.")
    read = itertools.chain(
        _from_pyg(by_library.get("torch_geometric", [])),
        *map(_from_jraph, by_library.get("jraph", [])),
    )
    records = (_record(graph, position, start) for position, graph in enumerate(read))
    return arcs.settled(layout.build(records))


def _library(value: Any) -> str:
    modules = (kind.__module__.partition(".")[0] for kind in type(value).__mro__)
    return next((name for name in modules if name in ("torch_geometric", "jraph")), "")


def _record(graph: _Graph, position: int, start: int) -> layout.Record:
    place, count = f"Graph {position}", len(graph.senders)
    ends = graph.senders + graph.receivers
    if len(graph.receivers) != count or not all(end in range(graph.size) for end in ends):
        raise InputError(f"{place} has an edge whose end is not one of its {graph.size} nodes.")
    values = {name: _unwrapped(value) for name, value in graph.graph.items()}
    for name in _TARGETS:
        if isinstance(values.get(name), list):  # a goal is one number, so each gets a name
            values |= {f"{name}{index}": part for index, part in enumerate(values.pop(name))}
    return layout.Record(
        place=place,
        id=str(values.get("id", start + position)),
        directed=True,  # until `arcs.settled` has seen all the graphs
        multigraph=True,
        names=range(graph.size),
        nodes=_rows(graph.nodes, graph.size),
        senders=graph.senders,
        receivers=graph.receivers,
        keys=[ABSENT] * count,
        edges=_rows(graph.edges, count),
        graph=values,
    )


def _rows(columns: Mapping[str, list[Any]], count: int) -> list[dict[str, Any]]:
    return [{name: _unwrapped(items[i]) for name, items in columns.items()} for i in range(count)]


def _unwrapped(value: Any) -> Any:
    """A list of one item stands for that item."""
    while isinstance(value, list) and len(value) == 1:
        value = value[0]
    return value


def _as_list(value: Any) -> Any:
    dense = value.to_dense() if hasattr(value, "to_dense") else value
    return dense.tolist() if hasattr(dense, "tolist") else dense


def _from_pyg(batches: Iterable[Any]) -> Iterator[_Graph]:
    graphs = [
        data
        for batch in batches
        for data in (batch.to_data_list() if hasattr(batch, "to_data_list") else [batch])
    ]
    entries = [_pyg_entries(data, position) for position, data in enumerate(graphs)]
    counts = [
        {"node": data.num_nodes or 0, "edge": data.num_edges if "edge_index" in data else 0}
        for data in graphs
    ]
    levels = {name: _level(name, entries, counts) for name in set().union(*entries)}
    # Targets for the nodes stay one list. Like the graph's own, they are kept from the model.
    y_by_node = _fits("y", "node", entries, counts) and any(count["node"] > 1 for count in counts)
    for data, entry, count in zip(graphs, entries, counts, strict=True):
        by_level: dict[str, dict[str, Any]] = {"node": {}, "edge": {}, "graph": {}}
        for name, value in entry.items():
            stored_as = "node_y" if name == "y" and y_by_node else name
            by_level[levels[name]][stored_as] = _as_list(value)
        senders, receivers = data.edge_index.tolist() if count["edge"] else ([], [])
        yield _Graph(count["node"], senders, receivers, *by_level.values())


def _pyg_entries(data: Any, position: int) -> dict[str, Any]:
    place = f"Graph {position}"
    if hasattr(data, "edge_types") and hasattr(data, "to_homogeneous"):
        raise InputError(f"{place} has several types of node. Pass data.to_homogeneous().")
    entries = data.to_dict()
    if "edge_index" not in entries and (others := entries.keys() & _OTHER_STRUCTURE):
        raise InputError(f"{place} has its edges in {min(others)}. Give it an edge_index.")
    if "edge_index" in entries and tuple(entries["edge_index"].shape[:-1]) not in ((2,), ()):
        raise InputError(f"{place}: edge_index must have two rows, and a column for each edge.")
    return {name: value for name, value in entries.items() if name not in _STRUCTURE}


def _level(name: str, entries: list[dict[str, Any]], counts: list[dict[str, int]]) -> str:
    """Whether an entry is of the nodes, the edges or the graph.

    PyTorch Geometric does not say, and one graph's lengths can agree by chance, so all are used.
    """
    if name in _TARGETS:
        return "graph"
    for level in ("edge", "node") if "edge" in name else ("node", "edge"):
        if _fits(name, level, entries, counts):
            return level
    if name in ("x", "pos", "edge_attr", "edge_weight"):
        raise InputError(f"In some graph, {name} does not have a row for each node or edge.")
    return "graph"


def _fits(
    name: str, level: str, entries: list[dict[str, Any]], counts: list[dict[str, int]]
) -> bool:
    """Whether an entry has a row for each node, or for each edge, in all graphs that have it."""
    pairs = zip(entries, counts, strict=True)
    return all(_length(entry[name]) == count[level] for entry, count in pairs if name in entry)


def _length(value: Any) -> int | None:
    has_rows = isinstance(value, list) or len(getattr(value, "shape", ())) > 0
    return len(value) if has_rows else None


def _from_jraph(batch: Any) -> Iterator[_Graph]:
    sizes, counts = np.ravel(batch.n_node).tolist(), np.ravel(batch.n_edge).tolist()
    ends = [np.asarray([] if e is None else e, int) for e in (batch.senders, batch.receivers)]
    if any(len(each) != sum(counts) for each in ends) or len(sizes) != len(counts):
        raise InputError("A GraphsTuple's n_edge does not agree with its senders and receivers.")
    nodes = _leaves("nodes", batch.nodes, sum(sizes))
    edges = _leaves("edges", batch.edges, sum(counts))
    graphs = _leaves("globals", batch.globals, len(sizes))
    if len(sizes) > 1 and (not sizes[-1] or _is_padding(ends, sizes, counts)):
        raise InputError("The GraphsTuple is padded. Pass jraph.unpad_with_graphs(graphs).")
    node = edge = 0
    for index, (size, count) in enumerate(zip(sizes, counts, strict=True)):
        senders, receivers = ((each[edge : edge + count] - node).tolist() for each in ends)
        yield _Graph(
            size,
            senders,
            receivers,
            {name: array[node : node + size].tolist() for name, array in nodes.items()},
            {name: array[edge : edge + count].tolist() for name, array in edges.items()},
            {name: array[index : index + 1].tolist() for name, array in graphs.items()},
        )
        node, edge = node + size, edge + count


def _is_padding(ends: list[np.ndarray], sizes: list[int], counts: list[int]) -> bool:
    """jraph pads with a last graph whose edges are all loops on its first node."""
    first = sum(sizes[:-1])
    return counts[-1] > 1 and all((each[-counts[-1] :] == first).all() for each in ends)


def _leaves(name: str, tree: Any, length: int) -> dict[str, np.ndarray]:
    """The arrays in a tree of features. A mapping's keys name them, and else the field does."""
    if tree is None:
        return {}
    if isinstance(tree, Mapping) or hasattr(tree, "_asdict"):
        prefix = "" if name in ("nodes", "edges", "globals") else f"{name}."
        branches = (tree if isinstance(tree, Mapping) else tree._asdict()).items()
        found = [_leaves(f"{prefix}{key}", branch, length) for key, branch in branches]
        return {key: array for leaves in found for key, array in leaves.items()}
    array = np.asarray(tree)
    if array.shape[:1] != (length,):
        raise InputError(f"A GraphsTuple's {name} has the shape {array.shape}, not {length} rows.")
    return {name: array}
