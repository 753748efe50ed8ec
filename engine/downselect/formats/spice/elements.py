"""One element's card: which nets its pins are on, and what its values are.

The forms are those of the ngspice manual, which LTspice, PSpice and HSPICE largely share.
"""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from downselect.formats.spice.cards import Card
from downselect.formats.spice.values import evaluate, is_name

_POLAR = ("+", "-")
_CONTROLLED = (*_POLAR, "control +", "control -")
_FET = ("drain", "gate", "source")
_LINE = ("a +", "a -", "b +", "b -")
CONTROL = "control"


class _Kind(NamedTuple):
    """A kind of element.

    Attributes:
        pins: Their names in order, or None for each if the order makes no difference.
        optional: How many of the last pins may be left out.
        controls: How many names of other elements follow the nets.
    """

    label: str
    pins: tuple[str | None, ...]
    optional: int = 0
    controls: int = 0


# The labels are words where a letter would be taken for a net's label: I, O, G or P.
_KINDS = {
    "r": _Kind("R", (None, None)),
    "c": _Kind("C", (None, None)),
    "l": _Kind("L", (None, None)),
    "k": _Kind("coupling", (), controls=2),
    "v": _Kind("voltage source", _POLAR),
    "i": _Kind("current source", _POLAR),
    "b": _Kind("behavioural source", _POLAR),
    "e": _Kind("VCVS", _CONTROLLED),
    "g": _Kind("VCCS", _CONTROLLED),
    "f": _Kind("CCCS", _POLAR, controls=1),
    "h": _Kind("CCVS", _POLAR, controls=1),
    "s": _Kind("switch", _CONTROLLED),
    "w": _Kind("switch", _POLAR, controls=1),
    "d": _Kind("diode", ("anode", "cathode")),
    "q": _Kind("BJT", ("collector", "base", "emitter", "substrate", "thermal"), optional=2),
    "m": _Kind("MOSFET", (*_FET, "bulk", "5", "6", "7"), optional=4),
    "j": _Kind("JFET", _FET),
    "z": _Kind("MESFET", _FET),
    "t": _Kind("line", _LINE),
    "o": _Kind("line", _LINE),
    "y": _Kind("line", _LINE),
    "u": _Kind("RC line", ("a", "b", "common")),
}
# Groups of elements, by their first letters.
_PASSIVE = "rcl"
_SOURCES = "vi"
_WITH_FORMULAS = "beg" + _PASSIVE
_NAMED_LAST = "xanp"  # any number of nets, and then a subcircuit's or a model's name
_MODEL_FIRST = "dqmjzswoyu"  # the word after the nets is a model's name, even such as 1n4148
_FORMULA_WORDS = ("value", "table", "laplace", "freq", "vol", "cur")
_PROBE = re.compile(r"\b([vi])\(\s*([^\s(),]+)\s*(?:,\s*([^\s(),]+)\s*)?\)")
_DECIMAL_COMMA = re.compile(r"\s\d+,\d")
_BRACKETED_NETS = re.compile(r"[^\s(]+\s*\(([^()]*)\)")
_SOURCE_SETTING = re.compile(r"\b(dc|ac)\s*=", re.I)


class Element(NamedTuple):
    """What a card says of its element.

    Attributes:
        pins: Each pin's name, and its net.
        controls: The elements whose current or field it follows.
    """

    attributes: dict[str, Any]
    pins: list[tuple[str | None, str]]
    controls: list[str]


def element_of(card: Card, models: Mapping[str, str], parameters: Mapping[str, float]) -> Element:
    letter = card.words[0][0]
    _check_dialect(card)
    if letter in _SOURCES:  # dc=5 means dc 5
        card = Card.of(card.place, _SOURCE_SETTING.sub(r"\1 ", card.text))
    if letter in _NAMED_LAST:
        kind, words = _named_last(card)
    elif letter in _KINDS:
        kind, words = _fitted(_KINDS[letter], card, models)
    else:
        raise card.error("this is no SPICE element")
    _check_words(card, kind, words)
    nets, end = len(kind.pins), len(kind.pins) + kind.controls
    pins, controls = list(zip(kind.pins, words, strict=False)), words[nets:end]
    if letter in _WITH_FORMULAS:  # a formula's v(a, b) and i(source) are connections too
        for quantity, *names in _PROBE.findall(card.text.lower()):
            if quantity == "i":
                controls.append(names[0])
            else:
                pins += [pair for pair in zip(_CONTROLLED[2:], names, strict=True) if pair[1]]
    if letter in _SOURCES:
        attributes = _source(words[end:], parameters)
    else:
        attributes = _values(words[end:], models, parameters, model_first=letter in _MODEL_FIRST)
    for name, text in card.settings.items():
        is_value = letter in _PASSIVE and name == letter  # as in R1 a b r=1k
        attributes |= _setting("value" if is_value else name, text, parameters)
    return Element(attributes | {"label": kind.label}, pins, controls)


