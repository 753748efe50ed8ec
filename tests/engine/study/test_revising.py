"""Changing a study's goal, limits or top k, with all that it has paid for."""

from collections import Counter

import pytest

import downselect as ds


def process():
    return ds.Likeliest(ds.GaussianProcess(["near", "subtrees"]))


@pytest.fixture
def problem(graphs, value):
    calls = Counter()

    def evaluate(graph):
        calls[graph.graph["id"]] += 1
        return {"J": value(graph), "size": len(graph)}

    made = ds.Problem(graphs(400), evaluate, {"J": "max"}, version="1")
    made.calls = calls
    return made


def test_a_change_is_refused_without_revise_and_kept_with_it(problem, value, tmp_path):
    settings = {"batch": 10, "strategy": process(), "path": tmp_path}
    ds.search(problem, budget=55, top_k=10, **settings)
    limited = problem.but(limits={"size": (None, 6)})
    with pytest.raises(ds.InputError, match=r"size had no limit and must.*revise=True"):
        ds.search(limited, budget=60, **settings)
    with pytest.raises(ds.InputError, match="seed was 0") as refusal:
        ds.search(limited, budget=60, seed=1, revise=True, **settings)
    assert "revise" not in str(refusal.value)
    assert ds.Study.open(tmp_path).problem.limits == {}

    small = sorted((g for g in problem.pool if len(g) <= 6), key=value)[-5:]
    best = {graph.graph["id"] for graph in small}

    def found(study):
        return best <= set(study.pool.ids[study.history().rows])

    result = ds.search(limited, budget=400, top_k=5, revise=True, until=found, **settings)
    assert set(result.top["id"]) == best and max(problem.calls.values()) == 1
    fresh = ds.search(limited, budget=400, top_k=5, until=found, **settings | {"path": None})
    assert result.spent - 55 < fresh.spent
    assert result.revisions["evaluations"].tolist() == [55]
    assert "top_k was 10 and is now 5" in result.revisions["changes"].item()
    with pytest.raises(ds.InputError, match="holds another study"):
        ds.search(problem, budget=60, **settings)


def test_graphs_that_lack_a_new_metric_are_named_with_the_cost_of_filling_it_in(graphs, tmp_path):
    def old(graph):
        return {"J": 1} | ({"mass": len(graph)} if graph.graph["id"] == "g0" else {})

    problem = ds.Problem(graphs(14), old, {"J": "max"}, cost=2.5, version="1")
    study = ds.search(problem, budget=30, strategy="random", path=tmp_path).study
    evaluated = set(study.result().evaluations["id"])
    revision = study.revise(goal={"mass": "min"})
    assert set(revision.lacking) == evaluated - {"g0"} and study.spent == 30
    assert revision.cost == 2.5 * len(revision.lacking)
    assert f"costs {revision.cost:g}" in study.result().facts()["Lacking"]

    new = problem.but(goal={"mass": "min"}, evaluate=lambda graph: {"J": 1, "mass": len(graph)})
    assert set(ds.search(new, budget=100, path=tmp_path).top["id"]).isdisjoint(revision.lacking)
    assert study.fill_in() == revision.lacking
    assert len(ds.search(new, budget=100, path=tmp_path).top) == 14
    assert study.revise(goal="max").changes and study.revise(goal="max").changes == []
    study.revise(goal={"J": "max"})
    assert len(study.result().top) == 14


def test_results_are_judged_anew_and_other_handles_notice(graphs, tmp_path):
    study = ds.Study(ds.Problem(graphs(9), goal={"a": "max"}), strategy="random", path=tmp_path)
    study.tell_all({"g0": {"a": 1, "b": float("nan")}, "g1": {"a": float("nan"), "b": 2}})
    other = ds.Study.open(tmp_path)
    with pytest.raises(ds.InputError, match="Did you mean 'b'"):
        other.revise(goal={"B": "min"})
    other.revise(goal={"b": "min"})
    table = other.result().evaluations
    assert table["status"].tolist() == ["failed", "ok"] and table["fault"].iloc[1] == ""
    with pytest.raises(ds.InputError, match="revised since it was opened"):
        study.ask(1)
    with pytest.raises(ds.InputError, match="revised since it was opened"):
        study.revise(top_k=3)  # which would bring its old goal back


def test_a_tolerance_may_change_at_any_time_and_needs_units(graphs, tmp_path):
    problem = ds.Problem(graphs(9), goal={"a": "max"})
    ds.Study(problem, path=tmp_path, tolerance=0.5)
    assert ds.Study.open(tmp_path).history().tolerance == {"a": 0.5}
    assert ds.Study(problem, path=tmp_path, tolerance=0).history().tolerance == {}
    with pytest.raises(ds.InputError, match="each goal a tolerance"):
        ds.Study(problem.but(goal={"a": "max", "b": "min"}), tolerance=0.5)
    with pytest.raises(ds.InputError, match="0 or more"):
        ds.Study(problem, tolerance=-1)


def test_a_result_that_is_completed_by_hand_is_not_blamed_on_the_machine(graphs):
    study = ds.Study(ds.Problem(graphs(3), goal={"a": "max"}), strategy="random")
    study.tell("g0", {"a": 1})
    study.revise(goal={"b": "max"})
    study.tell("g0", {"a": 1, "b": 2})
    assert study.result().attempts["verdict"].tolist() == ["redone", ""]


def test_changes_are_told_in_sentences(graphs):
    study = ds.Study(ds.Problem(graphs(3), goal={"a": "max"}, limits={"b": (None, 3)}))
    assert str(study.revise(goal={"a": "min", "c": "max"}, limits={"d": (1, 2.5)}, noisy=True)) == (
        "Revised: the goal was to maximise a and is now to minimise a and maximise c; "
        "b had to be at most 3 and now has no limit; "
        "d had no limit and must now be between 1 and 2.5; "
        "the evaluator was exact and is now noisy."
    )
