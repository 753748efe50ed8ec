"""How a study stands, in sentences for people."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np

from downselect.analysis.tables import RuledEvaluation
from downselect.evaluation import Fault, Origin, Ruling, Status
from downselect.history import History


def limits_text(limits: Mapping[str, tuple[float, float]]) -> str:
    return ", ".join(
        f"{name} {relation} {bound:g}"
        for name, bounds in limits.items()
        for relation, bound in zip((">=", "<="), bounds, strict=True)
        if math.isfinite(bound)
    )


def counts_text(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)


def fields_text(history: History) -> str:
    """What was taken for a field in the latest result that worked. The others are not read."""
    fields = history.take(np.flatnonzero(history.ok)[-1:]).fields
    return ", ".join(f"{name} ({field.support})" for name, field in fields.items())


def uncharged_text(attempts: Sequence[RuledEvaluation]) -> str:
    """The evaluations that ran, or were told, but do not count against the budget."""
    counts = Counter(filter(None, map(_why_uncharged, attempts)))
    return ", ".join(f"{why}: {count:,}" for why, count in counts.items())


def _why_uncharged(attempt: RuledEvaluation) -> str | None:
    ruling = attempt.verdict.ruling if attempt.verdict else None
    if attempt.evaluation.origin == Origin.CONTROL:
        return "controls" if attempt.status == Status.OK else "controls that failed"
    if ruling is None or not ruling.withdraws:
        return None
    if attempt.fault == Fault.MACHINE:
        return "failures of the machine"
    if ruling in (Ruling.REPEATED, Ruling.UNSETTLED):
        return "failures tried again"
    return str(ruling)
