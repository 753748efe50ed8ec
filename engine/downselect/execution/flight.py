"""The evaluations that are running: starting them, and storing each outcome as it comes."""

import math
import time
from collections.abc import Mapping
from concurrent import futures
from typing import Any, NamedTuple

from downselect.base import signals
from downselect.base.errors import DownselectError, StorageError
from downselect.evaluation import (
    FULL_FIDELITY,
    Fault,
    Outcome,
    Request,
    Ruling,
    Status,
    Symptom,
    Task,
)
from downselect.execution.clock import Clock, TimeIsUp
from downselect.execution.command import Command
from downselect.execution.evaluator_check import EvaluatorCheck
from downselect.execution.faults import FaultPolicy
from downselect.execution.jobs import Label
from downselect.execution.places import Place
from downselect.execution.stopping import StopRules
from downselect.execution.streaks import Tally
from downselect.storage import rescue
from downselect.study.judging import failure
from downselect.study.ledger import NO_ATTEMPT
from downselect.study.study import Study

# How often a run that is waiting looks for a signal, and whether its cluster is still there.
_WAKE_SECONDS = 0.25
# The mean time of an evaluation is over the last ten or so.
_NEW_TIME_WEIGHT = 0.1
# A broken worker is often free again at once, and would be given graph after graph. So after its
# failure nothing starts until another worker has finished, or for this long.
_BROKEN_WORKER_PAUSE_SECONDS = 60.0


class _Job(NamedTuple):
    """`started` is the fault policy's tick, and `code` the evaluator's digest then."""

    request: Request
    started: int
    code: str
    cost: float
    time: float


