"""Tables as spreadsheets save them, and CSV files that are safe to open in one."""

import csv
import functools
import io
import itertools
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.base.files import reading, replacing
from downselect.base.mistakes import Mistakes
from downselect.formats import workbooks
from downselect.formats.cells import Marks, Notation, StoredNumber
from downselect.formats.opening import read_text, suffix_of

MAX_COLUMNS = 5_000
MAX_CELLS = 200_000_000
_NOT_CSV_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods", ".tsv", ".json", ".jsonl", ".gz", ".zip")
_TABLE_SUFFIXES = (".csv", ".tsv", *workbooks.SUFFIXES, *workbooks.NOT_READ)
_FORMULA = re.compile(r"'*\s*[=+\-@\t\r]")
_SEPARATORS = ",;\t|"
TITLE_LINES = 50
_HEAD_CHARACTERS = 2**17  # the csv module refuses a longer cell

Columns = Mapping[str, Sequence[str]]
"""For each column, the patterns that its name may match once it is `folded`. The first wins."""


class Source(NamedTuple):
    """A table before its header is found: a CSV file's text, or rows of cells.

    `title` is a worksheet's, and is empty for any other table.
    """

    place: str
    title: str
    content: str | list[list[str]]
    first_line: int = 1


def sources(path: Path, head: bool = False) -> list[Source]:
    """The tables in a file: one, unless it is a workbook. With `head`, enough to find a header."""
    if suffix_of(path) in workbooks.NOT_READ:
        raise InputError(f"{path} is a kind of workbook that is not read. Save it as .xlsx or CSV.")
    if suffix_of(path) not in workbooks.SUFFIXES:
        return [Source(str(path), "", read_text(path))]
    worksheets = workbooks.read_workbook(path, TITLE_LINES if head else None).items()
    return [
        Source(f"{path}, sheet {title!r}", title, rows)
        for title, rows in worksheets
        if any(map(any, rows))
    ]


def read_sheets(path: Path, required: Columns, keys: Iterable[str]) -> list["Sheet"]:
    """The tables in a file that have the `required` columns. There must be one."""
    every = sources(path)
    if not every:
        raise InputError(f"{path} is empty.")
    fitting = [source for source in every if has_columns(source, required)]
    return [Sheet(source, required, keys) for source in fitting or every[:1]]


def has_columns(source: Source, required: Columns) -> bool:
    return _header(source, required, {}) is not None


def folded(name: str) -> str:
    """A column's name without what people vary: letter case, spaces, dashes and underscores."""
    return re.sub(r"[\s_-]", "", name).casefold()


def named(name: str) -> list[str]:
    """The patterns for a column of just this name."""
    return [re.escape(folded(name))]


class Sheet:
    """The rows under a header, as text.

    The header is the first line that has all the `required` columns, under any usual separator.
    Those, and the `optional` ones that are there, take their standard names. The columns in `keys`
    hold names, so they say nothing about how numbers are written.

    Attributes:
        places: Where each row is, for messages.
        spelling: The name that each column has in the file.
        repeated_headers: Where the header stands again, as in joined files. These are no rows.
    """

    def __init__(
        self,
        source: Source,
        required: Columns,
        keys: Iterable[str],
        optional: Columns | None = None,
    ) -> None:
        self.place, self._keys = source.place, set(keys)
        if (header := _header(source, required, optional or {})) is None:
            columns = "columns" if len(required) > 1 else "column"
            raise InputError(
                f"{self.place}: no header row has the {columns} {', '.join(required)}. "
                f"It begins {source.content[:60]!r:.120}."
            )
        self.separator = header.separator
        self._at = {name: index for index, name in enumerate(header.names) if name}
        self.spelling = {name: header.spelt[index] for name, index in self._at.items()}
        self.columns = list(self._at)
        if twice := [name for name, count in Counter(header.names).items() if name and count > 1]:
            raise InputError(f"{self.place}: the column {twice[0]!r} is there twice.")
        if len(self.columns) > MAX_COLUMNS:
            raise InputError(f"{self.place} is past the limit of {MAX_COLUMNS:,} columns.")
        self.places: list[str] = []
        self.repeated_headers: list[str] = []
        self._rows: list[list[str]] = []
        self._fill(source, header)

    def cells(self, column: str) -> list[str]:
        return self._cells_at(self._at[column])

    def before(self, column: str) -> Iterator[tuple[str, list[str]]]:
        """The name and the cells of each column to the left of this one, even if it has no name."""
        names = {index: name for name, index in self._at.items()}
        for index in range(self._at[column]):
            yield names.get(index, f"column {index + 1}"), self._cells_at(index)

    def _cells_at(self, index: int) -> list[str]:
        return [row[index] if index < len(row) else "" for row in self._rows]

    @property
    def rows(self) -> Iterator[tuple[str, dict[str, str]]]:
        """Each row's place, and its cells by column."""
        rows = zip(*map(self.cells, self.columns), strict=True)
        named_cells = (dict(zip(self.columns, row, strict=True)) for row in rows)
        return zip(self.places, named_cells, strict=True)

    @functools.cached_property
    def notations(self) -> dict[str, Notation]:
        """How each column writes its numbers."""
        marks = {
            name: Marks.of([] if name in self._keys else self.cells(name)) for name in self.columns
        }
        table = Marks(*map(any, zip(*marks.values(), strict=True)))
        return {name: Notation(self.separator, table, marks[name]) for name in self.columns}

    def _fill(self, source: Source, header: "_Header") -> None:
        width, word = len(header.names), "row" if source.title else "line"
        header_again = list(map(str.casefold, header.spelt))
        in_any_order, mistakes = sorted(header_again), Mistakes()
        for number, cells in itertools.islice(_lines(source, header), header.position + 1, None):
            place, cells = f"{self.place}, {word} {number}", list(map(_text, cells))
            if any(cells[width:]):
                hint = f" Is there an unquoted {self.separator!r} in a text, or a decimal comma?"
                hint = hint if self.separator else " Give the column a name."
                mistakes.add(f"{place} has more cells than the header.{hint}")
            lowered = list(map(str.casefold, cells[:width]))
            if lowered == header_again:
                self.repeated_headers.append(place)
            elif sorted(lowered) == in_any_order:
                raise InputError(f"{place} has the header again, in another order. Keep to one.")
            elif any(cells):
                self.places.append(place)
                self._rows.append(cells)
            if len(self._rows) * len(self.columns) > MAX_CELLS:
                raise InputError(f"{place} is past the limit of {MAX_CELLS:,} cells in a table.")
        mistakes.refuse()


