"""Saving results that were paid for but could not be stored, as when a disk is full.

They are written outside the study's folder, and the study's next run takes them in.
"""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import platformdirs

from downselect.base import plain
from downselect.base.files import replacing
from downselect.base.packed import in_memory
from downselect.evaluation import Outcome, Symptom


class Rescued(NamedTuple):
    """An outcome, with the graph and attempt that it answers and the evaluator that gave it."""

    id: str
    attempt: int
    fidelity: str
    repeat: int
    version: str | None
    code: str
    outcome: Outcome


def save(study: str, rescued: Rescued) -> Path | None:
    """Write a result of the study with this id, and say where; None if no place can be written."""
    symptom, metrics, extras, *rest = rescued.outcome
    data = np.frombuffer(extras.read(), np.uint8)
    text = plain.dumps([*rescued[:-1], [symptom, metrics, extras.index, data, *rest]])
    for folder in _folders(study):
        path = folder / f"{uuid.uuid4().hex}.json"
        with suppress(OSError):
            with replacing(path) as scratch:
                scratch.write_text(text)
            return path
    return None


def take(study: str) -> Iterator[Rescued]:
    """Each rescued result of a study. Its file is deleted when the caller asks for the next."""
    for folder in _folders(study):
        for path in sorted(folder.glob("[!.]*.json")):
            job = plain.loads(path.read_text())
            symptom, metrics, index, data, *rest = job.pop()
            extras = in_memory(index, data.tobytes())
            outcome = Outcome(symptom and Symptom(symptom), metrics, extras, *rest)
            yield Rescued._make([*job, outcome])
            path.unlink()
        with suppress(OSError):
            folder.rmdir()


def _folders(study: str) -> list[Path]:
    """Two places to try, since the user's home may be on the same full disk, or read-only."""
    roots = platformdirs.user_state_path(), Path(tempfile.gettempdir())
    return [root / f"downselect-rescued-{study}" for root in roots]
