"""Holding Ctrl-C and SIGTERM back until it is safe to stop.

Python raises a signal's exception at whatever line is running. Between an evaluation and its
commit, or at the edge of a transaction, that would lose a result. So inside `guarded` a signal is
only noted. It takes effect at the next `checkpoint`, or at once inside `interruptible`.
"""

import functools
import os
import signal
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, ParamSpec, TypeVar

from downselect.base.errors import Terminated

P = ParamSpec("P")
T = TypeVar("T")
# By convention, a process that a signal ended has this exit status plus the signal's number.
SIGNAL_STATUS = 128


@dataclass
class _Guard:
    """The main thread's state. Only that thread gets signals.

    Attributes:
        handlers: The handlers that the guard has replaced, by signal.
        is_open: Whether a signal takes effect at once.
        noted: A signal that is waiting.
        raised: The exception of one that took effect inside `interruptible`.
    """

    handlers: dict[int, Any] = field(default_factory=dict)
    is_open: bool = True
    noted: int | None = None
    raised: BaseException | None = None


_guard = _Guard()


def guarded(function: Callable[P, T]) -> Callable[P, T]:
    """Decorate a function that signals must not cut short at an arbitrary line.

    Unless the user handles SIGTERM, it raises `Terminated`, so that the function can tidy up.
    """

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> T:
        if not _in_main_thread():
            return function(*args, **kwargs)
        outermost, was_open = not _guard.handlers, _guard.is_open
        try:
            _guard.is_open = False
            if outermost:
                _install()
            return function(*args, **kwargs)
        finally:
            _guard.is_open = was_open
            try:
                if was_open:
                    checkpoint()
            finally:
                if outermost:
                    _uninstall()

    return call


def interruptible(function: Callable[..., T], *args: Any) -> T:
    """Call something long that holds nothing of ours, such as the user's evaluator."""
    if not _in_main_thread():
        return function(*args)
    was_open = _guard.is_open
    try:
        _guard.is_open, _guard.raised = True, None
        checkpoint()
        return function(*args)
    finally:
        _guard.is_open = was_open
        # The function may have swallowed it, or turned it into a failure of its own.
        if _guard.raised:
            raise _guard.raised


def caused(error: BaseException) -> bool:
    """Whether a signal's handler raised this exception."""
    return error is _guard.raised


def checkpoint() -> None:
    """Let a signal that is waiting take effect."""
    if _guard.noted is not None and _in_main_thread():
        number, _guard.noted = _guard.noted, None
        _deliver(number, None)


def _install() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        handler = signal.getsignal(number)
        if callable(handler) or (number == signal.SIGTERM and handler == signal.SIG_DFL):
            _guard.handlers[number] = handler
            signal.signal(number, _on_signal)


def _uninstall() -> None:
    while _guard.handlers:
        signal.signal(*_guard.handlers.popitem())
    _guard.is_open, _guard.noted = True, None


# A process that is forked during a run, such as an executor's worker, has no checkpoints.
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_uninstall)


def _on_signal(number: int, frame: Any) -> None:
    is_second_ctrl_c = _guard.noted == number == signal.SIGINT
    if _guard.is_open or is_second_ctrl_c:
        _guard.noted = None
        _deliver(number, frame)
    else:
        _guard.noted = number


def _deliver(number: int, frame: Any) -> None:
    handler = _guard.handlers.get(number)
    try:
        if not callable(handler):
            raise Terminated(SIGNAL_STATUS + number)
        handler(number, frame)
    except BaseException as error:
        _guard.raised = error
        raise


def _in_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
