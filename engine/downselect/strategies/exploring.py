"""Spending part of a batch on graphs that the models may have underrated.

A search that only follows its predictions can settle on the first good family of designs, and
never see a second one that is unlike it. An *explorer* is a graph that the search would not reach
for a long while, and that has a high upper confidence bound:

    μ + optimism · P(works) · σ / median σ + log P(feasible) + FAILURE_AVERSION · log P(works)

While much is still to be found, exploring is dear and can wait. It matters once the search believes
that it is nearly done. So the share rises in a straight line with the apparent recall, between the
two `RECALLS`. Each explorer that finds nothing makes an overlooked family less likely, and so
raises the low end of the recall's interval.
"""

import numpy as np

from downselect.base.arrays import best_first
from downselect.history import History
from downselect.strategies.acquisition import FAILURE_AVERSION, MIN_SPREAD, with_random_ties
from downselect.strategies.posterior import Posteriors, log_feasible, log_works

RECALLS = (0.8, 0.92)
SHARES = (0.01, 0.3)
# Each explorer takes one of these at random. The low ones find most of what a search overlooks.
# The high one goes to the least known graphs, however poor the models take them to be.
OPTIMISMS = (1.0, 2.0, 8.0)
# The graphs with the highest bounds resemble each other, so explorers are drawn from this share.
DRAWN_FROM = 0.01
# The best predicted graphs will be reached anyway. So many are passed over for each result.
SOON_PER_RESULT = 0.5


def with_explorers(
    key: int, history: History, posteriors: Posteriors, batch: np.ndarray, recall: float
) -> np.ndarray:
    """`batch`, with its last graphs replaced by explorers."""
    random = np.random.default_rng(key)
    goals = [posteriors[name] for name in history.goals if name in posteriors]
    # A graph that a cheap level has measured can hold no surprise.
    others = np.setdiff1d(history.free, np.concatenate([batch, *(g.measured for g in goals)]))
    # Rounding at random keeps the share right even in batches of one.
    count = int(np.interp(recall, RECALLS, SHARES) * len(batch) + random.random())
    count = min(count, len(others))
    if not count or not goals:
        return batch

    # No model of a goal ever learns of designs that fail, so it stays hopeful and unsure of them.
    works = log_works(posteriors, others)
    promise = np.mean([goal.mean[others] for goal in goals], axis=0)
    promise = promise + log_feasible(history, posteriors, others) + FAILURE_AVERSION * works
    promise = with_random_ties(key, promise)
    spread = np.mean([goal.spread[others] for goal in goals], axis=0).clip(MIN_SPREAD)
    doubt = spread / np.median(spread) * np.exp(works)
    soon = int(SOON_PER_RESULT * len(goals[0].results))
    soon = min(soon, len(others) // 2, len(others) - count)
    is_left = np.ones(len(others), bool)
    is_left[best_first(promise, soon)] = False

    explorers = []
    takers = random.multinomial(count, np.full(len(OPTIMISMS), 1 / len(OPTIMISMS)))
    for optimism, number in zip(OPTIMISMS, takers, strict=True):
        left = np.flatnonzero(is_left)
        bounds = promise[left] + optimism * doubt[left]
        highest = left[best_first(bounds, max(number, int(DRAWN_FROM * len(left))))]
        explorers.append(random.choice(highest, number, replace=False))
        is_left[explorers[-1]] = False
    return np.append(batch[:-count], others[np.concatenate(explorers)])
