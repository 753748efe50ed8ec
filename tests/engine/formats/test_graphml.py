import gzip

import igraph
import networkx as nx
import pytest

import downselect as ds


def graphml(body, keys="", graph='edgedefault="undirected"'):
    names = (
        'xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="http://www.yworks.com/xml/graphml"'
    )
    return f"<graphml {names}>{keys}<graph {graph}>{body}</graph></graphml>"


AB = '<node id="a"/><node id="b"/>'
EDGE = '<edge source="a" target="b"/>'


def test_what_igraph_writes(tmp_path):
    for name in ("ring", "star"):
        graph = igraph.Graph([(0, 1), (1, 2), (1, 2)], directed=True)
        graph["J"], graph.vs["open"], graph.es["w"] = 0.5, [True, False, True], [1, 2, 3]
        graph.write_graphml(str(tmp_path / f"{name}.graphml"))
    graph.write_graphmlz(str(tmp_path / "zipped.graphmlz"))
    pool = ds.Pool.read(tmp_path)
    assert list(pool.ids) == ["ring", "star", "zipped"] and set(pool.values("J")) == {0.5}
    read = pool["zipped"]
    assert list(read.edges(data="w")) == [("n0", "n1", 1), ("n1", "n2", 2), ("n1", "n2", 3)]
    assert read.is_directed() and read.nodes["n1"]["open"] is False


def test_yed_gives_labels_groups_and_arrows_but_no_drawing(read):
    keys = """<key id="d" for="node" attr.name="description" attr.type="string"/>
        <key id="n" for="node" yfiles.type="nodegraphics"/>
        <key id="e" for="edge" yfiles.type="edgegraphics"/>"""
    body = """<node id="n0" yfiles.foldertype="folder"><data key="n"><y:ProxyAutoBoundsNode>
          <y:Realizers><y:GroupNode><y:NodeLabel>Stage</y:NodeLabel></y:GroupNode></y:Realizers>
          </y:ProxyAutoBoundsNode></data>
        <graph id="n0:" edgedefault="directed"><node id="n0::n0"><data key="d"/>
          <data key="n"><y:ShapeNode><y:Geometry x="1.5" y="2"/><y:NodeLabel hasText="false"/>
          <y:NodeLabel>Pump<y:LabelModel/></y:NodeLabel><y:Shape type="ellipse"/></y:ShapeNode>
          </data></node></graph></node><node id="n1"/>
        <edge id="e0" source="n1" target="n0::n0"><data key="e"><y:PolyLineEdge>
          <y:Arrows source="standard" target="none"/><y:EdgeLabel>hot</y:EdgeLabel>
          </y:PolyLineEdge></data></edge>"""
    graph = read("plant.graphml", graphml(body, keys, 'id="G" edgedefault="directed"'))["plant"]
    assert graph.nodes["n0::n0"] == {"label": "Pump", "shape_type": "ellipse", "group": "Stage"}
    assert list(graph.edges(data=True)) == [("n1", "n0::n0", {"label": "hot", "arrows": "source"})]
    assert len(graph) == 3


def test_cytoscape_repeats_key_ids_and_gephi_leaves_one_out(read):
    keys = """<key id="SUID" for="node" attr.name="SUID" attr.type="string"/>
        <key id="size" for="node" attr.name="size" attr.type="int"/>
        <key id="size" for="edge" attr.name="size" attr.type="string"/>"""
    body = """<node id="a"><data key="SUID">71</data><data key="size">3</data></node><node id="b"/>
        <edge source="a" target="b"><data key="size">3</data><data key="weight">2.5</data></edge>"""
    graph = read("g.graphml", graphml(body, keys))["g"]
    assert graph.nodes["a"] == {"size": 3} and graph.edges["a", "b"] == {"size": "3", "weight": 2.5}


