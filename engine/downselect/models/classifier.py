"""A graph network that classifies against several thresholds at once."""

from typing import Any

import jax.numpy as jnp
import numpy as np
import optax
from scipy.special import expit, ndtri

from downselect.base import ranking
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.learner import Learner
from downselect.protocols import Scores, State

# "Is it among the best 80% of what is known? ... the best 6%?", on the scale of normal scores.
CUTS = ndtri(1 - np.geomspace(0.8, 0.06, 6))
_SOFTNESS = 0.25
_ASIDES = 12
OUTPUTS = len(CUTS) + _ASIDES


def loss(outputs: Any, labels: Any) -> Any:
    """Cross-entropy at the thresholds, and a squared error on the other metrics that are there."""
    (logits, guesses), (passed, asides) = (jnp.split(a, [len(CUTS)], 1) for a in (outputs, labels))
    given = jnp.isfinite(asides).astype(jnp.float32)
    errors = (given * (guesses - jnp.nan_to_num(asides)) ** 2).sum(axis=1)
    aside = errors / jnp.maximum(given.sum(axis=1), 4)
    return optax.sigmoid_binary_cross_entropy(logits, passed).mean(axis=1) + 0.1 * aside


class Classifier(Learner):
    """Scores a graph by how surely it passes the three strictest of six soft thresholds.

    It also learns the other metrics that were paid for, which teach it what graphs have in common.
    It takes the arguments of `Learner`.
    """

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        passed = expit((history.target[:, None] - CUTS) / _SOFTNESS)
        labels = np.hstack([passed, _asides(history)])
        outputs, state = self.fit(key, state, pool, history, labels, loss)
        # The logits are put on the target's scale by those of the latest known graphs.
        known, target = history.rows[-1000:], history.target[-1000:]
        logits = outputs(np.concatenate([rows, known]))[:, 3 : len(CUTS)].mean(axis=1)
        asked, fitted = np.split(logits, [len(rows)])
        slope = target.std() / max(fitted.std(), 1e-3)
        return Scores(target.mean() + slope * (asked - fitted.mean()), state=state)


def _asides(history: History) -> np.ndarray:
    """The normal scores of the first other metrics, NaN where there are none."""
    asides = np.full((len(history), _ASIDES), np.nan)
    others = [name for name in history.names if name not in (*history.goals, *history.known)]
    for column, values in zip(asides.T, map(history.metric, others), strict=False):
        given = np.isfinite(values)
        column[given] = ranking.normal_scores(values[given])
    return asides