def _check_dialect(card: Card) -> None:
    """Refuse the forms that would pass for an element on the wrong nets."""
    if card.words[1:] == [f"__{card.words[0]}"]:
        raise card.error("KiCad wrote no pins for this part. Give it a model, or exclude it")
    if "$pins" in card.words:
        raise card.error("$PINS is not read. Export the netlist with its pins in order")


def _check_words(card: Card, kind: _Kind, words: list[str]) -> None:
    """Refuse a card whose `words`, those after its name, do not fit its kind."""
    name, end = card.words[0].upper(), len(kind.pins) + kind.controls
    if len(words) < end or any(word[0] in "{'" for word in words[:end]):
        raise card.error(f"{name} needs {end} nets or names")
    if (listed := _BRACKETED_NETS.match(card.text)) and len(listed[1].split()) > end:
        raise card.error(f"{name} has {end} pins in SPICE, where the first letter gives the kind")
    if card.words[0][0] in _PASSIVE:
        if len(words) == end and not card.settings:
            raise card.error(f"{name} needs two nets and a value")
        if len(words) > end + 1 and _DECIMAL_COMMA.search(card.text):
            raise card.error("SPICE has no decimal comma")


def _named_last(card: Card) -> tuple[_Kind, list[str]]:
    """A kind for an element with any number of nets and then a name, and those nets."""
    # XSPICE writes a port's type as %vd, and a vector of ports in square brackets.
    words = [w.strip("[]") for w in card.words[1:] if w[0] != "%" and w.strip("[]")]
    if not words:
        raise card.error("the name of a subcircuit or a model is missing")
    return _Kind(words[-1], tuple(str(pin) for pin in range(1, len(words)))), words[:-1]


def _fitted(kind: _Kind, card: Card, models: Mapping[str, str]) -> tuple[_Kind, list[str]]:
    """The kind with just the pins and controls that this card has, and the card's words."""
    letter, words = card.words[0][0], card.words[1:]
    if letter in "efgh" and words[2:3] == ["poly"]:
        if not words[3:] or not re.fullmatch(r"[0-9]{1,3}", words[3]):
            raise card.error("POLY needs its number of inputs")
        inputs, words = int(words[3]), words[:2] + words[4:]
        pins = _POLAR + kind.pins[2:] * inputs
        return kind._replace(pins=pins, controls=kind.controls * inputs), words
    if letter in "eg" and (len(words) == 2 or set(words[2:3]) & set(_FORMULA_WORDS)):
        return kind._replace(pins=_POLAR), words
    if (letter == "e" and words[2:3] in (["vcvs"], ["opamp"])) or words[2:3] == ["vccs"]:
        return kind, words[:2] + words[3:]
    if letter == "k":
        return kind._replace(controls=max(2, sum(word[0] == "l" for word in words))), words
    if not kind.optional:
        return kind, words
    words = [word.strip("[]") or word for word in words]  # PSpice writes a substrate as [net]
    # A transistor's nets end at its model: a defined one, or else the last word that is a name.
    places = range(len(kind.pins) - kind.optional, min(len(words), len(kind.pins) + 1))
    names = [at for at in places if is_name(words[at]) and words[at] not in ("off", "on")]
    if not (found := [at for at in places if words[at] in models] or names or places):
        raise card.error(f"{card.words[0].upper()} needs its nets and a model")
    return kind._replace(pins=kind.pins[: found[-1]]), words


def _values(
    words: list[str], models: Mapping[str, str], parameters: Mapping[str, float], model_first: bool
) -> dict[str, Any]:
    """A value and a model's name. Whatever else there is stays text."""
    value = model = None
    others = []
    for word in words:
        is_model = word in models or (model_first and model is None)
        is_value = not is_model and _is_value(word, parameters)
        if is_value and value is None:
            value = word
        elif not is_value and model is None:
            model = word
        else:
            others.append(word)
    texts = {"model": model, "type": models.get(model or ""), "more": " ".join(others)}
    attributes = {name: text for name, text in texts.items() if text}
    return attributes | (_setting("value", value, parameters) if value else {})


def _is_value(word: str, parameters: Mapping[str, float]) -> bool:
    return word[0] in "{'" or evaluate(word, parameters) is not None


def _source(words: list[str], parameters: Mapping[str, float]) -> dict[str, Any]:
    """An independent source's DC `value`, its `ac` magnitude, and the text of its `waveform`."""
    attributes: dict[str, Any] = {}
    others, name = [], "value"
    for word in words:
        if word in ("dc", "ac"):
            name = "value" if word == "dc" else "ac"
            attributes |= {"ac": 1.0} if word == "ac" else {}
            continue
        if name and _is_value(word, parameters):
            attributes |= _setting(name, word, parameters)
        else:
            others.append(word)
        name = ""
    return attributes | ({"waveform": " ".join(others)} if others else {})


def _setting(name: str, text: str, parameters: Mapping[str, float]) -> dict[str, Any]:
    """A number under `name`, or else the text under "name expression", so `name` has one type."""
    value = evaluate(text, parameters)
    return {f"{name} expression": text} if value is None else {name: value}
