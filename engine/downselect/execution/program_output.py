"""Reading the result that an outside program wrote or printed, without guessing."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from downselect.evaluation import Symptom
from downselect.study.judging import accident, failure

# A log may be huge, and the result is at its end.
_TAIL_BYTES = 2**24
# Fortran writes its exponents with a D.
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)([ed][+-]?\d+)?|nan|inf|infinity)", re.I | re.A)
# A line with this many words is a message, such as an error's, and not a badly written number.
_WORDS_IN_A_MESSAGE = 3
_QUOTED = 300  # the most characters of such a message that become the reason for a failure
_ADVICE = "Write a number or a JSON object to result.json, or print it last"


class _Unreadable(ValueError):
    pass


def written_result(path: Path) -> Any:
    """The number, mapping or None in a result.json, or the `Outcome` of one that is unreadable."""
    data = path.read_bytes()
    text = data.decode(json.detect_encoding(data), errors="replace").strip()
    if not text:
        return failure(Symptom.EXCEPTION, f"{path.name} is empty")
    try:
        return _parsed(text)
    except _Unreadable as error:
        return failure(Symptom.AMBIGUOUS, f"{path.name} {error}")


def printed_result(log: Path, required: Sequence[str]) -> Any:
    """The same for the result that a program printed last."""
    lines = last_lines(log)
    openings = [index for index, line in enumerate(lines) if line.startswith("{")]
    start = openings[-1] if openings and lines[-1].endswith("}") else len(lines) - 1
    last, before = "\n".join(lines[start:]).strip(), "\n".join(lines[:start]).strip()
    if not last.startswith("{") and _holds_a_result_object(before, required):
        reason = f"the output has a JSON result and then {last!r:.80}. {_ADVICE}"
        return failure(Symptom.AMBIGUOUS, reason)
    try:
        return _parsed(last)
    except _Unreadable as error:
        reason = f"the output's last line {error}"
    words = re.findall(r"[^\W\d]{2,}", last)
    if _NUMBER.fullmatch(before.rpartition("\n")[2].strip()) or last.startswith("{"):
        return failure(Symptom.AMBIGUOUS, reason)
    if not re.search(r"\d|^true$|^false$", last, re.I):
        return accident(Symptom.EXCEPTION, "the program gave no result", last[:_QUOTED])
    if len(words) < _WORDS_IN_A_MESSAGE:
        return failure(Symptom.AMBIGUOUS, reason)
    return accident(Symptom.NO_RESULT, "the program printed no bare number or JSON", last[:_QUOTED])


def last_lines(log: Path) -> list[str]:
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - _TAIL_BYTES, 0))
        return file.read().decode("utf-8-sig", errors="replace").strip().splitlines() or [""]


def _parsed(text: str) -> Any:
    if _NUMBER.fullmatch(text):
        return float(re.sub("[dD]", "e", text))
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except (json.JSONDecodeError, RecursionError):
        raise _Unreadable(f"is no number or JSON object: {text!r:.100}. {_ADVICE}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    entries = dict(pairs)
    for name, value in pairs:
        if repr(entries[name]) != repr(value):
            raise _Unreadable(f"gives {name!r} twice, as {value!r:.40} and {entries[name]!r:.40}")
    return entries


def _holds_a_result_object(text: str, required: Sequence[str]) -> bool:
    """Whether the last JSON object in `text` could be meant as the result."""
    start = ("\n" + text).rfind("\n{")
    if start < 0:
        return False
    try:
        end = json.JSONDecoder().raw_decode(text, start)[1]
    except (json.JSONDecodeError, RecursionError):  # it may be one that was cut short
        end = len(text)
    return any(f'"{name}"' in text[start:end] for name in (*required, "failed", "retry"))
