import re
import shutil
import subprocess

import networkx as nx
import pytest

import downselect as ds
from downselect_problems.circuit import circuit
from downselect_problems.circuit.network import Part, to_graph
from downselect_problems.circuit.spice import netlist

AMPLIFIER = """RC coupled stage, two of them
.PARAM load=2k2 half={load/2}
.model fast NPN(bf=100)
.model thin nmos level=1
.global vcc
.subckt stage a b params: rb=100k
Q1 b a 0 fast
R1 vcc a {rb}
R2 vcc
* a comment between the parts of a line
+ b 'half*2' ; the load
.ends
Vcc vcc GND DC 5
V1 IN 0 AC 1 SIN(0 1m 1k)
C1 in n1 10uF
X1 n1 n2 stage rb=1MEG
X2 n2 out stage
M1 out n2 0 0 thin W=1u L=0.18u
D1 out 0 1N4148
.model 1N4148 D
L1 out n3 1m
L2 n3 0 4m
K1 L1 L2 0.9
F1 n3 0 Vcc 2
E1 n4 0 out n2 10
R9 n4 0 1k
.end
"""


def pins(graph, element):
    return sorted((label or "", net) for _, net, label in graph.edges(element, data="label"))


def test_elements_nets_and_values(read):
    graph = read("amp.cir", AMPLIFIER)["amp"]
    assert graph.graph["netlist"] == AMPLIFIER
    assert graph.nodes["X1.Q1"] == {"label": "BJT", "model": "fast", "type": "npn"}
    assert pins(graph, "X2.Q1") == [("base", "n2"), ("collector", "out"), ("emitter", "0")]
    assert pins(graph, "M1") == [("bulk", "0"), ("drain", "out"), ("gate", "n2"), ("source", "0")]
    assert read("d.cir", "t\nD1 a b 1N4148")["d"].nodes["D1"]["model"] == "1n4148"
    assert pins(graph, "K1") == [("control", "L1"), ("control", "L2")]
    assert pins(graph, "F1") == [("+", "n3"), ("-", "0"), ("control", "VCC")]
    values = dict(graph.nodes(data="value"))
    assert [values[n] for n in ("X1.R1", "X2.R1", "X1.R2", "C1", "VCC")] == [
        1e6,
        1e5,
        2200,
        1e-5,
        5,
    ]
    assert graph.nodes["M1"]["l"] == 1.8e-7 and graph.nodes["V1"]["waveform"] == "sin 0 1m 1k"
    assert [graph.nodes[net]["label"] for net in ("in", "out", "0", "n1")] == [*"IOGP"]


@pytest.mark.skipif(not shutil.which("ngspice"), reason="ngspice is not installed")
def test_the_flattened_circuit_is_the_one_that_ngspice_sees(read, tmp_path):
    graph = read("amp.cir", AMPLIFIER)["amp"]
    script = AMPLIFIER.replace("2k2", "2.2k").replace(
        ".end\n", ".control\nlisting e\n.endc\n.end\n"
    )
    (tmp_path / "listed.sp").write_text(script)
    done = subprocess.run(["ngspice", "-n", "-b", "listed.sp"], cwd=tmp_path, capture_output=True)
    cards = re.findall(r"^ *\d+ : ([a-z]\S*) (.*)", done.stdout.decode(), re.M)
    theirs = {re.sub(r"^\w\.", "", name).upper(): rest.split() for name, rest in cards}
    theirs.pop("RC", None)  # the title
    assert set(theirs) == {name for name in graph if name[0].isupper()}
    for name, words in theirs.items():
        ends = [end for _, end in graph.edges(name) if end == end.lower()]
        assert sorted(ends) == sorted(words[: len(ends)]), name


