"""When a run stops: because it has found enough, or to protect its budget."""

import logging
import time

import numpy as np

from downselect.base import signals
from downselect.base.errors import InputError, Stopped
from downselect.evaluation import FULL_FIDELITY, Outcome, Status, Symptom
from downselect.execution.faults import FaultPolicy
from downselect.execution.places import Place, PlaceLost
from downselect.execution.plan import Plan
from downselect.study.standing import Trial
from downselect.study.study import Study

# While nothing has worked, this many exceptions, crashes or time-outs suggest a typo.
FIRST_ACCIDENTS = 10
# Designs that the evaluator itself calls bad may be most of a pool, so they are given longer.
FIRST_FAILURES = 100
# A control can pass while every new graph keeps asking for another try.
GIVEN_UP_IN_A_ROW = 10
# By default a run waits for a machine as long as this many evaluations take, within these bounds:
# someone is watching a run of instant evaluations, and nobody is watching one of hours.
PATIENCE_EVALUATIONS = 100
LEAST_PATIENCE_SECONDS = 30.0
MOST_PATIENCE_SECONDS = 6 * 3600.0
# The pauses between controls grow with the time waited, within these shares of the patience.
_SHORTEST_PAUSE_SHARE = 1 / 1500
_LONGEST_PAUSE_SHARE = 1 / 30
# A wait that is over sooner than this is not worth a message.
_QUIET_SECONDS = 2.0
_RESUME = "The same call or command resumes; patience= (--patience) sets how long a run waits."

log = logging.getLogger("downselect")


