"""How a network's gradients become the direction of a step."""

import jax
import optax

from downselect.models.training import Weights

MAX_GRADIENT = 1.0  # one odd batch cannot undo a warm start
WEIGHT_DECAY = 0.1  # strong, as there are only hundreds of results
MUON_MOMENTUM = 0.9  # as Adam's, since a fit has only a few hundred steps
MUON_ITERATIONS = 4  # of Newton-Schulz: a rough orthogonalisation is enough
MUON_GAIN = 6.0  # about √48, which gives an orthogonal step's entries the size of Adam's
MUON_MIN_SIDE = 21  # thinner matrices, such as the outputs', have too few directions to gain

ADAMW = optax.chain(
    optax.clip_by_global_norm(MAX_GRADIENT),
    optax.scale_by_adam(),
    optax.add_decayed_weights(WEIGHT_DECAY),
)
"""Adam with decoupled weight decay (Loshchilov and Hutter, 2019).

It finds broad trends first, which suits noisy values.
"""


def _kinds(weights: Weights) -> dict[str, str]:
    return {
        name: "matrix" if array.ndim == 2 and min(array.shape) >= MUON_MIN_SIDE else "other"
        for name, array in weights.items()
    }


def _as_matrices(weights: Weights) -> Weights:
    return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers(), weights)


_ORTHOGONAL = optax.chain(
    optax.contrib.scale_by_muon(
        ns_steps=MUON_ITERATIONS, beta=MUON_MOMENTUM, weight_dimension_numbers=_as_matrices
    ),
    optax.scale(MUON_GAIN),
)

MUON = optax.chain(
    optax.partition({"matrix": _ORTHOGONAL, "other": optax.scale_by_adam()}, _kinds),
    optax.add_decayed_weights(WEIGHT_DECAY),
)
"""For a matrix whose momentum is U S Vᵀ, the step is U Vᵀ (Jordan et al., 2024). The rest use Adam.

It moves as far in rare directions as in common ones, which finds fine structure in few steps. On
circuits, a blend with equal weights needs that.
"""
