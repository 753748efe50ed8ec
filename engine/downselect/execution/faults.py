"""The fault policy: whose fault a failure was, and so whether it is paid for and learned from.

An exception may mean a bad design or a licence server that is down, and its type is only a hint.
Two tests settle it.

A *repeat* tests the design. A failure starts as a suspect, which costs nothing and teaches nothing.
Once a later evaluation has worked, the graph is tried again, and if it fails in the same way the
design is bad. When a kind of failure has proved to be the design's on a few graphs, it is believed
without a repeat.

A *control* tests the machine: a graph that has worked is evaluated again. One is run when a streak
of failures is unlikely, and when suspects are waiting and nothing else is running. If it fails,
every failure since the last success is withdrawn, even those that were believed.
"""

import itertools
import math
import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from downselect.evaluation import Fault, Origin, Outcome, Request, Ruling, Status, Symptom
from downselect.study.ledger import MACHINE_TRIES, Ledger
from downselect.study.standing import FINISHED, Trial

# A streak that chance would give less often than this calls for a control. That is also about the
# most that such controls add to a calm run.
UNLIKELY = 0.005
# A kind of failure is believed once it has repeated on this many graphs, and on one more for each
# time that it turned out to be the machine's.
GRAPHS_TO_BELIEVE = 2
# One in so many failures of a believed kind is repeated all the same, in case the belief is wrong.
SPOT_CHECK_EVERY = 100
# How often a graph must fail in the same way to be a bad design. Running out of memory and being
# pre-empted both show as a kill, so that takes one more, and is never believed of another graph.
STRIKES, STRIKES_IF_KILLED = 2, 3
# A kind that comes and goes could strike twice by chance.
MORE_STRIKES_IF_FLAKY = 2
# A graph that fails in a new way each time is a bad design after this many tries.
MOST_TRIES = 6
# Controls take turns among this many graphs, in case one of them has stopped working by itself.
CONTROL_GRAPHS = 3
# A scheduler's signal may reach the simulators this long before it reaches the run.
SIGNAL_LAG_SECONDS = 10.0
_NEVER_THE_DESIGNS = (Symptom.RETRY, Symptom.INTERRUPTED)


class _Failure(NamedTuple):
    """`tick` orders it among the starts of evaluations, and `time` is on the monotonic clock."""

    trial: Trial
    tick: int
    time: float