@pytest.mark.parametrize(
    ("card", "expected"),
    [
        ("Q1 c b e s bc547", "collector:c base:b emitter:e substrate:s"),
        ("Q1 1 2 3 2N2222 2 off", "collector:1 base:2 emitter:3"),
        ("M0 (d g s b) nmos4", "drain:d gate:g source:s bulk:b"),
        ("M1 d g s irf540", "drain:d gate:g source:s"),
        ("XU1 p n o opamp Aol=100K", "1:p 2:n 3:o"),
        ("E1 a b POLY(1) c d 0 1", "+:a -:b control +:c control -:d"),
        ("G1 a b VALUE={V(c)*2}", "+:a -:b control +:c"),
        ("B1 a b V=V(c,d)**2", "+:a -:b control +:c control -:d"),
        ("R1 Net-(R1-Pad1) bus(0) 1k", ":net-(r1-pad1) :bus(0)"),
        ("R1 $N_0001 $1 1k", ":$n_0001 :$1"),
        ("R1 a b R=V(c)*2", ":a :b control +:c"),
        ("Q1 c b e [s] bc547", "collector:c base:b emitter:e substrate:s"),
        ("A1 %v(a) %v(b) gain", "1:a 2:b"),
        ("X1 a b inv $drives the bus", "1:a 2:b"),
        ("R§1 a b 4.7µ tc=1,2 $ a note", ":a :b"),
    ],
)
def test_the_pins_of_other_dialects(read, card, expected):
    graph = read("c.net", f"* LTspice\r\n{card}\r\n.lib standard.bjt\r\n".encode("cp1252"))["c"]
    found = pins(graph, card.split()[0].upper())
    assert found == sorted(re.findall(r"((?:control )?[^\s:]*):(\S+)", expected))


def test_a_folder_with_includes_and_metrics(tmp_path):
    (tmp_path / "shared.sp").write_text("Rload out 0 50\n.subckt op a b\nR1 a b 1\n.ends\n")
    (tmp_path / "a.cir").write_text('a\n.include "shared.sp"\nX1 in out op\n')
    (tmp_path / "b.cir").write_text("b\n.subckt cell in out\nC1 in out 1p\n.ends\n")
    (tmp_path / "graphs.csv").write_text("id,J\na,0.5\n")
    first, second = ds.Pool.read(tmp_path)
    assert first.nodes["X1"] == {"label": "op"} and "RLOAD" in first and first.graph["J"] == 0.5
    assert set(second) == {"in", "out", "C1"}
    assert "RLOAD" not in ds.Pool.read(tmp_path, ignore="Rload")["a"]
    (tmp_path / "shared.sp").unlink()
    with pytest.raises(ds.InputError, match="includes=false"):
        ds.Pool.read(tmp_path)
    assert len(ds.Pool.read(tmp_path, includes=False)) == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("R1 in out 1k\nC1 out 0 1u", "line 1: SPICE takes the first line for a title"),
        ("t\nR1 a b 1\nr1 b c 1", "line 3: there are two elements called R1"),
        ("t\nR1 a 1k", "needs two nets and a value"),
        ("t\nR1 a b 4,7k", "no decimal comma"),
        ("t\nR1 a b 1\n.end\nR2 b c 1", "after .end"),
        ("t\n.subckt s a\nR1 a 0 1\nX1 b s", "no .ends"),
        ("t\n.subckt s a\nX1 a s\n.ends\nX1 b s", "contains itself"),
        ("t\n.subckt s a\nR1 a 0 1\n.ends\nX1 b c s", "s has 1 ports"),
        ("t\nR1 a b 1\n.control\nR2 b c 1", "no .endc"),
        ("R1 a b 1k\nC1 c d 1u", "first line for a title"),
        ("Dclamp a b fast\nR1 b 0 1\n.model fast D", "first line for a title"),
        ("X1 a b amp\n.subckt amp p q\nR1 p q 1\n.ends", "first line for a title"),
        ("t\nF1 a b V9 2", "no element V9"),
        ("t\n.if (n==1)\nR1 a b 1\n.endif", "several circuits"),
        ("t\nR1 a 0 1\nR2 b 0 1\n.connect a b", "line 4: .connect is not read"),
        ("t\n.lib fast\nC1 a 0 1p\n.endl\nR1 a 0 1", "line 4: .*section with elements"),
        (".title KiCad schematic\nR1 a 0 1\nANT2 __ANT2", "line 3: KiCad wrote no pins"),
        ("t\n.if(n>1)\nR1 a b 1\n.endif", "several circuits"),
        ("t\nX1 / inv $PINS A=in Y=out", "PINS is not read"),
        ("//\nsimulator lang=spectre\nR0 (a b) resistor r=1", "Spectre"),
        ("//\nI0 (a b vdd vss) inverter", "I0 has 2 pins"),
    ],
)
def test_what_cannot_be_read_is_named(read, text, message):
    with pytest.raises(ds.InputError, match=message):
        read("c.cir", text)


