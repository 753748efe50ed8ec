"""A layout as an .npz file: its arrays, and one JSON entry that says what each of them is."""

from pathlib import Path
from typing import Any

import numpy as np

from downselect.base import npz, plain
from downselect.base.errors import InputError
from downselect.base.files import replacing
from downselect.graphs.columns import Column
from downselect.graphs.layout import Layout, id_array


def save(layout: Layout, path: Path) -> None:
    with replacing(path) as scratch, scratch.open("wb") as file:
        np.savez(file, **as_arrays(layout))


def as_arrays(layout: Layout) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    index: dict[str, Any] = {}

    def stow(column: Column) -> list[Any]:
        name = f"column{len(arrays)}"
        arrays[name] = column.data
        return [name, column.levels]

    for name, value in vars(layout).items():
        if isinstance(value, Column):
            index[name] = {"column": stow(value)}
        elif not isinstance(value, np.ndarray):
            index[name] = {"table": [[key, stow(column)] for key, column in value.items()]}
        elif value.dtype == object:  # ids of very different lengths
            index[name] = {"texts": value.tolist()}
        else:
            arrays[name] = value
    return {"index": np.frombuffer(plain.dumps(index).encode(), np.uint8), **arrays}


def load(path: Path) -> Layout:
    try:
        return from_arrays(npz.load(path))
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except (*npz.UNREADABLE, KeyError) as error:
        raise InputError(f"{path} is cut short or damaged, or is not a saved pool.") from error


def from_arrays(fields: dict[str, Any]) -> Layout:
    """The inverse of `as_arrays`."""

    def column(name: str, levels: tuple[Any, ...] | None) -> Column:
        return Column(fields.pop(name), levels)

    for name, entry in plain.loads(fields.pop("index").tobytes().decode()).items():
        match entry:
            case {"column": stowed}:
                fields[name] = column(*stowed)
            case {"table": table}:
                fields[name] = {key: column(*stowed) for key, stowed in table}
            case {"texts": texts}:
                fields[name] = id_array(texts)
    return Layout(**fields)
