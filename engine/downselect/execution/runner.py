"""Keep the workers busy until a study has spent its budget."""

import math
import time
from collections import deque
from collections.abc import Callable
from concurrent import futures
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any

from downselect.base import progress
from downselect.base.errors import DownselectError, InputError, Stopped
from downselect.evaluation import Outcome, accident, accident_details
from downselect.execution.command import Command
from downselect.execution.workers import CRASHED, Borrowed, Evaluator, InProcess, Place, Processes
from downselect.problem import Problem
from downselect.study.study import Study, whole_number

MAX_WORKERS = 10_000
_ACCIDENTS, _FAILURES, _OUTAGE = 10, 100, 10


@dataclass(frozen=True)
class Plan:
    """How to run a study. Any of this may change when it is resumed.

    Attributes:
        budget: Evaluations in all, those of earlier runs included.
        batch: Graphs chosen at a time. Smaller batches spend fewer evaluations and more fits.
        workers: Local processes; with `executor`, how many evaluations to keep on it.
        timeout: Seconds after which an evaluation, with every process it started, is ended.
        executor: A `concurrent.futures.Executor` or a Dask client.
        until_recall: Stop once this share of the top k is found, by `Recall.reaches`.
        until: Stop once this function of the study is true. It is asked between batches.
        retry_failed: First try the failed graphs again.
        keep_going: Do not stop because everything has failed so far.
    """

    budget: int
    batch: int | None = None
    workers: int | None = None
    timeout: float | None = None
    executor: Any = None
    until_recall: float | None = None
    until: Callable[[Study], bool] | None = None
    retry_failed: bool = False
    keep_going: bool = False

    @classmethod
    def of(cls, problem: Problem, budget: int | None, *rest: Any, **more: Any) -> "Plan":
        """A plan whose budget is, by default, the problem's own."""
        budget = getattr(problem, "budget", None) if budget is None else budget
        if budget is None:
            raise InputError("The budget is missing: say how many evaluations to spend.")
        return cls(budget, *rest, **more)

    def __post_init__(self) -> None:
        for name in ("budget", "batch", "workers"):
            if (value := getattr(self, name)) is not None:
                object.__setattr__(self, name, whole_number(name, value, int(name != "budget")))
        if (self.workers or 0) > MAX_WORKERS:
            raise InputError(f"{self.workers:,} workers is past the limit of {MAX_WORKERS:,}.")
        if self.timeout is not None and not 0 < self.timeout < 1e9:
            raise InputError(f"timeout must be a positive number of seconds, not {self.timeout}.")
        if self.until_recall is not None and not 0 < self.until_recall < 1:
            raise InputError(f"until_recall must be between 0 and 1, not {self.until_recall}.")


def run(study: Study, plan: Plan) -> None:
    """Evaluate what the study asks for, until the plan says to stop."""
    with study.folder.lock("run", wait=1.0) as alone:
        if not alone:
            raise DownselectError(f"Another run is working on {study.path}. Stop it, or wait.")
        study.recover()
        if plan.retry_failed:
            study.retry()
        try:
            with closing(_place(study, plan)) as place:
                _Run(study, plan, place).finish()
        finally:
            with suppress(DownselectError):
                study.recover()


def _place(study: Study, plan: Plan) -> Place:
    evaluate = study.problem.evaluate
    if evaluate is None:
        raise InputError("This study has no evaluator: give a command, or use ask and tell.")
    if isinstance(evaluate, Command) and evaluate.folder is None and study.path:
        evaluate = Command(evaluate.words, study.path / "jobs")
    evaluator = Evaluator(evaluate, study.problem.learned)
    if plan.executor is not None:
        return Borrowed(evaluator, plan.executor, plan.workers, plan.timeout)
    if plan.workers or plan.timeout or isinstance(evaluate, Command):
        return Processes(evaluator, plan.workers or 1, plan.timeout)
    return InProcess(evaluator)


