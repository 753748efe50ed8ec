"""A posterior for how much of the true top k has been evaluated, by importance sampling.

Each draw is one account of the search, with a recall:

1. `calibration` gives the recall that the model implies, under an error that all graphs share.
2. The draw is weighted by how well it explains the search's latest finds; see `depletion`.
3. In some draws, the models have also overlooked a whole family of good designs. Those are weighted
   by the chance that every explorer would have missed it.

docs/stopping.md has its measured coverage. It is no guarantee: an audit gives one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, logit, softmax

from downselect.base.arrays import best_first
from downselect.history import History
from downselect.protocols import Recall
from downselect.strategies.calibration import modelled_recalls, untied_ranks
from downselect.strategies.depletion import Depletion, shapes
from downselect.strategies.posterior import Posteriors

DRAWS = 4000
QUANTILES = (0.5, 0.05, 0.95)  # the median, and the ends of a 90% interval
# What calibration leaves unexplained. The share that is missing is raised to a random power, whose
# logarithm has this deviation.
MODEL_DEVIATION = 0.25
# The prior chance of an overlooked family, which may hold any share of the top k up to FAMILY_MOST.
# It is higher if the search did not begin at random, as imported results may all be of one kind.
FAMILY_CHANCE, FAMILY_CHANCE_UNSAMPLED = 0.07, 0.35
FAMILY_MOST = 0.7
# An explorer is this many times likelier to come on such a family than a random graph is to be one
# of its top members. In a large pool the family is large too, which the range allows for.
EXPLORER_GAIN, EXPLORER_RANGE = 10.0, (0.1, 1.0)
# How many independent finds the late ones count as. Alone, they must be enough to allow a stop.
FINDS_BESIDE_MODEL, FINDS_ALONE = 25.0, 50.0
# With several goals only this share of the results count as finds, as at first all are in the top.
MOST_FINDS = 0.25
MIN_RESULTS = 40  # with fewer, the model's predictions say little
FORECAST_RECALLS = (*np.arange(1, 20) / 20, 0.97, 0.98, 0.99)

# Probabilities are kept off 0 and 1, so that a shift of their log odds can move them all.
_PROBABILITY_RANGE = (1e-12, 1 - 1e-9)
_SHIFT_RANGE = (-40, 60)


class Choices(NamedTuple):
    """The graphs that were chosen with a model's help, and what it `predicted` of their goal."""

    rows: np.ndarray
    predicted: np.ndarray
    is_explorer: np.ndarray

    @classmethod
    def none(cls) -> "Choices":
        return cls(np.zeros(0, int), np.zeros(0), np.zeros(0, bool))

    def followed_by(self, new: "Choices") -> "Choices":
        """Of a graph that is chosen again, only the later choice is kept."""
        kept = ~np.isin(self.rows, new.rows)
        return Choices(*(np.append(old[kept], more) for old, more in zip(self, new, strict=True)))

    def predicted_of(self, history: History) -> np.ndarray:
        """For each of `history.rows`. It is NaN for a result that was not chosen so."""
        predicted = np.full(len(history), np.nan)
        _, ours, theirs = np.intersect1d(self.rows, history.rows, return_indices=True)
        predicted[theirs] = self.predicted[ours]
        return predicted

    def explorers_back(self, history: History) -> int:
        """How many explorers have a result, at any level."""
        evaluated = np.concatenate([each.rows for each in (history, *history.cheaper.values())])
        return int(np.isin(self.rows[self.is_explorer], evaluated).sum())


class Draws(NamedTuple):
    """How many of the true top each draw has `found`, its β of `depletion`, and its weight."""

    found: np.ndarray
    shape: np.ndarray
    weights: np.ndarray

    def quantiles(self, values: np.ndarray) -> np.ndarray:
        return np.quantile(values, QUANTILES, weights=self.weights, method="inverted_cdf")


class Estimate(NamedTuple):
    """What is known of the recall.

    Attributes:
        apparent: The median if no family has been overlooked. It says when to look for one.
        needed: The table for `Outlook.needed`, once the search has gone far enough for one.
    """

    recall: Recall
    apparent: float
    needed: np.ndarray | None = None


def estimate(
    history: History, posteriors: Posteriors, choices: Choices, family_chance: float
) -> Estimate:
    """`family_chance` is the prior chance of an overlooked family."""
    # The same random numbers in every round, so that the estimate moves only with the evidence.
    random, places = np.random.default_rng(0), places_of(history)
    is_chosen = np.isin(history.rows, choices.rows[~choices.is_explorer])
    clock = Depletion.of(is_chosen, _found_at(history), history.top_k)
    if len(history.goals) == 1:
        draws = _draws_for_one_goal(random, history, posteriors, choices, clock)
    else:
        draws = _draws_for_several_goals(random, places, clock)
    apparent = draws.quantiles(_filled(history, draws.found, random.beta))[0] / places
    draws = _with_families(random, draws, history, family_chance, choices.explorers_back(history))

    # No more can be missing than are unevaluated, and no more found than have been seen. With
    # limits or failures, though, the true top may have fewer than k graphs.
    least = max(1 - len(history.unevaluated) / places, 0)
    most = 1.0
    if not history.limits and history.ok.all():
        most = max(len(history.top) / places, least)
    filled = _filled(history, draws.found, random.beta)
    _, low, high = (draws.quantiles(filled) / places).clip(least, most).tolist()
    # A mean, as the median of a small top would often claim that no graph can be missing.
    mean = np.average((filled / places).clip(low, high), weights=draws.weights)
    found = float(np.clip(mean, low, high))  # against rounding

    all_equal = len(np.unique(history.target[history.feasible])) < 2
    if history.ok.sum() < MIN_RESULTS or all_equal:
        return Estimate(Recall(found, least, most), apparent)
    if not is_chosen.any():  # no prediction has been tested
        return Estimate(Recall(found, least, high), apparent)
    return Estimate(Recall(found, low, high), apparent, _needed(history, draws, filled, clock))


