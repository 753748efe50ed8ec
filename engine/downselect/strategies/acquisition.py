"""Acquisition: from the posteriors to the next batch. This file has the rule for one goal."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from downselect.base.arrays import best_first
from downselect.history import History
from downselect.strategies.posterior import (
    Goals,
    Posteriors,
    clearly_beating,
    log_feasible,
    log_works,
)

FAR = 30.0  # a normal score that nothing reaches
MIN_SPREAD = 1e-3  # stands in for none, as for a result that is known
LEAD_WEIGHT = 1e-3  # orders the graphs whose probability has rounded to 1
FAILURE_AVERSION = 3.0  # see `TopKProbability`
_TIE_NOISE = 1e-9  # below any real difference in priority
_THRESHOLD_TOLERANCE = 1e-4  # a tenth of MIN_SPREAD


class Acquired(NamedTuple):
    """The batch, as rows of the pool, and two numbers for each of `history.unevaluated`.

    `priority` orders the graphs for evaluation. `probability` is that of belonging to the top k.
    """

    rows: np.ndarray
    priority: np.ndarray
    probability: np.ndarray


class Acquisition(Protocol):
    def __call__(self, key: int, history: History, posteriors: Posteriors, count: int) -> Acquired:
        """Choose `count` of `history.free`."""


@dataclass(frozen=True)
class TopKProbability:
    """Picks the graphs likeliest to belong to the top k of one goal.

    With τ from `threshold`, and f a graph's chance of being feasible,

        probability = f · Φ((μ − τ) / σ)
        priority    = log f + failure_aversion · log P(works) + log Φ((μ − τ) / median σ)

    That is the probability of improvement (Kushner, 1964) on the k-th best value. The priority
    uses one spread for all, as favouring the graphs that a model knows least of cost evaluations.
    With a tolerance, τ beats the k-th best result by at least that much.

    Args:
        usual_spread: A model's spreads vary more than its errors do, so σ is the geometric mean
            of its spread and this.
        failure_aversion: A failure reveals no value, so the goal's model never stops hoping for
            graphs like it. The chance of working therefore counts this many more times.
    """

    usual_spread: float = 0.6
    failure_aversion: float = FAILURE_AVERSION

    def __call__(self, key: int, history: History, posteriors: Posteriors, count: int) -> Acquired:
        rows = history.unevaluated
        mean, spread, results = (table[:, 0] for table in Goals.of(history, posteriors, rows))
        goal = posteriors.get(history.goals[0])
        is_measured = np.isin(rows, goal.measured if goal else [])
        spread = np.where(is_measured, spread, np.sqrt(self.usual_spread * spread)).clip(MIN_SPREAD)
        log_f = log_feasible(history, posteriors, rows)
        bar = threshold(mean, spread, np.exp(log_f), results, history.top_k)
        if history.tolerance and len(history.top) == history.top_k:
            bar = max(bar, clearly_beating(history, posteriors, history.top[-1:]).item())
        lead = mean - bar

        priority = log_f + self.failure_aversion * log_works(posteriors, rows)
        priority += log_ndtr(lead / np.median(spread)) + LEAD_WEIGHT * lead
        priority = with_random_ties(key, priority)
        batch = history.free[best_first(priority[: len(history.free)], count)]
        return Acquired(batch, priority, np.exp(log_f) * ndtr(lead / spread))


def threshold(
    mean: np.ndarray, spread: np.ndarray, feasible: np.ndarray, results: np.ndarray, top_k: int
) -> float:
    """The value τ that k feasible graphs are expected to beat, evaluated or not:

        Σᵢ feasibleᵢ · Φ((μᵢ − τ) / σᵢ) + #{results > τ} = k

    If fewer than k are expected to be feasible at all, every one of them counts.
    """

    def surplus(value: float) -> float:
        unevaluated = feasible @ ndtr((mean - value) / spread)
        evaluated = ndtr((results - value) / MIN_SPREAD).sum()
        return unevaluated + evaluated - top_k

    if not surplus(-FAR) > 0 > surplus(FAR):
        return -FAR
    return brentq(surplus, -FAR, FAR, xtol=_THRESHOLD_TOLERANCE)


def with_random_ties(key: int, priority: np.ndarray) -> np.ndarray:
    """Ties fall at random, so that the order of a pool's file decides nothing."""
    return priority + _TIE_NOISE * np.random.default_rng(key).random(len(priority))
