"""Tables of nodes and edges, and of results, as DGL, Gephi and Excel write them."""

import zipfile

import networkx as nx
import openpyxl
import pytest

import downselect as ds
from downselect.execution.by_hand.told import tell_files


@pytest.fixture
def folder(tmp_path):
    def folder(encoding="utf-8", **tables):
        for name, text in tables.items():
            (tmp_path / f"{name}.csv").write_bytes(text.encode(encoding))
        return tmp_path

    return folder


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def told(path, ids="abc"):
    problem = ds.Problem([nx.Graph(id=id) for id in ids], goal={"J": "min"})
    study = ds.Study(problem, strategy="random")
    tell_files(study, [path], False)
    table = study.result().evaluations
    return dict(zip(table["id"], table["J"], strict=True))


def test_dgl(folder):
    nodes = 'graph_id,node_id,kind,size\n0,0,"1,0","0.5, 1.5, 3.0"\n0,1,"0,1","0.25, 2.5, 4.0"\n'
    edges = "graph_id,src_id,dst_id\n0,1,0\n"
    graph = ds.Pool.read(folder(nodes=nodes, edges=edges, graphs="graph_id,label\n0,1\n"))["0"]
    assert graph.nodes["1"] == {"kind": [0, 1], "size": [0.25, 2.5, 4.0]}
    assert graph.is_directed() and list(graph.edges) == [("1", "0")] and graph.graph["label"] == 1
    both_ways = ds.Pool.read(folder(edges=edges + "0,0,1\n"))["0"]
    assert type(both_ways) is nx.Graph and both_ways.number_of_edges() == 1


@pytest.mark.parametrize("cell", ['"[1.5, 2]"', "[1.5 2. ]", '"(1.5, 2)"', '"1.5,2"'])
def test_a_cell_may_hold_a_vector(folder, cell):
    path = folder(nodes=f"graph,node,pos\ng,a,{cell}\n", edges="graph,source,target\n")
    assert ds.Pool.read(path)["g"].nodes["a"] == {"pos": [1.5, 2]}


def test_gephi_has_a_pair_of_tables_for_each_graph(folder):
    nodes, header = "Id,Label,timeset\n0,R,\n1,C,\n2,R,\n", "Source,Target,Type,Id,Label,Weight\n"
    tables = {"A [Nodes]": nodes, "A [Edges]": header + "0,1,Undirected,7,,2.0\n"}
    tables |= {"B [Nodes]": nodes, "B [Edges]": header + "1,0,Directed,7,,1\n1,2,Undirected,8,,1\n"}
    path = folder(**tables)
    first, second = ds.Pool.read(path)
    assert list(first.edges(data=True)) == [("0", "1", {"weight": 2})] and not first.is_directed()
    assert first.graph["id"] == "A" and first.nodes["1"] == {"label": "C"}
    assert set(second.edges) == {("1", "0"), ("1", "2"), ("2", "1")}
    assert list(ds.Pool.read(path / "B [Edges].csv").ids) == ["B"]


def test_a_named_table_is_read_with_its_own_siblings(folder):
    for suffix, id in (("", "old"), ("_v2", "new")):
        nodes, edges = f"graph,node\n{id},1\n{id},2\n", f"graph,source,target\n{id},1,2\n"
        path = folder(**{f"nodes{suffix}": nodes, f"edges{suffix}": edges})
    assert list(ds.Pool.read(path / "nodes_v2.csv").ids) == ["new"]
    assert not ds.Pool.read(path / "edges.csv", directed="FALSE")["old"].is_directed()
    with pytest.raises(ds.InputError, match="several pools"):
        ds.Pool.read(path)
    (path / "nodes_v2.csv").unlink()
    with pytest.raises(ds.InputError, match="no table of nodes"):
        ds.Pool.read(path / "edges_v2.csv")


@pytest.mark.parametrize("column", ["graph", "ID"])
def test_a_list_of_edges_alone(read, column):
    pool = read("designs.csv", f"{column},from,to\ng,a,b\nh,a,c\nh,c,d\n")
    assert [list(graph) for graph in pool] == [["a", "b"], ["a", "c", "d"]]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ('g,a,b,"big\ng,b,a,x\n', "line 2: a quote is not closed"),
        ('g,a,b,"big\ng,b,a,"small"\n', "line 2: a quote is not closed"),
        ('g,a,b,"big\ng,b,a,5"\n', "line 2: a quote is not closed"),
        ("g,a,b,x\ng,a,B,x\n", "line 3: graph 'g' has no node 'B'"),
        ('g,a,b,"0,1"\ng,b,a,"1,0"\n', "one number or two"),
        ("g,a,b,Directed\ng,b,a,Directd\n", "line 3: type must be one of"),
    ],
)
def test_doubtful_edges_are_refused(folder, edges, message):
    path = folder(nodes="graph,node\ng,a\ng,b\n", edges="graph,source,target,type\n" + edges)
    with pytest.raises(ds.InputError, match=message):
        ds.Pool.read(path)


