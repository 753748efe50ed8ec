"""A region's 132 kV grid: the cheapest lines and capacitors that withstand the loss of any line.

Units are kilometres, ohms, MW, Mvar and MVA, with voltages per unit. Costs are yearly, in
thousands. This problem is held out: no search is ever tuned on it.
"""

import math
from random import Random
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

import downselect as ds
from downselect_benchmarks.physics import power_flow
from downselect_benchmarks.physics.graph_arrays import edge_values, field, incidence, node_values
from downselect_benchmarks.physics.sampling import (
    POOL_SIZE,
    Link,
    distinct_pool,
    feeder_tree,
    near,
    pick,
    shuffled,
)

GOAL = {"cost": "min"}

BASE_POWER = 100.0  # MVA
BASE_IMPEDANCE = 132.0**2 / BASE_POWER  # ohms
LOW_VOLTAGE = 0.95  # below this, a bus's load is at risk
LOST_VOLTAGE = 0.85  # the risk grows in proportion, and here it is the bus's whole load
LOAD_LEVELS = np.linspace(0.25, 1.5, 6)  # shares of the peak, for the voltage curve

# A kilometre of line costs this much for its towers, and this much for each MVA of its rating.
TOWER_PRICE = 6.0
RATING_PRICE = 0.05
CAPACITOR_PRICE = 2.0  # for each Mvar
LOSS_PRICE = 200.0  # for each MW lost at the peak: 3,300 hours a year at 60 for a MWh
RISK_PRICE = 20.0  # for each MW at risk, in each outage


class Site(NamedTuple):
    """A bus. One with a `setpoint` holds its voltage there."""

    x: float
    y: float
    load: float
    generation: float = 0.0
    setpoint: float = 0.0


class Conductor(NamedTuple):
    """A kind of line: its rating, and its ohms and siemens for each kilometre."""

    rating: float
    resistance: float
    reactance: float
    susceptance: float


# The region is invented. The supply is its connection to the national grid.
SUPPLY = 0
SITES = (
    Site(0, 20, load=0, setpoint=1.04),
    Site(12, 36, load=22),
    Site(16, 21, load=35),
    Site(11, 4, load=18),
    Site(29, 41, load=14),
    Site(32, 26, load=40),
    Site(28, 9, load=24),
    Site(46, 38, load=5, generation=60, setpoint=1.02),
    Site(48, 21, load=28),
    Site(43, 2, load=16),
    Site(62, 30, load=15),
    Site(60, 9, load=20),
)
REACTIVE_SHARE = 0.4  # of each load, which is a power factor of 0.93
LONGEST_CORRIDOR = 24.0  # any two buses that are no further apart may be joined
LENGTHS = {
    (u, v): length
    for u in range(len(SITES))
    for v in range(u + 1, len(SITES))
    if (length := round(math.dist(SITES[u][:2], SITES[v][:2]), 1)) <= LONGEST_CORRIDOR
}

CONDUCTORS = (
    Conductor(45.0, 0.30, 0.43, 2.7e-6),
    Conductor(70.0, 0.18, 0.41, 2.8e-6),
    Conductor(100.0, 0.10, 0.39, 2.9e-6),
    Conductor(160.0, 0.05, 0.30, 3.8e-6),
)
EXTRA_LINES = (0, 0, 1, 2)  # beyond those that give every bus a second route
RESIZED_SHARE = 0.5
CAPACITOR_BANK = 15.0
CAPACITOR_BANKS = (0, 1, 2, 3)


def problem(size: int = POOL_SIZE) -> ds.Problem:
    """The search for the grid of least yearly cost."""
    return ds.Problem(pool(size), evaluate, GOAL, name="grid")


def pool(size: int = POOL_SIZE) -> ds.Pool:
    """Grids for one region, which differ in their lines, conductors and capacitors."""
    return distinct_pool(_design, size, "grid")


