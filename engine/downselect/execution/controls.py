"""Running controls, and waiting out an outage."""

import itertools
import time

from downselect.evaluation import Fault, Outcome, Status
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.faults import FaultPolicy
from downselect.execution.flight import Flight
from downselect.execution.stopping import StopRules
from downselect.study.study import Study


class Controls:
    """No new evaluation starts while one of these methods runs. Those under way go on."""

    def __init__(
        self,
        study: Study,
        flight: Flight,
        faults: FaultPolicy,
        rules: StopRules,
        check: EvaluatorCheck,
    ) -> None:
        self._study, self._flight, self._faults = study, flight, faults
        self._rules, self._check = rules, check

    def test_machine(self) -> bool:
        """Run controls until one passes, and say whether there was an outage."""
        rows = self._faults.control_rows()
        if not rows:  # all that had worked has been redone since
            self.await_first_result()
            return True
        started, since = self._faults.tick(), time.monotonic()
        outcome = self._flight.control(rows[0])
        if outcome.status == Status.OK:
            self._faults.machine_worked(started)
            return False
        self._faults.machine_failed(outcome)
        for row in itertools.cycle(rows[1:] + rows[:1]):
            since = self._back_off(outcome, since)
            outcome = self._flight.control(row)
            if outcome.status == Status.OK:
                break
        self._faults.outage_ended()
        return True

    def await_first_result(self) -> None:
        """Wait out an outage before anything has worked, by trying its victims in turn."""
        outcome, since = self._faults.last_failure, time.monotonic()
        self._flight.drain()
        if self._faults.has_worked and self._faults.control_rows():
            return
        ledger = self._study.ledger
        for row in itertools.cycle(self._faults.machine_failed(outcome)):
            since = self._back_off(outcome, since)
            started, request = self._faults.tick(), ledger.requested(row).request
            outcome = self._flight.evaluate_now(row, request.attempt)
            if not outcome.points_to_machine:
                with self._study.store.transaction():
                    self._faults.record(request, outcome, started, self._check.code)
                return
            ledger.record_control(row, outcome, Fault.MACHINE, self._check.code)

    def verify_evaluator(self) -> None:
        self._flight.drain()
        self._check.verify(self._patient_control)

    def _patient_control(self, row: int) -> Outcome:
        """A control's outcome, once it is not plainly the machine's failure."""
        since = time.monotonic()
        while (outcome := self._flight.control(row)).points_to_machine:
            since = self._back_off(outcome, since)
        return outcome

    def _back_off(self, outcome: Outcome, since: float) -> float:
        """Pause, given the time `since` which the wait is not yet counted; return the new one."""
        now = time.monotonic()
        self._flight.pause(self._rules.next_pause(outcome, now - since))
        return now
