"""A sized circuit in words: its parts' values, and the circuit that it amounts to."""

import math
from collections.abc import Sequence

import numpy as np

from .network import GROUND, INPUT, OUTPUT, TERMINALS, Part, from_graph, live, names, to_graph
from .objective import Objective

GLOSSARY = {
    "J": "The misfit to the target response after sizing: the sum over 500 frequencies of "
    "(ln |H| − ln |F|)², where H is the circuit's gain and F the target. 0 is a perfect fit.",
    "components": "The number of resistors and capacitors.",
    "I, O, G, P": "The input, the output, the ground, and an inner junction. R is a resistor and C "
    "a capacitor. All are nodes, so the path G – R – O is a resistor from ground to output, "
    "and a cycle of 4 nodes is two parts in parallel.",
    "error": "ln |H| − ln |F| at each of the 500 frequencies, from the lowest.",
    "values": "Each component's value, in ohms or farads.",
}

_UNITS = {"R": "Ω", "C": "F"}
_PREFIXES = {-15: "f", -12: "p", -9: "n", -6: "µ", -3: "m", 0: "", 3: "k", 6: "M", 9: "G"}
_AT_BOUND = 1e-3  # a relative distance, since the fit may stop just short of a bound
# A part is idle if the gain moves by less than this without it: in nepers, or about half a decibel.
_IDLE_GAIN = 0.06
_STRIDE = 25  # the response is smooth, so every 25th frequency is enough to show such a move


def value_text(kind: str, value: float) -> str:
    """Such as "227 mΩ" or "1 µF"."""
    value = float(f"{value:.3g}")
    power = min(max(3 * math.floor(math.log10(value) / 3), min(_PREFIXES)), max(_PREFIXES))
    return f"{value / 10.0**power:g} {_PREFIXES[power]}{_UNITS[kind]}"


def parts_text(parts: Sequence[Part], values: Sequence[float]) -> str:
    """Such as "C1=1F, R1=227mΩ", under the names that the schematic and the netlist use."""
    named = sorted(zip(names(parts), parts, values, strict=True), key=lambda each: each[1].kind)
    texts = (f"{name}={value_text(part.kind, value)}" for name, part, value in named)
    return ", ".join(text.replace(" ", "") for text in texts)  # so that no line breaks inside one


def reduced_text(parts: Sequence[Part], values: Sequence[float], objective: Objective) -> str:
    """The wiring without its idle parts, such as "R I-O, C O-G", with nets numbered canonically.

    The fit cannot remove a part, so it pushes an unwanted one to a bound, where it is as near to
    an open or a short circuit as is allowed. The part is idle if going all the way hardly changes
    the response.
    """
    from .transfer import transfer

    def gain(sized: list[tuple[Part, float]]) -> np.ndarray:
        kept, sizes = zip(*sized, strict=True)
        return np.log(np.abs(transfer(kept, sizes, objective.hertz[::_STRIDE])))

    sized = list(zip(parts, values, strict=True))
    whole = gain(sized)
    for index in reversed(range(len(sized))):
        rest = _without(sized, index, objective)
        if _passes_signal([part for part, _ in rest]):
            with np.errstate(divide="ignore"):
                if np.abs(gain(rest) - whole).max() < _IDLE_GAIN:
                    sized = rest
    return _wiring_text(live(part for part, _ in sized))


def _without(
    sized: list[tuple[Part, float]], index: int, objective: Objective
) -> list[tuple[Part, float]]:
    """The circuit with a part at a bound opened or shorted. It is empty if that cannot be done."""
    part, value = sized[index]
    rest = sized[:index] + sized[index + 1 :]
    at_low, at_high = (
        math.isclose(value, bound, rel_tol=_AT_BOUND) for bound in objective.bounds(part.kind)
    )
    if at_low == at_high:  # it is between its bounds, or they fix its value
        return []
    if at_low == (part.kind == "C"):  # the least capacitance or the most resistance
        return rest
    kept, merged = sorted((part.a, part.b))
    if merged <= GROUND:  # two terminals cannot become one
        return []
    return [
        (Part(kind, *sorted(kept if net == merged else net for net in ends)), size)
        for (kind, *ends), size in rest
    ]


def _passes_signal(parts: Sequence[Part]) -> bool:
    return any(part.a == INPUT for part in live(parts))


def _wiring_text(parts: Sequence[Part]) -> str:
    graph = to_graph(parts, "")
    unused = [
        net for net, wires in graph.degree if not wires and net not in (INPUT, OUTPUT, GROUND)
    ]
    graph.remove_nodes_from(unused)

    def name(net: int) -> str:
        return TERMINALS[net] if net <= GROUND else str(net - GROUND)

    return ", ".join(f"{kind} {name(a)}-{name(b)}" for kind, a, b in from_graph(graph).values())