def test_a_cell_may_have_line_breaks(folder):
    path = folder(r='id,J,note\na,1,"first, and\nsecond"\nb,2,\n')
    assert told(path / "r.csv") == {"a": 1, "b": 2}


@pytest.mark.parametrize("separator", ";\t")
def test_a_point_that_may_group_thousands_is_refused(folder, separator):
    text = "id;J\na;987\nb;1.234\nc;12.500\n".replace(";", separator)
    path = folder(r=text, nodes=text.replace("id", "node"), edges="source,target\n")
    with pytest.raises(ds.InputError, match=r"line 3.*'1\.234'.*thousands"):
        told(path / "r.csv")
    with pytest.raises(ds.InputError, match=r"line 3.*'1\.234'.*thousands"):
        ds.Pool.read(path)


@pytest.mark.parametrize(
    "text", ["id,J\na,1.234\nb,987", "id;J\na;1.234\nb;0.5", "id\tJ\na\t1.234\nb\t2.500"]
)
def test_a_point_that_cannot_is_read(folder, text):
    assert told(folder(r=text) / "r.csv")["a"] == 1.234


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_the_encodings_of_excel(folder, encoding):
    nodes = "graph\tnode\tlabel\r\nØ5\t1\tKühler – 20 °C\r\n"
    path = folder(encoding, nodes=nodes, edges="graph\tsource\ttarget\r\n", r="id;J\r\nØ5;0,5\r\n")
    assert ds.Pool.read(path)["Ø5"].nodes["1"] == {"label": "Kühler – 20 °C"}
    assert told(path / "r.csv", ["Ø5"]) == {"Ø5": 0.5}


def test_a_workbook_as_a_pool(tmp_path):
    path = workbook(
        tmp_path / "graphs.xlsx",
        Nodes=[["Pumps"], [], ["Graph", "Node", "mass", "on"], [7, 1, 1.234, True], [7, 2.0, 987]],
        Edges=[["graph", "source", "target"], [7, 1, "2"]],
        Graphs=[["id", "J"], [7, 12.5]],
    )
    graph = ds.Pool.read(path)["7"]
    assert dict(graph.nodes) == {"1": {"mass": 1.234, "on": True}, "2": {"mass": 987}}
    assert graph.has_edge("1", "2") and graph.graph["J"] == 12.5


def test_results_on_several_sheets(tmp_path):
    first, second = [["id", "J"], ["a", 1.234], ["b", 987]], [["ID", "J"], ["c", "0,5"]]
    path = workbook(tmp_path / "r.xlsx", notes=[["hello"]], first=first, second=second)
    assert told(path) == {"a": 1.234, "b": 987, "c": 0.5}


def test_a_formula_gives_its_saved_value(tmp_path):
    path = workbook(tmp_path / "r.xlsx", results=[["id", "J"], ["a", "=1+1"]])
    with pytest.raises(ds.InputError, match="B2 has never been calculated"):
        told(path)
    with zipfile.ZipFile(path) as old, zipfile.ZipFile(tmp_path / "saved.xlsx", "w") as new:
        for name in old.namelist():
            content = old.read(name).replace(b"<v />", b"<v>2</v>").replace(b"<v></v>", b"<v>2</v>")
            new.writestr(name, content.replace(b'ref="A1:B2"', b'ref="A1"'))
    assert told(tmp_path / "saved.xlsx") == {"a": 2}


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "not an Excel"), ("a.xls", r"as \.xlsx")])
def test_other_workbooks_are_named(read, name, message):
    with pytest.raises(ds.InputError, match=message):
        read(name, b"\xd0\xcf\x11\xe0")


@pytest.mark.parametrize(
    ("nodes", "edges"),
    [("vertices", "edges"), ("NodeList", "edge_list"), ("node", "edge"), ("nodes", "links")],
)
def test_other_names_of_the_tables(folder, nodes, edges):
    path = folder(**{nodes: "id\na\nb\nalone\n", edges: "from,to\na,b\n", "edge_cases": "x\n"})
    for given in (path, path / f"{edges}.csv"):
        assert list(ds.Pool.read(given).graph(0)) == ["a", "b", "alone"]


