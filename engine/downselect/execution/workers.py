"""Places to evaluate a graph: this process, worker processes, or the user's executor."""

import contextlib
import multiprocessing
import os
import queue
import signal
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from typing import Any, NamedTuple, Protocol

import cloudpickle

from downselect.base.errors import Failed, InputError, Retry
from downselect.evaluation import Outcome, accident, interpret

CRASHED = "the worker crashed"


class Evaluator(NamedTuple):
    """The user's function, made to return an `Outcome` whatever happens."""

    evaluate: Callable[[Any], Any]
    required: Sequence[str]

    def __call__(self, graph: Any) -> Outcome:
        started = time.perf_counter()
        try:
            outcome = interpret(self.evaluate(graph), self.required)
            if outcome.status == "invalid":
                outcome = accident(outcome, outcome.reason)
        except (Failed, Retry) as error:
            outcome = interpret(error, self.required)
        except (Exception, SystemExit) as error:
            outcome = accident(interpret(error, self.required), traceback.format_exc())
        return outcome._replace(seconds=time.perf_counter() - started)


class Place(Protocol):
    def slots(self) -> int:
        """How many evaluations may run at once."""

    def submit(self, graph: Any) -> "Future[Outcome]": ...

    def close(self) -> None:
        """Stop whatever is still running."""


class InProcess:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def slots(self) -> int:
        return 1

    def submit(self, graph: Any) -> "Future[Outcome]":
        future: Future[Outcome] = Future()
        future.set_result(self._evaluator(graph))
        return future

    def close(self) -> None:
        pass


class Processes:
    """Local workers. Each has a process to itself, so a crash or a time-out costs one graph."""

    def __init__(self, evaluator: Evaluator, count: int, timeout: float | None) -> None:
        code = _pickled(evaluator)
        self._workers = [_Worker(code, timeout) for _ in range(count)]
        self._idle: queue.SimpleQueue[_Worker] = queue.SimpleQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(count)

    def slots(self) -> int:
        return len(self._workers)

    def submit(self, graph: Any) -> "Future[Outcome]":
        return self._threads.submit(self._run, graph)

    def close(self) -> None:
        for worker in self._workers:
            worker.close()
        self._threads.shutdown(cancel_futures=True)

    def _run(self, graph: Any) -> Outcome:
        worker = self._idle.get()
        try:
            return worker.run(graph)
        finally:
            self._idle.put(worker)


class Borrowed:
    """The user's executor or Dask client, which is left open."""

    def __init__(
        self, evaluator: Evaluator, executor: Any, count: int | None, timeout: float | None
    ) -> None:
        self._client = executor if hasattr(executor, "get_executor") else None
        self._executor = executor.get_executor(pure=False) if self._client else executor
        if not isinstance(self._executor, Executor):
            raise InputError("executor= takes a concurrent.futures.Executor or a Dask client.")
        self._count = count or getattr(executor, "_max_workers", None)
        shares_memory = isinstance(executor, ThreadPoolExecutor) and timeout is None
        self._task: Any = evaluator if shares_memory else _Remote(_pickled(evaluator), timeout)
        self._futures: list[Future[Outcome]] = []

    def slots(self) -> int:
        if self._client and not self._count:
            return max(sum(self._client.nthreads().values()), 1)
        return self._count or os.cpu_count() or 1

    def submit(self, graph: Any) -> "Future[Outcome]":
        future = self._executor.submit(self._task, graph)
        self._futures = [future, *(f for f in self._futures if not f.done())]
        return future

    def close(self) -> None:
        for future in self._futures:
            future.cancel()


class _Remote(NamedTuple):
    code: bytes
    timeout: float | None

    def __call__(self, graph: Any) -> Outcome:
        if self.timeout is None:
            return cloudpickle.loads(self.code)(graph)
        # Only a child process can be stopped, and a daemon, such as a Dask worker, may have none.
        multiprocessing.current_process().daemon = False
        with contextlib.closing(_Worker(self.code, self.timeout)) as worker:
            return worker.run(graph)


class _Worker:
    """One spawned process, started again after it dies or is stopped."""

    def __init__(self, code: bytes, timeout: float | None) -> None:
        self._code, self._timeout = code, timeout
        self._pool: Any = None
        self._pid: int | None = None
        self._closed = False
        self._lock = threading.Lock()

    def run(self, graph: Any) -> Outcome:
        started = time.perf_counter()
        try:
            pool = self._started()
            started = time.perf_counter()
            return pool.submit(_evaluate, graph).result(self._timeout)
        except TimeoutError:
            reason = f"timed out after {self._timeout:g} s"
            outcome = accident(Outcome("failed", reason=reason), reason)
        except BrokenExecutor as error:
            codes = str(error).partition("exit codes of the workers are ")[2].split("\n")[0]
            outcome = Outcome("retry", reason=f"{CRASHED} {codes}".strip())
        self._stop()
        return outcome._replace(seconds=time.perf_counter() - started)

    def close(self) -> None:
        self._closed = True
        self._stop()

    def _started(self) -> Any:
        import loky

        with self._lock:
            if self._closed:
                raise BrokenExecutor
            if self._pool is not None:
                return self._pool
            # A worker that uses JAX must leave the accelerator's memory to the others.
            environment = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
            pool = self._pool = loky.ProcessPoolExecutor(1, env=environment)
            ready = pool.submit(_begin, self._code, os.getpid())
        try:
            self._pid = ready.result()
        except BrokenExecutor:
            raise
        except Exception as error:
            raise InputError(f"A worker could not load evaluate: {error!r}.") from error
        return pool

    def _stop(self) -> None:
        with self._lock:
            pool, pid, self._pool, self._pid = self._pool, self._pid, None, None
        if pool is not None:
            pool.shutdown(kill_workers=True)
        if pid is not None:
            _kill_group(pid)


def _pickled(evaluator: Evaluator) -> bytes:
    try:
        return cloudpickle.dumps(evaluator)
    except Exception as error:
        raise InputError(
            f"evaluate cannot be sent to a worker ({error}). "
            "Open files, locks and connections inside it, not around it."
        ) from error


def _kill_group(leader: int) -> None:
    """End what a worker started, even processes whose own parents are gone."""
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


_evaluator: Evaluator


def _begin(code: bytes, parent: int) -> int:
    """In a new worker: lead a process group, and end it if the search's process dies."""
    global _evaluator

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        _kill_group(os.getpid())

    if hasattr(os, "setsid"):
        os.setsid()
        threading.Thread(target=watch, daemon=True).start()
    _evaluator = cloudpickle.loads(code)
    return os.getpid()


def _evaluate(graph: Any) -> Outcome:
    return _evaluator(graph)
