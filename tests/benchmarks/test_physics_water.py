"""The pipe network's solver and evaluator, against closed forms and the loop equations."""

import math

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import root

import downselect as ds
from downselect_benchmarks.physics import hydraulics, water
from downselect_benchmarks.physics.graph_arrays import incidence

DESIGNS = list(water.pool(30))


def head_loss(pipe, litres):
    """Hazen and Williams's formula in its other form: the speed is 0.849 C (D/4)^0.63 S^0.54.

    The constants of both forms are rounded, so they agree only to about one part in 500.
    """
    speed = litres / 1000 / (math.pi * pipe["diameter"] ** 2 / 4)
    unit_speed = 0.849 * pipe["smoothness"] * (pipe["diameter"] / 4) ** 0.63
    return math.copysign(pipe["length"] * abs(speed / unit_speed) ** (1 / 0.54), speed)


def by_loops(graph, demands):
    """Heads and flows, from SciPy's roots of the head lost around each loop."""
    routes, loops = nx.shortest_path(graph, water.PUMP), nx.cycle_basis(graph)
    loops = [[*loop, loop[0]] for loop in loops]

    def flows(circulations):
        table = np.zeros((len(graph), len(graph)))
        streams = [(routes[node], demands[node]) for node in graph]
        for path, litres in [*streams, *zip(loops, circulations, strict=True)]:
            table[path[:-1], path[1:]] += litres
        return table - table.T

    def lost(path, table):
        return sum(head_loss(graph[u][v], table[u, v]) for u, v in nx.utils.pairwise(path))

    def around_loops(circulations):
        table = flows(circulations)
        return [lost(loop, table) for loop in loops]

    found = root(around_loops, np.ones(len(loops)), method="lm")
    assert found.fun == pytest.approx(0, abs=1e-6)
    table = flows(found.x)
    return {node: -lost(routes[node], table) for node in graph}, table


def test_parallel_pipes_split_the_flow_so_that_their_losses_are_equal():
    """From r Q^n = h in each pipe, Q is proportional to r^(−1/n)."""
    resistances, demand = np.array([300.0, 2000.0, 9000.0]), 0.08
    links = np.array([(1.0, -1.0), (-1.0, 1.0), (1.0, -1.0)])
    heads, flows = hydraulics.solve(links, resistances, 0, np.array([(0, demand)]))
    shares = resistances ** (-1 / 1.852) / np.sum(resistances ** (-1 / 1.852))
    assert flows[0] == pytest.approx(demand * shares * [1, -1, 1])
    assert heads[0] == pytest.approx([0, -300 * (demand * shares[0]) ** 1.852])


def test_a_balanced_bridge_carries_nothing():
    """The slope of its head loss is then zero, which Newton's method must survive."""
    graph = nx.Graph([(0, 1), (0, 2), (1, 2), (1, 3), (2, 3)])
    demands = np.array([(0, 0, 0, 0.05)])
    _, flows = hydraulics.solve(incidence(graph), np.full(5, 1000.0), 0, demands)
    assert flows[0] == pytest.approx([0.025, 0.025, 0, 0.025, 0.025], abs=1e-6)


def test_a_single_main_needs_its_lift_its_loss_in_a_fire_and_the_service_pressure():
    pipe = {"length": 1000.0, "diameter": 0.2, "smoothness": 100.0}
    graph = nx.Graph()
    graph.add_node("town", label="junction", elevation=15.0, demand=10.0)
    graph.add_node("works", label="pump", elevation=3.0, demand=0.0)
    graph.add_edge("town", "works", **pipe)
    result, in_fire = water.evaluate(graph), head_loss(pipe, 10 + water.FIRE_FLOW)

    assert result["pump_head"] == pytest.approx(12 + in_fire + 20, rel=2e-3)
    assert result["cost"] == pytest.approx(10 + result["pump_head"])
    assert result["top_speed"] == pytest.approx((10 + water.FIRE_FLOW) / (10 * math.pi))
    assert result["head_loss"]["town", "works"] == pytest.approx(in_fire, rel=3e-3)
    assert result["pressure"]["town"] == pytest.approx(20 + in_fire - head_loss(pipe, 10), rel=2e-3)
    curve = [32 + head_loss(pipe, litres) for litres in range(0, 21, 2)]
    assert result["system_curve"] == pytest.approx(curve, rel=1e-3)


def test_results_match_those_of_the_loop_equations():
    for graph in DESIGNS[:4]:
        result, peak = water.evaluate(graph), dict(graph.nodes(data="demand"))
        _, table = by_loops(graph, peak)
        expected = {(u, v): abs(table[u, v]) for u, v in graph.edges}
        assert result["flow"] == pytest.approx(expected, abs=0.02)

        junctions = [node for node in graph if node != water.PUMP]
        fires = [peak | {node: peak[node] + water.FIRE_FLOW} for node in junctions]
        heads = [by_loops(graph, demands)[0] for demands in fires]
        for node in junctions:
            needed = graph.nodes[node]["elevation"] + 20 - min(case[node] for case in heads)
            assert result["head_needed"][node] == pytest.approx(needed, rel=3e-3)
        assert result["pump_head"] == max(result["head_needed"].values())


def test_flow_is_conserved_and_runs_downhill_at_the_right_rate():
    random = np.random.default_rng(0)
    for graph in DESIGNS:
        resistances = 10 ** random.uniform(1, 5, len(graph.edges))
        demands = random.uniform(0, 0.02, len(graph)) * random.integers(2, size=len(graph))
        source = random.integers(len(graph))
        (heads,), (flows,) = hydraulics.solve(incidence(graph), resistances, source, demands[None])
        gained = np.zeros(len(graph))
        for (u, v), r, flow in zip(graph.edges, resistances, flows, strict=True):
            gained[[u, v]] += -flow, flow
            assert heads[u] - heads[v] == pytest.approx(r * flow * abs(flow) ** 0.852, abs=1e-8)
        assert np.delete(gained - demands, source) == pytest.approx(0, abs=1e-9)


def test_a_junction_with_no_pipe_is_a_bad_design():
    graph = DESIGNS[0].copy()
    graph.remove_edges_from(list(graph.edges(16)))
    with pytest.raises(ds.Failed, match="no pipe"):
        water.evaluate(graph)
