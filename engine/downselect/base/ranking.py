"""Orders on results. Higher is better throughout."""

import numpy as np


def ranks(values: np.ndarray) -> np.ndarray:
    """Each value's place in (0, 1). Ties share the middle of their places."""
    _, inverse, counts = np.unique(values, return_inverse=True, return_counts=True)
    return (np.cumsum(counts) - counts / 2)[inverse] / max(len(values), 1)


def normal_scores(values: np.ndarray) -> np.ndarray:
    """The standard normal quantiles of the ranks, which no scale or outlier can distort."""
    from scipy.special import ndtri

    return ndtri(ranks(values))


def front(points: np.ndarray) -> np.ndarray:
    """Which rows no other row dominates. Equal rows stand or fall together."""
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
        return np.argsort(-points[:, 0], kind="stable")[:count]
    layer = layers(points, count)
    order = np.lexsort([*-points.T[::-1], layer])
    return order[layer[order] > 0]
