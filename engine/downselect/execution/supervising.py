"""Watching the failures at one level: when to test the machine, try a graph again, or stop."""

from typing import Protocol

from downselect.evaluation import Status, Task
from downselect.execution.controls import Controls
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.faults import FaultPolicy
from downselect.execution.flight import Flight
from downselect.execution.plan import Plan
from downselect.execution.stopping import FIRST_ACCIDENTS, StopRules
from downselect.study.study import Study


class Run(Protocol):
    """What a supervisor needs of the scheduler."""

    def may_start(self, task: Task) -> bool: ...

    def outage_ended(self) -> None: ...


class Supervisor:
    def __init__(
        self,
        study: Study,
        plan: Plan,
        flight: Flight,
        faults: FaultPolicy,
        rules: StopRules,
        check: EvaluatorCheck,
        run: Run,
    ) -> None:
        self._ledger, self._plan, self._flight = study.ledger, plan, flight
        self.faults, self._rules, self._run = faults, rules, run
        self._controls = Controls(study, flight, faults, rules, check)

    def verify_evaluator(self) -> None:
        with self._ledger.reading() as standing:
            verdicts = len(standing.rows.verdicts)
        self._controls.verify_evaluator()
        with self._ledger.reading() as standing:
            if len(standing.rows.verdicts) > verdicts:
                self.faults.start_over()

    def watch(self) -> None:
        """Act on the failures so far, while evaluations may be running."""
        faults = self.faults
        if faults.has_worked:
            if faults.streak_is_unlikely():
                self._test_machine()
        elif self._plan.keep_going:
            pass  # new graphs are tried until one works, and that settles the suspects
        elif faults.tally.streak >= FIRST_ACCIDENTS and faults.looks_like_outage():
            self._controls.await_first_result()
            self._run.outage_ended()
        elif self._rules.start_failure(ended=False):
            self._flight.drain()  # one of those that are running may yet work
            if stop := self._rules.start_failure(ended=False):
                raise stop
        self._rules.check_given_up()
        # A suspect holds its place in the budget, unless a person has spent that meanwhile.
        while not self._flight.trouble:
            suspect = faults.queue_next_repeat(idle=not len(self._flight))
            if suspect is None:
                break
            if self._run.may_start(suspect.task):
                self._controls.repeat(suspect)

    def settle(self) -> bool:
        """With nothing running, say whether suspects are left. Run a control if they need one."""
        if not (self.faults.has_worked and self.faults.suspects):
            return False
        if self.faults.awaiting_witness:
            self._test_machine()
        return True

    def before_the_end(self) -> bool:
        """Test the machine if a run's last failures could be an outage. Say whether it goes on."""
        faults = self.faults
        if any(trial.outcome.status == Status.ERROR for trial in faults.doubtful):
            if faults.has_worked:
                self._test_machine()
                return True
            if faults.suspects and faults.looks_like_outage():
                self._controls.await_first_result()
                return True
        if stop := self._rules.start_failure(ended=True):
            raise stop
        return False

    def _test_machine(self) -> None:
        if self._controls.test_machine():
            self._run.outage_ended()
