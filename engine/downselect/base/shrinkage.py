"""Empirical Bayes: what noisy means say of the true ones, given all the others.

The highest of many noisy means is partly luck (the winner's curse). A posterior under the right
prior is not biased by that selection, so the prior is fitted to the means themselves:

    true value = a + b · guess + residual,    mean = true value + noise

The guess is any prediction that was made without the mean. The residual is a mixture of narrow
normals, as the values of designs are often skewed.
"""

from typing import NamedTuple

import numpy as np

from downselect.base.arrays import best_first

# Good and bad designs differ in how far they stray from a guess, so each group of this many, and
# then of twice as many as all before it, gets its own line and mixture, best guesses first.
FIRST_GROUP = 120
MIN_TO_FIT = 8
# A mean that is this many times the noise below the best few is left as it is. It is no rival, and
# may be so far off that it would tilt the line.
REACH = 8.0
COMPONENTS = 60  # of the mixture, at evenly spaced quantiles of the residuals
# The width of a component, in units of one run's noise: no prior is surer of a design than this.
WIDTH = 0.5
# The fit starts from one wide distribution and stops early, so that no lucky mean gets a component
# to itself.
FITTING_STEPS = 3
# That distribution is Student's t with this many degrees of freedom, whose tails are heavy.
START_DEGREES = 4
# The least spacing of components, as a share of their width, so that none starts with no weight.
LEAST_SPACING = 1e-3


class Estimates(NamedTuple):
    """Posterior means and deviations, and the prior's deviation among the best guesses."""

    mean: np.ndarray
    error: np.ndarray
    prior_error: float


def shrunk(means: np.ndarray, runs: np.ndarray, noise: float, guesses: np.ndarray) -> Estimates:
    """The posterior of each true value, from a mean of some `runs`.

    `noise` is one run's standard deviation. `guesses` rise with the values, and are NaN where
    there is none.
    """
    errors = noise / np.sqrt(runs)
    if len(means) < MIN_TO_FIT or not noise > 0:
        return Estimates(means, errors, noise)
    near = np.flatnonzero(means >= np.sort(means)[-MIN_TO_FIT] - REACH * noise)
    mean, error = means.copy(), errors.copy()
    no_guesses = np.zeros(len(near))
    mean[near], error[near], prior_error = _in_group(means[near], errors[near], noise, no_guesses)
    guessed = near[~np.isnan(guesses[near])]
    order = guessed[best_first(guesses[guessed])]
    start = 0
    while len(order) - start >= MIN_TO_FIT:
        stop = max(FIRST_GROUP, 3 * start)
        if len(order) - stop < FIRST_GROUP // 2:  # too few would be left for a group of their own
            stop = len(order)
        group = order[start:stop]
        found = _in_group(means[group], errors[group], noise, guesses[group])
        mean[group], error[group] = found.mean, found.error
        if start == 0:
            prior_error = found.prior_error
        start += len(group)
    return Estimates(mean, error, prior_error)


def _in_group(
    means: np.ndarray, errors: np.ndarray, noise: float, guesses: np.ndarray
) -> Estimates:
    """Fit the line and the mixture to one group, and give the posterior under them."""
    centred = guesses - guesses.mean()
    slope = max(centred @ means / (centred @ centred), 0.0) if centred.any() else 0.0
    line = means.mean() + slope * centred
    residuals = means - line

    width = WIDTH * noise
    spread = np.sqrt(max(np.var(residuals) - np.mean(errors**2), width**2))
    centres = np.quantile(residuals, np.linspace(0, 1, COMPONENTS))
    spacing = np.gradient(centres).clip(max=spread) + LEAST_SPACING * width
    weights = spacing * (1 + (centres / spread) ** 2 / START_DEGREES) ** (-(START_DEGREES + 1) / 2)
    total = (errors**2 + width**2)[:, None]
    exponents = -((residuals[:, None] - centres) ** 2) / (2 * total)
    likelihood = np.exp(exponents - exponents.max(axis=1, keepdims=True))
    for _ in range(FITTING_STEPS):  # expectation-maximisation
        shares = likelihood * weights + np.finfo(float).tiny
        shares /= shares.sum(axis=1, keepdims=True)
        weights = shares.mean(axis=0)

    gain = width**2 / total
    by_component = centres + gain * (residuals[:, None] - centres)
    mean = np.sum(shares * by_component, axis=1)
    variance = np.sum(shares * (by_component - mean[:, None]) ** 2, axis=1)
    variance += gain[:, 0] * errors**2
    return Estimates(line + mean, np.sqrt(variance), float(spread))
