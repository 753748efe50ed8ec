"""Any graph, drawn with its labels, at its nodes' `pos` if they have one."""

from collections.abc import Mapping
from typing import Any

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.figure import Figure

from downselect.base.arrays import text_hash
from downselect.report.style import GREY, figure, literal

_LABELLED, _LAID_OUT = 60, 300


def draw_graph(graph: nx.Graph) -> Figure:
    fig, axes = figure(3.6, 2.9)
    axes.set_axis_off()
    if not len(graph):
        return fig
    places = node_places(graph)
    if _has_positions(graph):
        axes.set_aspect("equal", adjustable="datalim")
    labels = {node: _label(data) or literal(node, 12) for node, data in graph.nodes(data=True)}
    colours = [colormaps["Set3"](text_hash(_label(d)) % 12) for _, d in graph.nodes(data=True)]
    few = len(graph) <= _LABELLED and graph.number_of_edges() <= 4 * _LABELLED
    size = 3600 / max(len(graph), 12)
    nx.draw_networkx_nodes(graph, places, ax=axes, node_color=colours, node_size=size)
    arrows = few and graph.is_directed()
    nx.draw_networkx_edges(graph, places, ax=axes, edge_color=GREY, node_size=size, arrows=arrows)
    if few:
        nx.draw_networkx_labels(graph, places, labels, ax=axes, font_size=7, clip_on=False)
        between: dict[frozenset[Any], list[str]] = {}
        for a, b, data in graph.edges(data=True):
            between.setdefault(frozenset((a, b)), []).append(_label(data))
        for ends, names in between.items():
            x, y = (sum(places[end][i] for end in ends) / len(ends) for i in (0, 1))
            text = ", ".join(filter(None, names)) or (f"×{len(names)}" if len(names) > 1 else "")
            axes.text(x, y, text, size=6, color="dimgrey", ha="center", va="center")
    return fig


def node_places(graph: nx.Graph) -> dict[Any, Any]:
    """Where to draw each node."""
    if _has_positions(graph):
        return dict(graph.nodes(data="pos"))
    shape = nx.Graph(graph.edges())
    shape.add_nodes_from(graph)
    if len(graph) > _LAID_OUT:
        return nx.circular_layout(shape)
    if graph.is_directed() and nx.is_directed_acyclic_graph(graph):
        layers = dict(enumerate(nx.topological_generations(graph)))
        places = nx.multipartite_layout(shape, subset_key=layers)
        return {n: (x, y + 0.12 * (-1) ** i) for i, (n, (x, y)) in enumerate(places.items())}
    if nx.is_connected(shape):
        return nx.kamada_kawai_layout(shape)
    return nx.spring_layout(shape, seed=0)


def _has_positions(graph: nx.Graph) -> bool:
    places = [np.asarray(place) for _, place in graph.nodes(data="pos")]
    return all(p.shape == (2,) and p.dtype.kind in "iuf" and np.isfinite(p).all() for p in places)


def _label(data: Mapping[Any, Any]) -> str:
    """The attribute `label`, else the first text, else the first value."""
    texts = [value for value in data.values() if isinstance(value, str)]
    value = data.get("label", next(iter(texts or data.values()), ""))
    return literal(f"{value:.3g}" if isinstance(value, float) else value, 14)
