"""A table's columns as attributes. A column has one type: flags, numbers, lists or text."""

from collections.abc import Collection, Mapping
from typing import Any

from downselect.base.errors import InputError
from downselect.formats.cells import Notation, could_be_number, is_bare_list, is_whole, structure
from downselect.formats.sheets import Sheet

_NO_VALUE = {"", "na", "n/a", "#n/a", "null", "-"}
_PAIRS_OF_FLAGS = {"0,0", "0,1", "1,0", "1,1"}

Places = Mapping[str, str]
"""Where each distinct cell of a column first stands."""


def attributes_of(
    sheet: Sheet, skip: Collection[str], vectors: bool = False, mixed: bool = False
) -> list[dict[str, Any]]:
    """Each row's attributes, from all columns but those to `skip`.

    With `vectors`, "0,1" is two numbers and never one. With `mixed`, words may stand among numbers.
    """
    rows: list[dict[str, Any]] = [{} for _ in sheet.places]
    for column in sheet.columns:
        if column not in skip:
            cells = sheet.cells(column)
            places: dict[str, str] = {}
            for cell, place in zip(cells, sheet.places, strict=True):
                places.setdefault(cell, place)
            values = _typed(column, places, sheet.notations[column], vectors, mixed)
            for row, cell in zip(rows, cells, strict=True):
                if cell in values:
                    row[column] = values[cell]
    return rows


def _typed(
    column: str, places: Places, notation: Notation, vectors: bool, mixed: bool
) -> dict[str, Any]:
    """What each distinct cell stands for. Those that stand for no value are left out."""
    filled = {cell: place for cell, place in places.items() if cell.lower() not in _NO_VALUE}
    as_text = {cell: str(cell) for cell in places if cell}
    if not filled:
        return as_text
    if {cell.lower() for cell in filled} <= {"true", "false"}:
        return {cell: cell.lower() == "true" for cell in filled}
    if lists := _lists(column, filled, notation, vectors):
        return lists
    read = {cell: notation.number(place, cell) for cell, place in filled.items()}
    numbers = {cell: number for cell, number in read.items() if number is not None}
    words = {cell: as_text[cell] for cell in filled if cell not in numbers}
    # A few words among numbers are likely slips, and many make it a column of labels. Labels are
    # seldom fractions, so with those it takes more words.
    has_fractions = any(number % 1 for number in numbers.values())
    few_words = len(words) < len(read) / 4 or (has_fractions and len(words) <= len(read) / 2)
    if words and few_words and not mixed:
        word = next(iter(words))
        raise InputError(f"{filled[word]}: {word!r} is among the numbers of {column!r}.")
    has_leading_zeros = any(c[:1] == "0" and c.isdigit() and c != "0" for c in filled)
    if has_leading_zeros or (words and not few_words):
        return as_text
    whole = all(map(is_whole, numbers.values()))
    return {cell: int(n) if whole else n for cell, n in numbers.items()} | words


def _lists(column: str, places: Places, notation: Notation, vectors: bool) -> dict[str, Any]:
    """The list in each cell, or nothing unless the column holds lists."""
    if not all(cell.startswith(("[", "(")) or is_bare_list(cell) for cell in places):
        return {}
    if not vectors and all(map(could_be_number, places)):
        # Each cell, such as "0,5", is one number or two. It is taken for one, unless commas also
        # separate the cells and either the table has decimal points or all are zeros and ones.
        unlikely = notation.column.commas and notation.table.points
        if notation.separator == "," and (unlikely or set(places) <= _PAIRS_OF_FLAGS):
            cell, place = next(iter(places.items()))
            raise InputError(
                f"{place}: {cell!r} in {column!r} may be one number or two. Write it as "
                f"{cell.replace(',', '.')} or as [{cell}], and the rest of the column alike."
            )
        return {}
    lists = {cell: structure(place, cell) for cell, place in places.items()}
    return {} if None in lists.values() else lists
