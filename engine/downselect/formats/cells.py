"""What the text in a table's cell stands for: a number in some country's notation, or a list."""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any, NamedTuple

from downselect.base.errors import InputError

FLAGS = dict.fromkeys(("true", "yes", "on", "1"), True)
FLAGS |= dict.fromkeys(("false", "no", "off", "0"), False)
DIRECTIONS = {"directed": True, "undirected": False, "mutual": False}
"""Whether an edge so described is one-way."""

_NUMBER = r"[+-]?(?:(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?|nan|inf|infinity)"
_PLAIN = re.compile(_NUMBER, re.I | re.A)  # 1234.5
_WHOLE = re.compile(r"[+-]?\d+", re.A)
# 1234,5 or 1.234,5
_COMMA = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}([. ']\d{3})+),\d+(e[+-]?\d+)?", re.I | re.A)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?", re.A)  # 1,234.5 or 1 234
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)  # 1.234 or 1,234: decimals or thousands
_SIGNS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "’": "'"})
_BARE_LIST = re.compile(rf"{_NUMBER}(?: *, *{_NUMBER})+", re.I | re.A)  # 0.5,1.5
# As NumPy prints an array, or Python a tuple.
_BRACKETED_LIST = re.compile(rf"[(\[]\s*{_NUMBER}(?:[,\s]+{_NUMBER})+\s*[)\]]", re.I | re.A)
_LIST_CHARACTERS = re.compile(r"[][()\d\s,;eE+-]+")


class StoredNumber(str):
    """The text of what a workbook holds as a number. A point in it is a decimal point."""


class Marks(NamedTuple):
    """Whether some cells include a sure decimal comma, a sure decimal point, a whole number."""

    commas: bool
    points: bool
    whole: bool

    @classmethod
    def of(cls, cells: Iterable[str]) -> "Marks":
        typed = {cell for cell in cells if not isinstance(cell, StoredNumber)}
        clear = [cell for cell in map(_usual_signs, typed) if not _EITHER.fullmatch(cell)]
        return cls(
            any("," in c and _COMMA.fullmatch(c) for c in clear),
            any("." in c and (_PLAIN.fullmatch(c) or _GROUPED.fullmatch(c)) for c in clear),
            any(map(_WHOLE.fullmatch, clear)),
        )


class Notation(NamedTuple):
    """How one column writes numbers, as far as the column and its whole table show."""

    separator: str
    table: Marks
    column: Marks

    def number(self, place: str, cell: str) -> float | None:
        """The number in a cell, or None if it holds something else."""
        if isinstance(cell, StoredNumber):
            return float(cell)
        cell = _usual_signs(cell)
        if _EITHER.fullmatch(cell) and self._is_doubtful(mark=cell[-4]):
            raise InputError(
                f"{place}: the mark in {cell!r} may be for decimals or for thousands. Write it "
                f"as {cell}0 or as {cell[:-4]}{cell[-3:]}, with one decimal mark throughout and "
                "no thousands separator, or save the table as .xlsx."
            )
        if _PLAIN.fullmatch(cell):
            return float(cell)
        if _COMMA.fullmatch(cell) and (self.table.commas or not _GROUPED.fullmatch(cell)):
            return float(re.sub(r"[. ']", "", cell).replace(",", "."))
        return float(re.sub(r"[,' ]", "", cell)) if _GROUPED.fullmatch(cell) else None

    def _is_doubtful(self, mark: str) -> bool:
        """Whether the mark in such as 1.234 or 1,234 could be for decimals or for thousands."""
        if mark == ",":
            return self.table.commas == self.table.points
        if self.table.commas:
            return True
        if self.column.points or self.separator == ",":
            return False
        # A spreadsheet that groups thousands with points writes 987 beside 1.234. It separates
        # cells with semicolons, or with tabs in its "Unicode text".
        return self.column.whole or (self.separator == ";" and not self.table.points)


def is_bare_list(cell: str) -> bool:
    """Whether a cell could be numbers with commas between them, as DGL writes a vector."""
    return bool(_BARE_LIST.fullmatch(cell))


def could_be_number(cell: str) -> bool:
    return any(form.fullmatch(cell) for form in (_PLAIN, _COMMA, _GROUPED))


def structure(place: str, cell: str) -> Any:
    """The list or the JSON object in a cell, or None if it holds neither."""
    if not (cell.startswith(("[", "{", "(")) or is_bare_list(cell)):
        return None
    if _has_decimal_commas(cell):
        raise InputError(
            f"{place}: the commas in {cell!r:.60} may be decimal marks. "
            "Write a list with decimal points, as in [0.5, 1.25]."
        )
    if cell.startswith(("[", "{")):
        with suppress(ValueError, RecursionError):
            return json.loads(cell)
    if is_bare_list(cell) or _BRACKETED_LIST.fullmatch(cell):
        return [int(n) if is_whole(n) else n for n in map(float, _PLAIN.findall(cell))]
    return None


def is_whole(number: float) -> bool:
    """Above 2**53 every float is an integer, whatever was written."""
    return number.is_integer() and abs(number) < 2**53


def _has_decimal_commas(cell: str) -> bool:
    """As in [0,5, 1,25] or [0,5; 1,25]: some commas lie between digits, and some gaps do not."""
    return bool(
        _LIST_CHARACTERS.fullmatch(cell)
        and re.search(r"\d,\d", cell)
        and re.search(r"\d(, |;| \d)", cell)
    )


def _usual_signs(cell: str) -> str:
    return cell if cell.isascii() else cell.translate(_SIGNS)
