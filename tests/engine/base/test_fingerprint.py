import importlib
import runpy
import subprocess
import sys

import pandas as pd
import pytest

from downselect.base.fingerprint import fingerprint
from downselect.base.scripts import file_fingerprint

SCRIPT = '''
import dataclasses, functools, subprocess
import networkx as nx, numpy as np
import helper

SETTINGS = {"mesh": 2, "parts": {"a", "b"}}
LOADS = np.array([1.0, 2.0])

FRAME = nx.Graph([(0, 1, {"length": 23})])
FRAME.graph["peers"] = {type("Peer", (), {})() for _ in "ab"}

@dataclasses.dataclass(slots=True)
class Material:
    modulus: int

STEEL = Material(29)

@dataclasses.dataclass
class Solver:
    steps: int = 5
    _TABLE = {"a": 31}
    @staticmethod
    def tidy():
        return FRAME, STEEL, 37
    def solve(self, graph):
        return self.steps * 3

@functools.cache
def scale():
    return 7

def evaluate(graph, tolerance, damping=0.5):
    """Simulate."""
    import late
    subprocess.run(["sh", "sim.sh"])
    sizes = [len(node) + 11 for node in graph]  # a comment
    return Solver().solve(graph) * SETTINGS["mesh"] * LOADS * scale() * helper.stiffness(sizes)

evaluator = functools.partial(evaluate, tolerance=1e-3)
budget = 100
'''
FILES = {
    "main.py": SCRIPT,
    "helper.py": "def stiffness(sizes):\n    return 13\n",
    "late.py": "RATE = 17  # per hour\n",
    "sim.sh": "# solve\necho 19\n",
}


@pytest.fixture
def digest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)

    def digest(old="", new=""):
        assert old in "".join(FILES.values())
        for name, text in FILES.items():
            (tmp_path / name).write_text(text.replace(old, new) if old else text)
        try:
            return fingerprint(runpy.run_path("main.py")["evaluator"])
        finally:
            del sys.modules["helper"]

    return digest


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# a comment", "# another\n\n"),
        ("Simulate.", "Simulate it."),
        ("budget = 100", "budget = 200"),
        ("per hour", "an hour"),
        ("# solve", "# solve it"),
    ],
)
def test_what_cannot_change_a_value_keeps_the_digest(digest, old, new):
    assert digest() == digest(old, new)


@pytest.mark.parametrize(
    "number",
    [
        ": 2",
        "2.0",
        "= 5",
        "* 3",
        "return 7",
        "0.5",
        "11",
        "1e-3",
        "13",
        "17",
        "19",
        "23",
        "29",
        "31",
        "37",
    ],
)
def test_each_number_that_the_evaluator_can_reach_changes_it(digest, number):
    assert digest() != digest(number, number + "1")


def test_it_is_the_same_in_every_process(digest, tmp_path):
    digest()
    script = "from main import *; from downselect.base.fingerprint import *"
    command = [sys.executable, "-c", f"{script}; print(fingerprint(evaluator))"]
    assert len({subprocess.check_output(command) for _ in range(3)}) == 1


def test_a_line_that_only_looks_like_a_comment_counts_in_other_files(tmp_path):
    (deck := tmp_path / "deck.inp").write_text("# define MESH 1")
    before = file_fingerprint(deck)
    deck.write_text("# define MESH 2")
    assert file_fingerprint(deck) != before


def test_code_counts_however_much_data_it_holds_and_so_does_a_table():
    data, table = {str(n): [n] for n in range(300_000)}, pd.Series([1.0, 2.0])
    assert fingerprint(lambda: (data, 1)) != fingerprint(lambda: (data, 2))
    before = fingerprint(look_up := lambda: table)
    table[1] = 3.0
    assert fingerprint(look_up) != before


def test_a_relative_import_inside_a_function_is_followed(tmp_path, monkeypatch):
    (package := tmp_path / "solver_package").mkdir()
    (package / "__init__.py").write_text("def evaluate(graph):\n    from .fit import steps")
    (package / "fit.py").write_text("steps = 1")
    monkeypatch.syspath_prepend(tmp_path)
    evaluate = importlib.import_module("solver_package").evaluate
    before = fingerprint(evaluate)
    (package / "fit.py").write_text("steps = 2")
    assert fingerprint(evaluate) != before
