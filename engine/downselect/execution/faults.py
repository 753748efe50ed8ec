"""The fault policy: whose fault a failure was, and so whether it is paid for and learned from.

An exception may mean a bad design or a licence server that is down, and its type is only a hint.
Three tests settle it.

A *repeat* tests the design. A failure starts as a suspect, which costs nothing and teaches nothing.
Once an evaluation that began after it has worked (a *witness*), the graph is tried again, and then
once more straight away. If it fails each time, the design is bad, and from then on that kind of
failure is believed without a repeat.

A *control* tests the machine: a graph that has worked is evaluated again. One is run when a streak
of failures is unlikely, and when suspects need a witness and nothing else is running. If it fails,
every failure without a witness is withdrawn, even those that were believed.

The *other workers* test a worker. If only one keeps failing, its failures are withdrawn.
"""

import itertools
import math
import time
from typing import NamedTuple

from downselect.evaluation import Fault, Origin, Outcome, Request, Ruling, Status, Symptom, Task
from downselect.execution.failure_kinds import NEVER_THE_DESIGNS, FailureKinds
from downselect.execution.streaks import Tally, WorkerStreaks, streak_probability
from downselect.study.ledger import MACHINE_TRIES, Ledger
from downselect.study.standing import FINISHED, Trial

# A streak that chance would give less often than this calls for a control. That is also about the
# most that such controls add to a calm run.
UNLIKELY = 0.002
# A graph that has failed this often is a bad design, whatever else is known of its failures.
MOST_STRIKES = 11
# A scheduler's signal may reach the simulators this long before it reaches the run.
SIGNAL_LAG_SECONDS = 10.0


class _Failure(NamedTuple):
    """`tick` orders it among the starts of evaluations, and `time` is on the monotonic clock."""

    trial: Trial
    tick: int
    time: float


