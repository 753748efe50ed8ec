import gzip
import json
import os

import networkx as nx
import pytest

import downselect as ds

PATH = nx.node_link_data(nx.path_graph(3), edges="links")
INDENTED = json.dumps(PATH, indent=2)


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        (INDENTED, ["0"]),
        (INDENTED.encode("utf-16"), ["0"]),
        (INDENTED + "\r\n" + INDENTED, ["0", "1"]),
        (json.dumps([PATH, PATH]), ["0", "1"]),
        (json.dumps({"graphs": [PATH, PATH | {"id": "b"}]}, indent=1), ["0", "b"]),
        (json.dumps({"x": PATH, "y": PATH}), ["x", "y"]),
    ],
)
@pytest.mark.parametrize("name", ["p.json", "p.data"])
def test_ways_to_save_several_graphs(read, name, content, ids):
    pool = read(name, content)
    assert list(pool.ids) == ids and all(list(g.edges) == [(0, 1), (1, 2)] for g in pool)


@pytest.mark.skipif(not os.path.isdir("/dev/fd"), reason="there are no named pipes")
def test_a_pipe_is_read_from_its_start():
    exit, entrance = os.pipe()
    with open(exit), open(entrance, "w") as writer:
        writer.write(f"{json.dumps(PATH)}\n" * 3)
        writer.close()
        assert len(ds.Pool.read(f"/dev/fd/{exit}")) == 3


def test_a_folder_of_files(tmp_path):
    for name in "ab":
        (tmp_path / f"{name}.json").write_text(INDENTED)
    assert list(ds.Pool.read(tmp_path).ids) == ["a", "b"]


def linked(nodes, links, **more):
    nodes = [node if isinstance(node, dict) else {"id": node} for node in nodes]
    links = [{"source": a, "target": b} for a, b in links]
    return json.dumps({"nodes": nodes, "links": links, **more})


@pytest.mark.parametrize(
    ("text", "edge"),
    [
        (linked([700, 310, 520], [(0, 2)]), (700, 520)),
        (linked([2, 0, 1], [(0, 2)], graph=[["J", 1]]), (2, 1)),
        (linked([2, 0, 1], [(2, 0)]), (2, 0)),
        (linked([{"name": "a"}, {"name": "b"}], [(0, 1)]), (0, 1)),
        (linked([{"name": "a"}, {"name": "b"}], [("a", "b")]), ("a", "b")),
        (linked("ab", [({"id": "a", "index": 0}, {"id": "b", "index": 1})]), ("a", "b")),
    ],
)
def test_links_of_old_networkx_and_d3(read, text, edge):
    assert list(read("old.json", text)["0"].edges) == [edge]


@pytest.mark.parametrize(
    ("text", "edge"),
    [(linked([1, 2, 3], [(0, 1)]), (1, 2)), (linked([2, 0, 1], [(0, 2)]), (2, 1))],
)
def test_ends_that_could_be_either_need_the_option(read, text, edge):
    with pytest.raises(ds.InputError, match="ends=positions"):
        read("old.json", text)
    assert list(read("old.json", text, ends="positions")["0"].edges) == [edge]


def test_parallel_edges_never_merge(read):
    def twins(*keys):
        edges = [{"source": 0, "target": 0, "key": key} for key in keys]
        return json.dumps({"multigraph": True, "nodes": [{"id": 0}], "edges": edges})

    assert read("p.json", twins(None, 0))["0"].number_of_edges() == 2
    with pytest.raises(ds.InputError, match=r"two edges .* with the key 0"):
        read("p.json", twins(0, 0))


def test_two_graphs_under_one_id_are_refused(read):
    with pytest.raises(ds.InputError, match="the key 'x' twice"):
        read("p.json", json.dumps({"x": PATH, "y": PATH}).replace('"y"', '"x"'))


def test_a_fault_in_an_indented_file_is_named_by_its_line(read):
    with pytest.raises(ds.InputError, match="line 3 is not JSON"):
        read("p.json", '{\n "nodes": [],\n "edges": [,]\n}')


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.gml", "graph [ node [ id 1 ] ]"),
        ("a.csv.gz", gzip.compress(b"x,y\n1,2\n", mtime=0)),
        ("a.net", "*Vertices 2\n*Edges\n1 2"),
        ("a.net", '(export (version "E")\n  (design))'),
        ("a.pkl", bytes(range(256))),
    ],
)
def test_an_unknown_file_gets_the_list_of_formats(read, name, content):
    with pytest.raises(ds.InputError, match=r"GraphML.*nodes\.csv.*smiles.*SPICE"):
        read(name, content)


def test_options_are_checked(read):
    assert read("p.json", linked("ab", ["ab"]), directed="Yes")["0"].is_directed()
    for option in ({"directed": "maybe"}, {"ends": "names"}):
        with pytest.raises(ds.InputError, match="The option"):
            read("p.json", INDENTED, **option)


def test_the_option_directed_overrules_the_file(read):
    both_ways = linked("ab", ["ab", "ba"], directed=True, multigraph=False)
    graph = read("p.json", both_ways, directed=False)["0"]
    assert not graph.is_directed() and graph.number_of_edges() == 2
    assert read("p.json", INDENTED, directed=True)["0"].is_directed()


def test_edges_may_give_their_own_direction(read):
    edges = [{"source": "b", "target": "a", "directed": True}, {"source": "b", "target": "c"}]
    graph = {"nodes": [{"id": name} for name in "abc"], "edges": edges}
    assert set(read("p.json", json.dumps(graph))["0"].edges) == {("b", "a"), ("b", "c"), ("c", "b")}


BARE = {"nodes": [{"id": "a"}, {"id": "b"}], "edges": [{"source": "b", "target": "a"}]}


def test_the_json_graph_format(read):
    stated = read("p.json", json.dumps({"graph": BARE | {"directed": True}}))
    told = read("p.json", json.dumps({"graphs": [BARE], "label": "x"}), directed=True)
    assert list(stated["0"].edges) == list(told["0"].edges) == [("b", "a")]


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ({"graph": BARE}, "option directed"),
        ({"graphs": {"g": BARE}}, "option directed"),
        ({"graphs": [BARE], "held_out": [BARE]}, "under 'held_out' too"),
        ({"graphs": [BARE], "graph": BARE}, "under 'graph' too"),
        (BARE | {"Directed": True}, '"Directed" must be in lower case'),
        (BARE | {"edges": [{"source": "b", "target": "a", "directed": "yes"}]}, "true or false"),
    ],
)
def test_no_graph_or_direction_is_passed_over(read, value, message):
    with pytest.raises(ds.InputError, match=message):
        read("p.json", json.dumps(value))


def test_cytoscapes_json_is_named(read):
    with pytest.raises(ds.InputError, match="Cytoscape's JSON"):
        read("p.cyjs", json.dumps(nx.cytoscape_data(nx.path_graph(2))))
