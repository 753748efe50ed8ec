"""What an evaluator returns by node, by edge or as an array, as a model is shown it."""

import enum
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import downselect as ds
from downselect.graphs import fields
from downselect.history import Support

NAN = np.nan


def study_of(*graphs, path=None):
    return ds.Study(ds.Problem(list(graphs), goal={"J": "min"}), strategy="random", path=path)


def field_of(graph, value):
    study = study_of(graph)
    assert study.tell("0", {"J": 1.0, "f": value}) == "ok"
    return study.history().fields.get("f")


def check(graph, value, support, expected):
    field = field_of(graph, value)
    assert (field.support, field.values[0].dtype) == (support, np.float32)
    np.testing.assert_array_equal(field.values[0], np.array(expected, np.float32), strict=True)


@pytest.mark.parametrize(
    "value",
    [
        {2: 5.0, 0: 3.0},
        {"2": 5, "0": 3, "1": None},
        {np.int64(2): np.float32(5), np.int8(0): np.array(3.0), 1: np.inf},
        {0: 3j, 1: 1e300, 2: 3 + 4j},
        pd.Series([5.0, 3.0], index=[2, 0]),
        pd.Series([5, None, 3], index=["2", "1", "0"], dtype="Int64"),
    ],
)
def test_a_mapping_by_node_is_put_in_the_layouts_order(value):
    check(nx.path_graph([2, 1, 0]), value, Support.NODES, [[5], [NAN], [3]])


@pytest.mark.parametrize(
    "value",
    [
        {"a": [1, 2], "b": None, "c": np.array([3.0, 4.0])},
        {"c": {"y": 4, "x": 3}, "a": {"x": 1, "y": 2}},
        pd.DataFrame({"x": [3, 1], "y": [4.0, 2.0]}, index=["c", "a"]),
    ],
)
def test_a_vector_at_each_node_is_several_channels(value):
    check(nx.path_graph("abc"), value, Support.NODES, [[1, 2], [NAN, NAN], [3, 4]])


@pytest.mark.parametrize(
    "value",
    [
        {(0, 1): 7, (2, 1): -8},
        {("0", "1"): 7, ("2", "1"): -8},
        {"0,1": 7, "2, 1": -8},
        {"(0, 1)": 7, "[2, 1]": -8},
        {"0->1": 7, "2-1": -8},
        [[0, 1, 7], [2, 1, -8.0]],
        {0: {1: 7}, 1: {}, 2: {1: -8}},
        pd.Series({(0, 1): 7, (2, 1): -8}),
    ],
)
def test_an_edge_keeps_the_direction_in_which_it_was_given(value):
    check(nx.path_graph(3), value, Support.EDGES, [[7], [NAN], [NAN], [-8]])


def test_opposite_edges_and_loops_of_a_digraph_are_their_own():
    graph = nx.DiGraph([(0, 1), (1, 0), (1, 1), (1, 2)])
    value = {(0, 1): 1, (1, 0): 2, (1, 1): 3, (2, 1): 4}
    check(graph, value, Support.EDGES, np.c_[[1, NAN, 2, NAN, 3, NAN, NAN, 4]])


def test_parallel_edges_are_told_apart_by_their_keys(tmp_path):
    graph = nx.MultiGraph([(0, 1), (0, 1), (1, 2)])
    expected = np.c_[[NAN, 1, 2, NAN, 3, NAN]]
    check(graph, {(1, 0, 0): 1, (0, 1, 1): 2, (1, 2): 3}, Support.EDGES, expected)
    check(graph, [[1, 0, 0, 1], [0, 1, 1, 2], [1, 2, 0, 3]], Support.EDGES, expected)
    check(graph, {(0, 1): 1, (1, 2): 3}, Support.EDGES, np.c_[[NAN] * 4 + [3, NAN]])
    edges = [{"source": 1, "target": 0}, {"source": 0, "target": 1}]
    entry = {"multigraph": True, "nodes": [{"id": 0}, {"id": 1}], "edges": edges}
    (tmp_path / "keyless.jsonl").write_text(json.dumps(entry))
    study = ds.Study(ds.Problem(ds.Pool.read(tmp_path / "keyless.jsonl"), goal={"J": "min"}))
    study.tell("0", {"J": 0, "f": {edge: edge[2] for edge in study.pool["0"].edges}})
    np.testing.assert_array_equal(study.history().fields["f"].values[0].T, [[NAN, 0, 1, NAN]])


