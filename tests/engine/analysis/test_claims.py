"""What a study claims is about the study as it stands today."""

import networkx as nx
import numpy as np
import pytest

import downselect as ds

QUICK = ds.Likeliest(ds.GaussianProcess(["subtrees"]))


def paths(first, last):
    return [nx.path_graph(size) for size in range(first, last)]


@pytest.mark.parametrize(
    "change",
    [
        lambda study: study.add(paths(10, 40)),
        lambda study: study.tell("5", -1.0, correct=True),
        lambda study: study.redo(["5"]),
    ],
    ids=["add", "correct", "redo"],
)
def test_a_recall_estimate_does_not_outlive_what_it_rested_on(change):
    study = ds.search(ds.Problem(paths(2, 8), len, "max"), budget=6, top_k=3, strategy=QUICK).study
    assert study.recall == (1, 1, 1)
    change(study)
    result = study.result(refresh=False)
    assert study.recall is None and result.recall is None
    assert "out of date" in result.facts()["Recall"] and study.result().recall is not None


def test_until_recall_goes_on_after_graphs_are_added(tmp_path):
    more = {"top_k": 3, "strategy": QUICK, "path": tmp_path}
    problem = ds.Problem(paths(2, 8), len, "max")
    ds.search(problem, budget=6, **more).study.add(paths(10, 40))
    assert ds.search(problem, budget=9, until_recall=0.9, **more).spent == 9


def test_graphs_that_the_machine_could_not_evaluate_are_not_counted_as_found():
    def evaluate(graph):
        if len(graph) > 9:
            raise ds.Retry("too large for this licence")
        return len(graph)

    problem = ds.Problem(paths(2, 12), evaluate, "max")
    result = ds.search(problem, budget=10, top_k=4, strategy=QUICK, seed=1)
    assert result.recall.low <= 0.5
    assert ds.audit(result, 1.0, spend=True).bound <= 0.5


def test_an_outage_cannot_meet_until_recall(graphs, value):
    calls = []

    def evaluate(graph):
        calls.append(None)
        if len(calls) > 30:
            raise ConnectionError("licence server down")
        return value(graph)

    problem = ds.Problem(graphs(400), evaluate, "max")
    with pytest.raises(ds.Stopped) as stop:
        ds.search(problem, budget=300, top_k=20, until_recall=0.9, strategy=QUICK, patience=0.1)
    assert len(stop.value.result.history) == 30


@pytest.mark.parametrize("change", ["add", "correct"])
def test_an_audit_does_not_outlive_what_it_rested_on(change):
    problem = ds.Problem(paths(2, 30), len, "max")
    study = ds.search(problem, budget=12, top_k=4, strategy="random").study
    best = study.result().top["id"][0]
    assert ds.audit(study, 0.5, 0.8, spend=True).bound is not None
    assert ds.audit(study, 0.5, 0.8).bound is not None
    study.add(paths(40, 60)) if change == "add" else study.tell(best, 0.0, correct=True)
    assert ds.audit(study, 0.5, 0.8).bound is None


def test_an_audit_through_an_outage_counts_only_what_was_evaluated():
    calls = []

    def evaluate(graph):
        calls.append(None)
        if 14 <= len(calls) < 24:
            raise RuntimeError("no licence")
        return len(graph)

    def audit(evaluate):
        problem = ds.Problem(paths(2, 60), evaluate, "max")
        result = ds.search(problem, budget=12, top_k=4, strategy="random")
        return ds.audit(result, 0.75, 0.8, spend=True), result.study.spent

    assert audit(evaluate) == audit(len) and len(calls) > 24


def test_when_nothing_meets_the_limits_the_nearest_misses_are_shown(cli, tmp_path):
    mass = np.array([9.0, 2, 7, 3, 8, 4])
    ds.Pool(paths(2, 8)).with_values(J=-mass, mass=mass).write(tmp_path / "p.jsonl")
    words = "--minimize J --limit mass<=1 --budget 6 --top-k 2 --strategy random --out s"
    said = cli("run", "p.jsonl", *words.split()).stdout
    assert "all 6 results break a limit" in said and "nearest misses" in said
    misses = ds.Study.open(tmp_path / "s").result().near_misses
    assert misses[["mass", "breaks"]].to_numpy().tolist() == [[2, "mass <= 1"], [3, "mass <= 1"]]
    assert "Nearest misses" in (tmp_path / "s/report.html").read_text()
