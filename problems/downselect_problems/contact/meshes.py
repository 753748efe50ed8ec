"""The block that both contact problems share, and its meshes."""

import numpy as np

WIDTH, HEIGHT = 50.0, 20.0
RADIUS = 10.0778  # the indenter's
HOLE_RADIUS = 2.5


def grid(xs: np.ndarray, ys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The points and quadrilaterals of a rectangular grid, both column by column."""
    points = np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1).reshape(-1, 2)
    return points, _quads(np.arange(len(points)).reshape(len(xs), len(ys)))


def holed_block(rows: int = 26) -> tuple[np.ndarray, np.ndarray]:
    """The block with its central hole: a grid of about ``rows`` rows, with rings in the middle."""
    down, across = rows // 2, round(rows * WIDTH / HEIGHT / 2)  # cells from the centre outwards
    points, quads = grid(
        np.linspace(0, WIDTH, 2 * across + 1), np.linspace(0, HEIGHT, 2 * down + 1)
    )
    centre = np.array([WIDTH, HEIGHT]) / 2
    box = round(0.45 * down)
    column, row = np.divmod(np.arange(len(points)), 2 * down + 1)
    distance = np.maximum(np.abs(column - across), np.abs(row - down))
    quads = quads[distance[quads].max(axis=1) > box]

    rim = np.flatnonzero(distance == box)
    rim = rim[np.argsort(np.arctan2(*(points[rim] - centre).T[::-1]))]
    spokes = points[rim] - centre
    circle = HOLE_RADIUS * spokes / np.linalg.norm(spokes, axis=1, keepdims=True)
    shares = np.linspace(0, 1, max(2, round(0.7 * box)), endpoint=False)[:, None, None] ** 1.2
    rings = (centre + circle + shares * (spokes - circle)).reshape(-1, 2)
    nodes = np.concatenate([len(points) + np.arange(len(rings)), rim]).reshape(-1, len(rim))
    quads = np.concatenate([quads, _quads(np.column_stack([nodes, nodes[:, 0]]))])
    used, quads = np.unique(quads, return_inverse=True)
    return np.concatenate([points, rings])[used], quads.reshape(-1, 4)


def _quads(nodes: np.ndarray) -> np.ndarray:
    corners = nodes[:-1, :-1], nodes[1:, :-1], nodes[1:, 1:], nodes[:-1, 1:]
    return np.stack(corners, axis=-1).reshape(-1, 4)
