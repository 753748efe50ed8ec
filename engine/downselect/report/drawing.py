"""Any graph, drawn with its labels, at its nodes' `pos` if they have one."""

import colorsys
import math
from collections.abc import Iterable, Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any

import networkx as nx
import numpy as np
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from downselect.analysis.structure.labels import label_attribute, text_of
from downselect.evaluation import Status
from downselect.graphs.columns import records_of
from downselect.graphs.layout import Layout
from downselect.report.molecules import draw_molecule
from downselect.report.style import GREY, figure, literal

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_LABELLED = 60  # nodes; the labels of more would cover each other
_LAID_OUT = 300  # nodes; more are put on a circle, since a layout would take too long
_NODE_AREA = 4800  # of all nodes together, in square points
_LARGEST_NODE = 600  # in the same units
_FIRST_NODES = 1000  # enough to meet a pool's common labels
_MOST_FIXED_COLOURS = 24  # more could not be told apart
_PALETTE = [to_hex(colormaps["Set3"](index)) for index in range(12)]
_GOLDEN_TURN = 0.381966  # the golden angle as a share of the colour wheel, so no hue repeats
_EDGE_LABEL: dict[str, Any] = {
    "size": 6,
    "color": "dimgrey",
    "bbox": {"facecolor": "white", "edgecolor": "none", "pad": 0, "alpha": 0.7},
    "zorder": 1.5,  # networkx draws edges at 1 and nodes at 2, and a label must not hide a node
}
_STAGGER = 0.12  # of the nodes of a layered drawing, whose height is up to 2
_MARK = "#111111"
_ENLARGED = 1.4  # a highlighted node, so that its ring clears its label
_FADED = 0.35  # the opacity of what is not highlighted


def draw_design(result: "Result", id: Any, highlight: Iterable[Any] | None = None) -> Figure:
    """The figure of `Result.draw`."""
    graph, draw = result.graph(id), result.problem.draw
    trial = result.trials.get(result.pool.rows([id])[0])
    if draw and highlight is None and trial and trial.status == Status.OK:
        return draw(graph, result.outcome(id))
    return draw_graph(graph, pool_labels(result.pool.layout), highlight)


def draw_graph(
    graph: nx.Graph, labels: Sequence[str] = (), highlight: Iterable[Any] | None = None
) -> Figure:
    """Drawings that are given the same `labels` give each of those the same colour."""
    fig, axes = figure(3.6, 2.9)
    axes.set_axis_off()
    if not len(graph) or (highlight is None and draw_molecule(graph, axes)):
        return fig
    places = node_places(graph)
    if _has_positions(graph):
        axes.set_aspect("equal", adjustable="datalim")
    own = {node: label_of(data) for node, data in graph.nodes(data=True)}
    colours, marked = colours_of([*labels, *own.values()]), set(highlight or ())
    size = min(_NODE_AREA / len(graph), _LARGEST_NODE)
    nx.draw_networkx_nodes(
        graph,
        places,
        ax=axes,
        node_color=[colours[own[node]] for node in graph],
        alpha=[_FADED if marked and node not in marked else 1 for node in graph],
        node_size=[_ENLARGED * size if node in marked else size for node in graph],
        edgecolors=[_MARK if node in marked else colours[own[node]] for node in graph],
        linewidths=[2 if node in marked else 0 for node in graph],
    )
    few = len(graph) <= _LABELLED and graph.number_of_edges() <= 4 * _LABELLED
    inside = [a in marked and b in marked for a, b in graph.edges()]
    outside = (GREY, _FADED) if marked else GREY
    nx.draw_networkx_edges(
        graph,
        places,
        ax=axes,
        edge_color=[_MARK if each else to_hex(outside, keep_alpha=True) for each in inside],
        width=[2 if each else 1 for each in inside],
        node_size=size,
        arrows=few and graph.is_directed(),
    )
    if few:
        _write_labels(axes, graph, places, own, marked)
    axes.margins(0.1)
    return fig


def _write_labels(
    axes: Any,
    graph: nx.Graph,
    places: Mapping[Any, Any],
    labels: Mapping[Any, str],
    marked: set[Any],
) -> None:
    """Each node's label, with its name if that is more than a number, and each edge's label."""
    for node, label in labels.items():
        is_named = label and not isinstance(node, int) and str(node) != label
        text = literal(label or node, 14) + (f"\n{literal(node, 12)}" if is_named else "")
        axes.text(*places[node], text, size=6 if is_named else 8, ha="center", va="center")
    between: dict[frozenset[Any], list[str]] = {}
    for a, b, data in graph.edges(data=True):
        if not marked or {a, b} <= marked:
            between.setdefault(frozenset((a, b)), []).append(literal(label_of(data), 14))
    for ends, names in between.items():
        x, y = (sum(places[end][i] for end in ends) / len(ends) for i in (0, 1))
        if text := ", ".join(filter(None, names)) or (f"×{len(names)}" if len(names) > 1 else ""):
            axes.text(x, y, text, ha="center", va="center", **_EDGE_LABEL)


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
        # Nodes are staggered, so that an edge which skips a layer does not pass behind one.
        return {n: (x, y + _STAGGER * (-1) ** i) for i, (n, (x, y)) in enumerate(places.items())}
    if nx.is_connected(shape):
        return nx.kamada_kawai_layout(shape)
    return nx.spring_layout(shape, seed=0)


def _has_positions(graph: nx.Graph) -> bool:
    return all(is_position(place) for _, place in graph.nodes(data="pos"))


def is_position(value: Any) -> bool:
    place = value.tolist() if isinstance(value, np.ndarray) else value
    is_pair = isinstance(place, list | tuple) and len(place) == 2
    return is_pair and all(isinstance(x, Real) and math.isfinite(x) for x in place)


def label_of(data: Mapping[Any, Any]) -> str:
    """The attribute `label`, else the first text, else the first value."""
    texts = [value for value in data.values() if isinstance(value, str)]
    others = [value for name, value in data.items() if name != "pos"]
    return text_of(data.get("label", next(iter(texts or others), "")))


def pool_labels(layout: Layout) -> list[str]:
    """The labels that keep their colours in every drawing of a pool's graphs.

    They are those of its first nodes, and then any other values of the attribute that holds texts.
    """
    first = records_of(layout.nodes, 0, min(int(layout.node_starts[-1]), _FIRST_NODES))
    name = label_attribute(layout.take(np.arange(1)).nodes)
    levels = () if name is None else layout.nodes[name].levels or ()
    labels = [*map(label_of, first), *map(text_of, levels[:_MOST_FIXED_COLOURS])]
    return list(dict.fromkeys(labels))[:_MOST_FIXED_COLOURS]


def colours_of(labels: Iterable[str]) -> dict[str, str]:
    """A light colour for each label, and no two alike."""
    colours = {}
    for index, label in enumerate(dict.fromkeys(labels)):
        lightness = 0.62 + 0.1 * (index % 3)
        turned = to_hex(colorsys.hls_to_rgb(index * _GOLDEN_TURN % 1, lightness, 0.6))
        colours[label] = _PALETTE[index] if index < len(_PALETTE) else turned
    return colours
