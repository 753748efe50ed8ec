"""Results in files land on their own graph and attempt, once."""

import csv
import json
import os
import time
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.execution.by_hand.handouts import hand_out, write_handout
from downselect.execution.by_hand.slips import far_out
from downselect.execution.by_hand.told import tell_files

IDS = ["007", "b", "c", "=1+1", "1.1", "1.10", "pad ", "1E5", "100000"]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return new_study()


def new_study():
    return ds.Study(
        ds.Problem([nx.Graph(id=id) for id in IDS], goal={"J": "min"}), strategy="random"
    )


def tell(study, table=None, name="r.csv", correct=False):
    if table is not None:
        Path(name).write_bytes(table.encode())
        os.utime(name, (now := time.time(), now))
    return tell_files(study, [Path(name)], correct)


def values(study):
    table = study.result().evaluations
    return dict(zip(table["id"], table["J"].astype(object).fillna("failed"), strict=True))


def job(study, id):
    table = Path(f"asked-{len(list(Path().glob('asked-*')))}.csv")
    write_handout(study, hand_out(study, None, [id]), table, Path("jobs"))
    return Path(next(csv.DictReader(table.read_text().splitlines()))["job"], "result.json")


def test_results_as_spreadsheets_save_them(study, saved):
    tell(study, saved("id,J\n007,0.25\nb,-1.125\nc,\n'=1+1,failed\npad ,2\n"))
    assert values(study) == {"007": 0.25, "b": -1.125, "=1+1": "failed", "pad ": 2}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("id;J\nb;1,234\n", "line 2.*decimals or for thousands"),
        ("id;J\nb;1.234\nc;0,5\n", "line 2.*decimals or for thousands"),
        ("id,J\nb,1,5\n", "line 2 has more cells"),
        ("id,J\nb,1\n7,2\n", "line 3.*change the id '007'"),
        ("id,J\nb,#DIV/0!\n", "line 2: J is '#DIV/0!'"),
        ("id,K\nb,1\n", "no header row has the columns id, J"),
        ("id,J,converged\nb,1,FALSE\n", "also converged"),
        ("id,J,status\nb,0,pending\n", "status is pending"),
        ("id,J,J\nb,1,2\n", "twice"),
        ("id,J\nb,1\nb,2\n", "another result"),
    ],
)
def test_doubtful_results_are_refused(study, table, message):
    with pytest.raises(ds.InputError, match=message):
        tell(study, table)
    assert values(study) == {}


@pytest.mark.parametrize(
    ("asked", "table"),
    [
        (["1.10"], "1.1,5"),
        (["1E5"], "100000,5"),
        (["1.1", "1.10"], "1.1,\n1.1,5"),
        (["1.1", "1.10"], "1.1,5"),
    ],
)
def test_an_id_that_a_spreadsheet_changed_lands_nowhere_else(study, asked, table):
    hand_out(study, None, asked)
    with pytest.raises(ds.InputError, match=f"may be '{asked[-1]}'"):
        tell(study, f"id,J\n{table}\n")


def test_like_ids_can_still_be_told(study):
    hand_out(study, None, ["1.1", "1.10", "1E5"])
    tell(study, "id,J\n1.1,5\n1.10,\n'100000,6\n")
    assert values(study) == {"1.1": 5, "100000": 6}


def test_our_own_table_can_be_told_to_another_study(study):
    study.tell_all({"b": {"J": 1.5, "cost": 7}, "c": ds.Failed("melted")})
    study.result().save_tables("out")
    tell(other := new_study(), name="out/evaluations.csv")
    assert other.result().outcome("b") == {"J": 1.5, "cost": 7} and values(other) == values(study)


