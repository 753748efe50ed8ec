"""Selection rules. Each takes the scores of `history.free`, and gives `count` positions in it."""

from dataclasses import dataclass

import numpy as np

from downselect.base.arrays import best_first
from downselect.base.errors import InputError
from downselect.features.counts import subtrees
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.kernels import tanimoto
from downselect.protocols import Scores

# A model that gives a spread and no samples is drawn from.
VOTERS = 16  # enough to tell an even split from an uneven one
MAX_DRAWS = 64  # each is as long as the pool, so in a larger batch they take several turns
CANDIDATES_PER_PICK = 5  # room for variety among graphs that are all still good
_MIN_SPREAD = 1e-6  # keeps a sure model from dividing by zero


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
    """The least |mean − τ| / spread: membership of the top k is nearest to a coin's toss."""
    distance = np.abs(scores.mean - _threshold(history)) / _spread(scores).clip(_MIN_SPREAD)
    return best_first(-distance, count)


def most_disputed(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """The graphs on which the samples' votes for the top k are most evenly split, best first."""
    votes = (_samples(key, scores, VOTERS) > _threshold(history)).mean(axis=0)
    return np.lexsort([-scores.mean, np.abs(votes - 0.5)])[:count]


def sampled(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """The samples take turns to name their best graph that is not yet picked."""
    samples = _samples(key, scores, min(count, MAX_DRAWS))
    orders = [best_first(sample, count) for sample in samples]
    is_picked, picked = np.zeros(len(scores.mean), bool), np.zeros(count, int)
    for turn in range(count):
        order = orders[turn % len(orders)]
        picked[turn] = order[~is_picked[order]][0]
        is_picked[picked[turn]] = True
    return picked


def unlike(key: int, scores: Scores, pool: Pool, history: History, count: int) -> np.ndarray:
    """From the best 5 × count, each time the highest mean less its likeness to an earlier pick."""
    best = best_first(scores.mean, CANDIDATES_PER_PICK * count)
    likeness = tanimoto(pool.derive(subtrees), history.free[best])
    merit = scores.mean[best].astype(float)
    nearest = np.zeros(len(best))  # each candidate's greatest likeness to a pick
    picked = []
    for _ in range(count):
        position = int(np.argmax(merit - nearest))
        picked.append(position)
        nearest = np.maximum(nearest, likeness(history.free[best[[position]]])[0])
        merit[position] = -np.inf
    return best[picked]


def _threshold(history: History) -> float:
    """τ: the target of the k-th best result, or of the median while there are few."""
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
