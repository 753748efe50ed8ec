"""How a value reads on the page."""

import math
from collections.abc import Iterable, Mapping
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from downselect.analysis.phrases import number_text
from downselect.study.standing import Trial

if TYPE_CHECKING:
    from downselect.analysis.result import Result

DIGITS = 5  # significant digits, unless the top's values are too close for that
SHORT_TEXT = 20  # characters; a longer text may wrap
_MOST_DIGITS = 10  # beyond which values differ by rounding errors
_DIGITS_OF_SPREAD = 3  # the top's range in a metric is shown to so many digits
_CELL_VALUES = 20  # a longer list is only counted
_CELL_CHARACTERS = 300


def metric_digits(result: "Result") -> dict[str, int]:
    """The significant digits of each metric whose values in the top need more than usual."""
    history, digits = result.history, {}
    for name in history.names:
        values = history.metric(name)[history.top]
        values = values[np.isfinite(values)]
        if len(values) and (spread := np.ptp(values)):
            shared = math.ceil(math.log10(np.abs(values).max() / spread))
            if shared + _DIGITS_OF_SPREAD > DIGITS:
                digits[name] = min(shared + _DIGITS_OF_SPREAD, _MOST_DIGITS)
    return digits


def metrics_of(
    result: "Result", trial: Trial, names: Iterable[str], digits: Mapping[str, int]
) -> dict[str, str]:
    """Those of the named metrics that a trial has, as text."""
    values = dict(trial.outcome.metrics)
    for name in result.problem.known:
        [values[name]] = result.pool.layout.graphs[name].take(np.array([trial.row])).tolist()
    return {name: cell(values[name], digits.get(name, DIGITS)) for name in names if name in values}


def cell(value: Any, digits: int = DIGITS) -> str:
    if isinstance(value, dict | list | tuple) and len(value) > _CELL_VALUES:
        return f"{len(value):,} values"
    if isinstance(value, float):
        return "" if math.isnan(value) else number_text(value, digits)
    if isinstance(value, dict):
        value = ", ".join(f"{key}: {cell(item)}" for key, item in value.items())
    text = "" if value is None else str(value)
    return text if len(text) <= _CELL_CHARACTERS else f"{text[:_CELL_CHARACTERS]}…"


def is_short(value: Any) -> bool:
    return len(cell(value)) <= SHORT_TEXT


def sort_key(value: Any) -> str:
    """A number in full, as JavaScript reads it, so that rounding changes no order. Else blank."""
    if not isinstance(value, Real) or math.isnan(value):
        return ""
    return repr(float(value)).replace("inf", "Infinity")
