"""Naming all of a file's mistakes at once, so that one round of editing mends them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from downselect.base.errors import InputError

_LINES_SHOWN = 10


class Mistakes:
    """The messages of what has been refused so far."""

    def __init__(self) -> None:
        self.found: list[str] = []

    def add(self, message: str) -> None:
        self.found.append(message)

    @contextmanager
    def noted(self) -> Iterator[None]:
        """An `InputError` ends only this block, and its message is kept."""
        try:
            yield
        except InputError as error:
            self.add(str(error))

    def refuse(self, *advice: str) -> None:
        """Raise one error for them all, if there are any."""
        if self.found:
            raise InputError("\n".join([first_lines(self.found), *advice]))


def first_lines(lines: Sequence[str]) -> str:
    """As many of the lines as a person will read, and a count of the rest."""
    rest = len(lines) - _LINES_SHOWN
    return "\n".join(lines[:_LINES_SHOWN]) + (f"\n... and {rest:,} more." if rest > 0 else "")
