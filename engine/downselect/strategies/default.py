"""The default strategy: evaluate the graphs likeliest to belong to the top k.

docs/method.md gives the maths of each step.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from downselect.base.arrays import best_first, digest, fold
from downselect.base.records import Arrays, from_arrays, to_arrays
from downselect.evaluation import FULL_FIDELITY
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.blend import Blend
from downselect.models.ensemble import Ensemble
from downselect.models.gaussian import GaussianProcess
from downselect.models.network import DeepNetwork
from downselect.models.training import device
from downselect.protocols import EXPECTED, Forecaster, Model, Outlook, Proposal, Recall, State
from downselect.strategies import fitting, pairing, priors, recall, repeating, screening
from downselect.strategies.acquisition import Acquired, Acquisition, TopKProbability
from downselect.strategies.allocation import Allocator, Batch
from downselect.strategies.calibration import predicted_values
from downselect.strategies.exploring import with_explorers
from downselect.strategies.fitting import Fits
from downselect.strategies.pareto import FrontProbability
from downselect.strategies.recall import Choices

MIN_RESULTS = 8  # with fewer, a model ranks no better than chance


def default_model() -> Blend:
    """Each member is the best on some kind of pool; docs/benchmarks.md has the ablations."""
    # With hundreds of inputs, a network learns its results by heart unless it learns slowly.
    structural = Ensemble(linked=False, rate=0.0025)
    plain = Ensemble(structural=False, keep=0.0, field_network=DeepNetwork, field_steps=600)
    return Blend([GaussianProcess(), structural, plain])


class LikeliestState(NamedTuple):
    """What the strategy remembers between rounds.

    Attributes:
        priors: A row of predictions for each prior study, and a column for each graph.
        choices: The graphs that were not chosen at random, against which the models are checked.
        began_at_random: Whether the search had a random batch of its own.
        window: A digest of the ids of an open study's pool, for which the scores were made.
    """

    fits: Fits
    priors: np.ndarray
    choices: Choices
    began_at_random: bool
    window: str


@dataclass(frozen=True)
class Likeliest:
    """Learns each metric, and whether designs work, and picks by the chance of being in the top k.

    Args:
        model: It is fitted once for each goal, each limited metric, and success.
        acquisition: From the posteriors to the batch. By default `TopKProbability` for one goal,
            and `FrontProbability` for several.
        explores: Whether part of each batch goes to graphs that may be underrated; see `exploring`.
    """

    model: Model = field(default_factory=default_model)
    name: str = "default"
    acquisition: Acquisition | None = None
    explores: bool = True

    def propose(self, key: int, state: State, pool: Pool, history: History, count: int) -> Proposal:
        if not len(history.unevaluated) and not history.repeats:
            outlook = Outlook(history.unevaluated, recall=Recall(1.0, 1.0, 1.0))
            return Proposal(history.free, state, outlook=outlook)
        if not len(history.costs):  # as in a history that was made by hand
            history = replace(history, costs=np.ones(len(pool)))
        last = self._resumed(key, state, pool, history)
        history = priors.with_covariates(history, last.priors)
        learned, screens = screening.subjects_with_screened(key, pool, history)
        if max(map(len, [history, *learned.values()])) < MIN_RESULTS or not history.ok.any():
            return _first_batch(key, last, history, count)
        guesses = repeating.guesses(key, pool, history, learned) if history.repeats else {}
        if not len(history.unevaluated):  # only repeats are left
            again = repeating.repeats(key, history, guesses, np.zeros(0), count)
            return Proposal(again, state, outlook=Outlook(history.unevaluated, guesses=guesses))

        fits, forecasts = fitting.refitted(
            self.model, key, last.fits, pool, history, learned, count
        )
        posteriors = {
            name: screening.measured(
                fits.posterior(name, results, len(pool)), screens.get(name, {})
            )
            for name, results in learned.items()
        }
        acquired = self._acquisition(history)(key, history, posteriors, count)
        goals = [name for name in history.goals if name in posteriors]
        family_chance = self._family_chance(last) if goals else 0.0
        found = recall.estimate(history, posteriors, last.choices, family_chance)
        outlook = _outlook(history, acquired, found)._replace(guesses=guesses)
        allocator = Allocator.of(history, posteriors, screens, acquired)
        batch, explorers = self._batch(key, allocator, acquired, guesses, found.apparent, count)

        said = forecasts.of(batch.rows)
        predicted = np.full(len(batch.rows), np.nan)
        if goals:
            predicted = predicted_values(posteriors[goals[0]], batch.rows)
            said[EXPECTED] = ndtr(posteriors[goals[0]].mean[batch.rows])
            if isinstance(self.model, Forecaster) and len(batch.rows):
                model_state = fits.of(goals[0], len(pool)).model
                said = {**self.model.forecast(model_state, pool, history, batch.rows), **said}
        fits = fits.focused(history, acquired.priority, len(pool), count)
        choices = Choices(batch.rows, predicted, np.isin(batch.rows, explorers))
        return Proposal(
            rows=batch.rows,
            state=to_arrays(last._replace(fits=fits, choices=last.choices.followed_by(choices))),
            diagnostics={"device": device(), **screening.diagnostics(screens)},
            forecasts=said,
            outlook=outlook,
            fidelities=batch.fidelities.tolist(),
        )

    def _batch(
        self,
        key: int,
        allocator: Allocator,
        acquired: Acquired,
        guesses: Arrays,
        found: float,
        count: int,
    ) -> tuple[Batch, np.ndarray]:
        """The acquisition's graphs, or those that yield the most for their cost. Explorers, and
        then repeats, take the places of the last of them. The explorers, whose share depends on
        the recall that seems `found`, are also given apart."""
        history, rows = allocator.history, acquired.rows
        if not count:
            return Batch.at(FULL_FIDELITY, rows), rows[:0]
        if history.cheaper or np.ptp(history.costs):
            rows = allocator.best_rows(count)
        promising = rows
        if self.explores:
            rows = with_explorers(fold(key, "explore"), history, allocator.posteriors, rows, found)
        again = rows[:0]
        if history.repeats:
            probability = allocator.probability[rows[:count]]
            again = repeating.repeats(key, history, guesses, probability, count)
            rows = rows[: max(len(rows), count) - len(again)]
        batch = pairing.pairs_due(history, allocator.probability)
        batch = batch.followed_by(Batch.at(FULL_FIDELITY, again))
        return batch.followed_by(allocator.at_best_levels(rows)), np.setdiff1d(rows, promising)

    def _resumed(self, key: int, state: State, pool: Pool, history: History) -> LikeliestState:
        """The last round's state, without whatever no longer holds."""
        last = from_arrays(LikeliestState, state)
        window = digest(pool.ids.tolist()) if history.is_open else ""
        if last is None or last.priors.shape[1] > len(pool):
            last = LikeliestState(Fits.blank(), np.zeros((0, 0)), Choices.none(), False, window)
        if not history.still_holds(last.fits.results):
            last = last._replace(fits=Fits.blank())  # those weights have learned a wrong value
        if last.window != window:
            last = last._replace(fits=last.fits.unscored(), priors=np.zeros((0, 0)), window=window)
        if last.priors.shape != (len(history.priors), len(pool)):
            last = last._replace(priors=priors.predictions(self.model, key, pool, history))
        return last

    def _family_chance(self, state: LikeliestState) -> float:
        """Of an overlooked family. Only explorers lower it, so without them it is left out."""
        if not self.explores:
            return 0.0
        return recall.FAMILY_CHANCE if state.began_at_random else recall.FAMILY_CHANCE_UNSAMPLED

    def _acquisition(self, history: History) -> Acquisition:
        if self.acquisition is not None:
            return self.acquisition
        return TopKProbability() if len(history.goals) == 1 else FrontProbability()


