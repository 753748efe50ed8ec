"""One entry of a catalogue: a kind of node, how many there may be, and its ports."""

import copy
import enum
import math
from collections import Counter
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any, NamedTuple

from downselect.base import plain
from downselect.base.checks import whole_number
from downselect.base.errors import InputError

# The attribute of a named port's node, and the kind of the edge that joins it to its part.
PORT = "port"
_ARGUMENTS = ("count", "ports", "inputs", "outputs", "label", "loops", "parallel")


class Range(NamedTuple):
    """Bounds, ends included. Either may be infinite."""

    least: float
    most: float

    @classmethod
    def of(cls, name: str, given: Any) -> "Range":
        """From a whole number, a pair (least, most), or None for no limit."""
        if isinstance(given, range) and given.step == 1:
            given = given.start, given.stop - 1
        pair = given if isinstance(given, list | tuple) else (given, given)
        if len(pair) != 2:
            raise InputError(f"{name} must be a number or a pair (least, most), not {given!r}.")
        least = 0 if pair[0] is None else whole_number(name, pair[0], 0)
        if least > (most := upper_limit(name, pair[1])):
            raise InputError(f"{name} is (least, most), but {least} is more than {most}.")
        return cls(least, most)

    def holds(self, value: float) -> bool:
        return self.least <= value <= self.most

    def __str__(self) -> str:
        if self.least == self.most:
            return f"{self.least:g}"
        if self.most == math.inf:
            return f"{self.least:g} or more"
        if self.least == -math.inf:
            return f"at most {self.most:g}"
        return f"{self.least:g} to {self.most:g}"


def upper_limit(name: str, given: Any, least: int = 0) -> float:
    """A whole number, or infinity for None."""
    lifted = given is None or (isinstance(given, Real) and given == math.inf)
    return math.inf if lifted else whole_number(name, given, least)


class Direction(enum.IntEnum):
    """Two ports can be joined if their directions sum to zero."""

    IN = -1
    TWO_WAY = 0
    OUT = 1


Signature = tuple[str | None, Direction, str | None]
"""A port's kind, direction and name, which are all that a design's graph shows of it."""


class Port(NamedTuple):
    """Some interchangeable ports of a part. `degree` is how many edges end on them."""

    kind: str | None
    direction: Direction
    name: str | None
    degree: Range

    @property
    def signature(self) -> Signature:
        return self.kind, self.direction, self.name

    def __str__(self) -> str:
        noun = {Direction.IN: "input", Direction.TWO_WAY: "port", Direction.OUT: "output"}
        plural = "" if self.degree == (1, 1) else "s"
        words = self.degree, self.kind, self.name and repr(self.name), noun[self.direction] + plural
        return " ".join(str(word) for word in words if word)


class Part:
    """A kind of node in a `Catalogue`. Every port is used, and a loop uses two.

    A range is a number, a pair (least, most) with both ends included, or None for no limit.

    Args:
        count: How many of this part a design has, as a range.
        ports: The ends of undirected edges, in one of three forms. A range, such as (1, 3), gives
            interchangeable ports. A list of names, such as ["sun", "ring", "carrier"], gives ports
            that differ. A mapping, such as {"fluid": 2, "shaft": ["rotor"]}, gives either of
            those for each kind of port. A port joins only ports of its own kind.
        inputs, outputs: The ends of directed edges, in the same forms. An output feeds an input.
        label: The nodes' `label`. By default it is the part's name in the catalogue.
        loops, parallel: This part's own limits, in place of the catalogue's.
        attributes: Any other keywords become attributes of the nodes.
    """

    def __init__(
        self,
        /,
        count: Any = 1,
        ports: Any = ...,
        *,
        inputs: Any = ...,
        outputs: Any = ...,
        label: str | None = None,
        loops: Any = ...,
        parallel: Any = ...,
        **attributes: Any,
    ) -> None:
        _check_attributes(attributes)
        if ports is ... and inputs is ... and outputs is ...:
            raise InputError("A part needs ports, inputs or outputs, such as ports=2.")
        if label is not None and not isinstance(label, str):
            raise InputError(f"A part's label is text, not {label!r}.")
        self.count = Range.of("count", count)
        self.ports = (
            *_ports("ports", ports, Direction.TWO_WAY),
            *_ports("inputs", inputs, Direction.IN),
            *_ports("outputs", outputs, Direction.OUT),
        )
        self.label = label
        # Here None means that the catalogue's limit applies.
        self.loops = None if loops is ... else upper_limit("loops", loops)
        self.parallel = None if parallel is ... else upper_limit("parallel", parallel, 1)
        self.attributes = copy.deepcopy(attributes)

    def __str__(self) -> str:
        ports = ", ".join(map(str, self.ports)) or "no ports"
        own = {"label": self.label, "loops": self.loops, "parallel": self.parallel}
        given = {name: value for name, value in own.items() if value is not None} | self.attributes
        return "; ".join([f"{self.count}, with {ports}", *(f"{n} {v!r}" for n, v in given.items())])

    def __repr__(self) -> str:
        return f"<Part: {self}>"


def _ports(argument: str, given: Any, direction: Direction) -> Iterator[Port]:
    if given is ...:
        return
    for kind, form in (given if isinstance(given, Mapping) else {None: given}).items():
        if kind == PORT or not isinstance(kind, str | None):
            raise InputError(f"A kind of port is any text but {PORT!r}, not {kind!r}.")
        if isinstance(form, list | tuple) and form and all(isinstance(n, str) for n in form):
            for name, times in Counter(form).items():
                if not name.strip() or name.isdigit():
                    raise InputError(
                        f"{argument} has a port named {name!r}. "
                        "A name needs a letter, and the numbers of a range have no quotes."
                    )
                yield Port(kind, direction, name, Range(times, times))
        elif (degree := Range.of(argument, form)).most:
            yield Port(kind, direction, None, degree)


def _check_attributes(attributes: Mapping[str, Any]) -> None:
    """A misspelt argument would otherwise pass for an attribute, and change the designs."""
    arguments = {argument.rstrip("s"): argument for argument in _ARGUMENTS}
    for name, value in attributes.items():
        if meant := arguments.get(name.strip().lower().rstrip("s")):
            raise InputError(f"A part has no argument {name!r}. Did you mean {meant!r}?")
        if not plain.is_plain(value):
            raise InputError(f"A part's {name!r} must be a number, text or a list, not {value!r}.")
