"""One study, one evaluator."""

import importlib
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import downselect as ds

PATHS = ds.Pool(nx.path_graph(size) for size in range(2, 30))


@pytest.fixture
def search(tmp_path):
    def search(evaluate, budget, version=None, **more):
        if isinstance(evaluate, str):
            evaluate = eval(f"lambda graph: {evaluate}", {"np": np})
        problem = ds.Problem(PATHS, evaluate, "max", version=version)
        more = {"top_k": 3, "strategy": "random", "path": tmp_path / "s", **more}
        return ds.search(problem, budget=budget, **more)

    return search


def signs(result):
    return np.sign(result.evaluations["value"]).tolist()


def test_the_same_code_costs_no_control_and_a_harmless_edit_costs_two(search):
    search("len(graph)", 4)
    assert search("len(graph)  # nodes", 6).controls.empty
    result = search("graph.number_of_nodes() + 1e-12", 8)
    assert len(result.controls) == 2 and result.spent == 8
    assert len(search("graph.number_of_nodes() + 1e-12", 9).controls) == 2


def test_other_values_stop_the_run_until_the_user_decides(search):
    search("len(graph)", 4)
    for _ in range(2):
        with pytest.raises(
            ds.EvaluatorChanged, match=r"had value = \d+, and now has -.*redo"
        ) as stop:
            search("-len(graph)", 8)
    assert signs(stop.value.result) == [1] * 4
    assert signs(search("len(graph)", 6)) == [1] * 6


@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize(
    ("on_change", "expected"),
    [("redo", [-1] * 6), ("forget", [-1] * 6), ("accept", [1] * 4 + [-1] * 2)],
)
def test_the_ways_on(search, on_change, expected, declared):
    old = search("len(graph)", 4, "1" if declared else None).evaluations["id"].tolist()
    version = "2" if declared else None
    with pytest.raises(ds.EvaluatorChanged):
        search("-len(graph)", 6, version)
    result = search("-len(graph)", 6, version, on_change=on_change)
    assert signs(result) == expected and result.spent == 6
    assert (result.evaluations["id"][:4].tolist() == old) == (on_change != "forget")
    assert (result.attempts.query("origin != 'control'")["value"] > 0).sum() == 4
    assert result.evaluations["version"].nunique() == (2 if on_change == "accept" else 1)
    assert search("-len(graph)", 7, version).spent == 7


def test_redoing_what_an_edit_touched_lets_the_rest_stand(search):
    first = search("len(graph) if len(graph) < 20 else 99", 20)
    wrong = first.evaluations.query("value == 99")["id"].tolist()
    assert first.study.redo(wrong, "the cap was a bug") == wrong and first.study.spent < 20
    result = search("len(graph)", 20)
    assert (result.evaluations["value"] == result.evaluations["id"].astype(int) + 2).all()
    assert set(result.attempts.query("value == 99")["note"]) == {"the cap was a bug"}


def test_failures_that_an_edit_has_mended_run_again(search):
    assert "failed" in set(search("len(graph) / (len(graph) % 3 > 0)", 12).evaluations["status"])
    assert search("len(graph)", 12).evaluations["status"].tolist() == ["ok"] * 12


def test_a_noisy_evaluator_resumes_and_with_a_version_may_be_edited(search):
    noisy = "np.random.default_rng().normal()"
    search(noisy, 3, "1")
    assert search(f"0 + {noisy}", 5, "1").controls.empty
    with pytest.raises(ds.EvaluatorChanged):
        search(f"1 * {noisy}", 6)


def test_naming_a_version_for_the_first_time_vouches_for_nothing(search):
    search("len(graph)", 4)
    with pytest.raises(ds.EvaluatorChanged):
        search("-len(graph)", 6, "fine")
    with pytest.raises(ds.EvaluatorChanged):
        search("-len(graph)", 6, "fine")


def test_an_edit_with_a_typo_spends_nothing(search):
    search("len(graph)", 4)
    with pytest.raises(ds.Stopped, match=r"edited.*NameError") as stop:
        search("lenn(graph)", 8, on_change="redo")
    assert signs(stop.value.result) == [1] * 4


def test_what_an_evaluator_notes_in_itself_is_no_edit_but_a_changed_setting_is(search):
    calls, settings = [], {"sign": 1}

    def evaluate(graph):
        calls.append(graph.graph["id"])
        return settings["sign"] * len(graph)

    search(evaluate, 3)
    assert search(evaluate, 6).evaluations["id"].tolist() == calls
    settings["sign"] = -1
    with pytest.raises(ds.EvaluatorChanged):
        search(evaluate, 9)


SIMULATOR = """
import pathlib, sys
log, me = pathlib.Path(sys.argv[1]), pathlib.Path(__file__)
log.write_text(log.read_text() + "x")
print(+1 * len(open("graph.json").read()))
if len(log.read_text()) == 6:
    me.write_text(me.read_text().replace("+1 *", "-1 *", 1))
"""


