"""Compiled kernels of the bilinear, constant-pressure, plane-strain quadrilateral.

The energy density is ``μ/2·(I₁ − 3 − 2 ln J) + K/2·(J̄ − 1)²``, with ``J̄`` the element's mean of
``J``. The pressure ``K·(J̄ − 1)`` (positive in tension) is an argument where Newton's method
carries it as an iterate of its own.

``slopes[element, point, corner, axis]`` are the shape functions' gradients at the four Gauss
points, and ``weights[element, point]`` the areas those points stand for, both undeformed.
"""

import numpy as np

from downselect.base.compiled import njit

_compiled = njit(error_model="numpy", fastmath={"contract", "arcp", "reassoc"})


@_compiled
def _deformation(
    u: np.ndarray, quads: np.ndarray, slopes: np.ndarray, e: int, q: int
) -> tuple[float, float, float, float]:
    xx, xy, yx, yy = 1.0, 0.0, 0.0, 1.0
    for a in range(4):
        ux, uy = u[quads[e, a], 0], u[quads[e, a], 1]
        xx += ux * slopes[e, q, a, 0]
        xy += ux * slopes[e, q, a, 1]
        yx += uy * slopes[e, q, a, 0]
        yy += uy * slopes[e, q, a, 1]
    return xx, xy, yx, yy


@_compiled
def forces(
    u: np.ndarray,
    quads: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
    shear: np.ndarray,
    bulk: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
    """Nodal internal forces, element pressures, their gradients in ``u``, and the least ``J``."""
    force = np.zeros_like(u)
    pressure = np.empty(len(quads))
    rates = np.empty((len(quads), 4, 2))
    local, growth = np.empty((4, 2)), np.empty((4, 2))
    least = 1e300
    for e in range(len(quads)):
        local[:], growth[:] = 0.0, 0.0
        area, swelling = 0.0, 0.0
        for q in range(4):
            xx, xy, yx, yy = _deformation(u, quads, slopes, e, q)
            w, j = weights[e, q], xx * yy - xy * yx
            least = min(least, j)
            area += w
            swelling += w * (j - 1.0)
            for a in range(4):
                sx, sy = w * slopes[e, q, a, 0], w * slopes[e, q, a, 1]
                jx, jy = yy * sx - yx * sy, xx * sy - xy * sx
                growth[a, 0] += jx
                growth[a, 1] += jy
                local[a, 0] += xx * sx + xy * sy - jx / j
                local[a, 1] += yx * sx + yy * sy - jy / j
        pressure[e] = bulk[e] * swelling / area
        for a in range(4):
            for i in range(2):
                force[quads[e, a], i] += shear[e] * local[a, i] + pressure[e] * growth[a, i]
                rates[e, a, i] = bulk[e] * growth[a, i] / area
    return force, pressure, rates, least


@_compiled
def pressure_change(step: np.ndarray, quads: np.ndarray, rates: np.ndarray) -> np.ndarray:
    """The first-order change of each element's pressure under a displacement step."""
    change = np.zeros(len(quads))
    for e in range(len(quads)):
        for a in range(4):
            for i in range(2):
                change[e] += rates[e, a, i] * step[quads[e, a], i]
    return change


@_compiled
def tangent(
    u: np.ndarray,
    quads: np.ndarray,
    slopes: np.ndarray,
    weights: np.ndarray,
    shear: np.ndarray,
    bulk: np.ndarray,
    pressure: np.ndarray,
    equations: np.ndarray,
    band: np.ndarray,
) -> None:
    """Fill ``band[j, i − j]`` with the tangent's entries ``(i, j)``, ``i ≥ j``."""
    band[:] = 0.0
    local, dj, growth = np.empty((8, 8)), np.empty(8), np.empty(8)
    rows = np.empty(8, np.int64)
    for e in range(len(quads)):
        local[:], growth[:] = 0.0, 0.0
        area = 0.0
        for q in range(4):
            xx, xy, yx, yy = _deformation(u, quads, slopes, e, q)
            w, j = weights[e, q], xx * yy - xy * yx
            area += w
            stretch, twist = w * shear[e], w * (pressure[e] - shear[e] / j)
            for a in range(4):
                sx, sy = slopes[e, q, a, 0], slopes[e, q, a, 1]
                dj[2 * a], dj[2 * a + 1] = yy * sx - yx * sy, xx * sy - xy * sx
                for b in range(a + 1):
                    tx, ty = slopes[e, q, b, 0], slopes[e, q, b, 1]
                    along, across = stretch * (sx * tx + sy * ty), twist * (sx * ty - sy * tx)
                    local[2 * a, 2 * b] += along
                    local[2 * a + 1, 2 * b + 1] += along
                    local[2 * a, 2 * b + 1] += across
                    local[2 * a + 1, 2 * b] -= across
            for r in range(8):
                growth[r] += w * dj[r]
                scaled = stretch / (j * j) * dj[r]
                for c in range(8):
                    local[r, c] += scaled * dj[c]
        for r in range(8):
            rows[r] = equations[quads[e, r // 2], r % 2]
        for r in range(8):
            scaled = bulk[e] / area * growth[r]
            for c in range(r + 1):
                low, high = min(rows[r], rows[c]), max(rows[r], rows[c])
                if low >= 0:
                    band[low, high - low] += local[r, c] + scaled * growth[c]
