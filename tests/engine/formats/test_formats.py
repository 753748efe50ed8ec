import json
import sys

import networkx as nx
import numpy as np
import pytest
import scipy.io
import scipy.sparse

import downselect as ds
from downselect.formats import sheets


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("name", ["pool.jsonl", "pool.jsonl.gz"])
def test_json_lines_round_trip(tmp_path, graphs, kind, name):
    made = [nx.relabel_nodes(graph, {0: (0, "in")}) for graph in graphs(5, kind=kind)]
    made[0].add_edge(1, 2, weight=np.float32(0.5))
    ds.Pool(made).write(tmp_path / name)
    assert all(map(nx.utils.graphs_equal, ds.Pool.read(tmp_path / name), made))


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
def test_attributes_named_like_the_files_own_words_survive(tmp_path, kind):
    graph = kind(id="one")
    graph.add_node("a", **{"id": "R7", "$id": "R8", "source": 1})
    graph.add_edges_from([("a", "b", {"source": "x", "target": 5.0, "key": "slot", "id": 2})])
    ds.Pool([graph]).write(tmp_path / "p.jsonl")
    assert nx.utils.graphs_equal(ds.Pool.read(tmp_path / "p.jsonl")["one"], graph)


def test_so_do_such_columns_of_tables(tmp_path):
    (tmp_path / "nodes.csv").write_text("graph,node,id\ng,1,R7\ng,2,R8\n")
    (tmp_path / "edges.csv").write_text("graph,source,target,key\ng,1,2,slot\n")
    graph = ds.Pool.read(tmp_path)["g"]
    assert graph.nodes["1"] == {"id": "R7"} and graph.edges["1", "2"] == {"key": "slot"}


def test_what_networkx_writes_is_read(tmp_path):
    graph = nx.MultiGraph([(1, 2), (1, 2)], J=0.5)
    (tmp_path / "p.jsonl").write_text(
        "\ufeff\n" + json.dumps(nx.node_link_data(graph, edges="edges"))
    )
    read = ds.Pool.read(tmp_path / "p.jsonl")["0"]
    assert read.number_of_edges() == 2 and read.graph == {"id": "0", "J": 0.5}


GOOD = '{"id": "a", "nodes": [{"id": 0}], "edges": []}'


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"id": "b", "nodes": [', "line 2 is not JSON"),
        ("[1, 2]", "line 2 is not a node-link graph"),
        ('{"id": "b", "edges": []}', "line 2 .*'nodes' is missing"),
        (GOOD, "line 2: the id 'a' is repeated"),
        ('{"nodes": [{"id": 0}], "edges": [{"source": 0, "target": 5}]}', "line 2.*ends at 5"),
        ('{"nodes": [{"id": 0}, {"id": 0}], "edges": []}', "line 2.*node 0 twice"),
    ],
)
def test_a_bad_line_is_named(tmp_path, line, message):
    (tmp_path / "p.jsonl").write_text(f"{GOOD}\n{line}\n")
    with pytest.raises(ds.InputError, match=message):
        ds.Pool.read(tmp_path / "p.jsonl")


def test_a_cut_off_archive_is_refused(pool_file):
    pool_file.write_bytes(pool_file.read_bytes()[:500])
    with pytest.raises(ds.InputError, match="Cannot read"):
        ds.Pool.read(pool_file)


def test_graphml_folder(tmp_path):
    graph = nx.DiGraph(J=1.5, node_default={"label": "R"})
    graph.add_node("a", label="C")
    graph.add_edge("a", "b", weight=2.0)
    nx.write_graphml(graph, tmp_path / "007.graphml")
    read = ds.Pool.read(tmp_path)["007"]
    assert dict(read.nodes(data="label")) == {"a": "C", "b": "R"}
    assert list(read.edges(data=True)) == [("a", "b", {"weight": 2.0})]
    assert read.is_directed() and read.graph["J"] == 1.5
    (tmp_path / "bad.graphml").write_text("<graphml")
    with pytest.raises(ds.InputError, match=r"bad\.graphml"):
        ds.Pool.read(tmp_path)


def test_node_and_edge_tables(tmp_path, saved):
    tables = {
        "nodes": "graph,node,label,mass\n007,1,R,0.5\n007,2,C,\n8,1,R,2.25\n",
        "edges": "graph,source,target\n007,1,2\n007,2,1\n",
        "graphs": "id,cost\n007,1.5e-3\n8,\n",
    }
    for name, table in tables.items():
        (tmp_path / f"{name}.csv").write_bytes(saved(table).encode())
    first, second = ds.Pool.read(tmp_path)
    assert first.graph == {"id": "007", "cost": 0.0015} and second.graph == {"id": "8"}
    assert dict(first.nodes(data=True)) == {"1": {"label": "R", "mass": 0.5}, "2": {"label": "C"}}
    assert first.number_of_edges("1", "2") == 2 and not second.edges
    assert ds.Pool.read(tmp_path / "nodes.csv", directed=True)["007"].has_edge("2", "1")


