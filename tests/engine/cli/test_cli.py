import csv
import json
import os
import pty
import subprocess
import sys

import pandas as pd
import pytest

import downselect as ds
from downselect.cli import application
from downselect.formats import sheets

RANDOM = "--minimize", "J", "--strategy", "random", "--top-k", 5, "--out", "s"


def test_run_resume_status_and_export(cli, pool_file, tmp_path):
    assert cli("run", pool_file, *RANDOM, "--budget", 20).stderr == "", "quiet when piped"
    first = pd.read_csv(tmp_path / "s/evaluations.csv")
    cli("run", pool_file, *RANDOM, "--budget", 45)
    later = pd.read_csv(tmp_path / "s/evaluations.csv")
    assert len(later) == 45 and list(later["id"][:20]) == list(first["id"])
    best = later.nsmallest(5, "J")["id"].tolist()
    assert "45 of 120" in (status := cli("status", "s").stdout) and best[0] in status
    cli("export", "s")
    assert list(ds.Pool.read(tmp_path / "s/top/top.jsonl").ids) == best
    assert (
        "seed was 0" in cli("run", pool_file, *RANDOM, "--budget", 9, "--seed", 1, status=1).stderr
    )


def test_a_terminal_shows_progress(pool_file, tmp_path):
    ours, theirs = pty.openpty()
    words = ["-m", "downselect", "run", pool_file, *map(str, RANDOM), "--budget", "20"]
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run(
        [sys.executable, *words], cwd=tmp_path, stderr=theirs, env=environment, check=True
    )
    os.set_blocking(ours, False)
    assert b"Evaluating" in os.read(ours, 2**16)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "empty.jsonl", "--minimize", "J", "--budget", 5], "empty.jsonl is empty"),
        (["run", "pool.jsonl.gz", "--budget", 5], "goal is missing"),
        (
            ["run", "pool.jsonl.gz", "--minimize", "K", "--budget", 5],
            "'K'. Its values are: J, size",
        ),
        (["run", "pool.jsonl.gz", "--minimize", "J"], "budget is missing"),
        (["run", "circuits"], "none of: circuit, pad"),
        (["run", "circuit", "-o", "colour=red"], "Its options are"),
        (["run", "pool.jsonl.gz", "--minimize", "J", "--command", "no-such-sim"], "no-such-sim"),
        (["status", "nowhere"], "holds no study"),
    ],
)
def test_mistakes_get_one_line(cli, pool_file, tmp_path, words, message):
    (tmp_path / "empty.jsonl").touch()
    errors = cli(*words, status=1).stderr
    assert message in errors and errors.count("\n") == 1
    assert not (tmp_path / "runs").exists()


def test_by_hand_with_csv(cli, pool_file, tmp_path):
    cli("init", pool_file, *RANDOM, "--limit", "size<=7", "--known", "size")
    cli("ask", "s", "-n", 4, "--out", "batch.csv")
    assert "exists" in cli("ask", "s", "--out", "batch.csv", status=1).stderr
    ids = pd.read_csv(tmp_path / "batch.csv")["id"].tolist()
    assert all(len(ds.Pool.read(pool_file)[id]) <= 7 for id in ids)
    (tmp_path / "r.csv").write_text(f"ID;j\n{ids[0]};0,5\n{ids[1]};oops\n")
    assert "line 3" in cli("tell", "s", "r.csv", status=1).stderr
    (tmp_path / "r.csv").write_text(f"ID;j\n{ids[0]};0,25\n{ids[1]};failed\n{ids[2]};\n")
    assert "1 ok, 1 failed; 2 pending" in cli("tell", "s", "r.csv").stdout
    (tmp_path / "r.csv").write_text(f"id,J\n{ids[0]},7\n")
    said = cli("tell", "s", "r.csv", "--correct").stdout
    assert "Recorded 1 corrected" in said and "J was 0.25 and is now 7" in said
    assert pd.read_csv(tmp_path / "s/top.csv")["J"].tolist() == [7]
    cli("release", "s", ids[2])
    assert cli("ask", "s", "--pending").stdout.split() == ["id,J", f"{ids[3]},"]
    (tmp_path / "new.jsonl").write_text(
        '{"id": "007", "nodes": [], "edges": [], "graph": {"size": 0}}'
    )
    cli("add", "s", "new.jsonl")
    assert cli("ask", "s", "--id", "007").stdout.split() == ["id,J", "007,"]


def test_by_hand_with_job_folders(cli, pool_file, tmp_path):
    cli("init", pool_file, *RANDOM)
    rows = list(csv.DictReader(cli("ask", "s", "-n", 4, "--jobs", "jobs").stdout.splitlines()))
    for row, result in zip(
        rows, ["1.5", '{"failed": "melted"}', '{"retry": "no node"}'], strict=False
    ):
        assert json.loads((tmp_path / row["job"] / "graph.json").read_text())["id"] == row["id"]
        (tmp_path / row["job"] / "result.json").write_text(result)
    cli("tell", "s", "jobs")
    assert rows[2]["id"] in cli("ask", "s", "-n", 1, "--jobs", "jobs").stdout
    assert "2 pending" in cli("tell", "s", "jobs").stdout
    table = pd.read_csv(tmp_path / "s/evaluations.csv").set_index("id")
    assert table.loc[rows[0]["id"], "J"] == 1.5 and table.loc[rows[1]["id"], "reason"] == "melted"


