"""A steel truss bridge: the lightest that carries its deck and a vehicle wherever that stands.

Units are metres, kilonewtons and kilograms.
"""

import math
from itertools import pairwise
from random import Random
from typing import Any

import networkx as nx
import numpy as np

import downselect as ds
from downselect_benchmarks.physics import stiffness
from downselect_benchmarks.physics.graph_arrays import edge_values, field, incidence, node_values
from downselect_benchmarks.physics.sampling import POOL_SIZE, distinct_pool, near, pick

GOAL = {"sized_mass": "min"}

MODULUS = 210e6  # kN/m², of structural steel
YIELD_STRESS = 355e3  # kN/m²
DENSITY = 7850.0  # kg/m³

SPAN = 24.0
DECK_LOAD = 18.0  # kN/m, which includes an allowance for the truss's own weight
VEHICLE_LOAD = 180.0
INFLUENCE_POINTS = 25  # one for each metre of the span, with both ends

DEPTHS = (2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0)
CAMBERS = (0.0, 0.25, 0.5)  # the share of its height that the top chord loses towards the ends
WARREN_SHARE = 0.3  # the rest have posts, and so more ways to be braced
WARREN_PANELS = (4, 5, 6, 7, 8)
POSTED_PANELS = (4, 6, 8)
# The outer diameter and the wall of each circular tube.
TUBES = (
    (0.0603, 0.0032),
    (0.0761, 0.0036),
    (0.0889, 0.0040),
    (0.1143, 0.0045),
    (0.1397, 0.0050),
    (0.1683, 0.0063),
    (0.1937, 0.0080),
)
# A design gives each kind of bar one of these tubes, and then changes some bars by one size.
NOMINAL_TUBES = {"bottom": (2, 4), "top": (4, 6), "diagonal": (1, 3), "post": (2,)}
RESIZED_SHARE = 0.1

Point = tuple[float, float]
Bar = tuple[Point, Point, str]


def problem(size: int = POOL_SIZE) -> ds.Problem:
    """The search for the truss of least sized mass."""
    return ds.Problem(pool(size), evaluate, GOAL, name="truss")


def pool(size: int = POOL_SIZE) -> ds.Pool:
    """Symmetric trusses that differ in their panels, bracing, outline and tubes."""
    return distinct_pool(_design, size, "truss")


