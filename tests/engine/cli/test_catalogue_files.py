"""A catalogue as a TOML file, through the commands."""

import sys

import matplotlib.image
import pytest
from typer.testing import CliRunner

import downselect as ds
from downselect.cli import application

TREES = """
rules = ["networkx:is_tree", "rules.py:has_a_hub"]

[parts.node]
count = 6
ports = [1, inf]
"""


@pytest.fixture
def file(tmp_path, monkeypatch):
    """Of the six trees of six nodes, five have a node of three edges or more."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "kit").mkdir()
    (tmp_path / "kit/rules.py").write_text(
        "HUB = 3\ndef has_a_hub(graph): return max(d for _, d in graph.degree) >= HUB"
    )
    (tmp_path / "kit/trees.toml").write_text(TREES)
    return tmp_path / "kit/trees.toml"


def command(*words):
    return CliRunner().invoke(application(), list(map(str, words)), catch_exceptions=False).output


def test_enumerate_writes_the_pool_and_a_sheet_of_its_designs(file):
    shown = command("enumerate", file, "--out", "trees.jsonl")
    assert "6, with 1 or more ports" in shown and "is_tree; has_a_hub" in shown
    assert ds.Pool.read("trees.jsonl").ids.tolist() == ds.Catalogue.read(file).pool().ids.tolist()
    sheet = matplotlib.image.imread("trees-sheet.png")[..., :3]
    panels = [
        sheet[y + 5 : y + 310, x + 5 : x + 390] for y in (0, 319) for x in range(0, 1584, 396)
    ]
    assert [panel.min() < 0.5 for panel in panels] == [True] * 5 + [False] * 3


def test_inspect_lists_a_small_catalogue_and_estimates_a_large_one(file):
    assert "5 (0 directed" in command("inspect", file)
    file.write_text("[parts]\nnode = {count = 12, ports = [1, 11]}")
    assert "about 1" in command("inspect", file)  # 164,059,830,476


def test_run_searches_a_catalogue_with_a_program(file):
    program = file.with_name("widest.py")
    program.write_text(
        "import json, sys\n"
        "edges = json.load(open(sys.argv[1]))['edges']\n"
        "ends = [edge[end] for edge in edges for end in ('source', 'target')]\n"
        "print(json.dumps({'hub': max(map(ends.count, ends))}))"
    )
    words = "run", file, "--maximize", "hub", "--budget", 5, "--top-k", 1, "--strategy", "random"
    with pytest.raises(ds.InputError, match="Give --command"):
        command(*words)
    command(*words, "--command", f"{sys.executable} {program}")
    assert ds.Study.open("runs/trees").result(refresh=False).top["hub"].tolist() == [5]


def test_a_file_from_windows_is_read(file):
    file.with_name("TREES.TOML").write_bytes(TREES.replace("\n", "\r\n").encode("utf-8-sig"))
    assert len(ds.Pool.read(file.with_name("TREES.TOML"))) == 5


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Connected = true" + TREES, "no key 'Connected'"),
        (TREES + "edges = 5", "'edges' is a rule of the whole catalogue.*Move it above"),
        (TREES.replace("count", "Count"), "In the part 'node'.*Did you mean 'count'"),
        (TREES.replace("[1, inf]", "(1, 5)"), "not TOML.*line 6"),
        (TREES.replace("has_a_hub", "hub"), "rules.py defines no 'hub'"),
        (TREES.replace("rules.py", "gone.py"), "Cannot load 'gone.py:has_a_hub'"),
        ("[[parts]]\ncount = 1", r"such as \[parts.pump\]"),
        ("[rules]\nacyclic = true\n[parts.a]\ncount = 1", r"Remove \[rules\]"),
    ],
)
def test_a_mistake_is_named_with_its_file(file, text, message):
    file.write_text(text)
    with pytest.raises(ds.InputError, match=f"trees.toml.*{message}"):
        ds.Catalogue.read(file)
