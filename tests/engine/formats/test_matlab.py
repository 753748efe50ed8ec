import importlib.util

import numpy as np
import pandas as pd
import pytest
import scipy.io
import scipy.sparse

import downselect as ds
from downselect.formats.matlab_values import import_matio

if not importlib.util.find_spec("matio"):
    pytest.skip("the matlab extra is not installed", allow_module_level=True)
matio = import_matio()
MatlabOpaque = matio.utils.MatlabOpaque
PATH = np.array([[0, 1, 0], [1, 0, 1], [0, 1, 0]], float)


def structs(**fields):
    array = np.zeros((1, 2), [(name, object) for name in fields])
    for name, value in fields.items():
        array[name][0, 0] = array[name][0, 1] = value
    return array


def cells(*items):
    array = np.empty((1, len(items)), object)
    for index, item in enumerate(items):
        array[0, index] = item
    return array


@pytest.fixture(params=["v7", "v7.3"])
def saved_as(request, tmp_path):
    def saved_as(variables, **options):
        matio.save_to_mat(tmp_path / "p.mat", variables, version=request.param)
        return ds.Pool.read(tmp_path / "p.mat", **options)

    return saved_as


NAMES = ["in", "Kühler", "out"]


@pytest.mark.parametrize(
    "labels",
    [
        np.array([NAMES], np.dtypes.StringDType()),
        cells(*(np.array([n]) for n in NAMES)),
        np.array(NAMES),
    ],
    ids=["strings", "cells", "characters"],
)
def test_labels_in_each_version(saved_as, labels):
    one_way = scipy.sparse.csc_array(np.triu(PATH) * [0, 2, 3])
    pool = saved_as({"Graphs": structs(A=one_way, Ln=labels), "Labels": np.array([[0.5, 1.5]])})
    graph = pool["2"]
    assert [label for _, label in graph.nodes(data="label")] == NAMES
    assert list(graph.edges(data="weight")) == [(1, 2, 2), (2, 3, 3)] and graph.is_directed()
    assert graph.graph["Labels"] == 1.5


def test_a_graph_kernel_collection(tmp_path):
    edges = np.array([[1, 2, 47], [2, 1, 47], [2, 3, 1], [3, 2, 1]], np.uint8)
    graphs = structs(
        am=PATH.astype(np.uint8),
        al=cells([2], [1, 3], [2]).T,
        nl={"values": np.array([[3], [3], [6]], np.uint8)},
        el={"values": edges},
    )
    scipy.io.savemat(tmp_path / "MUTAG.mat", {"MUTAG": graphs, "lmutag": [[1], [-1]]})
    graph = ds.Pool.read(tmp_path / "MUTAG.mat")["2"]
    assert dict(graph.nodes(data="label")) == {1: "3", 2: "3", 3: "6"}
    assert list(graph.edges(data=True)) == [(1, 2, {"label": "47"}), (2, 3, {"label": "1"})]
    assert graph.graph["lmutag"] == -1 and not graph.is_directed()


@pytest.mark.parametrize("matrices", [cells(PATH, PATH), np.dstack([PATH, PATH])])
def test_matrices_without_structs(saved_as, matrices):
    variables = {"nets": matrices, "kinds": cells(np.array(["abc"]), np.array(["xyz"]))}
    graph = saved_as(variables | {"J": np.array([[1.0, 2.0]])}, labels="kinds", objective="J")["2"]
    assert list(graph.edges) == [(1, 2), (2, 3)]
    assert graph.nodes[1] == {"label": "x"} and graph.graph["J"] == 2


def test_a_table_and_categories(saved_as):
    matrices = pd.Series([PATH, PATH], dtype=object)
    table = pd.DataFrame({"A": matrices, "J": [0.5, 1.5]})
    kinds = pd.Categorical([*"aba"])
    graph = saved_as({"T": table, "kinds": kinds}, labels="kinds", objective="J")["2"]
    assert dict(graph.nodes(data="label")) == {1: "a", 2: "b", 3: "a"} and graph.graph["J"] == 1.5


def test_a_laplacian_is_not_taken_for_labels(saved_as):
    graph = saved_as({"Graphs": structs(A=PATH, L=np.diag([1.0, 2, 1]) - PATH)})["1"]
    assert dict(graph.nodes) == {1: {}, 2: {}, 3: {}}


def test_making_a_pool_undirected_loses_no_weight(saved_as):
    graph = saved_as({"A": np.array([[0, 2.0], [3.0, 0]])}, directed=False)["1"]
    assert sorted(weight for *_, weight in graph.edges(data="weight")) == [2, 3]


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"G": MatlabOpaque({"n": np.eye(1)}, "digraph")}, r"digraph object.*adjacency\(G"),
        ({"Graphs": structs(A=PATH, Ln=MatlabOpaque({"n": np.eye(1)}, "Part"))}, "Part object"),
        ({"train": cells(PATH), "test": cells(PATH)}, "option variable"),
        ({"A": PATH, "graph_ind": np.ones((3, 1))}, "one matrix"),
        ({"A": np.where(PATH, 1, np.inf)}, "NaN or Inf"),
        ({"A": np.stack([PATH] * 5)}, "no graphs in A.*n × n × N"),
        ({"Graphs": structs(A=PATH, Ln=np.array(["ab"]))}, r"Graphs\(1\) has 2 labels for 3"),
    ],
)
def test_what_cannot_be_read_is_named(saved_as, variables, message):
    with pytest.raises(ds.InputError, match=message):
        saved_as(variables)
