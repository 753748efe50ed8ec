"""A file's bytes or text, whether or not it is gzipped."""

import gzip
import json
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from downselect.base.errors import InputError
from downselect.base.files import reading

READABLE = (
    "These can be read: node-link JSON (.jsonl, .json), GraphML (.graphml), nodes.csv with "
    "edges.csv or those sheets in an .xlsx, a table with a smiles column (.csv, .xlsx) or a .smi "
    "file, SPICE netlists (.cir, .sp, .net), TUDataset folders, MATLAB (.mat), and catalogues "
    "(.toml)."
)
MAX_BYTES = 2**30
"""The most that is read whole, once unpacked. JSON Lines and GraphML are read piece by piece."""
_HEAD_BYTES = 4096
_GZIP_MARK = b"\x1f\x8b"
_GZIP_SUFFIX = ".gz"


def suffix_of(path: Path) -> str:
    """The suffix that tells the format: ".csv" for "Scores.CSV.gz"."""
    return _unpacked(path).suffix.lower()


def stem_of(path: Path) -> str:
    return _unpacked(path).stem


def files_in(folder: Path) -> list[Path]:
    """A folder's files in order, without the hidden ones and Excel's lock files."""
    with reading(folder):
        return sorted(f for f in folder.iterdir() if f.is_file() and not _is_hidden(f))


def files_of(path: Path, suffixes: Collection[str]) -> list[Path]:
    """A file itself, or a folder's files that have one of the `suffixes`."""
    return [f for f in files_in(path) if suffix_of(f) in suffixes] if path.is_dir() else [path]


@contextmanager
def open_bytes(path: Path) -> Iterator[IO[bytes]]:
    with path.open("rb") as file:
        is_gzipped = file.peek().startswith(_GZIP_MARK)
        yield cast(IO[bytes], gzip.GzipFile(fileobj=file)) if is_gzipped else file


def read_text(path: Path) -> str:
    with reading(path), open_bytes(path) as file:
        if file.seekable():
            # This finds the size without holding the content: gzip discards what a seek passes.
            file.seek(MAX_BYTES)
            _check_size(path, MAX_BYTES + len(file.read(1)))
            file.seek(0)
        return decoded(file.read())


def head_of(path: Path) -> str:
    """The start of a file's text, which is enough to tell its format."""
    with reading(path), open_bytes(path) as file:
        return decoded(file.read(_HEAD_BYTES))


def decoded(data: bytes) -> str:
    """Text in UTF-8 or UTF-16, or else in Windows-1252."""
    from bs4.dammit import UnicodeDammit  # only now, as it takes a tenth of a second

    # JSON's rule also knows UTF-16 without a byte order mark, which LTspice writes.
    encodings = [json.detect_encoding(data), "cp1252"]
    # An empty text would log a warning. Every format reads it like one blank line.
    return cast(str, UnicodeDammit(data or b"\n", user_encodings=encodings).unicode_markup)


@contextmanager
def open_zip(path: Path) -> Iterator[zipfile.ZipFile]:
    with zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
        yield archive


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn whatever a library raises on a damaged file, which is a dozen things, into a message."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{path} is not {kind} that can be read: {error}.") from error


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{path} unpacks to more than the limit of {MAX_BYTES:,} bytes.")


def _unpacked(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == _GZIP_SUFFIX else path


def _is_hidden(file: Path) -> bool:
    return file.name.startswith((".", "~$"))
