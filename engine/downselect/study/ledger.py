"""The bookkeeping of a study: every change to its requests, evaluations and verdicts.

Each method is one transaction, or joins the caller's, so several processes may share a study.
"""

import itertools
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from downselect.base import plain
from downselect.base.packed import pack
from downselect.evaluation import (
    Evaluation,
    Fault,
    Holder,
    Origin,
    Outcome,
    Request,
    Ruling,
    Stage,
    Status,
    Task,
    Verdict,
)
from downselect.storage.store import Store
from downselect.study.standing import KNOWN, Standing, Trial

# The attempt of an evaluation that answers no request.
NO_ATTEMPT = 0
# How often a graph is tried while the machine is at fault, before it is left as an error.
MACHINE_TRIES = 4


class Ledger:
    def __init__(
        self, store: Store, required: Callable[[str], list[str]], price: Callable[[Task], float]
    ) -> None:
        """`required` gives the metrics that a level must return, and `price` a task's cost."""
        self.store, self._required, self.price = store, required, price
        self._standing = Standing(store.rows, required)

    @contextmanager
    def reading(self) -> Iterator[Standing]:
        """Where every graph stands, with all that any process has committed."""
        with self.store.transaction(write=False):
            if self._standing.rows is not self.store.rows:
                self._standing = Standing(self.store.rows, self._required)
            self._standing.catch_up()
            yield self._standing

    def trial(self, task: Task) -> Trial | None:
        with self.reading() as standing:
            return standing.trials.get(task)

    def requested(self, task: Task) -> Trial:
        """The trial of a task that is known to have one."""
        trial = self.trial(task)
        assert trial is not None
        return trial

    def trials(self, *statuses: Status) -> list[Trial]:
        """The trials with these statuses, in the order in which they were chosen."""
        with self.reading() as standing:
            found = [standing.trials[t] for each in statuses for t in standing.tasks_with[each]]
        return sorted(found, key=lambda trial: trial.request.chosen)

    def trials_of(self, row: int) -> list[Trial]:
        """A graph's trials, at every level and for every repeat."""
        with self.reading() as standing:
            tasks = dict.fromkeys(request.task for request in self.requests_of(row))
            return [standing.trials[task] for task in tasks]

    def next_run(self, row: int) -> Task:
        """The graph's first run in full that has neither a result nor a request under way."""
        tasks = (Task(row, repeat=number) for number in itertools.count())
        return next(filter(self._is_free, tasks))

    def evaluations_of(self, row: int) -> list[Evaluation]:
        """All of a graph's evaluations, withdrawn ones included, but not its controls."""
        with self.reading() as standing:
            every = standing.rows.evaluations_of.get(row, [])
            return [each for each in every if each.origin != Origin.CONTROL]

    def evaluations_for(self, task: Task) -> list[Evaluation]:
        return [each for each in self.evaluations_of(task.row) if each.task == task]

    def was_run(self, row: int, attempt: int) -> bool:
        """Whether a run has stored an outcome for this attempt."""
        return any(e.attempt == attempt and e.code is not None for e in self.evaluations_of(row))

    def is_called_off(self, request: Request) -> bool:
        """Whether a redo voided a request before it was answered."""
        answered = any(
            each.attempt == request.attempt and not self._is_spare(each)
            for each in self.evaluations_of(request.row)
        )
        now = self.requests_of(request.row)[request.attempt - 1]
        return now.stage == Stage.VOID and not answered

    def is_late(self, request: Request, outcome: Outcome) -> bool:
        """Whether an outcome for this request can only be kept as a spare. That is so if:

        - another attempt has given the graph its result;
        - the request was called off;
        - it is a failure, and the graph has been requested again or withdrawn since.
        """
        trial = self.requested(request.task)
        if trial.evaluation and trial.status in KNOWN:
            return trial.evaluation.attempt != request.attempt
        is_over = request.attempt < trial.request.attempt or trial.request.stage == Stage.VOID
        return self.is_called_off(request) or (is_over and outcome.status != Status.OK)

    def requests_of(self, row: int) -> list[Request]:
        with self.reading() as standing:
            return list(standing.rows.requests.get(row, []))

    def requests_for(self, task: Task) -> list[Request]:
        return [request for request in self.requests_of(task.row) if request.task == task]

    def repeated(self, task: Task) -> list[Outcome]:
        """The failures that led to the graph's present attempt, each followed by another try."""
        with self.reading() as standing:
            outcomes: list[Outcome] = []
            for evaluation in self.evaluations_for(task):
                if standing.ruling(evaluation) == Ruling.REPEATED:
                    outcomes.append(evaluation.outcome)
                elif standing.ruling(evaluation) in (Ruling.MACHINE_FAULT, Ruling.REDONE):
                    outcomes = []
            return outcomes

    def queue(
        self,
        task: Task,
        id: str,
        origin: Origin,
        round: int | None = None,
        forecasts: Mapping[str, Any] | None = None,
    ) -> None:
        """Request a graph, unless it is queued, pending or evaluated already."""
        with self.store.transaction():
            if self._is_free(task):
                row, attempt = task.row, len(self.requests_of(task.row)) + 1
                chosen = self.store.rows.revision + 1
                request = Request(row, attempt, id, Stage.QUEUED, origin, chosen, time.time())
                self.store.put_request(
                    request._replace(
                        fidelity=task.fidelity,
                        repeat=task.repeat,
                        round=round,
                        forecasts=pack(forecasts or {}),
                    )
                )

    def enqueue(self, task: Task, id: str, origin: Origin) -> None:
        """Like `queue`, but a graph that is queued already gets the priority of this `origin`."""
        with self.store.transaction():
            trial = self.trial(task)
            if trial and trial.status == Status.QUEUED:
                self.change(trial, origin=origin)
            else:
                self.queue(task, id, origin)

    def change(self, trial: Trial, **changes: Any) -> None:
        """Change fields of a graph's latest request."""
        with self.store.transaction():
            self.store.put_request(trial.request._replace(**changes))

    def hand_out(self, trials: Iterable[Trial], holder: Holder) -> list[Request]:
        changes: dict[str, Any] = {"stage": Stage.PENDING, "holder": holder, "time": time.time()}
        requests = [trial.request._replace(**changes) for trial in trials]
        with self.store.transaction():
            for request in requests:
                self.store.put_request(request)
        return requests

    def hand_back(self, requests: Iterable[Request]) -> None:
        """Queue again those of these requests that are still pending."""
        with self.store.transaction():
            for request in requests:
                if self.is_still_out(request):
                    self.change(self.requested(request.task), stage=Stage.QUEUED)

    def is_still_out(self, request: Request) -> bool:
        """Whether nobody has answered a request, or taken it back, since it was handed out."""
        trial = self.requested(request.task)
        return trial.status == Status.PENDING and trial.request.time == request.time

    def next_queued(self, count: int, first: Sequence[Task] = ()) -> list[Trial]:
        """The head of the queue. Those of the tasks `first` that are queued come before all."""
        with self.reading() as standing:
            ahead = dict.fromkeys(t for t in first if t in standing.tasks_with[Status.QUEUED])
            rest = (trial for trial in standing.queued() if trial.task not in ahead)
            queue = itertools.chain((standing.trials[task] for task in ahead), rest)
            return list(itertools.islice(queue, count))

    def is_awaited(self, request: Request, outcome: Outcome) -> bool:
        """Whether a run's outcome can still count for its request."""
        return not (self.was_run(request.row, request.attempt) or self.is_late(request, outcome))

    def keep_unawaited(self, request: Request, outcome: Outcome, code: str) -> None:
        """Keep a run's outcome that cannot count as a spare, unless it has been stored already."""
        if not self.was_run(request.row, request.attempt):
            self.keep_spare(request.task, request.attempt, outcome, code)

    def record(
        self,
        task: Task,
        attempt: int,
        outcome: Outcome,
        fault: Fault | None,
        code: str | None = None,
    ) -> Trial:
        """Answer one of a graph's requests. If the graph has a result already, this is a spare.

        `code` is the digest of the evaluator that ran, or None if a person told the result.
        """
        with self.store.transaction():
            trial = self.requested(task)
            if trial.status in KNOWN:
                self.keep_spare(task, attempt, outcome, code)
                return trial
            if trial.evaluation:  # an error, which this outcome shows not to be the last word
                self.rule(trial, Ruling.REDONE if trial.is_incomplete else Ruling.MACHINE_FAULT)
            handed_out = any(request.holder for request in self.requests_for(task))
            origin = trial.request.origin if handed_out else Origin.IMPORTED
            self._add(task, attempt, origin, outcome, fault, code)
            return self.requested(task)

    def correct(self, trial: Trial, outcome: Outcome, fault: Fault | None) -> None:
        """Put a result that a person told in the place of the graph's present one."""
        assert trial.evaluation is not None
        with self.store.transaction():
            self.rule(trial, Ruling.CORRECTED)
            self._add(trial.task, trial.evaluation.attempt, trial.origin, outcome, fault, None)

    def record_control(self, task: Task, outcome: Outcome, fault: Fault | None, code: str) -> None:
        with self.store.transaction():
            self._add(task, NO_ATTEMPT, Origin.CONTROL, outcome, fault, code)

    def keep_spare(
        self, task: Task, attempt: int, outcome: Outcome, code: str | None = None
    ) -> None:
        """Keep a result that was paid for but came too late to count."""
        with self.store.transaction():
            fault = None if outcome.status == Status.OK else Fault.UNKNOWN
            origin = self.requested(task).request.origin
            number = self._add(task, attempt, origin, outcome, fault, code)
            self.store.add_verdict(Verdict(number, Ruling.SPARE, "", time.time()))

    def rule(self, trial: Trial, ruling: Ruling, reason: str = "") -> None:
        """Give a verdict on the evaluation that counts for a graph."""
        assert trial.evaluation is not None
        verdict = Verdict(trial.evaluation.number, ruling, plain.printable(reason), time.time())
        with self.store.transaction():
            self.store.add_verdict(verdict)

    def withdraw(self, trial: Trial, ruling: Ruling, reason: str = "") -> None:
        """Take back a graph's result, or call off its request. The graph returns to the pool."""
        with self.store.transaction():
            if trial.evaluation:
                self.rule(trial, ruling, reason)
            self.change(trial, stage=Stage.VOID if ruling == Ruling.REDONE else Stage.RELEASED)

    def try_again(self, trial: Trial, ruling: Ruling, reason: str = "") -> None:
        """Withdraw a graph's result, and queue another attempt in the same place in the order."""
        with self.store.transaction():
            self.withdraw(trial, ruling, reason)
            request = trial.request
            self.change(
                trial,
                attempt=len(self.requests_of(trial.row)) + 1,
                stage=Stage.QUEUED,
                origin=Origin.USER if trial.origin == Origin.IMPORTED else request.origin,
                holder=None,
                time=time.time(),
            )

    def recover(self, keep_unsettled: bool = False) -> None:
        """Clear up after a run that has ended. Hold the run lock for this.

        The graphs that it held are queued again, and so are the failures that it had not settled.
        """
        with self.store.transaction():
            pending = [trial.request for trial in self.trials(Status.PENDING)]
            self.hand_back(request for request in pending if request.holder == Holder.RUNNER)
            for trial in self.trials(Status.ERROR):
                if trial.fault == Fault.UNKNOWN and not keep_unsettled:
                    self.try_again(trial, Ruling.UNSETTLED)

    def _is_free(self, task: Task) -> bool:
        trial = self.trial(task)
        return trial is None or trial.status == Status.RELEASED

    def _is_spare(self, evaluation: Evaluation) -> bool:
        with self.reading() as standing:
            return standing.ruling(evaluation) == Ruling.SPARE

    def _add(
        self,
        task: Task,
        attempt: int,
        origin: Origin,
        outcome: Outcome,
        fault: Fault | None,
        code: str | None,
    ) -> int:
        number = len(self.store.rows.evaluations) + 1
        cost = 0.0 if origin in (Origin.IMPORTED, Origin.CONTROL) else self.price(task)
        self.store.add_evaluation(
            Evaluation(
                number=number,
                row=task.row,
                attempt=attempt,
                origin=origin,
                outcome=outcome,
                fault=fault,
                cost=cost,
                version=self.store.setting("version"),
                code=code,
                time=time.time(),
                fidelity=task.fidelity,
                repeat=task.repeat,
            )
        )
        return number
