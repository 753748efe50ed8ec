import json
import sys

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.evaluation import Holder
from downselect.execution.by_hand.told import tell_files
from downselect.execution.jobs import Label

SIMULATOR = """
import json, sys
graph = json.load(open(sys.argv[1]))
print("starting")
size = len(graph["nodes"])
if size == 5:
    sys.exit("singular matrix")
elif size == 6:
    json.dump({"value": 6, "id seen": graph["id"]}, open("result.json", "w"))
elif size == 7:
    print(json.dumps({"value": 7}, indent=1))
else:
    print(size)
"""


def search(graphs, command, **more):
    problem = ds.Problem(graphs, ds.Command(command), "min")
    return ds.search(problem, **{"budget": len(graphs), "strategy": "random", **more})


def test_a_command_gets_a_folder_and_no_shell(graphs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my sim.py").write_text(SIMULATOR)
    (tmp_path / "graph.json").write_text("left from a trial by hand")
    made = graphs(14)
    made[1].graph["id"] = "../../$(touch here); x"
    result = search(made, [sys.executable, "my sim.py", "./graph.json"], path="study")
    table = result.evaluations.set_index("id")
    for graph in made:
        row = table.loc[graph.graph["id"]]
        assert "singular matrix" in row["reason"] if len(graph) == 5 else row["value"] == len(graph)
    assert {len(graph) for graph in made} == {5, 6, 7, 8} and not list(tmp_path.rglob("here"))

    jobs = list(tmp_path.glob("study/jobs/*"))
    assert len(jobs) == len(result.attempts)
    assert all((job / "stdout.log").read_text().startswith("starting") for job in jobs)
    labels = [json.loads((job / "job.json").read_text()) for job in jobs]
    assert {label["graph"] for label in labels if label["attempt"] == 1} == set(table.index)
    assert len({label["study"] for label in labels}) == 1


def test_graph_json_is_strict_json(tmp_path):
    graph = nx.Graph(id="a", note='say "NaN"')
    graph.add_edge(0, 1, gap=np.nan, limits=[-np.inf, np.inf], by={(0, 1): np.array([np.nan])})
    ds.Command(["sh", "-c", "echo 1"], tmp_path)(graph)
    text = next(tmp_path.glob("*/graph.json")).read_text()
    read = json.loads(text, parse_constant=lambda word: pytest.fail(word))
    assert read["graph"] == {"note": 'say "NaN"'}
    assert read["edges"] == [
        {
            "source": 0,
            "target": 1,
            "gap": None,
            "limits": [-np.inf, np.inf],
            "by": {"(0, 1)": [None]},
        }
    ]


def result_of(script):
    """What a study makes of a program's output: a value, "failed", "retry" or a refusal."""
    study = ds.Study(ds.Problem([nx.Graph()], goal={"J": "min"}), strategy="random")
    (graph,) = study.ask(1)
    try:
        result = ds.Command(["sh", "-c", script])(graph, ["J"])
    except Exception as error:
        result = error
    status = study.tell("0", result)
    return study.result().outcome("0")["J"] if status == "ok" else status


@pytest.mark.parametrize(
    ("script", "meaning"),
    [
        ("echo 1.5D+02", 150),
        ("printf '1\\n2\\n 0.5 \\r\\n\\n'", 0.5),
        ("""echo '{"step": 1}'; echo 2""", 2),
        ("""echo '{"J": 1}'; echo '{"J": 2, "status": "converged", "failed": 0}'""", 2),
        ("printf '\\377\\3761\\0.\\0005\\0' > result.json", 1.5),
        ("printf '\\357\\273\\2777' > result.json; echo 3", 7),
        ("""echo '{"status": "failed", "J": 0}'""", "failed"),
        ("""echo '{"failed": 1}' > result.json""", "failed"),
        ("""echo '{"J": NaN}'""", "failed"),
        ("echo null", "failed"),
        ("echo did not converge", "failed"),
        ("""echo '{"retry": "no licence", "J": 0}'""", "queued"),
        ("""echo '{"J": 2, "failed": "no", "converged": "true", "error": "none"}'""", 2),
        ("""echo '{"retry": "busy"}'; exit 1""", "queued"),
        ("echo No licence >&2; echo Run aborted. >&2; exit 1", "queued"),
        ("exit 75", "queued"),
        ("kill -9 $$", "queued"),
        ("exit 143", "queued"),
    ],
)
def test_a_result_means_what_the_program_meant(script, meaning):
    assert result_of(script) == meaning


@pytest.mark.parametrize(
    ("script", "cause"),
    [
        ("echo false > result.json", "is False"),
        ("""echo '{"J": 1, "converged": 0}'""", "also converged"),
        ("""echo '{"J": 1, "converged": "FALSE"}'""", "also converged"),
        ("""printf '{"J": 1.5, "steps": [3,\\n4'""", "JSON result and then '4'"),
        ("""echo '{"J": 1.5, "retry": 1}'""", "also retry"),
        ("""echo '{"J": 1.5, "passed": 97, "failed": 3}'""", "also failed"),
        ("""echo '{"J": 0, "success": false}'""", "also success"),
        ("""echo '{"J": 0, "error": "no mesh"}'""", "also error"),
        ("""echo '{"J": 1, "J": 2}'""", "twice"),
        ("""echo '{"J": "1.5"}'""", "no number"),
        ("""echo '{"J": 1.5}'; echo 0""", "JSON result and then '0'"),
        ("echo 1.5; echo done", "'done'"),
        ("echo 1,5", "'1,5'"),
        ("echo J = 1.5", "'J = 1.5'"),
        ("echo 1_0", "'1_0'"),
    ],
)
def test_what_is_ambiguous_is_refused_by_its_cause(script, cause):
    with pytest.raises(ds.InputError, match=cause):
        result_of(script)


@pytest.mark.parametrize("first", ["echo 1,5", "echo The drag came to 1.5"])
def test_a_run_stops_at_the_first_result_that_it_would_have_to_guess(graphs, tmp_path, first):
    with pytest.raises(ds.Stopped, match=r"1[,.]5") as stop:
        search(graphs(9), ["sh", "-c", first], path=tmp_path)
    assert len(stop.value.result.attempts) == 1 and stop.value.result.spent == 0
    result = search(graphs(9), ["sh", "-c", "echo 1.5"], path=tmp_path)
    assert result.evaluations["value"].tolist() == [1.5] * 9


def test_a_result_whose_study_was_moved_under_it_is_saved(graphs, tmp_path):
    script = f"echo >> {tmp_path}/calls; mv {tmp_path}/here {tmp_path}/there; echo 7 > result.json"
    with pytest.raises(ds.StorageError, match="saved in"):
        search(graphs(1), ["sh", "-c", script], path=tmp_path / "here")
    assert search(graphs(1), ["sh", "-c", script], path=tmp_path / "there").top["value"][0] == 7
    assert (tmp_path / "calls").read_text() == "\n"


def test_jobs_may_not_share_an_output_that_a_trial_by_hand_left(graphs, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "out.dat").write_text("9\n")
    command = ["sh", "-c", 'echo 1 > "$0"; sleep 0.1; cat "$0"', "out.dat"]
    with pytest.raises(ds.Stopped, match=r"out\.dat.*share it"):
        search(graphs(9), command, workers=2)
    (tmp_path / "out.dat").unlink()
    assert search(graphs(4), command, workers=2).spent == 4


def test_a_job_that_a_killed_run_never_stored_can_be_told(graphs, tmp_path):
    command = ds.Command(["sh", "-c", "echo 6 > result.json"], tmp_path / "s" / "jobs")
    study = ds.Study(ds.Problem(graphs(3), command, "min"), strategy="random", path=tmp_path / "s")
    study.enqueue(["g1"])
    # What a run does before it stores a result.
    [request] = study.ledger.hand_out(study.trials(ds.Status.QUEUED), Holder.RUNNER)
    command(study.pool["g1"], label=Label.of(study.settings["id"], "g1", 1, request.task))

    tell_files(study, [command.folder], correct=False)
    result = ds.search(study.problem, budget=2, path=study.path)
    assert result.evaluations["id"][0] == "g1" and result.spent == 2
    assert len(list(command.folder.iterdir())) == 2
