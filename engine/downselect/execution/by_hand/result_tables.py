"""A table of results, as a person or a spreadsheet filled it in."""

import functools
import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from downselect.base.checks import whole_number
from downselect.base.errors import Failed, InputError, Retry
from downselect.base.mistakes import Mistakes
from downselect.evaluation import Holder, Status
from downselect.formats.cells import structure
from downselect.formats.sheets import Sheet, named, read_sheets
from downselect.problem import Problem
from downselect.study.judging import FAILED_WORDS
from downselect.study.study import Study

_RETRY_WORDS = ("retry", "error")
_STATUS_WORDS = ("", "ok", "pending", *FAILED_WORDS, *_RETRY_WORDS)
# The columns of `ask`'s table and of evaluations.csv that are no metrics.
_BOOKKEEPING = ("id", "status", "reason", "seconds", "round", "origin", "job", "smiles")
# Those of evaluations.csv whose names a user's own table may use for a metric.
_MORE_BOOKKEEPING = ("fault", "fidelity", "repeat", "version", "cost")
# A spreadsheet keeps this many digits of a number.
_DIGITS = 15


class Line(NamedTuple):
    """A result, its graph's row in the pool, and its level and run if the table says."""

    row: int
    result: Any
    fidelity: str | None
    repeat: int | None


def read_table(path: Path, study: Study, mistakes: Mistakes) -> Iterator[Line]:
    """The lines that have been filled in. Those with a mistake are left out, and it is noted.

    Of a workbook, each sheet with the columns is read.
    """
    problem = study.problem
    least = min(map(problem.required, problem.levels), key=len)
    sheets = read_sheets(path, {name: named(name) for name in ("id", *least)}, keys=["id"])
    ids = _Ids(study, [cell for sheet in sheets for cell in sheet.cells("id")])
    for sheet in sheets:
        yield from _results(sheet, problem, least, ids, mistakes)


def _results(
    sheet: Sheet, problem: Problem, required: list[str], ids: "_Ids", mistakes: Mistakes
) -> Iterator[Line]:
    """`required` are the metrics that every level gives."""
    level_column = _own_column(sheet, "fidelity", problem) if problem.cheaper else None
    repeat_column = _own_column(sheet, "repeat", problem) if problem.noisy else None
    ignored = _ignored(sheet.columns) | {level_column or "", repeat_column or ""}
    levels = {name.lower(): name for name in problem.levels}
    for place, cells in sheet.rows:
        earlier_mistakes = len(mistakes.found)
        notes = {name.lower(): cell for name, cell in cells.items() if name not in required}
        status = notes.get("status", "").lower()
        if status not in _STATUS_WORDS:
            mistakes.add(f"{place}: the status must be ok, failed or retry, not {status!r}.")
        said = {status, *(cells[name].lower() for name in required)}
        result: Any = {}
        if said & {*FAILED_WORDS, *_RETRY_WORDS}:
            kind = Failed if said & set(FAILED_WORDS) else Retry
            result = kind(notes.get("reason") or f"told as {kind.__name__.lower()}")
        elif status == "pending" and any(cells[name] for name in required):
            mistakes.add(f"{place} has a value, but its status is pending. Clear one of them.")
        elif status == "ok" or any(cells[name] for name in required):
            for name, cell in cells.items():
                if name in required or (cell and name not in ignored):
                    with mistakes.noted():
                        result[name] = _value(sheet, place, name, cell, name in required)
        else:
            continue
        level = cells[level_column] if level_column else ""
        repeat = None
        if repeat_column and (cell := cells[repeat_column]):
            with mistakes.noted():
                number = sheet.notations[repeat_column].number(place, cell)
                repeat = whole_number(f"{place}: the repeat", cell if number is None else number, 0)
        with mistakes.noted():
            row = ids.row(place, str(cells["id"]))
        if len(mistakes.found) == earlier_mistakes:
            yield Line(row, result, levels.get(level.lower(), level or None), repeat)


