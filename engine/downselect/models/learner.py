"""Fitting a graph network to the known graphs of a pool, whatever it is to predict."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
import optax

from downselect.features.attributes import UNIT, quantised
from downselect.features.links import links
from downselect.features.structure import structure
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models import training
from downselect.models.network import Network, Widths
from downselect.models.packing import Shape, Stack, pack, padded, shape_for
from downselect.protocols import State

_BATCH, _DEPTH = 32, 50

ADAM = optax.chain(
    optax.clip_by_global_norm(1.0), optax.scale_by_adam(), optax.add_decayed_weights(0.1)
)
"""Finds broad trends first, which suits noisy values."""

_ORTHOGONAL = optax.contrib.scale_by_muon(
    ns_steps=4,
    beta=0.9,
    weight_dimension_numbers=lambda weights: jax.tree.map(
        lambda _: optax.contrib.MuonDimensionNumbers(), weights
    ),
)
MUON = optax.chain(
    optax.partition(
        {"matrix": optax.chain(_ORTHOGONAL, optax.scale(6.0)), "other": optax.scale_by_adam()},
        lambda weights: [
            "matrix" if w.ndim == 2 and min(w.shape) > 20 else "other" for w in weights
        ],
    ),
    optax.add_decayed_weights(0.1),
)
"""Moves as far in rare directions as in common ones, which finds fine structure in few steps."""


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
        keep: The share of the last weights in a fit's start; the rest is fresh.
    """

    network: Callable[..., Any] = Network
    structural: bool = True
    optimizer: optax.GradientTransformation = MUON
    steps: int = 300
    epochs: int = 60
    rate: float = 1e-2
    keep: float = 0.8

    def fit(
        self, key: int, state: State, pool: Pool, history: History, labels: np.ndarray, loss: Any
    ) -> tuple[Callable[[np.ndarray], np.ndarray], State]:
        """Learn each known graph's row of `labels`; give the outputs' function and the state."""
        recipe, inputs, scales = self.setup(pool, history, labels.shape[1], loss)
        weights = jax.device_get(training.start(recipe, key))
        if [array.shape for array in state.values()] == [array.shape for array in weights]:
            pairs = zip(state.values(), weights, strict=True)
            weights = [self.keep * old + (1 - self.keep) * new for old, new in pairs]
        shape = shape_for(inputs, _BATCH)
        stacks = self._stacks(key, inputs, history.rows, labels.astype(np.float32), shape)
        weights, _ = training.train(recipe, weights, stacks, scales, key)
        return (
            lambda rows: training.apply(recipe, weights, inputs, scales, rows, shape),
            {str(index): array for index, array in enumerate(weights)},
        )

    def setup(
        self, pool: Pool, history: History, outputs: int, loss: Any
    ) -> tuple[training.Recipe, training.Inputs, list[np.ndarray]]:
        """What to compile, the pool as flat arrays, and the factor for each input."""
        features = pool.derive(structure)
        nodes, graphs = features["nodes"], features["graphs"]
        if not self.structural:
            nodes, graphs = nodes[:, : features["plain"]], graphs[:, : features["cuts"][1]]
        if history.hints:
            graphs = np.column_stack([*map(quantised, history.hints), graphs])
        # A network's first layers need an input, even where all graphs look alike.
        nodes, graphs = (a if a.size else np.zeros((len(a), 1), np.int8) for a in (nodes, graphs))
        inputs = {**pool.derive(links), "nodes": nodes, "graphs": graphs}
        scales = []
        for kind in ("nodes", "edges", "graphs"):
            # The zeros that pad the inputs must not thin out the rest.
            width = inputs[kind].shape[1]
            gain = np.sqrt(max(padded(width) / max(width, 8), 1))
            scales.append(np.full(padded(width), gain / UNIT, np.float32))
        size = 2 ** int(np.log2(max(len(nodes) / len(pool), 16)))
        widths = Widths(len(scales[0]), len(scales[1]), len(scales[2]), outputs, size)
        return training.Recipe(self.network, widths, loss, self.optimizer), inputs, scales

    def _stacks(
        self, key: int, inputs: training.Inputs, rows: np.ndarray, labels: np.ndarray, shape: Shape
    ) -> Iterator[tuple[Stack, np.ndarray, np.ndarray]]:
        random = np.random.default_rng(key)
        count = min(self.steps * (shape.graphs - 1), self.epochs * len(rows))
        epochs = range(-(-count // len(rows)))
        order = np.concatenate([random.permutation(len(rows)) for _ in epochs])[:count]
        stacks = list(pack(inputs, rows[order], shape, _DEPTH))
        total, done = sum(stack.used for stack in stacks), 0
        for index in random.permutation(len(stacks)):
            stack = stacks[index]
            along = (done + np.arange(len(stack.slots))) / total
            rates = self.rate * np.minimum(0.05 + 10 * along, (1 - along) / 0.9).clip(0)
            done += stack.used
            yield stack, labels[order[stack.slots]], rates
