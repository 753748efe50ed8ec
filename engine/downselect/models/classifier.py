"""A graph network that classifies against several thresholds at once."""

from typing import Any

import numpy as np
import optax
from scipy.special import expit, ndtri

from downselect.history import History
from downselect.models.learner import Learner
from downselect.pool import Pool
from downselect.protocols import Scores, State

# "Is it among the best 80% of what is known? ... the best 6%?", on the scale of normal scores.
CUTS = ndtri(1 - np.geomspace(0.8, 0.06, 6))
_SOFTNESS = 0.3


def loss(logits: Any, labels: Any) -> Any:
    return optax.sigmoid_binary_cross_entropy(logits, labels).mean(axis=1)


class Classifier(Learner):
    """Scores a graph by how surely it passes the three strictest of six soft thresholds.

    It takes the arguments of `Learner`.
    """

    def score(self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray) -> Scores:
        labels = expit((history.target[:, None] - CUTS) / _SOFTNESS)
        outputs, state = self.fit(key, state, pool, history, labels, loss)
        # The logits are put on the target's scale by those of the latest known graphs.
        known, target = history.rows[-1000:], history.target[-1000:]
        logits = outputs(np.concatenate([rows, known]))[:, 3:].mean(axis=1)
        asked, fitted = np.split(logits, [len(rows)])
        slope = target.std() / max(fitted.std(), 1e-3)
        return Scores(target.mean() + slope * (asked - fitted.mean()), state=state)
