"""From beliefs about each metric to each graph's chance of belonging to the top k."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import log_ndtr, ndtr

from downselect.base import ranking
from downselect.base.arrays import best_first
from downselect.history import History
from downselect.strategies.beliefs import WORKS, Belief

_DRAWS, _CONSIDERED = 200, 2000
_USUAL_SPREAD = 0.6
# A failure reveals no value, so the goal's model never learns to stop hoping for its like.
_WARINESS = 3


class Promise(NamedTuple):
    """For some graphs: `priority` orders them for evaluation, and `chance` is that of belonging."""

    priority: np.ndarray
    chance: np.ndarray


class _Goals(NamedTuple):
    """Each goal on its belief's scale: some graphs' means and spreads, and the feasible results."""

    mean: np.ndarray
    spread: np.ndarray
    results: np.ndarray


def promise(history: History, beliefs: Mapping[str, Belief], rows: np.ndarray) -> Promise:
    allowed = _log_allowed(history, beliefs, rows)
    goals = _goals(history, beliefs, rows)
    if len(history.goals) == 1:
        # A model's spreads vary more than its errors do, so they are pulled towards a usual one.
        spread = np.sqrt(_USUAL_SPREAD * goals.spread[:, 0]).clip(1e-3)
        lead = _lead(goals.mean[:, 0], spread, goals.results[:, 0], np.exp(allowed), history.top_k)
        # One spread for all: favouring the graphs that a model knows least of costs evaluations.
        priority = (
            allowed
            + _WARINESS * _log_works(beliefs, rows)
            + log_ndtr(lead / np.median(spread))
            + 1e-3 * lead
        )
        return Promise(priority, np.exp(allowed) * ndtr(lead / spread))
    layer = ranking.layers(goals.results, history.top_k)
    filled = len(layer) > (layer > 0).sum()
    on_front = allowed + log_ndtr(_front_margin(goals, goals.results[layer == 1]))
    behind = goals.results[(layer == layer.max(initial=1)) & filled]
    in_top = allowed + log_ndtr(_front_margin(goals, behind))
    return Promise(np.logaddexp(on_front, in_top - 4), np.exp(in_top))


def pick(
    key: int, history: History, beliefs: Mapping[str, Belief], priority: np.ndarray, count: int
) -> np.ndarray:
    """`count` of the free graphs, whose `priority` is given.

    With several goals, it draws the most promising graphs' metrics many times, and picks those
    most often on the front of the results and the draws together. That crowds where many graphs
    are nearly equal, so half of the batch is spread evenly along the front instead.
    """
    if len(history.goals) == 1 or not count:
        return history.free[best_first(priority, count)]
    considered = best_first(priority, max(_CONSIDERED, 2 * count))
    rows = history.free[considered]
    goals = _goals(history, beliefs, rows)
    random = np.random.default_rng(key)
    allowed = np.exp(_log_allowed(history, beliefs, rows))
    front, wins = goals.results[ranking.front(goals.results)], np.zeros(len(rows))
    for _ in range(_DRAWS):
        alive = np.flatnonzero(random.random(len(rows)) < allowed)
        drawn = random.normal(goals.mean[alive], goals.spread[alive])
        for column, name in enumerate(history.goals):
            if name in beliefs:
                drawn[:, column] = beliefs[name].tied(drawn[:, column])
        new = ~(drawn[:, None] == front).all(axis=2).any(axis=1)
        wins[alive] += ranking.front(np.vstack([drawn, front]))[: len(alive)] & new
    likeliest = best_first(wins / _DRAWS + 0.02 * np.exp(priority[considered]), (count + 1) // 2)
    return history.free[_along_the_front(random, history, beliefs, considered[likeliest], count)]


def _along_the_front(
    random: np.random.Generator,
    history: History,
    beliefs: Mapping[str, Belief],
    picked: np.ndarray,
    count: int,
) -> np.ndarray:
    """Fill `picked` up with the best free graph in each of some random directions."""
    goals = _goals(history, beliefs, history.free)
    hopes = goals.mean + goals.spread / 2
    gains = ((hopes - hopes.min(axis=0)) / np.ptp(hopes, axis=0).clip(1e-9)).T.copy()
    gains *= np.exp(_log_allowed(history, beliefs, history.free))
    for weights in random.dirichlet(np.ones(len(gains)), count - len(picked)):
        merit = (gains / weights[:, None]).min(axis=0) + 0.01 * gains.sum(axis=0)
        merit[picked] = -np.inf
        picked = np.append(picked, merit.argmax())
    return picked


def _log_allowed(history: History, beliefs: Mapping[str, Belief], rows: np.ndarray) -> np.ndarray:
    """The log of the chance that a graph works and meets the limits that are not known."""
    total = _log_works(beliefs, rows)
    for name, (low, high) in history.limits.items():
        total += _log_within(beliefs.get(name), rows, low, high)
    return total


def _log_works(beliefs: Mapping[str, Belief], rows: np.ndarray) -> np.ndarray:
    return _log_within(beliefs.get(WORKS), rows, 0.5, np.inf)


def _log_within(belief: Belief | None, rows: np.ndarray, low: float, high: float) -> np.ndarray:
    total = np.zeros(len(rows))
    if belief and belief.about.target.any():
        mean, spread = belief.mean[rows], belief.spread[rows]
        above = log_ndtr((mean - belief.on_scale(low)) / spread)
        total += above + log_ndtr((belief.on_scale(high) - mean) / spread)
    return total


def _goals(history: History, beliefs: Mapping[str, Belief], rows: np.ndarray) -> _Goals:
    columns = []
    for name in history.goals:
        if name in history.known:
            scores = ranking.normal_scores(history.known[name])
            columns.append(
                (scores[rows], np.zeros(len(rows)), scores[history.rows[history.feasible]])
            )
        else:
            about, mean, spread = beliefs[name]
            columns.append((mean[rows], spread[rows], about.target[history.feasible[history.ok]]))
    return _Goals(*map(np.column_stack, zip(*columns, strict=True)))


def _lead(
    mean: np.ndarray, spread: np.ndarray, results: np.ndarray, allowed: np.ndarray, top_k: int
) -> np.ndarray:
    """How far each graph is above the value that k graphs are expected to beat."""

    def surplus(value: float) -> float:
        return (
            allowed @ ndtr((mean - value) / spread) + ndtr((results - value) / 1e-3).sum() - top_k
        )

    threshold = brentq(surplus, -30, 30, xtol=1e-4) if surplus(-30) > 0 > surplus(30) else -30
    return mean - threshold


def _front_margin(goals: _Goals, front: np.ndarray) -> np.ndarray:
    """How many spreads each graph is from being dominated by the nearest point of `front`."""
    margin = np.full(len(goals.mean), 3.0)
    exact = goals.spread == 0
    for point in front:
        lead = goals.mean - point
        lead = np.where(exact, np.where(lead > 0, 30, -30), lead / goals.spread.clip(1e-3))
        margin = np.minimum(margin, lead.max(axis=1))
    return margin
