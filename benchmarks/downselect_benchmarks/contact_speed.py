"""The contact solver beside felupe, an independent finite-element library: answers and times.

felupe is GPL and no dependency of this package. Install it to run this benchmark.
"""

import time
from collections.abc import Callable
from functools import partial
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from threadpoolctl import threadpool_limits

import downselect as ds
from downselect_benchmarks.suite import Bench
from downselect_problems.contact.body import make_body
from downselect_problems.contact.meshes import holed_block
from downselect_problems.contact.problem import MODULI
from downselect_problems.contact.simulation import pad_model
from downselect_problems.contact.solver import (
    TOLERANCE,
    Model,
    downward_force,
    press,
    rubber,
    stress,
)

LOAD_STEPS = (1, 2, 3, 4, 6, 8, 12, 16, 32)  # tried in turn, until felupe converges
REPEATS = 3  # solves, of which the median time counts


class Answer(NamedTuple):
    """What felupe found."""

    force: float
    displacement: np.ndarray
    stress: np.ndarray  # vertical Cauchy stress: each element's mean over its Gauss points


class _Circle:
    """Nodal penalty contact with a circle, as a felupe item. felupe has only planes.

    A node at the offset d from the centre, within the radius R, has the energy k (R − |d|)² / 2.
    `vector` is that energy's gradient, k (1 − R / |d|) d, and `matrix` is its Hessian.
    """

    def __init__(self, field: Any, model: Model) -> None:
        self.field = field
        self.model = model
        self.centre = np.zeros(2)
        self.assemble = SimpleNamespace(vector=self.vector, matrix=self.matrix, multiplier=None)
        self.results = SimpleNamespace(update_statevars=lambda: None)
        self.dofs = 2 * model.body.top[:, None] + [0, 1]

    def _contact(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """k, R / |d| and d for each top node. k is 0 for a node outside the circle."""
        body = self.model.body
        offset = (body.points + self.field[0].values)[body.top] - self.centre
        distance = np.linalg.norm(offset, axis=1)
        touching = distance < self.model.radius
        springs = np.where(touching, self.model.penalty * body.lengths(body.top), 0)
        return springs, self.model.radius / distance, offset

    def vector(self, **_: Any) -> sparse.csr_matrix:
        springs, ratio, offset = self._contact()
        vector = np.zeros(self.field[0].values.size)
        vector[self.dofs] = (springs * (1 - ratio))[:, None] * offset
        return sparse.csr_matrix(vector[:, None])

    def matrix(self, **_: Any) -> sparse.csr_matrix:
        springs, ratio, offset = self._contact()
        normal = offset * ratio[:, None] / self.model.radius
        blocks = np.einsum("n,ij->nij", springs * (1 - ratio), np.eye(2))
        blocks += np.einsum("n,ni,nj->nij", springs * ratio, normal, normal)
        places = np.repeat(self.dofs, 2, axis=1).ravel(), np.tile(self.dofs, 2).ravel()
        size = self.field[0].values.size
        return sparse.csr_matrix((blocks.ravel(), places), shape=(size, size))


def _felupe() -> Any:
    """The library, imported late so that this module loads without it."""
    import felupe as fem

    return fem


def felupe_press(model: Model, move: np.ndarray, steps: int) -> Answer:
    """The same model, clamped at the bottom, solved by felupe in equal steps of ``move``."""
    fem, body = _felupe(), model.body

    def field_on(quads: np.ndarray) -> Any:
        region = fem.RegionQuad(fem.Mesh(body.points, quads, "quad"))
        return fem.FieldContainer([fem.FieldPlaneStrain(region, dim=2)])

    moduli, kinds = np.unique(np.c_[model.shear, model.bulk], axis=0, return_inverse=True)
    solids = [
        fem.SolidBodyNearlyIncompressible(
            fem.NeoHookeCompressible(mu=shear), field_on(body.quads[kinds == kind]), bulk=bulk
        )
        for kind, (shear, bulk) in enumerate(moduli)
    ]
    field = field_on(body.quads)
    circle = _Circle(field, model)
    held, free = fem.dof.partition(field, {"base": fem.Boundary(field[0], fy=0)})
    options = {"dof0": held, "dof1": free, "tol": TOLERANCE, "maxiter": 25, "verbose": 0}
    for share in np.arange(1, steps + 1) / steps:
        circle.centre = (model.x, body.points[:, 1].max() + model.radius) + share * move
        fem.newtonraphson(x0=field, items=[*solids, circle], **options)
    force = circle.vector().toarray()[1::2].sum()
    vertical = np.empty(len(kinds))
    for kind, solid in enumerate(solids):
        vertical[kinds == kind] = solid.evaluate.cauchy_stress(solid.field)[1, 1].mean(axis=0)
    return Answer(force, field[0].values, vertical)


def fewest_steps(model: Model, move: np.ndarray) -> int:
    """The load steps that felupe needs. It is not charged for the attempts that fail."""
    for steps in LOAD_STEPS:
        try:
            with np.errstate(all="ignore"):
                felupe_press(model, move, steps)
        except _felupe().NewtonConvergenceError:
            continue
        return steps
    raise ds.Failed(f"felupe did not converge in {LOAD_STEPS[-1]} load steps.")


def _timed(solve: Callable[[], Any], repeats: int) -> tuple[Any, float]:
    seconds = []
    for _ in range(repeats):
        started = time.process_time()
        answer = solve()
        seconds.append(time.process_time() - started)
    return answer, float(np.median(seconds))


def run(bench: Bench) -> pd.DataFrame:
    """A row for each model, with CPU times on one thread. A quick run has one small model.

    Under a force, felupe is told the indenter's travel, which our solver has to find.
    """
    quick = bench.quick
    block = rubber(make_body(*(holed_block(8) if quick else holed_block())))
    cases: dict[str, tuple[Model, dict[str, Any]]] = {"holed block": (block, {"move": (2.0, -2.5)})}
    if not quick:
        cases["pad"] = pad_model("HsssH/fHHHf/sfffs", 28.0, MODULI, 0.5), {"force": 10.0}
    rows = []
    for name, (model, load) in cases.items():
        move = press(model, **load).move
        steps = fewest_steps(model, move)
        with threadpool_limits(1):
            state, ours = _timed(partial(press, model, **load), REPEATS)
            repeats = 1 if quick else REPEATS
            other, theirs = _timed(partial(felupe_press, model, move, steps), repeats)
        vertical = stress(model, state)[:, :, 1, 1].mean(axis=1)
        rows.append(
            {
                "model": name,
                "elements": len(vertical),
                "ours_ms": 1e3 * ours,
                "felupe_ms": 1e3 * theirs,
                "felupe_steps": steps,
                "speed_up": theirs / ours,
                "force_difference": abs(downward_force(model, state) / other.force - 1),
                "stress_difference": np.abs(vertical - other.stress).max() / np.abs(vertical).max(),
            }
        )
    return pd.DataFrame(rows)
