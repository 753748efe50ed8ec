"""A child process that evaluates graphs, so that a crash or a time-out costs one graph only."""

import contextlib
import itertools
import multiprocessing
import os
import signal
import sys
import threading
import time
from typing import Any

import cloudpickle
import psutil
from loky.backend import get_context

from downselect.base.errors import InputError
from downselect.evaluation import Outcome, Symptom
from downselect.execution import shipping
from downselect.execution.evaluator import worker_name
from downselect.study.judging import exit_failure, failure

# How often each side looks whether the other is alive, and whether the job is suspended.
_TICK_SECONDS = 0.25
# A process whose pipe has closed gets this long to end, so that its exit status is known.
_EXIT_SECONDS = 5.0
# A worker that uses JAX must leave the accelerator's memory to the others.
_ENVIRONMENT = {"XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
_numbers = itertools.count(1)
_CLOSED = failure(Symptom.INTERRUPTED, "the run was stopped")


class _Ended(Exception):
    """The process is gone, or has to go, with this outcome for its job."""


class Worker:
    """One process, started when it is first needed and again after it has died or been stopped.

    One thread calls `run`. Any thread may call `close`.
    """

    def __init__(self, packed_evaluator: bytes, timeout: float | None) -> None:
        self._packed, self._timeout = packed_evaluator, timeout
        self._process: Any = None
        self._pipe: Any = None
        self._name = worker_name(f"child {next(_numbers)}")
        self._closed = False
        self._lock = threading.Lock()

    def run(self, packed_job: bytes) -> Outcome:
        """Evaluate a pickled pair of a graph and its label."""
        started = time.perf_counter()
        try:
            if self._process is None or not self._process.is_alive():
                self._start()
                started = time.perf_counter()
            outcome = self._exchange(packed_job, self._timeout)
        except _Ended as ended:
            self.kill()
            outcome = ended.args[0]._replace(seconds=time.perf_counter() - started)
        except BaseException:
            self.kill()
            raise
        return outcome._replace(worker=self._name)

    def close(self) -> None:
        self._closed = True
        self.kill()

    def _start(self) -> None:
        self.kill()
        with self._lock:
            if self._closed:
                raise _Ended(_CLOSED)
            # A daemon, such as a Dask worker, would be forbidden to have children.
            multiprocessing.current_process().daemon = False
            self._pipe, theirs = multiprocessing.Pipe()
            arguments = theirs, os.getpid(), multiprocessing.get_start_method(allow_none=True)
            # loky's processes do not import the user's script, so it needs no __main__ guard.
            process = get_context("loky").Process(
                target=_serve, args=arguments, daemon=True, env=_ENVIRONMENT
            )
            process.start()
            theirs.close()
            self._process = process
        if error := self._exchange(self._packed, None):
            raise InputError(f"A worker could not load evaluate: {error}.")

    def _exchange(self, message: bytes, timeout: float | None) -> Any:
        """Send a message, and wait for the answer. Time spent suspended does not count."""
        process, running = self._process, 0.0
        with contextlib.suppress(EOFError, OSError):
            self._pipe.send_bytes(message)
            while not self._pipe.poll(_TICK_SECONDS) and process.is_alive():
                # Ticks are counted, and not the clock, in case this process is suspended as well.
                if timeout and not _is_suspended(process.pid):
                    running += _TICK_SECONDS
                    if running >= timeout:
                        raise _Ended(failure(Symptom.TIMEOUT, f"timed out after {timeout:g} s"))
            if self._pipe.poll():
                return self._pipe.recv()
        if self._closed:
            raise _Ended(_CLOSED)
        process.join(_EXIT_SECONDS)
        raise _Ended(exit_failure(process.exitcode or 0, "the worker crashed"))

    def kill(self) -> None:
        """End the process and all that it started, even what has lost its own parent."""
        with self._lock:
            if self._process is not None and not self._pipe.closed:
                _kill_group(self._process.pid)
                with contextlib.suppress(psutil.NoSuchProcess):
                    if self._process.is_alive():  # it has not made its own group yet
                        psutil.Process(self._process.pid).kill()
                self._process.join()
                self._pipe.close()


def _is_suspended(pid: int) -> bool:
    try:
        worker = psutil.Process(pid)
        family = [worker, *worker.children(recursive=True)]
        return any(process.status() == psutil.STATUS_STOPPED for process in family)
    except psutil.Error:
        return False


def _kill_group(leader: int) -> None:
    if hasattr(os, "killpg"):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(leader, signal.SIGKILL)


def _serve(pipe: Any, parent: int, start_method: str | None) -> None:
    """The worker's main function: load the evaluator, and then answer jobs."""
    if hasattr(os, "setsid"):
        os.setsid()
        threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    # The evaluator may use multiprocessing just as it would in the user's own process.
    multiprocessing.current_process().daemon = False
    multiprocessing.set_start_method(None if start_method == "loky" else start_method, force=True)
    with contextlib.suppress(EOFError, ConnectionError):
        packed = pipe.recv_bytes()
        try:
            evaluator = shipping.unpack(packed)
        except Exception as error:
            pipe.send(repr(error))
            return
        pipe.send(None)
        while True:
            outcome = evaluator(*cloudpickle.loads(pipe.recv_bytes()))
            sys.stdout.flush()  # the process ends by being killed
            pipe.send(outcome)
    _kill_group(os.getpid())


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(_TICK_SECONDS)
    _kill_group(os.getpid())