def test_names_that_read_alike_are_not_merged():
    check(nx.path_graph([1, "1"]), {"1": 2, 1: 3}, Support.NODES, [[3], [2]])
    check(nx.path_graph([1, "1", 2]), {"1": 2, "2": 3}, Support.NODES, [[NAN], [2], [3]])
    commas = nx.Graph([("a,b", "c"), ("a", "b,c")])
    value = {'["a", "b,c"]': 2, "('c', 'a,b')": 1, "a,b,c": 9}
    check(commas, value, Support.EDGES, np.c_[[NAN, 1, 2, NAN]])
    check(nx.path_graph([-1, 1]), {"1": 2, "-1": 3}, Support.NODES, [[3], [2]])


def test_tuples_as_nodes_are_not_taken_for_edges():
    grid = nx.grid_2d_graph(1, 2)
    for value in ({(0, 1): 5}, {"(0, 1)": 5}, {"[0,1]": 5}, {"0,1": 5}):
        check(grid, value, Support.NODES, [[NAN], [5]])
    for value in ({((0, 1), (0, 0)): 5}, {"[[0, 1], [0, 0]]": 5}, [[[0, 1], [0, 0], 5]]):
        check(grid, value, Support.EDGES, [[NAN], [5]])


class Port(enum.Enum):
    IN, OUT = 1, 2


def test_objects_as_nodes_match_before_and_after_reopening(tmp_path):
    study = study_of(nx.path_graph(Port), path=tmp_path)
    study.tell("0", {"J": 1, "f": {Port.OUT: 2, Port.IN: 1}})
    for each in (study, ds.Study.open(tmp_path)):
        assert each.history().fields["f"].values[0].tolist() == [[1], [2]]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ([1, None, 2.5], [1, NAN, 2.5]),
        (np.ma.masked_equal([[1, 2]], 2), [[1, NAN]]),
        (np.array([3 + 4j]), [5]),
        ({"rms": 2, "peak": 1}, [1, 2]),
        ({"100": 3, "20": 2, "0.5": 1}, [1, 2, 3]),
        ([[0.0, 1.0, 7.0]], [[0, 1, 7]]),
        ([[0, 2, 7]], [[0, 2, 7]]),
    ],
)
def test_other_numbers_are_an_array(value, expected):
    check(nx.path_graph(3), value, Support.ARRAY, expected)


class OnAnotherDevice:
    def __array__(self, *args, **kwargs):
        raise TypeError("copy it to the host first")


def test_junk_is_no_field_and_costs_nothing_else():
    circular = []
    circular.append(circular)
    junk = ["text", "x" * 999, ["1", "2"], {0: "a"}, [[1], [1, 2]], {}, [], [None], [NAN], {1, 2}]
    junk += [circular, OnAnotherDevice(), {np.datetime64("2020"): 1.0}, [10**400], 1j, b"\xff"]
    junk += [np.array(["a"]), {0: {1: "a"}}, [[{}, {}, 1]], object(), np.zeros((3, 0)), {0: []}]
    study = study_of(nx.path_graph(3))
    assert study.tell("0", {"J": 1, "good": [2.0], **dict(enumerate(junk))}) == "ok"
    assert list(study.history().fields) == ["good"]
    outcome = study.result().outcome("0")
    assert [outcome[str(i)] for i in range(8)] == junk[:8]
    assert "copy it to the host first" in outcome["11"]


def test_the_commonest_kind_wins_and_views_follow():
    study = study_of(*[nx.path_graph(n) for n in range(2, 8)])
    given = [{0: 1}, [1.0], {0: [1, 2]}, {1: 4}, "none", {2: 6}]
    study.tell_all({i: {"J": i or NAN, "f": each, "a": [i]} for i, each in enumerate(given)})
    history = study.history()
    assert list(history.fields) == ["a", "f"]
    shapes = [None if each is None else each.shape for each in history.fields["f"].values]
    assert shapes == [(2, 1), None, None, (5, 1), None, (7, 1)]
    assert [each[0] for each in history.take(np.array([4, 1])).fields["a"].values] == [4, 1]
    assert [each[0] for each in history.about("J").fields["a"].values] == [1, 2, 3, 4, 5]
    assert ds.History.of(np.arange(2), np.zeros(2)).fields == {}


def test_each_result_is_aligned_once_and_a_correction_is_noticed(monkeypatch):
    aligned, align = [], fields.align
    monkeypatch.setattr(fields, "align", lambda *given: aligned.append(1) or align(*given))
    study = study_of(nx.path_graph(2), nx.path_graph(3))
    study.tell_all({i: {"J": 1, "f": {0: 1.0}} for i in "01"})
    before = study.history()
    assert not aligned
    assert before.fields["f"].values[0] is study.history().about("J").fields["f"].values[0]
    study.add([nx.path_graph(4)])
    study.tell("1", {"J": 1, "f": {0: 2.0}}, correct=True)
    after = study.history()
    assert [each[0, 0] for each in after.fields["f"].values] == [1, 2]
    assert len(aligned) == 3
    assert (before.digests == after.digests).tolist() == [True, False]