def test_our_own_netlists_read_back_as_the_same_circuits(tmp_path):
    with_floating_part = [Part("R", 0, 1), Part("C", 1, 2), Part("R", 3, 4), Part("C", 0, 2)]
    graphs = [
        *circuit(3).pool,
        to_graph(with_floating_part, "odd"),
        to_graph([Part("R", 0, 1)], "r"),
    ]
    for graph in graphs:
        outcome = {"J": 1.0, "values": {str(node): 1e-5 for node in graph}}
        (tmp_path / f"{graph.graph['id']}.cir").write_text(netlist(graph, outcome, (0.2, 5.0)))
    pool = ds.Pool.read(tmp_path)
    for graph in graphs:
        read = pool[graph.graph["id"]]
        assert nx.vf2pp_is_isomorphic(read, graph, node_label="label")
        assert set(nx.get_node_attributes(read, "value").values()) == {1e-5}


@pytest.mark.parametrize(
    ("cards", "expected"),
    [
        (".param a=(1+2)*3 b=1\nR1 p q {a}", {"value": 9}),
        (".param a=2, b = 3\nR1 p q r={a}*({b}+1)", {"value": 8}),
        ("R1 p q r=1k/(2+2) tc=(1)", {"value": 250, "tc": 1}),
        ("R1 p q r=sqrt(4)", {"value expression": "sqrt(4)"}),
        ("R1 p q 1k $the load", {"value": 1000}),
        ("M1 d g s b n (w=1u, l=2u)", {"model": "n", "w": 1e-6, "l": 2e-6}),
        ("C1 p q {2k*1n}", {"value": 2e-6}),
        (
            "E1 p q TABLE {v(a)} = (0,1)",
            {"model": "table", "value expression": "{v(a)}", "more": "0 1"},
        ),
        ("V1 p q dc(5)", {"value": 5}),
        ("V1 p q DC=5 AC=2 sin(0 1 1k)", {"value": 5, "ac": 2, "waveform": "sin 0 1 1k"}),
    ],
)
def test_values_as_they_are_written(read, cards, expected):
    graph = read("c.cir", f"t\n{cards}")["c"]
    (element,) = (data for name, data in graph.nodes(data=True) if name.isupper())
    assert {name: value for name, value in element.items() if name != "label"} == expected


@pytest.mark.parametrize(
    ("name", "top", "net", "count"),
    [
        ("c.sp", "", "vdd!", 1),
        ("c.net", "", "$G_VCC", 1),
        ("c.cdl", "*.GLOBAL vdd:P", "vdd", 1),
        ("c.cir", "*.global vdd", "vdd", 2),
    ],
)
def test_a_global_net_is_one_node(read, name, top, net, count):
    graph = read(name, f"t\n{top}\n.subckt s a\nR1 a {net} 1\n.ends\nX1 p s\nX2 q s")["c"]
    assert sum(node.endswith(net.lower()) for node in graph) == count


def test_copies_of_a_subcircuit_multiply(read):
    inner = ".subckt s a\nR1 a 0 1 m=2\nC1 a 0 1\n.ends\n.subckt u a\nX1 a s m=3\n.ends"
    graph = read("c.sp", f"t\n{inner}\nX1 p u m=5")["c"]
    assert nx.get_node_attributes(graph, "m") == {"X1.X1.R1": 30, "X1.X1.C1": 15}


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "cp1252"])
def test_kicads_names_in_ltspices_encodings(read, encoding):
    graph = read("c.net", "* c.asc\r\nC1 /in /out 2µ\r\n".encode(encoding))["c"]
    assert dict(graph.nodes(data="label")) == {"/in": "I", "/out": "O", "C1": "C"}
    assert graph.nodes["C1"]["value"] == 2e-6


@pytest.mark.parametrize("title", ["Lab filter stage 2", "Ripple in a rectifier", "Q1 of the exam"])
def test_a_title_is_not_taken_for_an_element(read, title):
    assert len(read("c.cir", f"{title}\nR1 in out 1")["c"]) == 3


def test_a_netlist_that_notepad_renamed_is_not_passed_over(tmp_path):
    for name in ("a.cir", "a.cir.txt", "notes.txt"):
        (tmp_path / name).write_text("t\nR1 a 0 1")
    assert list(ds.Pool.read(tmp_path).ids) == ["a"]
    (tmp_path / "a.cir.txt").rename(tmp_path / "b.cir.txt")
    with pytest.raises(ds.InputError, match=r"Call it b\.cir"):
        ds.Pool.read(tmp_path)


def test_a_mistyped_element_to_ignore_is_refused(read):
    with pytest.raises(ds.InputError, match="no element VIM"):
        read("c.cir", "t\nVin a 0 1\nR1 a 0 1", ignore="Vim")
