"""Results that come back as a CSV file or as job folders."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from downselect.base.errors import Failed, InputError, Retry
from downselect.execution.command import read_jobs
from downselect.formats.sheets import Sheet
from downselect.graphs.pool import Pool
from downselect.problem import Problem
from downselect.study.study import Study

_FAILED, _RETRY = {"failed", "fail"}, {"retry", "error"}
_BOOKKEEPING = ("id", "status", "reason", "seconds", "round", "origin", "job")


def read_results(path: Path, study: Study) -> list[tuple[str, Any]]:
    """Ids with their results, for `Study.tell_all`. Rows and jobs not done yet are left out."""
    problem, pool = study.problem, study.pool
    if path.is_dir():
        # Job folders are read again and again, but a request for another try counts once.
        out = set(study.pending)
        return [(i, r) for i, r in read_jobs(path) if i in out or not isinstance(r, Retry)]
    sheet = Sheet(path, {name: [name] for name in ("id", *problem.learned)}, keys=["id"])
    return list(_results(sheet, problem, pool))


def _results(sheet: Sheet, problem: Problem, pool: Pool) -> Iterator[tuple[str, Any]]:
    for place, row in sheet.rows:
        id = row["id"]
        if id not in pool:
            padded = next((i for w in range(30) if (i := id.zfill(w)) in pool), None)
            hint = f" Did a spreadsheet drop the zeros of {padded!r}?" if padded else ""
            raise InputError(f"{place}: the pool has no graph with the id {id!r}.{hint}")
        notes = {name.lower(): cell for name, cell in row.items() if name not in problem.learned}
        status = notes.get("status", "").lower()
        if status not in {"", "ok", "pending", *_FAILED, *_RETRY}:
            raise InputError(f"{place}: the status must be ok, failed or retry, not {status!r}.")
        said = {status, *(row[name].lower() for name in problem.learned)}
        if said & (_FAILED | _RETRY):
            kind = Failed if said & _FAILED else Retry
            yield id, kind(notes.get("reason") or f"told as {kind.__name__.lower()}")
        elif status == "ok" or any(row[name] for name in problem.learned):
            yield id, dict(_values(sheet, place, row, problem))


def _values(sheet: Sheet, place: str, row: dict[str, str], problem: Problem) -> Iterator[Any]:
    for name, cell in row.items():
        needed = name in problem.learned
        if needed or (cell and name.lower() not in _BOOKKEEPING):
            number = sheet.number(place, cell)
            if number is None and needed:
                raise InputError(f"{place}: {name} is {cell!r}. Give a number, or the word failed.")
            yield name, cell if number is None else number
