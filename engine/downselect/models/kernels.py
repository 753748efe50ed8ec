"""Similarities between graphs. Each is 1 between a graph and itself."""

from collections.abc import Callable

import numpy as np
import scipy.sparse as sparse

from downselect.base.records import Arrays
from downselect.features import counts

Kernel = Callable[[np.ndarray], np.ndarray]
"""From rows of the pool to a matrix of their similarity with each of the `known` rows."""

# A column that more than one known graph in 50 has is faster to multiply as a dense one.
_DENSE_FROM = 50
_TINY = np.float32(1e-9)  # keeps an empty graph from dividing by zero


def tanimoto(features: Arrays, known: np.ndarray, power: float = 0.5) -> Kernel:
    """k(x, y) = x·y / (x·x + y·y − x·y), on counts raised to `power` (Ralaivola et al., 2005).

    A power below 1 keeps the commonest substructures from drowning the rest.
    """

    def powered(rows: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        matrix = counts.matrix(features, rows)
        matrix.data **= power
        return matrix, np.sum(matrix.power(2), axis=1) + _TINY

    matrix, norms = powered(known)
    by_column = matrix.T.tocsr()
    holders = np.diff(by_column.indptr)
    is_common = holders > max(len(known) // _DENSE_FROM, 1)
    common = np.flatnonzero(is_common)
    dense = by_column[common].toarray()
    by_column.data[np.repeat(is_common, holders)] = 0
    by_column.eliminate_zeros()  # only the rare columns are left

    def kernel(rows: np.ndarray) -> np.ndarray:
        others, other_norms = powered(rows)
        dots = others[:, common].toarray() @ dense
        dots += (others @ by_column).toarray()
        return dots / (other_norms[:, None] + norms - dots)

    return kernel


def matern(features: np.ndarray, known: np.ndarray, length: float) -> Kernel:
    """k(x, y) = (1 + r) e^−r, where r = √3 |x − y| / length.

    That is the Matérn 3/2 kernel (Rasmussen and Williams, 2006, equation 4.17).
    """
    scale = np.float32(np.sqrt(3) / length)
    points = features[known] * scale
    norms = np.sum(points**2, axis=1)

    def kernel(rows: np.ndarray) -> np.ndarray:
        # |x − y|² = x·x + y·y − 2 x·y, worked out in place because the matrix is large.
        others = features[rows] * scale
        r = others @ (-2 * points.T)
        r += norms
        r += np.sum(others**2, axis=1)[:, None]
        np.sqrt(np.maximum(r, 0, out=r), out=r)
        return (1 + r) * np.exp(-r)

    return kernel
