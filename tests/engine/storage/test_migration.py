"""Studies that release 0.1.0 stored, in format1/, open whole and resume."""

import json
import os
import runpy
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import downselect as ds
from downselect.models.blend import Blend
from downselect.models.ensemble import Ensemble
from downselect.models.graphconv import GraphConv

STORED = Path(__file__).parent / "format1"
NAMES = ["script", "replayed", "paper", "by-hand"]


@pytest.fixture
def problems():
    return runpy.run_path(str(STORED / "problems.py"), run_name="problems")


@pytest.fixture
def copy(tmp_path):
    return lambda name: Path(shutil.copytree(STORED / name, tmp_path / name))


def reported(name):
    return json.loads((STORED / f"{name}.json").read_text())


def format_of(folder):
    with closing(sqlite3.connect(folder / "study.sqlite")) as database:
        return database.execute("PRAGMA user_version").fetchone()[0]


def assert_whole(folder):
    before, result = reported(folder.name), ds.Study.open(folder).result(refresh=False)
    table = result.evaluations[list(before["evaluations"][0])]
    assert json.loads(table.to_json(orient="records")) == before["evaluations"]
    assert result.top["id"].tolist() == before["top"]
    assert (result.spent, result.pending) == (before["spent"], before["pending"])
    assert (len(result.pool), len(result.rounds)) == (before["graphs"], before["rounds"])
    assert result.sets == before["sets"]
    assert result.recall == (before["recall"] and tuple(before["recall"]))
    assert result.shortlist.query("status != 'error'")["id"].tolist() == before["shortlist"]
    assert [trial.id for trial in result.study.trials("queued")] == before["queued"]
    return result


@pytest.mark.parametrize("name", NAMES)
def test_each_study_opens_whole(copy, name):
    folder = copy(name)
    with closing(sqlite3.connect(folder / "study.sqlite")) as database:
        attempts = database.execute("SELECT id FROM attempts").fetchall()
    assert sorted(assert_whole(folder).attempts["id"]) == sorted(id for (id,) in attempts)
    assert format_of(folder) == 2
    assert_whole(folder)


def test_stored_arrays_and_mappings_become_fields(copy):
    folder, edge = copy("script"), "(1, 0)"  # format 1 kept every key as text
    with closing(sqlite3.connect(folder / "study.sqlite")) as database, database:
        stored = json.dumps({"head": {"1": 0.5}, "flow": {edge: 2.0}})
        database.execute("UPDATE attempts SET stored = ? WHERE id = 't64'", [stored])
    study = ds.Study.open(folder)
    history = study.history()
    at = history.rows.tolist().index(study.pool.rows("t64")[0])
    np.testing.assert_array_equal(history.fields["head"].values[at][:2, 0], [np.nan, 0.5])
    np.testing.assert_array_equal(history.fields["flow"].values[at][:2, 0], [np.nan, 2])
    profiles = zip(history.rows, history.fields["profile"].values, strict=True)
    assert {each[1] - row for row, each in profiles if each is not None} == {0}


def test_a_script_resumes_with_its_queue_and_pays_for_nothing_again(copy, problems):
    before, folder = reported("script"), copy("script")
    assert ds.Study.open(folder).strategy == ds.Likeliest()
    quick = ds.Likeliest(ds.GaussianProcess(["subtrees"]))  # the default, less its networks
    result = ds.search(problems["script"](), budget=50, batch=10, strategy=quick, path=folder)
    old = [row["id"] for row in before["evaluations"]]
    assert result.evaluations["id"][:34].tolist() == old and result.spent == 50
    assert set(result.evaluations["id"][34:41]) >= set(before["queued"])
    assert (result.outcome("t64")["profile"] == [0, 64, 128]).all()
    assert result.evaluations["cost"].max() == 8 and result.evaluations["cost_"].max() == 1
    assert (
        not result.attempts.query("origin != 'control' and status == 'ok'")["id"].duplicated().any()
    )


