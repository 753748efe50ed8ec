"""A model that learns from the arrays that evaluations return, and not just from one number."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from downselect.base import ranking
from downselect.base.records import Arrays, from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.array_fields import Modes
from downselect.models.ensemble import Classifier
from downselect.models.learner import Learner, NetworkState
from downselect.models.packing import Items
from downselect.protocols import Scores, State

MODES = 32  # enough for the peaks of a smooth profile, which its metrics depend on
MAX_RESULTS = 3000  # it learns from the latest so many, which bounds the cost of a fit
MIN_RESULTS = 3  # fewer have no modes worth learning
HUBER_DELTA = 0.5  # larger errors count linearly, so one wild field cannot steer a step
LOSS_SCALE = 1 / 8  # brings the gradients to about the size that the optimiser clips at
# Fields overfit more slowly than one number does, so they get more epochs.
_LEARNER = Learner(structural=False, epochs=200)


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
        tables = [values.reshape(len(values), -1) for values in known.values()]
        modes = Modes.fit(tables, MODES, last.axes if last else None)
        labels = Items(modes.amplitudes(tables))
        trained = self.learner.fit(key, last.network if last else None, pool, taught, labels, _loss)
        amplitudes = trained.outputs(rows).graphs.mean(axis=1)
        tables = modes.tables(amplitudes, [table.shape[1] for table in tables])
        predicted = {
            name: table.reshape(-1, *known[name].shape[1:])
            for name, table in zip(known, tables, strict=True)
        }
        values = self.metrics(predicted)[history.subject]
        mean = ranking.to_scores(values, metrics[history.subject], taught.target)
        state = to_arrays(SurrogateState(trained.state, modes.axes))
        return Scores(mean, state=state, forecasts=predicted)

    def _with_fields(self, history: History) -> tuple[History, Arrays]:
        """The latest results that have all the fields, with finite values, and those fields."""
        latest = history.take(np.flatnonzero(history.ok)[-MAX_RESULTS:])
        stored = {name: latest.stored(name) for name in self.fields}
        given = [list(map(_is_whole, arrays)) for arrays in stored.values()]
        whole = np.flatnonzero(np.all(given, axis=0))
        fields = {name: np.array([stored[name][i] for i in whole], float) for name in stored}
        return latest.take(whole), fields


def _is_whole(array: Any) -> bool:
    return array is not None and bool(np.isfinite(np.asarray(array, float)).all())


def _loss(outputs: Items, labels: Items) -> jax.Array:
    errors = optax.huber_loss(outputs.graphs, labels.graphs, delta=HUBER_DELTA)
    return LOSS_SCALE * errors.sum(axis=1)