@pytest.mark.parametrize(
    ("last", "message"),
    [("a,3,(3)", "line 4: '.3.' is among the numbers"), ("Total,3,2", "totals")],
)
def test_a_doubtful_node_table_is_refused(tmp_path, last, message):
    (tmp_path / "nodes.csv").write_text(f"graph,node,mass\na,1,0.5\na,2,1.5\n{last}\n")
    (tmp_path / "edges.csv").write_text("graph,source,target\n")
    with pytest.raises(ds.InputError, match=message):
        ds.Pool.read(tmp_path)


def test_a_replayed_value_must_be_a_number():
    with pytest.raises(ds.InputError, match="Graph '1' has '0,5' for J"):
        ds.Problem.replay([nx.Graph(J=1.0), nx.Graph(J="0,5")], {"J": "min"})


def test_written_text_is_never_a_formula_and_reads_back(tmp_path):
    texts = ["=1+1", "+a", "-b", "@c", "'=d", "it's", "007", 'a,"b"']
    sheets.write(tmp_path / "t.csv", ["id", "=x"], [[text, -1.5] for text in texts])
    assert not any(line[0] in "=+-@" for line in (tmp_path / "t.csv").read_text().splitlines())
    (sheet,) = sheets.read_sheets(tmp_path / "t.csv", {"id": []}, ["id"])
    rows = [row for _, row in sheet.rows]
    assert rows == [{"id": text, "=x": "-1.5"} for text in texts]


def write_mat(path, form, labels, fields=("A", "Ln", "Labels"), variable="Graphs"):
    structs = np.zeros(2, [(name, object) for name in fields])
    for index, graph in enumerate([nx.path_graph(3), nx.cycle_graph(3)]):
        structs[index] = (form(nx.to_numpy_array(graph)), labels, index + 0.5)[: len(fields)]
    scipy.io.savemat(path, {variable: structs})


@pytest.mark.parametrize("form", [np.asarray, scipy.sparse.csc_array])
@pytest.mark.parametrize("labels", [np.array([*"IRO"], object), "IRO", np.array([1, 5, 2])])
def test_the_papers_matlab_layout(tmp_path, form, labels):
    write_mat(tmp_path / "p.mat", form, labels)
    pool = ds.Pool.read(tmp_path / "p.mat")
    assert list(pool.ids) == ["1", "2"] and list(pool.values("Labels")) == [0.5, 1.5]
    assert list(pool["1"].edges) == [(1, 2), (2, 3)] and not pool["1"].is_directed()
    assert [label for _, label in pool["2"].nodes(data="label")] == list(labels)


def test_matlab_with_other_names_and_no_objective(tmp_path):
    write_mat(tmp_path / "p.mat", np.triu, "abc", ("adj", "kinds"), "G")
    with pytest.raises(ds.InputError, match="labels=kinds"):
        ds.Pool.read(tmp_path / "p.mat")
    graph = ds.Pool.read(tmp_path / "p.mat", variable="G", adjacency="adj", labels="kinds")["1"]
    assert graph.is_directed() and graph.graph == {"id": "1"}


@pytest.mark.parametrize(
    ("name", "text"),
    [("b.json", GOOD), ("b.gml", "graph []"), ("b.cir", "t"), ("edges.csv", "from,to\n")],
)
def test_a_folders_graphs_in_a_second_format_are_not_passed_over(tmp_path, name, text):
    for graphml in ("a.graphml", "c.xml"):
        nx.write_graphml(nx.path_graph(2), tmp_path / graphml)
    for other, content in {"notes.json": "{}", "notes.xml": "<a/>", "copy.jsonl": GOOD}.items():
        (tmp_path / other).write_text(content)
    assert list(ds.Pool.read(tmp_path).ids) == ["a", "c"]
    (tmp_path / name).write_text(text)
    with pytest.raises(ds.InputError, match=f"several formats.*{name}"):
        ds.Pool.read(tmp_path)


def test_a_catalogues_rules_import_their_neighbours_and_may_be_edited(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (tmp_path / "kit_shapes.py").write_text("def wide(graph): ...\ndef tall(graph): ...")
    (tmp_path / "kit.toml").write_text('rules = "kit_rules.py:keep"\n[parts]\na = {ports = 2}')
    for shape in ("wide", "tall"):
        (tmp_path / "kit_rules.py").write_text(f"from kit_shapes import {shape} as keep")
        assert shape in ds.Catalogue.read(tmp_path / "kit.toml").facts()["Rules"]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_catalogue_as_notepad_saves_it(read, encoding):
    text = '[parts."Kühler"]\r\ncount = 2\rports = 1\n'
    graph = read("kit.toml", text.encode(encoding), cache=False).graph(0)
    assert set(dict(graph.nodes(data="label")).values()) == {"Kühler"}