class _Run:
    """With one slot, it chooses only when nothing is out, so that the search is repeatable.

    With several, it chooses in a thread, early enough that the queue does not run dry.
    """

    def __init__(self, study: Study, plan: Plan, place: Place) -> None:
        self.study, self.plan, self.place = study, plan, place
        self.batch = plan.batch or study.default_batch
        self.budget = min(plan.budget, len(study.pool))
        self.spent = study.spent
        self.held: deque[Any] = deque()
        self.running: dict[futures.Future[Outcome], str] = {}
        self.chooser = futures.ThreadPoolExecutor(1)
        self.choosing: futures.Future[int] | None = None
        self.dry = self.stopping = False
        self.crashed: set[str] = set()
        self.outage: list[str] = []
        self.any_ok = bool(study.trials("ok"))
        self.evaluation_seconds, self.choice_seconds = math.inf, 10.0

    def finish(self) -> None:
        self._check_start()
        with progress.task("Evaluating", self.budget) as self.show, self.chooser:
            self._show_standing()
            try:
                while self._feed():
                    awaited: list[Any] = [*self.running, *filter(None, [self.choosing])]
                    futures.wait(awaited, timeout=5, return_when=futures.FIRST_COMPLETED)
                    self._collect()
                    self._check_outage()
                    self._check_start()
            except (KeyboardInterrupt, Stopped):
                self._collect()
                self.place.close()
                raise
        self._check_start(ended=True)

    @property
    def left(self) -> int:
        return 0 if self.stopping else self.budget - self.spent - len(self.running)

    def _feed(self) -> bool:
        """Start what can be started; say whether there is anything to wait for."""
        slots = self.place.slots()
        if self.choosing and self.choosing.done():
            self.dry, self.choosing = not self.choosing.result(), None
        while len(self.running) < slots and self.left > 0 and (self.held or self._take(slots)):
            graph = self.held.popleft()
            id = graph.graph["id"]
            try:
                self.running[self.place.submit(graph)] = id
            except (futures.BrokenExecutor, RuntimeError) as error:
                raise Stopped(f"The executor takes no more work: {error}") from error
        if slots > 1 and not self.choosing and not self.dry:
            pace = 2 * slots * self.choice_seconds / self.evaluation_seconds
            # Where results come far faster than any refit, choosing early only makes choices stale.
            most = max(slots, self.batch)
            reserve = min(math.ceil(pace), most) if 0 < pace <= 8 * most else slots // 2
            queued = self.study.count("queued")
            wanted = reserve + slots - len(self.running) - queued
            if wanted >= 0 and queued < self.left:
                self.choosing = self.chooser.submit(self._choose, max(self.batch, wanted))
        return bool(self.running or self.choosing)

    def _take(self, slots: int) -> bool:
        if slots == 1 and not self._enough() and not self.study.count("queued"):
            self._choose(self.batch)
        if not self._enough():
            count = self.batch if slots == 1 else slots - len(self.running)
            self.held.extend(self.study.take(min(count, self.left), "runner"))
        return bool(self.held)

    def _choose(self, count: int) -> int:
        started = time.perf_counter()
        chosen = self.study.choose(count)
        self.choice_seconds = max(time.perf_counter() - started, self.choice_seconds * 0.8)
        self._show_standing()
        return chosen

    def _enough(self) -> bool:
        wanted, until = self.plan.until_recall, self.plan.until
        recall = wanted and self.study.recall
        if (
            wanted
            and not recall
            and any(t.origin == "strategy" for t in self.study.trials("queued"))
        ):
            raise InputError(
                "until_recall needs a strategy that estimates recall: the default does."
            )
        self.stopping |= bool(recall and wanted and recall.reaches(wanted))
        self.stopping |= bool(until and until(self.study))
        return self.stopping

    def _collect(self) -> None:
        for future in [future for future in self.running if future.done()]:
            id = self.running.pop(future)
            outcome = self._outcome(future, id)
            # A result that a person told meanwhile gives way, and stays among the attempts.
            status = self.study.tell(id, outcome, correct=True)
            self.spent += status != "queued"
            self.any_ok |= status == "ok"
            self.dry = False
            if status != "queued":
                self.outage = [*self.outage, id] if status == "error" else []
            if outcome.seconds > 0:
                known = self.evaluation_seconds < math.inf
                before = self.evaluation_seconds if known else outcome.seconds
                self.evaluation_seconds = 0.9 * before + 0.1 * outcome.seconds
            self.show(completed=self.spent)

    def _outcome(self, future: "futures.Future[Outcome]", id: str) -> Outcome:
        try:
            outcome = future.result()
        except DownselectError:
            raise
        except Exception as error:
            outcome = Outcome("retry", reason=f"{CRASHED}: {error!r:.200}")
        if outcome.reason.startswith(CRASHED):
            if id in self.crashed:  # twice on one graph is the design's doing
                return accident(outcome, outcome.reason)
            self.crashed.add(id)
        return outcome

    def _check_outage(self) -> None:
        if len(self.outage) >= _OUTAGE:
            reason = self.study.trials("error")[-1].reason
            self.study.retry(self.outage)
            raise Stopped(
                f"The machine failed on {len(self.outage)} graphs in a row: {reason}\n"
                "They spent no budget, and run first when the study is resumed."
            )

    def _check_start(self, ended: bool = False) -> None:
        if self.any_ok or self.plan.keep_going:
            return
        failed = [t for t in self.study.trials("failed", "error") if t.origin != "imported"]
        details = [accident_details(trial.stored) for trial in failed]
        limit = _ACCIDENTS if all(details) else min(_FAILURES, max(self.budget // 2, _ACCIDENTS))
        if failed and (ended or len(failed) >= limit):
            stop = Stopped(
                f"All {len(failed)} evaluations so far failed. The first, of graph "
                f"{failed[0].id!r}: {failed[0].reason}\n"
                "Once that is put right, try them again with retry_failed=True (--retry-failed). "
                "If they really are bad designs, carry on with keep_going=True (--keep-going)."
            )
            stop.details = details[0]
            raise stop

    def _show_standing(self) -> None:
        if progress.visible():
            self.show(completed=self.spent, note=self.study.result(refresh=False).headline())