class StopRules:
    """The rules for the level of `faults`. Those of the full level also speak for the whole run."""

    def __init__(self, study: Study, plan: Plan, faults: FaultPolicy) -> None:
        self._study, self._plan, self._faults = study, plan, faults
        self._waited = 0.0
        self._absent_since: float | None = None
        self._announced = self._has_been_present = False

    def found_enough(self) -> bool:
        wanted, until = self._plan.until_recall, self._plan.until
        if wanted and (recall := self._study.recall) and recall.reaches(wanted):
            return True
        return bool(until and signals.interruptible(until, self._study))

    def check_recall_is_estimated(self) -> None:
        """Call this after the strategy has chosen."""
        with self._study.store.transaction(write=False):
            if self._plan.until_recall and self._study.store.setting("recall") is None:
                raise InputError(
                    "until_recall needs a strategy that estimates recall: the default does."
                )

    def check_readable(self, id: str, outcome: Outcome) -> Stopped | None:
        """The stop that an outcome calls for if its meaning could only be guessed."""
        # Until something has worked, numbers in the wrong form are more likely a misnamed metric
        # or a wordy program than a bad design.
        has_numbers = outcome.symptom == Symptom.NO_RESULT or (
            outcome.symptom == Symptom.MISSING_METRIC and bool(outcome.metrics)
        )
        unreadable = outcome.symptom == Symptom.AMBIGUOUS or (
            has_numbers and not self._faults.has_worked
        )
        if self._plan.keep_going or not unreadable:
            return None
        return Stopped(
            f"The result of graph {id!r} cannot be used: {outcome.reason}.\n"
            "It spent no budget. Put that right and resume. If such a result means a bad design, "
            "resume with keep_going=True (--keep-going)."
        )

    def start_failure(self, ended: bool) -> Stopped | None:
        """The stop that is due because nothing has worked yet, so that there can be no control.

        It is due after enough failures, or after any if the run has `ended`.
        """
        if self._faults.has_worked or self._plan.keep_going:
            return None
        if self._faults.fidelity == FULL_FIDELITY:
            failed = self._faults.trials(Status.FAILED, Status.ERROR)
        else:  # a cheap level that calls every design bad is just not used
            failed = self._faults.trials(Status.ERROR)
        budget = min(self._faults.budget, len(self._study.pool))
        limit = FIRST_ACCIDENTS
        if any(trial.outcome.status == Status.FAILED for trial in failed):
            limit = min(FIRST_FAILURES, max(int(budget // 2), FIRST_ACCIDENTS))
        if failed and self._plan.budget and (ended or len(failed) >= limit):
            return NothingWorks.of(failed)
        return None

    def check_given_up(self) -> None:
        """Stop if graph after graph has been left as an error, and queue those again."""
        trials = self._faults.given_up
        if len(trials) >= GIVEN_UP_IN_A_ROW:
            self._study.retry(trial.id for trial in trials)
            raise Stopped(
                f"The machine failed on {len(trials)} graphs in a row: {trials[-1].reason}\n"
                "They spent no budget, and run first when the study is resumed."
            )

    def note_waited(self, seconds: float) -> None:
        self._waited += seconds

    def next_pause(self, outcome: Outcome) -> float:
        """How long to wait before the next control. It stops the run once patience runs out."""
        patience = self._patience()
        if self._waited >= patience:
            stop = Stopped(
                f"The machine has been failing{_at(self._faults.fidelity)} for "
                f"{_span(self._waited)}: {outcome.reason}\n"
                f"Those failures spent no budget and teach nothing. {_RESUME}"
            )
            stop.details = outcome.details
            raise stop
        self._announce(self._waited, f"the machine is failing ({outcome.reason})", patience)
        scale = min(patience, MOST_PATIENCE_SECONDS)
        shortest, longest = _SHORTEST_PAUSE_SHARE * scale, _LONGEST_PAUSE_SHARE * scale
        return float(np.clip(self._waited / 2, shortest, longest))

    def made_progress(self) -> None:
        """A new graph has given a result, so the next outage gets the whole patience."""
        if self._announced:
            log.warning("The machine works again.")
        self._waited, self._announced = 0.0, False

    def check_presence(self, place: Place) -> None:
        """Stop once a cluster has had no workers for longer than the patience."""
        absence = place.absence()
        if absence is None:
            self._absent_since, self._has_been_present = None, True
            return
        self._absent_since = self._absent_since or time.monotonic()
        waited, patience = time.monotonic() - self._absent_since, self._patience()
        if not self._has_been_present and self._plan.patience is None:
            patience = MOST_PATIENCE_SECONDS  # its first jobs may be in a long queue
        if waited > patience:
            raise PlaceLost(f"For {_span(waited)}, {absence}. No budget was lost. {_RESUME}")
        self._announce(waited, absence, patience)

    def _announce(self, waited: float, trouble: str, patience: float) -> None:
        if waited > _QUIET_SECONDS and not self._announced:
            self._announced = True
            log.warning("Waiting for up to %s, because %s.", _span(patience), trouble)

    def _patience(self) -> float:
        if self._plan.patience is not None:
            return self._plan.patience
        times = [t.outcome.seconds for t in self._faults.trials(Status.OK) if t.from_runner]
        typical = float(np.median(times)) if times else 0.0
        patience = PATIENCE_EVALUATIONS * typical
        return min(max(LEAST_PATIENCE_SECONDS, patience), MOST_PATIENCE_SECONDS)


class NothingWorks(Stopped):
    """Every evaluation has failed. The failures stay in the tables, to be looked at."""

    @classmethod
    def of(cls, failed: list[Trial]) -> "NothingWorks":
        if all(trial.status == Status.ERROR for trial in failed):
            advice = "They spent no budget. Once that is put right, resume: they run again."
        else:
            advice = "Once that is put right, resume with retry_failed=True (--retry-failed)."
        which = _at(failed[0].request.fidelity)
        stop = cls(
            f"All {len(failed)} evaluations so far{which} failed. The first, of graph "
            f"{failed[0].id!r}: {failed[0].reason}\n{advice} If they really are bad designs, "
            "carry on with keep_going=True (--keep-going)."
        )
        stop.details = failed[0].outcome.details
        return stop


def _at(level: str) -> str:
    return "" if level == FULL_FIDELITY else f" at the level {level!r}"


def _span(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:.1f} hours"
