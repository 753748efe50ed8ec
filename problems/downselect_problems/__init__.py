"""The built-in problems. Each is a function that returns a `downselect.Problem`."""

from typing import TYPE_CHECKING, Any

from .circuit import circuit

if TYPE_CHECKING:
    from .contact import pad

__all__ = ["circuit", "pad"]


def __getattr__(name: str) -> Any:
    if name != "pad":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .contact import pad

    return pad