class Flight:
    """The evaluations in flight. No outcome that has come is dropped, whatever else goes wrong.

    Attributes:
        trouble: The first reason to stop that an outcome gave. The scheduler raises it.
        seconds: The recent mean time of an evaluation, or None before the first.
    """

    def __init__(
        self,
        study: Study,
        place: Place,
        faults: Mapping[str, FaultPolicy],
        rules: Mapping[str, StopRules],
        check: EvaluatorCheck,
        clock: Clock,
    ) -> None:
        """`faults` and `rules` are by level."""
        self._clock = clock
        self._study, self._place, self._faults = study, place, faults
        self._rules, self._check = rules, check
        self._jobs: dict[futures.Future[Outcome], _Job] = {}
        with study.store.transaction(write=False):
            self._version = study.store.setting("version")
        self.trouble: DownselectError | None = None
        self.seconds: float | None = None
        self._paused_until = -math.inf

    def __len__(self) -> int:
        return len(self._jobs)

    @property
    def cost(self) -> float:
        """What the running evaluations will take from the budget."""
        return sum(job.cost for job in self._jobs.values())

    def has_room(self) -> bool:
        """Whether another evaluation should start."""
        is_paused = bool(self._jobs) and time.monotonic() < self._paused_until
        return len(self._jobs) < self._place.slots() and not is_paused

    def start(self, request: Request) -> "futures.Future[Outcome]":
        tick, cost = self._faults[request.fidelity].tick(), self._study.ledger.price(request.task)
        job = _Job(request, tick, self._check.code, cost, time.monotonic())
        future = self._submit(request.task, request.attempt)
        self._jobs[future] = job
        return future

    def wait(self, *others: "futures.Future[Any]", seconds: float = _WAKE_SECONDS) -> None:
        """Wait for a job or one of the `others`, for `seconds` at most, and store what came."""
        awaited, seconds = [*self._jobs, *others], min(seconds, _WAKE_SECONDS)
        if not awaited:
            time.sleep(seconds)
        elif not any(future.done() for future in awaited):
            futures.wait(awaited, seconds, futures.FIRST_COMPLETED)
        self.collect()
        signals.checkpoint()
        self._clock.check()
        self._rules[FULL_FIDELITY].check_presence(self._place)

    def pause(self, seconds: float, until: "futures.Future[Outcome] | None" = None) -> None:
        """Start nothing for this long, or only `until` one job is done."""
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0 and not (until and until.done()):
            self.wait(seconds=left)
        self.collect()

    def make_room(self, witnesses: Tally | None) -> None:
        """Wait for a free slot. With `witnesses`, also wait until that tally has one more success.

        The wait ends in any case when nothing is running.
        """
        successes = witnesses.successes if witnesses else 0
        while self._jobs and (
            len(self._jobs) >= self._place.slots()
            or (witnesses and witnesses.successes == successes)
        ):
            self.wait()

    def drain(self) -> None:
        while self._jobs:
            self.wait()

    def control(self, task: Task) -> Outcome:
        """Evaluate a graph again and wait for it, while the others go on. Store it as a control."""
        signals.checkpoint()
        if not self._clock.has_time_for(task.fidelity, self._study.ledger.price(task)):
            raise TimeIsUp
        future = self._submit(task, NO_ATTEMPT)
        while not future.done():
            self.wait(future)
        outcome = _outcome_of(future)
        fault = None if outcome.status == Status.OK else Fault.UNKNOWN
        self._study.ledger.record_control(task, outcome, fault, self._check.code)
        return outcome

    def collect(self, closed: bool = False) -> None:
        """Store the outcomes that have come. If the place is `closed`, leave out interruptions."""
        done, from_broken_workers = [future for future in self._jobs if future.done()], 0
        for future in done:
            job = self._jobs[future]
            try:
                outcome = _outcome_of(future)
            except DownselectError as error:
                self.trouble = self.trouble or error
            else:
                if not (closed and outcome.symptom == Symptom.INTERRUPTED):
                    self._store(job, outcome)
                from_broken_workers += self._faults[job.request.fidelity].is_broken(outcome.worker)
            # Only now, so that a job whose storing is interrupted is collected again.
            del self._jobs[future]
        if done:
            pause = _BROKEN_WORKER_PAUSE_SECONDS if from_broken_workers == len(done) else 0.0
            self._paused_until = time.monotonic() + pause

    def give_up_overruns(self) -> None:
        """At the time limit, store the jobs that have taken most of the run as unpaid errors."""
        self.collect()
        ledger = self._study.ledger
        for job in self._jobs.values():
            seconds, request = time.monotonic() - job.time, job.request
            if seconds > self._clock.too_long and ledger.is_still_out(request):
                reason = f"it had run for {seconds:.0f} s when the time limit ended the run"
                outcome = failure(Symptom.TIMEOUT, reason)._replace(seconds=seconds)
                with self._study.store.transaction():
                    trial = ledger.record(
                        request.task, request.attempt, outcome, Fault.UNKNOWN, job.code
                    )
                    ledger.rule(trial, Ruling.GIVEN_UP)

    def collect_stragglers(self, seconds: float) -> None:
        """After the place was closed, wait this long for the results of what could not be ended."""
        end = time.monotonic() + seconds
        self.collect(closed=True)
        while self._jobs and time.monotonic() < end:
            futures.wait(list(self._jobs), _WAKE_SECONDS, futures.FIRST_COMPLETED)
            self.collect(closed=True)
            signals.checkpoint()

    def _submit(self, task: Task, attempt: int) -> "futures.Future[Outcome]":
        study, id = self._study, str(self._study.pool.ids[task.row])
        # A program reads its graph as text in any case.
        is_program = isinstance(study.problem.levels[task.fidelity].evaluate, Command)
        graph = study.candidates.graph(id, as_text=is_program)
        return self._place.submit(graph, Label.of(study.settings["id"], id, attempt, task))

    def _store(self, job: _Job, outcome: Outcome) -> None:
        request, ledger = job.request, self._study.ledger
        faults, rules = self._faults[request.fidelity], self._rules[request.fidelity]
        try:
            with self._study.store.transaction():
                if not ledger.is_awaited(request, outcome):
                    ledger.keep_unawaited(request, outcome, job.code)
                    return
                self.trouble = self.trouble or rules.check_readable(request.id, outcome)
                faults.record(request, outcome, job.started, job.code)
        except StorageError as error:
            self._rescue(job, outcome, error)
            return
        if outcome.status == Status.OK:
            rules.made_progress()
        if outcome.seconds > 0:
            self._clock.note(request.fidelity, outcome.seconds, job.cost)
            before = self.seconds or outcome.seconds
            self.seconds = before + _NEW_TIME_WEIGHT * (outcome.seconds - before)

    def _rescue(self, job: _Job, outcome: Outcome, error: StorageError) -> None:
        """Save a result that the store would not take, and add where it is to the error."""
        message = str(self.trouble if isinstance(self.trouble, StorageError) else error)
        if outcome.status != Status.ERROR:
            request = job.request
            rescued = rescue.Rescued(
                request.id,
                request.attempt,
                request.fidelity,
                request.repeat,
                self._version,
                job.code,
                outcome,
            )
            path = rescue.save(self._study.settings["id"], rescued)
            message += f"\nGraph {request.id!r} gave {outcome.reason or dict(outcome.metrics)}. "
            message += (
                f"That is saved in {path}, and the study's next run on this machine takes it in."
                if path
                else "That could not be saved anywhere, so note it and tell it later."
            )
        self.trouble = StorageError(message)


def _outcome_of(future: "futures.Future[Outcome]") -> Outcome:
    """An evaluator never raises, so an exception here is the executor's."""
    if future.cancelled():
        return _lost("the executor cancelled it")
    error = future.exception()
    if error is None:
        return future.result()
    if isinstance(error, DownselectError):
        raise error
    return _lost(f"the executor lost it: {error!r:.200}")


def _lost(reason: str) -> Outcome:
    return failure(Symptom.INTERRUPTED, reason)._replace(seconds=0.0)
