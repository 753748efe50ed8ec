"""The grid's solver and evaluator, against a closed form and Kirchhoff's law in plain units."""

import math

import networkx as nx
import numpy as np
import pytest
from scipy.optimize import root

import downselect as ds
from downselect_benchmarks.physics import grid, power_flow
from downselect_benchmarks.physics.graph_arrays import incidence

DESIGNS = list(grid.pool(30))
KILOVOLTS = 132


def line_power(line, here, there):
    """The MVA that enters a line at one end, from the voltages in kV and the line's ohms."""
    through = (here - there) / complex(line["resistance"], line["reactance"])
    return here * (through + 0.5j * line["susceptance"] * here).conjugate()


def by_kirchhoff(graph, level=1.0):
    """Each bus's voltage in kV, from SciPy's roots of its balance of power in rectangular form."""
    buses = [(bus, data, list(graph[bus].items())) for bus, data in graph.nodes(data=True)]

    def errors(parts):
        volts, found = (KILOVOLTS * parts.view(complex)).tolist(), []
        for bus, data, lines in buses:
            size = abs(volts[bus]) / KILOVOLTS
            surplus = level * complex(data["generation"] - data["load"], -data["reactive_load"])
            surplus += 1j * data["capacitor"] * size**2
            surplus -= sum(line_power(line, volts[bus], volts[other]) for other, line in lines)
            found.append(volts[bus].imag if data["label"] == "supply" else surplus.real)
            found.append(surplus.imag if data["label"] == "load" else size - data["setpoint"])
        return found

    solution = root(errors, np.ones(len(graph), complex).view(float), tol=1e-12)
    assert solution.fun == pytest.approx(0, abs=1e-6)
    return KILOVOLTS * solution.x.view(complex)


def loading(line, first, second):
    ends = (first, second), (second, first)
    current = max(abs(line_power(line, here, there) / here) for here, there in ends)
    return current * KILOVOLTS / line["rating"]


def two_buses(impedance):
    links, series = np.array([(1.0, -1.0)]), np.array([[1 / impedance]])
    return power_flow.Network(links, series, np.zeros((1, 1)), np.zeros(2), np.array([1.05, 0]), 0)


def test_a_load_at_the_end_of_a_line_has_the_voltage_of_the_closed_form():
    """With the load's voltage V real, the source's is V + Z conj(S) / V.

    Its magnitude E then gives V⁴ + (2 (PR + QX) − E²) V² + |Z S|² = 0. The greater root is stable.
    """
    impedance, load = 0.05 + 0.2j, 1.2 + 0.4j
    half = 1.05**2 / 2 - (1.2 * 0.05 + 0.4 * 0.2)
    expected = math.sqrt(half + math.sqrt(half**2 - abs(impedance * load) ** 2))
    voltages = power_flow.solve(two_buses(impedance), np.array([(0, -load)]))
    assert abs(voltages[0]) == pytest.approx([1.05, expected])


def test_the_voltage_collapses_just_past_the_most_power_that_a_line_can_carry():
    """With R = Q = 0, the equation above has a root only up to P = E² / 2X."""
    network, most = two_buses(0.2j), 1.05**2 / 0.4
    voltages = power_flow.solve(network, np.array([(0, -0.9999 * most)]))
    assert abs(voltages[0, 1]) == pytest.approx(1.05 / math.sqrt(2), rel=0.01)
    with pytest.raises(ds.Failed, match="collapses"):
        power_flow.solve(network, np.array([(0, -1.01 * most)]))


def test_the_whole_grid_matches_kirchhoffs_law():
    for graph in DESIGNS[:5]:
        result, volts = grid.evaluate(graph), by_kirchhoff(graph)
        assert list(result["voltage"].values()) == pytest.approx(abs(volts) / KILOVOLTS)
        lost = 0.0
        for u, v, line in graph.edges(data=True):
            assert result["loading"][u, v] == pytest.approx(loading(line, volts[u], volts[v]))
            lost += line_power(line, volts[u], volts[v]) + line_power(line, volts[v], volts[u])
        assert result["losses"] == pytest.approx(lost.real)
        heaviest = abs(by_kirchhoff(graph, level=1.5)).min() / KILOVOLTS
        assert result["voltage_curve"][-1] == pytest.approx(heaviest)


def test_outages_match_those_of_grids_with_the_line_removed():
    graph = min(DESIGNS, key=lambda each: grid.evaluate(each)["lowest_voltage"])
    result = grid.evaluate(graph)
    assert result["lowest_voltage"] < 0.95 and result["highest_loading"] > 1, "both risks arise"
    lowest, highest = np.array(list(result["voltage"].values())), dict(result["loading"])
    for out in graph.edges:
        rest = nx.restricted_view(graph, [], [out])
        volts, at_risk = by_kirchhoff(rest), 0.0
        lowest = np.minimum(lowest, abs(volts) / KILOVOLTS)
        for u, v, line in rest.edges(data=True):
            share = loading(line, volts[u], volts[v])
            highest[u, v] = max(highest[u, v], share)
            at_risk += max(share - 1, 0) * line["rating"]
        for bus, load in rest.nodes(data="load"):
            at_risk += load * max(0.95 - abs(volts[bus]) / KILOVOLTS, 0) / 0.1
        assert result["at_risk"][out] == pytest.approx(at_risk, abs=1e-6)
    assert list(result["outage_voltage"].values()) == pytest.approx(lowest)
    assert result["outage_loading"] == pytest.approx(highest)

    lines = [line["length"] * (6 + 0.05 * line["rating"]) for *_, line in graph.edges(data=True)]
    built = sum(lines) + 2 * sum(mvar for _, mvar in graph.nodes(data="capacitor"))
    running = 200 * result["losses"] + 20 * sum(result["at_risk"].values())
    assert result["cost"] == pytest.approx(built + running)


def test_the_power_put_in_is_the_power_lost():
    random = np.random.default_rng(0)
    for graph in DESIGNS:
        lines, buses = (1, len(graph.edges)), len(graph)
        slack, generator = random.choice(buses, 2, replace=False)
        setpoints = np.zeros(buses)
        setpoints[[slack, generator]] = 1.03, 1.01
        series = 1 / (random.uniform(0.005, 0.02, lines) + 1j * random.uniform(0.02, 0.06, lines))
        charging, shunts = random.uniform(0, 0.02, lines), random.uniform(0, 0.1, buses)
        network = power_flow.Network(incidence(graph), series, charging, shunts, setpoints, slack)
        injections = random.uniform(-0.3, 0.1, (1, buses)) - 0.05j
        voltages = power_flow.solve(network, injections)

        power = voltages[0] * np.conj(network.admittance()[0] @ voltages[0])
        assert power.real.sum() == pytest.approx(network.losses(voltages).sum())
        assert power[setpoints == 0] == pytest.approx(injections[0, setpoints == 0], abs=1e-8)
        assert power[generator].real == pytest.approx(injections[0, generator].real, abs=1e-8)
        assert abs(voltages[0, [slack, generator]]) == pytest.approx([1.03, 1.01])


def test_no_single_outage_splits_a_design():
    assert all(nx.is_k_edge_connected(graph, 2) for graph in DESIGNS)


def test_a_bus_on_a_single_line_is_a_bad_design():
    graph = DESIGNS[0].copy()
    graph.remove_edges_from(list(graph.edges(11))[1:])
    with pytest.raises(ds.Failed, match="cut off"):
        grid.evaluate(graph)
