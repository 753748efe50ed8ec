"""What happens to a result that a person tells, as opposed to one that a run collects."""

import logging

from downselect.base.errors import InputError
from downselect.evaluation import Fault, Origin, Outcome, Request, Ruling, Status, Symptom
from downselect.study.judging import apparent_fault, same_result
from downselect.study.ledger import MACHINE_TRIES, Ledger
from downselect.study.standing import KNOWN, Trial

UNREADABLE = (Symptom.AMBIGUOUS, Symptom.MISSING_METRIC, Symptom.NO_RESULT)

log = logging.getLogger("downselect")


class Teller:
    """Tells several results inside the caller's transaction.

    No control can be run by hand, so a failure is the design's unless it points to the machine.
    """

    def __init__(self, ledger: Ledger, correct: bool) -> None:
        self._ledger, self._correct = ledger, correct
        self._told: set[int] = set()

    def tell(
        self, row: int, id: str, outcome: Outcome, attempt: int | None = None
    ) -> Status | None:
        """Record a result, by default for the graph's latest attempt, and give the graph's status.

        None means that the result's job had been called off, so that it was only kept as a spare.
        """
        if outcome.symptom in UNREADABLE:
            raise InputError(f"Graph {id!r}: {outcome.reason}.")
        ledger = self._ledger
        if ledger.trial(row) is None:
            ledger.queue(row, id, Origin.USER)
        trial, fault = ledger.requested(row), apparent_fault(outcome)
        if attempt is None and trial.status not in KNOWN and (old := self._called_off(row)):
            self._keep_late(old, outcome)
            return None
        attempt = attempt or trial.request.attempt
        if fault == Fault.MACHINE:
            if trial.status == Status.PENDING:  # otherwise there is no attempt for it to end
                _machine_failed(ledger, ledger.record(row, attempt, outcome, fault))
        elif trial.status not in KNOWN:
            ledger.record(row, attempt, outcome, fault)
        elif not repeats(trial.outcome, outcome, self._correct):
            # Two results for one graph in one call do not correct each other.
            if not self._correct or row in self._told:
                raise InputError(
                    f"Graph {id!r} already has another result "
                    f"({trial.reason or dict(trial.outcome.metrics)}). "
                    "To replace it, tell it with correct=True (--correct)."
                )
            ledger.correct(trial, outcome, fault)
        self._told.add(row)
        return ledger.requested(row).status

    def _called_off(self, row: int) -> Request | None:
        """The graph's last job, if it was called off. A result that comes now is that job's."""
        handed_out = [request for request in self._ledger.requests_of(row) if request.holder]
        if handed_out and not self._correct and self._ledger.is_called_off(handed_out[-1]):
            return handed_out[-1]
        return None

    def _keep_late(self, request: Request, outcome: Outcome) -> None:
        kept = self._ledger.evaluations_of(request.row)
        if not any(same_result(each.outcome, outcome) for each in kept):
            self._ledger.keep_spare(request.row, request.attempt, outcome)
        log.warning(
            "The job for graph %r was called off, so its result does not count. Ask for the graph "
            "again, or tell it with correct=True (--correct).",
            request.id,
        )


def repeats(earlier: Outcome, outcome: Outcome, correct: bool) -> bool:
    """Whether a result says nothing new. A correction may change only the extras."""
    return same_result(earlier, outcome) and (not correct or earlier.extras == outcome.extras)


def _machine_failed(ledger: Ledger, trial: Trial) -> None:
    if len(ledger.repeated(trial.row)) + 1 < MACHINE_TRIES:
        ledger.try_again(trial, Ruling.REPEATED)
    else:
        ledger.rule(trial, Ruling.GIVEN_UP)
