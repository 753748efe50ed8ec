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
from downselect.features.links import links
from downselect.graphs.pool import Pool
from downselect.models import training
from downselect.models.network import Widths, neighbour_sums, node_sums
from downselect.models.packing import Shape, Stack, pack, padded

HIDDEN, BATCH, RATE = 64, 32, 1e-3
_DEPTH, _STAGE = 128, 50


class GraphConvNetwork(nnx.Module):
    """Three GraphConv layers (own weight plus summed neighbours), mean pooling, and two classes.

    No ReLU comes between the last layer and the mean, so the mean is taken first: the same
    function for half the arithmetic.
    """

    def __init__(self, widths: Widths, rngs: nnx.Rngs) -> None:
        def linear(inputs: int, outputs: int, parts: int) -> nnx.Linear:
            def start(key: jax.Array, shape: Any, dtype: Any = jnp.float32) -> jax.Array:
                return jax.random.uniform(key, shape, dtype, -1, 1) * inputs**-0.5  # as PyTorch's

            return nnx.Linear(
                parts * inputs, outputs, kernel_init=start, bias_init=start, rngs=rngs
            )

        self.layers = nnx.List([linear(n, HIDDEN, 2) for n in (widths.nodes, HIDDEN, HIDDEN)])
        self.dropout = nnx.Dropout(0.5)
        self.head = linear(HIDDEN, 2, 1)

    def __call__(self, graphs: jraph.GraphsTuple, rngs: nnx.Rngs | None) -> jax.Array:
        # In a directed pool, the edges that were added against the direction carry nothing.
        along = (graphs.edges >= 0).astype(jnp.float32) if graphs.edges.shape[1] else 1.0
        x = graphs.nodes
        for layer in self.layers[:2]:
            heard = neighbour_sums(graphs, x[graphs.senders] * along)
            x = jax.nn.relu(layer(jnp.hstack([x, heard])))
        told = jraph.segment_sum(jnp.ones((len(graphs.senders), 1)) * along, graphs.senders, len(x))
        sums = jnp.hstack([node_sums(graphs, x), node_sums(graphs, x * told)])
        pooled = self.layers[2](sums / jnp.maximum(graphs.n_node, 1)[:, None])
        return self.head(self.dropout(pooled, deterministic=rngs is None, rngs=rngs))


def _loss(logits: jax.Array, labels: jax.Array) -> jax.Array:
    return optax.softmax_cross_entropy_with_integer_labels(logits, labels)


_ADAM = optax.scale_by_adam()


@dataclass(frozen=True)
class GraphConv:
    """Without `centralities` it sees the label alone, as in the talk's baseline experiment."""

    epochs: int = 600
    centralities: bool = True

    def fit(self, key: int, pool: Pool, rows: np.ndarray, labels: np.ndarray) -> training.Weights:
        """Train a new network on labels of 0 and 1."""
        return list(self.stages(key, pool, rows, labels))[-1][1]

    def stages(
        self, key: int, pool: Pool, rows: np.ndarray, labels: np.ndarray
    ) -> Iterator[tuple[int, training.Weights]]:
        """The epoch and the weights after every 50 epochs, and at the end."""
        recipe, inputs, scales = self.setup(pool)
        weights, moments = training.start(recipe, key), None
        for first in progress.track(range(0, self.epochs, _STAGE), "Training"):
            epochs, stage_key = min(_STAGE, self.epochs - first), fold(key, first)
            stacks = _stacks(stage_key, inputs, rows, labels, epochs)
            weights, moments = training.train(recipe, weights, stacks, scales, stage_key, moments)
            yield first + epochs, weights

    def logits(self, weights: training.Weights, pool: Pool, rows: np.ndarray) -> np.ndarray:
        """The log odds of class 1."""
        recipe, inputs, scales = self.setup(pool)
        logits = training.apply(recipe, weights, inputs, scales, rows, _shape(inputs, 0))
        return logits[:, 1] - logits[:, 0]

    def setup(self, pool: Pool) -> tuple[training.Recipe, training.Inputs, list[np.ndarray]]:
        inputs = dict(pool.derive(links))
        inputs["edges"] = (
            inputs["edges"][:, -1:] if pool.layout.directed.any() else inputs["edges"][:, :0]
        )
        inputs["nodes"] = pool.derive(centralities)["nodes"][:, : 3 if self.centralities else 1]
        inputs["graphs"] = np.zeros((len(pool), 0), np.int8)
        widths = [padded(inputs[kind].shape[1]) for kind in ("nodes", "edges", "graphs")]
        recipe = training.Recipe(GraphConvNetwork, Widths(widths[0], widths[1], 0, 2), _loss, _ADAM)
        return recipe, inputs, [np.ones(width, np.float32) for width in widths]


def _stacks(
    key: int, inputs: training.Inputs, rows: np.ndarray, labels: np.ndarray, epochs: int
) -> Iterator[tuple[Stack, np.ndarray, np.ndarray]]:
    random = np.random.default_rng(key)
    order = np.concatenate([random.permutation(len(rows)) for _ in range(epochs)])
    for stack in pack(inputs, rows[order], _shape(inputs, 2), _DEPTH):
        yield stack, labels[order[stack.slots]].astype(np.int32), np.full(len(stack.slots), RATE)


def _shape(inputs: training.Inputs, slack: float) -> Shape:
    """Room for 32 graphs and `slack` deviations more. With 2, nearly every batch is whole."""
    sizes = [np.diff(inputs[f"{kind}_starts"]) for kind in ("node", "edge")]
    nodes, edges = (
        16 * (int(BATCH * s.mean() + slack * BATCH**0.5 * s.std()) // 16 + 1) for s in sizes
    )
    return Shape(nodes, edges, BATCH + 1)
