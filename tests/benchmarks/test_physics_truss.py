"""The truss's solver and evaluator, against statics, closed forms and felupe's finite elements."""

import math

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect_benchmarks.physics import stiffness, truss
from downselect_benchmarks.physics.graph_arrays import edge_values, incidence, node_values

DESIGNS = list(truss.pool(40))


def positions_of(graph):
    return np.array([(data["x"], data["y"]) for _, data in graph.nodes(data=True)])


def supports_of(graph):
    held = {"pin": (True, True), "roller": (False, True)}
    return np.array([held.get(label, (False, False)) for label in node_values(graph, "label")])


def solved(graph, loads):
    rigidity = truss.MODULUS * edge_values(graph, "area")
    held = supports_of(graph)
    return stiffness.solve(incidence(graph), positions_of(graph), rigidity, held, loads)


def test_three_hanging_bars_share_a_load_as_compatibility_demands():
    """If the joint drops by d, a bar at the angle a is 1 / cos a long and stretches by d cos a.

    Its force is then EA d cos² a, and vertical equilibrium gives P = EA d (1 + 2 cos³ a).
    """
    angle, rigidity, load = 0.6, 500.0, 7.0
    positions = np.array([(0, 0), (-math.tan(angle), 1), (0, 1), (math.tan(angle), 1)])
    held = np.array([(False, False)] + [(True, True)] * 3)
    loads = np.zeros((1, 4, 2))
    loads[0, 0, 1] = -load
    response = stiffness.solve(
        incidence(nx.star_graph(3)), positions, np.full(3, rigidity), held, loads
    )
    middle = load / (1 + 2 * math.cos(angle) ** 3)
    side = middle * math.cos(angle) ** 2
    assert response.forces[0] == pytest.approx([side, middle, side])
    assert response.displacements[0, 0] == pytest.approx([0, -middle / rigidity])


def test_a_king_post_truss_has_the_results_of_the_method_of_joints():
    """The post carries the load P. Rafters of slope 3 in 4 then carry −5P/6, and the ties 2P/3."""
    area, second_moment, dead = 2e-3, 4e-6, 30.0
    graph = nx.Graph()
    graph.add_node("apex", label="top", x=4, y=3, load=0)
    graph.add_node("right", label="roller", x=8, y=0, load=0)
    graph.add_node("left", label="pin", x=0, y=0, load=0)
    graph.add_node("middle", label="deck", x=4, y=0, load=dead)
    graph.add_edges_from(nx.complete_graph(graph).edges, area=area, second_moment=second_moment)
    graph.remove_edge("left", "right")
    result, load = truss.evaluate(graph), dead + truss.VEHICLE_LOAD

    assert result["force"]["apex", "middle"] == pytest.approx(load)
    assert result["force"]["apex", "left"] == pytest.approx(-5 * load / 6)
    assert result["force"]["left", "middle"] == pytest.approx(2 * load / 3)
    squash, euler = 355e3 * area, math.pi**2 * 210e6 * second_moment / 25
    assert result["utilisation"]["left", "middle"] == pytest.approx(2 * load / 3 / squash)
    worst = 5 * load / 6 * (1 / squash + 1 / euler)
    assert result["sized_mass"] == pytest.approx(7850 * area * 21 * worst)
    # By virtual work, the sag under a unit load is the sum of force² × length / EA.
    flexibility = (3 + 2 * 5 * (5 / 6) ** 2 + 2 * 4 * (2 / 3) ** 2) / (210e6 * area)
    assert result["sag"]["middle"] == pytest.approx(load * flexibility)
    on_middle = dead + truss.VEHICLE_LOAD * (1 - np.abs(np.linspace(-1, 1, 25)))
    assert result["midspan_sag"] == pytest.approx(on_middle * flexibility)


def test_displacements_match_those_of_felupe():
    """Felupe's bars allow large rotations, so the loads are small enough for those not to count."""
    felupe = pytest.importorskip("felupe")
    random = np.random.default_rng(0)
    for graph in DESIGNS[:6]:
        loads = 1e-3 * random.normal(size=(len(graph), 2))
        mesh = felupe.Mesh(positions_of(graph), np.array(graph.edges), "line")
        region = felupe.RegionTruss(mesh)
        field = felupe.Field(region, dim=2).as_container()
        material = felupe.LinearElastic1D(E=np.full(mesh.ncells, truss.MODULUS))
        bars = felupe.TrussBody(material, field, area=edge_values(graph, "area"))
        forces = felupe.PointLoad(field, list(graph), values=loads)
        supports = {"held": felupe.Boundary(field[0], mask=supports_of(graph))}
        step = felupe.Step([bars, forces], boundaries=supports)
        felupe.Job([step]).evaluate(verbose=False, tol=1e-4)
        ours = solved(graph, loads[None]).displacements[0]
        assert ours == pytest.approx(field[0].values, abs=1e-4 * np.abs(ours).max())


def test_every_free_joint_is_in_equilibrium_and_the_work_done_is_stored():
    random = np.random.default_rng(1)
    for graph in DESIGNS:
        loads, positions = random.normal(size=(len(graph), 2)), positions_of(graph)
        (displacements,), (forces,) = solved(graph, loads[None])
        unbalanced, stored = loads.copy(), 0.0
        for (u, v, bar), force in zip(graph.edges(data=True), forces, strict=True):
            length = math.dist(positions[u], positions[v])
            pull = force * (positions[v] - positions[u]) / length
            unbalanced[u] += pull
            unbalanced[v] -= pull
            stored += force**2 * length / (truss.MODULUS * bar["area"])
        assert unbalanced[~supports_of(graph)] == pytest.approx(0, abs=1e-7)
        assert stored == pytest.approx(np.sum(loads * displacements))


def test_walls_scaled_by_the_worst_utilisation_just_hold_and_weigh_the_sized_mass():
    for graph in DESIGNS[:10]:
        result, scaled = truss.evaluate(graph), graph.copy()
        for _, _, bar in scaled.edges(data=True):
            bar["area"] *= result["worst_utilisation"]
            bar["second_moment"] *= result["worst_utilisation"]
        after = truss.evaluate(scaled)
        assert after["worst_utilisation"] == pytest.approx(1)
        assert after["mass"] == pytest.approx(result["sized_mass"])


def test_designs_are_symmetric_and_carry_the_whole_deck():
    for graph in DESIGNS:
        curve = truss.evaluate(graph)["midspan_sag"]
        assert curve == pytest.approx(curve[::-1])
        assert node_values(graph, "load").sum() == pytest.approx(truss.DECK_LOAD * truss.SPAN)


def test_a_mechanism_is_a_bad_design():
    graph = next(each for each in DESIGNS if len(each.edges) == 2 * len(each) - 3).copy()
    graph.remove_edge(1, 2)
    with pytest.raises(ds.Failed, match="mechanism"):
        truss.evaluate(graph)