def test_light_commands_do_not_import_jax(cli, pool_file, tmp_path, monkeypatch):
    cli("init", pool_file, "--minimize", "J", "--out", "s")
    (tmp_path / "r.csv").write_text("id,J\ng1,2\n")
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    for words in (["--help"], ["tell", "s", "r.csv"], ["status", "s"]):
        imported = {line.split("|")[-1].strip() for line in cli(*words).stderr.splitlines()}
        assert "typer" in imported and not imported & {"jax", "numba", "matplotlib"}


def test_a_built_in_is_found_again_but_not_for_another_evaluator(tmp_path):
    from downselect_problems import circuit

    for name, problem in {"own": circuit(2), "other": circuit(2).but(evaluate=len)}.items():
        ds.Study(problem, path=tmp_path / name)
        (study := ds.Study.open(tmp_path / name)).load_code()
        assert (study.problem.evaluate is not None) == (name == "own")


def test_inspect(cli, pool_file):
    shown = cli("inspect", pool_file).stdout
    assert "120 (0 directed" in shown and "5 to 8" in shown and "3 values" in shown


def test_compare_leaves_its_steps(cli, pool_file, tmp_path):
    words = "--minimize", "J", "--strategies", "random,wl-gp", "--budget", 30, "--batch", 10
    cli("compare", pool_file, *words, "--seeds", 2, "--top-k", 5, "--out", "c")
    steps = pd.read_csv(tmp_path / "c/steps.csv")
    assert list(steps) == ["strategy", "seed", "step", "id", "value"] and len(steps) == 120
    assert steps.query("step <= 10").groupby(["seed", "step"])["id"].nunique().eq(1).all()
    assert "jax" in json.loads((tmp_path / "c/settings.json").read_text())["versions"]


def test_audit_quotes_before_it_spends(cli, pool_file, tmp_path):
    cli("run", pool_file, *RANDOM, "--budget", 60)
    assert "Nothing was spent" in cli("audit", "s", "--recall", 0.6).stdout
    assert ds.Study.open(tmp_path / "s").spent == 60
    assert "Recall is at least" in cli("audit", "s", "--recall", 0.6, "--yes").stdout
    assert ds.Study.open(tmp_path / "s").spent > 60


@pytest.fixture
def command(pool_file, monkeypatch, capsys):
    """Run a command in this process, beside the new study s, and give what it printed."""

    def command(*words):
        application()(list(map(str, words)), standalone_mode=False)
        return capsys.readouterr().out

    monkeypatch.chdir(pool_file.parent)
    command("init", pool_file, *RANDOM)
    return command


def test_a_slip_is_named_once_with_the_command_that_corrects_it(command, tmp_path):
    rows = "".join(f"g{n},{1300 + 100 * n}\n" for n in range(1, 12))
    (tmp_path / "week 2.csv").write_text(f"id,J\ng0,151537\n{rows}")
    said = command("tell", "s", "week 2.csv")
    assert "'g0' has J 151537, far from the usual 1400 to 2400" in said
    assert said.endswith("downselect tell s 'week 2.csv' --correct\n")
    (tmp_path / "next.csv").write_text("id,J\ng20,1500\n")
    assert command("tell", "s", "next.csv") == "Recorded 1 ok; 0 pending.\n"


def test_no_file_gets_the_name_of_another_format(command, tmp_path):
    for name in ("x.xlsx", "x.TSV", "x.csv.gz"):
        with pytest.raises(ds.InputError, match=r"End its name in \.csv"):
            command("ask", "s", "--out", name)
        with pytest.raises(ds.InputError, match=r"End its name in \.csv"):
            sheets.write_frame(tmp_path / name, pd.DataFrame({"id": ["a"]}))
        with pytest.raises(ds.InputError, match=r"folder.*top\.csv"):
            command("export", "s", "--out", name)
        with pytest.raises(ds.InputError, match="JSON Lines"):
            ds.Study.open("s").pool.write(name)
    assert not list(tmp_path.glob("x.*")) and not ds.Study.open("s").pending


def test_tolerances_of_two_goals_and_of_one_that_is_revised_away(command, pool_file):
    init = "init", pool_file, "--minimize", "J", "--maximize", "size", "--out", "two"
    with pytest.raises(ds.InputError, match=r"--tolerance J=0\.1 --tolerance size=0\.1"):
        command(*init, "--tolerance", 0.1)
    command(*init, "--tolerance", "J=0.3", "--tolerance", "size=1")
    said = command("revise", "two", "--maximize", "size")
    assert "tolerance of 0.3 for J is dropped" in said and said.count("tolerance") == 1
    assert ds.Study.open("two").history().tolerance == {"size": 1}
