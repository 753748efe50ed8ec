"""The paper's classifier (Sirico and Herber, IDETC 2023, arXiv 2303.09770)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from flax import nnx

from downselect.base import progress
from downselect.base.arrays import fold
from downselect.features.centrality import centralities
from downselect.features.encoder import arc_directions
from downselect.graphs.pool import Pool
from downselect.models import training
from downselect.models.network import Widths, neighbour_sums, node_sums
from downselect.models.packing import Inputs, Items, Shape, pack_shuffled
from downselect.models.training import Recipe, Setup, Weights

# The authors' settings.
HIDDEN = 64
BATCH = 32
RATE = 1e-3
DROPOUT = 0.5
CLASSES = 2
_ADAM = optax.scale_by_adam()

STAGE_EPOCHS = 50  # how often the weights are handed out, for learning curves
STACK_DEPTH = 128  # steps in one launch, over which the cost of launching is spread
TRAINING_SLACK = 2  # with room for two deviations more, nearly every batch has all 32 graphs
_SLOT_MULTIPLE = 16  # a whole number of the processor's vectors


class GraphConvNetwork(nnx.Module):
    """Three GraphConv layers, mean pooling, dropout and two classes.

    A layer gives W₁ xᵢ + W₂ Σⱼ xⱼ, summed over the neighbours j (Morris et al., 2019). No ReLU
    comes between the last layer and the mean, so the mean is taken first. That is the same
    function for half the arithmetic.
    """

    def __init__(self, widths: Widths, rngs: nnx.Rngs) -> None:
        def linear(inputs: int, outputs: int, parts: int) -> nnx.Linear:
            def start(key: jax.Array, shape: Any, dtype: Any = jnp.float32) -> jax.Array:
                return jax.random.uniform(key, shape, dtype, -1, 1) * inputs**-0.5  # as PyTorch's

            return nnx.Linear(
                parts * inputs, outputs, kernel_init=start, bias_init=start, rngs=rngs
            )

        # W₁ and W₂ are the two parts of one matrix.
        sizes = widths.nodes, HIDDEN, HIDDEN
        self.layers = nnx.List([linear(size, HIDDEN, parts=2) for size in sizes])
        self.dropout = nnx.Dropout(DROPOUT)
        self.head = linear(HIDDEN, CLASSES, parts=1)

    def __call__(self, graphs: jraph.GraphsTuple, rngs: nnx.Rngs | None) -> jax.Array:
        # In a directed pool, the edges that were added against the direction carry nothing.
        along = (graphs.edges >= 0).astype(jnp.float32) if graphs.edges.shape[1] else 1.0
        x = graphs.nodes
        for layer in self.layers[:2]:
            heard = neighbour_sums(graphs, x[graphs.senders] * along)
            x = jax.nn.relu(layer(jnp.hstack([x, heard])))
        # Over a whole graph, the neighbours' sums count each node once for each arc that leaves it.
        arcs = jnp.ones((len(graphs.senders), 1)) * along
        out_degree = jraph.segment_sum(arcs, graphs.senders, len(x))
        sums = jnp.hstack([node_sums(graphs, x), node_sums(graphs, x * out_degree)])
        pooled = self.layers[2](sums / jnp.maximum(graphs.n_node, 1)[:, None])
        return self.head(self.dropout(pooled, deterministic=rngs is None, rngs=rngs))


@dataclass(frozen=True)
class GraphConv:
    """Without `centralities` it sees the label alone, as in the talk's baseline experiment."""

    epochs: int = 600
    centralities: bool = True

    def fit(self, key: int, pool: Pool, rows: np.ndarray, labels: np.ndarray) -> Weights:
        """Train a new network on labels of 0 and 1."""
        *_, (_, weights) = self.stages(key, pool, rows, labels)
        return weights

    def stages(
        self, key: int, pool: Pool, rows: np.ndarray, labels: np.ndarray
    ) -> Iterator[tuple[int, Weights]]:
        """The epoch and the weights after every 50 epochs, and at the end."""
        setup = self.setup(pool, TRAINING_SLACK)
        trained, classes = training.start(setup.recipe, key), Items(labels.astype(np.int32))
        for first in progress.track(range(0, self.epochs, STAGE_EPOCHS), "Training"):
            epochs, stage_key = min(STAGE_EPOCHS, self.epochs - first), fold(key, first)
            random, count = np.random.default_rng(stage_key), epochs * len(rows)
            stacks = pack_shuffled(random, setup.inputs, rows, count, setup.shape, STACK_DEPTH)
            schedule = ((stack, RATE) for stack in stacks)
            trained = training.train(setup, trained, schedule, rows, classes, stage_key)
            yield first + epochs, trained.weights

    def logits(self, weights: Weights, pool: Pool, rows: np.ndarray) -> np.ndarray:
        """The log odds of class 1."""
        logits = training.apply(self.setup(pool), weights, rows).graphs
        return logits[:, 1] - logits[:, 0]

    def setup(self, pool: Pool, slack: float = 0) -> Setup:
        """A batch has room for 32 graphs of the mean size, and for `slack` deviations more."""
        layout = pool.layout
        nodes = pool.derive(centralities)["nodes"]
        if not self.centralities:
            nodes = nodes[:, :1]
        arcs = np.zeros((2 * layout.edge_starts[-1], 0), np.int8)
        if layout.directed.any():
            arcs = arc_directions(layout)
        widths = Widths(nodes.shape[1], arcs.shape[1], graphs=0, outputs=CLASSES)
        return Setup(
            Recipe(GraphConvNetwork, widths, _loss, _ADAM),
            Inputs(layout, nodes, arcs, graphs=np.zeros((len(pool), 0), np.int8)),
            Shape(
                _room(layout.node_counts, slack), _room(2 * layout.edge_counts, slack), BATCH + 1
            ),
        )


def _loss(outputs: Items, labels: Items) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(outputs.graphs, labels.graphs)


def _room(sizes: np.ndarray, slack: float) -> int:
    """The mean of a batch's total size, plus `slack` of its deviations, rounded up."""
    total = BATCH * sizes.mean() + slack * np.sqrt(BATCH) * sizes.std()
    return _SLOT_MULTIPLE * (int(total) // _SLOT_MULTIPLE + 1)
