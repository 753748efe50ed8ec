"""What happens to a result that a person tells, as opposed to one that a run collects."""

from downselect.base.errors import InputError
from downselect.evaluation import Fault, Origin, Outcome, Ruling, Status, Symptom
from downselect.study.judging import apparent_fault, same_result
from downselect.study.ledger import MACHINE_TRIES, Ledger
from downselect.study.standing import KNOWN, Trial


def tell(ledger: Ledger, row: int, id: str, outcome: Outcome, correct: bool) -> Status:
    """Record one result inside the caller's transaction, and give the graph's status.

    No control can be run by hand, so a failure is the design's unless it points to the machine.
    """
    if outcome.symptom in (Symptom.AMBIGUOUS, Symptom.MISSING_METRIC):
        raise InputError(f"Graph {id!r}: {outcome.reason}.")
    if ledger.trial(row) is None:
        ledger.queue(row, id, Origin.USER)
    trial = ledger.trial(row)
    assert trial is not None

    fault = apparent_fault(outcome)
    if fault == Fault.MACHINE:
        if trial.status == Status.PENDING:  # otherwise there is no attempt for it to end
            _machine_failed(ledger, row, outcome)
    elif trial.status not in KNOWN:
        ledger.record(row, outcome, fault)
    elif not _repeats(trial, outcome, correct):
        if not correct:
            raise InputError(
                f"Graph {id!r} already has another result "
                f"({trial.reason or dict(trial.outcome.metrics)}). "
                "To replace it, tell it with correct=True (--correct)."
            )
        ledger.correct(trial, outcome, fault)
    return (ledger.trial(row) or trial).status


def _repeats(trial: Trial, outcome: Outcome, correct: bool) -> bool:
    """Whether a result says nothing new. A correction may change only the extras."""
    return same_result(trial.outcome, outcome) and (
        not correct or trial.outcome.extras == outcome.extras
    )


def _machine_failed(ledger: Ledger, row: int, outcome: Outcome) -> None:
    trial = ledger.record(row, outcome, Fault.MACHINE)
    if len(ledger.repeated(row)) + 1 < MACHINE_TRIES:
        ledger.try_again(trial, Ruling.REPEATED)
    else:
        ledger.rule(trial, Ruling.GIVEN_UP)
