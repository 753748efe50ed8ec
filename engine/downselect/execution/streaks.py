"""Streaks of failures, which show that the machine is down or that one worker is broken."""

import logging
from collections import defaultdict
from dataclasses import dataclass, field

from downselect.evaluation import Task
from downselect.study.standing import Trial

# Calling a worker broken repeats its whole streak, so that streak must be as rare as this.
UNLIKELY_FOR_A_WORKER = 1e-4

log = logging.getLogger("downselect")


def streak_probability(length: int, successes: int, failures: int) -> float:
    """The chance of so many failures in a row, with a uniform prior on the failure rate.

    After s successes and f failures it is ∏ (f + 1 + i) / (s + f + 2 + i), for i below `length`.
    """
    probability = 1.0
    for step in range(length):
        probability *= (failures + 1 + step) / (successes + failures + 2 + step)
    return probability


@dataclass
class Tally:
    """Outcomes so far. The `streak` of failures since the last success is counted apart."""

    successes: int = 0
    failures: int = 0
    streak: int = 0

    def note_success(self) -> None:
        self.successes += 1
        self.failures += self.streak
        self.streak = 0


@dataclass
class _WorkerRecord(Tally):
    """One worker's outcomes.

    Attributes:
        latest: The failures of its streak.
        is_broken: Whether its failures count for nothing, until it works again.
        successes_before_streak: Those of all the workers, when its streak began.
    """

    latest: list[Trial] = field(default_factory=list)
    is_broken: bool = False
    successes_before_streak: int = 0

    def note_success(self) -> None:
        super().note_success()
        self.latest = []


class WorkerStreaks:
    """Finds a worker that keeps failing while the others work."""

    def __init__(self, tally: Tally) -> None:
        """`tally` counts the outcomes of all the workers. The caller keeps it up to date."""
        self._tally = tally
        self._records: dict[str, _WorkerRecord] = defaultdict(_WorkerRecord)
        self._excused: dict[Task, str] = {}  # the broken worker on which a graph failed

    def is_broken(self, name: str) -> bool:
        return name in self._records and self._records[name].is_broken

    def is_unproven(self, name: str) -> bool:
        """Whether others have given a result and this worker has not, so that it may be broken."""
        others_work = any(worker.successes for worker in self._records.values())
        return others_work and not self._records[name].successes

    def note_success(self, name: str) -> None:
        self._records[name].note_success()

    def note_working(self, name: str) -> None:
        self._records[name].is_broken = False

    def note_failure(self, trial: Trial) -> list[Trial]:
        """Add a failure to its worker's streak. If that worker is broken, return the streak."""
        name = trial.outcome.worker
        worker = self._records[name]
        if self._excused.get(trial.task, name) != name:  # it fails on other workers too
            self._records[self._excused[trial.task]].is_broken = worker.is_broken = False
            return []
        if not worker.streak:
            worker.successes_before_streak = self._tally.successes
        worker.streak += 1
        worker.latest.append(trial)
        if not worker.is_broken:
            if not self._stands_out(worker):
                return []
            if not self._excused:
                log.warning("The worker %s keeps failing where others work: %s", name, trial.reason)
            worker.is_broken = True
        self._excused |= {each.task: name for each in worker.latest}
        streak, worker.streak, worker.latest = worker.latest, 0, []
        return streak

    def end_streaks(self) -> None:
        """An outage has explained them."""
        for worker in self._records.values():
            worker.streak, worker.latest = 0, []

    def _stands_out(self, worker: _WorkerRecord) -> bool:
        """Whether others have worked during this worker's streak, and hardly ever fail so often."""
        others = [other for other in self._records.values() if other is not worker]
        successes = sum(other.successes for other in others)
        failures = sum(other.failures + other.streak for other in others)
        chance = streak_probability(worker.streak, successes, failures)
        others_worked = self._tally.successes > worker.successes_before_streak
        return others_worked and chance < UNLIKELY_FOR_A_WORKER