@pytest.mark.parametrize("other", [[["id"], ["alone"]], [["from", "to"], ["b", "c"]]])
def test_a_sheet_of_nodes_or_edges_is_not_passed_over(tmp_path, other):
    path = workbook(tmp_path / "p.xlsx", Edges=[["from", "to"], ["a", "b"]], More=other)
    with pytest.raises(ds.InputError, match="'More' may be part of the pool"):
        ds.Pool.read(path)


def test_graphs_under_an_unknown_column_are_not_merged(read):
    with pytest.raises(ds.InputError, match="If 'design' names the graphs"):
        read("p.csv", "design,from,to\ng,a,b\ng,b,c\nh,a,c\n")
    assert len(read("p.csv", "from,to,kind\na,b,x\nb,c,x\n")) == 1


def test_dgls_types_of_node_are_not_taken_for_graphs(folder):
    nodes, edges = "node_id\n0\n1\n", "src_id,dst_id\n0,1\n"
    with pytest.raises(ds.InputError, match="several types"):
        ds.Pool.read(folder(nodes_0=nodes, nodes_1=nodes, edges_0=edges, edges_1=edges))


@pytest.mark.parametrize(("yes", "no"), [("TRUE", "FALSE"), ("1", "0"), ("Yes", "no")])
def test_a_column_directed_of_either_table(folder, yes, no):
    edges = f"graph,from,to,directed\ng,b,a,{yes}\nh,b,a,{no}\n"
    assert [graph.is_directed() for graph in ds.Pool.read(folder(edges=edges))] == [True, False]
    path = folder(edges="graph,from,to\ng,b,a\nh,b,a\n", graphs=f"id,Directed\ng,{yes}\nh,{no}\n")
    assert [graph.is_directed() for graph in ds.Pool.read(path)] == [True, False]


@pytest.mark.parametrize(
    ("edges", "message"),
    [
        ("from,to\n1,2.0\n2,3.0\n", r"line 3: '2' may be the node '2\.0'"),
        ("from,to\ntank,Pump\npump,valve\n", "line 3: 'pump' may be the node 'Pump'"),
        ("from,to\na,K\u00fchler\nKu\u0308hler,b\n", "line 3: .* may be the node"),
        ("graph,from,to,w\n-,-,-,-\ng,a,b,0.5\n", "line 2 looks like a row of units"),
        ("source,target\nSource,a\nSource,Target\n", "line 3 repeats the header"),
        ("graph,from,to\ng,a,b\ngraph,to,from\nh,a,b\n", "line 3 has the header again"),
        (",,from,to\ng,0,a,b\ng,1,b,c\nh,0,a,c\n", "If 'column 1' names the graphs"),
        ("from,to,directed\na,b,WAHR\nb,c,FALSCH\n", "line 2: directed must be one of"),
    ],
)
def test_a_list_of_edges_alone_makes_up_and_loses_nothing(read, edges, message):
    with pytest.raises(ds.InputError, match=message):
        read("p.csv", edges)


def test_a_row_of_totals_is_no_node(folder):
    with pytest.raises(ds.InputError, match="line 3 looks like a row of totals"):
        ds.Pool.read(folder(nodes="id,mass\na,1\nTotal,1\n", edges="from,to\n"))


def test_names_that_are_alike_may_differ(folder):
    edges = "graph,from,to\ng,a,-\ngraph,from,to\nh,A,b\n"
    assert [list(graph) for graph in ds.Pool.read(folder(edges=edges))] == [["a", "-"], ["A", "b"]]
    path = folder(nodes="id\na\nA\n", edges="from,to\na,A\n")
    assert list(ds.Pool.read(path).graph(0)) == ["a", "A"]


def test_nodes_under_another_name_are_not_passed_over(folder):
    path = folder(parts="id\na\nb\nalone\n", edges="from,to\na,b\n")
    book = workbook(path / "p.xlsx", Parts=[["id"], ["alone"]], Pipes=[["from", "to"], ["a", "b"]])
    with pytest.raises(ds.InputError, match="'Parts' may be part of the pool"):
        ds.Pool.read(book)
    book.unlink()
    with pytest.raises(ds.InputError, match=r"parts\.csv may be part of the pool"):
        ds.Pool.read(path)


def test_one_table_of_graphs_serves_a_table_of_edges_for_each(folder):
    edges = {"A [Edges]": "from,to\na,b\n", "B [Edges]": "from,to\nb,a\n"}
    pool = ds.Pool.read(folder(**edges, graphs="id,J,directed\nB,2,yes\nA,1,no\n"))
    assert [(each.graph["J"], each.is_directed()) for each in pool] == [(1, False), (2, True)]
    with pytest.raises(ds.InputError, match="line 3: graph 'C' has no row"):
        ds.Pool.read(folder(graphs="id,J\nA,1\nC,3\n"))
