"""CSV files as spreadsheets save them, and CSV files that are safe to open in one."""

import csv
import io
import itertools
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.base.files import reading, replacing

_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_PLAIN = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.I | re.A)
_COMMA = re.compile(r"[+-]?(\d*|[1-9]\d{0,2}([. ']\d{3})+),\d+(e[+-]?\d+)?", re.I | re.A)
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?", re.A)
_EITHER = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}", re.A)
_SIGNS = str.maketrans({"−": "-", "\xa0": " ", "\u202f": " ", "’": "'"})
_TITLE_LINES = 50


class Sheet:
    """The rows under a header, as text.

    `required` maps each column that must be there to the names it may have, in any letter case.
    The header is the first line that has them all, under any usual separator. The columns in
    `keys` hold names, so they say nothing about how numbers are written.
    """

    def __init__(
        self, path: Path, required: Mapping[str, Sequence[str]], keys: Iterable[str]
    ) -> None:
        self.path = path
        with reading(path):
            text = path.read_bytes().decode("utf-8-sig")
        self._separator, first, self.columns = self._header(text, required)
        self.rows: list[tuple[str, dict[str, str]]] = []
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=self._separator,
                            skipinitialspace=True)  # fmt: skip
        with reading(path):
            for cells in itertools.islice(reader, first + 1, None):
                self._add(f"{path}, line {reader.line_num}", list(map(_text, cells)))
        self.columns = [name for name in self.columns if name]
        free = (c for _, row in self.rows for name, c in row.items() if name not in keys)
        clear = {c for cell in set(free) if not _EITHER.fullmatch(c := cell.translate(_SIGNS))}
        self._commas = any(_COMMA.fullmatch(cell) for cell in clear)
        self._points = any(
            "." in c and (_PLAIN.fullmatch(c) or _GROUPED.fullmatch(c)) for c in clear
        )

    def number(self, place: str, cell: str) -> float | None:
        """The number in a cell, or None if it holds something else."""
        cell = cell.translate(_SIGNS)
        comma = "," in cell
        if _EITHER.fullmatch(cell) and (self._commas == self._points if comma else self._commas):
            raise InputError(
                f"{place}: the mark in {cell!r} may be for decimals or for thousands. "
                "Save the numbers with one decimal mark and no thousands separator."
            )
        if _PLAIN.fullmatch(cell):
            return float(cell)
        if _COMMA.fullmatch(cell) and (self._commas or not _GROUPED.fullmatch(cell)):
            return float(re.sub(r"[. ']", "", cell).replace(",", "."))
        return float(re.sub(r"[,' ]", "", cell)) if _GROUPED.fullmatch(cell) else None

    def _header(
        self, text: str, required: Mapping[str, Sequence[str]]
    ) -> tuple[str, int, list[str]]:
        found = []
        for separator in ",;\t|":
            lines = csv.reader(io.StringIO(text[: 2**16], newline=""), delimiter=separator,
                               skipinitialspace=True)  # fmt: skip
            for number, cells in enumerate(itertools.islice(lines, _TITLE_LINES)):
                names = list(map(_text, cells))
                for column, aliases in required.items():
                    spelt = (n for a in aliases for n in names if _folded(n) == _folded(a))
                    name = column if column in names else next(spelt, None)
                    names = [column if other == name else other for other in names]
                if set(required) <= set(names):
                    found.append((separator, number, names))
                    break
        if not found:
            raise InputError(
                f"{self.path}: no header row has the column{'s' * (len(required) > 1)} "
                f"{', '.join(required)}. The file begins {text[:60]!r}."
            )
        separator, number, names = max(found, key=lambda header: len(header[2]))
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"{self.path}: the column {twice[0]!r} is there twice.")
        return separator, number, names

    def _add(self, place: str, cells: list[str]) -> None:
        pairs = list(itertools.zip_longest(self.columns, cells, fillvalue=""))
        if any(cells[len(self.columns) :]):
            raise InputError(
                f"{place} has more cells than the header. Is there an unquoted "
                f"{self._separator!r} in a text, or a decimal comma?"
            )
        if any(cells) and list(map(_folded, cells)) != list(map(_folded, self.columns)):
            self.rows.append((place, {name: cell for name, cell in pairs if name}))


def write(path: Path, columns: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        dump(file, columns, rows)


def write_frame(path: Path, frame: Any) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(frame_bytes(frame))


def frame_bytes(frame: Any) -> bytes:
    """A DataFrame as the content of a CSV file."""
    text = io.StringIO()
    dump(text, frame.columns, frame.astype(object).where(frame.notna(), None).to_numpy())
    return text.getvalue().encode()


def dump(file: Any, columns: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    """Write CSV. Text that would be a formula gets an apostrophe, which `Sheet` takes off."""
    csv.writer(file, lineterminator="\n").writerows(
        map(_inert, row) for row in itertools.chain([columns], rows)
    )


def _inert(cell: Any) -> Any:
    if not isinstance(cell, str):
        return plain.to_json(cell) if isinstance(cell, dict | list) else cell
    text = plain.printable(cell).replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) else text


def _text(cell: str) -> str:
    cell = cell.strip()
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def _folded(name: str) -> str:
    return re.sub(r"[\s_-]", "", name).casefold()
