"""A pad's results in words."""

from collections.abc import Mapping
from itertools import count

from .metrics import WINDOW

GLOSSARY = {
    "score": "The base_pressure, raised in proportion where the contact_pressure or the travel "
    "passes its limit. Such a pad gets a warning, but can still be in the top.",
    "base_pressure": f"The highest pressure on the base after averaging over a width of {WINDOW:g},"
    " in the worst load case. A plotted profile is not averaged, so it can peak higher.",
    "contact_pressure": "The peak pressure under the indenter, in the worst load case.",
    "travel": "How far the indenter goes down, in the worst load case.",
    "r0c0 to r2c4": "The cells, by row from the top and by column from the left. An id lists the "
    "rows from the top: s is soft, H hard and f foam.",
    "depth, distance": "How far a cell's centre is below the top, and from the middle.",
}


def broken_limits(metrics: Mapping[str, float], contact_limit: float, travel_limit: float) -> str:
    """The limits that raise a pad's score, such as "travel 3.21 > 3". Blank if there are none."""
    limits = {"contact_pressure": contact_limit, "travel": travel_limit}
    return ", ".join(
        f"{name} {_above(metrics[name], limit)} > {limit:g}"
        for name, limit in limits.items()
        if metrics[name] > limit
    )


def _above(value: float, limit: float) -> str:
    """The value to four significant digits, or to as many as show that it is above the limit."""
    texts = (f"{value:.{digits}g}" for digits in count(4))
    return next(text for text in texts if float(text) > limit)
