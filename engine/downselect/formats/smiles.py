"""A table of molecules: a column of SMILES, perhaps one of ids, and any others."""

import logging
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from downselect.base.errors import InputError
from downselect.base.mistakes import Mistakes, first_lines
from downselect.formats.attributes import attributes_of
from downselect.formats.extras import library
from downselect.formats.molecules import molecule_record, parse
from downselect.formats.opening import READABLE, head_of, read_text, suffix_of
from downselect.formats.records import layout_of
from downselect.formats.sheets import (
    TITLE_LINES,
    Columns,
    Sheet,
    Source,
    folded,
    has_columns,
    named,
    sources,
)
from downselect.graphs.layout import MAX_ID_LENGTH, Record
from downselect.graphs.pool import Pool

SUFFIXES = (".smi", ".smiles", ".cxsmiles", ".ism", ".can")
# In this order, since "canonical" SMILES from PubChem have no stereo marks.
_USUAL_NAMES = ("smiles", "isomericsmiles", "cxsmiles", "canonicalsmiles", "smi")
# A title such as "SMILES of our library" is no column's name, so the rest of one is short.
_OTHER_NAME = r"\w{0,12}smiles\w{0,6}"
COLUMN = {"smiles": (*_USUAL_NAMES, _OTHER_NAME, "mol")}
_ID_COLUMN = re.compile(
    r"(.*[\s_-])?id|(mol|molecule|compound|cmpd|catalog|chembl|zinc|c)id|idnumber"
    r"|((mol|molecule|compound)[\s_-]?)?name|title",
    re.I,
)
# Several words, of which the first is plain and has a letter that SMILES keep between brackets.
_TITLE = re.compile(r"(?=\w*[adeghijkmqtuvwxyz])[A-Za-z][a-z]{2,}[,:]? [^\t]+")
_TITLE_HINT = "If the first line is a title, start it with #."
_SEPARATOR = re.compile(r"[\t,;]")
_WORD = re.compile(r"\S+(?: \|[^|]*\|)?")  # CXSMILES go on after a space, between bars

log = logging.getLogger("downselect")


def read(
    path: Path,
    smiles: str | None = None,
    id: str | None = None,
    sheet: str | None = None,
    skip_invalid: bool = False,
) -> Pool:
    """`smiles` and `id` name those columns, and `sheet` a workbook's sheet, if they are unclear."""
    library("rdkit.Chem")  # so that its absence is not taken for a fault of each row
    columns: Columns = {smiles: named(smiles)} if smiles else COLUMN
    columns = {**columns, **({id: named(id)} if id else {})}
    source = _listed(path) if _is_list(path) else _chosen(path, columns, sheet)
    table = Sheet(source, columns, keys=columns)
    if not smiles:
        _check_unrivalled(table)
    smiles = smiles or "smiles"
    id = id or _id_column(table)
    texts = table.cells(smiles)
    ids = list(map(str, table.cells(id))) if id else _ids_from(texts)
    values = attributes_of(table, {smiles, id or smiles}, mixed=True)
    rows = zip(table.places, ids, texts, values, strict=True)
    return Pool(layout_of(_records(rows, skip_invalid, _is_list(path)), path))


def _records(
    rows: Iterable[tuple[str, str, str, Any]], skip_invalid: bool, is_list: bool
) -> Iterator[Record]:
    """The molecules. Several bad rows are named at once, to save reading a long file for each."""
    mistakes = Mistakes()
    for number, row in enumerate(rows):
        try:
            yield molecule_record(*row)
        except InputError as error:
            mistakes.add(f"{error} {_TITLE_HINT}" if is_list and not number else str(error))
    if not skip_invalid:
        mistakes.refuse("Correct such rows, or leave them out with the option skip_invalid=true.")
    elif count := len(mistakes.found):
        what = "1 invalid row" if count == 1 else f"{count:,} invalid rows"
        log.warning("Left out %s:\n%s", what, first_lines(mistakes.found))


def _is_list(path: Path) -> bool:
    """Whether a file is a .smi, or a .txt like one, with only spaces between its columns."""
    if suffix_of(path) != ".txt":
        return suffix_of(path) in SUFFIXES
    head = head_of(path)
    return _is_header(head.partition("\n")[0]) and not _SEPARATOR.search(head)


def _is_header(line: str) -> bool:
    words = map(folded, re.split(r'[\s,;"]+', line))
    return any(re.fullmatch("|".join([*_USUAL_NAMES, _OTHER_NAME]), word) for word in words)


