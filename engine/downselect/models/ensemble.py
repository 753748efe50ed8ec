"""Graph networks that learn from everything that a simulator returns.

Each network classifies a graph against the `thresholds`. With the same states it also predicts the
`targets`: the other metrics, the arrays' modes, and the fields on nodes and edges. Those give
hundreds of labels for each result, and so teach the network how the designs behave.
"""

import dataclasses
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from downselect.base.records import from_arrays, to_arrays
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models import thresholds, training
from downselect.models.learner import Learner, NetworkState, Trained, resumes
from downselect.models.link import Link
from downselect.models.packing import ARCS_PER_NODE, Items
from downselect.models.targets import NUMBERS, Targets
from downselect.protocols import Scores, State

# The weights of the losses beside the thresholds', which has 1. Tuning chose them.
NUMBERS_WEIGHT = 1.5
MODES_WEIGHT = 5.0
LOCAL_WEIGHT = 4.0
MIN_NUMBERS = 2  # the numbers' mean loss divides by at least this, so a lone metric counts half
HUBER_DELTA = 0.5  # larger errors count linearly, so one wild result cannot steer a step
# Fields have too many labels to be learned by heart, so they repay old weights and longer fits.
FIELD_KEEP = 0.9
FIELD_EPOCHS = 200
MIN_FIELD_RATE = 0.005
# A goal that follows from fields on nodes or edges is predicted far better by way of those than
# by any other model, and from the first batch on.
LINK_CLAIM = 16.0
CHUNK_NODES = 200_000  # graphs are scored in pieces, so that their nodes' outputs fit in memory
_GOAL = len(thresholds.THRESHOLDS)  # a graph's first outputs; the targets' follow


class EnsembleState(NamedTuple):
    """The networks, and what their outputs mean."""

    network: NetworkState
    targets: Targets


