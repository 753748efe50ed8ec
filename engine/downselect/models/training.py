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
from downselect.models import devices
from downselect.models.network import DeepNetwork, Network, Widths
from downselect.models.packing import Inputs, Items, Ragged, Shape, Stack, pack

Weights = Mapping[str, Any]
"""A network's arrays by their paths in the module, such as "layers/0/kernel"."""

Loss = Callable[[Items, Items], jax.Array]
"""From a batch's outputs and labels to a number for each graph."""

_OURS = Network, DeepNetwork  # these also take NumPy's random numbers
_RANDOM_BITS = "unsafe_rbg"  # compiles faster than JAX's default, and is as good for this
_ACCELERATOR_FACTOR = 64  # an accelerator wants few, large launches
_SCORING_DEPTH = 16  # batches in one launch, for each device
_STACKS_PER_TASK = 8  # one batch is too small to share between cores, so a thread takes many
_MAX_THREADS = 8  # packing holds Python's lock, so more would only wait


class Recipe(NamedTuple):
    """What is fixed at compile time.

    `network(widths, rngs)` makes a Flax module from a batch to a row of outputs for each graph.
    `optimizer` gives the direction of a step, which the learning rate then scales. With `members`,
    so many networks are trained together: the weights get a first axis of that length, and the
    outputs a second.
    """

    network: Callable[[Widths, nnx.Rngs], Any]
    widths: Widths
    loss: Loss
    optimizer: optax.GradientTransformation
    members: int | None = None


class Setup(NamedTuple):
    """A network's recipe, the pool that it is to see, and the shape of its batches."""

    recipe: Recipe
    inputs: Inputs
    shape: Shape


class Progress(NamedTuple):
    """How far training has come: the weights, and the optimiser's running averages."""

    weights: Weights
    moments: Any

    @classmethod
    def of(cls, recipe: Recipe, weights: Weights) -> "Progress":
        """Before the first step, when the averages are all 0."""
        moments = jax.eval_shape(recipe.optimizer.init, weights)
        return cls(weights, jax.tree.map(lambda like: np.zeros(like.shape, like.dtype), moments))


class Steps(NamedTuple):
    """For each batch of a stack: its graphs, their labels and shares of the loss, and its rate."""

    graphs: jraph.GraphsTuple
    labels: Items
    shares: np.ndarray
    rates: np.ndarray

    @classmethod
    def of(cls, stack: Stack, labels: Items, rates: np.ndarray | float) -> "Steps":
        """`labels` are by batch and slot. Padding has no share."""
        depth, slots = stack.slots.shape
        shares = np.where(stack.slots < 0, 0, 1 / (slots - 1)).astype(np.float32)
        return cls(stack.graphs, labels, shares, np.full(depth, rates, np.float32))


def device() -> str:
    """What the networks run on, such as "cpu"."""
    kind, count = devices.local()[0].device_kind, len(devices.local())
    return kind if count == 1 else f"{kind} × {count}"


def start(recipe: Recipe, seed: int) -> Progress:
    """Random weights, and an optimiser that has taken no step."""
    devices.local()  # before anything else can start them
    if recipe.network in _OURS:  # NumPy can draw its weights, which saves compiling a program
        random = np.random.default_rng(seed)
        drawn = [_weights(_made(recipe, random)) for _ in range(recipe.members or 1)]
        weights = jax.tree.map(lambda *each: np.stack(each), *drawn) if recipe.members else drawn[0]
    else:
        weights = jax.device_get(_random_weights(recipe, seed))
    return Progress.of(recipe, weights)


@functools.partial(devices.Program, hasty=True)
def _random_weights(recipe: Recipe, seed: int) -> Weights:
    def of_member(key: jax.Array) -> Weights:
        return _weights(recipe.network(recipe.widths, nnx.Rngs(key)))

    key = jax.random.key(seed, impl=_RANDOM_BITS)
    if recipe.members:
        return jax.vmap(of_member)(jax.random.split(key, recipe.members))
    return of_member(key)


def train(
    setup: Setup,
    progress: Progress,
    stacks: Iterable[tuple[Stack, np.ndarray | float]],
    rows: np.ndarray,
    labels: Items,
    key: int,
) -> Progress:
    """Take a step for each batch. The stacks are packed from `rows`, which have these `labels`.

    A stack comes with its learning rate, or one for each batch.
    """
    ragged = Ragged(setup.inputs.layout, rows)
    progress = jax.device_put(progress, devices.local()[0])  # as the later launches will get it
    for number, (stack, rates) in enumerate(stacks):
        steps, seed = Steps.of(stack, ragged.slotted(labels, stack), rates), fold(key, number)
        # The next stack is packed while this one trains, but no more pile up.
        jax.block_until_ready(progress)
        progress = train_stack(setup.recipe, progress, steps, setup.inputs.scales, stack.used, seed)
    return jax.device_get(progress)