class FaultPolicy:
    """Records a run's outcomes, and rules on its failures.

    Attributes:
        streak: The failures in a row, controls apart.
        given_up: The graphs in a row that were left as errors.
        last_failure: The latest outcome that was not a result.
    """

    def __init__(self, ledger: Ledger, keep_going: bool) -> None:
        self._ledger, self._keep_going = ledger, keep_going
        self._clock = itertools.count(1)
        self.start_over()

    def start_over(self) -> None:
        """Forget all but what the study's rows say, as after a change of evaluator."""
        self._unwitnessed: list[_Failure] = []  # no evaluation that began after them has worked yet
        self._suspects: list[Trial] = []  # witnessed, and waiting for their turn to be repeated
        self._repeating: dict[int, str] = {}  # the kind of failure that each repeat is testing
        self._proved, self._passed, self._believed = Counter[str](), Counter[str](), Counter[str]()
        self._outage_tick = self._streak_at_control = 0
        self.streak = self._successes = self._failures = 0
        self.given_up: list[Trial] = []
        self.last_failure = Outcome()
        self._recall_earlier_runs()

    def tick(self) -> int:
        """The moment at which an evaluation starts, to pass to `record`."""
        return next(self._clock)

    @property
    def has_worked(self) -> bool:
        return self._successes > 0

    @property
    def unsettled(self) -> int:
        """The suspects. Each holds a place in the budget, since it may prove a bad design."""
        waiting = sum(failure.trial.fault == Fault.UNKNOWN for failure in self._unwitnessed)
        return waiting + len(self._suspects)

    @property
    def awaits_success(self) -> bool:
        """Whether a suspect cannot be repeated until something has worked."""
        return any(failure.trial.fault == Fault.UNKNOWN for failure in self._unwitnessed)

    def looks_like_outage(self) -> bool:
        """Whether the latest failure points to the machine, for when there is no control to ask."""
        return self.last_failure.points_to_machine and bool(self._unwitnessed)

    def record(self, request: Request, outcome: Outcome, started: int, code: str) -> None:
        """Store what an evaluation gave. `code` is the digest of the evaluator that ran."""
        row = request.row
        earlier = self._ledger.repeated(row)
        self._repeating.pop(row, None)
        fault = self._blame(outcome, earlier)
        trial = self._ledger.record(row, request.attempt, outcome, fault, code)
        self._learn(trial, earlier)
        if outcome.status == Status.OK:
            self._successes += 1
            self._failures += self.streak
            self.streak = self._streak_at_control = 0
            self.given_up = []
            if not math.isnan(outcome.seconds):  # a result that was looked up shows nothing
                self.machine_worked(started)
        elif trial.from_runner:  # and not a person's result, which came first
            self._failed(trial, len(earlier) + 1, started)

    def machine_worked(self, started: int) -> None:
        """An evaluation or a control has worked, so the machine was up after it `started`."""
        witnessed = [failure.trial for failure in self._unwitnessed if failure.tick < started]
        self._unwitnessed = [failure for failure in self._unwitnessed if failure.tick > started]
        self._suspects += [trial for trial in witnessed if trial.fault == Fault.UNKNOWN]
        self._streak_at_control = self.streak

    def machine_failed(self, outcome: Outcome) -> list[int]:
        """A control failed. Withdraw the failures since the last success, and give their rows."""
        self._passed[outcome.kind] += 1
        rows = self._withdraw(self._unwitnessed, Ruling.MACHINE_FAULT, outcome.reason)
        self._unwitnessed, self.given_up = [], []
        self.streak = self._streak_at_control = 0
        self._outage_tick = self.tick()
        return rows

    def outage_ended(self) -> None:
        """Whatever started before now and still fails is the outage's doing."""
        self._outage_tick = self.tick()

    def interrupted(self) -> None:
        """The run is being stopped. The same signal may have caused the latest failures."""
        since = time.monotonic() - SIGNAL_LAG_SECONDS
        recent = [failure for failure in self._unwitnessed if failure.time > since]
        self._withdraw(recent, Ruling.UNSETTLED, "the run was stopped")

    def streak_is_unlikely(self) -> bool:
        """Whether to run a control. After one that passed, the streak must first double.

        With s successes and f failures before it, and a uniform prior on the failure rate, a streak
        of n has the probability ∏ (f + 1 + i) / (s + f + 2 + i), over i from 0 to n − 1.
        """
        if not self.streak or self.streak < 2 * self._streak_at_control:
            return False
        chance, failures, total = 1.0, self._failures + 1, self._successes + self._failures + 2
        for step in range(self.streak):
            chance *= (failures + step) / (total + step)
        return chance < UNLIKELY

    def ends_in_doubt(self) -> bool:
        """Whether the run would end on an accident, which could be the start of an outage."""
        return any(each.trial.outcome.status == Status.ERROR for each in self._unwitnessed)

    def control_rows(self) -> list[int]:
        """The quickest graphs that have worked. An imported result shows nothing of the machine."""
        worked = [t for t in self._ledger.trials(Status.OK) if t.origin != Origin.IMPORTED]
        worked.sort(key=lambda trial: (not trial.from_runner, trial.outcome.seconds))
        return [trial.row for trial in worked[:CONTROL_GRAPHS]]

    def queue_repeats(self, idle: bool) -> int:
        """Queue the suspects whose turn it is, and return how many.

        No more of one kind are repeated at once than it would take to believe that kind.
        """
        if idle:
            self._repeating.clear()
        suspects, self._suspects, queued = self._suspects, [], 0
        for trial in filter(self._stands, suspects):
            outcome = trial.outcome
            lacking = self._proofs_lacking(outcome)
            if self._believes(outcome):
                self._ledger.rule(trial, Ruling.BAD_DESIGN)
            elif lacking and list(self._repeating.values()).count(outcome.kind) >= lacking:
                self._suspects.append(trial)
            else:
                self._ledger.try_again(trial, Ruling.REPEATED)
                self._repeating[trial.row] = outcome.kind
                queued += 1
        return queued

    def _blame(self, outcome: Outcome, earlier: list[Outcome]) -> Fault | None:
        if outcome.symptom is None:
            return None
        if outcome.symptom.is_verdict:
            return Fault.DESIGN
        if outcome.symptom in _NEVER_THE_DESIGNS:
            return Fault.UNKNOWN
        if outcome.symptom == Symptom.AMBIGUOUS:
            return Fault.DESIGN if self._keep_going else Fault.UNKNOWN
        if self._keep_going and not self.has_worked and not outcome.points_to_machine:
            return Fault.DESIGN
        strikes = 1 + sum(each.kind == outcome.kind for each in earlier)
        if strikes >= self._strikes_needed(outcome) or len(earlier) + 1 >= MOST_TRIES:
            return Fault.DESIGN
        return Fault.DESIGN if self._believes(outcome) else Fault.UNKNOWN

    def _strikes_needed(self, outcome: Outcome) -> int:
        strikes = STRIKES_IF_KILLED if outcome.symptom == Symptom.KILLED else STRIKES
        return strikes + (MORE_STRIKES_IF_FLAKY if self._passed[outcome.kind] else 0)

    def _proofs_lacking(self, outcome: Outcome) -> int | None:
        """On how many more graphs this kind must repeat to be believed; None if it never is."""
        if outcome.symptom in (*_NEVER_THE_DESIGNS, Symptom.KILLED, Symptom.AMBIGUOUS):
            return None
        kind = outcome.kind
        spot_checks = self._believed[kind] // SPOT_CHECK_EVERY
        return GRAPHS_TO_BELIEVE + self._passed[kind] + spot_checks - self._proved[kind]

    def _believes(self, outcome: Outcome) -> bool:
        """Whether to take this failure for the design's without a repeat. It counts if so."""
        lacking = self._proofs_lacking(outcome)
        if lacking is None or lacking > 0:
            return False
        self._believed[outcome.kind] += 1
        return True

    def _learn(self, trial: Trial, earlier: list[Outcome]) -> None:
        """Note what a repeat showed about the kinds of the `earlier` failures."""
        for kind in {outcome.kind for outcome in earlier}:
            if trial.status == Status.OK:
                self._passed[kind] += 1
            elif trial.status == Status.FAILED and trial.outcome.kind == kind:
                self._proved[kind] += 1

    def _failed(self, trial: Trial, tries: int, started: int) -> None:
        self.last_failure = outcome = trial.outcome
        if started < self._outage_tick:
            self._ledger.try_again(trial, Ruling.MACHINE_FAULT, "it began before an outage ended")
            return
        self.streak += 1
        if outcome.symptom in _NEVER_THE_DESIGNS and tries >= MACHINE_TRIES:
            self._ledger.rule(trial, Ruling.GIVEN_UP)
            trial = trial._replace(fault=Fault.MACHINE)
            self.given_up.append(trial)
        elif outcome.symptom == Symptom.RETRY and tries < MACHINE_TRIES - 1:
            # The evaluator asked for another try. Only the last one waits for a success.
            self._suspects.append(trial)
            return
        self._unwitnessed.append(_Failure(trial, self.tick(), time.monotonic()))

    def _withdraw(self, failures: Iterable[_Failure], ruling: Ruling, reason: str) -> list[int]:
        with self._ledger.store.transaction():
            trials = [failure.trial for failure in failures if self._stands(failure.trial)]
            for trial in trials:
                self._ledger.try_again(trial, ruling, reason)
        return [trial.row for trial in trials]

    def _stands(self, trial: Trial) -> bool:
        """Whether nobody has corrected or redone a failure since it came."""
        now = self._ledger.trial(trial.row)
        return now is not None and now.number == trial.number

    def _recall_earlier_runs(self) -> None:
        finished = sorted(self._ledger.trials(*FINISHED), key=lambda trial: trial.finished)
        for trial in finished:
            if trial.request.attempt > 1:
                self._learn(trial, self._ledger.repeated(trial.row))
            if trial.origin == Origin.IMPORTED:
                continue
            if trial.status == Status.OK:
                self._successes += 1
                self._unwitnessed = []
            else:
                self._failures += 1
                if trial.from_runner:
                    self._unwitnessed.append(_Failure(trial, 0, -SIGNAL_LAG_SECONDS))