def evaluate(graph: nx.Graph) -> dict[str, Any]:
    """A truss's metrics and fields. Each load case has the vehicle at one joint of the deck.

    `sized_mass` is the mass times the worst utilisation. A thin tube's area and second moment are
    both proportional to its wall, so this is the mass once all the walls have been scaled by the
    one factor at which the truss just holds.
    """
    labels = node_values(graph, "label")
    positions = np.column_stack([node_values(graph, "x"), node_values(graph, "y")])
    bars, area = incidence(graph), edge_values(graph, "area")
    length = np.linalg.norm(bars @ positions, axis=1)
    held = np.column_stack([labels == "pin", np.isin(labels, ("pin", "roller"))])
    deck = np.flatnonzero(labels != "top")
    deck = deck[np.argsort(positions[deck, 0])]

    loads = np.zeros((len(deck), len(graph), 2))
    loads[:, :, 1] = -node_values(graph, "load")
    loads[np.arange(len(deck)), deck, 1] -= VEHICLE_LOAD
    displacements, forces = stiffness.solve(bars, positions, MODULUS * area, held, loads)

    squash_load = YIELD_STRESS * area
    euler_load = math.pi**2 * MODULUS * edge_values(graph, "second_moment") / length**2
    rankine_load = 1 / (1 / squash_load + 1 / euler_load)
    utilisation = np.maximum(forces / squash_load, -forces / rankine_load)
    worst_case = utilisation.argmax(axis=0)
    sag = -displacements[:, :, 1]
    # The deck shares a load between its two nearest joints, so the line is straight between them.
    stations = np.linspace(positions[deck[0], 0], positions[deck[-1], 0], INFLUENCE_POINTS)
    midspan = stations[INFLUENCE_POINTS // 2]
    midspan_sag = [np.interp(midspan, positions[deck, 0], case[deck]) for case in sag]
    mass = float(DENSITY * area @ length)
    return {
        "sized_mass": mass * float(utilisation.max()),
        "mass": mass,
        "worst_utilisation": float(utilisation.max()),
        "worst_sag": float(sag.max()),
        "sag": field(graph.nodes, sag.max(axis=0)),
        "force": field(graph.edges, forces[worst_case, np.arange(len(area))]),
        "utilisation": field(graph.edges, utilisation.max(axis=0)),
        "midspan_sag": np.interp(stations, positions[deck, 0], midspan_sag),
    }


def _design(random: Random) -> nx.Graph:
    warren = random.random() < WARREN_SHARE
    panels = pick(random, WARREN_PANELS if warren else POSTED_PANELS)
    depth, camber = pick(random, DEPTHS), pick(random, CAMBERS)
    deck = [(SPAN * joint / panels, 0.0) for joint in range(panels + 1)]
    if warren:
        top_x = [(left + right) / 2 for (left, _), (right, _) in pairwise(deck)]
    else:
        top_x = [x for x, _ in deck[1:-1]]
    top = [(x, round(depth * (1 - camber * (2 * x / SPAN - 1) ** 2), 6)) for x in top_x]

    graph = nx.Graph()
    labels = {deck[0]: "pin", deck[-1]: "roller"}
    for joint, point in enumerate(deck):
        carried = SPAN / panels / (2 if point in labels else 1)
        label = labels.get(point, "deck")
        graph.add_node(joint, label=label, x=point[0], y=0.0, load=DECK_LOAD * carried)
    for joint, (x, y) in enumerate(top, len(deck)):
        graph.add_node(joint, label="top", x=x, y=y, load=0.0)

    bars = [(*ends, "bottom") for ends in pairwise(deck)]
    bars += [(*ends, "top") for ends in pairwise([deck[0], *top, deck[-1]])]
    bars += _warren_web(deck, top) if warren else _posted_web(random, deck, top)
    joints = {point: joint for joint, point in enumerate(deck + top)}
    for (start, end, kind), tube in zip(bars, _tubes(random, bars), strict=True):
        graph.add_edge(joints[start], joints[end], label=kind, **_section(*tube))
    return graph


def _warren_web(deck: list[Point], top: list[Point]) -> list[Bar]:
    """A zigzag between the chords. Its first and last bars belong to the top chord."""
    return [
        (joint, above, "diagonal")
        for joint, pair in zip(deck[1:-1], pairwise(top), strict=True)
        for above in pair
    ]


def _posted_web(random: Random, deck: list[Point], top: list[Point]) -> list[Bar]:
    """Posts, with a Pratt diagonal, a Howe diagonal or both in each panel and its mirror image."""
    bottom = deck[1:-1]
    bars = [(below, above, "post") for below, above in zip(bottom, top, strict=True)]
    for panel in range(len(top) // 2):
        bracing = pick(random, ("pratt", "howe", "crossed"))
        for outer, inner in (panel, panel + 1), (-1 - panel, -2 - panel):
            if bracing != "howe":
                bars.append((top[outer], bottom[inner], "diagonal"))
            if bracing != "pratt":
                bars.append((bottom[outer], top[inner], "diagonal"))
    return bars


def _tubes(random: Random, bars: list[Bar]) -> list[tuple[float, float]]:
    """A tube for each bar, which is the same as its mirror image's."""
    nominal = {kind: pick(random, sizes) for kind, sizes in NOMINAL_TUBES.items()}
    chosen: dict[frozenset[Point], tuple[float, float]] = {}
    tubes = []
    for start, end, kind in bars:
        folded = frozenset((round(abs(x - SPAN / 2), 3), y) for x, y in (start, end))
        if folded not in chosen:
            chosen[folded] = near(random, TUBES, nominal[kind], RESIZED_SHARE)
        tubes.append(chosen[folded])
    return tubes


def _section(diameter: float, wall: float) -> dict[str, float]:
    """The area and the second moment of area of a thin tube."""
    radius = (diameter - wall) / 2
    area = 2 * math.pi * radius * wall
    return {"area": area, "second_moment": area * radius * radius / 2}