@pytest.mark.parametrize("word", ["retry", "failed", "1.5"])
def test_an_old_table_does_not_answer_a_later_attempt(study, word):
    hand_out(study, None, ["b", "c"])
    tell(study, f"id,J\nb,{word}\nc,\n")
    if word != "retry":
        study.redo(["b"])
    assert tell(study).repeated == 1
    assert [trial.id for trial in hand_out(study, 1, [])] == ["b"]
    assert tell(study).doubtful == ["b"]
    tell(study, f"id,J\nb,{word}\nc,4\n")  # filled in further
    assert study.pending == ["b"] and values(study) == {"c": 4}
    tell(study, f"id,J\nb,{word}\n")  # the new attempt's own table
    assert study.pending == []


def test_an_old_table_does_not_undo_a_correction(study):
    tell(study, "id,J\nb,1\n")
    tell(study, "id,J\nb,2\n", "mended.csv", correct=True)
    assert tell(study).repeated == 1 and values(study) == {"b": 2}


@pytest.mark.parametrize("first", ['{"failed": "licence"}', '{"retry": "busy"}', "0.5"])
def test_an_old_job_does_not_answer_a_later_attempt(study, first):
    job(study, "b").write_text(first)
    tell(study, name="jobs")
    if "retry" not in first:
        study.redo(["b"])
    second = job(study, "b")
    assert json.loads(second.with_name("job.json").read_text())["attempt"] == 2
    tell(study, name="jobs")
    assert study.pending == ["b"]
    second.write_text("1.5")
    for _ in range(2):
        tell(study, name="jobs", correct=True)
    assert values(study) == {"b": 1.5} and len(study.result().attempts) == 2


def test_a_job_that_was_called_off_is_kept_but_does_not_count(study):
    old = job(study, "b")
    study.redo(["b"], "wrong load")
    old.write_text("9")
    assert tell(study, name="jobs").late == 1 and values(study) == {}
    job(study, "b").write_text("1")
    tell(study, name="jobs")
    assert values(study) == {"b": 1} and study.result().attempts["J"].tolist() == [9, 1]


def test_a_late_job_answers_its_graph_but_a_late_failure_does_not(study):
    slow, cancelled = job(study, "b"), job(study, "c")
    study.release()
    again = job(study, "b")
    job(study, "c")
    slow.write_text("1")
    cancelled.write_text('{"failed": "cancelled"}')
    tell(study, name="jobs")
    again.write_text("1.001")
    tell(study, name="jobs")
    assert values(study) == {"b": 1} and study.pending == ["c"] and study.spent == 1
    assert len(study.result().attempts) == 3


def test_another_studys_job_is_refused(study):
    job(new_study(), "b").write_text("1")
    with pytest.raises(ds.InputError, match="another study"):
        tell(study, name="jobs")


def test_a_job_without_a_label_is_told_by_its_graph(study):
    (result := job(study, "b")).with_name("job.json").unlink()
    result.write_text("2")
    job(study, "c").touch()  # still being written
    tell(study, name="jobs")
    assert values(study) == {"b": 2}


def test_an_old_table_brings_nothing_back_after_a_change_of_version(study):
    hand_out(study, None, ["b", "c"])
    tell(study, "id,J\nb,1000\nc,\n")
    study.redo(["b", "c"], "other units")
    summary = tell(study, "id,J\nb,1000\nc,2000\n")
    assert (summary.repeated, summary.late, values(study)) == (1, 1, {})


def test_a_value_that_a_spreadsheet_rounded_is_the_one_told_before(study):
    tell(study, "id,J\nb,0.12345678901234567\n")
    tell(study, "id,J\nb,0.123456789\nc,2\n")
    assert values(study) == {"b": 0.12345678901234567, "c": 2}


@pytest.mark.parametrize("cell", ["[0,5, 1,25]", '"[0,5; 1,25]"'])
def test_a_list_with_decimal_commas_is_not_read_as_twice_as_many_numbers(study, cell):
    with pytest.raises(ds.InputError, match="decimal marks"):
        tell(study, f"id;J;curve\nb;1,5;{cell}\n")
    tell(study, "id;J;curve\nb;1,5;[[0,5], [1,25]]\n")
    assert study.result(refresh=False).outcome("b")["curve"] == [[0, 5], [1, 25]]


