"""Similarities between graphs. Each is 1 between a graph and itself."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sparse

from downselect.base.records import Arrays
from downselect.features import counts

# A column that more than one known graph in 50 has is faster to multiply as a dense one.
_DENSE_FROM = 50
_TINY = np.float32(1e-9)  # keeps an empty graph from dividing by zero


Formula = Callable[[Any, Any, Any], Any]
"""From `numpy` or `jax.numpy`, the known graphs' arrays and other graphs' arrays, to a matrix."""


class Kernel(NamedTuple):
    """From rows of the pool to a matrix of their similarity with each of the known rows.

    The `formula` is all dense arithmetic, so an accelerator can run it too. Columns of zeros in
    its arrays change nothing. `gather` makes the arrays for some rows, on the CPU.
    """

    formula: Formula
    known: Any
    gather: Callable[[np.ndarray], Any]

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        return self.formula(np, self.known, self.gather(rows))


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

    def gather(rows: np.ndarray) -> tuple[np.ndarray, ...]:
        others, other_norms = powered(rows)
        return others[:, common].toarray(), (others @ by_column).toarray(), other_norms

    return Kernel(_tanimoto, (dense, norms), gather)


def _tanimoto(xp: Any, known: Any, others: Any) -> Any:
    (dense, norms), (common, rare_dots, other_norms) = known, others
    dots = common @ dense
    dots += rare_dots
    return dots / (other_norms[:, None] + norms[None] - dots)


def matern(features: np.ndarray, known: np.ndarray, length: float) -> Kernel:
    """k(x, y) = (1 + r) e^−r, where r = √3 |x − y| / length.

    That is the Matérn 3/2 kernel (Rasmussen and Williams, 2006, equation 4.17).
    """
    scale = np.float32(np.sqrt(3) / length)
    points = features[known] * scale
    known_arrays = -2 * points.T, np.sum(points**2, axis=1)
    return Kernel(_matern, known_arrays, lambda rows: features[rows] * scale)


def _matern(xp: Any, known: Any, others: Any) -> Any:
    # |x − y|² = x·x + y·y − 2 x·y. NumPy works the sums out in place, as the matrix is large.
    minus_twice, norms = known
    r = others @ minus_twice
    r += norms[None]
    r += xp.sum(others**2, axis=1)[:, None]
    r = xp.sqrt(xp.maximum(r, 0))
    decay = xp.exp(-r)
    r += 1
    r *= decay
    return r


def weighted_sum(kernels: Sequence[Kernel], weights: np.ndarray, known: int) -> Kernel:
    """1 + Σ wᵢ kᵢ(x, y), against so many `known` graphs."""
    return Kernel(
        _Sum(tuple(kernel.formula for kernel in kernels)),
        (np.ones(known, np.float32), [*weights.astype(np.float32)], [k.known for k in kernels]),
        lambda rows: (np.ones(len(rows), np.float32), [k.gather(rows) for k in kernels]),
    )


@dataclass(frozen=True)
class _Sum:
    """A formula that equals any other of the same parts, so that it is compiled only once."""

    formulas: tuple[Formula, ...]

    def __call__(self, xp: Any, known: Any, others: Any) -> Any:
        (known_ones, weights, knowns), (ones, others) = known, others
        total = xp.outer(ones, known_ones)
        for formula, weight, *arrays in zip(self.formulas, weights, knowns, others, strict=True):
            total += weight * formula(xp, *arrays)
        return total
