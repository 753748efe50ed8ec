"""A model that learns from the arrays that evaluations return, and not just from one number."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import jax
import numpy as np
import optax

from downselect.base import ranking
from downselect.base.records import Arrays, from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.classifier import Classifier
from downselect.models.learner import Learner, NetworkState
from downselect.models.optimizers import ADAMW
from downselect.protocols import Scores, State

MODES = 32  # enough for the peaks of a smooth profile, which its metrics depend on
MAX_RESULTS = 3000  # it learns from the latest so many, which bounds the cost of a fit
MIN_RESULTS = 3  # fewer have no modes worth learning
HUBER_DELTA = 0.5  # larger errors count linearly, so one wild field cannot steer a step
LOSS_SCALE = 1 / 8  # brings the gradients to about the size that the optimiser clips at
# Fields overfit more slowly than one number does, so they get more epochs.
_LEARNER = Learner(structural=False, optimizer=ADAMW, epochs=200)


class SurrogateState(NamedTuple):
    """The network, and the modes whose amplitudes its outputs are."""

    network: NetworkState
    axes: np.ndarray


@dataclass(frozen=True)
class FieldSurrogate:
    """Predicts a design's fields, and scores it by the metrics that those fields would give.

    A graph network learns the fields' 32 main modes. The predicted fields are stored with each
    proposed graph, so the report maps their PMSE. A target that the fields do not give, such as
    whether a design works, is left to a plain classifier.

    Args:
        fields: The names of arrays that `evaluate` returns, each of one shape.
        metrics: From those arrays, with a leading axis of designs, to an array for each metric.
    """

    fields: Sequence[str]
    metrics: Callable[[Mapping[str, np.ndarray]], Mapping[str, np.ndarray]]
    learner: Learner = _LEARNER

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        taught, known = self._with_fields(history)
        metrics = self.metrics(known) if len(taught) >= MIN_RESULTS else {}
        if history.subject is None or history.subject not in metrics:
            return Classifier(structural=False).score(key, state, pool, history, rows)

        last = from_arrays(SurrogateState, state)
        modes = _Modes(known, last.axes if last else None)
        network = last.network if last else None
        trained = self.learner.fit(key, network, pool, taught, modes.amplitudes, _loss)
        predicted = modes.fields(trained.outputs(rows))
        values = self.metrics(predicted)[history.subject]
        mean = ranking.to_scores(values, metrics[history.subject], taught.target)
        state = to_arrays(SurrogateState(trained.state, modes.axes))
        return Scores(mean, state=state, forecasts=predicted)

    def _with_fields(self, history: History) -> tuple[History, Arrays]:
        """The latest results that have all the fields, and those fields."""
        latest = history.take(np.flatnonzero(history.ok)[-MAX_RESULTS:])
        stored = {name: latest.stored(name) for name in self.fields}
        given = [[array is not None for array in arrays] for arrays in stored.values()]
        whole = np.flatnonzero(np.all(given, axis=0))
        fields = {name: np.array([stored[name][i] for i in whole], float) for name in stored}
        return latest.take(whole), fields


def _loss(outputs: jax.Array, labels: jax.Array) -> jax.Array:
    return LOSS_SCALE * optax.huber_loss(outputs, labels, delta=HUBER_DELTA).sum(axis=1)


class _Modes:
    """The principal components of several fields, each scaled to the same total variance."""

    def __init__(self, known: Arrays, last_axes: np.ndarray | None) -> None:
        self.means, self.sizes, columns = {}, {}, []
        for name, values in known.items():
            self.means[name] = values.mean(axis=0)
            self.sizes[name] = np.sqrt(values.var(axis=0).sum()) or 1.0
            standard = (values - self.means[name]) / self.sizes[name]
            columns.append(standard.reshape(len(values), -1))
        table = np.hstack(columns)
        axes = np.linalg.svd(table, full_matrices=False).Vh[:MODES]
        self.axes = np.pad(axes, ((0, MODES - len(axes)), (0, 0)))
        if last_axes is not None and last_axes.shape == self.axes.shape:
            # The rotation that lies nearest the last modes, so that the warm network's outputs
            # still fit: the orthogonal Procrustes problem (Schönemann, 1966).
            left, _, right = np.linalg.svd(last_axes @ self.axes.T)
            self.axes = left @ right @ self.axes
        self.amplitudes = table @ self.axes.T

    def fields(self, amplitudes: np.ndarray) -> dict[str, np.ndarray]:
        """The fields, by name, that have these amplitudes."""
        table = amplitudes @ self.axes.astype(np.float32)
        fields, start = {}, 0
        for name, mean in self.means.items():
            standard = table[:, start : start + mean.size].reshape(-1, *mean.shape)
            fields[name] = (standard * self.sizes[name] + mean).astype(np.float32)
            start += mean.size
        return fields