class FaultPolicy:
    """Stores a run's outcomes at one level, and rules on its failures.

    Each level has a policy of its own: that a cheap model works shows nothing of the simulator.

    Attributes:
        tally: All the level's outcomes but controls and imports.
        given_up: The graphs that were left as errors since the last success.
    """

    def __init__(self, ledger: Ledger, fidelity: str, budget: float, keep_going: bool) -> None:
        """`budget` is the number of evaluations at this level that the run could pay for."""
        self.fidelity = fidelity
        self._ledger, self.budget, self._keep_going = ledger, budget, keep_going
        self._clock = itertools.count(1)
        self.start_over()

    def start_over(self) -> None:
        """Forget all but what the study's rows say, as after a change of evaluator."""
        self.tally = Tally()
        self.given_up: list[Trial] = []
        self._kinds = FailureKinds(self.budget)
        self._workers = WorkerStreaks(self.tally)
        self._unwitnessed: list[_Failure] = []
        self._due: list[Trial] = []  # suspects that wait only for their turn to be repeated
        self._repeating: dict[Task, str] = {}  # the kind that each repeat is testing
        self._outage_tick = 0
        self._streak_at_control = 0
        self._read_earlier_runs()

    def tick(self) -> int:
        """The moment at which an evaluation starts, to pass to `record`."""
        return next(self._clock)

    @property
    def has_worked(self) -> bool:
        return self.tally.successes > 0

    @property
    def doubtful(self) -> list[Trial]:
        """The failures without a witness, oldest first."""
        return [failure.trial for failure in self._unwitnessed]

    @property
    def awaiting_witness(self) -> int:
        """The suspects that cannot be repeated until something has worked."""
        return sum(trial.fault == Fault.UNKNOWN for trial in self.doubtful)

    @property
    def suspects(self) -> list[Trial]:
        """Each holds its cost in the budget, since it may prove a bad design."""
        return [trial for trial in self.doubtful if trial.fault == Fault.UNKNOWN] + self._due

    def trials(self, *statuses: Status) -> list[Trial]:
        """This level's trials with these statuses, as far as they show anything of the machine."""
        own = (t for t in self._ledger.trials(*statuses) if t.request.fidelity == self.fidelity)
        return [t for t in own if t.origin != Origin.IMPORTED and not t.is_incomplete]

    def is_broken(self, worker: str) -> bool:
        return self._workers.is_broken(worker)

    def streak_is_unlikely(self) -> bool:
        """Whether to run a control. After one that passed, the streak must first double."""
        tally = self.tally
        if not tally.streak or tally.streak < 2 * self._streak_at_control:
            return False
        return streak_probability(tally.streak, tally.successes, tally.failures) < UNLIKELY

    def looks_like_outage(self) -> bool:
        """Whether the latest failure points to the machine, for when there is no control to ask."""
        return any(trial.outcome.points_to_machine for trial in self.doubtful[-1:])

    def record(self, request: Request, outcome: Outcome, started: int, code: str) -> None:
        """Store what an evaluation gave. `code` is the digest of the evaluator that ran."""
        earlier = self._ledger.repeated(request.task)
        self._repeating.pop(request.task, None)
        fault = self._blame(outcome, earlier)
        trial = self._ledger.record(request.task, request.attempt, outcome, fault, code)
        self._kinds.learn_from_repeat(trial, earlier)
        if outcome.status == Status.OK:
            self._succeeded(outcome, started)
        elif trial.from_runner:  # and not a person's result, which came first
            self._failed(trial, len(earlier) + 1, started)

    def machine_worked(self, started: int, worker: str) -> None:
        """An evaluation or a control has worked, so the machine was up after it `started`."""
        self._workers.note_working(worker)
        witnessed = [failure.trial for failure in self._unwitnessed if failure.tick < started]
        self._unwitnessed = [failure for failure in self._unwitnessed if failure.tick > started]
        self._due += [trial for trial in witnessed if trial.fault == Fault.UNKNOWN]
        self._streak_at_control = self.tally.streak

    def machine_failed(self, outcome: Outcome, victims: list[Trial]) -> None:
        """An outage has shown itself by this outcome. Withdraw its victims among the `doubtful`."""
        self._kinds.note_machines_fault(outcome)
        self._withdraw(victims, Ruling.MACHINE_FAULT, outcome.reason)
        self.given_up = []
        self.tally.streak = self._streak_at_control = 0
        self._workers.end_streaks()
        self.mark_outage()

    def mark_outage(self) -> None:
        """Whatever started before now and still fails is the outage's doing."""
        self._outage_tick = self.tick()

    def interrupted(self) -> None:
        """The run is being stopped. The same signal may have caused the latest failures."""
        since = time.monotonic() - SIGNAL_LAG_SECONDS
        recent = [failure.trial for failure in self._unwitnessed if failure.time > since]
        self._withdraw(recent, Ruling.UNSETTLED, "the run was stopped")

    def queue_next_repeat(self, idle: bool) -> Trial | None:
        """Withdraw the failure of a suspect whose turn it is, queue its graph, and return it.

        No more of one kind are repeated at once than it would take to believe that kind. The
        others wait, and are ruled bad designs here once it is believed.
        """
        if idle:
            self._repeating.clear()
        for trial in list(self._due):
            outcome = trial.outcome
            under_way = list(self._repeating.values()).count(outcome.kind)
            if self._kinds.would_be_proved(outcome, under_way):
                continue
            self._due.remove(trial)
            if not self._stands(trial):
                continue
            if self._kinds.is_believed(outcome) and not self._ledger.repeated(trial.task):
                self._kinds.note_believed(outcome)
                self._ledger.rule(trial, Ruling.BAD_DESIGN)
                continue
            self._ledger.try_again(trial, Ruling.REPEATED)
            self._repeating[trial.task] = outcome.kind
            return trial
        return None

    def _blame(self, outcome: Outcome, earlier: list[Outcome]) -> Fault | None:
        """Whose fault a failure is as it comes, given the graph's `earlier` ones."""
        if outcome.symptom is None:
            return None
        if outcome.symptom.declares_bad_design:
            return Fault.DESIGN
        if outcome.symptom in NEVER_THE_DESIGNS:
            return Fault.UNKNOWN
        if outcome.symptom == Symptom.AMBIGUOUS:
            return Fault.DESIGN if self._keep_going else Fault.UNKNOWN
        if self._keep_going and not self.has_worked and not outcome.points_to_machine:
            return Fault.DESIGN
        if len(earlier) + 1 >= MOST_STRIKES:
            return Fault.DESIGN
        may_be_the_worker = self._workers.is_unproven(outcome.worker)
        if self._kinds.has_failed_enough(outcome, earlier) and not may_be_the_worker:
            return Fault.DESIGN
        if self._kinds.is_believed(outcome) and not earlier:
            self._kinds.note_believed(outcome)
            return Fault.DESIGN
        return Fault.UNKNOWN

    def _succeeded(self, outcome: Outcome, started: int) -> None:
        self.tally.note_success()
        self._streak_at_control, self.given_up = 0, []
        if not math.isnan(outcome.seconds):  # a result that was looked up is no witness
            self._workers.note_success(outcome.worker)
            self.machine_worked(started, outcome.worker)

    def _failed(self, trial: Trial, tries: int, started: int) -> None:
        outcome = trial.outcome
        if outcome.symptom == Symptom.DECLARED and math.isnan(outcome.seconds):
            self.tally.failures += 1  # it was looked up, so it shows nothing of the machine
            return
        if started < self._outage_tick:
            self._withdraw([trial], Ruling.MACHINE_FAULT, "it began before an outage ended")
            return
        self.tally.streak += 1
        was_broken = self._workers.is_broken(outcome.worker)
        if streak := self._workers.note_failure(trial):
            if not was_broken:
                self._kinds.note_machines_fault(outcome)
            self._withdraw(streak, Ruling.MACHINE_FAULT, "its worker was broken")
            return
        if trial.fault == Fault.UNKNOWN and not needs_witness(outcome, tries):
            self._due.append(trial)
            return
        if outcome.symptom in NEVER_THE_DESIGNS and tries >= MACHINE_TRIES:
            self._ledger.rule(trial, Ruling.GIVEN_UP)
            trial = trial._replace(fault=Fault.MACHINE)
            self.given_up.append(trial)
        self._unwitnessed.append(_Failure(trial, self.tick(), time.monotonic()))

    def _withdraw(self, trials: list[Trial], ruling: Ruling, reason: str) -> None:
        numbers = {trial.number for trial in trials}
        with self._ledger.store.transaction():
            for trial in filter(self._stands, trials):
                self._ledger.try_again(trial, ruling, reason)
                self._kinds.forget(trial)
        self._unwitnessed = [each for each in self._unwitnessed if each.trial.number not in numbers]
        self.given_up = [trial for trial in self.given_up if trial.number not in numbers]

    def _stands(self, trial: Trial) -> bool:
        """Whether a failure has not been withdrawn or corrected since it came."""
        return self._ledger.requested(trial.task).number == trial.number

    def _read_earlier_runs(self) -> None:
        with self._ledger.reading() as standing:
            ran = [each for each in standing.rows.evaluations if each.fidelity == self.fidelity]
        ran = [each for each in ran if each.origin != Origin.IMPORTED]
        last_witness = max((each.number for each in ran if each.fault is None), default=0)
        for trial in sorted(self.trials(*FINISHED), key=lambda trial: trial.finished):
            if trial.request.attempt > 1:
                self._kinds.learn_from_repeat(trial, self._ledger.repeated(trial.task))
            if trial.status == Status.OK:
                self.tally.successes += 1
                continue
            self.tally.failures += 1
            if trial.from_runner and trial.finished > last_witness:
                self._unwitnessed.append(_Failure(trial, tick=0, time=-math.inf))


def needs_witness(outcome: Outcome, tries: int) -> bool:
    """Whether a graph that has failed so many times waits for a success before its next try."""
    if outcome.symptom == Symptom.RETRY:  # the evaluator asks for it, so only the last try waits
        return tries >= MACHINE_TRIES - 1
    if outcome.symptom in (Symptom.INTERRUPTED, Symptom.AMBIGUOUS):
        return True
    return tries % 2 == 1  # after the first failure, tries come in pairs, each pair after a witness
