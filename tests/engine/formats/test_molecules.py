import gzip
import sys

import networkx as nx
import numpy as np
import openpyxl
import pytest
from rdkit import Chem

import downselect as ds
from downselect.formats.molecules import molecule_graph
from downselect.formats.originals import original_files
from downselect.report.molecules import draw_molecule
from downselect.report.style import figure

DISTINCT = [
    *("C[C@H](N)O", "C[C@@H](N)O", "CC(N)O", "C[C@H](N)O |&1:1|"),
    *("C/C=C/C", "C/C=C\\C", "CC=CC"),
    *("C[C@H]1CC[C@@H](C)CC1", "C[C@H]1CC[C@H](C)CC1"),
    *("Cl[Pt@SP1](Cl)([NH3])[NH3]", "Cl[Pt@SP2](Cl)([NH3])[NH3]"),
    *("C", "[13CH4]", "[CH3]", "[CH3-]", "c1ccccc1", "C1CCCCC1"),
]


def test_atoms_and_bonds():
    graph = molecule_graph("[O-]c1cc[nH]c1")
    assert graph.nodes[0] == {"label": "O", "aromatic": 0, "charge": -1, "hydrogens": 0}
    assert graph.nodes[4] == {"label": "N", "aromatic": 1, "charge": 0, "hydrogens": 1}
    assert graph.edges[0, 1] == {"label": "single"} and graph.edges[1, 2] == {"label": "aromatic"}
    assert graph.graph == {"smiles": "[O-]c1cc[nH]c1"}
    assert molecule_graph(Chem.MolFromSmiles("OCC")).graph == {"smiles": "CCO"}


def test_isomers_stay_apart_and_spellings_do_not():
    spellings = []
    for smiles in DISTINCT:
        if "|" not in smiles and "Pt" not in smiles:  # RDKit has no one spelling of those
            spellings += Chem.MolToRandomSmilesVect(Chem.MolFromSmiles(smiles), 4, randomSeed=1)
    assert len(ds.Pool(map(molecule_graph, DISTINCT)).unique()) == len(DISTINCT)
    assert len(ds.Pool(map(molecule_graph, DISTINCT + spellings)).unique()) == len(DISTINCT)


def test_a_table_as_people_save_it(read, saved):
    pool = read("m.csv", saved("id,Canonical SMILES,pKa\n007,CCO,0.25\nb,c1ccccc1,\n"))
    assert pool["007"].graph == {"id": "007", "smiles": "CCO", "pKa": 0.25}
    assert nx.utils.graphs_equal(
        nx.Graph(pool["b"], id=0), nx.Graph(molecule_graph("c1ccccc1"), id=0)
    )


@pytest.mark.parametrize(
    ("name", "content", "ids"),
    [
        (
            "m.csv.gz",
            gzip.compress(b"smiles,J\nCCO,1\nCCN,2\nCCO,3\n", mtime=0),
            ["CCO", "CCN", "CCO (2)"],
        ),
        ("m.csv", '"Molecule ChEMBL ID";"Smiles"\n"CHEMBL1";"CCO"\n', ["CHEMBL1"]),
        ("m.csv", "name,smiles\nx,CCO\nx,CCN\n", ["CCO", "CCN"]),
        ("m.smi", "# mine\nCCO ethyl alcohol\r\n\nC[C@H](N)O |&1:1|\tz\n", ["ethyl alcohol", "z"]),
        ("m.smi", "smiles zinc_id\nCCO ZINC1\n", ["ZINC1"]),
        ("m.smi", "CCO\nCCN", ["CCO", "CCN"]),
        ("m.cxsmiles", "smiles\tidnumber\tMW\nCCO\tZ1\t46.07\n", ["Z1"]),
    ],
)
def test_ids(read, name, content, ids):
    pool = read(name, content)
    assert list(pool.ids) == ids and pool.graph(0).graph["smiles"] == "CCO"


def test_options_settle_what_is_unclear(read, tmp_path):
    text = "code,solute_smiles,solvent_smiles\nk,CCO,O\n"
    with pytest.raises(ds.InputError, match="option smiles"):
        read("m.csv", text)
    assert len(read("m.csv", text, smiles="Solute SMILES", id="code")["k"]) == 3
    book = openpyxl.Workbook()
    for title, smiles in (("2024", "C"), ("2025", "CC")):
        sheet = book.create_sheet(title)
        sheet.append(["SMILES"]), sheet.append([smiles])
    book.save(tmp_path / "m.xlsx")
    with pytest.raises(ds.InputError, match="option sheet"):
        ds.Pool.read(tmp_path / "m.xlsx")
    assert list(ds.Pool.read(tmp_path / "m.xlsx", sheet=2025).ids) == ["CC"]


