"""A strategy made of a model and a selection rule."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from downselect.base.arrays import best_first, fold
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import Model, Outlook, Proposal, Scores, State
from downselect.strategies import rules
from downselect.strategies.random import at_random

Rule = Callable[[int, Scores, Pool, History, int], np.ndarray]
"""From a key, the scores of `history.free`, the pool, the history and a count, to positions."""


@dataclass(frozen=True)
class Guided:
    """Starts at random; then fits `model` to `history.target` and lets `rule` pick each batch.

    >>> from downselect.models.gaussian import GaussianProcess
    >>> strategy = Guided(GaussianProcess(), rules.upper_bound(2.0), name="bold-gp")
    """

    model: Model
    rule: Rule = rules.highest
    name: str = "guided"

    def propose(self, key: int, state: State, pool: Pool, history: History, count: int) -> Proposal:
        if not history.target.any() or not len(history.free):
            return Proposal(at_random(key, history, count), state)
        scores = self.model.score(fold(key, "model"), state, pool, history, history.free)
        picked = np.zeros(0, int)
        if count:
            picked = self.rule(fold(key, "rule"), scores, pool, history, count)
        forecasts = {"expected": ndtr(scores.mean), **scores.forecasts}
        return Proposal(
            history.free[picked],
            scores.state,
            forecasts={name: values[picked] for name, values in forecasts.items()},
            outlook=Outlook(history.free[best_first(scores.mean)].astype(np.int32)),
        )
