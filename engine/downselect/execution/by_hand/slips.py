"""Values that look like slips of the hand, such as 151537 typed for 1515.37."""

import math
from collections.abc import Container, Iterator

import numpy as np

from downselect.evaluation import Status, Task
from downselect.study.study import Study

_FEWEST_VALUES = 8  # fewer do not show what is usual
# The share of the values at each end that may be slips, so that two do not hide each other.
_END_SHARE = 0.15
# A lost decimal mark is a factor of 10 or more, of which the values' own range may hide a part.
_LEAST_GAP = math.log(4)
# Relative to the spread, so that a goal which spans orders of magnitude needs a far wider gap.
_GAP_IN_SPREADS = 2


def slips(study: Study, new: Container[Task]) -> Iterator[str]:
    """A sentence for each goal or limit value of the `new` results that is far from its level's."""
    results = study.trials(Status.OK)
    for level in study.problem.levels:
        trials = [trial for trial in results if trial.request.fidelity == level]
        for name in study.problem.required(level):
            values = np.array([trial.outcome.metrics[name] for trial in trials])
            is_far = far_out(values)
            for at in np.flatnonzero(is_far):
                if trials[at].task in new:
                    usual = values[~is_far]
                    yield (
                        f"Graph {trials[at].id!r} has {name} {values[at]:.15g}, far from the usual "
                        f"{usual.min():.6g} to {usual.max():.6g}."
                    )


def far_out(values: np.ndarray) -> np.ndarray:
    """Which values a wide gap cuts off from the rest, at either end, on a logarithmic scale.

    The spread is the range without the two ends. If the values have both signs or include 0, the
    scale is asinh(value / typical size), which is logarithmic away from 0.
    """
    if len(values) < _FEWEST_VALUES or not values.any():
        return np.zeros(len(values), bool)
    if (values > 0).all() or (values < 0).all():
        scaled = np.log(abs(values))
    else:
        scaled = np.arcsinh(values / np.median(abs(values[values != 0])))
    ordered, end = np.sort(scaled), int(_END_SHARE * len(values))
    low, high = ordered[end], ordered[-1 - end]
    is_wide = np.diff(ordered) > max(_LEAST_GAP, _GAP_IN_SPREADS * (high - low))
    clusters = np.searchsorted(ordered[1:][is_wide], scaled, side="right")
    return clusters != np.median(clusters)
