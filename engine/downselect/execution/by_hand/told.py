"""Results that come back in files: each must land on its own graph and attempt, and only once.

People tell the same file or folder again and again as it fills up. So what it says of an attempt
that is over must not be taken for the answer to a later one.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

from downselect.base import signals
from downselect.base.errors import InputError
from downselect.base.mistakes import Mistakes
from downselect.evaluation import FULL_FIDELITY, Outcome, Status, Task
from downselect.execution import jobs
from downselect.execution.by_hand.result_tables import read_table
from downselect.execution.by_hand.slips import slips
from downselect.execution.program_output import written_result
from downselect.study.judging import interpret, same_result
from downselect.study.ledger import NO_ATTEMPT, Ledger
from downselect.study.standing import KNOWN, Trial
from downselect.study.study import Study
from downselect.study.telling import UNREADABLE, Teller, says_nothing_new

# A spreadsheet may save a number with only the six digits that it shows.
_ROUNDING = 1e-5


@dataclass
class Summary:
    """What became of the results that were told.

    Attributes:
        recorded: The new ones, by the status that their graphs then had.
        corrected: A sentence for each that replaced an earlier one.
        repeated: Those that had been told before.
        doubtful: The ids among them that are out again, and whose result named no attempt.
        late: Those that came for an attempt that is over, and were kept as spares.
        slips: A sentence for each new value in a table that lies far from the others.
    """

    recorded: Counter[Status] = field(default_factory=Counter)
    corrected: list[str] = field(default_factory=list)
    repeated: int = 0
    doubtful: list[str] = field(default_factory=list)
    late: int = 0
    slips: list[str] = field(default_factory=list)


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
    mistakes, told = Mistakes(), list[Told]()
    study.check_version()
    with study.store.transaction():
        # Read here, since an open study's window could give the rows to other graphs meanwhile.
        for path in paths:
            with mistakes.noted():
                told += _read(path, study, mistakes)
        recorder = _Recorder(study, told, correct)
        for each in told:
            with mistakes.noted():
                recorder.record(each)
        mistakes.refuse("Nothing was recorded.")
        summary, pending = recorder.summary, set(study.pending)
        summary.doubtful = [id for id in summary.doubtful if id in pending]
        summary.slips = list(slips(study, recorder.typed))
    return summary


class _Recorder:
    """Records the results of one `tell_files`. `typed` are the tasks that a table has changed."""

    def __init__(self, study: Study, told: list[Told], correct: bool) -> None:
        self._study, self._ledger, self._correct = study, study.ledger, correct
        self._teller = Teller(study.ledger, study.problem, correct)
        self._first_handed_out = _first_handed_out(study.ledger, told)
        self._lines = Counter(each.file for each in told)
        self._matched = set[int]()
        self.summary, self.typed = Summary(), set[Task]()

    def record(self, told: Told) -> None:
        id = str(self._study.pool.ids[told.row])
        task = self._teller.task(told.row, id, told.fidelity, told.repeat, told.file)
        outcome = interpret(told.result, self._study.problem.required(task.fidelity))
        if told.attempt is not None:
            fate = _fate_of_job(self._ledger, told, outcome, self._correct)
        elif self._is_old_line(told, task, outcome):
            fate = _Fate.PASS_OVER
            self.summary.doubtful.append(id)
        else:
            fate = _Fate.TELL
        if fate == _Fate.TELL:
            self._tell(told, task, id, outcome)
        elif fate == _Fate.PASS_OVER:
            self.summary.repeated += 1
        else:
            self._ledger.keep_spare(task, told.attempt or NO_ATTEMPT, outcome)
            self.summary.late += 1

    def _is_old_line(self, told: Told, task: Task, outcome: Outcome) -> bool:
        ledger, file = self._ledger, told.file
        # Correcting one line of a table must not bring back a withdrawn result in another.
        if self._correct and (self._lines[file] == 1 or _with_result(ledger, task)):
            return False
        is_any_run = self._study.problem.noisy and told.repeat is None
        before = _told_before(ledger, task, outcome, self._matched if is_any_run else None)
        return before and _is_stale(ledger, task, file, self._first_handed_out[file])

    def _tell(self, told: Told, task: Task, id: str, outcome: Outcome) -> None:
        before = _with_result(self._ledger, task)
        status = self._teller.tell(task, id, outcome, told.attempt)
        after = self._ledger.requested(task)
        self._matched.add(after.number or 0)
        if status is None:
            self.summary.late += 1
        elif before and before.number == after.number:
            self.summary.repeated += 1
        else:
            if before:
                self.summary.corrected.append(_correction_text(before, after))
            else:
                self.summary.recorded[status] += 1
            if told.file.name != jobs.RESULT:
                self.typed.add(task)


def _correction_text(before: Trial, after: Trial) -> str:
    old, new = (
        {"the status": str(trial.status)}
        | {name: f"{value:.15g}" for name, value in trial.outcome.metrics.items()}
        for trial in (before, after)
    )
    changes = [
        f"{name} was {old.get(name, 'empty')} and is now {new.get(name, 'empty')}"
        for name in old | new
        if old.get(name) != new.get(name)
    ]
    if before.outcome.extras != after.outcome.extras:
        changes.append("its texts or fields have changed")
    return f"Graph {after.id!r}: {'; '.join(changes) or 'only last digits have changed'}."


def _read(path: Path, study: Study, mistakes: Mistakes) -> list[Told]:
    """The lines of a table, or the finished jobs under a folder with the latest attempts first."""
    if not path.is_dir():
        lines = read_table(path, study, mistakes)
        return [Told(row, result, None, path, level, run) for row, result, level, run in lines]
    found = []
    for file in sorted(path.rglob(jobs.RESULT)):
        with mistakes.noted():
            if told := _read_job(file, study):
                found.append(told)
    return sorted(found, key=lambda each: -(each.attempt or 0))


def _read_job(file: Path, study: Study) -> Told | None:
    job = file.parent
    if not file.stat().st_size or not any((job / n).exists() for n in (jobs.LABEL, jobs.GRAPH)):
        return None  # still being written, or not a job
    id, label = jobs.identify(job)
    if label and label.study != study.settings["id"]:
        raise InputError(f"{job} is a job of another study. Tell only this study's jobs.")
    row = int(study.pool.rows([id])[0])
    if label and (label.attempt == NO_ATTEMPT or study.ledger.was_run(row, label.attempt)):
        return None  # a run's own job, which it has stored itself
    attempt, fidelity, repeat = (
        (label.attempt, label.fidelity, label.repeat) if label else (None, None, None)
    )
    result = written_result(file)
    outcome = interpret(result, study.problem.required(fidelity or FULL_FIDELITY))
    if outcome.symptom in UNREADABLE:
        raise InputError(f"{job}: {outcome.reason}.")
    return Told(row, result, attempt, file, fidelity, repeat)


def _fate_of_job(ledger: Ledger, told: Told, outcome: Outcome, correct: bool) -> _Fate:
    attempt, requests = told.attempt or NO_ATTEMPT, ledger.requests_of(told.row)
    if attempt > len(requests):
        raise InputError(f"{told.file.parent} is a job that this copy of the study never gave out.")
    answers = [each for each in ledger.evaluations_of(told.row) if each.attempt == attempt]
    if any(says_nothing_new(each.outcome, outcome, correct) for each in answers):
        return _Fate.PASS_OVER
    is_late = ledger.is_late(requests[attempt - 1], outcome)
    return _Fate.KEEP_AS_SPARE if is_late else _Fate.TELL


def _with_result(ledger: Ledger, task: Task) -> Trial | None:
    """The task's trial, if it has a result."""
    trial = ledger.trial(task)
    return trial if trial and trial.status in KNOWN else None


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