def apply(setup: Setup, weights: Weights, rows: np.ndarray) -> Items:
    """The network's outputs for `rows`, and for their nodes and arcs if it has any."""
    recipe, inputs, shape = setup
    if devices.accelerated():
        shape = Shape(*(_ACCELERATOR_FACTOR * size for size in shape))
    depth = _SCORING_DEPTH * len(devices.local())
    weights = jax.device_put(weights)
    ragged, widths = Ragged(inputs.layout, rows), recipe.widths
    members = (recipe.members,) if recipe.members else ()
    outputs = widths.outputs, widths.node_outputs, widths.edge_outputs
    out = Items(
        *(
            np.empty((length, *members, width), np.float32)
            for length, width in zip(ragged.lengths, outputs, strict=True)
        )
    )

    def fill(positions: np.ndarray) -> None:
        for stack in pack(inputs, rows[positions], shape, depth):
            slotted = jax.device_get(apply_stack(recipe, weights, stack.graphs, inputs.scales))
            slots = np.where(stack.slots < 0, -1, positions[stack.slots])
            ragged.fill(out, stack._replace(slots=slots), slotted)

    tasks = len(rows) // (_STACKS_PER_TASK * depth * shape.graphs) + 1
    with ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS)) as threads:
        list(threads.map(fill, np.array_split(np.arange(len(rows)), tasks)))
    return out


@functools.partial(devices.Program, hasty=True)
def train_stack(
    recipe: Recipe, progress: Progress, steps: Steps, scales: Any, count: int, seed: int
) -> Progress:
    """The first `count` of the steps. `count` is data, so a short stack compiles nothing new."""

    def take_step(index: jax.Array, progress: Progress) -> Progress:
        step = jax.tree.map(lambda array: array[index], steps)
        key = jax.random.fold_in(jax.random.key(seed, impl=_RANDOM_BITS), index)

        def loss(weights: Weights) -> jax.Array:
            outputs = _outputs(recipe, weights, step.graphs, scales, key)
            return recipe.loss(outputs, step.labels) @ step.shares

        weights, moments = progress
        gradients = _each_member(recipe, jax.grad(loss))(weights)
        moves, moments = recipe.optimizer.update(gradients, moments, weights)
        weights = jax.tree.map(lambda weight, move: weight - step.rates * move, weights, moves)
        return Progress(weights, moments)

    return jax.lax.fori_loop(0, count, take_step, progress)


@devices.Program
def apply_stack(recipe: Recipe, weights: Weights, graphs: jraph.GraphsTuple, scales: Any) -> Any:
    """The outputs for a stack of batches, shared out over the devices if there are several."""

    def each(weights: Weights, graphs: jraph.GraphsTuple, scales: Any) -> Any:
        def one(batch: jraph.GraphsTuple) -> Items:
            outputs = _each_member(recipe, lambda w: _outputs(recipe, w, batch, scales))(weights)
            return jax.tree.map(lambda x: x.swapaxes(0, 1), outputs) if recipe.members else outputs

        return jax.lax.map(one, graphs)

    count = len(devices.local())
    if count == 1 or len(graphs.n_node) % count:
        return each(weights, graphs, scales)
    whole, split = jax.P(), jax.P("batches")
    mesh = jax.sharding.Mesh(np.array(devices.local()), ("batches",))
    shared_out = jax.shard_map(each, mesh=mesh, in_specs=(whole, split, whole), out_specs=split)
    return shared_out(weights, graphs, scales)


def _each_member(recipe: Recipe, function: Callable[[Weights], Any]) -> Callable[[Weights], Any]:
    """`function` of one network's weights, as a function of all the members' weights.

    A CPU takes the members in turn, since vectorising them makes its steps a quarter slower.
    """
    if not recipe.members:
        return function
    return jax.vmap(function) if devices.accelerated() else functools.partial(jax.lax.map, function)


def _weights(network: nnx.Module) -> Weights:
    _, arrays = nnx.split(network)
    return dict(zip(_paths(arrays), jax.tree.leaves(arrays), strict=True))


def _made(recipe: Recipe, random: Any) -> Any:
    return recipe.network(recipe.widths, random)


def _paths(arrays: Any) -> list[str]:
    """The name of each leaf, in the order of `jax.tree.leaves`."""
    paths = (path for path, _ in jax.tree.leaves_with_path(arrays))
    names = (jax.tree_util.keystr(path, simple=True, separator="/") for path in paths)
    return [name.removesuffix("/value") for name in names]


@functools.cache
def _skeleton(recipe: Recipe) -> tuple[Any, Any]:
    """The module's definition, and a tree like that of its arrays."""
    if recipe.network in _OURS:  # quicker to make than to trace
        return nnx.split(_made(recipe, np.random.default_rng(0)))
    return nnx.split(nnx.eval_shape(lambda: recipe.network(recipe.widths, nnx.Rngs(0))))


def _outputs(
    recipe: Recipe, weights: Weights, graphs: jraph.GraphsTuple, scales: Any, key: Any = None
) -> Items:
    """The network on one batch. It gets random numbers, for dropout, only while it is trained."""
    definition, arrays = _skeleton(recipe)
    leaves = [weights[path] for path in _paths(arrays)]
    network = nnx.merge(definition, jax.tree.unflatten(jax.tree.structure(arrays), leaves))
    node_scale, arc_scale, graph_scale = scales
    scaled = graphs._replace(
        nodes=jnp.asarray(graphs.nodes, jnp.float32) * node_scale,
        edges=jnp.asarray(graphs.edges, jnp.float32) * arc_scale,
        globals=jnp.asarray(graphs.globals, jnp.float32) * graph_scale,
    )
    outputs = network(scaled, None if key is None else nnx.Rngs(key))
    return outputs if isinstance(outputs, Items) else Items(outputs)
