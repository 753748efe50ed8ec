"""GraphML's attributes: the <key> elements that declare them, and the <data> that give them."""

from contextlib import suppress
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

from downselect.base.errors import InputError
from downselect.formats.cells import FLAGS
from downselect.formats.records import Attributes

_WHOLE_TYPES = ("int", "long", "integer")
_REAL_TYPES = ("float", "double")
_XML_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
# Cytoscape's serial number and state of selection say nothing about a design.
_CYTOSCAPE_OWN = ("SUID", "selected")
_YED_LABELS = ("NodeLabel", "EdgeLabel", "Label.Text", "Label")


class _Key(NamedTuple):
    name: str
    type: str


class Keys:
    """The attributes that one file declares."""

    def __init__(self, place: str) -> None:
        self._place = place
        self._keys: dict[tuple[str, str], _Key] = {}
        self._defaults: dict[str, Attributes] = {"graph": {}, "node": {}, "edge": {}}
        self._left_out: tuple[str, ...] = ()
        self._from_yed = False

    def declare(self, element: Element) -> None:
        id, domain = element.get("id", ""), element.get("for", "all")
        key = _Key(element.get("attr.name", id), element.get("attr.type", "string").lower())
        # Cytoscape uses one id for a key of nodes and another of edges.
        self._keys[domain, id] = key
        self._keys.setdefault(("all", id), key)
        self._from_yed |= "yfiles.type" in element.attrib
        if key.name == "SUID":
            self._left_out = _CYTOSCAPE_OWN
        for default in children(element, "default"):
            if (default.text or "").strip():
                for kind, defaults in self._defaults.items():
                    if domain in (kind, "all"):
                        defaults[key.name] = self._value(key, default)

    def attributes(self, kind: str, element: Element) -> Attributes:
        """The attributes of a "graph", "node" or "edge" element."""
        given: Attributes = {}
        drawn: Attributes = {}
        for data in children(element, "data"):
            id = data.get("key", "")
            key = self._keys.get((kind, id)) or self._keys.get(("all", id)) or _Key(id, "")
            if len(data):
                drawn |= _drawn(data)
            # yEd writes an empty text for every field that was not filled in.
            elif (data.text or "").strip() or (key.type == "string" and not self._from_yed):
                given[key.name] = self._value(key, data)
        attributes = self._defaults[kind] | drawn | given
        for name in self._left_out:
            attributes.pop(name, None)
        return attributes

    def _value(self, key: _Key, element: Element) -> Any:
        text = element.text or ""
        try:
            if key.type == "boolean":
                return FLAGS[text.strip().lower()]
            if key.type in _WHOLE_TYPES:
                with suppress(ValueError):
                    return int(text)
            if key.type in (*_WHOLE_TYPES, *_REAL_TYPES):
                return float(text)
        except (KeyError, ValueError):
            raise InputError(
                f"{self._place}: {key.name} is of type {key.type}, but has {text.strip()!r:.60}."
            ) from None
        if not key.type:  # some releases of Gephi write "weight" without declaring it
            with suppress(ValueError):
                return float(text)
        is_indented = text.lstrip(" \t").startswith("\n") and element.get(_XML_SPACE) != "preserve"
        return text.strip() if is_indented else text


def tag(element: Element) -> str:
    """An element's name without its namespace, which files give in several ways or not at all."""
    return element.tag.rpartition("}")[2]


def children(element: Element, name: str) -> list[Element]:
    return [child for child in element if tag(child) == name]


def _drawn(data: Element) -> Attributes:
    """The label, shape and arrowheads in yEd's drawing of a node or an edge."""
    drawn: Attributes = {}
    for element in data.iter():
        name = tag(element)
        if name in _YED_LABELS and (text := (element.get("Text") or element.text or "").strip()):
            drawn.setdefault("label", text)
        elif name == "Shape" and "type" in element.attrib:
            drawn.setdefault("shape_type", element.get("type"))
        elif name == "GenericNode" and "configuration" in element.attrib:
            drawn.setdefault("shape_type", element.get("configuration"))
        elif name == "Arrows":
            heads = [end for end in ("source", "target") if element.get(end, "none") != "none"]
            if heads != ["target"]:
                drawn["arrows"] = " and ".join(heads) or "none"
    return drawn
