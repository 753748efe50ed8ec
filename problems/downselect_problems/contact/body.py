"""A meshed, supported body: everything about it that no material or load changes."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import reverse_cuthill_mckee

CORNERS = np.array([[-1.0, -1.0], [1.0, -1.0], [1.0, 1.0], [-1.0, 1.0]])
GAUSS = CORNERS / np.sqrt(3)


@dataclass(frozen=True, eq=False)
class Body:
    """Quadrilaterals with their quadrature and a narrow-band numbering. See `make_body`."""

    points: np.ndarray
    quads: np.ndarray
    slopes: np.ndarray
    weights: np.ndarray
    equations: np.ndarray  # (node, axis) -> row of the tangent, −1 where held
    free: np.ndarray  # row of the tangent -> position in a flattened (node, axis) array
    bandwidth: int
    top: np.ndarray  # the nodes that the indenter can touch, left to right
    base: np.ndarray  # the bottom nodes, left to right

    def lengths(self, nodes: np.ndarray) -> np.ndarray:
        """The undeformed length that each node of a horizontal edge stands for."""
        return np.convolve(np.diff(self.points[nodes, 0]), [0.5, 0.5])


def make_body(points: np.ndarray, quads: np.ndarray, held: np.ndarray | None = None) -> Body:
    """A body with a flat top and bottom, from counter-clockwise quadrilaterals.

    ``held[node, axis]`` marks the supports; by default the bottom is clamped.
    """
    points, quads = np.ascontiguousarray(points, float), np.ascontiguousarray(quads, np.int64)
    top, base = _edge(points, points[:, 1].max()), _edge(points, points[:, 1].min())
    if held is None:
        held = np.zeros(points.shape, bool)
        held[base] = True

    reference = CORNERS * (1 + GAUSS[:, None, ::-1] * CORNERS[:, ::-1]) / 4
    jacobian = np.einsum("eai,qaj->eqij", points[quads], reference)
    weights = np.linalg.det(jacobian)
    if weights.min() <= 0:
        raise ValueError(f"Element {weights.min(axis=1).argmin()} is clockwise or degenerate.")
    slopes = np.ascontiguousarray(reference @ np.linalg.inv(jacobian))

    order = _narrowest_order(points, quads)
    free = (2 * order[:, None] + [0, 1])[~held[order]]
    equations = np.full(points.shape, -1)
    equations.flat[free] = np.arange(len(free))
    rows = equations[quads].reshape(-1, 8)
    bandwidth = int((rows.max(axis=1) - np.where(rows < 0, len(free), rows).min(axis=1)).max())
    return Body(points, quads, slopes, weights, equations, free, max(bandwidth, 1), top, base)


def _edge(points: np.ndarray, height: float) -> np.ndarray:
    nodes = np.flatnonzero(np.abs(points[:, 1] - height) <= 1e-7 * np.ptp(points[:, 1]))
    return nodes[np.argsort(points[nodes, 0])]


def _narrowest_order(points: np.ndarray, quads: np.ndarray) -> np.ndarray:
    """The best of a sweep along x, a sweep along y and reverse Cuthill-McKee."""
    pairs = np.repeat(quads, 4, axis=1).ravel(), np.tile(quads, 4).ravel()
    adjacency = csr_array((np.ones(len(pairs[0])), pairs))
    orders = [
        np.lexsort(points.T[::-1]),
        np.lexsort(points.T),
        reverse_cuthill_mckee(adjacency, symmetric_mode=True).astype(np.int64),
    ]
    return min(orders, key=lambda order: np.ptp(np.argsort(order)[quads], axis=1).max())
