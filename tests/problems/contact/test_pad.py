import io
import json
import pickle
import subprocess
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import downselect as ds
from downselect_problems.contact import FIELDS, layout_graph, pad, pad_metrics
from downselect_problems.contact.naming import broken_limits

REFERENCE = pd.read_csv(Path(__file__).with_name("pad-reference.csv"), index_col="layout")
PLATE = "HsssH/fHHHf/sfffs"


@pytest.mark.parametrize("layout", REFERENCE.index)
def test_metrics_match_the_reference(layout):
    problem = pad()
    outcome = problem.evaluate(problem.pool[layout])
    expected = REFERENCE.loc[layout].to_dict()
    assert {name: outcome[name] for name in expected} == pytest.approx(expected, rel=1e-3)


def test_the_pool_holds_each_symmetric_layout_once():
    pool = pad().pool
    assert len(set(pool.ids)) == 3**9
    assert all(row == row[::-1] for id in pool.ids for row in id.split("/"))
    for id in np.random.default_rng(0).choice(pool.ids, 20):
        assert nx.utils.graphs_equal(pool[id], layout_graph(str(id)))


def test_a_graph_says_what_lies_where():
    graph = pad().pool[PLATE]
    assert graph.nodes["r0c0"] == {"material": "hard", "depth": 5.5, "distance": 16}
    assert graph.nodes["r2c3"] == {"material": "foam", "depth": 15.5, "distance": 8}
    assert graph.edges["r1c1", "r1c2"]["direction"] == "horizontal"
    assert graph.edges["r1c1", "r2c1"]["direction"] == "vertical"
    assert (graph.degree["indenter"], graph.degree["base"], len(graph.edges)) == (1, 5, 28)


def test_half_a_mesh_gives_what_the_whole_does():
    outcome = pad(positions=[25, 25 + 1e-9], element_size=1).evaluate(layout_graph(PLATE))
    for name in FIELDS:
        assert outcome[name][0] == pytest.approx(outcome[name][1], abs=1e-5)


def test_an_asymmetric_pad_mirrors_its_mirror_image():
    one = pad(positions=[25, 21], element_size=1).evaluate(layout_graph("Hfsss/sHHff/ssfsH"))
    other = pad(positions=[25, 29], element_size=1).evaluate(layout_graph("sssfH/ffHHs/Hsfss"))
    assert one["base_profile"] == pytest.approx(other["base_profile"][:, ::-1], abs=1e-5)
    assert one["base_profile"][0] != pytest.approx(one["base_profile"][0, ::-1], abs=1e-2)


def test_the_options_reach_the_model():
    graph, usual = layout_graph(PLATE), pad(element_size=1)
    doubled = {name: [2 * m for m in moduli] for name, moduli in usual.options["materials"].items()}
    scaled = pad(force=20, materials=doubled, contact_limit=1, travel_limit=2, element_size=1)
    first, second = usual.evaluate(graph), scaled.evaluate(graph)
    assert second["travel"] == pytest.approx(first["travel"])
    assert second["contact_pressure"] == pytest.approx(2 * first["contact_pressure"])
    assert np.trapezoid(second["base_profile"]) == pytest.approx([20, 20])
    product = second["base_pressure"] * second["contact_pressure"] * second["travel"]
    assert second["score"] == pytest.approx(product / 2)
    assert pad(**json.loads(json.dumps(scaled.options))).options == scaled.options


def test_metrics_of_a_batch_of_fields():
    base, contact = np.zeros((2, 2, 2, 51))
    base[0, 1, 10], base[1, 0] = 8, 0.5
    contact[0, 0, 3], contact[1, 1, 4] = 3.2, 1
    metrics = pad_metrics(base, contact, [[1, 2], [4.5, 1]])
    assert metrics["base_pressure"] == pytest.approx([2, 0.5])
    assert metrics["score"] == pytest.approx([2 * 2, 0.5 * 1.5])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"force": 0}, "force"),
        ({"force": "ten"}, "force"),
        ({"positions": []}, "positions"),
        ({"positions": [25, 60]}, "positions"),
        ({"materials": {"steel": [1, 2]}}, "steel"),
        ({"materials": {"hard": 5}}, "shear, bulk"),
        ({"materials": {"foam": [1, -1]}}, "foam"),
        ({"travel_limit": float("nan")}, "travel_limit"),
        ({"element_size": 0.3}, "fit the cells"),
        ({"element_size": 0.01}, "1/8"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ds.InputError, match=message):
        pad(**options)


def test_what_is_no_pad_is_refused():
    with pytest.raises(ds.InputError, match="3 rows of 5"):
        layout_graph("HsssH/fHHHf")
    with pytest.raises(ds.InputError, match="not a pad"):
        pad().evaluate(nx.path_graph(3))


def test_a_search_stores_fields_that_can_be_drawn():
    problem = pad(element_size=1)
    result = ds.search(problem, budget=4, strategy="random")
    id = result.top["id"].iloc[0]
    outcome = result.outcome(id)
    again = pickle.loads(pickle.dumps(problem.evaluate))(problem.pool[id])
    assert outcome["score"] == again["score"] == result.evaluations["score"].min()
    for name, mesh in problem.meshes.items():
        assert outcome[name].shape == (len(mesh.labels), len(mesh.points))
    figure = problem.draw(problem.pool[id], outcome)
    figure.savefig(io.BytesIO(), dpi=30)
    assert id in figure.get_suptitle()
    assert len(figure.axes[1].collections[0].get_array()) == 50 * 20


def test_a_load_that_cannot_be_solved_is_a_failed_evaluation():
    with pytest.raises(ds.Failed):
        pad(force=1e5, element_size=1).evaluate(layout_graph(PLATE))


def test_importing_the_problem_loads_nothing_heavy():
    code = "import sys, downselect_problems.contact; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "jax", "matplotlib"} & set(loaded)


def test_a_broken_limit_is_a_warning_and_the_picture_states_the_penalty_and_the_averaging():
    graph, problem = layout_graph(PLATE), pad(travel_limit=1, contact_limit=9, element_size=1)
    outcome = problem.evaluate(graph)
    assert outcome["warning"] == f"travel {outcome['travel']:.4g} > 1"
    figure = problem.draw(graph, outcome)
    assert f"× {outcome['travel']:.3f}, since travel" in figure.get_suptitle()
    assert figure.axes[3].lines[-1].get_ydata()[0] == outcome["base_pressure"]
    assert pad(contact_limit=9, element_size=1).evaluate(graph)["warning"] == ""


def test_a_warning_shows_enough_digits_to_be_true():
    metrics = {"contact_pressure": 1.60004, "travel": 3.21234}
    assert broken_limits(metrics, 1.6, 3) == "contact_pressure 1.60004 > 1.6, travel 3.212 > 3"