def test_a_censored_value_stops_only_a_search_for_it(read):
    pool = read("m.csv", "smiles,IC50,J\nC,0.5,1\nCC,>100,2\nCCC,1.5,3\n")
    assert ds.Problem.replay(pool, {"J": "min"}).pool.values("IC50")[2] == 1.5
    with pytest.raises(ds.InputError, match="'CC' has '>100' for IC50"):
        ds.Problem.replay(pool, {"IC50": "min"})


@pytest.mark.parametrize(
    ("smiles", "why"),
    [("C1CC", "rules"), ("C(C)(C)(C)(C)C", "valence"), ("CC O", ""), ("CCOé", ""), ("", "blank")],
)
def test_a_bad_molecule_is_named_by_its_row(read, capfd, smiles, why):
    with pytest.raises(ds.InputError, match=f"line 3: .*{why}"):
        read("m.csv", f"smiles,J\nC,1\n{smiles},2\n")
    assert capfd.readouterr().err == ""
    assert list(read("m.csv", f"smiles,J\nC,1\n{smiles},2\n", skip_invalid=True).ids) == ["C"]


def test_the_evaluator_gets_the_smiles_as_it_was_written(read):
    seen = []
    problem = ds.Problem(
        read("m.smi", "OCC\nNCC"), lambda g: seen.append(original_files(g)) or 1, "min"
    )
    ds.search(problem, budget=2, top_k=1, strategy="random")
    assert {files["molecule.smi"] for files in seen} == {"OCC\n", "NCC\n"}


def test_a_molecule_is_drawn_with_its_atoms_in_colour():
    def red_pixels(smiles):
        _, axes = figure()
        assert draw_molecule(molecule_graph(smiles), axes)
        pixels = axes.images[0].get_array()
        return np.sum((pixels[..., 0] > 0.9) & (pixels[..., 1] < 0.1))

    assert red_pixels("CCO") > 50 and red_pixels("CCN") == 0
    assert not draw_molecule(nx.Graph(smiles="?"), None) and not draw_molecule(nx.Graph(), None)


@pytest.mark.parametrize(
    ("module", "name", "content", "extra"),
    [
        ("rdkit.Chem", "m.smi", b"C", "molecules"),
        ("openpyxl", "m.xlsx", b"PK", "excel"),
        ("matio", "m.mat", b"MATLAB 7.3".ljust(124) + b"\0\2IM", "matlab"),
    ],
)
def test_a_missing_extra_is_named(read, monkeypatch, module, name, content, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ds.InputError, match=rf"pip install .*\[{extra}\]"):
        read(name, content)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("m.smi", "SMILES Name logP\nCCO  0.2\nC x 1\n", {"id": "CCO", "logP": 0.2}),
        ("m.smi", "SMILES Name \nCCO ethyl alcohol\n", {"id": "ethyl alcohol"}),
        ("m.smi", "name\tsmiles\tJ\n\tCCO\t2\n", {"id": "CCO", "J": 2}),
        ("m.smi", "CCO\t\t2\n", {"id": "CCO", "column3": 2}),
        ("m.txt", "smiles zinc_id\nCCO ZINC1\n", {"id": "ZINC1"}),
        ("m.csv", "SMILES list\nname,smiles\nk,CCO\n", {"id": "k"}),
        ("m.csv", "SMILES list;\nname;smiles\nk;CCO\n", {"id": "k"}),
    ],
)
def test_cells_stay_under_their_columns(read, name, content, expected):
    assert read(name, content).graph(0).graph == expected | {"smiles": "CCO"}


def test_a_row_that_spaces_cannot_split_is_refused(read):
    with pytest.raises(ds.InputError, match="line 2 has 2 words for 3 columns"):
        read("m.smi", "smiles name logP\nCCO 0.2\n")


def test_rows_that_are_left_out_are_counted_and_named(read, caplog):
    read("m.smi", "CCO a\n", skip_invalid=True)
    assert not caplog.text
    assert len(read("m.smi", "CCO a\n" + "C1CC b\n" * 12, skip_invalid=True)) == 1
    assert all(words in caplog.text for words in ("12 invalid rows", "line 11: 'C1CC'", "2 more"))


@pytest.mark.parametrize(
    "title", ["Screening library, March export\n\n", "2024 HTS\nplate 3\nSMILES Name\n"]
)
def test_a_title_above_a_list_of_molecules(read, title):
    assert list(read("m.smi", f"{title}CCO\ta\nCCN\tb\n").ids) == ["a", "b"]


@pytest.mark.parametrize(
    "first", ["Screening library", "NaCl salt\n", "Ccc b\n", "Aspirin\n", "SMILES of our library"]
)
def test_a_title_that_could_be_a_mistyped_molecule_is_refused_as_either(read, first):
    with pytest.raises(ds.InputError, match="is a title, start it with #"):
        read("m.smi", f"{first}\nCCO\ta\n")
