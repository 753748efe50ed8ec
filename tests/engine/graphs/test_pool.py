import contextlib
import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import downselect as ds
from downselect.base import plain
from downselect.graphs import layout
from downselect.graphs.describing import describe

KINDS = [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph]
VALUES = [1, 1.0, True, "1", None, 2.5, -0.0, "é<b>", [1, 2], (1, 2), {"a": [1]}, 10**30]


def wild_graph(random, id):
    graph = KINDS[random.integers(4)](id=id)
    names = [0, 1, "x", (0, 1), 2.5, "007", -3][: random.integers(8)]

    def attributes():
        return {k: VALUES[random.integers(len(VALUES))] for k in "pq" if random.random() < 0.6}

    graph.graph.update(attributes())
    graph.add_nodes_from((name, attributes() | {"w": random.random()}) for name in names)
    for _ in range(random.integers(8) if names else 0):
        graph.add_edge(*(names[i] for i in random.integers(len(names), size=2)), **attributes())
    return graph


def text(graph):
    """All of a graph, in a form that tells 1, 1.0 and True apart."""
    edges = graph.edges(keys=True, data=True) if graph.is_multigraph() else graph.edges(data=True)
    items = [(graph.graph,), *graph.nodes(data=True), *edges]
    return type(graph), repr([(*item[:-1], sorted(item[-1].items())) for item in items])


@pytest.mark.parametrize("seed", range(5))
def test_any_graph_comes_back_as_it_went_in(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "_PART_NODES", 12)
    random = np.random.default_rng(seed)
    graphs = [wild_graph(random, f"g{i}") for i in range(40)]
    pool = ds.Pool(iter(graphs))
    pool.save(tmp_path / "pool.npz")
    halves = pool.subset(pool.ids[:9]).extended(ds.Pool(graphs[9:]))
    for other in (pool, ds.Pool.load(tmp_path / "pool.npz"), halves):
        assert list(map(text, other)) == list(map(text, graphs))
        assert (other.digests == pool.digests).all()


def test_ids_are_text_and_default_to_positions():
    pool = ds.Pool([nx.path_graph(2), nx.Graph(id=7), nx.Graph(id="007")])
    assert list(pool.ids) == ["0", "7", "007"]
    assert "007" in pool and "00" not in pool and "0070" not in pool
    assert list(pool.subset(["007", "0"]).ids) == ["007", "0"]
    with pytest.raises(KeyError, match="nine"):
        pool["nine"]


def test_the_callers_data_and_the_pools_do_not_touch():
    graph = nx.Graph()
    graph.add_node("a", tags=["x"], position=np.zeros(2))
    pool = ds.Pool([graph])
    graph.nodes["a"]["tags"].append("y")
    graph.nodes["a"]["position"][0] = 1
    pool["0"].nodes["a"]["tags"].append("z")
    assert pool["0"].nodes["a"]["tags"] == ["x"]
    assert not pool["0"].nodes["a"]["position"].any()


def test_a_digest_sees_content_but_not_order():
    one, other = nx.Graph([(1, 2), (2, 3)]), nx.Graph([(3, 2), (2, 1)])
    changed = [
        nx.Graph([(1, 2), (1, 3)]),
        nx.DiGraph([(1, 2), (2, 3)]),
        nx.DiGraph([(2, 1), (2, 3)]),
    ]
    digests = ds.Pool([one, other, *changed]).digests
    assert digests[0] == digests[1] and len(set(digests)) == 4


@pytest.mark.parametrize(
    ("graphs", "message"),
    [
        ([], "empty"),
        ([nx.Graph(id="a"), nx.Graph(id="a")], "Graph 1: the id 'a' is repeated"),
        ([nx.Graph(), 3], "Graph 1 is a int"),
        (nx.path_graph(3), "not one Graph"),
        ("pool.jsonl", "Pool.read"),
        ([nx.empty_graph(layout.MAX_NODES + 1)], "limit of 30,000"),
        ([nx.Graph()] * (layout.MAX_GRAPHS + 1), "limit of 5,000,000"),
    ],
    ids=range(7),
)
def test_bad_pools_are_refused(graphs, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Pool(graphs)


def test_plain_values_survive_and_objects_become_stable_text():
    value = {"a": (1, [2.5, None]), "z": 1j, "s": {3}, "array": np.arange(6.0).reshape(2, 3)}
    back = plain.loads(plain.dumps(value))
    assert (back.pop("array") == value.pop("array")).all() and back == value
    assert json.loads(plain.dumps(object())) == "object"


def test_one_long_id_does_not_swell_the_pool(tmp_path):
    ids = ["x" * 500, *map(str, range(5000))]
    ds.Pool(nx.Graph(id=id) for id in ids).save(tmp_path / "pool.npz")
    pool = ds.Pool.load(tmp_path / "pool.npz").extended(ds.Pool([nx.Graph(id="y")]))
    assert (tmp_path / "pool.npz").stat().st_size < 200_000 and pool.ids.nbytes < 50_000
    assert pool.find(["y", ids[0], "4999", "x"]).tolist() == [5001, 0, 5000, -1]
    assert ds.Pool([nx.Graph(id="x")]).find(pool.ids).max() == -1


def test_values_may_be_a_column_of_a_table_but_not_a_mapping():
    pool = ds.Pool([nx.path_graph(2), nx.path_graph(3)])
    assert pool.with_values(J=pd.Series([0.5, 2.5])).values("J").tolist() == [0.5, 2.5]
    with pytest.raises(ds.InputError, match=r"'J' must be a list .* not a dict"):
        pool.with_values(J={"0": 0.5, "1": 2.5})


def test_an_attribute_that_is_infinite_wherever_it_is_given_is_described():
    graph = nx.Graph([(0, 1, {"capacity": np.inf}), (1, 2, {})])
    described = describe(ds.Pool([graph]))["Edge 'capacity'"]
    assert described == "numbers, inf to inf (median inf), missing from 1"


def test_damage_to_a_saved_pools_zip_index_is_refused_or_harmless(tmp_path):
    """The index has no checksum, and zipfile has several exceptions for what it finds there."""
    pool, file = ds.Pool([nx.path_graph(3)]), tmp_path / "pool.npz"
    pool.save(file)
    whole = file.read_bytes()
    first_entry = whole.index(b"PK\x01\x02")
    for position in range(first_entry, whole.index(b"PK\x01\x02", first_entry + 1)):
        damaged = bytearray(whole)
        damaged[position] ^= 1
        file.write_bytes(damaged)
        with contextlib.suppress(ds.InputError):
            assert ds.Pool.load(file).digests == pool.digests


def test_a_masked_number_is_not_written_out():
    assert plain.to_json(np.ma.array([1.0, 9.0], mask=[0, 1]), strict=True) == "[1.0, null]"
