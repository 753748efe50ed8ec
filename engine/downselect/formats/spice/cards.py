"""A netlist's text as cards, which is SPICE's word for its statements."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from downselect.base.errors import InputError
from downselect.formats.opening import suffix_of

_DIRECTIVE = re.compile(r"\*\s*downselect\s+(ignore|include)\s+(.*)", re.I)
# A $ after a space starts a comment, except in PSpice's nets ($N_0001, $G_VCC, $D_HI), in numbered
# nets ($1), and in CDL's $[model] and $PINS.
_COMMENT = re.compile(r";|(?:^|\s)(?://|\$(?![ngd]_|n?\d|\[|pins\b))", re.I)
_WORD = re.compile(
    r"""
    \{[^{}]*\} | '[^']*' | "[^"]*"       # an expression or a text
    | =
    | (?:dc|ac|poly|[.%][a-z]+)(?=\()    # a bracket only separates in dc(5), .if(a) and %v(a)
    | [^\s,()={}]+ (?:\([^\s,()=]+\))?   # but is part of the name in Net-(R1-Pad2) and bus(0)
    """,
    re.VERBOSE,
)
# CDL hides these from simulators behind a comment mark. In other dialects they are switched off.
_CDL_STATEMENT = re.compile(r"^\*(?=\.(global|connect)\b)", re.I)
# What stands between these is for the simulator, and holds no element of the circuit.
_BLOCKS = {".control": ".endc", ".data": ".enddata"}
IGNORE = ".downselect-ignore"


class Card(NamedTuple):
    """One statement, with its continuation lines.

    Attributes:
        words: Those before the first name=value, in lower case, since SPICE ignores case.
        settings: Each name=value. A value may run over several words.
    """

    place: str
    text: str
    words: list[str]
    settings: dict[str, str]

    @classmethod
    def of(cls, place: str, text: str) -> "Card":
        start, settings = _split_settings(text.lower())
        words = [word for word in _WORD.findall(start) if word not in ("params:", "/", "=")]
        return cls(place, text, words or [text], settings)

    def error(self, fault: str) -> InputError:
        return InputError(f"{self.place}: {fault}. The line is {self.text!r:.80}.")


def _split_settings(text: str) -> tuple[str, dict[str, str]]:
    """What comes before the first name=value, and each value as written, with its brackets."""
    if "=" not in text:
        return text, {}
    # Each name with its =. The first word is none, nor is the {v(a)} of TABLE {v(a)} = (0, 1).
    pairs = itertools.pairwise(list(_WORD.finditer(text))[1:])
    found = [(name, sign) for name, sign in pairs if sign[0] == "=" and name[0][0] != "{"]
    starts = [name.start() for name, _ in found] + [len(text)]
    values = zip(found, starts[1:], strict=True)
    settings = {name[0]: _trimmed(text[sign.end() : stop]) for (name, sign), stop in values}
    return text[: starts[0]], settings


def _trimmed(value: str) -> str:
    """A value without the comma after it, or the bracket that closes a list: (w=1u, l=2u)."""
    value = value.strip(" \t,")
    return value.removesuffix(")") if value.count(")") > value.count("(") else value


def cards_of(text: str, file: Path, has_title: bool) -> Iterator[Card]:
    """A file's cards. A comment that starts with "downselect" is a card too."""
    block: Card | None = None
    has_ended = False
    for number, statement in _statements(text, has_title, is_cdl=suffix_of(file) == ".cdl"):
        card = Card.of(f"{file}, line {number}", statement)
        keyword = card.words[0]
        if keyword == ".end":
            block, has_ended = None, True
        elif block:
            block = None if keyword == _BLOCKS[block.words[0]] else block
        elif keyword in _BLOCKS:
            block = card
        elif has_ended and not keyword.startswith("."):
            raise card.error("this comes after .end. Give each circuit a file of its own")
        else:
            yield card
    if block:
        raise block.error(f"there is no {_BLOCKS[block.words[0]]} to close this")


def _statements(text: str, has_title: bool, is_cdl: bool) -> Iterator[tuple[int, str]]:
    """Each statement without its comments, and the line on which it starts."""
    start, parts = 0, [""]
    for number, line in enumerate(re.split(r"\r\n?|\n", text), 1):
        line = line.strip().rstrip("\x1a")  # the end mark of DOS, which old model files have
        if is_cdl:
            line = _CDL_STATEMENT.sub("", line)
        if directive := _DIRECTIVE.match(line):
            line = directive[2] if directive[1].lower() == "include" else f"{IGNORE} {directive[2]}"
        elif number == 1 and has_title and not line.startswith("."):
            continue
        line = _COMMENT.split(line, maxsplit=1)[0].strip()
        if not line or line.startswith("*"):
            continue
        if line.startswith("+") or parts[-1].endswith("\\"):
            parts[-1] = parts[-1].rstrip("\\")
            parts.append(line.removeprefix("+"))
        else:
            if start:
                yield start, " ".join(parts)
            start, parts = number, [line]
    if start:
        yield start, " ".join(parts)
