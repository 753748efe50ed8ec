"""Numba's `njit`, with its machine code kept on disk wherever that is possible."""

from collections.abc import Callable
from typing import Any

import numba


def njit(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    """A decorator like `numba.njit(cache=True, **options)` that also works on a read-only disk.

    Numba keeps its cache beside the source or in the user's home, and raises if it can write to
    neither, as in many containers. Each process then compiles the function for itself.
    """

    def decorate(function: Callable[..., Any]) -> Any:
        try:
            return numba.njit(cache=True, **options)(function)
        except RuntimeError:  # "cannot cache function: no locator available"
            return numba.njit(**options)(function)

    return decorate