def _own_column(sheet: Sheet, name: str, problem: Problem) -> str | None:
    """Our column of this name, which has an underscore where a metric has taken the name."""
    columns = {each.lower(): each for each in sheet.columns if each not in problem.metrics}
    return columns.get(f"{name}_") or columns.get(name)


def _ignored(columns: Sequence[str]) -> set[str]:
    """The bookkeeping columns. A "cost" is the user's metric unless the table is one of ours."""
    ignored = {name for name in columns if name.lower() in _BOOKKEEPING}
    if {"origin", *_MORE_BOOKKEEPING} <= set(columns):
        ignored |= {f"{name}_" if f"{name}_" in columns else name for name in _MORE_BOOKKEEPING}
    return ignored


def _value(sheet: Sheet, place: str, name: str, cell: str, is_required: bool) -> Any:
    """The number in a cell. One that is not required may hold a field or text instead."""
    if (number := sheet.notations[name].number(place, cell)) is not None:
        return number
    if not cell:
        raise InputError(
            f"{place}: {name} is empty. Fill it in, or leave the row wholly empty but for its id, "
            "to be told later. The word failed is only for a bad design."
        )
    if is_required:
        raise InputError(f"{place}: {name} is {cell!r}. Give a number, or failed for a bad design.")
    field = structure(place, cell)
    return cell if field is None else field


class _Ids:
    """Finds the graph that a cell names, though a spreadsheet saves 1.10 as 1.1 and 007 as 7."""

    def __init__(self, study: Study, cells: list[str]) -> None:
        self._study, self._pool, self._cells = study, study.pool, Counter(cells)
        self._handed_out: dict[str, list[str]] = defaultdict(list)
        self._pending = set(study.pending)
        for trial in study.trials(*Status):
            if any(r.holder == Holder.PERSON for r in study.ledger.requests_of(trial.row)):
                self._handed_out[_as_saved(trial.id)].append(trial.id)

    def row(self, place: str, cell: str) -> int:
        if cell not in self._pool:
            return int(self._pool.rows([self._meant(place, cell)])[0])
        like = self._handed_out[_as_saved(cell)]
        for other in like:
            # The other id would explain this cell, if the table does not have it as well.
            doubtful = other in self._pending or cell not in like or self._cells[cell] > 1
            if other != cell and other not in self._cells and doubtful:
                raise InputError(
                    f"{place}: the id {cell!r} may be {other!r} as a spreadsheet saves it. Format "
                    f"the id column as text. If you do mean {cell!r}, write it as '{cell}."
                )
        return int(self._pool.rows([cell])[0])

    def _meant(self, place: str, cell: str) -> str:
        """The id for a cell that is not one as it stands."""
        if cell.startswith("'") and cell[1:] in self._pool:  # a spreadsheet's mark for text
            return cell[1:]
        saved = _as_saved(cell)
        similar = self._similar.get(saved.casefold(), [])
        like = self._handed_out[saved] or [id for id in similar if _as_saved(id) == saved]
        # Spaces around a cell are always taken off, even those that belong to the id.
        spaced = [id for id in like if id.replace("\r", "\n").strip() == cell]
        if len(spaced) == 1:
            return spaced[0]
        hint = ""
        if like:
            hint = f" Did a spreadsheet change the id {like[0]!r}, or drop its zeros?"
        elif similar:
            hint = f" Did you mean {max(similar, key=self._pending.__contains__)!r}?"
        raise InputError(f"{place}: the pool has no graph with the id {cell!r}.{hint}")

    @functools.cached_property
    def _similar(self) -> dict[str, list[str]]:
        """The pool's ids, by how a spreadsheet would save them in lower case."""
        similar = defaultdict(list)
        for id in self._pool.ids.tolist():
            similar[_as_saved(id).casefold()].append(id)
        return similar


def _as_saved(id: str) -> str:
    """Text that is the same for all the ids that a spreadsheet would save alike."""
    text = id.replace("\r", "\n").strip()
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return text.upper() if text.upper() in ("TRUE", "FALSE") else text
    return f"{number:.{_DIGITS}g}" if math.isfinite(number) and "_" not in text else text
