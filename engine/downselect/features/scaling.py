"""Affine maps that bring measures to a mean of 0 and a variance of about 1."""

from typing import NamedTuple

import numpy as np

CONSTANT = 1e-3  # a column with a smaller deviation holds only rounding error
RIDGE = 0.5  # added to each eigenvalue, so that whitening does not blow up noise


class Scaler(NamedTuple):
    """x ↦ (x[columns] − mean) · matrix."""

    columns: np.ndarray
    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def standardising(cls, sample: np.ndarray, keep_constant: bool = False) -> "Scaler":
        """Divides each column by its deviation. A constant one is dropped, or only centred."""
        if not len(sample):
            sample = np.zeros((1, sample.shape[1]))
        deviation = sample.std(axis=0)
        varies = deviation > CONSTANT
        columns = np.flatnonzero(varies | keep_constant)
        divisors = np.where(varies, deviation, 1)[columns]
        return cls(columns, sample.mean(axis=0)[columns], np.diag(1 / divisors))

    @classmethod
    def whitening(cls, sample: np.ndarray) -> "Scaler":
        """Standardises, and then multiplies by (C + RIDGE · I)^−½ for the correlations C.

        That lifts the small differences between views, which say the most, out of what the views
        share. This symmetric (ZCA) form is unique, so no arbitrary sign or rotation enters
        (Kessy, Lewin and Strimmer, 2018). The result is scaled to a mean variance of 1.
        """
        scaler = cls.standardising(sample)
        if not len(scaler.columns):
            return scaler
        standard = scaler.apply(sample)
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        gains = (variances + RIDGE) ** -0.5
        gains /= np.sqrt(np.mean(variances * gains**2))
        return scaler._replace(matrix=scaler.matrix @ (axes * gains) @ axes.T)

    def apply(self, values: np.ndarray) -> np.ndarray:
        return (values[:, self.columns] - self.mean) @ self.matrix
