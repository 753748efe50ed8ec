"""Fitting a graph network to the evaluated graphs, whatever it is to predict."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
import optax

from downselect.features.attributes import UNIT, quantised
from downselect.features.encoder import encoder_of
from downselect.features.structure import dense_features
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models import training
from downselect.models.network import Network, Widths
from downselect.models.optimizers import MUON
from downselect.models.packing import Inputs, Shape, Stack, pack_shuffled, padded
from downselect.models.training import Loss, Recipe, Setup, Weights

BATCH = 32  # graphs in a step
STACK_DEPTH = 50  # steps in one launch, over which the cost of launching is spread
WARM_UP = 0.1  # the share of a fit over which the rate rises; it then falls linearly to 0
FIRST_RATE = 0.05  # as a share of the peak, so that the first step is not wasted
_MIN_INPUTS = 8  # fewer inputs are not scaled up any further
_MIN_SIZE = 16  # all pools of small graphs share one compiled network


class NetworkState(NamedTuple):
    """Trained weights, and the digest of the encoder under which they make sense."""

    encoder: str
    weights: Mapping[str, np.ndarray]


class Trained(NamedTuple):
    """A network that has been fitted, and the pool that it can be asked about."""

    setup: Setup
    state: NetworkState

    def outputs(self, rows: np.ndarray) -> np.ndarray:
        return training.apply(self.setup, self.state.weights, rows)


@dataclass(frozen=True)
class Learner:
    """A network and how it is trained.

    Args:
        network: Makes a Flax module from `(widths, rngs)`. The module takes a padded
            `jraph.GraphsTuple` and `rngs` (None unless it is training), and gives
            `widths.outputs` numbers for each graph.
        structural: Whether it sees the diffusion features, or only attributes and totals.
        optimizer: Gives the direction of each step.
        steps, epochs: A fit ends at whichever comes first.
        rate: The peak learning rate.
        keep: A fit starts from keep · last weights + (1 − keep) · random weights. That learns
            faster than a fresh start, and generalises better than going on unchanged
            ("shrink and perturb": Ash and Adams, 2020).
    """

    network: Callable[..., Any] = Network
    structural: bool = True
    optimizer: optax.GradientTransformation = MUON
    steps: int = 300
    epochs: int = 60
    rate: float = 1e-2
    keep: float = 0.8

    def fit(
        self,
        key: int,
        last: NetworkState | None,
        pool: Pool,
        history: History,
        labels: np.ndarray,
        loss: Loss,
    ) -> Trained:
        """Learn `labels`, which has a row for each of `history.rows`."""
        setup = self.setup(pool, history, labels.shape[1], loss)
        encoder = encoder_of(pool).digest()
        weights, moments = jax.device_get(training.start(setup.recipe, key))
        if last and last.encoder == encoder and _shapes(last.weights) == _shapes(weights):
            weights = {
                name: self.keep * last.weights[name] + (1 - self.keep) * fresh
                for name, fresh in weights.items()
            }
        stacks = self._schedule(key, setup, history.rows)
        progress = training.Progress(weights, moments)
        progress = training.train(setup, progress, stacks, labels.astype(np.float32), key)
        return Trained(setup, NetworkState(encoder, progress.weights))

    def setup(self, pool: Pool, history: History, outputs: int, loss: Loss) -> Setup:
        """What to compile for this pool, and what the network sees of it."""
        encoder = encoder_of(pool)
        nodes, arcs, graphs = dense_features(pool)
        if not self.structural:
            nodes = nodes[:, : encoder.plain_node_inputs]
            graphs = graphs[:, : encoder.plain_graph_inputs]
        if history.covariates:
            graphs = np.column_stack([*map(quantised, history.covariates), graphs])
        scales = _scale(nodes), _scale(arcs), _scale(graphs)
        widths = Widths(
            nodes=padded(nodes.shape[1]),
            edges=padded(arcs.shape[1]),
            graphs=padded(graphs.shape[1]),
            outputs=outputs,
            size=2 ** int(np.log2(max(encoder.sizes.mean_nodes, _MIN_SIZE))),
        )
        return Setup(
            Recipe(self.network, widths, loss, self.optimizer),
            Inputs(pool.layout, nodes, arcs, graphs, scales),
            Shape.holding(BATCH, encoder.sizes),
        )

    def _schedule(
        self, key: int, setup: Setup, rows: np.ndarray
    ) -> Iterator[tuple[Stack, np.ndarray]]:
        """The stacks of one fit, each with the learning rates of its batches."""
        random = np.random.default_rng(key)
        count = min(self.steps * (setup.shape.graphs - 1), self.epochs * len(rows))
        stacks = list(pack_shuffled(random, setup.inputs, rows, count, setup.shape, STACK_DEPTH))
        total, done = sum(stack.used for stack in stacks), 0
        # Packing puts the largest graphs last, where the rate is lowest, so stacks are shuffled.
        for index in random.permutation(len(stacks)):
            stack = stacks[index]
            elapsed = (done + np.arange(len(stack.slots))) / total
            rising, falling = FIRST_RATE + elapsed / WARM_UP, (1 - elapsed) / (1 - WARM_UP)
            yield stack, self.rate * np.minimum(rising, falling).clip(0)
            done += stack.used


def _shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}


def _scale(inputs: np.ndarray) -> float:
    """The factor from int8 to floats. Initial weights shrink as 1 / √width, and that width counts
    the zeros of the padding, so the real inputs are raised to make up for them."""
    width = inputs.shape[1]
    return float(np.sqrt(max(padded(width) / max(width, _MIN_INPUTS), 1))) / UNIT
