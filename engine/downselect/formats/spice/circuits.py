"""A netlist as a graph with a node for each net and each element, and an edge for each pin."""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from downselect.base.errors import InputError
from downselect.formats.opening import stem_of
from downselect.formats.records import Listing
from downselect.formats.spice.cards import Card
from downselect.formats.spice.deck import Circuit, Deck
from downselect.formats.spice.elements import CONTROL, Element, element_of
from downselect.formats.spice.values import evaluate, number
from downselect.graphs.layout import MAX_EDGES, MAX_NODES

GROUND = "0"
_GROUND_NAMES = ("0", "gnd", "gnd!")
# The labels of the circuit problem, in which any other net is a P.
_NET_LABELS = {GROUND: "G", "in": "I", "input": "I", "vin": "I"}
_NET_LABELS |= {"out": "O", "output": "O", "vout": "O"}


class _Scope(NamedTuple):
    """The instance of a subcircuit that is being expanded, or the top level.

    Attributes:
        prefix: What its elements' and nets' names start with, such as "x1.".
        ports: The outer net of each port.
        inside: The subcircuits that it is in, from the outermost.
        copies: How many there are in parallel, which SPICE writes as m=4.
    """

    prefix: str
    ports: Mapping[str, str]
    parameters: Mapping[str, float]
    inside: tuple[str, ...] = ()
    copies: float = 1.0


def listings(deck: Deck, ignore: Collection[str], met: set[str]) -> list[Listing]:
    """A file's circuit. If it only defines subcircuits, each that no other one uses.

    The elements to `ignore` are left out, and the names of those that it has are added to `met`.
    """
    file, text = deck.file, deck.text
    circuits = {"": deck.top}
    if not deck.top.elements:
        own = {name: each for name, each in deck.subcircuits.items() if not each.is_library}
        used = {card.words[-1] for each in own.values() for card in _instances(each)}
        circuits = {name: each for name, each in own.items() if name not in used and each.elements}
    if not circuits:
        raise InputError(
            f"{file} has no element. SPICE takes the first line for a title; and a file of "
            "models belongs outside the pool's folder, unless a netlist includes it."
        )
    found = []
    for name, circuit in circuits.items():
        id = stem_of(file) if len(circuits) == 1 else f"{stem_of(file)}-{name}"
        listing = Listing(str(file), id, {"netlist": text})
        flattener = _Flattener(deck, listing, {*ignore, *deck.ignored})
        found.append(flattener.flatten(circuit))
        met |= flattener.left_out
    _check_title(text, found[0], deck)
    return found


def _instances(circuit: Circuit) -> Iterator[Card]:
    return (card for card in circuit.elements if card.words[0].startswith("x"))


def _check_title(text: str, listing: Listing, deck: Deck) -> None:
    """Refuse a title that shows two signs of being an element, since SPICE would drop it."""
    title = next(iter(text[:1000].splitlines()), "").strip()
    if not title[:1].isalpha():
        return
    card = Card.of(f"{listing.place}, line 1", title)
    try:
        nets = {_with_one_ground(net) for _, net in element_of(card, deck.models, {}).pins}
    except InputError:
        return
    shared_nets = nets & set(listing.names)
    has_usual_name = bool(re.fullmatch(r"[a-z]\d+", card.words[0]))  # such as R1
    defined = deck.models.keys() | deck.subcircuits.keys()
    has_value = any(number(word) is not None or word in defined for word in card.words[3:])
    if len(shared_nets) + has_usual_name + has_value >= 2:
        raise card.error("SPICE takes the first line for a title. Put a title above this element")


def _with_one_ground(net: str) -> str:
    return GROUND if net in _GROUND_NAMES else net


