"""A field's forecasts beside what came of them, and their error at each point."""

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from downselect.graphs.fields import Support
from downselect.graphs.layout import Layout
from downselect.graphs.naming import Names
from downselect.history import History

# A field's kind is established once it has outnumbered any other by this ratio. The margin covers
# the batch that was forecast before the change.
_CLEAR_MAJORITY = 2


class Pair(NamedTuple):
    """A forecast for the graph at `row`, and the field that came, in the same shape.

    A field on nodes or edges has the shape (nodes or edges, channels).
    """

    row: int
    predicted: np.ndarray
    actual: np.ndarray

    def squared_errors(self, support: Support) -> np.ndarray:
        """One for each point, as the mean over its channels. NaN where either side is unknown."""
        errors = (self.predicted.astype(float) - self.actual) ** 2
        if support == Support.ARRAY:
            return errors
        known = np.isfinite(errors)
        return _mean(np.where(known, errors, 0).sum(axis=1), known.sum(axis=1))


def pairs(history: History, name: str) -> list[Pair]:
    """The results for which this field was forecast. Of arrays, those of the commonest shape."""
    if name not in history.fields:
        return []
    found = list(_pairs(history, name))
    if found and history.fields[name].support == Support.ARRAY:
        [(shape, _)] = Counter(pair.actual.shape for pair in found).most_common(1)
        return [pair for pair in found if pair.actual.shape == shape]
    return found


def point_names(layout: Layout, row: int, support: Support) -> list[Any]:
    """A graph's nodes or edges, under names that are the same in every graph that has them."""
    names = Names(layout, row)
    if support == Support.NODES:
        return names.nodes
    if layout.directed[row]:
        return names.edges
    return [(*sorted((u, v), key=repr), *key) for u, v, *key in names.edges]


def pmse_table(found: list[Pair], support: Support, layout: Layout) -> pd.DataFrame:
    """The `pmse` at each point, and the number of `forecasts` that it is the mean of."""
    errors = (pair.squared_errors(support) for pair in found)
    if support == Support.ARRAY:
        shape = found[0].actual.shape
        total, count = np.zeros(shape), np.zeros(shape, int)
        for each in errors:
            total += np.where(np.isfinite(each), each, 0)
            count += np.isfinite(each)
        index = pd.MultiIndex.from_product(list(map(range, shape))) if len(shape) > 1 else None
        return pd.DataFrame(
            {"pmse": _mean(total, count).ravel(), "forecasts": count.ravel()}, index
        )

    totals: dict[Hashable, float] = defaultdict(float)
    counts: dict[Hashable, int] = defaultdict(int)
    for pair, each in zip(found, errors, strict=True):
        for point, error in zip(point_names(layout, pair.row, support), each.tolist(), strict=True):
            if math.isfinite(error):
                totals[point] += error
                counts[point] += 1
    columns = {"pmse": [totals[p] / counts[p] for p in totals], "forecasts": list(counts.values())}
    return pd.DataFrame(columns, pd.Index(list(totals), tupleize_cols=False))


def _pairs(history: History, name: str) -> Iterator[Pair]:
    support, values = history.fields[name]
    # A field may change its kind, as from nodes to edges. Forecasts go on being made for the old
    # kind until the new one is the commonest and a fit has seen that, so those are left out.
    of_this_kind = np.cumsum([actual is not None for actual in values])
    of_others = np.cumsum([name in extras.bulky for extras in history.extras]) - of_this_kind
    for at in np.flatnonzero(of_this_kind > _CLEAR_MAJORITY * of_others).tolist():
        row, said, actual = int(history.rows[at]), history.forecasts[at], values[at]
        if actual is None or (predicted := np.asarray(said.get(name))).dtype.kind not in "biuf":
            continue
        if support == Support.EDGES:  # the value under whichever key was given
            forward, backward = actual[0::2], actual[1::2]
            actual = np.where(np.isnan(forward), backward, forward)
        if support != Support.ARRAY and predicted.ndim:
            predicted = predicted[: len(actual)]  # without the padding to the batch's largest graph
        if predicted.shape == actual.shape and (np.isfinite(predicted) & np.isfinite(actual)).any():
            yield Pair(row, predicted, actual)


def _mean(total: np.ndarray, count: np.ndarray) -> np.ndarray:
    return np.where(count > 0, total / count.clip(1), np.nan)
