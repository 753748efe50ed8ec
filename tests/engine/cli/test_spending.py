"""Cheap levels, costs, noise, revisions and open spaces on the command line."""

import json
from collections import defaultdict
from pathlib import Path

import networkx as nx
import pandas as pd
import pytest

import downselect as ds
from downselect.cli.options import problem_of
from downselect.execution.by_hand.handouts import hand_out, write_handout
from downselect.execution.by_hand.told import tell_files

PROCESS = "import downselect as ds\nprocess = ds.Likeliest(ds.GaussianProcess(['near']))"
CATALOGUE = """
[parts.a]
count = [8, 16]
ports = [1, 3]
[parts.b]
count = [8, 16]
ports = [1, 3]
"""


@pytest.fixture
def process(tmp_path):
    (tmp_path / "strategy.py").write_text(PROCESS)
    return ["--strategy", "strategy.py:process"]


def test_one_program_serves_both_levels_within_the_budget(cli, pool_file, process, tmp_path):
    script = tmp_path / "solve.sh"
    script.write_text('#!/bin/sh\necho "$1" > level\nwc -c < graph.json\n')
    script.chmod(0o755)
    words = ["run", pool_file, "--maximize", "bytes", "--command", "./solve.sh {fidelity}"]
    words += ["--cost", "size", "--cheaper", "coarse:0.25", "--budget", 60.5, "--workers", 2]
    cli(*words, *process, "--batch", 10, "--top-k", 3, "--time-limit", "1h", "--out", "study")
    table = pd.read_csv(tmp_path / "study/evaluations.csv")
    assert set(table["fidelity"]) == {"coarse", "full"} and 50 < table["cost"].sum() <= 60.5
    full, pool = table[table["fidelity"] == "full"], ds.Pool.read(pool_file)
    assert full["cost"].tolist() == [len(pool[id]) for id in full["id"]]
    for job in (tmp_path / "study/jobs").iterdir():
        assert (
            json.loads((job / "job.json").read_text())["fidelity"]
            == (job / "level").read_text()[:-1]
        )


def test_a_column_is_replayed_as_a_level_and_a_study_is_revised(cli, pool_file, process, tmp_path):
    words = ["run", pool_file, "--maximize", "J", "--cheaper", "size:0.1", "--budget", 12]
    cli(*words, *process, "--batch", 10, "--out", "study")
    before = pd.read_csv(tmp_path / "study/evaluations.csv")
    cheap, pool = before[before["fidelity"] == "size"], ds.Pool.read(pool_file)
    assert cheap["J"].tolist() == [len(pool[id]) for id in cheap["id"]] != []
    said = cli("revise", "study", "--limit", "size<=6", "--top-k", 4).stdout
    assert "top_k was 100 and is now 4" in said
    assert pd.read_csv(tmp_path / "study/top.csv")["size"].max() <= 6


def test_a_catalogue_too_large_to_list_is_asked_and_told(cli, tmp_path):
    (tmp_path / "big.toml").write_text(CATALOGUE)
    said = cli("init", "big.toml", "--maximize", "J", "--strategy", "random", "--out", "study")
    assert "an open space" in said.stdout
    (tmp_path / "first.csv").write_text(cli("ask", "study", "-n", 2).stdout.replace(",\n", ",1\n"))
    cli("tell", "study", "first.csv")
    study = ds.Study.open(tmp_path / "study")
    study.load_code()
    assert study.spent == 2 and study.problem.space is not None


@pytest.fixture
def by_hand(graphs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def study(**more):
        strategy = ds.Likeliest(ds.GaussianProcess(["near"]))
        return ds.Study(ds.Problem(graphs(40), goal={"J": "max"}, **more), strategy=strategy)

    return study


def fill_in(study, count, name, value, saved=str):
    write_handout(study, hand_out(study, count, []), Path(name), None)
    table = pd.read_csv(name)
    Path(name).write_text(saved(table.assign(J=value + table.index).to_csv(index=False)))
    return tell_files(study, [Path(name)], correct=False)


def test_an_old_table_never_gives_a_cheap_value_as_the_full_one(by_hand, saved):
    study = by_hand(cheaper={"Coarse": ds.Fidelity(None, 0.1)})
    fill_in(study, 10, "cheap.csv", 0.5, saved)
    (promoted,) = hand_out(study, 1, [])
    assert promoted.request.fidelity == "full"
    assert tell_files(study, [Path("cheap.csv")], correct=False).repeated == 10
    Path("bare.csv").write_text(f"id,J\n{promoted.id},3\n")
    with pytest.raises(ds.InputError, match="Keep the column fidelity"):
        tell_files(study, [Path("bare.csv")], correct=False)
    Path("both.csv").write_text(f"id,J,Fidelity\n{promoted.id},3,FULL\n")
    tell_files(study, [Path("both.csv")], correct=False)
    assert study.spent == 2 and study.result(refresh=False).top["J"].tolist() == [3]


def test_each_line_of_a_noisy_table_is_a_run_however_often_it_is_told(by_hand):
    study = by_hand(noisy=True)
    Path("runs.csv").write_text("id,J\ng1,1\ng1,1\ng1,4\n")
    for _ in range(2):
        tell_files(study, [Path("runs.csv")], correct=False)
    assert study.history().values.tolist() == [[2.0]] and study.history().repeats.runs == [3]
    fill_in(study, 10, "first.csv", 0.5)
    fill_in(study, 8, "second.csv", 0.25)
    assert pd.read_csv("second.csv")["repeat"].max() > 0
    assert tell_files(study, [Path("first.csv"), Path("second.csv")], False).repeated == 18
    assert study.history().repeats.runs.sum() == 21


def test_known_on_the_command_line_keeps_what_the_problem_computes(tmp_path):
    (tmp_path / "computed.py").write_text(
        "import networkx as nx, downselect as ds\n"
        "problem = ds.Problem([nx.Graph(price=1)], len, 'min', known={'size': len})"
    )
    given = defaultdict(lambda: None, source=f"{tmp_path}/computed.py:problem", known=["price"])
    added = problem_of(given).admit([nx.Graph([(0, 1)], price=2)])
    assert added.values("size").tolist() == [2]
