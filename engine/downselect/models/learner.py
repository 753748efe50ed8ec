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
from downselect.models.packing import Inputs, Items, Shape, Stack, pack_shuffled, padded
from downselect.models.training import Loss, Recipe, Setup, Weights

STACK_DEPTH = 50  # steps in one launch, over which the cost of launching is spread
WARM_UP = 0.1  # the share of a fit over which the rate rises; it then falls linearly to 0
FIRST_RATE = 0.05  # as a share of the peak, so that the first step is not wasted
MAX_GRADIENT = 1.0  # one odd batch cannot undo a warm start
WEIGHT_DECAY = 0.1  # strong, as there are only hundreds of results
_MIN_INPUTS = 8  # fewer inputs are not scaled up any further
_MIN_SIZE = 16  # all pools of small graphs share one compiled network

# Adam with decoupled weight decay (Loshchilov and Hutter, 2019).
_ADAMW = optax.chain(
    optax.clip_by_global_norm(MAX_GRADIENT),
    optax.scale_by_adam(),
    optax.add_decayed_weights(WEIGHT_DECAY),
)


class NetworkState(NamedTuple):
    """Trained weights, and the digest of the encoder under which they make sense."""

    encoder: str
    weights: Mapping[str, np.ndarray]


class Trained(NamedTuple):
    """A network that has been fitted, and the pool that it can be asked about."""

    setup: Setup
    state: NetworkState

    def outputs(self, rows: np.ndarray) -> Items:
        """By graph, node or arc, then by member, and then by output."""
        return training.apply(self.setup, self.state.weights, rows)


@dataclass(frozen=True)
class Learner:
    """A network and how it is trained.

    Args:
        network: Makes a Flax module from `(widths, rngs)`. The module takes a padded
            `jraph.GraphsTuple` and `rngs` (None unless it is training), and gives
            `widths.outputs` numbers for each graph.
        structural: Whether it sees the diffusion features, or only attributes and totals.
        steps, epochs: A fit ends at whichever comes first.
        rate: The peak learning rate.
        keep: A fit starts from keep · last weights + (1 − keep) · random weights. That learns
            faster than a fresh start, and generalises better than going on unchanged
            ("shrink and perturb": Ash and Adams, 2020).
        batch: The graphs in a step.
        members: How many networks are trained side by side, from different random weights.
    """

    network: Callable[..., Any] = Network
    structural: bool = True
    steps: int = 300
    epochs: int = 100
    rate: float = 1e-2
    keep: float = 0.8
    batch: int = 32
    members: int = 1

    def fit(
        self,
        key: int,
        last: NetworkState | None,
        pool: Pool,
        history: History,
        labels: Items,
        loss: Loss,
    ) -> Trained:
        """Learn the `labels` of `history.rows`, and of their nodes and arcs if those have any."""
        labels = jax.tree.map(lambda array: array.astype(np.float32), labels)
        setup = self.setup(pool, history, jax.tree.map(lambda array: array.shape[1], labels), loss)
        weights, moments = training.start(setup.recipe, key)
        if self._hides_columns:
            weights = _as_if_narrow(weights, setup.recipe.widths, self._seen(pool, history))
        if last and resumes(last, pool, weights):
            weights = {
                name: self.keep * last.weights[name] + (1 - self.keep) * fresh
                for name, fresh in weights.items()
            }
        stacks = self._schedule(key, setup, history.rows)
        progress = training.Progress(weights, moments)
        progress = training.train(setup, progress, stacks, history.rows, labels, key)
        return Trained(setup, NetworkState(encoder_of(pool).digest(), progress.weights))

    def setup(self, pool: Pool, history: History, outputs: Items, loss: Loss) -> Setup:
        """What to compile for this pool and so many outputs, and what the network sees."""
        encoder = encoder_of(pool)
        nodes, arcs, graphs = dense_features(pool)
        if history.covariates:
            graphs = np.column_stack([*map(quantised, history.covariates), graphs])
        seen_nodes, seen_arcs, seen_graphs = self._seen(pool, history)
        if not self._hides_columns:
            nodes, graphs = nodes[:, :seen_nodes], graphs[:, :seen_graphs]
        scales = _scales(nodes, seen_nodes), _scales(arcs, seen_arcs), _scales(graphs, seen_graphs)
        widths = Widths(
            nodes=padded(nodes.shape[1]),
            edges=padded(arcs.shape[1]),
            graphs=padded(graphs.shape[1]),
            outputs=outputs.graphs,
            size=2 ** int(np.log2(max(encoder.sizes.mean_nodes, _MIN_SIZE))),
            node_outputs=outputs.nodes or 0,
            edge_outputs=outputs.arcs or 0,
        )
        return Setup(
            Recipe(self.network, widths, loss, _ADAMW, self.members),
            Inputs(pool.layout, nodes, arcs, graphs, scales),
            Shape.holding(self.batch, encoder.sizes),
        )

    @property
    def _hides_columns(self) -> bool:
        """Whether it takes the structural inputs too, with a factor of 0. It then has the shapes
        of a structural learner, and the two share their compiled programs."""
        return self.network is Network and not self.structural

    def _seen(self, pool: Pool, history: History) -> tuple[int, int, int]:
        """How many inputs of a node, an arc and a graph it sees. The structural ones come last."""
        nodes, arcs, graphs = (inputs.shape[1] for inputs in dense_features(pool))
        if not self.structural:
            encoder = encoder_of(pool)
            nodes, graphs = encoder.plain_node_inputs, encoder.plain_graph_inputs
        return nodes, arcs, len(history.covariates) + graphs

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


def resumes(last: NetworkState, pool: Pool, fresh: Weights) -> bool:
    """Whether the `last` weights make sense for this pool, in a network that has `fresh` ones."""
    return last.encoder == encoder_of(pool).digest() and _shapes(last.weights) == _shapes(fresh)


def _shapes(weights: Weights) -> dict[str, tuple[int, ...]]:
    return {name: array.shape for name, array in weights.items()}


def _scales(inputs: np.ndarray, seen: int) -> np.ndarray:
    """The factors from int8 to floats, which are 0 after the first `seen` columns.

    Initial weights shrink as 1 / √width, and that width counts the zeros of the padding, so the
    real inputs are raised to make up for them.
    """
    scales = np.zeros((1, padded(inputs.shape[1])), np.float32)
    scales[:, :seen] = np.sqrt(max(padded(seen) / max(seen, _MIN_INPUTS), 1)) / UNIT
    return scales


def _as_if_narrow(weights: Weights, widths: Widths, seen: tuple[int, int, int]) -> Weights:
    """A `Network`'s initial weights, as large as if it had no inputs but those that it sees."""
    nodes, _, graphs = (max(padded(width), 1) for width in seen)
    factors = {"embed_nodes": widths.nodes / nodes, "embed_graphs": widths.graphs / graphs}
    return {name: array * factors.get(name, 1) ** 0.5 for name, array in weights.items()}
