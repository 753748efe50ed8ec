"""Selection rules. Each takes the scores of `history.free`, and gives `count` positions in it."""

from dataclasses import dataclass

import numpy as np

from downselect.base.arrays import best_first
from downselect.base.errors import InputError
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import Scores


def highest(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """The highest means."""
    return best_first(scores.mean, count)


@dataclass(frozen=True)
class upper_bound:
    """The highest of mean + `beta` × spread."""

    beta: float = 1.0

    def __call__(
        self, key: int, scores: Scores, pool: Pool, history: History, count: int
    ) -> np.ndarray:
        return best_first(scores.mean + self.beta * _spread(scores), count)


def least_sure(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """The graphs whose membership of the top k is nearest to a coin's toss."""
    return best_first(-np.abs(scores.mean - _bar(history)) / _spread(scores).clip(1e-6), count)


def most_disputed(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """The graphs on which the samples' votes for the top k are most evenly split, best first."""
    votes = (_samples(key, scores, 16) > _bar(history)).mean(axis=0)
    return np.lexsort([-scores.mean, np.abs(votes - 0.5)])[:count]


def sampled(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """The samples take turns to name their best graph that is not yet picked."""
    orders = [iter(best_first(sample, count)) for sample in _samples(key, scores, min(count, 64))]
    picked: dict[int, None] = {}
    while len(picked) < count:
        picked[next(p for p in orders[len(picked) % len(orders)] if p not in picked)] = None
    return np.array(list(picked))


def unlike(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """From the best 5 × count, each time the highest mean less its likeness to an earlier pick."""
    from downselect.features.counts import subtrees
    from downselect.models.gaussian import tanimoto

    best = best_first(scores.mean, 5 * count)
    likeness = tanimoto(pool.derive(subtrees), history.free[best])
    merit, nearest, picked = scores.mean[best].astype(float), np.zeros(len(best)), []
    for _ in range(count):
        picked.append(position := int(np.argmax(merit - nearest)))
        nearest = np.maximum(nearest, likeness(history.free[best[[position]]])[0])
        merit[position] = -np.inf
    return best[picked]


def _bar(history: History) -> float:
    """The target of the k-th best result, or of the median while there are few."""
    return np.sort(history.target)[-min(history.top_k, (len(history) + 1) // 2)]


def _spread(scores: Scores) -> np.ndarray:
    if scores.spread is not None:
        return scores.spread
    if scores.samples is None:
        raise InputError("This rule needs a model that gives a spread or samples.")
    return scores.samples.std(axis=0)


def _samples(key: int, scores: Scores, count: int) -> np.ndarray:
    if scores.samples is not None:
        return scores.samples
    noise = np.random.default_rng(key).standard_normal((count, len(scores.mean)), np.float32)
    return scores.mean + _spread(scores) * noise
