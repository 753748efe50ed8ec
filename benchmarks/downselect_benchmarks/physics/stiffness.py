"""A pin-jointed plane truss, solved by the stiffness method."""

from typing import NamedTuple

import numpy as np

import downselect as ds

# A stiffness matrix whose eigenvalues span more than this is singular but for rounding.
MAX_CONDITION = 1e12


class Response(NamedTuple):
    """`displacements` has the shape (cases, joints, 2), and `forces` (cases, bars).

    Tension is positive.
    """

    displacements: np.ndarray
    forces: np.ndarray


def solve(
    incidence: np.ndarray,
    positions: np.ndarray,
    rigidity: np.ndarray,
    held: np.ndarray,
    loads: np.ndarray,
) -> Response:
    """The linear elastic response to each load case.

    The compatibility matrix B gives the bars' extensions from the displacements u. With
    k = EA / L for each bar, Bᵀ diag(k) B u = f, and the bars' forces are k B u.

    Args:
        incidence: A row for each bar, with 1 and −1 at its two joints.
        positions: Each joint's x and y.
        rigidity: Each bar's EA.
        held: For each joint, whether a support holds it in x and in y.
        loads: The forces on the joints, of shape (cases, joints, 2).
    """
    spans = incidence @ positions
    lengths = np.linalg.norm(spans, axis=1)
    directions = spans / lengths[:, None]
    compatibility = (incidence[:, :, None] * directions[:, None, :])[:, ~held]
    bar_stiffness = rigidity / lengths
    stiffness = compatibility.T @ (bar_stiffness[:, None] * compatibility)

    eigenvalues = np.linalg.eigvalsh(stiffness)
    if eigenvalues[0] < eigenvalues[-1] / MAX_CONDITION:
        raise ds.Failed("The truss is a mechanism. It needs another bar or support.")
    free_displacements = np.linalg.solve(stiffness, loads[:, ~held].T).T
    displacements = np.zeros(loads.shape)
    displacements[:, ~held] = free_displacements
    return Response(displacements, bar_stiffness * (free_displacements @ compatibility.T))
