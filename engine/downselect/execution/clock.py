"""The limit on a run's wall time, so that it stops cleanly before a cluster job's end."""

import math
import re
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from datetime import timedelta
from numbers import Real
from typing import Any

import psutil

from downselect.base.errors import InputError
from downselect.study.standing import Trial

# This share of the limit is kept back for the tables and the report, up to a maximum.
MARGIN_SHARE = 0.1
MOST_MARGIN_SECONDS = 120.0
# An evaluation is expected to take as long, for its cost, as the slowest of so many recent ones.
_RECENT = 20
# An evaluation that takes this share of a whole run and does not end would block every later run.
OVERRUN_SHARE = 0.5
_INSTANT_SECONDS = 1e-3  # for a limit that has passed already, since a limit must be positive
_SLURM_DAYS = re.compile(r"^(\d+)-")  # as in 2-12:00:00
# pandas passes over commas and spaces, and would read both "1,5h" and "1 5h" as 15 hours.
_SPLIT_NUMBER = re.compile(r"[\d.][,\s]+[\d.]")


class TimeIsUp(Exception):
    """Whatever still runs must be ended now."""


class Clock:
    """`has_run_out` says whether the limit has kept an evaluation from starting or finishing."""

    def __init__(self, start: float, limit: float | None, earlier: Iterable[Trial]) -> None:
        self._end, self.too_long = math.inf, OVERRUN_SHARE * (limit or math.inf)
        if limit is not None:
            self._end = start + limit - min(MARGIN_SHARE * limit, MOST_MARGIN_SECONDS)
        self._paces: dict[str, deque[float]] = defaultdict(lambda: deque(maxlen=_RECENT))
        self.has_run_out = False
        for trial in earlier:
            if trial.cost and trial.outcome.seconds > 0:
                self.note(trial.request.fidelity, trial.outcome.seconds, trial.cost)

    def note(self, fidelity: str, seconds: float, cost: float) -> None:
        self._paces[fidelity].append(seconds / cost)

    def has_time_for(self, fidelity: str, cost: float) -> bool:
        """Whether an evaluation that starts now would end in time. Once one is refused, all are."""
        expected = cost * max(self._paces[fidelity], default=0.0)
        self.has_run_out |= time.monotonic() + expected > self._end
        return not self.has_run_out

    def check(self) -> None:
        if time.monotonic() > self._end:
            self.has_run_out = True
            raise TimeIsUp


def left_of_process(limit: Any) -> float:
    """A time limit as seconds, less the time since this process began."""
    return max(seconds_in(limit) - (time.time() - psutil.Process().create_time()), _INSTANT_SECONDS)


def seconds_in(limit: Any) -> float:
    """A time limit as seconds: from a number, a `timedelta`, or text such as "11h30m"."""
    with suppress(ValueError):
        seconds = _seconds_in_text(limit.strip()) if isinstance(limit, str) else limit
        if isinstance(seconds, timedelta):
            seconds = seconds.total_seconds()
        if isinstance(seconds, Real) and seconds is not True and 0 < float(seconds) < math.inf:
            return float(seconds)
    raise InputError(
        f'time_limit takes seconds, or text such as "11h30m" or "12:00:00", not {limit!r}.'
    )


def _seconds_in_text(text: str) -> float:
    import pandas as pd

    has_units = re.search("[a-zA-Z:]", text)
    if not has_units or _SPLIT_NUMBER.search(text):
        return float(text)  # which refuses a split number
    return pd.Timedelta(_SLURM_DAYS.sub(r"\1 days ", text)).total_seconds()
