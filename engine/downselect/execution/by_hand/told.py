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
from downselect.evaluation import Evaluation, Outcome, Status
from downselect.execution import jobs
from downselect.execution.by_hand.result_tables import read_table
from downselect.execution.program_output import written_result
from downselect.study.judging import interpret, same_result
from downselect.study.ledger import NO_ATTEMPT, Ledger
from downselect.study.study import Study
from downselect.study.telling import UNREADABLE, Teller


@dataclass
class Summary:
    """What became of the results that were told.

    Attributes:
        recorded: Those that were taken, by the status that their graphs then had.
        repeated: Those that had been told before, for an attempt that is over.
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
                fate = _fate_of_job(ledger, each, each.attempt)
            elif not correct and _is_stale(ledger, each, first_handed_out[each.file]):
                fate = _Fate.PASS_OVER
                summary.doubtful.append(id)
            if fate == _Fate.TELL:
                summary.recorded[teller.tell(each.row, id, each.outcome, each.attempt)] += 1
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


def _fate_of_job(ledger: Ledger, told: Told, attempt: int) -> _Fate:
    requests = ledger.requests_of(told.row)
    if attempt > len(requests):
        raise InputError(f"{told.file.parent} is a job that this copy of the study never gave out.")
    if any(each.attempt == attempt for each in _like(ledger, told)):
        return _Fate.PASS_OVER
    is_late = ledger.is_late(requests[attempt - 1], told.outcome)
    return _Fate.KEEP_AS_SPARE if is_late else _Fate.TELL


def _is_stale(ledger: Ledger, told: Told, first_handed_out: float) -> bool:
    """Whether a result that names no attempt only repeats what an earlier attempt gave.

    It does if its file was saved before the present attempt began, or also holds graphs that were
    handed out before then: that is an old table which has been filled in further.
    """
    trial = ledger.trial(told.row)
    earlier = [each for each in _like(ledger, told) if trial and each.number != trial.number]
    if trial is None or not earlier:
        return False
    if trial.evaluation:
        return not same_result(trial.outcome, told.outcome) or trial.status == Status.ERROR
    return min(told.file.stat().st_mtime, first_handed_out) < trial.request.time


def _like(ledger: Ledger, told: Told) -> list[Evaluation]:
    """The graph's evaluations that gave the same result, withdrawn ones included."""
    evaluations = ledger.evaluations_of(told.row)
    return [each for each in evaluations if same_result(each.outcome, told.outcome)]


def _first_handed_out(ledger: Ledger, told: list[Told]) -> dict[Path, float]:
    """For each file, the earliest time at which the present attempt of one of its graphs began."""
    first = {each.file: float("inf") for each in told}
    for each in told:
        requests = ledger.requests_of(each.row)
        if requests:
            first[each.file] = min(first[each.file], requests[-1].time)
    return first
