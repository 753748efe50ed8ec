"""An estimate of how much of the true top k has been evaluated.

Three signs are combined on the log-odds scale: what the model's own probabilities add up to, how
few of the current top k were found lately, and how many results there are for each place. The
weights and the error were fitted on replayed searches; docs/benchmarks.md has the coverage.
"""

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit

from downselect.history import History
from downselect.protocols import Recall

_WEIGHTS = np.array([0.52, 0.3, 0.07, 0.24, -0.37])
_ERROR = 0.85  # the deviation of the log odds at k = 100; it falls as the fourth root of k
_ENOUGH = 40  # results, below which the model's probabilities say little
_FITTED_FROM = 0.3  # a lower estimate cannot be told from nothing
_Z = 1.645


def estimate(history: History, chance: np.ndarray) -> tuple[Recall, np.ndarray]:
    """The recall, and each unevaluated graph's `chance`, rescaled to agree with it."""
    places = max(history.top_k, len(history.top))
    odds = _signs(history, float(chance.sum()), places) @ _WEIGHTS
    error = _Z * min(_ERROR * (100 / places) ** 0.25, 1.0)
    shares = expit(odds + np.array([0, -error, error])) * (places + 1) / places - 0.5 / places
    # No more can be missing than are unevaluated, and no more found than have been seen.
    least = max(1 - len(chance) / places, 0)
    most = 1.0 if history.limits or not history.ok.all() else max(len(history.top) / places, least)
    found, low, high = shares.clip(least, most).tolist()
    if history.ok.sum() < _ENOUGH or len(set(history.target[history.feasible])) < 2:
        low, high = least, most
    if found < _FITTED_FROM:
        low = least
    if np.isnan(history.forecast("expected")).all():  # nothing has been chosen by a model yet
        found, low = max(min(found, 1 - float(chance.sum()) / places), least), least
    return Recall(found, low, high), _adding_to(chance, places * (1 - found))


def _signs(history: History, missing: float, places: int) -> np.ndarray:
    """`missing` is the number of unevaluated members that the model expects."""
    when = (history.top + 0.5) / len(history)
    lately = [np.mean(when > 1 - share) if len(when) else 1.0 for share in (0.15, 0.5)]
    shares = 1 - np.array([min(missing / places, 1), *lately])
    odds = logit((shares * places + 0.5) / (places + 1)).clip(-3, 5.3)
    return np.array([*odds, np.log(len(history) / places), 1])


def _adding_to(chance: np.ndarray, total: float) -> np.ndarray:
    """`chance` with all its odds multiplied by one factor, so that it adds up to `total`."""
    odds = logit(chance.clip(1e-12, 1 - 1e-9))

    def surplus(shift: float) -> float:
        return expit(odds + shift).sum() - total

    if surplus(-40) >= 0 or surplus(60) <= 0:
        return np.full(len(chance), total / len(chance))
    return expit(odds + brentq(surplus, -40, 60, xtol=1e-6))
