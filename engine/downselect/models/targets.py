"""Everything that the results hold beside the goal, as a network's labels and a link's inputs.

A *summary* is one number for a graph. It is either *pooled* from a field on nodes or edges, or it
is one of the *numbers*: another metric, or a summary of an array. A network predicts the numbers
directly, and the pooled summaries by way of their fields.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from downselect.base import ranking
from downselect.graphs.layout import Layout
from downselect.history import History, Support
from downselect.models.array_fields import ArrayFields
from downselect.models.local_fields import LocalFields
from downselect.models.packing import Items
from downselect.models.scales import Scale

NUMBERS = 14  # a fixed number of outputs, so that a new metric compiles nothing
MOST_POOLED = 32  # with more, a link finds chance fits
SAME = 0.995  # summaries whose ranks correlate so well are one quantity
MIN_SHARE = 0.5  # a summary that fewer results have would leave the link too few whole ones
_ROUNDING = 1e-5  # a summary that varies by less than this share of its size is constant


class Lessons(NamedTuple):
    """What the results teach.

    Attributes:
        labels: For each graph its `NUMBERS` numbers and then its arrays' amplitudes, and the
            labels of nodes and arcs. NaN marks what is absent.
        summaries: For each graph, the pooled summaries and then the numbers, standardised.
    """

    labels: Items
    summaries: np.ndarray


class Targets(NamedTuple):
    """What a network's outputs mean.

    Attributes:
        pooled: Which of the nodes' and edges' summaries are in use.
        scale: The scale of those.
        numbers: How many of the outputs for numbers are in use.
    """

    nodes: LocalFields
    edges: LocalFields
    arrays: ArrayFields
    pooled: np.ndarray
    scale: Scale
    numbers: int

    @classmethod
    def fit(
        cls, layout: Layout, history: History, last: "Targets | None"
    ) -> tuple["Targets", Lessons]:
        """The arrays' modes stay as near as they can to the `last` ones."""
        nodes, node_labels, of_nodes = LocalFields.fit(Support.NODES, layout, history)
        edges, arc_labels, of_edges = LocalFields.fit(Support.EDGES, layout, history)
        arrays, amplitudes, of_arrays = ArrayFields.fit(history, last.arrays if last else None)
        others = [name for name in history.names if name not in (*history.goals, *history.known)]

        # Of two that are one quantity, the pooled one is kept: its field has far more labels.
        pooled = np.hstack([of_nodes, of_edges])
        every = np.column_stack([pooled, *map(history.metric, others), of_arrays])
        kept_pooled, kept_numbers = _chosen(every, pooled.shape[1])
        numbers = Scale.fit(every[:, kept_numbers]).apply(every[:, kept_numbers])
        scale = Scale.fit(pooled[:, kept_pooled])

        unused = np.full((len(history), NUMBERS - numbers.shape[1]), np.nan)
        labels = Items(np.hstack([numbers, unused, amplitudes]), node_labels, arc_labels)
        summaries = np.hstack([scale.apply(pooled[:, kept_pooled]), numbers])
        targets = cls(nodes, edges, arrays, kept_pooled, scale, numbers.shape[1])
        return targets, Lessons(labels, summaries)

    @property
    def has_fields(self) -> bool:
        return bool(self.nodes.names or self.edges.names or self.arrays.arrays)

    @property
    def widths(self) -> Items:
        """How many labels each graph, node and arc has."""
        return Items(NUMBERS + len(self.arrays.modes.axes), self.nodes.width, self.edges.width)

    def summaries(self, outputs: Items, layout: Layout, rows: np.ndarray) -> np.ndarray:
        """What one network's `outputs` predict of `Lessons.summaries`. 0 where they say nothing."""
        of_nodes = self.nodes.predicted_summaries(outputs.nodes, layout, rows)
        of_edges = self.edges.predicted_summaries(outputs.arcs, layout, rows)
        pooled = self.scale.apply(np.hstack([of_nodes, of_edges])[:, self.pooled])
        return np.hstack([np.nan_to_num(pooled), outputs.graphs[:, : self.numbers]])

    def forecasts(self, outputs: Items, layout: Layout, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The fields that one network's `outputs` predict, in the user's units."""
        return {
            **self.nodes.forecasts(outputs.nodes, layout, rows),
            **self.edges.forecasts(outputs.arcs, layout, rows),
            **self.arrays.forecasts(outputs.graphs[:, NUMBERS:]),
        }


def _chosen(table: np.ndarray, pooled: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns to use among the first `pooled`, and among the others, which are numbers."""
    of_pooled, of_numbers = list[int](), list[int]()
    for column in _distinct(table):
        (of_pooled if column < pooled else of_numbers).append(column)
        if len(of_numbers) == NUMBERS:  # there may be thousands more
            break
    return np.array(of_pooled[:MOST_POOLED], int), np.array(of_numbers, int)


def _distinct(table: np.ndarray) -> Iterator[int]:
    """The columns that most results have, that vary, and that repeat no earlier one."""
    ranks = np.zeros((0, len(table)))  # of the columns so far, centred and of length 1
    for index, column in enumerate(table.T):
        given = np.isfinite(column)
        values = column[given]
        if given.mean() < MIN_SHARE or _is_constant(values):
            continue
        centred = np.zeros(len(column))
        centred[given] = ranking.ranks(values) - 0.5
        centred /= np.linalg.norm(centred)
        if (np.abs(ranks @ centred) < SAME).all():
            ranks = np.vstack([ranks, centred])
            yield index


def _is_constant(values: np.ndarray) -> bool:
    return math.isclose(values.min(), values.max(), rel_tol=_ROUNDING)
