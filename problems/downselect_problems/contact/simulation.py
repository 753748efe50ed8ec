"""One pad layout under one load, as a finite-element model."""

from collections.abc import Mapping, Sequence
from functools import cache

import numpy as np

from .body import Body, make_body
from .layouts import MATERIALS, letters_at
from .meshes import HEIGHT, RADIUS, WIDTH, grid
from .solver import PENALTY, Model, nodal_forces, press

Materials = Mapping[str, Sequence[float]]  # name -> (shear modulus, bulk modulus)


@cache
def _body(size: float, half: bool) -> Body:
    width = WIDTH / 2 if half else WIDTH
    points, quads = grid(*(np.linspace(0, n, round(n / size) + 1) for n in (width, HEIGHT)))
    held = np.zeros(points.shape, bool)
    held[points[:, 1] == 0] = True
    held[points[:, 0] == width, 0] |= half
    return make_body(points, quads, held)


def pad_model(
    layout: str, x: float, materials: Materials, size: float, half: bool = False
) -> Model:
    """The pad, or its left half, with the indenter over ``x``."""
    body = _body(size, half)
    letters = letters_at(layout, body.points[body.quads].mean(axis=1))
    moduli = np.empty((2, len(letters)))
    for letter, name in MATERIALS.items():
        moduli[:, letters == letter] = np.reshape(materials[name], (2, 1))
    shear, bulk = moduli
    return Model(body, shear, bulk, PENALTY * materials["soft"][0], RADIUS, x)


def load_case(
    layout: str, x: float, force: float, materials: Materials, size: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The pressure at each base node and at each top node, and the indenter's travel.

    Pressures are forces per unit of undeformed length.
    """
    half = x == WIDTH / 2 and all(row == row[::-1] for row in layout.split("/"))
    model = pad_model(layout, x, materials, size, half)
    state, body = press(model, force=force / 2 if half else force), model.body
    base = nodal_forces(model, state)[body.base, 1] / body.lengths(body.base)
    contact = state.contact / body.lengths(body.top)
    if half:
        base, contact = (np.concatenate([side, side[-2::-1]]) for side in (base, contact))
    return base, contact, state.travel