def _listed(path: Path) -> Source:
    """A .smi file: a SMILES and then a name on each line, or columns under a header."""
    lines = ["" if line.startswith("#") else line for line in read_text(path).splitlines()]
    title = _title_length(lines)
    lines[:title] = [""] * title
    first = next(filter(None, map(str.strip, lines)), "")
    has_header = _is_header(first)
    if has_header and _SEPARATOR.search(first):
        return Source(str(path), "", "\n".join(lines))
    if has_header:
        width = len(first.split())
        rows = [_spaced(f"{path}, line {n}", line, width) for n, line in enumerate(lines, 1)]
        return Source(str(path), "", rows)
    rows = list(map(_smiles_and_rest, lines))
    width = max(map(len, rows), default=0)
    header = ["smiles", "name", *(f"column{number}" for number in range(3, width + 1))]
    return Source(str(path), "", [header, *rows], first_line=0)


def _title_length(lines: list[str]) -> int:
    """How many of the first lines are surely a title, and no mistyped molecules.

    They are if a header follows them, or if they are plain words that a blank line sets off.
    """
    filled = [at for at, line in enumerate(lines[:TITLE_LINES]) if line.strip()]
    for at in filled:
        if _is_header(lines[at]):
            return at
        if _starts_with_molecule(lines[at]):
            above = [lines[each].strip() for each in filled if each < at]
            is_set_off = at - 1 not in filled
            return at if is_set_off and all(map(_TITLE.fullmatch, above)) else 0
    return 0


def _starts_with_molecule(line: str) -> bool:
    try:
        parse(line.split()[0])
    except InputError:
        return False
    return True


def _spaced(place: str, line: str, width: int) -> list[str]:
    """The `width` cells of a line in which spaces separate them."""
    words = _WORD.findall(line)
    if len(words) in (0, width):
        return words
    if len(cells := line.split(" ")) == width:  # as RDKit writes a row with blank cells
        return cells
    if width == 2:  # the name is missing, or has spaces
        return _smiles_and_rest(line)
    raise InputError(
        f"{place} has {len(words)} words for {width} columns. Separate the columns with tabs. "
        + _TITLE_HINT
    )


def _smiles_and_rest(line: str) -> list[str]:
    """The first word, and what follows it as cells that tabs separate."""
    if not (found := _WORD.search(line)):
        return []
    rest = line[found.end() :].lstrip(" ").removeprefix("\t").rstrip()
    return [found[0], *rest.split("\t")]


def _chosen(path: Path, columns: Columns, title: str | None) -> Source:
    """The file's one table of molecules."""
    every = [source for source in sources(path) if title in (None, source.title)]
    fitting = [source for source in every if has_columns(source, columns)]
    if len(fitting) > 1:
        titles = ", ".join(repr(source.title) for source in fitting)
        raise InputError(f"{path} has molecules in {titles}. Name one with the option sheet.")
    if not every and title:
        raise InputError(f"{path} has no sheet {title!r}, or it is empty.")
    if not fitting:
        raise InputError(
            f"{path} has no header row with {' and '.join(columns)}. Name the column of SMILES, "
            f"if there is one, with the option smiles, or call a plain list .smi. {READABLE}"
        )
    return fitting[0]


def _check_unrivalled(table: Sheet) -> None:
    """Refuse to choose between columns such as solute_smiles and solvent_smiles."""
    chosen = table.spelling["smiles"]
    rivals = [name for name in table.columns if name != "smiles" and "smiles" in folded(name)]
    if rivals and folded(chosen) not in _USUAL_NAMES:
        raise InputError(
            f"{table.place} has SMILES in {chosen!r} and in {rivals[0]!r}. "
            "Name the candidates' column with the option smiles."
        )


def _id_column(table: Sheet) -> str | None:
    """The column `id`, or else the first like it that gives each molecule a name of its own."""
    if exact := [name for name in table.columns if folded(name) == "id"]:
        return exact[0]
    for name in filter(_ID_COLUMN.fullmatch, table.columns):
        cells = table.cells(name)
        if all(cells) and len(set(cells)) == len(cells):
            return name
    return None


def _ids_from(texts: list[str]) -> list[str]:
    """The SMILES themselves, which stay the same when rows move. A repeat is "CCO (2)"."""
    seen: Counter[str] = Counter()
    ids = []
    for text in texts:
        text = text[: MAX_ID_LENGTH - len(f" ({len(texts)})")]
        seen[text] += 1
        ids.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return ids
