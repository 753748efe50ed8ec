"""Where each node sits in its graph, and how a graph's groups of nodes are coupled.

Picture the graph as a network of conductors, with a small leak to ground at each node. A current
enters at every node of one group, and the potential that it raises is that group's field:

    u = (L + LEAK · D)⁻¹ s

L is the Laplacian under a view's edge weights, D holds the unweighted degrees, and s marks the
group. This is a regularised Laplacian kernel (Smola and Kondor, 2003).
"""

import numpy as np
import scipy.sparse as sparse

from downselect.features.pieces import Piece

LEAK = 0.005  # a field fades over about (2 · LEAK)^−½ = 10 edges, so it crosses a typical design
STEPS = 40  # fixed, so that the cost is linear and no graph's answer depends on another's


def fields(part: Piece, sources: np.ndarray, weights: np.ndarray, steps: int = STEPS) -> np.ndarray:
    """The fields u, by node, view and group. Edges conduct both ways, even directed ones.

    `sources` has a column for each group, and `weights` has a column for each view.
    """
    from downselect.features.loops import diffuse  # loads Numba, which cached features need not

    nodes, groups = sources.shape
    edges, views = weights.shape
    senders, receivers = part.layout.ends()
    ends = np.append(senders, receivers), np.tile(np.arange(edges), 2)
    incidence = sparse.coo_array((np.ones(2 * edges), ends), (nodes, edges))
    diagonal = np.maximum(incidence @ (weights + LEAK), LEAK)
    currents = np.ascontiguousarray(np.tile(sources, views))
    solution = np.zeros_like(currents)
    # Unsigned indices spare the compiled loop a test for negative ones.
    diffuse(
        part.layout.node_starts.astype(np.uint64),
        part.layout.edge_starts.astype(np.uint64),
        senders.astype(np.uint64),
        receivers.astype(np.uint64),
        np.repeat(weights, groups, axis=1),
        np.repeat(1 / diagonal, groups, axis=1),
        currents,
        _chebyshev_factors(steps),
        solution,
        solution.copy(),
        currents.copy(),
    )
    return solution.reshape(nodes, views, groups)


def couplings(part: Piece, sources: np.ndarray, fields: np.ndarray) -> np.ndarray:
    """C[graph, view, a, b] = s_bᵀ u_a: the field of group a, summed over the nodes of group b."""
    nodes, views, groups = fields.shape
    flat = fields.reshape(nodes, views * groups)
    sums = np.stack([part.node_sums(flat, members) for members in sources.T], axis=-1)
    return sums.reshape(len(part.layout), views, groups, groups)


def resistances(part: Piece, sources: np.ndarray, couplings: np.ndarray) -> np.ndarray:
    """R[graph, view, a, b] = G_aa + G_bb − 2 G_ab, where G_ab = C_ab / (|a| |b|).

    That is the resistance distance (Klein and Randić, 1993) between two groups of nodes.
    """
    sizes = np.maximum(part.node_sums(sources), 1)[:, None, :]
    means = couplings / sizes[..., :, None] / sizes[..., None, :]
    own = np.einsum("gvaa->gva", means)
    return own[..., :, None] + own[..., None, :] - 2 * means


def _chebyshev_factors(steps: int) -> np.ndarray:
    """ω₁ = 1, ω₂ = 1 / (1 − ρ²/2), ωₖ₊₁ = 1 / (1 − ρ² ωₖ / 4) (Golub and Varga, 1961).

    ρ = 1 / (1 + LEAK) bounds the spectral radius of the Jacobi iteration.
    """
    radius_squared = 1 / (1 + LEAK) ** 2
    factors = [1.0, 1 / (1 - radius_squared / 2)]
    while len(factors) < steps:
        factors.append(1 / (1 - radius_squared * factors[-1] / 4))
    return np.array(factors)
