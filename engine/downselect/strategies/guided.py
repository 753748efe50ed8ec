"""A strategy made of a model and a selection rule."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from downselect.base.arrays import best_first, fold
from downselect.base.records import from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import EXPECTED, Forecaster, Model, Outlook, Proposal, Scores, State
from downselect.strategies import rules
from downselect.strategies.posterior import is_learnable
from downselect.strategies.random import at_random

Rule = Callable[[int, Scores, Pool, History, int], np.ndarray]
"""From a key, the scores of `history.free`, the pool, the history and a count, to positions."""


class GuidedState(NamedTuple):
    """The model's state, and the `History.digests` of the results that it was trained on."""

    model: State
    results: np.ndarray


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
        if not is_learnable(history) or not len(history.free):
            return Proposal(at_random(key, history, count), state)
        last = from_arrays(GuidedState, state)
        model_state = last.model if last and history.still_holds(last.results) else {}
        rows = history.unevaluated
        scores = self.model.score(fold(key, "model"), model_state, pool, history, rows)
        picked = np.zeros(0, int)
        if count:
            of_free = _first(scores, len(history.free))
            picked = self.rule(fold(key, "rule"), of_free, pool, history, count)
        forecasts = dict(scores.forecasts)
        if len(history.goals) == 1 and not history.limits:  # else the target is not the first goal
            forecasts.setdefault(EXPECTED, ndtr(scores.mean))
        said = {name: values[picked] for name, values in forecasts.items()}
        if isinstance(self.model, Forecaster) and len(picked):
            said = {**self.model.forecast(scores.state, pool, history, rows[picked]), **said}
        return Proposal(
            history.free[picked],
            to_arrays(GuidedState(scores.state, history.digests)),
            forecasts=said,
            outlook=Outlook(rows[best_first(scores.mean)].astype(np.int32)),
        )


def _first(scores: Scores, count: int) -> Scores:
    """The scores of only the first `count` rows."""
    return scores._replace(
        mean=scores.mean[:count],
        spread=None if scores.spread is None else scores.spread[:count],
        samples=None if scores.samples is None else scores.samples[:, :count],
        forecasts={name: values[:count] for name, values in scores.forecasts.items()},
    )
