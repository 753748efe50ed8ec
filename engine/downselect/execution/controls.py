"""Running the fault policy's tests, and waiting out an outage."""

import itertools
import logging
import re
import time
from concurrent.futures import Future

from downselect.evaluation import Holder, Outcome, Status, Task
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.faults import FaultPolicy, needs_witness
from downselect.execution.flight import Flight
from downselect.execution.stopping import StopRules
from downselect.study.disagreement import sign_of_noise
from downselect.study.standing import Trial
from downselect.study.study import Study

# Controls take turns among this many graphs, in case one of them has stopped working by itself.
CONTROL_GRAPHS = 3
# A simulator takes its licence as it starts, well within this time.
_HEAD_START_SECONDS = 10.0
# An evaluator that makes a folder for each graph fails like this when it meets a graph again.
_RAN_BEFORE = re.compile(r"FileExistsError|file exists|already exists", re.I)

log = logging.getLogger("downselect")


class Controls:
    """Runs the controls and repeats of one level.

    No new evaluation starts while one of these methods runs. Those under way go on.
    """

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
        self._failed: set[Task] = set()
        self._has_warned = False

    def test_machine(self) -> bool:
        """Run controls until one passes, and say whether there was an outage."""
        tasks = itertools.cycle(self._control_tasks())
        first = next(tasks, None)
        if first is None:  # all that had worked has been redone since
            self._faults.start_over()
            return False
        started = self._faults.tick()
        outcome = self._control(first)
        if outcome.status == Status.OK:
            self._faults.machine_worked(started, outcome.worker)
            return False
        self._faults.machine_failed(outcome, self._faults.doubtful)
        while outcome.status != Status.OK:
            self._back_off(outcome)
            outcome = self._control(next(tasks))
        self._faults.mark_outage()
        return True

    def repeat(self, suspect: Trial) -> None:
        """Start a suspect's next try, with no rival for a licence or for memory.

        It takes the place of an evaluation that has just worked, and gets a head start.
        """
        tries = len(self._study.ledger.repeated(suspect.task))
        witnesses = self._faults.tally if needs_witness(suspect.outcome, tries) else None
        self._flight.make_room(witnesses)
        if future := self._start_if_queued(suspect.task):
            seconds = min(2 * suspect.outcome.seconds, _HEAD_START_SECONDS)
            self._flight.pause(seconds, until=future)

    def await_first_result(self) -> None:
        """Wait out an outage before anything has worked, by trying its victims in turn."""
        faults, victims = self._faults, list[Task]()
        self._flight.drain()
        while not faults.has_worked and faults.looks_like_outage() and not self._flight.trouble:
            failure = faults.doubtful[-1].outcome
            struck = [trial for trial in faults.doubtful if trial.outcome.status == Status.ERROR]
            faults.machine_failed(failure, struck)
            victims += [trial.task for trial in struck]
            self._back_off(failure)
            self._start_if_queued(victims.pop(0))
            self._flight.drain()

    def verify_evaluator(self) -> None:
        self._flight.drain()
        self._check.verify(self._patient_control)

    def _start_if_queued(self, task: Task) -> "Future[Outcome] | None":
        """Start a graph out of turn, unless a person has taken it meanwhile."""
        ledger = self._study.ledger
        with self._study.store.transaction():
            trial = ledger.requested(task)
            if trial.status != Status.QUEUED:
                return None
            (request,) = ledger.hand_out([trial], Holder.RUNNER)
        return self._flight.start(request)

    def _control_tasks(self) -> list[Task]:
        """The quickest graphs that have worked. An imported result shows nothing of the machine."""
        worked = self._faults.trials(Status.OK)
        worked.sort(key=lambda t: (t.task in self._failed, not t.from_runner, t.outcome.seconds))
        return [trial.task for trial in worked[:CONTROL_GRAPHS]]

    def _control(self, task: Task) -> Outcome:
        """Run a control. One that fails only because it has run before has passed."""
        outcome = self._flight.control(task)
        is_new = all(trial.outcome.kind != outcome.kind for trial in self._faults.doubtful)
        if is_new and _RAN_BEFORE.search(outcome.reason):
            return outcome._replace(symptom=None)
        if outcome.status != Status.OK:
            self._failed.add(task)
        elif not self._has_warned and (
            sign := sign_of_noise(self._study.ledger, self._study.problem)
        ):
            log.warning("%s", sign)
            self._has_warned = True
        return outcome

    def _patient_control(self, task: Task) -> Outcome:
        """A control's outcome, once it is not plainly the machine's failure."""
        while (outcome := self._flight.control(task)).points_to_machine:
            self._back_off(outcome)
        return outcome

    def _back_off(self, failure: Outcome) -> None:
        """Pause after a failure. The time that it took counts as time waited, too."""
        self._rules.note_waited(failure.seconds)
        started = time.monotonic()
        self._flight.pause(self._rules.next_pause(failure))
        self._rules.note_waited(time.monotonic() - started)
