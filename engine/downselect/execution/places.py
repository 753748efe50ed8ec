"""Places to evaluate a graph: this process, worker processes, or the user's executor."""

import os
import queue
import threading
import uuid
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any, NamedTuple

import cloudpickle

from downselect.base.errors import Stopped
from downselect.evaluation import Outcome
from downselect.execution import shipping
from downselect.execution.evaluator import Evaluator
from downselect.execution.jobs import Label
from downselect.execution.worker import Worker

if TYPE_CHECKING:
    import networkx as nx


class PlaceLost(Stopped):
    """Nothing more can be evaluated here, and what was running will not finish."""


class Place:
    imports_afresh = False
    """Whether evaluations run in processes that import the evaluator's modules for themselves."""

    def slots(self) -> int:
        """How many evaluations to keep running."""
        return 1

    def submit(self, graph: "nx.Graph", label: Label) -> "Future[Outcome]":
        raise NotImplementedError

    def absence(self) -> str | None:
        """Why nothing can run here at the moment, if that is so."""
        return None

    def renew(self) -> None:
        """Have the next evaluations run in new processes. Nothing is running."""

    def close(self) -> None:
        """End whatever can be ended, and cancel what has not started."""


class InProcess(Place):
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def submit(self, graph: "nx.Graph", label: Label) -> "Future[Outcome]":
        future: Future[Outcome] = Future()
        future.set_result(self._evaluator(graph, label))
        return future


class Processes(Place):
    """Local workers, each watched by a thread."""

    imports_afresh = True

    def __init__(self, evaluator: Evaluator, count: int, timeout: float | None) -> None:
        packed = shipping.pack(evaluator)
        self._workers = [Worker(packed, timeout) for _ in range(count)]
        self._idle: queue.SimpleQueue[Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def slots(self) -> int:
        return len(self._workers)

    def submit(self, graph: "nx.Graph", label: Label) -> "Future[Outcome]":
        return self._threads.submit(self._run, cloudpickle.dumps((graph, label)))

    def renew(self) -> None:
        for worker in self._workers:
            worker.kill()

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, packed_job: bytes) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(packed_job)
        finally:
            self._idle.put(worker)


class Borrowed(Place):
    """The user's executor, which is left open.

    Each of its workers evaluates in a child process, so that a design which crashes cannot break
    the executor. Only threads without a time limit evaluate directly, as they share our memory.
    """

    def __init__(
        self, evaluator: Evaluator, executor: Executor, count: int | None, timeout: float | None
    ) -> None:
        self._executor, self._evaluator = executor, evaluator
        self._count = count or getattr(executor, "_max_workers", None)
        self._run = uuid.uuid4().hex
        direct = isinstance(executor, ThreadPoolExecutor) and timeout is None
        self._task = None if direct else _InChild(self._run, shipping.pack(evaluator), timeout)
        self.imports_afresh = not direct
        self._futures: list[Future[Outcome]] = []

    def slots(self) -> int:
        return self._count or os.cpu_count() or 1

    def submit(self, graph: "nx.Graph", label: Label) -> "Future[Outcome]":
        call: tuple[Any, ...] = self._evaluator, graph, label
        if self._task:
            call = self._task, cloudpickle.dumps((graph, label))
        try:
            future = self._executor.submit(*call)
        except Exception as error:  # each kind of executor has its own way to say that it is closed
            raise PlaceLost(
                f"The executor takes no more work ({error}). Nothing was spent on what it was "
                "running. Resume with one that works."
            ) from error
        self._futures = [future, *(each for each in self._futures if not each.done())]
        return future

    def renew(self) -> None:
        self._run = uuid.uuid4().hex
        self._task = self._task and self._task._replace(run=self._run)

    def close(self) -> None:
        for future in self._futures:
            future.cancel()
        close_children(self._run)


# In an executor's process: for each thread, the run that it last worked for, and its child.
_children: dict[int, tuple[str, Worker]] = {}


class _InChild(NamedTuple):
    """The task that an executor gets. A thread keeps its child from one evaluation to the next."""

    run: str
    packed_evaluator: bytes
    timeout: float | None

    def __call__(self, packed_job: bytes) -> Outcome:
        thread = threading.get_ident()
        run, worker = _children.get(thread, (None, None))
        if worker is None or run != self.run:
            if worker is not None:
                worker.close()
            worker = Worker(self.packed_evaluator, self.timeout)
            _children[thread] = self.run, worker
        return worker.run(packed_job)


def close_children(run: str) -> None:
    """End the evaluations that this process is running for a run."""
    for owner, worker in list(_children.values()):
        if owner == run:
            worker.close()


# A forked executor must start children of its own, and not take over this process's.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_children.clear)
