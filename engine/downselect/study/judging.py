"""What a returned value or a raised exception means. Every result passes through here."""

import math
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from numbers import Number
from typing import Any

import numpy as np

from downselect.base import plain
from downselect.base.errors import Failed, Retry
from downselect.base.packed import pack
from downselect.base.signals import SIGNAL_STATUS
from downselect.evaluation import Fault, Outcome, Symptom

FAILED_WORDS = ("failed", "fail", "failure")
# A result that holds its metrics and also one of these says two things at once.
_TROUBLE_STATUS = re.compile(
    r"error|fail|diverg|abort|crash|time.?out|timed.?out|(not|non|un).?converged", re.I
)
_SUCCESS_FLAGS = ("success", "ok", "converged")
# Signals that ask a process to stop. They come from a scheduler or a person, never from a design.
_STOP_SIGNALS = ("SIGTERM", "SIGINT", "SIGHUP", "SIGQUIT", "SIGUSR1", "SIGUSR2")
# Whatever is raised with such a message, the machine is the first suspect.
_MACHINE_MESSAGE = re.compile(
    r"licen[cs]e|flexlm|connection (refused|reset|timed out|lost)|network is unreachable"
    r"|no space left|disk quota|stale (nfs )?file|temporarily unavailable|too many open files",
    re.I,
)
_NO = ("", "0", "no", "false", "none", "null")
# The opening words of a message tell its kind; a long one goes on into particulars.
_KIND_WORDS = 30
# A program's last line of errors may be a mere footer, so a few are kept.
_MESSAGE_LINES = 3
_MESSAGE_CHARACTERS = 400


class OutcomeError(Exception):
    """Raised for a failure whose outcome is known exactly, such as a program's exit status."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__(outcome)
        self.outcome = outcome

    def __str__(self) -> str:
        return self.outcome.reason


def interpret(result: Any, required: Sequence[str]) -> Outcome:
    """The outcome of a number, a mapping, None or an exception.

    A bare number is the only required metric if there is just one, and else the metric `value`.
    """
    if isinstance(result, Outcome):
        return judged(result, required)
    if isinstance(result, BaseException):
        return _of_exception(result)
    if result is None:
        return failure(Symptom.DECLARED, "the result is None")
    if isinstance(result, bool | np.bool_):
        reason = f'the result is {result}. Give a number, or {{"failed": "why"}} for a bad design'
        return failure(Symptom.AMBIGUOUS, reason)
    if hasattr(result, "items"):
        return _of_mapping({str(name): value for name, value in result.items()}, required)
    if (number := _number(result, unwrap=True)) is not None:
        return _of_mapping({required[0] if len(required) == 1 else "value": number}, required)
    reason = f"the result must be a number or a mapping, not {result!r:.80}"
    return failure(Symptom.AMBIGUOUS, reason)._replace(extras=pack({"result": result}))


def judged(outcome: Outcome, required: Sequence[str]) -> Outcome:
    """`outcome` as it stands for a problem that needs these metrics.

    A study judges its results again whenever it reads them, so no goal is baked into its rows.
    """
    if outcome.symptom not in (None, Symptom.NOT_FINITE, Symptom.MISSING_METRIC):
        return outcome
    for name in required:
        if not math.isfinite(outcome.metrics.get(name, 0.0)):
            return _marked(outcome, Symptom.NOT_FINITE, f"{name} is {outcome.metrics[name]}")
    for name in required:
        if name not in outcome.metrics:
            has = ", ".join([*outcome.metrics, *outcome.extras]) or "nothing"
            reason = f"the result has no metric {name!r}; it has: {has}"
            return _marked(outcome, Symptom.MISSING_METRIC, reason)
    return outcome._replace(symptom=None, reason="", kind="")


def failure(symptom: Symptom, reason: str) -> Outcome:
    return _marked(Outcome(), symptom, reason)


def exit_failure(status: int, message: str = "") -> Outcome:
    """The outcome of a process that ended with a non-zero status, or with minus a signal."""
    lines = [line for line in message.splitlines() if line[:1].strip()]  # not a traceback's frames
    lines = [line for line in lines if not line.startswith("Traceback")][-_MESSAGE_LINES:]
    message = " / ".join(lines)[-_MESSAGE_CHARACTERS:] or message.strip()[-_MESSAGE_CHARACTERS:]
    number = -status if status < 0 else status - SIGNAL_STATUS
    name = next((known.name for known in signal.Signals if known == number), None)
    if name in _STOP_SIGNALS:
        symptom = Symptom.INTERRUPTED
    else:
        symptom = Symptom.KILLED if name == "SIGKILL" else Symptom.EXCEPTION
    ending = f"ended by {name}" if name else f"exit status {status}"
    return accident(symptom, ending, message)


def accident(symptom: Symptom, family: str, message: str) -> Outcome:
    """A failure that the evaluator did not mean. `family` is its type, or its exit status."""
    if symptom in (Symptom.EXCEPTION, Symptom.NO_RESULT) and _MACHINE_MESSAGE.search(message):
        symptom = Symptom.SYSTEM
    outcome = failure(symptom, f"{family}: {message}" if message else family)
    return outcome._replace(kind=f"{family}: {kind_of(plain.printable(message))}")


def kind_of(reason: str) -> str:
    """A failure's reason without the numbers and paths that vary by graph. Error codes stay."""
    words = reason.split()
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if not re.search(r"[\d/\\]", word)
        or before.lower().strip(":[") in ("error", "code", "errno")
    ]
    return " ".join(kept[:_KIND_WORDS])