def evaluate(graph: nx.Graph) -> dict[str, Any]:
    """A grid's metrics and fields.

    The cases are the peak with each line out in turn, the peak with every line in, and then the
    whole grid at each of `LOAD_LEVELS`. An outage puts at risk the lines' overloads, and a share
    of the load at each bus whose voltage is low.
    """
    lines = graph.number_of_edges()
    intact = lines  # the position of that case
    levels = np.append(np.ones(lines + 1), LOAD_LEVELS)
    network = _network(graph, in_service=1 - np.eye(len(levels), lines))
    load, rating = node_values(graph, "load"), edge_values(graph, "rating")
    peak = node_values(graph, "generation") - load - 1j * node_values(graph, "reactive_load")
    voltages = power_flow.solve(network, np.outer(levels, peak) / BASE_POWER)

    magnitudes = np.abs(voltages)
    loading = network.currents(voltages) * BASE_POWER / rating
    overload = np.maximum(loading[:lines] - 1, 0) @ rating
    shortfall = np.maximum(LOW_VOLTAGE - magnitudes[:lines], 0) / (LOW_VOLTAGE - LOST_VOLTAGE)
    at_risk = overload + shortfall @ load
    losses = BASE_POWER * float(network.losses(voltages)[intact].sum())
    line_cost = edge_values(graph, "length") @ (TOWER_PRICE + RATING_PRICE * rating)
    build_cost = float(line_cost + CAPACITOR_PRICE * node_values(graph, "capacitor").sum())
    worst_voltage = magnitudes[: intact + 1].min(axis=0)
    worst_loading = loading[: intact + 1].max(axis=0)
    return {
        "cost": build_cost + LOSS_PRICE * losses + RISK_PRICE * float(at_risk.sum()),
        "build_cost": build_cost,
        "losses": losses,
        "lowest_voltage": float(worst_voltage.min()),
        "highest_loading": float(worst_loading.max()),
        "voltage": field(graph.nodes, magnitudes[intact]),
        "outage_voltage": field(graph.nodes, worst_voltage),
        "loading": field(graph.edges, loading[intact]),
        "outage_loading": field(graph.edges, worst_loading),
        "at_risk": field(graph.edges, at_risk),
        "voltage_curve": magnitudes[intact + 1 :].min(axis=1),
    }


def _network(graph: nx.Graph, in_service: np.ndarray) -> power_flow.Network:
    """The grid per unit. `in_service` has a row of ones and zeros for each case."""
    impedance = edge_values(graph, "resistance") + 1j * edge_values(graph, "reactance")
    return power_flow.Network(
        incidence=incidence(graph),
        series=in_service * BASE_IMPEDANCE / impedance,
        charging=in_service * BASE_IMPEDANCE * edge_values(graph, "susceptance"),
        shunts=node_values(graph, "capacitor") / BASE_POWER,
        setpoints=node_values(graph, "setpoint"),
        slack=node_values(graph, "label").tolist().index("supply"),
    )


def _design(random: Random) -> nx.Graph:
    """Meshed lines, which are heavier near the supply, and capacitors at a few loads."""
    loads = [bus for bus, site in enumerate(SITES) if not site.setpoint]
    compensated = shuffled(random, loads)[: pick(random, CAPACITOR_BANKS)]
    graph = nx.Graph()
    for bus, site in enumerate(SITES):
        graph.add_node(
            bus,
            label="supply" if bus == SUPPLY else "load" if bus in loads else "generator",
            load=float(site.load),
            reactive_load=REACTIVE_SHARE * site.load,
            generation=float(site.generation),
            setpoint=site.setpoint,
            capacitor=CAPACITOR_BANK if bus in compensated else 0.0,
        )

    routes = feeder_tree(random, LENGTHS, SUPPLY)
    for u, v in _meshed(random, routes):
        steps_from_supply = min(len(routes[u]), len(routes[v]))
        nominal = max(len(CONDUCTORS) - 1 - steps_from_supply, 0)
        conductor, length = near(random, CONDUCTORS, nominal, RESIZED_SHARE), LENGTHS[u, v]
        graph.add_edge(
            u,
            v,
            length=length,
            rating=conductor.rating,
            resistance=conductor.resistance * length,
            reactance=conductor.reactance * length,
            susceptance=conductor.susceptance * length,
        )
    return graph


def _meshed(random: Random, routes: dict[int, list[Link]]) -> list[Link]:
    """A tree's lines, enough others to put each of them on a ring, and perhaps a few more."""
    tree = {line for route in routes.values() for line in route}
    lines, on_no_ring = set(tree), set(tree)
    unused = []
    for u, v in shuffled(random, [line for line in LENGTHS if line not in tree]):
        ring = set(routes[u]) ^ set(routes[v])
        if ring & on_no_ring:
            lines.add((u, v))
            on_no_ring -= ring
        else:
            unused.append((u, v))
    return sorted(lines.union(unused[: pick(random, EXTRA_LINES)]))
