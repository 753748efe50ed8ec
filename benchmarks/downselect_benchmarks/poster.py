"""The experiment of the PMSE poster: a feed-forward surrogate of a holed block's stresses.

Sajjadinia, Carpentieri and Holzapfel (2021), doi:10.3233/FAIA210386. The model, the network and
the first training recipe are theirs. The mesh, samples, solver and other recipes are ours.
"""

import math
import time
from collections.abc import Callable
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd
from flax import nnx
from scipy.spatial import KDTree

import downselect as ds
from downselect_benchmarks.poster_figures import draw_curves, draw_maps
from downselect_benchmarks.suite import Bench
from downselect_problems.contact.body import Body, make_body
from downselect_problems.contact.meshes import WIDTH, holed_block
from downselect_problems.contact.solver import press, rubber, stress

# The poster's samples and their split.
SAMPLES = 200
TRAIN = slice(0, 75)
VALIDATION = slice(75, 100)
TEST = slice(100, 200)
# The ranges of its three inputs: the indenter's move sideways, its move up, and the rubber's C10.
LOWEST = (-3.0, -3.0, 0.001)
HIGHEST = (3.0, -0.1, 1000.0)
# Its network and training.
HIDDEN = 67
BATCH = 32
EPOCHS = 240

EPOCHS_BETWEEN_TESTS = 20
# The reported seeds. The recipes were chosen on others.
SEEDS = (11, 12, 13, 14, 15)


class Recipe(NamedTuple):
    """How to train. With ``symmetries``, each batch is replaced by `equivalents` of it."""

    rate: optax.ScalarOrSchedule
    symmetries: bool


_DECAYING = optax.cosine_decay_schedule(1e-2, EPOCHS * math.ceil(TRAIN.stop / BATCH))
RECIPES = {
    "poster": Recipe(1e-4, symmetries=False),
    "higher-rate": Recipe(_DECAYING, symmetries=False),
    "symmetries": Recipe(_DECAYING, symmetries=True),
}


def vertical_stress(body: Body, inputs: np.ndarray) -> np.ndarray:
    """Solve one sample for the stress at each element's corners, flattened."""
    sideways, up, c10 = inputs
    model = rubber(body, 2 * c10)
    return stress(model, press(model, move=(sideways, up)))[:, :, 1, 1].ravel()


def network(outputs: int, seed: int) -> nnx.Sequential:
    """The poster's layers, with Keras's initial weights and batch-norm constants."""
    rngs, glorot = nnx.Rngs(seed), nnx.initializers.glorot_uniform()
    return nnx.Sequential(
        nnx.BatchNorm(len(LOWEST), epsilon=1e-3, rngs=rngs),
        nnx.Linear(len(LOWEST), HIDDEN, kernel_init=glorot, rngs=rngs),
        nnx.relu,
        nnx.BatchNorm(HIDDEN, epsilon=1e-3, rngs=rngs),
        nnx.Linear(HIDDEN, outputs, kernel_init=glorot, rngs=rngs),
    )


class Surrogate(NamedTuple):
    """A trained network, in physical units, and its standardised errors over the epochs."""

    predict: Callable[[np.ndarray], np.ndarray]
    spread: np.ndarray  # each output's standard deviation over the training samples
    curve: pd.DataFrame


def mirror_order(body: Body) -> np.ndarray:
    """For each output of a symmetric mesh, the output that is its mirror image."""
    corners = body.points[body.quads]
    # Elements share corners, so each is told apart by the point halfway to its element's centre.
    inside = (corners + corners.mean(axis=1, keepdims=True)).reshape(-1, 2) / 2
    return KDTree(inside).query(inside * (-1, 1) + (WIDTH, 0))[1]