def default() -> Likeliest:
    return Likeliest()


def _first_batch(key: int, state: LikeliestState, history: History, count: int) -> Proposal:
    """Random graphs. With priors, half are their favourites, which is all a wrong one can waste."""
    batch = pairing.first_batch(key, history, count)
    if len(state.priors) and len(batch.rows) == count > 0:
        level = batch.fidelities[0]
        free = history.cheaper.get(level, history).free
        favourites = free[best_first(state.priors.mean(axis=0)[free], count // 2)]
        batch = Batch(*(each[:count] for each in Batch.at(level, favourites).followed_by(batch)))
    if history.repeats and not len(history.free):  # a pool so small that no model is needed
        batch = Batch.at(FULL_FIDELITY, repeating.repeats(key, history, {}, np.zeros(0), count))
    state = state._replace(began_at_random=True)
    candidates = len(history) + len(history.unevaluated)
    probability = np.full(len(history.unevaluated), min(history.top_k / candidates, 1))
    by_chance = Recall(len(history) / candidates, 0.0, 1.0)
    outlook = Outlook(history.unevaluated, probability, by_chance)
    return Proposal(
        batch.rows, to_arrays(state), outlook=outlook, fidelities=batch.fidelities.tolist()
    )


def _outlook(history: History, acquired: Acquired, found: recall.Estimate) -> Outlook:
    """The recall, and the unevaluated graphs by probability, or by priority where that ties."""
    missing = recall.places_of(history) * (1 - found.recall.estimate)
    probability = recall.adding_to(acquired.probability, missing).astype(np.float32)
    order = np.lexsort([-acquired.priority, -probability])
    rows = history.unevaluated[order].astype(np.int32)
    return Outlook(rows, probability[order], found.recall, needed=found.needed)