class _Flattener:
    """Lists a circuit's elements, with those of the file's own subcircuits in their places.

    As in ngspice, the net n inside the instance X1 is x1.n. Elements' names are in capitals, so
    that they never clash with a net's.
    """

    def __init__(self, deck: Deck, listing: Listing, ignored: Collection[str]) -> None:
        self._deck, self._listing, self._ignored = deck, listing, ignored
        self._nets: set[str] = set()
        self._cards = 0
        self.left_out: set[str] = set()
        self._controls: list[tuple[Card, str, str]] = []

    def flatten(self, circuit: Circuit) -> Listing:
        parameters = _resolved(circuit.parameters, _resolved(self._deck.top.parameters, {}))
        for port in circuit.ports:
            self._add_net(_with_one_ground(port))
        self._add_circuit(circuit, _Scope("", {}, parameters))
        names = set(self._listing.names)
        for card, name, control in self._controls:
            if control in names:
                self._listing.add_edge(name, control, {"label": CONTROL})
            elif control.lower() not in self._ignored:
                raise card.error(f"there is no element {control}")
        return self._listing

    def _add_circuit(self, circuit: Circuit, scope: _Scope) -> None:
        seen = set()
        for card in circuit.elements:
            self._cards += 1
            if self._cards > MAX_NODES or len(self._listing.ends) > MAX_EDGES:
                raise card.error(f"the circuit is past the limit of {MAX_NODES:,} nodes in a graph")
            if (name := scope.prefix + card.words[0]) in seen:
                raise card.error(f"there are two elements called {card.words[0].upper()}")
            seen.add(name)
            element = element_of(card, self._deck.models, scope.parameters)
            nets = [self._net(net, scope) for _, net in element.pins]
            inner = self._deck.subcircuits.get(card.words[-1]) if card.words[0][0] == "x" else None
            if name in self._ignored:
                self.left_out.add(name)
            elif inner and not inner.is_library:
                self._add_circuit(inner, self._inner_scope(card, inner, nets, scope))
            else:
                self._add_element(card, name.upper(), element, nets, scope)

    def _add_element(
        self, card: Card, name: str, element: Element, nets: list[str], scope: _Scope
    ) -> None:
        if scope.copies != 1:
            element.attributes["m"] = scope.copies * element.attributes.get("m", 1.0)
        self._listing.add_node(name, element.attributes)
        for (pin, _), net in zip(element.pins, nets, strict=True):
            self._listing.add_edge(net, name, {"label": pin} if pin else {})
        self._controls += [(card, name, (scope.prefix + each).upper()) for each in element.controls]

    def _inner_scope(self, card: Card, inner: Circuit, nets: list[str], outer: _Scope) -> _Scope:
        name = card.words[-1]
        if name in outer.inside:
            raise card.error(f"the subcircuit {name} contains itself")
        if len(nets) != len(inner.ports):
            raise card.error(f"{name} has {len(inner.ports)} ports, and not {len(nets)}")
        given = {key: evaluate(text, outer.parameters) for key, text in card.settings.items()}
        defaults = {key: text for key, text in inner.parameters.items() if key not in given}
        known = {k: v for k, v in {**outer.parameters, **given}.items() if v is not None}
        ports = dict(zip(inner.ports, nets, strict=True))
        prefix = f"{outer.prefix}{card.words[0]}."
        # A subcircuit with a parameter m of its own applies that itself.
        copies = 1.0 if "m" in inner.parameters else given.get("m") or 1.0
        parameters = _resolved(defaults, known)
        return _Scope(prefix, ports, parameters, (*outer.inside, name), outer.copies * copies)

    def _net(self, name: str, scope: _Scope) -> str:
        if name in scope.ports and name != GROUND:
            return scope.ports[name]
        is_declared = name in _GROUND_NAMES or name in self._deck.global_nets
        # Cadence's vdd! and PSpice's $G_VCC are global by their names alone.
        is_global = is_declared or name.endswith("!") or name.startswith(("$g_", "$d_"))
        return self._add_net(_with_one_ground(name) if is_global else scope.prefix + name)

    def _add_net(self, net: str) -> str:
        if net not in self._nets:
            self._nets.add(net)
            label = _NET_LABELS.get(net.removeprefix("/"), "P")  # KiCad writes /in for in
            self._listing.add_node(net, {"label": label})
        return net


def _resolved(texts: Mapping[str, str], outer: Mapping[str, float]) -> dict[str, float]:
    """The `outer` parameters, and the values of those in `texts` that can be worked out.

    The second pass is for a parameter that uses one defined further down.
    """
    values = {name: value for name, value in outer.items() if name not in texts}
    for _ in range(2):
        for name, text in texts.items():
            if name not in values and (value := evaluate(text, values)) is not None:
                values[name] = value
    return values
