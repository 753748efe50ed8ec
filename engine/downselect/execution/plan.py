"""How to run a study: its budget, its workers, and when to stop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from numbers import Real
from typing import Any

from downselect.base.checks import whole_number
from downselect.base.errors import InputError
from downselect.execution.clock import seconds_in
from downselect.problem import Problem
from downselect.study.study import Study

MAX_WORKERS = 10_000  # more is taken for a slip, as each may need a thread and a process
# For each argument that is a real number: its test, and how a refusal puts that.
_NUMBERS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "budget": (lambda x: 0 <= x < math.inf and not isinstance(x, bool), "a number, 0 or more"),
    "timeout": (lambda x: 0 < x < math.inf, "a positive number of seconds"),
    "patience": (lambda x: x >= 0, "a number of seconds, 0 or more"),
    "until_recall": (lambda x: 0 < x < 1, "between 0 and 1"),
}


@dataclass(frozen=True)
class Plan:
    """Any of this may change when a study is resumed.

    Attributes:
        budget: What to spend in all, with what earlier runs spent. It is in the units of the
            problem's `cost`, and so by default in evaluations.
        batch: Graphs chosen at a time. Smaller batches spend fewer evaluations and more fits.
        workers: Local processes; with `executor`, how many evaluations to keep on it.
        timeout: Seconds after which an evaluation, with every process it started, is ended.
        executor: A `concurrent.futures.Executor` or a Dask client.
        patience: Seconds to wait for a machine that is down, before the run stops.
        until_recall: Stop once this share of the top k is found, by `Recall.reaches`.
        until: Stop once this function of the study is true. It is asked before each hand-out.
        retry_failed: First try the failed graphs again.
        keep_going: Take failures for bad designs even though nothing has worked yet, and take
            ambiguous results for bad designs too.
        only_named: Evaluate only the graphs that were queued by name, as an audit's are.
        time_limit: The wall time within which this run must have ended, from when the plan is
            made: seconds, a `timedelta`, or text such as "11h30m" or "12:00:00".
    """

    budget: float
    batch: int | None = None
    workers: int | None = None
    timeout: float | None = None
    executor: Any = None
    patience: float | None = None
    until_recall: float | None = None
    until: Callable[[Study], bool] | None = None
    retry_failed: bool = False
    keep_going: bool = False
    only_named: bool = False
    time_limit: Any = None
    made: float = field(default_factory=time.monotonic)

    @classmethod
    def of(cls, problem: Problem, budget: float | None, batch: int | None, **more: Any) -> "Plan":
        """A plan whose budget is, by default, the problem's own."""
        budget = getattr(problem, "budget", None) if budget is None else budget
        if budget is None:
            raise InputError("The budget is missing: say how many evaluations to spend.")
        return cls(budget, batch, **more)

    def __post_init__(self) -> None:
        for name in ("batch", "workers"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, 1))
        if self.time_limit is not None:
            object.__setattr__(self, "time_limit", seconds_in(self.time_limit))
        if (self.workers or 0) > MAX_WORKERS:
            raise InputError(f"{self.workers:,} workers is past the limit of {MAX_WORKERS:,}.")
        for name, (is_valid, wanted) in _NUMBERS.items():
            value = getattr(self, name)
            if value is not None and not (isinstance(value, Real) and is_valid(value)):
                raise InputError(f"{name} must be {wanted}, not {value!r}.")
