"""A Gaussian process on a sum of graph kernels, weighted by what the results support."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import scipy.linalg

from downselect.base.arrays import best_first
from downselect.features import counts
from downselect.features.attributes import UNIT
from downselect.features.structure import structure
from downselect.graphs.pool import Arrays, Pool
from downselect.history import History
from downselect.protocols import Scores, State

Kernel = Callable[[np.ndarray], np.ndarray]
"""From rows of the pool to their similarity with each known graph, which is 1 for itself."""

KERNELS = ("near", "subtrees", "pairs", "totals", "flow", "coupling", "resistance")
_TUNED_ON, _TUNING_STEPS, _CHUNK = 400, 6, 2**18


def tanimoto(features: Arrays, known: np.ndarray, power: float = 0.5) -> Kernel:
    """x·y / (x·x + y·y − x·y), on counts raised to `power`."""

    def powered(rows: np.ndarray) -> tuple[Any, np.ndarray]:
        matrix = counts.matrix(features, rows)
        matrix.data **= power
        return matrix, np.sum(matrix.power(2), axis=1) + np.float32(1e-9)

    matrix, norms = powered(known)
    # Common columns are multiplied densely. The many rare ones would make that matrix huge.
    columns = matrix.T.tocsr()
    common = np.diff(columns.indptr) > max(len(known) // 50, 1)
    dense, place = columns[np.flatnonzero(common)].toarray(), np.flatnonzero(common)
    columns.data *= np.repeat(~common, np.diff(columns.indptr))
    columns.eliminate_zeros()

    def kernel(rows: np.ndarray) -> np.ndarray:
        others, other_norms = powered(rows)
        dots = others[:, place].toarray() @ dense
        dots += (others @ columns).toarray()
        return dots / (other_norms[:, None] + norms - dots)

    return kernel


def matern(features: np.ndarray, known: np.ndarray, length: float) -> Kernel:
    """The Matérn 3/2 kernel on standardised features, `length` typical distances long."""
    scale = np.float32(np.sqrt(3 / (2 * features.shape[1])) / length)
    points = features[known] * scale
    norms = np.sum(points**2, axis=1)

    def kernel(rows: np.ndarray) -> np.ndarray:
        others = features[rows] * scale
        far = others @ (-2 * points.T)
        far += norms
        far += np.sum(others**2, axis=1)[:, None]
        np.sqrt(np.maximum(far, 0, out=far), out=far)
        return (1 + far) * np.exp(-far)

    return kernel


def posterior(
    kernel: Kernel,
    known: np.ndarray,
    noise: float,
    target: np.ndarray,
    rows: np.ndarray,
    prior: float,
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and the variance, without the noise, at `rows`. `prior` is the kernel's diagonal."""
    factor = np.linalg.cholesky(kernel(known).astype(float) + noise * np.eye(len(known)))
    dual = scipy.linalg.cho_solve((factor, True), target).astype(np.float32)
    inverse = scipy.linalg.lapack.dtrtri(factor, lower=True)[0].astype(np.float32)
    means, variances = [], []
    for chunk in np.array_split(rows, len(rows) // max(_CHUNK // len(known), 512) + 1):
        similar = kernel(chunk)
        means.append(similar @ dual)
        explained = scipy.linalg.blas.strmm(1, inverse, similar.T, lower=True)
        variances.append(prior - np.einsum("ij,ij->j", explained, explained))
    return np.concatenate(means), np.concatenate(variances).clip(0)


@dataclass(frozen=True)
class GaussianProcess:
    """Its spread includes the noise that it finds. Beyond `most` results it keeps the best half
    of that number and a random sample of the rest."""

    kernels: Sequence[str] = KERNELS
    most: int = 2000
    length: float = 4.0

    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        random = np.random.default_rng(key)
        order = best_first(history.target)
        random.shuffle(order[self.most // 2 :])
        kept = order[: self.most]
        sample = random.permutation(kept)[:_TUNED_ON]
        grams = [
            k(history.rows[sample]) for k in self._kernels(pool, history, history.rows[sample])
        ]
        weights = _weights(grams, history.target[sample], state.get("weights"))
        kernels = self._kernels(pool, history, history.rows[kept])

        def kernel(rows: np.ndarray) -> np.ndarray:
            total = np.ones((len(rows), len(kept)), np.float32)
            for weight, part in zip(weights.astype(np.float32), kernels, strict=False):
                total += weight * part(rows)
            return total

        prior, noise = 1 + weights[:-1].sum(), weights[-1]
        mean, variance = posterior(
            kernel, history.rows[kept], noise, history.target[kept], rows, prior
        )
        return Scores(mean, np.sqrt(variance + noise), state={"weights": weights})

    def _kernels(self, pool: Pool, history: History, known: np.ndarray) -> list[Kernel]:
        features = pool.derive(structure)
        sparse = {"near": counts.near_subtrees, "subtrees": counts.subtrees, "pairs": counts.pairs}
        kernels = [
            tanimoto(pool.derive(compute), known, 0.75 if name == "pairs" else 0.5)
            for name, compute in sparse.items()
            if name in self.kernels
        ]
        blocks = np.split(features["graphs"], features["cuts"], axis=1)
        for name, block in zip(features["blocks"], blocks, strict=True):
            if block.shape[1] and name.split()[0] in ("declared", *self.kernels):
                kernels.append(matern(block, known, self.length * UNIT))
        hints = [hint.astype(np.float32)[:, None] for hint in history.hints]
        return kernels + [matern(hint, known, self.length) for hint in hints]


def _weights(grams: list[np.ndarray], target: np.ndarray, last: np.ndarray | None) -> np.ndarray:
    """A weight for each kernel, and then the noise, by fixed-point ascent on the evidence.

    One pseudo-observation holds each weight to its start, so that few results cannot zero it.
    """
    stack = np.stack([*grams, np.eye(len(target))]).astype(float)
    start = np.array([2 / len(grams)] * len(grams) + [0.1])
    weights = last if last is not None and last.shape == start.shape else start
    for _ in range(_TUNING_STEPS):
        inverse = np.linalg.inv(np.tensordot(weights, stack, 1) + 1)
        dual = inverse @ target
        fit, freedom = weights**2 * (stack @ dual @ dual), weights * np.tensordot(stack, inverse, 2)
        weights = ((fit + start) / (freedom + 1)).clip(1e-3, 300)
        weights[-1] = max(weights[-1], 0.01)
    return weights
