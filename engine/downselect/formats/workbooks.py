"""The cells of an Excel workbook, through openpyxl."""

import datetime
import itertools
import warnings
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.formats.cells import StoredNumber
from downselect.formats.extras import library
from downselect.formats.opening import open_zip, parsing

SUFFIXES = (".xlsx", ".xlsm")
NOT_READ = (".xls", ".xlsb", ".ods", ".numbers")
_EXCEL_ROWS = 2**20


def read_workbook(path: Path, most: int | None = None) -> dict[str, list[list[str]]]:
    """Each worksheet's rows, or the first `most`, as text. A formula gives its saved value."""
    library("openpyxl")  # so that its absence is named before any fault of the file
    # Opening it checks its size. openpyxl warns of styles and other things not used here.
    with (
        parsing(path, "an Excel workbook"),
        open_zip(path),
        warnings.catch_warnings(action="ignore"),
    ):
        return _worksheets(path, most)


def _worksheets(path: Path, most: int | None) -> dict[str, list[list[str]]]:
    """openpyxl gives formulas or their saved values, so a workbook with formulas is read twice."""
    worksheets: dict[str, list[list[str]]] = {}
    formulas = set()
    for title, cells in _rows(path, most, computed=False):
        worksheets.setdefault(title, []).append([_text(cell.value) for cell in cells])
        formulas |= {(title, cell.row, cell.column) for cell in cells if cell.data_type == "f"}
    if not formulas:
        return worksheets
    for title, cells in _rows(path, most, computed=True):
        for cell in cells:
            if hasattr(cell, "row") and (title, cell.row, cell.column) in formulas:
                if cell.value is None and cell.data_type == "n":
                    raise InputError(
                        f"{path}, sheet {title!r}: the formula in {cell.coordinate} has never "
                        "been calculated. Open the workbook in a spreadsheet, and save it."
                    )
                worksheets[title][cell.row - 1][cell.column - 1] = _text(cell.value)
    return worksheets


def _rows(path: Path, most: int | None, computed: bool) -> Iterator[tuple[str, Any]]:
    """Each row's cells with its worksheet's title. With `computed`, formulas give their values."""
    load = library("openpyxl").load_workbook
    with closing(load(path, read_only=True, data_only=computed)) as workbook:
        for worksheet in workbook.worksheets:
            worksheet.reset_dimensions()  # some programs state too few rows, which hides the rest
            rows = itertools.islice(worksheet.iter_rows(), most)
            yield from zip(itertools.repeat(worksheet.title), itertools.islice(rows, _EXCEL_ROWS))
            if next(rows, None) is not None:
                raise InputError(f"{path} has more than Excel's {_EXCEL_ROWS:,} rows in a sheet.")


def _text(value: Any) -> str:
    if isinstance(value, bool):
        return str(value).upper()
    if isinstance(value, int | float):
        return StoredNumber(repr(value).removesuffix(".0"))
    if isinstance(value, datetime.datetime):
        return value.isoformat(" ").removesuffix(" 00:00:00")
    return "" if value is None else str(value)
