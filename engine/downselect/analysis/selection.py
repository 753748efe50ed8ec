"""Which of many yes-or-no statements go with an outcome, in a sample that a search has chosen.

Statements are taken one at a time, each for what it adds to those before (forward selection). The
best is claimed only if it passes two tests.

1. Thousands were tried, so it must beat the best of them all on shuffled outcomes (the max-T
   permutation test of Westfall and Young, on residuals).
2. A search moves towards good designs, so whatever is merely common late in it looks good. The
   statement must also hold up between designs of the same stage, which were chosen together.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

# A statement needs so many designs on each side.
LEAST_SUPPORT = 5
# The standard errors on each side of a 90% interval.
_Z90 = 1.645
_SHUFFLES, _SHUFFLES_AT_ONCE = 300, 30
# A statement with this many times the gain of the first shuffles' best needs no more of them.
_BEYOND_DOUBT = 3.0
# With enough results anything is significant. A statement must explain this share of the variance.
_LEAST_SHARE = 0.01
_ROUNDING = 1e-4  # what is left of a column that the others explain, in single precision


class Candidates(NamedTuple):
    """`holds` has a row for each design, and a column of zeros and ones for each statement.

    Attributes:
        plainness: The factor, up to 1, by which each statement's evidence counts.
        penalty: The evidence, in nats, that each must make up for being one of many of its kind.
        allowed_sign: If given, the sign that each statement's effect must have, or 0 to bar it.
        topic: Statements that only cut the same quantity elsewhere share a number here.
    """

    holds: sparse.csc_array
    plainness: np.ndarray
    penalty: np.ndarray
    allowed_sign: np.ndarray | None
    topic: np.ndarray

    def gains(self, evidence: np.ndarray) -> np.ndarray:
        """What the evidence is worth. Its last axis runs over the statements."""
        return evidence * self.plainness - self.penalty


class Effect(NamedTuple):
    """The change in an outcome where a statement holds, with its 90% interval."""

    size: float
    low: float
    high: float


def select(
    candidates: Candidates, outcome: np.ndarray, stages: np.ndarray, level: float, most: int
) -> dict[int, float]:
    """Up to `most` statements, each with the sign of its effect, in the order of their evidence.

    If the outcome is noise, the chance that any is given is at most `level`.
    """
    holds, count = candidates.holds, len(outcome)
    support = holds.sum(axis=0)
    is_open = (support >= LEAST_SUPPORT) & (support <= count - LEAST_SUPPORT)
    random = np.random.default_rng(0)
    chosen: dict[int, float] = {}
    given = np.ones((count, 1))
    while len(chosen) < most and is_open.any():
        overall = _Regression(holds, outcome, given)
        if overall.unexplained < _LEAST_SHARE:
            break
        by_stage = _Regression(holds, outcome, np.column_stack([given, _dummies(stages)]))
        correlation = overall.correlations(overall.residual[:, None])[:, 0]
        within = by_stage.correlations(by_stage.residual[:, None])[:, 0]
        stands = np.sign(correlation) * within * np.sqrt(by_stage.freedom) > _Z90
        matters = correlation**2 * overall.unexplained >= _LEAST_SHARE
        if candidates.allowed_sign is not None:
            matters &= np.sign(correlation) == candidates.allowed_sign
        left = candidates._replace(penalty=np.where(is_open, candidates.penalty, np.inf))
        gains = np.where(stands & matters, left.gains(overall.evidence(correlation)), -np.inf)
        best = int(gains.argmax())
        if not _beats_shuffles(overall, gains[best], left, level, random):
            break
        chosen[best] = float(np.sign(correlation[best]))
        same_topic = candidates.topic == candidates.topic[best]
        is_open &= ~same_topic
        # Control for the whole quantity (the sum over its cuts), so no proxy for it is chosen next.
        given = np.column_stack([given, holds[:, [best]].toarray(), holds @ same_topic])
    return _without_redundant(chosen, holds, outcome, stages)


def effects(holds: np.ndarray, outcome: np.ndarray, stages: np.ndarray) -> list[Effect]:
    """The effect of each column of `holds`, with the others and the stage held fixed.

    These are least-squares coefficients, with standard errors that allow for unequal variances
    (HC3). For an outcome of zeros and ones, the variance gains 1/n² for the n designs on each
    side, so that 5 failures in 5 do not count as certainty.
    """
    design = np.column_stack([holds, _dummies(stages)])
    weights = np.linalg.pinv(design)
    sizes = weights @ outcome
    leverage = np.einsum("ij,ji->i", design, weights).clip(max=1 - _ROUNDING)
    residual = (outcome - design @ sizes) / (1 - leverage)
    variances = (weights**2 @ residual**2)[: holds.shape[1]]
    if outcome.dtype == bool:
        variances += holds.sum(axis=0) ** -2.0 + (1 - holds).sum(axis=0) ** -2.0
    halves = _Z90 * np.sqrt(variances)
    return [Effect(s, s - h, s + h) for s, h in zip(sizes, halves, strict=False)]


class _Regression:
    """Partial correlations of the statements with an outcome, controlling for `given` columns."""

    def __init__(self, holds: sparse.csc_array, outcome: np.ndarray, given: np.ndarray) -> None:
        self._columns, self._basis = holds.T, linalg.orth(given)
        self.freedom = max(len(outcome) - self._basis.shape[1] - 1, 0)
        self.residual = self._residual_of(outcome)
        self.unexplained = self.residual.var() / outcome.var()
        support = holds.sum(axis=0)
        squares = support - ((self._columns @ self._basis.astype(np.float32)) ** 2).sum(axis=1)
        self._lengths = np.sqrt(np.where(squares > _ROUNDING * support, squares, np.inf))

    def correlations(self, outcomes: np.ndarray) -> np.ndarray:
        """The partial correlation of each statement with each column of `outcomes`."""
        left = self._residual_of(outcomes)
        left /= np.linalg.norm(left, axis=0).clip(_ROUNDING)
        return self._columns @ left.astype(np.float32) / self._lengths[:, None]

    def evidence(self, correlations: np.ndarray) -> np.ndarray:
        """The gain in log-likelihood, −(n/2) ln(1 − r²)."""
        return -self.freedom / 2 * np.log((1 - correlations**2).clip(_ROUNDING))

    def _residual_of(self, values: np.ndarray) -> np.ndarray:
        return values - self._basis @ (self._basis.T @ values)


def _beats_shuffles(
    fit: _Regression, gain: float, rivals: Candidates, level: float, random: np.random.Generator
) -> bool:
    """Whether the best statement on shuffled residuals reaches `gain` in under `level` of tries."""
    allowed, reached = max(int(level * _SHUFFLES) - 1, 0), 0
    for _ in range(_SHUFFLES // _SHUFFLES_AT_ONCE):
        shuffled = random.permuted(np.tile(fit.residual, (_SHUFFLES_AT_ONCE, 1)), axis=1).T
        best = rivals.gains(fit.evidence(fit.correlations(shuffled)).T).max(axis=1)
        reached += int((best >= gain - _ROUNDING).sum())
        if reached > allowed:
            return False
        if not reached and gain > _BEYOND_DOUBT * max(best.max(), _Z90**2):
            break
    return True


def _without_redundant(
    chosen: dict[int, float], holds: sparse.csc_array, outcome: np.ndarray, stages: np.ndarray
) -> dict[int, float]:
    """Backward elimination: drop statements whose effect the later ones explain away."""
    while len(chosen) > 1:
        found = effects(holds[:, list(chosen)].toarray(), outcome, stages)
        margins = {
            column: min(sign * effect.low, sign * effect.high)
            for (column, sign), effect in zip(chosen.items(), found, strict=True)
        }
        weakest = min(margins, key=margins.__getitem__)
        if margins[weakest] > 0:
            break
        del chosen[weakest]
    return chosen


def _dummies(stages: np.ndarray) -> np.ndarray:
    return (stages[:, None] == np.unique(stages)).astype(float)
