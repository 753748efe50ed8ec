"""What a model believes of every graph, kept up to date at a bounded cost.

A fit scores only the graphs that were most promising after the last one. The whole pool is scored
each time the results have grown by a set factor, and the scores in between move with the rest.
"""

import dataclasses
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from downselect.base import ranking
from downselect.base.arrays import fold
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import Model, State, nest, part

WORKS = "(works)"


class Belief(NamedTuple):
    """A normal distribution for each graph of the pool, on the scale of `about.target`."""

    about: History
    mean: np.ndarray
    spread: np.ndarray

    def on_scale(self, value: float) -> float:
        """Where a value of the metric lies on that scale."""
        values, first = np.unique(self.about.values[:, 0], return_index=True)
        scores = self.about.target[first]
        if np.isinf(value) or len(values) == 1:
            return float(np.sign(value - values[0]) * (np.inf if np.isinf(value) else 1))
        beyond = (value - np.clip(value, values[0], values[-1])) / np.ptp(values) * np.ptp(scores)
        return float(np.interp(value, values, scores) + beyond)

    def tied(self, scores: np.ndarray) -> np.ndarray:
        """Scores that fall among many equal results become equal to them too."""
        known = np.sort(self.about.target)
        at = (ndtr(scores) * len(known)).astype(int).clip(0, len(known) - 1)
        below, above = known[(at - 1).clip(0)], known[(at + 1).clip(max=len(known) - 1)]
        return np.where(below == above, known[at], scores)


def subjects(history: History) -> dict[str, History]:
    """What there is to learn: each metric that costs, and whether a design works at all."""
    names = [n for n in dict.fromkeys([*history.goals, *history.limits]) if n not in history.known]
    learned = {name: history.about(name) for name in names}
    if not history.ok.all():
        learned[WORKS] = history.about(WORKS, history.ok.astype(float))
    return learned


def update(
    model: Model, key: int, state: State, pool: Pool, about: History, rows: np.ndarray
) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The state after a fit that scores `rows`, and what else the model forecast for them."""
    mean = state.get("mean", np.zeros(len(pool), np.float32)).copy()
    spread = state.get("spread", np.ones(len(pool), np.float32)).copy()
    if not about.target.any() or not len(rows):
        return {**state, "mean": mean, "spread": spread}, {}
    scores = model.score(key, part("model", state), pool, about, rows)
    mean += np.median(scores.mean - mean[rows])
    mean[rows], spread[rows] = scores.mean, 0.5 if scores.spread is None else scores.spread
    return nest("model", scores.state) | {"mean": mean, "spread": spread}, dict(scores.forecasts)


def opinions(model: Model, key: int, pool: Pool, history: History) -> np.ndarray:
    """What each prior study would make of each graph of the pool, as standard scores."""
    hints = []
    for number, prior in enumerate(history.priors):
        rows = pool.find(prior.pool.ids)
        both = pool
        if (rows < 0).any() or (pool.digests[rows] != prior.pool.digests).any():
            both, rows = pool.beside(prior.pool), len(pool) + np.arange(len(prior.pool))
        lessons = History.of(rows, prior.target, history.top_k)
        scores = model.score(fold(key, number), {}, both, lessons, np.arange(len(pool))).mean
        hints.append((scores - scores.mean()) / max(scores.std(), 1e-6))
    return np.array(hints, np.float32).reshape(len(hints), len(pool))


def with_hints(history: History, opinions: np.ndarray) -> History:
    """The priors' opinions, and the metrics that cost nothing, as features for the models."""
    known = [ranking.normal_scores(values) for values in history.known.values()]
    return dataclasses.replace(history, hints=(*opinions, *known))
