"""Numbers and counts as they read in a sentence."""

# A whole number of more digits is easier to read with an exponent.
_LONGEST_WHOLE = 9


def number_text(value: float, digits: int) -> str:
    """The value to so many significant digits, or to more if that spares it an exponent.

    >>> number_text(0.012345, 3), number_text(6459.2, 3), number_text(2.5e12, 3)
    ('0.0123', '6459', '2.5e+12')
    """
    if 10 ** (digits - 1) <= abs(value) < 10**_LONGEST_WHOLE:
        return f"{value:.0f}"
    return f"{value:.{digits}g}"


def counted(count: int, noun: str) -> str:
    """Such as "1 evaluation" or "1,200 evaluations"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"
