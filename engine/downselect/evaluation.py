"""What an evaluation gave, validated in one place."""

import math
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from downselect.base import plain
from downselect.base.errors import Failed, Retry


class Outcome(NamedTuple):
    """`status` is "ok", "failed" (a bad design), "retry" (the machine's fault) or "invalid".

    An invalid result is no verdict on the design: it is not what the problem asks for.
    `stored` is the JSON text of the entries that are not metrics.
    """

    status: str
    metrics: Mapping[str, float] = {}
    stored: str = "{}"
    reason: str = ""
    seconds: float = math.nan


def interpret(result: Any, required: Sequence[str]) -> Outcome:
    """The outcome for a number, a mapping, None or an exception.

    A bare number is the metric `value`, or the only required metric if there is just one.
    """
    if isinstance(result, Outcome):
        return result
    if isinstance(result, BaseException):
        own = isinstance(result, Failed | Retry) and str(result)
        reason = own or f"{type(result).__name__}: {result}".removesuffix(": ")
        return Outcome("retry" if isinstance(result, Retry) else "failed", reason=reason)
    if result is None:
        return Outcome("failed", reason="the result is None")
    if hasattr(result, "items"):
        entries = {str(name): value for name, value in result.items()}
    elif _number(result, any_shape=True) is not None:
        entries = {required[0] if len(required) == 1 else "value": _number(result, any_shape=True)}
    else:
        reason = f"the result must be a number or a mapping, not {result!r:.80}"
        return Outcome("invalid", stored=plain.dumps({"result": result}), reason=reason)

    numbers = {name: _number(value, name in required) for name, value in entries.items()}
    metrics = {name: number for name, number in numbers.items() if number is not None}
    stored = plain.dumps({name: entries[name] for name in entries if name not in metrics})
    for name in required:
        if name not in entries:
            reason = f"the result has no metric {name!r}; it has: {', '.join(entries) or 'nothing'}"
            return Outcome("invalid", metrics, stored, reason)
        if entries[name] is None or not math.isfinite(metrics.get(name, 0.0)):
            return Outcome("failed", metrics, stored, f"{name} is {entries[name]}")
        if name not in metrics:
            return Outcome(
                "invalid", metrics, stored, f"{name} is {entries[name]!r:.80}, no number"
            )
    return Outcome("ok", metrics, stored)


def accident(outcome: Outcome, details: str) -> Outcome:
    """A failure that the evaluator did not mean, with what is known of it under "traceback"."""
    stored = plain.dumps(plain.loads(outcome.stored) | {"traceback": details})
    return outcome._replace(status="failed", stored=stored)


def accident_details(stored: str) -> str:
    return plain.loads(stored).get("traceback", "")


def _number(value: Any, any_shape: bool) -> float | None:
    """`value` as a float if it is one real number; with `any_shape`, also an array of just one."""
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        if array.size != 1 or (array.ndim and not any_shape):
            return None
        value = array.item()
    if not isinstance(value, Number) or isinstance(value, complex):
        return None
    try:
        return float(value)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf
