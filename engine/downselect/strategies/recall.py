"""An estimate of how much of the true top k has been evaluated.

It is a linear regression, on the log-odds scale, on four `Signs`. Its weights and its error were
fitted on replayed searches, and docs/benchmarks.md has its coverage. It is no guarantee: an audit
gives one.
"""

from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from downselect.history import History
from downselect.protocols import Recall


class Signs(NamedTuple):
    """What recall is estimated from. The first three are log odds.

    Attributes:
        modelled: The recall that the model's own probabilities imply.
        before_lately: The share of the present top k found before the last 15% of the results.
            A search that still finds many has many left to find.
        before_halfway: The same, before the last half.
        effort: The log of the number of results for each place in the top k.
    """

    modelled: float
    before_lately: float
    before_halfway: float
    effort: float


LATELY = 0.15
WEIGHTS = Signs(modelled=0.52, before_lately=0.3, before_halfway=0.07, effort=0.24)
INTERCEPT = -0.37
ODDS_RANGE = (-3, 5.3)  # what the regression was fitted on: shares from 5% to 99.5%
ERROR = 0.85  # the deviation of the log odds at k = FITTED_K; it falls as the fourth root of k
FITTED_K = 100
MAX_ERROR = 1.0  # for a small k the interval already spans nearly everything
Z_90 = 1.645  # deviations to each side of a 90% interval
MIN_RESULTS = 40  # with fewer, the model's probabilities say little
MIN_FITTED_RECALL = 0.3  # a lower estimate cannot be told from nothing

# Probabilities are kept off 0 and 1, so that a shift of their log odds can move them all.
_PROBABILITY_RANGE = (1e-12, 1 - 1e-9)
_SHIFT_RANGE = (-40, 60)


def estimate(
    history: History, probability: np.ndarray, has_searched: bool
) -> tuple[Recall, np.ndarray]:
    """The recall, and each unevaluated graph's `probability`, rescaled to agree with it.

    `has_searched` says whether any result was chosen by a model. The regression was fitted on
    such searches, so until then it may only lower the model's own figure.
    """
    places = max(history.top_k, len(history.top))
    modelled = max(1 - float(probability.sum()) / places, 0)
    odds = np.dot(_signs(history, modelled, places), WEIGHTS) + INTERCEPT
    error = Z_90 * min(ERROR * (FITTED_K / places) ** 0.25, MAX_ERROR)

    # No more can be missing than are unevaluated, and no more found than have been seen. With
    # limits or failures, though, the true top may have fewer than k graphs.
    least = max(1 - len(probability) / places, 0)
    most = 1.0
    if not history.limits and history.ok.all():
        most = max(len(history.top) / places, least)
    shares = _share(np.array([odds, odds - error, odds + error]), places)
    found, low, high = shares.clip(least, most).tolist()

    all_equal = len(np.unique(history.target[history.feasible])) < 2
    if history.ok.sum() < MIN_RESULTS or all_equal:
        low, high = least, most
    if found < MIN_FITTED_RECALL:
        low = least
    if not has_searched:
        found, low = max(min(found, modelled), least), least
    return Recall(found, low, high), _adding_to(probability, places * (1 - found))


def _signs(history: History, modelled: float, places: int) -> Signs:
    when = (history.top + 0.5) / len(history)  # how far through the search each was chosen

    def found_before(moment: float) -> float:
        return float(np.mean(when <= moment)) if len(when) else 0.0

    return Signs(
        modelled=_log_odds(modelled, places),
        before_lately=_log_odds(found_before(1 - LATELY), places),
        before_halfway=_log_odds(found_before(0.5), places),
        effort=np.log(len(history) / places),
    )


def _log_odds(share: float, places: int) -> float:
    """Half a graph is added to each side, so that 0 and 1 stay finite (the empirical logit)."""
    return np.clip(logit((share * places + 0.5) / (places + 1)), *ODDS_RANGE)


def _share(log_odds: np.ndarray, places: int) -> np.ndarray:
    """The inverse of `_log_odds`."""
    return (expit(log_odds) * (places + 1) - 0.5) / places


def _adding_to(probability: np.ndarray, total: float) -> np.ndarray:
    """`probability` with all its odds multiplied by one factor, so that it adds up to `total`."""
    odds = logit(probability.clip(*_PROBABILITY_RANGE))

    def surplus(shift: float) -> float:
        return expit(odds + shift).sum() - total

    lowest, highest = _SHIFT_RANGE
    if surplus(lowest) >= 0 or surplus(highest) <= 0:
        return np.full(len(probability), total / len(probability))
    return expit(odds + brentq(surplus, lowest, highest, xtol=1e-6))
