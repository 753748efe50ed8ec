"""Errors of predicted fields, overall (MSE) and point by point (PMSE).

PMSE is from Sajjadinia, Carpentieri and Holzapfel (2021), doi:10.3233/FAIA210386.
"""

import numpy as np
from numpy.typing import ArrayLike

from downselect.base.errors import InputError
from downselect.base.mesh import as_numbers


def mse(predicted: ArrayLike, target: ArrayLike) -> float:
    """The mean squared error over all samples and points. It equals the mean of `pmse`."""
    return float(_squared_errors(predicted, target).mean())


def pmse(predicted: ArrayLike, target: ArrayLike) -> np.ndarray:
    """The pointwise mean squared error: the mean over samples, the first axis, at each point.

    >>> pmse([[1, 2], [3, 2]], [[1, 0], [1, 0]])
    array([2., 4.])
    """
    errors = _squared_errors(predicted, target)
    if errors.ndim < 2:
        raise InputError(
            f"PMSE needs arrays of shape (samples, points), not {errors.shape}. "
            "For a single sample, pass [predicted] and [target]."
        )
    return errors.mean(axis=0)


def _squared_errors(predicted: ArrayLike, target: ArrayLike) -> np.ndarray:
    predicted, target = as_numbers(predicted, "predictions"), as_numbers(target, "targets")
    if predicted.shape != target.shape or not target.size:
        raise InputError(
            f"The predictions have shape {predicted.shape} and the targets {target.shape}. "
            "Give both the same shape, (samples, points), with at least one value."
        )
    return np.abs(predicted - target) ** 2
