"""Orders on results. Higher is better throughout."""

import numpy as np

from downselect.base.arrays import best_first


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place in (0, 1). Ties share the middle of their places."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[inverse] / max(len(values), 1)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The standard normal quantiles of the ranks, which no scale or outlier can distort."""
    from scipy.special import ndtri  # `status` ranks results too, and need not load SciPy

    return ndtri(ranks(values))


def to_scores(values: np.ndarray, measured: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Where `values` of a metric lie on the scale on which `measured` have these `scores`.

    The scores may rise or fall with the metric. Between the measured values this interpolates,
    and beyond them it goes on with the slope from one end to the other.
    """
    levels, first = np.unique(measured, return_index=True)
    scores = scores[first]
    slope = (scores[-1] - scores[0]) / (levels[-1] - levels[0]) if len(levels) > 1 else 0.0
    beyond = values - np.clip(values, levels[0], levels[-1])
    return np.interp(values, levels, scores) + slope * beyond


def front(points: np.ndarray) -> np.ndarray:
    """Which rows no other row dominates. Equal rows stand or fall together.

    The lexicographically best row is on the front. It and all that it dominates are set aside,
    and that is repeated, so the cost is the number of rows times the size of the front.
    """
    on_front = np.zeros(len(points), bool)
    left = np.lexsort(-points.T[::-1])
    columns = np.ascontiguousarray(points[left].T)
    while len(left):
        best = columns[:, :1]
        on_front[left[(columns == best).all(axis=0)]] = True
        undominated = (columns > best).any(axis=0)
        left, columns = left[undominated], np.compress(undominated, columns, axis=1)
    return on_front


def layers(points: np.ndarray, count: int) -> np.ndarray:
    """Pareto layers counted from 1, until they hold `count` rows; the other rows get 0."""
    layer = np.zeros(len(points), int)
    left = np.arange(len(points))
    while len(points) - len(left) < min(count, len(points)):
        on_front = front(points[left])
        layer[left[on_front]] = layer.max() + 1
        left = left[~on_front]
    return layer


def merit(points: np.ndarray, count: int) -> np.ndarray:
    """One number for each row: its value, or with several goals its layer and then mean rank."""
    if points.shape[1] == 1:
        return points[:, 0]
    layer = layers(points, count)
    mean_rank = np.mean([ranks(column) for column in points.T], axis=0)
    return mean_rank - np.where(layer > 0, layer, layer.max(initial=0) + 1)


def top(points: np.ndarray, count: int) -> np.ndarray:
    """The best `count` rows, best first; with several goals, whole layers until that many."""
    if points.shape[1] == 1:
        return best_first(points[:, 0], count)
    layer = layers(points, count)
    order = np.lexsort([*-points.T[::-1], layer])
    return order[layer[order] > 0]
