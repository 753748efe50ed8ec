"""Several models as one."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import scipy.optimize
from threadpoolctl import threadpool_limits

from downselect.base.arrays import best_first, fold
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.protocols import Model, Scores, State, nest, part

_REMEMBERED = 30_000


def _scored(
    members: Sequence[Model], key: int, state: State, pool: Pool, history: History, rows: np.ndarray
) -> tuple[list[Scores], dict[str, np.ndarray]]:
    """Each member's scores, worked out side by side, and their states as one."""

    def score(index: int) -> Scores:
        return members[index].score(fold(key, index), part(str(index), state), pool, history, rows)

    with threadpool_limits(1, "blas"), ThreadPoolExecutor(len(members)) as threads:
        scores = list(threads.map(score, range(len(members))))
    states = [nest(str(index), each.state) for index, each in enumerate(scores)]
    return scores, {name: array for each in states for name, array in each.items()}


@dataclass(frozen=True)
class Committee:
    """The mean of its members, with each one as a sample and their disagreement as the spread."""

    members: Sequence[Model]

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        scores, state = _scored(self.members, key, state, pool, history, rows)
        samples = np.array([each.mean for each in scores])
        return Scores(samples.mean(axis=0), samples.std(axis=0), samples, state)


@dataclass(frozen=True)
class Blend:
    """Weighs its members by how well each ranked graphs before they were evaluated.

    The weights solve non-negative least squares on those forecasts, within each batch, with older
    batches fading by `memory` and a pull of `pull` towards equal weights.
    """

    members: Sequence[Model]
    pull: float = 3.0
    memory: float = 0.997

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        scores, carried = _scored(self.members, key, state, pool, history, rows)
        record = _record(state, history, len(self.members))
        weights = self._weights(record, history)
        said = np.array([each.mean for each in scores], np.float32)
        mean = weights @ said
        spreads = [each.spread for each in scores if each.spread is not None]
        kept = best_first(mean, _REMEMBERED)
        carried |= nest("record", record) | {
            "rows": rows[kept],
            "said": said[:, kept],
            "weights": weights,
        }
        forecasts = {name: value for each in scores for name, value in each.forecasts.items()}
        return Scores(mean, np.mean(spreads, axis=0) if spreads else None, None, carried, forecasts)

    def _weights(self, record: State, history: History) -> np.ndarray:
        equal = np.full(len(self.members), 1 / len(self.members))
        _, at, known = np.intersect1d(record["rows"], history.rows, return_indices=True)
        table = np.vstack([record["said"][:, at], history.target[known]])
        # Only differences within one fit's forecasts count: the scale moves as results come in.
        for fit in np.unique(record["fit"][at]):
            same = record["fit"][at] == fit
            table[:, same] -= table[:, same].mean(axis=1, keepdims=True)
        table *= self.memory ** (len(record["rows"]) - at)
        forecasts = np.vstack([table[:-1].T, self.pull * np.eye(len(equal))])
        weights = scipy.optimize.nnls(forecasts, np.append(table[-1], self.pull * equal))[0]
        return weights / weights.sum() if weights.any() else equal


def _record(state: State, history: History, members: int) -> dict[str, np.ndarray]:
    """The last 2,000 forecasts of graphs that have since been evaluated."""
    record = part("record", state)
    if not record:
        return {"rows": np.zeros(0, int), "said": np.zeros((members, 0)), "fit": np.zeros(0, int)}
    new = np.isin(state["rows"], history.rows)
    more = state["rows"][new], state["said"][:, new], np.full(new.sum(), len(history))
    names = ("rows", "said", "fit")
    return {
        n: np.concatenate([record[n], m], axis=-1)[..., -2000:]
        for n, m in zip(names, more, strict=True)
    }