@dataclasses.dataclass(frozen=True)
class Ensemble(Learner):
    """A deep ensemble (Lakshminarayanan et al., 2017), trained in one compiled program.

    Each member's score is a sample, and the samples' deviation is the spread. It takes the
    arguments of `Learner`, and these:

    Args:
        fields: Whether it learns the fields too, or only the metrics.
        linked: Whether it scores a graph by the `link` from its predicted summaries, as far as that
            is to be trusted. The rest of the score comes from the thresholds.
        field_network, field_steps: Take the places of `network` and `steps` once there are fields.
    """

    steps: int = 200
    members: int = 2
    batch: int = 16
    fields: bool = True
    linked: bool = True
    field_network: Callable[..., Any] | None = None
    field_steps: int = 300

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        last = from_arrays(EnsembleState, state)
        history = history if self.fields else dataclasses.replace(history, reader=None)
        targets, (labels, summaries) = Targets.fit(pool.layout, history, last and last.targets)
        passed = thresholds.labels(history.target)
        labels = labels._replace(graphs=np.hstack([passed, labels.graphs]))
        learner = self._for_fields() if targets.has_fields else self
        trained = learner.fit(key, last and last.network, pool, history, labels, loss)

        link = None
        if self.linked and summaries.shape[1] and history.ok.all():  # no summary shows a failure
            link = Link.fit(key, _with_covariates(summaries, history, history.rows), history.target)
        calibration = thresholds.Calibration.fit(history, lambda known: _logits(trained, known))

        def samples_of(chunk: np.ndarray) -> np.ndarray:
            outputs = trained.outputs(chunk)
            samples = calibration(outputs.graphs[..., :_GOAL]).T
            if link is None or not link.trust:
                return samples
            for member in range(self.members):
                predicted = targets.summaries(_of_targets(outputs, member), pool.layout, chunk)
                linked = link(_with_covariates(predicted, history, chunk))
                samples[member] += link.trust * (linked - samples[member])
            return samples

        nodes, arcs = pool.layout.node_counts[rows].sum(), 2 * pool.layout.edge_counts[rows].sum()
        chunks = max(nodes, arcs // ARCS_PER_NODE) // CHUNK_NODES + 1
        samples = np.hstack([samples_of(chunk) for chunk in np.array_split(rows, chunks)])
        state = to_arrays(EnsembleState(trained.state, targets))
        if self.members == 1:
            return Scores(samples[0], state=state)
        weight = 1 + LINK_CLAIM * link.reliance(len(targets.pooled)) if link else 1
        spread = samples.std(axis=0, ddof=1)
        return Scores(samples.mean(axis=0), spread, samples, state, weight=weight)

    def forecast(
        self, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> dict[str, np.ndarray]:
        """The fields that the members' mean outputs predict for `rows`."""
        last = from_arrays(EnsembleState, state)
        if last is None or not last.targets.has_fields:
            return {}
        widths = last.targets.widths
        widths = widths._replace(graphs=_GOAL + widths.graphs)
        setup = self._for_fields().setup(pool, history, widths, loss)
        if not resumes(last.network, pool, training.start(setup.recipe, 0).weights):
            return {}  # other settings or another release made the state, and no fit was due
        outputs = Trained(setup, last.network).outputs(rows)
        mean = jax.tree.map(lambda array: array.mean(axis=1, keepdims=True), outputs)
        return last.targets.forecasts(_of_targets(mean, 0), pool.layout, rows)

    def _for_fields(self) -> Learner:
        return dataclasses.replace(
            self,
            network=self.field_network or self.network,
            steps=self.field_steps,
            epochs=FIELD_EPOCHS,
            rate=max(self.rate, MIN_FIELD_RATE),
            keep=FIELD_KEEP,
        )


@dataclasses.dataclass(frozen=True)
class Classifier(Ensemble):
    """One network that gives outputs only for whole graphs, and is scored by the thresholds."""

    steps: int = 300
    members: int = 1
    batch: int = 32
    fields: bool = False
    linked: bool = False


def loss(outputs: Items, labels: Items) -> jax.Array:
    """The mean cross-entropy at the thresholds, plus weighted Huber losses on the targets.

    The numbers' loss is a mean over those that a graph has. The modes' is a sum, as their
    variances add up to 1. The nodes' and the arcs' are each a mean over the whole batch.
    """
    ends = [_GOAL, _GOAL + NUMBERS]
    logits, numbers, amplitudes = jnp.split(outputs.graphs, ends, axis=1)
    passed, true_numbers, true_amplitudes = jnp.split(labels.graphs, ends, axis=1)
    total = optax.sigmoid_binary_cross_entropy(logits, passed).mean(axis=1)

    errors, given = _errors(numbers, true_numbers)
    total += NUMBERS_WEIGHT * errors.sum(axis=1) / jnp.maximum(given.sum(axis=1), MIN_NUMBERS)
    total += MODES_WEIGHT * _errors(amplitudes, true_amplitudes)[0].sum(axis=1)
    for predicted, true in (outputs.nodes, labels.nodes), (outputs.arcs, labels.arcs):
        if true is not None:
            errors, given = _errors(predicted, true)
            total += LOCAL_WEIGHT * errors.sum() / jnp.maximum(given.sum(), 1)
    return total


def _errors(outputs: jax.Array, labels: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The Huber loss of each output, which is 0 where its label is NaN, and where it is not."""
    given = jnp.isfinite(labels)
    return given * optax.huber_loss(outputs, jnp.nan_to_num(labels), delta=HUBER_DELTA), given


def _logits(trained: Trained, rows: np.ndarray) -> np.ndarray:
    return trained.outputs(rows).graphs[..., :_GOAL]


def _of_targets(outputs: Items, member: int) -> Items:
    """One member's outputs, without those for the thresholds."""
    graphs, nodes, arcs = (array[:, member] for array in outputs)
    return Items(graphs[:, _GOAL:], nodes, arcs)


def _with_covariates(summaries: np.ndarray, history: History, rows: np.ndarray) -> np.ndarray:
    """A metric that costs nothing, such as a mass, enters the link exactly."""
    return np.column_stack([summaries, *(covariate[rows] for covariate in history.covariates)])
