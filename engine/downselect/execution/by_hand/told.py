"""Results that come back in files: each must land on its own graph and attempt, and only once.

People tell the same file or folder again and again as it fills up. So what it says of an attempt
that is over must not be taken for the answer to a later one.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from downselect.base import signals
from downselect.base.errors import InputError
from downselect.evaluation import FULL_FIDELITY, Outcome, Status, Task
from downselect.execution import jobs
from downselect.execution.by_hand.result_tables import read_table
from downselect.execution.program_output import written_result
from downselect.study.judging import interpret, same_result
from downselect.study.ledger import NO_ATTEMPT, Ledger
from downselect.study.standing import KNOWN
from downselect.study.study import Study
from downselect.study.telling import UNREADABLE, Teller, says_nothing_new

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
        result: What `interpret` takes.
        attempt: Which attempt it answers, if a job's label says so.
        file: The table or the result.json that it is from.
    """

    row: int
    result: Any
    attempt: int | None
    file: Path
    fidelity: str | None = None
    repeat: int | None = None


@signals.guarded
def tell_files(study: Study, paths: Iterable[Path], correct: bool) -> Summary:
    """Record the results in CSV files and in folders of jobs, all or none."""
    problem, summary, ledger = study.problem, Summary(), study.ledger
    teller = Teller(ledger, problem, correct)
    study.check_version()
    with study.store.transaction():
        # Read here, since an open study's window could give the rows to other graphs meanwhile.
        told = [each for path in paths for each in _read(path, study)]
        first_handed_out, matched = _first_handed_out(ledger, told), set[int]()
        lines = Counter(each.file for each in told)
        for each in told:
            id, fate = str(study.pool.ids[each.row]), _Fate.TELL
            task = teller.task(each.row, id, each.fidelity, each.repeat, each.file)
            outcome = interpret(each.result, problem.required(task.fidelity))
            if each.attempt is not None:
                fate = _fate_of_job(ledger, each, outcome, correct)
            # Correcting one line of a table must not bring back a withdrawn result in another.
            elif not correct or (lines[each.file] > 1 and not _has_result(ledger, task)):
                is_any_run = problem.noisy and each.repeat is None
                before = _told_before(ledger, task, outcome, matched if is_any_run else None)
                if before and _is_stale(ledger, task, each.file, first_handed_out[each.file]):
                    fate = _Fate.PASS_OVER
                    summary.doubtful.append(id)
            if fate == _Fate.TELL:
                status = teller.tell(task, id, outcome, each.attempt)
                matched.add(ledger.requested(task).number or 0)
                if status is None:
                    summary.late += 1
                else:
                    summary.recorded[status] += 1
            elif fate == _Fate.PASS_OVER:
                summary.repeated += 1
            else:
                ledger.keep_spare(task, each.attempt or NO_ATTEMPT, outcome)
                summary.late += 1
        pending = set(study.pending)
    summary.doubtful = [id for id in summary.doubtful if id in pending]
    return summary


def _read(path: Path, study: Study) -> Iterator[Told]:
    if path.is_dir():
        yield from _read_jobs(path, study)
        return
    for row, result, fidelity, repeat in read_table(path, study):
        yield Told(row, result, None, path, fidelity, repeat)


def _read_jobs(root: Path, study: Study) -> list[Told]:
    """The finished jobs under `root`, the latest attempts first."""
    found = []
    for file in sorted(root.rglob(jobs.RESULT)):
        job = file.parent
        if not file.stat().st_size or not any((job / n).exists() for n in (jobs.LABEL, jobs.GRAPH)):
            continue  # still being written, or not a job
        id, label = jobs.identify(job)
        if label and label.study != study.settings["id"]:
            raise InputError(f"{job} is a job of another study. Tell only this study's jobs.")
        row = int(study.pool.rows([id])[0])
        if label and (label.attempt == NO_ATTEMPT or study.ledger.was_run(row, label.attempt)):
            continue  # a run's own job, which it has stored itself
        attempt, fidelity, repeat = (
            (label.attempt, label.fidelity, label.repeat) if label else (None, None, None)
        )
        result = written_result(file)
        outcome = interpret(result, study.problem.required(fidelity or FULL_FIDELITY))
        if outcome.symptom in UNREADABLE:
            raise InputError(f"{job}: {outcome.reason}.")
        found.append(Told(row, result, attempt, file, fidelity, repeat))
    return sorted(found, key=lambda each: -(each.attempt or 0))


def _fate_of_job(ledger: Ledger, told: Told, outcome: Outcome, correct: bool) -> _Fate:
    attempt, requests = told.attempt or NO_ATTEMPT, ledger.requests_of(told.row)
    if attempt > len(requests):
        raise InputError(f"{told.file.parent} is a job that this copy of the study never gave out.")
    answers = [each for each in ledger.evaluations_of(told.row) if each.attempt == attempt]
    if any(says_nothing_new(each.outcome, outcome, correct) for each in answers):
        return _Fate.PASS_OVER
    is_late = ledger.is_late(requests[attempt - 1], outcome)
    return _Fate.KEEP_AS_SPARE if is_late else _Fate.TELL


def _has_result(ledger: Ledger, task: Task) -> bool:
    trial = ledger.trial(task)
    return trial is not None and trial.status in KNOWN


def _told_before(ledger: Ledger, task: Task, outcome: Outcome, matched: set[int] | None) -> bool:
    """Whether the task has had this result.

    For a noisy result that names no run, `matched` holds the evaluations that other lines have
    matched. Any other run of the graph may then match, but only once, as two runs may be equal.
    """
    for each in ledger.evaluations_of(task.row):
        is_candidate = each.task == task if matched is None else each.number not in matched
        is_equal = each.fidelity == task.fidelity and same_result(each.outcome, outcome, _ROUNDING)
        if is_candidate and is_equal:
            if matched is not None:
                matched.add(each.number)
            return True
    return False


def _is_stale(ledger: Ledger, task: Task, file: Path, first_handed_out: float) -> bool:
    """Whether a result that was told before, and names no attempt, says nothing new.

    If the graph is out again, it may have given the same again. It has not if the file was saved
    before that, or also holds graphs that were handed out earlier: that is an old table which has
    been filled in further.
    """
    trial = ledger.trial(task)
    if trial is None or trial.status != Status.PENDING:
        return True
    return min(file.stat().st_mtime, first_handed_out) < trial.request.time


def _first_handed_out(ledger: Ledger, told: list[Told]) -> dict[Path, float]:
    """For each file, the earliest time at which one of its graphs was last handed out."""
    first = {each.file: float("inf") for each in told}
    for each in told:
        times = [request.time for request in ledger.requests_of(each.row) if request.holder]
        first[each.file] = min([first[each.file], *times[-1:]])
    return first
