"""The variables of a MATLAB file, and MATLAB's arrays as plain Python values."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse as sparse

from downselect.base.errors import InputError
from downselect.formats.extras import library
from downselect.formats.opening import parsing

_HDF5 = 2  # what SciPy calls version 7.3
_PANDAS_OPTION = "future.infer_string"
_OBJECTS = "__function_workspace__"  # where SciPy leaves objects, such as strings, undecoded


def load(path: Path) -> dict[str, Any]:
    """SciPy reads plain arrays up to version 7, and mat-io the rest, in the same form."""
    with parsing(path, "a MATLAB file"), warnings.catch_warnings(action="ignore"):
        is_hdf5 = scipy.io.matlab.matfile_version(path, appendmat=False)[0] == _HDF5
        file = {} if is_hdf5 else scipy.io.loadmat(path, appendmat=False, spmatrix=False)
        if is_hdf5 or _OBJECTS in file:
            file = import_matio().load_from_mat(path, spmatrix=False)
    return {name: value for name, value in file.items() if not name.startswith("__")}


def import_matio() -> Any:
    """mat-io, without the option that importing it sets in pandas for the whole process."""
    import pandas as pd

    with (
        warnings.catch_warnings(action="ignore"),
        pd.option_context(_PANDAS_OPTION, pd.get_option(_PANDAS_OPTION)),
    ):
        return library("matio")


def fields_of(value: Any) -> dict[str, list[Any]] | None:
    """Each field's values, for a struct array, a cell array of structs or a table."""
    if hasattr(value, "columns"):
        return {name: value[name].tolist() for name in value.columns}
    if not isinstance(value, np.ndarray):
        return None
    items = value.ravel(order="F")
    if value.dtype.names:
        return {name: list(items[name]) for name in value.dtype.names}
    if value.dtype != object or not value.size or not all(map(_is_one_struct, items)):
        return None
    shared = [name for name in items[0].dtype.names if all(name in i.dtype.names for i in items)]
    return {name: [item[name].flat[0] for item in items] for name in shared}


def matrices_of(value: Any) -> list[Any] | None:
    """The adjacency matrices in a cell array, in the pages of an n × n × N array, or just one."""
    if is_adjacency(value):
        return [value]
    if not isinstance(value, np.ndarray) or not value.size:
        return None
    if value.ndim == 3 and is_adjacency(value[:, :, 0]):
        return list(np.moveaxis(value, 2, 0))
    if value.dtype == object and is_adjacency(value.flat[0]):
        return list(value.ravel(order="F"))
    return None


def is_adjacency(value: Any) -> bool:
    is_array = isinstance(value, np.ndarray) or sparse.issparse(value)
    return is_array and value.dtype.kind in "biuf" and value.shape == (value.shape[:1] * 2)


def entries(place: str, matrix: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, columns and values of a matrix's entries that are not zero, row by row."""
    refuse_objects(place, matrix)
    if not is_adjacency(matrix):
        raise InputError(f"{place}: the adjacency must be a square matrix of numbers.")
    if not sparse.issparse(matrix):
        rows, columns = matrix.nonzero()
        return rows, columns, matrix[rows, columns].astype(float)
    try:
        if matrix.format == "csc":
            matrix.check_format()  # an index out of range would crash the process
        rows, columns, values = sparse.find(matrix)
    except ValueError as error:
        raise InputError(f"{place}: the sparse matrix is damaged: {error}.") from error
    order = np.lexsort((columns, rows))
    return rows[order], columns[order], values[order].astype(float)


def items_of(place: str, value: Any, count: int) -> list[Any]:
    """The items of cells, strings, categories, characters or numbers, as plain values.

    `count` is how many are expected, and the caller checks it. A matrix with that many rows gives
    its rows.
    """
    array = _array(place, value)
    if array.dtype.kind == "U" and array.size == 1 and count > 1:
        return list(array.item())  # 'IRO' is three labels
    if array.ndim == 2 and array.dtype.kind in "biuf" and len(array) == count != array.size:
        return array.tolist()
    return [plain(place, item) for item in array.ravel(order="F")]


def plain(place: str, value: Any) -> Any:
    """Text, a number or a list of those. None stands for an empty array."""
    if isinstance(value, str):
        return str(value).strip()
    array = _array(place, value)
    if array.dtype.kind in "biuf":
        items = array.ravel(order="F").tolist()
    else:
        items = [plain(place, item) for item in array.ravel(order="F")]
    return items[0] if len(items) == 1 else items or None


def refuse_objects(place: str, value: Any) -> None:
    kind = getattr(value, "classname", None)
    if kind in ("graph", "digraph"):
        raise InputError(
            f"{place} holds a {kind} object, which only MATLAB can read. "
            "Save adjacency(G, 'weighted') in its place."
        )
    if kind:
        raise InputError(f"{place} holds a {kind} object. Save plain numbers or text in its place.")


def _array(place: str, value: Any) -> np.ndarray:
    refuse_objects(place, value)
    if type(value).__name__ == "MatlabCanonicalEmpty":
        return np.empty(0)
    array = np.asarray(value.toarray() if sparse.issparse(value) else value)
    if array.dtype.names == ("values",) and array.size == 1:  # as in the graph kernels' nl.values
        return _array(place, array["values"].flat[0])
    if array.dtype.kind not in "biufUTO" or (array.dtype == object and not array.ndim):
        raise InputError(f"{place} holds something other than real numbers or text.")
    return array


def _is_one_struct(value: Any) -> bool:
    return isinstance(value, np.ndarray) and bool(value.dtype.names) and value.size == 1
