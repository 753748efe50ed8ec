"""Several models as one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from downselect.base.arrays import fold
from downselect.base.records import from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models import stacking
from downselect.models.stacking import Predictions
from downselect.protocols import Model, Scores, State


class EnsembleState(NamedTuple):
    members: tuple[State, ...]


class BlendState(NamedTuple):
    """The members' states, their `latest` predictions, and earlier ones that have been `tested`."""

    members: State
    latest: Predictions
    tested: Predictions


@dataclass(frozen=True)
class Blend:
    """Different kinds of model, weighted by how well each has predicted; see `models.stacking`.

    The spread is the mean of the members' spreads, among those that give one. Their forecasts are
    passed on.

    Args:
        pull: How strongly the weights are drawn towards equal ones. The default keeps the first
            few batches from silencing a member.
        memory: How much a result counts beside the one after it. The default halves in 230.
    """

    members: Sequence[Model]
    pull: float = 3.0
    memory: float = 0.997

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        last, none = from_arrays(BlendState, state), Predictions.none(len(self.members))
        if last is None or len(last.latest.means) != len(self.members):
            last = BlendState({}, none, none)
        scores, members = _score_each(self.members, key, last.members, pool, history, rows)
        tested = last.tested.with_tested(last.latest, history)
        means = np.array([each.mean for each in scores], np.float32)
        mean = stacking.weights(tested, history, self.pull, self.memory) @ means
        latest = Predictions.best_of(rows, means, mean, len(history))
        spreads = [each.spread for each in scores if each.spread is not None]
        return Scores(
            mean=mean,
            spread=np.mean(spreads, axis=0) if spreads else None,
            state=to_arrays(BlendState(members, latest, tested)),
            forecasts={name: value for each in scores for name, value in each.forecasts.items()},
        )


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
    last = from_arrays(EnsembleState, state)
    if last is None or len(last.members) != len(members):
        last = EnsembleState(tuple({} for _ in members))

    def score(index: int) -> Scores:
        return members[index].score(fold(key, index), last.members[index], pool, history, rows)

    # The members already fill the cores, so more threads inside BLAS would only contend.
    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(members)) as threads:
        scores = list(threads.map(score, range(len(members))))
    return scores, to_arrays(EnsembleState(tuple(each.state for each in scores)))
