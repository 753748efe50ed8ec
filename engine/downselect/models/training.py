"""The compiled programs: start, train and apply a network. All else about it is data.

Each compiles once for each shape of batch, however many graphs are known.
"""

import functools
import os
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
import optax
from flax import nnx

from downselect.base.arrays import fold
from downselect.models.network import Widths
from downselect.models.packing import Shape, Stack, pack

Weights = list[Any]
Inputs = Mapping[str, np.ndarray]


class Recipe(NamedTuple):
    """What is fixed at compile time.

    `network(widths, rngs)` makes a Flax module from a batch to a row of outputs for each graph.
    `loss(outputs, labels)` gives a number for each graph. `optimizer` gives the direction of
    a step, which the learning rate then scales.
    """

    network: Callable[[Widths, nnx.Rngs], Any]
    widths: Widths
    loss: Callable[[Any, Any], jax.Array]
    optimizer: optax.GradientTransformation


def device() -> str:
    devices = jax.local_devices()
    return devices[0].device_kind + f" × {len(devices)}" * (len(devices) > 1)


@functools.partial(jax.jit, static_argnums=0)
def start(recipe: Recipe, seed: int) -> Weights:
    rngs = nnx.Rngs(jax.random.key(seed, impl="unsafe_rbg"))
    return jax.tree.leaves(nnx.split(recipe.network(recipe.widths, rngs))[1])


@functools.partial(jax.jit, static_argnums=0)
def train_stack(
    recipe: Recipe,
    carry: tuple[Weights, Any],
    graphs: jraph.GraphsTuple,
    scales: Any,
    by_step: tuple[Any, Any, Any],
    steps: int,
    seed: int,
) -> tuple[Weights, Any]:
    """A step for each of the first `steps` batches, with its labels, shares and learning rate."""

    def step(index: jax.Array, carry: tuple[Weights, Any]) -> tuple[Weights, Any]:
        weights, moments = carry
        batch, (labels, shares, rate) = jax.tree.map(lambda a: a[index], (graphs, by_step))
        key = jax.random.fold_in(jax.random.key(seed, impl="unsafe_rbg"), index)

        def loss(weights: Weights) -> jax.Array:
            return recipe.loss(_outputs(recipe, weights, batch, scales, key), labels) @ shares

        moves, moments = recipe.optimizer.update(jax.grad(loss)(weights), moments, weights)
        return jax.tree.map(lambda w, move: w - rate * move, weights, moves), moments

    return jax.lax.fori_loop(0, steps, step, carry)


@functools.partial(jax.jit, static_argnums=0)
def apply_stack(recipe: Recipe, weights: Weights, graphs: jraph.GraphsTuple, scales: Any) -> Any:
    """The outputs for a stack of batches, shared out over the devices if there are several."""

    def each(weights: Weights, graphs: jraph.GraphsTuple, scales: Any) -> Any:
        return jax.lax.map(lambda batch: _outputs(recipe, weights, batch, scales), graphs)

    devices = jax.local_devices()
    if len(devices) > 1 and len(graphs.n_node) % len(devices) == 0:
        whole, split = jax.P(), jax.P("batches")
        mesh = jax.sharding.Mesh(np.array(devices), ("batches",))
        specs = whole, split, whole
        return jax.shard_map(each, mesh=mesh, in_specs=specs, out_specs=split)(
            weights, graphs, scales
        )
    return each(weights, graphs, scales)


def train(
    recipe: Recipe,
    weights: Weights,
    stacks: Iterable[tuple[Stack, np.ndarray, np.ndarray]],
    scales: Any,
    key: int,
    moments: Any = None,
) -> tuple[Weights, Any]:
    """Train on stacks, each with its labels by slot and its learning rate by batch.

    Returns the weights, and the optimiser's `moments` with which to go on.
    """
    carry = weights, _first_moments(recipe, weights) if moments is None else moments
    for number, (stack, labels, rates) in enumerate(stacks):
        shares = (stack.slots >= 0) / np.float32(stack.slots.shape[1] - 1)
        by_step = labels, shares.astype(np.float32), rates.astype(np.float32)
        # The next stack is packed while this one trains, but no more pile up.
        jax.block_until_ready(carry)
        seed = fold(key, number)
        carry = train_stack(recipe, carry, stack.graphs, scales, by_step, stack.used, seed)
    return jax.device_get(carry)


def apply(
    recipe: Recipe, weights: Weights, inputs: Inputs, scales: Any, rows: np.ndarray, shape: Shape
) -> np.ndarray:
    """The network's outputs for `rows`."""
    if jax.default_backend() != "cpu":  # an accelerator wants few, large launches
        shape = Shape(*(64 * size for size in shape))
    weights, scales = jax.device_put((weights, scales))
    out = np.empty((len(rows) + 1, recipe.widths.outputs), np.float32)

    def fill(positions: np.ndarray) -> None:
        for stack in pack(inputs, rows[positions], shape, depth):
            outputs = apply_stack(recipe, weights, stack.graphs, scales)
            out[np.where(stack.slots < 0, -1, positions[stack.slots])] = outputs

    # One batch is too small to share between cores, so threads take a long run of them each.
    depth = 16 * jax.local_device_count()
    pieces = np.array_split(np.arange(len(rows)), len(rows) // (8 * depth * shape.graphs) + 1)
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as threads:
        list(threads.map(fill, pieces))
    return out[:-1]  # padding, at slot −1, went to the spare row


@functools.partial(jax.jit, static_argnums=0)
def _first_moments(recipe: Recipe, weights: Weights) -> Any:
    return recipe.optimizer.init(weights)


@functools.cache
def _skeleton(recipe: Recipe) -> tuple[Any, Any]:
    return nnx.split(nnx.eval_shape(lambda: recipe.network(recipe.widths, nnx.Rngs(0))))


def _outputs(
    recipe: Recipe, weights: Weights, graphs: jraph.GraphsTuple, scales: Any, key: Any = None
) -> Any:
    """Inputs travel as small integers; `scales` turns each column into floats, or hides it."""
    definition, state = _skeleton(recipe)
    network = nnx.merge(definition, jax.tree.unflatten(jax.tree.structure(state), weights))
    raw = graphs.nodes, graphs.edges, graphs.globals
    nodes, edges, whole = (
        x.astype(jnp.float32) * s[None] for x, s in zip(raw, scales, strict=True)
    )
    return network(
        graphs._replace(nodes=nodes, edges=edges, globals=whole),
        None if key is None else nnx.Rngs(key),
    )