def test_correcting_one_line_does_not_bring_back_a_withdrawn_one(study):
    hand_out(study, None, ["b", "c"])
    tell(study, "id,J\nb,1\nc,2\n")
    study.redo(["b"])
    hand_out(study, 1, [])
    Path("fixed.csv").write_text("id,J\nb,1\nc,3\n")
    tell_files(study, [Path("fixed.csv")], correct=True)
    assert study.pending == ["b"] and study.result(refresh=False).top["J"].tolist() == [3]


def test_a_graph_that_is_asked_for_by_name_comes_before_all_that_is_queued(graphs):
    study = ds.Study(ds.Problem(graphs(9), goal="min"), strategy="random")
    study.enqueue(["g1", "g2"])
    assert [trial.id for trial in hand_out(study, None, ["g7"])] == ["g7"]
    assert [trial.id for trial in hand_out(study, 2, ["g2"])] == ["g2", "g1"]


def test_every_mistake_is_named_at_once(study):
    Path("first.csv").write_text("id,J\nB,x\nc,1\nc,2\n")
    Path("second.csv").write_text("id,J\nb,1,5\nc,2,5\n")
    for id in ("b", "007"):
        job(study, id).write_text('{"K": 1}')
    with pytest.raises(ds.InputError) as refusal:
        tell_files(study, map(Path, ["first.csv", "second.csv", "jobs"]), correct=False)
    expected = ["J is 'x'", "Did you mean 'b'?", "line 2 has more", "line 3 has more"]
    expected += ["no metric 'J'", "no metric 'J'", "another result", "Nothing was recorded"]
    for line, words in zip(str(refusal.value).splitlines(), expected, strict=True):
        assert words in line
    with pytest.raises(ds.InputError, match=r"line 11: .*\n\.\.\. and 15 more"):
        tell(study, "id,J\n" + "b,x\n" * 25)
    assert values(study) == {}


def test_a_half_filled_row_may_be_left_empty_for_later(study):
    hand_out(study, None, ["b", "c"])
    study.revise(limits={"mass": (0, 9)})
    with pytest.raises(ds.InputError, match=r"mass is empty.*wholly empty.*later"):
        tell(study, "id,J,mass\nb,1,\nc,2,3\n")
    tell(study, "id,J,mass\nb,,\nc,2,3\n")
    assert study.pending == ["b"]


def test_a_correction_says_what_changed(study):
    tell(study, "id,J,note\nb,1,\nc,2,\n007,failed,\npad ,4,old\n")
    told = tell(study, "id,J,note\nb,1,\nc,2.5,\n007,3,\npad ,4,new\n=1+1,5,\n", correct=True)
    assert (told.recorded, told.repeated) == ({"ok": 1}, 1)
    assert told.corrected == [
        "Graph 'c': J was 2 and is now 2.5.",
        "Graph '007': the status was failed and is now ok; J was empty and is now 3.",
        "Graph 'pad ': its texts or fields have changed.",
    ]


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize(
    ("usual", "slipped"),
    [
        (np.linspace(1300, 3000, 18), [151537, 250787]),
        (np.linspace(1300, 3000, 18), [1.515, 19490]),
        (np.linspace(-1, 5, 18), [312]),
        (np.full(9, 5.0), [50]),
        (np.geomspace(1e-4, 700, 20), []),
        (np.zeros(9), []),
    ],
)
def test_only_slips_are_far_out(usual, slipped, sign):
    every = np.array([*slipped, *usual])
    assert every[far_out(sign * every)].tolist() == slipped


def test_values_that_span_orders_of_magnitude_are_rarely_far_out():
    tables = np.random.default_rng(0).lognormal(0, 4, (500, 20))
    assert sum(far_out(table).any() for table in tables) < 10
