"""Fields on nodes or on edges as a network's labels, and its outputs as fields again.

An *item* is a node or an edge. Labels and outputs have a row for each node, and two for each edge:
one for each of its arcs. The rows of several graphs lie end to end in one table, which has a column
for each channel of each field.
"""

import math
from typing import NamedTuple

import numpy as np

from downselect.base.arrays import offsets
from downselect.graphs.layout import Layout
from downselect.history import History, Support
from downselect.models.scales import Scale, as_float32

MOST_CHANNELS = 16  # for nodes, and as many for edges; a small network cannot learn more
WIDTH_STEP = 4  # outputs come in fours, so that like problems share compiled code


class LocalFields(NamedTuple):
    """The fields of one support, and how they were scaled.

    A field may cover only some items, as a load does only the loaded nodes. A network then also
    learns where each channel is given, so that only those items count towards a summary.

    An edge's label is on the arc whose key the user gave. A network can therefore learn both a
    force, which is the same either way, and a flow, which changes sign.

    Attributes:
        support: The nodes or the edges.
        names: The field of each channel.
        partial: Whether any result has a value for some of its items and not for others.
        backward: Which channels are mostly given only under their edges' reversed keys. Those are
            read from each edge's second arc, so that a flow is predicted with the user's sign.
    """

    support: str
    names: tuple[str, ...]
    scale: Scale
    partial: bool
    backward: np.ndarray

    @classmethod
    def fit(
        cls, support: Support, layout: Layout, history: History
    ) -> tuple["LocalFields", np.ndarray | None, np.ndarray]:
        """The scaling, the labels (None without such fields), and each result's `summaries`."""
        counts = _counts(support, layout, history.rows)
        names, table = _table(support, history, counts)
        values = _by_item(support, table)
        highest, lowest = _extremes(values, counts)
        scale = Scale.fit(values, peaks=np.array([_medians(highest), _medians(lowest)]))
        has_channel = np.repeat(np.isfinite(highest), counts, axis=0)
        partial = bool((has_channel & np.isnan(values)).any())
        on_first_arcs = np.isfinite(table[:: _rows_in_item(support)]).sum(axis=0)
        backward = on_first_arcs < np.isfinite(values).sum(axis=0) / 2
        fields = cls(support, names, scale, partial, backward)
        labels = fields._labels(table, has_channel) if names else None
        return fields, labels, summaries(values, counts)

    @property
    def width(self) -> int:
        """How many outputs a network needs for each node or arc."""
        needed = len(self.names) * (2 if self.partial else 1)
        return math.ceil(needed / WIDTH_STEP) * WIDTH_STEP

    def predicted_summaries(
        self, outputs: np.ndarray, layout: Layout, rows: np.ndarray
    ) -> np.ndarray:
        """The `summaries` of the fields that a network's `outputs` for `rows` stand for."""
        return summaries(self._values(outputs), _counts(self.support, layout, rows))

    def forecasts(
        self, outputs: np.ndarray, layout: Layout, rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        """Each field by graph, item and channel, as `Proposal.forecasts` wants it."""
        counts = _counts(self.support, layout, rows)
        table = np.full((len(rows), counts.max(initial=0), len(self.names)), np.nan, np.float32)
        table[np.arange(table.shape[1]) < counts[:, None]] = as_float32(self._values(outputs))
        names = np.array(self.names)
        return {name: table[..., names == name] for name in dict.fromkeys(self.names)}

    def _labels(self, table: np.ndarray, has_channel: np.ndarray) -> np.ndarray:
        """The scaled channels and then, if `partial`, 1 where each is given and −1 where not.

        They are made one channel at a time, which keeps the working copies of large fields small.
        """
        labels = np.full((len(table), self.width), np.nan, np.float32)
        repeats = _rows_in_item(self.support)
        for channel, column in enumerate(table.T):
            values = _by_item(self.support, column)
            if not (values < 0).any():  # it is a magnitude, which holds for both arcs of an edge
                column = np.where(np.isnan(column), np.repeat(values, repeats), column)
            labels[:, channel] = self.scale.of_column(channel).apply(column)
            if self.partial:
                given = np.where(has_channel[:, channel], np.where(np.isnan(values), -1, 1), np.nan)
                labels[:, len(self.names) + channel] = np.repeat(given, repeats)
        return labels

    def _values(self, outputs: np.ndarray) -> np.ndarray:
        """In the user's units, for each node or edge, and NaN where none is expected."""
        channels, step = len(self.names), _rows_in_item(self.support)
        first, last = outputs[::step], outputs[step - 1 :: step]
        values = self.scale.invert(np.where(self.backward, last[:, :channels], first[:, :channels]))
        if self.partial:
            values[first[:, channels : 2 * channels] < 0] = np.nan
        return values


def summaries(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """For each graph of so many items: each channel's maximum, minimum, largest magnitude and sum.

    They are NaN where a graph has no value in a channel.
    """
    highest, lowest = _extremes(values, counts)
    total = _reduced(np.add, np.nan_to_num(values).astype(float), counts)
    total[np.isnan(highest)] = np.nan
    return np.hstack([highest, lowest, np.maximum(highest, -lowest), total])


def _extremes(values: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return _reduced(np.fmax, values, counts), _reduced(np.fmin, values, counts)


def _medians(table: np.ndarray) -> list[float]:
    """Of each column's values. A column with none has 0."""
    given = (column[np.isfinite(column)].astype(float) for column in table.T)
    return [float(np.median(values)) if len(values) else 0.0 for values in given]


def _table(
    support: Support, history: History, counts: np.ndarray
) -> tuple[tuple[str, ...], np.ndarray]:
    """Each channel's field, and a row for each node or arc of the results.

    Fields are taken in the order of their names, as far as they fit into `MOST_CHANNELS`.
    """
    lengths = counts * _rows_in_item(support)
    names, columns = list[str](), [np.zeros((lengths.sum(), 0), np.float32)]
    for name, field in history.fields.items():
        if field.support != support:
            continue
        channels = next(values for values in field.values if values is not None).shape[1]
        if len(names) + channels <= MOST_CHANNELS:
            pieces = [
                np.full((length, channels), np.nan, np.float32) if values is None else values
                for values, length in zip(field.values, lengths, strict=True)
            ]
            names += [name] * channels
            columns.append(np.concatenate(pieces))
    return tuple(names), np.hstack(columns)


def _by_item(support: str, table: np.ndarray) -> np.ndarray:
    """A row for each node or edge. An edge takes its first arc's value if that has one."""
    if support == Support.NODES:
        return table
    return np.where(np.isnan(table[::2]), table[1::2], table[::2])


def _rows_in_item(support: str) -> int:
    return 1 if support == Support.NODES else 2


def _counts(support: str, layout: Layout, rows: np.ndarray) -> np.ndarray:
    """How many items each of `rows` has."""
    starts = layout.node_starts if support == Support.NODES else layout.edge_starts
    return starts[rows + 1] - starts[rows]


def _reduced(function: np.ufunc, values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """`function` over each graph's items, and NaN for a graph that has none."""
    out = np.full((len(counts), values.shape[1]), np.nan, values.dtype)
    out[counts > 0] = function.reduceat(values, offsets(counts)[:-1][counts > 0])
    return out