def same_result(one: Outcome, other: Outcome, tolerance: float = 0.0) -> bool:
    """Whether two outcomes say the same: equal metrics, or a failure of the same sort."""
    if apparent_fault(one) != apparent_fault(other) or one.metrics.keys() != other.metrics.keys():
        return False
    pairs = ((value, other.metrics[name]) for name, value in one.metrics.items())
    return all(
        math.isclose(a, b, rel_tol=tolerance) or (math.isnan(a) and math.isnan(b)) for a, b in pairs
    )


def apparent_fault(outcome: Outcome) -> Fault | None:
    """Whose fault a failure is on the face of it."""
    if outcome.symptom is None:
        return None
    return Fault.MACHINE if outcome.points_to_machine else Fault.DESIGN


def _marked(outcome: Outcome, symptom: Symptom, reason: str) -> Outcome:
    reason = plain.printable(reason)
    return outcome._replace(symptom=symptom, reason=reason, kind=kind_of(reason))


def _of_exception(error: BaseException) -> Outcome:
    if isinstance(error, OutcomeError):
        return error.outcome
    if isinstance(error, Failed | Retry):
        symptom = Symptom.RETRY if isinstance(error, Retry) else Symptom.DECLARED
        return failure(symptom, str(error) or type(error).__name__)
    if isinstance(error, subprocess.CalledProcessError):
        said = error.stderr or ""
        said = said.decode(errors="replace") if isinstance(said, bytes) else said
        return exit_failure(error.returncode, said)
    # A missing output file or a solver's own time limit is as often the design's doing.
    either = isinstance(error, FileNotFoundError | TimeoutError)
    of_system = isinstance(error, OSError) and not either
    symptom = Symptom.SYSTEM if of_system else Symptom.EXCEPTION
    return accident(symptom, type(error).__name__, str(error))


def _of_mapping(entries: Mapping[str, Any], required: Sequence[str]) -> Outcome:
    metrics, extras = {}, {}
    for name, value in entries.items():
        needed = name in required
        number = math.nan if needed and value is None else _number(value, unwrap=needed)
        if number is None:
            extras[name] = value
        else:
            metrics[name] = number
    outcome = Outcome(metrics=metrics, extras=pack(extras))

    notes = {name.lower(): value for name, value in entries.items() if name not in required}
    has_metrics = all(math.isfinite(metrics.get(name, math.nan)) for name in required)
    if declared := _declared(notes, has_metrics):
        return _marked(outcome, *declared)
    for name in required:
        if name in extras:
            return _marked(outcome, Symptom.AMBIGUOUS, f"{name} is {extras[name]!r:.80}, no number")
    outcome = judged(outcome, required)
    if outcome.symptom is None and (trouble := _trouble(notes)):
        reason = (
            f"the result has its metrics, but also {trouble}: {notes[trouble]!r:.80}. For a bad "
            f'design return {{"failed": "why"}}; if the values are good, rename {trouble!r}'
        )
        return _marked(outcome, Symptom.AMBIGUOUS, reason)
    return outcome


def _declared(notes: Mapping[str, Any], has_metrics: bool) -> tuple[Symptom, str] | None:
    """The failure that a result declares, as {"failed": "why"} or {"status": "failed"} does.

    A number under "failed" may be a flag or a count. It is a flag if the metrics are absent.
    """
    status = notes["status"].strip().lower() if isinstance(notes.get("status"), str) else ""
    for words, symptom in ((FAILED_WORDS, Symptom.DECLARED), (("retry",), Symptom.RETRY)):
        said = notes.get(words[0])
        if isinstance(said, str) and not _says_no(said):
            return symptom, said
        is_flag = said is True or said is np.True_ or (not has_metrics and _is_nonzero(said))
        if is_flag or status in words:
            return symptom, str(notes.get("reason") or f"the result says {words[0]}")
    return None


def _trouble(notes: Mapping[str, Any]) -> str | None:
    """The name of an entry that casts doubt on the result's metrics, if there is one."""
    for name, value in notes.items():
        if name == "status" and isinstance(value, str) and _TROUBLE_STATUS.match(value.strip()):
            return name
        if name == "error" and (value is True or (isinstance(value, str) and not _says_no(value))):
            return name
        if name in ("failed", "retry") and _is_nonzero(value):
            return name
        if name in _SUCCESS_FLAGS and _says_no(value):
            return name
    return None


def _says_no(value: Any) -> bool:
    """Whether a flag is off, as any language or spreadsheet writes that."""
    if isinstance(value, str):
        return value.strip().lower() in _NO
    return _number(value, unwrap=False) == 0


def _is_nonzero(value: Any) -> bool:
    return bool(_number(value, unwrap=False))


def _number(value: Any, unwrap: bool) -> float | None:
    """`value` as a float if it is one real number. With `unwrap`, an array of just one is too."""
    if hasattr(value, "__array__"):
        try:
            array = plain.unmasked(value)
        except Exception:  # as a tensor on a GPU raises; it must not cost the rest of the result
            if unwrap:
                raise
            return None
        if array.size != 1 or (array.ndim and not unwrap):
            return None
        value = array.item()
    if not isinstance(value, Number) or isinstance(value, complex):
        return None
    try:
        return float(value)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf
