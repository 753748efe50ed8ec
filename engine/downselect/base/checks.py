"""Checks of the arguments that users pass."""

from numbers import Integral
from typing import Any

from downselect.base.errors import InputError


def whole_number(name: str, value: Any, least: int) -> int:
    """`value` as an int. A float such as 1e3 is taken, and True is not."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)
