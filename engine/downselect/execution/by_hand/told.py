"""Results that come back in files: each must land on its own graph and attempt, and only once.

People tell the same file or folder again and again as it fills up. So what it says of an attempt
that is over must not be taken for the answer to a later one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple

from downselect.base import signals
from downselect.base.errors import InputError
from downselect.evaluation import Outcome, Status
from downselect.execution import jobs
from downselect.execution.by_hand.result_tables import read_table
from downselect.execution.program_output import written_result
from downselect.study.judging import interpret, same_result
from downselect.study.ledger import NO_ATTEMPT, Ledger
from downselect.study.study import Study
from downselect.study.telling import UNREADABLE, Teller, repeats

# A spreadsheet may save a number with only the six digits that it shows.
_ROUNDING = 1e-5


@dataclass
class Summary:
    """What became of the results that were told.

    Attributes:
        recorded: Those that were taken, by the status that their graphs then had.
        repeated: Those that had been told before.
        doubtful: The ids among them that are out again, and whose result named no attempt.
        late: Those that came for an attempt that is over, and were kept as spares.
    """

    recorded: Counter[Status] = field(default_factory=Counter)
    repeated: int = 0
    doubtful: list[str] = field(default_factory=list)
    late: int = 0


class _Fate(Enum):
    TELL = auto()
    PASS_OVER = auto()
    KEEP_AS_SPARE = auto()


class Told(NamedTuple):
    """One result from a file.

    Attributes:
        attempt: Which attempt it answers, if a job's label says so.
        file: The table or the result.json that it is from.
    """

    row: int
    outcome: Outcome
    attempt: int | None
    file: Path


@signals.guarded
def tell_files(study: Study, paths: Iterable[Path], correct: bool) -> Summary:
    """Record the results in CSV files and in folders of jobs, all or none."""
    told = [each for path in paths for each in _read(path, study)]
    summary, ledger, teller = Summary(), study.ledger, Teller(study.ledger, correct)
    study.check_version()
    with study.store.transaction():
        first_handed_out = _first_handed_out(ledger, told)
        for each in told:
            id, fate = str(study.pool.ids[each.row]), _Fate.TELL
            if each.attempt is not None:
                fate = _fate_of_job(ledger, each, each.attempt, correct)
            elif not correct and _is_stale(ledger, each, first_handed_out[each.file]):
                fate = _Fate.PASS_OVER
                summary.doubtful.append(id)
            if fate == _Fate.TELL:
                status = teller.tell(each.row, id, each.outcome, each.attempt)
                if status is None:
                    summary.late += 1
                else:
                    summary.recorded[status] += 1
            elif fate == _Fate.PASS_OVER:
                summary.repeated += 1
            else:
                ledger.keep_spare(each.row, each.attempt or NO_ATTEMPT, each.outcome)
                summary.late += 1
        pending = set(study.pending)
    summary.doubtful = [id for id in summary.doubtful if id in pending]
    return summary


def _read(path: Path, study: Study) -> Iterator[Told]:
    if path.is_dir():
        yield from _read_jobs(path, study)
        return
    for row, result in read_table(path, study):
        yield Told(row, interpret(result, study.problem.learned), None, path)


def _read_jobs(root: Path, study: Study) -> list[Told]:
    """The finished jobs under `root`, the latest attempts first."""
    found, required = [], study.problem.learned
    for file in sorted(root.rglob(jobs.RESULT)):
        job = file.parent
        if not file.stat().st_size or not any((job / n).exists() for n in (jobs.LABEL, jobs.GRAPH)):
            continue  # still being written, or not a job
        id, label = jobs.identify(job)
        if label and label.study != study.settings["id"]:
            raise InputError(f"{job} is a job of another study. Tell only this study's jobs.")
        outcome = interpret(written_result(file), required)
        row = int(study.pool.rows([id])[0])
        if label and (label.attempt == NO_ATTEMPT or study.ledger.was_run(row, label.attempt)):
            continue  # a run's own job, which it has stored itself
        if outcome.symptom in UNREADABLE:
            raise InputError(f"{job}: {outcome.reason}.")
        found.append(Told(row, outcome, label.attempt if label else None, file))
    return sorted(found, key=lambda each: -(each.attempt or 0))


def _fate_of_job(ledger: Ledger, told: Told, attempt: int, correct: bool) -> _Fate:
    requests = ledger.requests_of(told.row)
    if attempt > len(requests):
        raise InputError(f"{told.file.parent} is a job that this copy of the study never gave out.")
    answers = [each for each in ledger.evaluations_of(told.row) if each.attempt == attempt]
    if any(repeats(each.outcome, told.outcome, correct) for each in answers):
        return _Fate.PASS_OVER
    is_late = ledger.is_late(requests[attempt - 1], told.outcome)
    return _Fate.KEEP_AS_SPARE if is_late else _Fate.TELL


def _is_stale(ledger: Ledger, told: Told, first_handed_out: float) -> bool:
    """Whether a result that names no attempt only repeats what the graph has given before.

    If the graph is out again, it may have given the same again. It has not if the file was saved
    before that, or also holds graphs that were handed out earlier: that is an old table which has
    been filled in further.
    """
    evaluations = ledger.evaluations_of(told.row)
    if not any(same_result(each.outcome, told.outcome, _ROUNDING) for each in evaluations):
        return False
    trial = ledger.requested(told.row)
    if trial.status != Status.PENDING:
        return True
    return min(told.file.stat().st_mtime, first_handed_out) < trial.request.time


def _first_handed_out(ledger: Ledger, told: list[Told]) -> dict[Path, float]:
    """For each file, the earliest time at which one of its graphs was last handed out."""
    first = {each.file: float("inf") for each in told}
    for each in told:
        times = [request.time for request in ledger.requests_of(each.row) if request.holder]
        first[each.file] = min([first[each.file], *times[-1:]])
    return first
