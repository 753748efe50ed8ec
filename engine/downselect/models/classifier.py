"""A graph network that classifies against several thresholds at once.

The paper's classifier asks one question: is this graph in the better half? This one asks six,
from "among the best 80% of the results?" to "among the best 6%?". That is ordinal regression by
binary classification (Li and Lin, 2007), with most of the effort spent near the top.
"""

import jax
import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import expit, ndtri

from downselect.base import ranking
from downselect.base.records import from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.learner import Learner, NetworkState
from downselect.protocols import Scores, State

THRESHOLDS = ndtri(1 - np.geomspace(0.8, 0.06, 6))  # on the target's scale of normal scores
STRICTEST = slice(3, 6)  # the thresholds that score a graph: the looser ones only teach
SOFTNESS = 0.25  # labels are soft, so that a near miss is not taught as a plain no
AUXILIARY_TARGETS = 12  # a fixed number, so that a new metric compiles nothing
AUXILIARY_WEIGHT = 0.1  # they help to learn what graphs share, and must not crowd out the goal
MIN_AUXILIARY_DIVISOR = 4  # so that a lone other metric gets only a quarter of that weight
OUTPUTS = len(THRESHOLDS) + AUXILIARY_TARGETS
CALIBRATION_RESULTS = 1000  # enough to fix a mean and a deviation
_MIN_DEVIATION = 1e-3  # of the logits: a network that has learned nothing is not magnified


class Classifier(Learner):
    """Scores a graph by how surely it passes the three strictest of six soft thresholds.

    It also learns the other metrics that were paid for, as auxiliary targets (Caruana, 1997).
    It takes the arguments of `Learner`.
    """

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        passed = expit((history.target[:, None] - THRESHOLDS) / SOFTNESS)
        labels = np.hstack([passed, _auxiliary_targets(history)])
        trained = self.fit(key, from_arrays(NetworkState, state), pool, history, labels, loss)

        # The logits get the mean and the deviation that the target has on the latest results.
        known = history.rows[-CALIBRATION_RESULTS:]
        target = history.target[-CALIBRATION_RESULTS:]
        logits = trained.outputs(np.concatenate([rows, known]))[:, STRICTEST].mean(axis=1)
        asked, fitted = np.split(logits, [len(rows)])
        slope = target.std() / max(fitted.std(), _MIN_DEVIATION)
        mean = target.mean() + slope * (asked - fitted.mean())
        return Scores(mean, state=to_arrays(trained.state))


def loss(outputs: jax.Array, labels: jax.Array) -> jax.Array:
    """The mean cross-entropy at the thresholds, plus AUXILIARY_WEIGHT times the mean squared
    error on those auxiliary targets that the graph has."""
    logits, predicted = jnp.split(outputs, [len(THRESHOLDS)], axis=1)
    passed, auxiliary = jnp.split(labels, [len(THRESHOLDS)], axis=1)
    cross_entropy = optax.sigmoid_binary_cross_entropy(logits, passed).mean(axis=1)
    given = jnp.isfinite(auxiliary).astype(jnp.float32)
    squared_errors = (given * (predicted - jnp.nan_to_num(auxiliary)) ** 2).sum(axis=1)
    divisor = jnp.maximum(given.sum(axis=1), MIN_AUXILIARY_DIVISOR)
    return cross_entropy + AUXILIARY_WEIGHT * squared_errors / divisor


def _auxiliary_targets(history: History) -> np.ndarray:
    """The normal scores of the first metrics that are neither goals nor free, or NaN."""
    targets = np.full((len(history), AUXILIARY_TARGETS), np.nan)
    names = [name for name in history.names if name not in (*history.goals, *history.known)]
    for column, name in enumerate(names[:AUXILIARY_TARGETS]):
        values = history.metric(name)
        given = np.isfinite(values)
        targets[given, column] = ranking.normal_scores(values[given])
    return targets