def equivalents(
    inputs: np.ndarray, outputs: np.ndarray, mirror: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Other exact solutions, free of charge: stress is proportional to C10, and mirrors."""
    sideways, up, c10 = inputs.T
    mirrored = random.random(len(inputs)) < 0.5
    new_c10 = random.uniform(LOWEST[2], HIGHEST[2], len(inputs))
    outputs = outputs * (new_c10 / c10)[:, None]
    outputs[mirrored] = outputs[mirrored][:, mirror]
    return np.column_stack([np.where(mirrored, -sideways, sideways), up, new_c10]), outputs


def train(
    inputs: np.ndarray, outputs: np.ndarray, mirror: np.ndarray, recipe: Recipe, seed: int
) -> Surrogate:
    """Fit the network to the training samples, standardised on those alone."""
    mean, spread = outputs[TRAIN].mean(axis=0), outputs[TRAIN].std(axis=0)
    centre, width = inputs[TRAIN].mean(axis=0), inputs[TRAIN].std(axis=0)

    model = network(outputs.shape[1], seed)
    training = nnx.graphdef(model)
    weights, statistics = nnx.state(model, nnx.Param), nnx.state(model, nnx.BatchStat)
    model.eval()
    testing = nnx.graphdef(model)
    adam = optax.adam(recipe.rate, eps=1e-7)  # Keras's epsilon

    def loss(weights: nnx.State, statistics: nnx.State, x: jax.Array, y: jax.Array) -> tuple:
        model = nnx.merge(training, weights, statistics, copy=True)
        return jnp.mean((model(x) - y) ** 2), nnx.state(model, nnx.BatchStat)

    @jax.jit
    def step(state: tuple, x: np.ndarray, y: np.ndarray) -> tuple:
        weights, statistics, moments = state
        gradient, statistics = jax.grad(loss, has_aux=True)(weights, statistics, x, y)
        update, moments = adam.update(gradient, moments)
        return optax.apply_updates(weights, update), statistics, moments

    forward = jax.jit(lambda state, x: nnx.merge(testing, *state)(x))
    state = weights, statistics, adam.init(weights)
    errors = []

    def predict(inputs: np.ndarray) -> np.ndarray:
        return np.asarray(forward(state[:2], (inputs - centre) / width)) * spread + mean

    for epoch in range(1, EPOCHS + 1):
        random = np.random.default_rng([seed, epoch])
        for batch in np.split(random.permutation(TRAIN.stop), range(BATCH, TRAIN.stop, BATCH)):
            x, y = inputs[batch], outputs[batch]
            if recipe.symmetries:
                x, y = equivalents(x, y, mirror, random)
            state = step(state, (x - centre) / width, (y - mean) / spread)
        if epoch % EPOCHS_BETWEEN_TESTS == 0:
            predicted, target = predict(inputs) / spread, outputs / spread
            parts = TRAIN, VALIDATION, TEST
            errors.append([epoch, *(ds.mse(predicted[part], target[part]) for part in parts)])
    curve = pd.DataFrame(errors, columns=["epoch", "train", "validation", "test"])
    return Surrogate(predict, spread, curve)


def run(bench: Bench) -> pd.DataFrame:
    """A row for each seed and recipe; times are CPU times. The maps are of the first seed.

    A quick run has one seed and a coarse mesh.
    """
    out, quick = bench.out / "poster", bench.quick
    out.mkdir(parents=True, exist_ok=True)
    body = make_body(*(holed_block(10) if quick else holed_block()))
    mesh, mirror = ds.Mesh(body.points, body.quads), mirror_order(body)
    vertical_stress(body, np.array([0.0, -1.0, 1.0]))  # compile before timing
    rows, curves = [], []
    seeds = [SEEDS[0] + offset for offset in bench.seed_range(len(SEEDS))]
    for seed in seeds:
        inputs = np.random.default_rng(seed).uniform(LOWEST, HIGHEST, (SAMPLES, len(LOWEST)))
        started = time.process_time()
        outputs = np.array([vertical_stress(body, sample) for sample in inputs])
        solve_seconds = (time.process_time() - started) / SAMPLES

        for name, recipe in RECIPES.items():
            surrogate = train(inputs, outputs, mirror, recipe, seed)
            predicted, target = surrogate.predict(inputs[TEST]), outputs[TEST]
            standard = predicted / surrogate.spread, target / surrogate.spread
            relative_error = np.sqrt(ds.mse(predicted, target) / np.mean(target**2))
            seconds = _seconds_each(surrogate, inputs[TEST])
            curves.append(surrogate.curve.assign(recipe=name, seed=seed))
            rows.append(
                {
                    "recipe": name,
                    "seed": seed,
                    "test_mse": ds.mse(*standard),
                    "mean_pmse": ds.pmse(*standard).mean(),
                    "relative_stress_error": relative_error,
                    "solver_ms": 1e3 * solve_seconds,
                    "surrogate_ms": 1e3 * seconds,
                    "speed_up": solve_seconds / seconds,
                }
            )
            if seed == seeds[0]:
                maps = draw_maps(mesh, predicted, target, surrogate.spread)
                maps.savefig(out / f"pmse-{name}.png", dpi=100)

    history = pd.concat(curves)
    draw_curves(history).savefig(out / "test-mse.png", dpi=100)
    history.to_csv(out / "epochs.csv", index=False)
    return pd.DataFrame(rows)


def _seconds_each(surrogate: Surrogate, inputs: np.ndarray) -> float:
    """The time for one field, asked for alone, as the solver is."""
    surrogate.predict(inputs[:1])
    started = time.process_time()
    for sample in inputs:
        surrogate.predict(sample[None])
    return (time.process_time() - started) / len(inputs)
