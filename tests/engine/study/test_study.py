import enum
import shutil
import subprocess
import sys

import networkx as nx
import numpy as np
import pytest

import downselect as ds


@pytest.fixture
def problem(graphs, value):
    return ds.Problem(graphs(30), value, "min")


@pytest.fixture
def study(problem, tmp_path):
    return ds.Study(problem, top_k=5, strategy="random", path=tmp_path / "study")


def ids(graphs):
    return [graph.graph["id"] for graph in graphs]


@pytest.mark.parametrize(("goal", "reverse"), [("min", False), ("max", True)])
def test_tables_are_in_the_users_sign(graphs, value, goal, reverse):
    made = graphs(30)
    result = ds.search(
        ds.Problem(made, value, goal), top_k=5, budget=999, batch=500, strategy="random"
    )
    best = sorted(made, key=value, reverse=reverse)[:5]
    assert list(result.top["id"]) == ids(best)
    assert list(result.top["value"]) == list(map(value, best))
    assert len(result.evaluations) == 30 and result.shortlist.empty


def test_nothing_is_written_without_a_path(problem, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ds.search(problem, budget=5, strategy="random")
    assert not list(tmp_path.iterdir())


def test_whatever_an_evaluation_returns_is_stored(study):
    told = {"value": np.float32(2), "id": 3, "note": "ok", "parts": {"R": 1.5}, "field": np.eye(2)}
    study.tell("g1", told)
    result = ds.Study.open(study.path).result()
    outcome = result.outcome("g1")
    assert (outcome.pop("field") == told.pop("field")).all() and outcome == told
    assert result.top.loc[0, ["id", "id_", "note"]].tolist() == ["g1", 3, "ok"]


@pytest.mark.parametrize(
    "bad",
    [
        None,
        np.nan,
        np.inf,
        np.ma.masked,
        {"value": None},
        {"value": np.ma.masked_invalid([np.nan]).min()},
        {"value": 0, "status": "FAILED"},
        {"failed": "melted"},
        ds.Failed("no mesh in Tr\udce4ger.msh"),
        KeyError(1),
    ],
)
def test_a_bad_result_is_a_failure_with_a_reason(study, bad):
    assert study.tell(*ids(study.ask(1)), bad) == "failed"
    result = study.result()
    assert result.top.empty and result.evaluations.loc[0, "reason"] and study.spent == 1


@pytest.mark.parametrize(
    ("bad", "message"),
    [
        ({"J": 1}, "no metric 'value'"),
        ("3", "a number"),
        (False, "is False"),
        ({"value": 0, "converged": False}, "also converged"),
        ({"value": 0, "failed": 1}, "also failed"),
        ({"value": 0, "status": "diverged"}, "also status"),
    ],
)
def test_a_result_of_the_wrong_form_is_refused(study, bad, message):
    with pytest.raises(ds.InputError, match=message):
        study.tell("g0", bad)


def test_telling_twice_or_for_an_unknown_id(study):
    study.tell("g0", 1.0)
    study.tell("g0", 1.0)
    with pytest.raises(ds.InputError, match="correct=True"):
        study.tell("g0", 2.0)
    with pytest.raises(ds.InputError, match="'nobody'"):
        study.tell("nobody", 2.0)
    study.tell("g0", 3.0, correct=True)
    assert study.result().evaluations["value"].tolist() == [3.0]
    assert study.result().attempts[["value", "verdict"]].to_numpy().tolist() == [
        [1.0, "corrected"],
        [3.0, ""],
    ]


@pytest.mark.parametrize("last", [("nobody", 1.0), ("g2", "text"), ("g0", 5.0)])
def test_results_are_taken_whole_or_not_at_all(study, last):
    with pytest.raises(ds.InputError):
        study.tell_all([("g0", 1.0), ("g1", 2.0), last])
    assert study.result().evaluations.empty


def test_imports_and_retries_spend_nothing(study, problem):
    study.tell("g0", -9.0)
    (id,) = ids(study.ask(1))
    for _ in range(3):
        assert study.tell(id, ds.Retry("licence")) == "queued" and study.spent == 0
        assert ids(study.ask(1)) == [id]
    assert study.tell(id, ds.Retry("licence")) == "error"
    assert len(study.history()) == 1, "the machine's faults teach nothing"
    assert len(ds.search(problem, budget=4, path=study.path).evaluations) == 6


def test_naming_giving_back_and_adding(study):
    study.enqueue(["g7", "g3"])
    assert ids(study.ask(3))[:2] == ["g7", "g3"]
    assert study.release(["g3"]) == ["g3"] and "g3" not in study.pending
    assert study.add([nx.path_graph(3)]) == ["30"]
    with pytest.raises(ds.InputError, match="'g1' is repeated"):
        study.add([nx.Graph(id="g1")])
    rest = ids(ds.Study.open(study.path).ask(100))
    assert len(rest) == 29 and {"g3", "30"} <= set(rest) and study.ask(1) == []


def test_a_study_with_added_graphs_resumes_from_its_first_problem(study, problem):
    study.add([nx.path_graph(3)])
    assert len(ds.search(problem.but(evaluate=len), budget=99, path=study.path).evaluations) == 31


def test_a_changed_study_is_refused_and_untouched(study, problem, graphs):
    study.tell("g0", 1.0)
    altered = graphs(30)
    altered[4].nodes[0]["label"] = "z"
    for changed, more, message in [
        (problem.but(goal="max"), {}, "to minimise value and is now to maximise value"),
        (problem.but(options={"load": 3}), {}, "the option load was not set and is now 3"),
        (problem.but(limits={"value": (0, 1)}), {}, "must now be between 0 and 1"),
        (problem.but(graphs=altered), {}, "'g4' is changed"),
        (problem.but(graphs=graphs(29)), {}, "'g29' is missing"),
        (problem.but(graphs=graphs(31)), {}, "'g30' is new"),
        (problem, {"seed": 1}, "seed was 0"),
        (problem, {"strategy": "greedy"}, "strategy was 'random'"),
    ]:
        with pytest.raises(ds.InputError, match=message):
            ds.Study(changed, path=study.path, **more)
    reordered = ds.Study(problem.but(graphs=graphs(30)[::-1]), path=study.path)
    assert reordered.result().top["id"].tolist() == ["g0"]


def test_other_peoples_files_are_not_overwritten(problem, tmp_path):
    (tmp_path / "top.csv").write_text("mine")
    with pytest.raises(ds.InputError, match=r"top\.csv"):
        ds.Study(problem, path=tmp_path)


def test_a_folder_can_be_moved(study, tmp_path):
    study.tell("g2", 1.0)
    moved = ds.Study.open(shutil.move(study.path, tmp_path / "elsewhere"))
    assert moved.result().top["id"].tolist() == ["g2"] and len(moved.ask(3)) == 3


def test_two_processes_share_a_study(graphs, tmp_path):
    ds.Study(ds.Problem(graphs(300), goal="min"), strategy="random", path=tmp_path)
    script = """if True:
        import sys, downselect as ds
        study = ds.Study.open(sys.argv[1])
        print(flush=True), input()
        while graphs := study.ask(3):
            for graph in graphs:
                study.tell(graph.graph["id"], len(graph))
                print(graph.graph["id"])"""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    pair = [subprocess.Popen([sys.executable, "-c", script, tmp_path], **pipes) for _ in "ab"]
    for process in pair:
        process.stdout.readline()
    for process in pair:
        print(file=process.stdin, flush=True)
    first, second = (process.communicate(timeout=120)[0].split() for process in pair)
    assert [process.returncode for process in pair] == [0, 0]
    assert len(first + second) == len({*first, *second}) == ds.Study.open(tmp_path).spent == 300


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "goal is missing"),
        ({"goal": "lowest"}, '"min" or "max"'),
        ({"goal": "min", "limits": {"mass": (3, 1)}}, "mass"),
        ({"goal": "min", "known": ["mass"]}, "mass"),
        ({"goal": {"J": "min"}, "features": ["J"]}, "both a feature and a metric"),
    ],
)
def test_bad_problems_are_refused(arguments, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Problem([nx.Graph(J=1.0)], **arguments)


class Spy:
    def propose(self, key, state, pool, history, count):
        self.graph, self.history = pool.graph(0), history
        return ds.Proposal(history.free[:count])


def test_a_strategy_sees_only_what_is_declared_and_cannot_write():
    graph = nx.Graph(J=1.0, mass=2.0)
    graph.add_node(0, label="a", secret=1)
    features = {"graph": ["mass"], "node": ["label"]}
    ds.Study(ds.Problem([graph], goal={"J": "min"}), strategy=(spy := Spy())).ask(1)
    assert spy.graph.graph == {"id": "0"}
    ds.Study(ds.Problem([graph], goal={"J": "min"}, features=features), strategy=spy).ask(1)
    assert spy.graph.graph == {"id": "0", "mass": 2.0} and spy.graph.nodes[0] == {"label": "a"}
    with pytest.raises(ValueError, match="read-only"):
        spy.history.free[0] = 3


def test_a_strategy_that_repeats_itself_is_refused(problem):
    class Stuck:
        def propose(self, key, state, pool, history, count):
            return ds.Proposal(np.array([0]))

    with pytest.raises(ds.InputError, match="twice"):
        ds.Study(problem, strategy=Stuck()).ask(2)


@pytest.mark.parametrize("seed", range(4))
def test_layers_and_limits_agree_with_brute_force(seed):
    values = np.random.default_rng(seed).integers(0, 6, (60, 4))
    goal = {"a": "min", "b": "max", "c": "min"}
    pool = ds.Pool([nx.Graph()] * 60).with_values(**dict(zip("abcd", values.T, strict=True)))
    problem = ds.Problem.replay(pool, goal, limits={"d": (1, None), "a": (None, 4)})
    top = ds.search(problem, top_k=15, budget=60, strategy="random").top
    costs = {str(i): v[:3] * [1, -1, 1] for i, v in enumerate(values) if v[3] >= 1 and v[0] <= 4}
    expected, layer = {}, 0
    while len(expected) < 15:
        left = {id: cost for id, cost in costs.items() if id not in expected}
        layer += 1
        for id, cost in left.items():
            if not any((other <= cost).all() and (other < cost).any() for other in left.values()):
                expected[id] = layer
    assert dict(zip(top["id"], top["layer"], strict=True)) == expected
    assert top["layer"].is_monotonic_increasing


def test_a_mappings_keys_and_a_masked_array_come_back_as_they_were_meant(study):
    masked = np.ma.array([1.0, 2.0], mask=[False, True])
    study.tell("g0", {"value": 1, "flow": {(0, 1): 2.0, 1: 3.0, "1": 4.0}, "wave": masked})
    outcome = ds.Study.open(study.path).result().outcome("g0")
    assert outcome["flow"] == {(0, 1): 2.0, 1: 3.0, "1": 4.0}
    assert outcome["wave"][0] == 1 and np.isnan(outcome["wave"][1])


class Kind(enum.Enum):
    RESISTOR = 1


def resistors(size):
    graph = nx.path_graph(size)
    graph.graph["id"] = f"r{size}"
    nx.set_node_attributes(graph, Kind.RESISTOR, "kind")
    return graph


def count_resistors(graph):
    return sum(kind is Kind.RESISTOR for _, kind in graph.nodes(data="kind"))


def test_the_evaluator_gets_the_users_own_objects_or_none(tmp_path):
    def search(sizes, budget):
        problem = ds.Problem(map(resistors, sizes), count_resistors, "min")
        return ds.search(problem, budget=budget, top_k=2, strategy="random", path=tmp_path)

    search([2, 3, 4], 1).study.add([resistors(5)])
    with pytest.raises(ds.InputError, match="objects in 'kind'"):
        ds.Study.open(tmp_path).ask(1)
    with pytest.raises(ds.InputError, match="'r5' may have Python objects"):
        search([4, 3, 2], 4)
    table = search([5, 4, 3, 2], 4).evaluations
    assert dict(zip(table["id"], table["value"], strict=True)) == {f"r{n}": n for n in (2, 3, 4, 5)}


@pytest.mark.parametrize(
    ("name", "leak"), [("J", lambda J: 0.5), ("y", lambda J: J), ("gain", lambda J: -np.log(J))]
)
def test_a_replayed_goal_does_not_reach_the_model_through_nodes_or_edges(graphs, name, leak):
    made = graphs(20)
    for number, graph in enumerate(made):
        graph.graph["J"] = J = 1.0 + number * 7 % 20
        nx.set_node_attributes(graph, leak(J), name)
        nx.set_edge_attributes(graph, leak(J), name)
        nx.set_node_attributes(graph, len(graph), "size")
    ds.Study(ds.Problem.replay(made, {"J": "min"}).but(name="x"), strategy=(spy := Spy())).ask(1)
    assert set(spy.graph.nodes[0]) == {"label", "size"}
    assert not any(data for *_, data in spy.graph.edges(data=True))
