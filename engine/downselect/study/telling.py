"""What happens to a result that a person tells, as opposed to one that a run collects."""

import logging
from pathlib import Path

from downselect.base.checks import whole_number
from downselect.base.errors import InputError
from downselect.evaluation import (
    FULL_FIDELITY,
    Fault,
    Origin,
    Outcome,
    Request,
    Ruling,
    Status,
    Symptom,
    Task,
)
from downselect.problem import Problem
from downselect.study.judging import apparent_fault, same_result
from downselect.study.ledger import MACHINE_TRIES, Ledger
from downselect.study.standing import KNOWN, Trial

UNREADABLE = (Symptom.AMBIGUOUS, Symptom.MISSING_METRIC, Symptom.NO_RESULT)
MOST_REPEATS = 1_000_000  # a larger number is a slip, such as a value in the wrong column
_AWAITED = (Status.PENDING, Status.QUEUED, Status.ERROR)

log = logging.getLogger("downselect")


class Teller:
    """Tells several results inside the caller's transaction.

    No control can be run by hand, so a failure is the design's unless it points to the machine.
    """

    def __init__(self, ledger: Ledger, problem: Problem, correct: bool) -> None:
        self._ledger, self._problem, self._correct = ledger, problem, correct
        self._told: set[Task] = set()

    def task(
        self, row: int, id: str, fidelity: str | None, repeat: int | None, file: Path | None = None
    ) -> Task:
        """What a result answers. Whatever it does not say is taken from the graph's request.

        `file` is the one that the result was read from, if any.
        """
        fidelity = self._level(row, id, file) if fidelity is None else fidelity
        if fidelity not in self._problem.levels:
            levels = ", ".join(self._problem.levels)
            raise InputError(f"Graph {id!r}: there is no level {fidelity!r}. There are: {levels}.")
        if not self._problem.noisy or fidelity != FULL_FIDELITY:
            if repeat:
                raise InputError(f"Graph {id!r}: only a noisy problem's full level has repeats.")
            return Task(row, fidelity)
        if repeat is not None:
            if (repeat := whole_number("repeat", repeat, 0)) > MOST_REPEATS:
                raise InputError(f"Graph {id!r}: a repeat is at most {MOST_REPEATS:,}.")
            return Task(row, fidelity, repeat)
        runs = [t for t in self._ledger.trials_of(row) if t.request.fidelity == FULL_FIDELITY]
        if self._correct and (known := [trial for trial in runs if trial.status in KNOWN]):
            if len(known) > 1:
                raise InputError(
                    f"Graph {id!r} has {len(known)} runs. Say which repeat to correct."
                )
            return known[0].task
        waiting = (t.task for status in _AWAITED for t in runs if t.status == status)
        return next(waiting, None) or self._ledger.next_run(row)

    def _level(self, row: int, id: str, file: Path | None) -> str:
        """The level at which a graph is out or, failing that, was last handed out."""
        trials = self._ledger.trials_of(row)
        handed_out = [request for request in self._ledger.requests_of(row) if request.holder]
        # A file may be an old one that is told again, with a cheap value for a graph now in full.
        if file and len(levels := {request.fidelity for request in handed_out}) > 1:
            raise InputError(
                f"{file}: graph {id!r} has been handed out at {len(levels)} levels. Keep the "
                "column fidelity of the table that ask wrote."
            )
        if self._correct and any(request.fidelity != FULL_FIDELITY for request in handed_out):
            raise InputError(f"Graph {id!r} has a cheap result. Name the fidelity to correct.")
        out = {trial.request.fidelity for trial in trials if trial.status == Status.PENDING}
        if len(out) > 1:
            raise InputError(f"Graph {id!r} is out at {len(out)} levels. Name the fidelity.")
        if out:
            return out.pop()
        return max(handed_out, key=lambda r: r.time).fidelity if handed_out else FULL_FIDELITY

    def tell(
        self, task: Task, id: str, outcome: Outcome, attempt: int | None = None
    ) -> Status | None:
        """Record a result, by default for the task's latest attempt, and give the task's status.

        None means that the result's job had been called off, so that it was only kept as a spare.
        """
        if outcome.symptom in UNREADABLE:
            raise InputError(f"Graph {id!r}: {outcome.reason}.")
        ledger = self._ledger
        if ledger.trial(task) is None:
            ledger.queue(task, id, Origin.USER)
        trial, fault = ledger.requested(task), apparent_fault(outcome)
        if attempt is None and trial.status not in KNOWN and (old := self._called_off(task)):
            self._keep_late(old, outcome)
            return None
        attempt = attempt or trial.request.attempt
        if fault == Fault.MACHINE:
            if trial.status == Status.PENDING:  # otherwise there is no attempt for it to end
                _machine_failed(ledger, ledger.record(task, attempt, outcome, fault))
        elif trial.status not in KNOWN:
            ledger.record(task, attempt, outcome, fault)
        elif not says_nothing_new(trial.outcome, outcome, self._correct):
            # Two results for one graph in one call do not correct each other.
            if not self._correct or task in self._told:
                level = f" That is at the level {task.fidelity!r}; name the fidelity of another."
                raise InputError(
                    f"Graph {id!r} already has another result "
                    f"({trial.reason or dict(trial.outcome.metrics)}). "
                    "To replace it, tell it with correct=True (--correct)."
                    + (level if self._problem.cheaper else "")
                )
            ledger.correct(trial, outcome, fault)
        self._told.add(task)
        return ledger.requested(task).status

    def _called_off(self, task: Task) -> Request | None:
        """The graph's last job, if it was called off. A result that comes now is that job's."""
        handed_out = [request for request in self._ledger.requests_for(task) if request.holder]
        if handed_out and not self._correct and self._ledger.is_called_off(handed_out[-1]):
            return handed_out[-1]
        return None

    def _keep_late(self, request: Request, outcome: Outcome) -> None:
        kept = self._ledger.evaluations_for(request.task)
        if not any(same_result(each.outcome, outcome) for each in kept):
            self._ledger.keep_spare(request.task, request.attempt, outcome)
        log.warning(
            "The job for graph %r was called off, so its result does not count. Ask for the graph "
            "again, or tell it with correct=True (--correct).",
            request.id,
        )


def says_nothing_new(earlier: Outcome, outcome: Outcome, correct: bool) -> bool:
    """Whether a result equals an earlier one. For a correction, its extras must be equal too."""
    return same_result(earlier, outcome) and (not correct or earlier.extras == outcome.extras)


def _machine_failed(ledger: Ledger, trial: Trial) -> None:
    if len(ledger.repeated(trial.task)) + 1 < MACHINE_TRIES:
        ledger.try_again(trial, Ruling.REPEATED)
    else:
        ledger.rule(trial, Ruling.GIVEN_UP)
