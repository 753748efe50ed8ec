"""Numba's decorators: `njit` for what Python calls, and two for what only compiled code calls."""

from collections.abc import Callable
from typing import Any

import numba
from numba.extending import register_jitable

# These two build no wrappers for calls from Python or C, which take long to compile. Their code is
# cached as a part of each `njit` function that uses it.
subroutine = register_jitable(no_cfunc_wrapper=True, _nrt=True)
# For a small function of many arrays, where passing the arrays and counting references to them
# would cost more than its own work. Without that counting (Numba's "NRT"), it cannot allocate.
inlined = register_jitable(no_cfunc_wrapper=True, _nrt=False, forceinline=True)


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
