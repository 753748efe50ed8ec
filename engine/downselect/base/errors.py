"""The exceptions that users raise and catch."""

from typing import Any


class DownselectError(Exception):
    """Something the user can put right. The message says where, and what to try."""


class InputError(DownselectError, ValueError):
    """A file, argument or result was refused. Nothing was changed."""


class StorageError(DownselectError, OSError):
    """The study folder could not be read or written. What was committed before is intact."""


class Failed(Exception):
    """Raise this from `evaluate` for a bad design. The search learns to avoid its like."""


class Retry(Exception):
    """Raise this from `evaluate` when the machine is at fault. The graph is tried again."""


class Stopped(DownselectError, RuntimeError):
    """A run stopped early to protect its budget.

    `result` has what it found, and `details` the first failure's traceback, if there is one.
    """

    result: Any = None
    details: str = ""


class EvaluatorChanged(Stopped, InputError):
    """The evaluator is not the one that gave the study's results. The message has the ways on."""


class Terminated(SystemExit):
    """SIGTERM came during a run. Uncaught, it ends the process as that signal would have."""
