"""What a netlist defines: elements, subcircuits, models and parameters, with its included files."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from downselect.formats.opening import read_text
from downselect.formats.spice.cards import IGNORE, Card, cards_of

_INCLUDE = re.compile(r"""^[ \t]*\.inc(?:l|lude)?[ \t]+["']?([^"';\r\n]+)""", re.I | re.M)
_CHOICES = (".if", ".elseif", ".else", ".alter")


@dataclass
class Circuit:
    """The top level, or a subcircuit.

    Attributes:
        parameters: The text of each, in the order of the file.
        is_library: Whether it comes from an included file, as an amplifier's model would.
    """

    ports: list[str] = field(default_factory=list)
    parameters: dict[str, str] = field(default_factory=dict)
    elements: list[Card] = field(default_factory=list)
    is_library: bool = False


class Includes:
    """The included files of a whole pool. Each is read once, as a library of models can be long."""

    def __init__(self, followed: bool) -> None:
        self._followed = followed
        self._cards: dict[Path, list[Card]] = {}

    def cards(self, file: Path, card: Card) -> list[Card]:
        if self._followed and file not in self._cards:
            if not file.is_file():
                raise card.error(
                    f"there is no file {file}. If it holds only models, give the option "
                    "includes=false"
                )
            self._cards[file] = list(cards_of(read_text(file), file, has_title=False))
        return self._cards.get(file, [])


def included_files(text: str, folder: Path) -> list[Path]:
    names = (name.strip().replace("\\", "/").replace("\0", "") for name in _INCLUDE.findall(text))
    return [(folder / name).resolve() for name in names]


class Deck:
    """Everything that one netlist defines.

    Attributes:
        models: The type of each model, such as "nmos".
        global_nets: Those that are the same net inside every subcircuit.
        ignored: The elements that a comment says to leave out.
    """

    def __init__(self, file: Path, text: str, includes: Includes) -> None:
        self.file, self.text = file, text
        self.top = Circuit()
        self.subcircuits: dict[str, Circuit] = {}
        self.models: dict[str, str] = {}
        self.global_nets: set[str] = set()
        self.ignored: set[str] = set()
        self._includes, self._included = includes, {file.resolve()}
        self._open: list[tuple[Card, Circuit]] = []
        self._elements_before_lib = 0
        cards = cards_of(text, file, has_title=True)
        for card, is_library in self._expanded(cards, file.parent, is_library=False):
            self._take(card, is_library)
        if self._open:
            raise self._open[-1][0].error("there is no .ends to close this")

    def _expanded(
        self, cards: Iterator[Card], folder: Path, is_library: bool
    ) -> Iterator[tuple[Card, bool]]:
        """The cards with those of included files in their places, and whether each is included."""
        for card in cards:
            yield card, is_library
            for file in included_files(card.text, folder):
                inner = self._includes.cards(file, card)
                if file not in self._included:
                    self._included.add(file)
                    yield from self._expanded(iter(inner), file.parent, is_library=True)
                elif self._open and inner:
                    raise card.error("a file is included again, inside a subcircuit. Paste it in")

    def _take(self, card: Card, is_library: bool) -> None:
        keyword, *words = card.words
        circuit = self._open[-1][1] if self._open else self.top
        if keyword == "simulator" and "lang" in card.settings:
            if card.settings["lang"] != "spice":
                raise card.error("Spectre's own language is not read. Export the netlist as SPICE")
        elif not keyword.startswith("."):
            circuit.elements.append(card)
        elif keyword in (".subckt", ".macro"):
            self._begin(card, is_library)
        elif keyword in (".ends", ".eom"):
            if not self._open:
                raise card.error("there is no .subckt for this to close")
            self._open.pop()
        elif keyword in (".param", ".params"):
            circuit.parameters |= card.settings
        elif keyword == ".model" and len(words) > 1:
            # A model of several sizes is given as name.1, name.2 and so on.
            self.models[re.sub(r"\.\d+$", "", words[0])] = words[1]
        elif keyword == ".global":
            self.global_nets.update(word.partition(":")[0] for word in words)  # CDL has vdd:P
        elif keyword == IGNORE:
            self.ignored.update(words)
        elif keyword == ".connect":
            raise card.error(".connect is not read. Give the two nets one name")
        elif keyword == ".lib":
            self._elements_before_lib = len(self.top.elements)
        elif keyword == ".endl" and len(self.top.elements) > self._elements_before_lib:
            raise card.error("this ends a .lib section with elements, which may or may not be used")
        elif keyword in _CHOICES and not (is_library and self._open):
            raise card.error(f"{keyword} makes several circuits. Give each a file of its own")

    def _begin(self, card: Card, is_library: bool) -> None:
        if len(card.words) < 2:
            raise card.error("the subcircuit has no name")
        _, name, *ports = card.words
        circuit = Circuit(ports, dict(card.settings), is_library=is_library)
        earlier = self.subcircuits.setdefault(name, circuit)
        if earlier is not circuit and not (is_library and earlier.is_library):
            raise card.error(f"the subcircuit {name} is defined twice")
        self._open.append((card, circuit))
