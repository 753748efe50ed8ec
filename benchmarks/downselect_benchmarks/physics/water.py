"""A town's water mains: the cheapest pipes and pump that keep the pressure up during any fire.

Units are metres and litres a second. Costs are yearly, in thousands.
"""

import math
from bisect import bisect_left
from random import Random
from typing import Any

import networkx as nx
import numpy as np

import downselect as ds
from downselect_benchmarks.physics import hydraulics
from downselect_benchmarks.physics.graph_arrays import edge_values, field, incidence, node_values
from downselect_benchmarks.physics.sampling import (
    POOL_SIZE,
    distinct_pool,
    feeder_tree,
    near,
    pick,
    shuffled,
)

GOAL = {"cost": "min"}

LITRE = 1e-3  # m³
FIRE_FLOW = 32.0  # drawn at one junction, on top of the peak demand
SERVICE_PRESSURE = 20.0  # metres of water, which every junction must keep
DEMAND_LEVELS = np.linspace(0, 2, 11)  # shares of the peak demand, for the system curve
# Lifting a mean of 50 l/s by a metre at 70% efficiency takes 6,100 kWh a year.
HEAD_PRICE = 1.0
# A metre of pipe costs this much for its trench, and this much for each metre of its diameter.
TRENCH_PRICE = 0.002
BORE_PRICE = 0.04

# The town is invented. Each site has its x, y, elevation and peak demand.
PUMP = 0
SITES = (
    (-250, 550, 0, 0),
    (0, 0, 2, 4),
    (380, 30, 3, 6),
    (800, 0, 5, 5),
    (1150, 60, 8, 3),
    (20, 360, 1, 7),
    (420, 400, 4, 9),
    (760, 350, 7, 8),
    (1200, 420, 11, 4),
    (0, 780, 2, 5),
    (350, 740, 3, 8),
    (820, 760, 6, 10),
    (1180, 800, 9, 5),
    (60, 1120, 4, 3),
    (400, 1150, 6, 4),
    (780, 1100, 5, 6),
    (1130, 1180, 7, 4),
)
BLOCK_ROW = 4  # the junctions stand in rows of this many
_JUNCTIONS = range(1, len(SITES))
STREETS = (
    (PUMP, 5),
    (PUMP, 9),
    *((site, site + 1) for site in _JUNCTIONS if site % BLOCK_ROW),
    *((site, site + BLOCK_ROW) for site in _JUNCTIONS[:-BLOCK_ROW]),
)
LENGTHS = {(u, v): float(round(math.dist(SITES[u][:2], SITES[v][:2]))) for u, v in STREETS}

DIAMETERS = (0.1, 0.125, 0.15, 0.2, 0.25, 0.3, 0.35)
SMOOTHNESS = 130.0  # the Hazen–Williams C of a lined iron pipe
LOOPS = (1, 2, 3, 4, 5)
# A design sizes its tree for one of these speeds, in m/s, and then changes some pipes by one size.
DESIGN_SPEEDS = (0.8, 1.1, 1.4)
DESIGN_RESERVE = 8.0  # the flow that it allows in each pipe on top of the peak demand
RESIZED_SHARE = 0.4


def problem(size: int = POOL_SIZE) -> ds.Problem:
    """The search for the network of least yearly cost."""
    return ds.Problem(pool(size), evaluate, GOAL, name="water")


def pool(size: int = POOL_SIZE) -> ds.Pool:
    """Networks for one town, which differ in the streets that have pipes and in their diameters."""
    return distinct_pool(_design, size, "water")


def evaluate(graph: nx.Graph) -> dict[str, Any]:
    """A network's metrics and fields. The cases are the peak alone, and a fire at each junction.

    The pump is given the least head that keeps the service pressure everywhere in every case.
    """
    is_pump = node_values(graph, "label") == "pump"
    elevation = node_values(graph, "elevation")
    length, diameter = edge_values(graph, "length"), edge_values(graph, "diameter")
    # The pump's own row has no fire, so it is the case of the peak alone.
    peak = int(is_pump.argmax())
    demands = node_values(graph, "demand") + FIRE_FLOW * np.diag(~is_pump)
    resistances = hydraulics.resistance(length, diameter, edge_values(graph, "smoothness"))
    heads, flows = hydraulics.solve(incidence(graph), resistances, peak, LITRE * demands)

    height = elevation - elevation[is_pump]
    static_head = np.where(is_pump, 0, height + SERVICE_PRESSURE)
    needed_head = static_head - heads
    pump_head = float(needed_head.max())
    pipe_cost = float(length @ (TRENCH_PRICE + BORE_PRICE * diameter))
    # With one source, scaling every demand scales every flow alike, so no more solving is needed.
    scaled_heads = np.outer(DEMAND_LEVELS**hydraulics.EXPONENT, heads[peak])
    return {
        "cost": pipe_cost + HEAD_PRICE * pump_head,
        "pipe_cost": pipe_cost,
        "pump_head": pump_head,
        "top_speed": float((np.abs(flows) / _bore(diameter)).max()),
        "pressure": field(graph.nodes, pump_head + heads[peak] - height),
        "head_needed": field(graph.nodes, needed_head.max(axis=0)),
        "flow": field(graph.edges, np.abs(flows[peak]) / LITRE),
        "head_loss": field(
            graph.edges, resistances * np.abs(flows).max(axis=0) ** hydraulics.EXPONENT
        ),
        "system_curve": (static_head - scaled_heads).max(axis=1),
    }


def _design(random: Random) -> nx.Graph:
    """A tree that is sized for the demand beyond each pipe, and a few pipes that close loops."""
    graph = nx.Graph()
    for site, (_, _, elevation, demand) in enumerate(SITES):
        label = "pump" if site == PUMP else "junction"
        graph.add_node(site, label=label, elevation=float(elevation), demand=float(demand))

    carried: dict[tuple[int, int], float] = {}
    for site, route in feeder_tree(random, LENGTHS, PUMP).items():
        for street in route:
            carried[street] = carried.get(street, 0.0) + graph.nodes[site]["demand"]
    spare = shuffled(random, [street for street in STREETS if street not in carried])
    carried |= dict.fromkeys(spare[: pick(random, LOOPS)], 0.0)

    speed = pick(random, DESIGN_SPEEDS)
    capacities = [speed * _bore(diameter) / LITRE for diameter in DIAMETERS]
    for street in sorted(carried):
        nominal = bisect_left(capacities, carried[street] + DESIGN_RESERVE)
        diameter = near(random, DIAMETERS, nominal, RESIZED_SHARE)
        graph.add_edge(*street, length=LENGTHS[street], diameter=diameter, smoothness=SMOOTHNESS)
    return graph


def _bore(diameter: Any) -> Any:
    """The area of a pipe's cross-section, or of several pipes'."""
    return math.pi * diameter * diameter / 4