def test_defaults_and_padding(read):
    keys = """<key id="m" for="graph" attr.name="mass" attr.type="double">
        <default>2.5</default></key>
        <key id="z" attr.name="zone" attr.type="int"><default> 1 </default></key>
        <key id="o" for="node" attr.name="open" attr.type="boolean"><default/></key>
        <key id="l" for="node" attr.name="label" attr.type="string"/>"""
    body = '<node id="a"><data key="o">\n True\n</data><data key="l">\n  R\n</data></node>'
    graph = read("g.graphml", graphml(body + '<node id="b"><data key="z"/></node>' + EDGE, keys))[
        "g"
    ]
    assert graph.graph == {"id": "g", "mass": 2.5, "zone": 1}
    assert dict(graph.nodes) == {"a": {"zone": 1, "open": True, "label": "R"}, "b": {"zone": 1}}
    assert graph.edges["a", "b"] == {"zone": 1}


@pytest.mark.parametrize(
    ("own", "ids"), [("xy", ["x", "y"]), ("xx", ["p", "p-2"]), ("GG", ["p", "p-2"])]
)
def test_every_graph_of_a_file_is_read(read, own, ids):
    graphs = "".join(f'<graph id="{id}" edgedefault="directed">{AB}</graph>' for id in own)
    text = f"<graphml>{graphs}</graphml>"
    assert list(read("p.graphml", text).ids) == ids
    assert list(read("p.xml.gz", gzip.compress(text.encode("utf-16"))).ids) == ids


@pytest.mark.parametrize("ids", [("1", "01"), ("e", "e"), (None, "0")])
def test_parallel_edges_stay_apart(read, ids):
    edges = [EDGE.replace("<edge", f'<edge id="{id}"') if id else EDGE for id in ids]
    assert read("g.graphml", graphml(AB + "".join(edges)))["g"].number_of_edges() == 2


def test_directions_and_ports_are_kept(read):
    ported = '<node id="c"/><edge source="c" target="a" sourceport="in" targetport="out"/>'
    plain = read("g.graphml", graphml(AB + ported))["g"]
    assert list(plain.edges(data="sourceport")) == [("a", "c", "out")]
    mixed = read("g.graphml", graphml(AB + ported + EDGE.replace("/>", ' directed="true"/>')))["g"]
    ports = {(a, b): port for a, b, port in mixed.edges(data="sourceport")}
    assert ports == {("a", "b"): None, ("c", "a"): "in", ("a", "c"): "out"}
    assert not read("g.graphml", graphml(AB + EDGE, graph=""), directed="no")["g"].is_directed()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (graphml(AB + EDGE.replace('"b"', '"B"')), "ends at 'B', which is not a node"),
        (graphml(AB + '<node id="a"/>'), "node 'a' twice"),
        (graphml(AB + '<hyperedge><endpoint node="a"/></hyperedge>'), "<hyperedge>"),
        (graphml('<node id="a"><locator href="b.graphml"/></node>'), "<locator>"),
        (graphml(AB + EDGE, graph=""), "no edgedefault"),
        (graphml('<data key="J">0,5</data>', '<key id="J" attr.type="double"/>'), "has '0,5'"),
        (graphml("<node/>"), "has no id"),
        ("<graphml/>", "no <graph>"),
        ("<gexf/>", "starts with <gexf>"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(ds.InputError, match=message):
        read("g.graphml", text)


def test_networkx_keeps_a_graphs_id_in_the_element(tmp_path):
    nx.write_graphml(nx.Graph([("a", "b")], id="007"), tmp_path / "first.graphml")
    assert list(ds.Pool.read(tmp_path).ids) == ["007"]


@pytest.mark.parametrize(
    ("inside", "after", "name"),
    [
        ('<Edge source="a" target="a"/>', "", "Edge"),
        ('<edges><edge source="a" target="a"/></edges>', "", "edges"),
        ('<node id="b"><edge source="b" target="a"/></node>', "", "edge"),
        ("", '<Graph><node id="b"/></Graph>', "Graph"),
        ("", '<node id="b"/>', "node"),
    ],
)
def test_a_misplaced_or_misspelt_element_is_not_passed_over(read, inside, after, name):
    graph = f'<graph edgedefault="directed"><note/><node id="a"/>{inside}</graph>'
    with pytest.raises(ds.InputError, match=f"cannot hold a <{name}>"):
        read("g.graphml", f"<graphml>{graph}{after}</graphml>")