def test_a_script_that_is_edited_during_a_run_is_noticed_but_its_log_is_not(search, tmp_path):
    (tmp_path / "sim.py").write_text(SIMULATOR)
    (tmp_path / "calls.log").touch()
    with pytest.raises(ds.EvaluatorChanged) as stop:
        search(ds.Command([sys.executable, tmp_path / "sim.py", tmp_path / "calls.log"]), 12)
    assert signs(stop.value.result) == [1] * 5, "and one control showed that the log is a log"


def test_versions_by_hand(tmp_path):
    def study(version, **more):
        problem = ds.Problem(PATHS, goal="max", version=version)
        return ds.Study(problem, strategy="random", path=tmp_path, **more)

    first, second = (graph.graph["id"] for graph in study("coarse").ask(2))
    study("coarse").tell(first, 1.0)
    for action in (lambda s: s.tell(second, 2.0), lambda s: s.ask(1)):
        with pytest.raises(
            ds.EvaluatorChanged, match="1 of the study's results have version 'coarse'"
        ):
            action(study("fine"))
    study("fine", on_change="redo")
    opened = ds.Study.open(tmp_path)
    assert [graph.graph["id"] for graph in opened.ask(2)] == [first, second]
    opened.tell(first, 3.0)
    assert opened.result().attempts["version"].tolist() == ["coarse", "fine"]


def test_two_scripts_with_one_default_folder_are_not_mixed(cli, tmp_path):
    source = "import networkx as nx, downselect as ds\n"
    source += "problem = ds.Problem(map(nx.path_graph, range(2, 9)), lambda g: {} * len(g), 'max')"
    for name, sign in (("coarse.py", 1), ("fine.py", -1)):
        (tmp_path / name).write_text(source.format(sign))
    words = "--strategy", "random", "--top-k", 2, "--budget"
    cli("run", "coarse.py:problem", *words, 3)
    assert "--on-change" in cli("run", "fine.py:problem", *words, 5, status=1).stderr
    cli("run", "fine.py:problem", *words, 5, "--on-change", "redo", "--version", "fine")
    assert signs(ds.Study.open(tmp_path / "runs/problem").result()) == [-1] * 5


def test_a_script_that_a_function_runs_is_watched_too(search, tmp_path):
    (script := tmp_path / "sim.sh").write_text("echo 1")

    def edit(study):
        if study.spent == 3:
            script.write_text("echo -1")

    for _ in range(2):
        with pytest.raises(ds.EvaluatorChanged) as stop:
            search(lambda g: float(subprocess.check_output(["sh", script])), 6, batch=3, until=edit)
        assert signs(stop.value.result) == [1] * 3


def test_a_module_that_is_edited_under_the_workers_is_noticed(search, tmp_path, monkeypatch):
    (module := tmp_path / "edited_solver.py").write_text("def solve(graph):\n    return 1")
    monkeypatch.syspath_prepend(tmp_path)

    def edit(study):
        if study.spent == 3:
            module.write_text("def solve(graph):\n    return -1")

    with pytest.raises(ds.EvaluatorChanged) as stop:
        search(importlib.import_module("edited_solver").solve, 6, batch=3, until=edit, workers=1)
    assert signs(stop.value.result) == [1] * 3


def test_a_new_version_cannot_take_over_a_study_that_is_running(search):
    def evaluate(graph):
        with pytest.raises(ds.DownselectError, match="Another run"):
            search("-1", 2, "2", on_change="redo")
        return 1

    assert search(evaluate, 2, "1").attempts["version"].tolist() == ["1", "1"]


@pytest.mark.parametrize("on_change", ["redo", "forget"])
def test_an_old_versions_job_that_is_told_late_does_not_count(tmp_path, on_change):
    def study(version, **more):
        problem = ds.Problem(PATHS, goal="max", version=version)
        return ds.Study(problem, strategy="random", path=tmp_path, **more)

    (graph,) = study("1").ask(1)
    later = study("2", on_change=on_change)
    for _ in range(2):
        later.tell(graph.graph["id"], 1.0)
    assert later.result().attempts["verdict"].tolist() == ["spare"] and later.spent == 0
    assert later.tell(graph.graph["id"], 2.0, correct=True) == "ok"


@pytest.mark.parametrize(
    "command",
    [
        "{python} {here}/main.py",
        "{python} -m main",
        "sh {here}/wrap.sh",
        "sh -c . x --with={here}/model.py",
    ],
)
def test_the_files_behind_a_command_count(tmp_path, monkeypatch, command):
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    (tmp_path / "wrap.sh").write_text('python "$(dirname "$0")/main.py" >> notes.txt')
    (tmp_path / "main.py").write_text("from model import stiffness")
    for name in ("model.py", "unused.py", "notes.txt"):
        (tmp_path / name).touch()
    files = ds.Command(command.format(python=sys.executable, here=tmp_path)).files
    assert {file.name for file in files} & {"model.py", "unused.py", "notes.txt"} == {"model.py"}


def test_a_script_that_is_saved_again_during_the_check_is_no_output(search, tmp_path):
    (script := tmp_path / "sim.sh").write_text("echo 1\n")
    search(ds.Command(["sh", script]), 3)
    script.write_text('echo -1; echo >> "$0"\n')
    with pytest.raises(ds.EvaluatorChanged):
        search(ds.Command(["sh", script]), 5)