def test_another_evaluator_is_noticed_in_a_migrated_study(copy, problems):
    other = problems["script"]().but(evaluate=lambda graph: {"J": 0.0, "cost": 1})
    with pytest.raises(ds.EvaluatorChanged):
        ds.search(other, budget=50, path=copy("script"))


def test_a_replay_resumes_and_audits_without_its_code(copy, cli):
    folder = copy("replayed")
    assert "Recall is at least" in cli("audit", folder, "--recall", 0.4, "--yes").stdout
    result = ds.Study.open(folder).result(refresh=False)
    values = result.pool.values("J")[result.pool.rows(result.evaluations["id"])]
    assert result.spent > 12 and (result.evaluations["J"] == values).all()


def test_the_papers_method_goes_on_from_its_stored_iteration(copy, problems):
    paper = ds.Paper(iterations=2, model=GraphConv(3))
    result = ds.search(problems["replayed"](), budget=80, strategy=paper, path=copy("paper"))
    assert result.sets["Known 1 (1)"] == reported("paper")["sets"]["Known 1 (1)"]


def test_a_study_by_hand_keeps_its_correction_prior_and_audit(copy, problems):
    folder = copy("by-hand")
    # The default in small: a process, and networks that learn the stored fields.
    quick = ds.Likeliest(Blend([ds.GaussianProcess(["subtrees"]), Ensemble(steps=10)]))
    study = ds.Study(problems["by_hand"](), prior=copy("script"), strategy=quick, path=folder)
    told = study.result(refresh=False).attempts.query("id == 't39'")
    assert told[["J", "verdict"]].to_numpy().tolist() == [[9.5, "corrected"], [8.5, ""]]
    assert list(ds.audit(study, 0.5, 0.8)) == reported("by-hand")["audit"]
    assert len(study.history().priors[0].pool) == 33

    study.tell_all({id: problems["weight"](study.pool[id]) for id in study.pending})
    assert ds.audit(study, 0.5, 0.8).bound is not None
    assert len(study.ask(3)) == 3
    result = study.result()
    best = result.top["id"][0]
    assert (result.outcome(best)["profile"] == np.eye(2) * len(study.pool[best])).all()
    assert len(pd.read_csv(folder / "evaluations.csv")) == 35


KILLED = """
import os, sys, downselect as ds
from downselect.storage.database import Database

left, execute = int(sys.argv[2]), Database.execute
def dying(self, statement, values=()):
    global left
    if statement == "BEGIN IMMEDIATE":
        execute(self, "PRAGMA cache_size = 1")  # so that half-done work reaches the file
    committing = statement == "COMMIT" and self._connection.total_changes
    if (left := left - 1) == 0 or (left < 0 and committing):
        os.kill(os.getpid(), 9)
    return execute(self, statement, values)
Database.execute = dying
ds.Study.open(sys.argv[1])
"""


@pytest.mark.parametrize("statement", [12, 50, 90, -1])
def test_a_kill_in_the_middle_of_a_migration_loses_nothing(copy, statement):
    folder = copy("by-hand")
    assert subprocess.run([sys.executable, "-c", KILLED, folder, str(statement)]).returncode == -9
    assert format_of(folder) == 1
    assert_whole(folder)


def test_a_study_that_cannot_be_written_is_read_as_it_is(copy, monkeypatch):
    folder = copy("script")
    monkeypatch.setattr(os, "access", lambda *_: False)
    with pytest.raises(ds.StorageError, match="may not write"):
        assert_whole(folder).study.tell("t38", {"J": 1.0, "cost": 1})
    assert format_of(folder) == 1


def test_a_later_format_is_refused_by_name(copy):
    folder = copy("replayed")
    with closing(sqlite3.connect(folder / "study.sqlite")) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(ds.InputError, match="format 99, from a newer downselect"):
        ds.Study.open(folder)