def places_of(history: History) -> int:
    """The size of the top: k, or with several goals the whole layers that hold k graphs."""
    return max(history.top_k, len(history.top))


def _draws_for_one_goal(
    random: np.random.Generator,
    history: History,
    posteriors: Posteriors,
    choices: Choices,
    clock: Depletion,
) -> Draws:
    places = places_of(history)
    modelled = modelled_recalls(history, posteriors, choices.predicted_of(history))
    implied = random.choice(modelled.values, DRAWS, p=modelled.chances)
    factor = random.lognormal(0, MODEL_DEVIATION, DRAWS)
    found = random.binomial(places, 1 - (1 - implied) ** factor)
    shape = shapes(random, DRAWS, clock.now / places)
    if history.cheaper:  # after screening, full evaluations are finds to the last
        return Draws(found, shape, np.ones(DRAWS))
    log_weights = clock.log_likelihood(found, _inside(found, places), shape, FINDS_BESIDE_MODEL)
    return Draws(found, shape, softmax(log_weights))


def _draws_for_several_goals(random: np.random.Generator, places: int, clock: Depletion) -> Draws:
    """The models give no usable count here, so every recall starts out as likely as any other."""
    found = random.integers(places + 1, size=DRAWS)
    shape = shapes(random, DRAWS, clock.now / places)
    best = np.full(DRAWS, int(MOST_FINDS * clock.now))
    log_weights = clock.log_likelihood(best, _inside(found, places), shape, FINDS_ALONE)
    return Draws(found, shape, softmax(log_weights))


def _with_families(
    random: np.random.Generator, draws: Draws, history: History, chance: float, explorers: int
) -> Draws:
    """An overlooked family leaves no mark on the finds, so only explorers can tell against it."""
    family = np.where(random.random(DRAWS) < chance, random.uniform(0, FAMILY_MOST, DRAWS), 0)
    gain = np.clip(EXPLORER_GAIN * places_of(history) / len(history.unevaluated), *EXPLORER_RANGE)
    weights = draws.weights * (1 - gain * family) ** explorers
    return Draws(np.round(draws.found * (1 - family)).astype(int), draws.shape, weights)


def _needed(history: History, draws: Draws, filled: np.ndarray, clock: Depletion) -> np.ndarray:
    """A row for each of the `FORECAST_RECALLS`: that, and the evaluations' quantiles."""
    places, table = places_of(history), []
    usually_filled = _filled(history, np.arange(places + 1), lambda a, b: a / (a + b))
    for wanted in FORECAST_RECALLS:
        enough = _inside(np.argmax(usually_filled >= wanted * places), places)
        further = clock.further(_inside(draws.found, places), draws.shape, enough)
        further = np.where(filled >= wanted * places, 0, further.clip(1, len(history.unevaluated)))
        table.append([wanted, *draws.quantiles(further)])
    return np.array(table)


def _inside(found: Any, places: int) -> Any:
    """A share with half a graph added to each side, so that it is neither 0 nor 1."""
    return (found + 0.5) / (places + 1)


def _found_at(history: History) -> np.ndarray:
    """The positions of the top results, best first. With several goals, each counts as found with
    the first result that was as good in every goal, but for the tolerance."""
    if len(history.goals) == 1:
        feasible = np.flatnonzero(history.feasible)
        return feasible[best_first(untied_ranks(history)[feasible], history.top_k)]
    points = history.values[:, : len(history.goals)]
    reach = points + [history.tolerance.get(name, 0.0) for name in history.goals]
    covering = ((reach >= points[at]).all(axis=1) & history.feasible for at in history.top)
    return np.array([each.argmax() for each in covering], int)


def _filled(history: History, found: np.ndarray, beta: Callable[..., np.ndarray]) -> np.ndarray:
    """How many places count as filled if the best `found` results belong to the true top.

    The true k-th best is then about the last of them. Results that tie with it, or come within the
    tolerance, fill the places of missing graphs that do too. The share of the missing that are
    clearly better is as among the found: `beta` picks it from its posterior. The prior is
    Jeffreys', with its mean of ½ divided by 1 + tolerance / (best result − median result).
    """
    if len(history.goals) > 1 or len(history.top) < history.top_k:
        return found
    values = np.sort(history.values[history.feasible, 0])
    kth_best, tolerance = values[-found.clip(1)], history.tolerance.get(history.goals[0], 0.0)
    near_enough = len(values) - np.searchsorted(values, kth_best - tolerance)
    better = len(values) - np.searchsorted(values, kth_best + tolerance, "right")
    lead = values[-1] - np.median(values)
    prior = 0.5 / (1 + tolerance / lead) if lead else 0.5
    open_places = (history.top_k - found) * beta(better + prior, found - better + 1 - prior)
    filled = np.minimum(near_enough, history.top_k - open_places.round())
    return filled if tolerance else np.where(found > 0, filled, 0)


def adding_to(probability: np.ndarray, total: float) -> np.ndarray:
    """`probability` with all its odds multiplied by one factor, so that it adds up to `total`."""
    odds = logit(probability.clip(*_PROBABILITY_RANGE))

    def surplus(shift: float) -> float:
        return expit(odds + shift).sum() - total

    lowest, highest = _SHIFT_RANGE
    if surplus(lowest) >= 0 or surplus(highest) <= 0:
        return np.full(len(probability), total / len(probability))
    return expit(odds + brentq(surplus, lowest, highest, xtol=1e-6))
