"""Which evaluated designs are one design in all but name.

Two designs are equivalent if a chain of these links joins them.

- They are isomorphic. Where a node's name is a place, their results must agree too.
- Every metric agrees, and one of them is continuous, so that this is not chance.
- Their evaluations returned the same text under `reduces_to`.
"""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from downselect.analysis.structure.labels import has_places
from downselect.base.arrays import mix
from downselect.base.errors import InputError
from downselect.graphs.columns import table_hashes
from downselect.graphs.isomorphism import originals
from downselect.history import History

if TYPE_CHECKING:
    from downselect.analysis.result import Result

REDUCES_TO = "reduces_to"

# Two fits or solves of one design agree to about this, relatively.
_SAME = 1e-7
# A metric is discrete if this share of the gaps between its values are equal to another gap.
_EQUAL_GAPS = 0.2
_FEWEST_VALUES = 5  # with fewer distinct values, a metric is taken to be discrete


def equivalence_classes(result: "Result", positions: np.ndarray) -> np.ndarray:
    """A number for each of these positions of the history, which equivalent designs share."""
    count = len(positions)
    links = [
        np.column_stack([np.arange(count), _first_with_same(keys)])
        for keys in _keys(result, positions)
    ]
    pairs = np.concatenate(links)
    joined = sparse.csr_array((np.ones(len(pairs)), pairs.T), (count, count))
    return connected_components(joined, directed=False)[1]


def copy_keys(result: "Result", positions: np.ndarray) -> np.ndarray:
    """A number for each of these positions of the history, which isomorphic copies share."""
    problem, layout = result.problem, result.pool.layout.take(result.history.rows[positions])
    settings = {name: layout.graphs[name] for name in [*problem.features["graph"], *problem.known]}
    try:
        first = originals(layout)
    except InputError:  # graphs that hold objects cannot be compared
        first = np.arange(len(layout))
    keys = mix(first) + table_hashes(settings, len(layout))
    return keys + _result_keys(result.history, positions) if has_places(layout) else keys


def _keys(result: "Result", positions: np.ndarray) -> Iterator[np.ndarray]:
    """For each kind of link, a key for each design. A missing key links to nothing."""
    history = result.history
    yield copy_keys(result, positions)
    paid_for = [history.metric(name)[history.ok] for name in result.problem.learned]
    if not all(map(_is_discrete, paid_for)):
        yield _result_keys(history, positions)
    said = [history.extras[position].get(REDUCES_TO) for position in positions]
    yield np.array([text if isinstance(text, str) and text else None for text in said], object)


def _result_keys(history: History, positions: np.ndarray) -> np.ndarray:
    """A number that results share if every metric agrees. A failure agrees with nothing."""
    keys = np.where(history.ok[positions], 0, positions + 1).astype(np.uint64)
    for name in history.names:
        values = history.metric(name)
        keys = mix(mix(keys) + _tie_groups(values[history.ok], values[positions]))
    return keys


def _first_with_same(keys: np.ndarray) -> np.ndarray:
    codes, _ = pd.factorize(keys)
    _, first, group = np.unique(codes, return_index=True, return_inverse=True)
    return np.where(codes < 0, np.arange(len(keys)), first[group])


def _levels(values: np.ndarray) -> np.ndarray:
    """The distinct values, where those that differ by rounding alone count as their lowest."""
    values = np.unique(values[np.isfinite(values)])
    if not len(values):
        return values
    tolerance = _SAME * np.minimum(np.abs(values), np.ptp(values))
    return values[np.diff(values, prepend=-np.inf) > tolerance]


def _tie_groups(all_values: np.ndarray, values: np.ndarray) -> np.ndarray:
    groups = np.searchsorted(_levels(all_values), values, side="right")
    return np.where(np.isnan(values), -1, groups).astype(np.uint64)


def _is_discrete(values: np.ndarray) -> bool:
    """Whether a metric is like a count or a rounded score, on which different designs tie."""
    levels = _levels(values)
    if len(levels) < _FEWEST_VALUES or (levels == levels.round()).all():
        return True
    gaps = np.sort(np.diff(levels))
    return bool(np.mean(np.diff(gaps) <= _SAME * gaps[1:]) >= _EQUAL_GAPS)
