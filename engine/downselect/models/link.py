"""The link: how a goal follows from the other things that an evaluation returns.

A goal is often a simple function of a few summaries, such as the mass times the peak of a stress.
Every result shows that function exactly, so some dozens are enough to learn it. A network then has
only to predict the fields, for which each result gives it a label on every node and edge. That is
optimisation of a composite function (Astudillo and Frazier, 2019), with the outer function learned.

The link is a Gaussian process with a Matérn 3/2 kernel and a relevance ρᵢ for each summary:

    k(x, y) = 1 + signal · (1 + r) e^−r,   r² = 3 Σᵢ ρᵢ (xᵢ − yᵢ)²

The relevances maximise the marginal likelihood, so a summary that says nothing fades out.
"""

from typing import NamedTuple

import numpy as np
import scipy.linalg
import scipy.optimize
from scipy.spatial.distance import cdist

from downselect.base.arrays import best_first

MIN_RESULTS = 16  # with fewer, any handful of summaries seems to explain the goal
MOST_RESULTS = 160  # the cost is cubic, and a function of a few summaries needs no more
TUNING_STEPS = 25
SPARSITY = 1.0  # each summary in use costs about this much log likelihood, so chance fits lose
DOUBT = 1.5  # the summaries' own errors come on top of the link's
OPTIMISM = 4.0  # the relevances are tuned on the same results, so even noise seems to explain some
MIN_NOISE = 1e-3  # keeps the matrix well conditioned where the link is exact
# The start and the bounds of the logarithms of the total relevance, the signal and the noise.
_START = np.log(0.1), 1.0, -3.0
_BOUNDS = (-12, 2), (-2, 5), (-8, 1)


class Link(NamedTuple):
    """`trust` is 1 for a link that is exact, and 0 for one that may be chance.

    With u the share of the target's variance that leave-one-out predictions leave unexplained,

        trust = max(0, 1 − DOUBT · u · (1 + OPTIMISM · summaries / results))
    """

    points: np.ndarray
    stretch: np.ndarray
    dual: np.ndarray
    constant: float
    trust: float

    @classmethod
    def fit(cls, key: int, summaries: np.ndarray, target: np.ndarray) -> "Link | None":
        """From standardised summaries, with NaN where absent. None if there is too little."""
        whole = np.flatnonzero(np.isfinite(summaries).all(axis=1))
        if len(whole) < MIN_RESULTS or not summaries.shape[1]:
            return None
        # The best results matter most. A sample of the others keeps the link true for poor graphs.
        order = whole[best_first(target[whole])]
        np.random.default_rng(key).shuffle(order[MOST_RESULTS // 3 :])
        points, target = summaries[order[:MOST_RESULTS]], target[order[:MOST_RESULTS]]
        if not np.ptp(target):
            return None

        *relevances, signal, noise = np.exp(_tuned(points, target))
        stretch = np.sqrt(3 * np.array(relevances))
        points = points * stretch
        covariance = 1 + signal * _matern(cdist(points, points))
        inverse = np.linalg.inv(covariance + (noise + MIN_NOISE) * np.eye(len(points)))
        dual = inverse @ target
        # Rasmussen and Williams, 2006, equation 5.12.
        unexplained = np.mean((dual / np.diag(inverse)) ** 2) / target.var()
        unexplained *= 1 + OPTIMISM * len(relevances) / len(points)
        return cls(points, stretch, signal * dual, dual.sum(), max(0.0, 1 - DOUBT * unexplained))

    def reliance(self, count: int) -> float:
        """The part of the trust that rests on the first `count` summaries."""
        return float(self.trust * self.stretch[:count].sum() / self.stretch.sum())

    def __call__(self, summaries: np.ndarray) -> np.ndarray:
        return self.constant + _matern(cdist(summaries * self.stretch, self.points)) @ self.dual


def _matern(r: np.ndarray) -> np.ndarray:
    return (1 + r) * np.exp(-r)


def _tuned(points: np.ndarray, target: np.ndarray) -> np.ndarray:
    """The logarithms of the relevances, the signal and the noise that minimise

        ½ yᵀ K⁻¹ y + ½ log |K| + SPARSITY · Σᵢ √ρᵢ

    The derivative of the first two terms by K is ½ (K⁻¹ − α αᵀ), where α = K⁻¹ y.
    """
    count, width = points.shape
    squares = (points[:, None] - points) ** 2

    def cost(logarithms: np.ndarray) -> tuple[float, np.ndarray]:
        relevances, (signal, noise) = np.split(np.exp(logarithms), [width])
        r = np.sqrt(3 * squares @ relevances)
        decay = signal * np.exp(-r)
        factor = scipy.linalg.cho_factor(1 + (1 + r) * decay + (noise + MIN_NOISE) * np.eye(count))
        inverse = scipy.linalg.cho_solve(factor, np.eye(count))
        dual = inverse @ target
        slope = (inverse - np.outer(dual, dual)) / 2
        penalties = SPARSITY * np.sqrt(relevances)
        value = target @ dual / 2 + np.log(np.diag(factor[0])).sum() + penalties.sum()
        by_relevance = -1.5 * np.tensordot(slope * decay, squares, 2) * relevances + penalties / 2
        return value, np.r_[by_relevance, np.sum(slope * (1 + r) * decay), np.trace(slope) * noise]

    start = [_START[0] - np.log(width)] * width + [*_START[1:]]
    bounds = [_BOUNDS[0]] * width + [*_BOUNDS[1:]]
    options = {"maxiter": TUNING_STEPS}
    return scipy.optimize.minimize(cost, start, jac=True, bounds=bounds, options=options).x
