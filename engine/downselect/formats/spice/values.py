"""SPICE's numbers, such as 4.7k and 10uF, and arithmetic on parameters."""

import ast
import math
import operator
import re
from collections.abc import Mapping
from typing import Any

# M is milli, as in every SPICE. Longer prefixes come first.
_SCALES = {
    "meg": 1e6, "mil": 25.4e-6, "t": 1e12, "g": 1e9, "k": 1e3, "m": 1e-3,
    "u": 1e-6, "µ": 1e-6, "μ": 1e-6, "n": 1e-9, "p": 1e-12, "f": 1e-15,
}  # fmt: skip
_PREFIX = "|".join(_SCALES)
_DIGITS = r"(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:e[+-]?[0-9]+)?"
_NUMBER = re.compile(rf"([+-]?{_DIGITS})({_PREFIX})?[^\W\d]*")
_PREFIX_AS_POINT = re.compile(rf"([0-9]+)({_PREFIX}|r)([0-9]+)[^\W\d]*")
_OPERAND = re.compile(rf"{_DIGITS}\w*|\w+")
_OPERATORS: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_AS_PYTHON = str.maketrans({"{": "(", "}": ")", "^": "**", "'": "", '"': "", "\t": " "})
_LONGEST_EXPRESSION = 500


def number(word: str) -> float | None:
    """The value of a word in lower case, or None if it is no number.

    >>> number("4.7k"), number("4k7"), number("10uf"), number("1meg"), number("nmos")
    (4700.0, 4700.0, 1e-05, 1000000.0, None)
    """
    if found := _NUMBER.fullmatch(word):
        digits, prefix = found.groups()
    elif found := _PREFIX_AS_POINT.fullmatch(word):
        digits, prefix = f"{found[1]}.{found[3]}", found[2]
    else:
        return None
    return _rounded(float(digits) * _SCALES[prefix]) if prefix in _SCALES else float(digits)


def _rounded(value: float) -> float:
    """Without the last digits' error, so that 10u, {2*5u} and 1e-5 are the same number."""
    return float(f"{value:.15g}")


def is_name(word: str) -> bool:
    """Whether a word could name a model. 1n4148 could, though as a value it would be 1.4148n."""
    return not _NUMBER.fullmatch(word) and word[0] not in "{'"


def evaluate(word: str, parameters: Mapping[str, float]) -> float | None:
    """A number, a parameter, or + − × ÷ and powers of those. None for anything else."""
    if (value := number(word)) is not None or len(word) > _LONGEST_EXPRESSION:
        return value

    def as_literal(operand: re.Match[str]) -> str:
        value = parameters.get(operand[0], number(operand[0]))
        return "unknown" if value is None else f"({value!r})"

    text = _OPERAND.sub(as_literal, word.translate(_AS_PYTHON).strip())
    # Python's parser prints warnings for some other texts, such as the call (1)(2).
    if not re.fullmatch(r"[-+*/()\d.e ]+", text) or re.search(r"\) *\(", text):
        return None
    try:
        return _rounded(_calculate(ast.parse(text, mode="eval").body))
    except (SyntaxError, KeyError, ArithmeticError, ValueError, MemoryError):
        return None


def _calculate(node: ast.expr) -> float:
    if isinstance(node, ast.BinOp):
        return _OPERATORS[type(node.op)](_calculate(node.left), _calculate(node.right))
    if isinstance(node, ast.UnaryOp):
        return _OPERATORS[type(node.op)](_calculate(node.operand))
    if isinstance(node, ast.Constant) and isinstance(node.value, float):
        return node.value
    raise ValueError("This is not arithmetic.")