class _Header(NamedTuple):
    """A header row, with its cells as `spelt` in the file and under their standard `names`."""

    separator: str
    position: int
    spelt: list[str]
    names: list[str]


def _header(source: Source, required: Columns, optional: Columns) -> _Header | None:
    """The first line with the required columns, under the separator that gives it most cells.

    A line with one filled cell may be a title, such as "SMILES list", so a fuller one is preferred.
    """
    heads: dict[str, Iterable[list[str]]]
    if isinstance(source.content, str):
        head = source.content[:_HEAD_CHARACTERS]
        heads = {each: _split(io.StringIO(head, newline=""), each) for each in _SEPARATORS}
    else:
        heads = {"": source.content}
    found = []
    for separator, lines in heads.items():
        for position, cells in enumerate(itertools.islice(lines, TITLE_LINES)):
            spelt = list(map(_text, cells))
            names = _standard_names(spelt, {**required, **optional})
            if set(required) <= set(names):
                found.append(_Header(separator, position, spelt, names))
                if sum(map(bool, names)) > 1:
                    break
    fuller = [header for header in found if sum(map(bool, header.names)) > 1]
    return max(fuller or found, key=lambda header: len(header.names), default=None)


def _standard_names(spelt: list[str], columns: Columns) -> list[str]:
    """A row's cells, with the best match for each of the `columns` renamed to that column."""
    free = {name: folded(name) for name in spelt if name not in columns}
    standard = {}
    for column, patterns in columns.items():
        matches = (name for p in patterns for name in free if re.fullmatch(p, free[name]))
        if column not in spelt and (name := next(matches, None)) is not None:
            standard[name] = column
            del free[name]
    return [standard.get(name, name) for name in spelt]


def _lines(source: Source, header: _Header) -> Iterator[tuple[int, list[str]]]:
    """Each row with the number of the line on which it starts."""
    if not isinstance(source.content, str):
        yield from enumerate(source.content, source.first_line)
        return
    # An unclosed quote shows as a row of several lines. The extra line makes the last row so too.
    lines = [*io.StringIO(source.content, newline=""), "\n"]
    reader, start = _split(lines, header.separator), 0
    with reading(Path(source.place)):
        for cells in reader:
            if reader.line_num > start + 1 and _is_runaway(lines[start : reader.line_num], header):
                raise InputError(
                    f"{source.place}, line {start + 1}: a quote is not closed, and would swallow "
                    "the rows below. Close it, or take it out."
                )
            yield start + 1, cells
            start = reader.line_num


def _is_runaway(lines: list[str], header: _Header) -> bool:
    """Whether the lines of one row come from a stray quote, and not from a cell's line breaks."""
    try:
        list(_split(lines, header.separator, strict=True))
    except csv.Error:
        return True
    gaps = len(header.names) - 1
    return gaps > 0 and all(line.count(header.separator) == gaps for line in lines)


def _split(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _text(cell: str) -> str:
    """A cell without its padding, and without the marks that tell a spreadsheet it is text."""
    if isinstance(cell, StoredNumber):
        return cell
    cell = cell.strip()
    if cell.startswith('="') and cell.endswith('"') and cell.count('"') == 2:
        return cell[2:-1]
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell


def check_csv_name(path: Path) -> None:
    """Refuse a name that promises another format. `write` does too, but only after the work."""
    if path.suffix.lower() in _NOT_CSV_SUFFIXES:
        raise InputError(
            f"{path} would hold CSV text, which spreadsheets open. End its name in .csv."
        )


def check_not_table_name(path: Path, content: str) -> None:
    """Refuse a table's name for other `content`."""
    if suffix_of(path) in _TABLE_SUFFIXES:
        raise InputError(f"{path} is named like a table, but would be {content}.")


def write(path: Path, columns: Iterable[Any], rows: Iterable[Iterable[Any]]) -> None:
    check_csv_name(path)
    with replacing(path) as scratch, scratch.open("w", encoding="utf-8", newline="") as file:
        dump(file, columns, rows)


def write_frame(path: Path, frame: Any) -> None:
    write(path, frame.columns, _rows_of(frame))


def frame_bytes(frame: Any) -> bytes:
    """A DataFrame as the content of a CSV file."""
    text = io.StringIO()
    dump(text, frame.columns, _rows_of(frame))
    return text.getvalue().encode()


def _rows_of(frame: Any) -> Any:
    return frame.astype(object).where(frame.notna(), None).to_numpy()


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
