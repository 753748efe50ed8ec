"""A model that learns from the arrays that evaluations return, and not just from one number."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import optax

from downselect.base import ranking
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.classifier import Classifier
from downselect.models.learner import Learner
from downselect.protocols import Scores, State, nest, part

_MODES, _MOST = 32, 3000
_LEARNER = Learner(structural=False, epochs=200)


def _loss(outputs: Any, labels: Any) -> Any:
    return optax.huber_loss(outputs, labels, delta=0.5).sum(axis=1) / 8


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
        taught = history.take(np.flatnonzero(history.ok)[-_MOST:])
        stored = {name: taught.stored(name) for name in self.fields}
        whole = np.flatnonzero(
            [all(a is not None for a in arrays) for arrays in zip(*stored.values(), strict=True)]
        )
        known = {
            name: np.array([arrays[i] for i in whole], float) for name, arrays in stored.items()
        }
        measured = self.metrics(known).get(history.subject or "") if len(whole) > 2 else None
        if measured is None:
            return Classifier(structural=False).score(key, state, pool, history, rows)
        taught = taught.take(whole)

        modes = _Modes(known, part("modes", state).get("axes"))
        outputs, weights = self.learner.fit(
            key, part("network", state), pool, taught, modes.labels, _loss
        )
        predicted = modes.fields(outputs(rows))
        mean = _on_scale(self.metrics(predicted)[history.subject or ""], measured, taught.target)
        state = nest("network", weights) | nest("modes", {"axes": modes.axes})
        return Scores(mean, state=state, forecasts=predicted)


class _Modes:
    """The principal components of several fields, each weighted to the same total variance."""

    def __init__(self, known: Mapping[str, np.ndarray], last: np.ndarray | None) -> None:
        self.means = {name: values.mean(axis=0) for name, values in known.items()}
        self.sizes = {
            name: np.sqrt(values.var(axis=0).sum()) or 1.0 for name, values in known.items()
        }
        table = np.hstack(
            [((v - self.means[n]) / self.sizes[n]).reshape(len(v), -1) for n, v in known.items()]
        )
        axes = np.linalg.svd(table, full_matrices=False)[2][:_MODES]
        self.axes = np.pad(axes, ((0, _MODES - len(axes)), (0, 0)))
        if last is not None and last.shape == self.axes.shape:
            # Turned to lie nearest the last modes, so that the warm network's outputs still fit.
            left, _, right = np.linalg.svd(last @ self.axes.T)
            self.axes = left @ right @ self.axes
        self.labels = table @ self.axes.T

    def fields(self, labels: np.ndarray) -> dict[str, np.ndarray]:
        ends = np.cumsum([mean.size for mean in self.means.values()])[:-1]
        pieces = np.split(labels @ self.axes.astype(np.float32), ends, axis=1)
        return {
            name: (piece.reshape(-1, *mean.shape) * self.sizes[name] + mean).astype(np.float32)
            for (name, mean), piece in zip(self.means.items(), pieces, strict=True)
        }


def _on_scale(values: np.ndarray, measured: np.ndarray, target: np.ndarray) -> np.ndarray:
    """`values` of a metric on the scale of the target, which rises or falls with `measured`."""
    order = np.argsort(measured)
    slope = np.sign(ranking.normal_scores(measured) @ target) / max(np.std(measured), 1e-12)
    beyond = values - np.clip(values, measured.min(), measured.max())
    return np.interp(values, measured[order], target[order]) + slope * beyond
