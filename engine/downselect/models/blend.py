"""Several models as one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from downselect.base.arrays import fold
from downselect.base.records import Arrays, from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.stacking import Predictions, Record
from downselect.protocols import Forecaster, Model, Scores, State


class MemberStates(NamedTuple):
    members: tuple[State, ...]


class BlendState(NamedTuple):
    """The members' states and weights, their `latest` predictions, and those already `tested`."""

    members: State
    weights: np.ndarray
    latest: Predictions
    tested: Predictions


@dataclass(frozen=True)
class Blend:
    """Different kinds of model, weighted by how well each has predicted; see `models.stacking`.

    If any member gives a spread, the blend's is that of the mixture, √Σ wᵢ (σᵢ² + (μᵢ − μ)²),
    scaled to the errors that it has made. A member with none counts with the others' mean. Their
    forecasts are passed on.

    Args:
        pull: How strongly the weights are drawn towards the members' claims. The default keeps the
            first few batches from silencing a member.
        memory: How much a result counts beside the one after it. The default halves in 230.
    """

    members: Sequence[Model]
    pull: float = 2.0
    memory: float = 0.997

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        last, none = from_arrays(BlendState, state), Predictions.none(len(self.members))
        if last is None or len(last.latest.means) != len(self.members):
            last = BlendState({}, np.zeros(0), none, none)
        scores, members = _score_each(self.members, key, last.members, pool, history, rows)
        tested = last.tested.with_tested(last.latest, history)
        record = Record.of(tested, history, self.memory)
        weights = record.weights(np.array([each.weight for each in scores]), self.pull)

        means = np.array([each.mean for each in scores], np.float32)
        mean = weights @ means
        given = [each.spread for each in scores if each.spread is not None]
        usual = np.mean(given, axis=0) if given else np.zeros(len(rows))
        spreads = np.array([usual if each.spread is None else each.spread for each in scores])
        spread = np.sqrt(weights @ (spreads**2 + (means - mean) ** 2)).astype(np.float32)
        latest = Predictions(rows, means, spread, np.full(len(rows), len(history), np.int32))
        return Scores(
            mean=mean,
            spread=record.spread_factor(weights) * spread if given else None,
            state=to_arrays(BlendState(members, weights, latest.best(mean), tested)),
            forecasts={name: value for each in scores for name, value in each.forecasts.items()},
        )

    def forecast(self, state: State, pool: Pool, history: History, rows: np.ndarray) -> Arrays:
        """Each field as the most trusted member that forecasts it does."""
        last = from_arrays(BlendState, state)
        states = last and from_arrays(MemberStates, last.members)
        forecasts = dict[str, np.ndarray]()
        if last and states and len(states.members) == len(self.members):
            for index in np.argsort(last.weights):
                if isinstance(member := self.members[index], Forecaster):
                    forecasts |= member.forecast(states.members[index], pool, history, rows)
        return forecasts


@dataclass(frozen=True)
class Committee:
    """Models that differ only by chance, as a deep ensemble (Lakshminarayanan et al., 2017).

    Each member's mean is one sample, and the samples' deviation is the spread.
    """

    members: Sequence[Model]

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        scores, state = _score_each(self.members, key, state, pool, history, rows)
        samples = np.array([each.mean for each in scores])
        return Scores(samples.mean(axis=0), samples.std(axis=0), samples, state)


def _score_each(
    members: Sequence[Model], key: int, state: State, pool: Pool, history: History, rows: np.ndarray
) -> tuple[list[Scores], State]:
    """Each member's scores, worked out in a thread of its own, and their states as one."""
    last = from_arrays(MemberStates, state)
    if last is None or len(last.members) != len(members):
        last = MemberStates(tuple({} for _ in members))

    def score(index: int) -> Scores:
        return members[index].score(fold(key, index), last.members[index], pool, history, rows)

    # The members already fill the cores, so more threads inside BLAS would only contend.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(members)) as threads:
        scores = list(threads.map(score, range(len(members))))
    return scores, to_arrays(MemberStates(tuple(each.state for each in scores)))
