"""A study against a plain model of it, under any order of operations.

DOWNSELECT_EXAMPLES=300 gives the long version.
"""

import os
import shutil
import tempfile
from collections import Counter

import networkx as nx
import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule

import downselect as ds

GRAPHS = [nx.path_graph(size) for size in range(1, 13)]
PICK = st.integers(0, 99)
# On a disk, most of the time would go on waiting for commits to reach it.
IN_MEMORY = "/dev/shm" if os.access("/dev/shm", os.W_OK) else None


def truth(id):
    """What the simulator gives. None stands for a bad design, on which it raises."""
    return None if int(id) % 4 == 3 else float(id)


def judged(result):
    return result.evaluations[result.evaluations["status"] != "error"]


def values_given(result, by_controls):
    """The id and value of each attempt that worked."""
    columns = (result.attempts[name].tolist() for name in ("id", "value", "status", "origin"))
    return [
        (id, value)
        for id, value, status, origin in zip(*columns, strict=True)
        if status == "ok" and (origin == "control") == by_controls
    ]


class Simulator:
    """It is down for the calls whose numbers are in `down`."""

    def __init__(self):
        self.calls, self.down, self.gave = 0, range(0), []

    def __call__(self, graph):
        self.calls += 1
        if self.calls in self.down:
            raise RuntimeError("no licence")
        if truth(graph.graph["id"]) is None:
            raise RuntimeError("diverged")
        self.gave.append(graph.graph["id"])
        return truth(graph.graph["id"])


class StudyAgainstModel(RuleBasedStateMachine):
    """The model: `results` maps an id to its value, or to None for a bad design."""

    def __init__(self):
        super().__init__()
        self.path, self.simulator = tempfile.mkdtemp(dir=IN_MEMORY), Simulator()
        self.problem = ds.Problem(GRAPHS, self.simulator, "min", version="1")
        self.study = ds.Study(self.problem, top_k=3, strategy="random", path=self.path)
        self.ids = [str(row) for row in range(len(GRAPHS))]
        self.results, self.pending, self.asked_once, self.imported = {}, set(), set(), set()
        self.every_value = Counter()

    def teardown(self):
        shutil.rmtree(self.path)

    def keep(self, id, value):
        self.results[id] = value
        self.pending.discard(id)
        if value is not None:
            self.every_value[id, value] += 1

    @rule(count=st.integers(1, 4))
    def ask(self, count):
        ids = [graph.graph["id"] for graph in self.study.ask(count)]
        available = set(self.ids) - set(self.results) - self.pending
        assert set(ids) <= available and len(set(ids)) == len(ids) == min(count, len(available))
        self.pending |= set(ids)
        self.asked_once |= set(ids)

    @rule(pick=PICK, value=st.sampled_from([None, 0.5, -2.0]), correct=st.booleans())
    def tell(self, pick, value, correct):
        among = sorted(self.pending) if self.pending and pick % 2 else self.ids
        id = among[pick // 2 % len(among)]
        if id not in self.results:
            never_out = not any(r.holder for r in self.study.ledger.requests_of(int(id)))
            assert not (never_out and id in self.asked_once)
            self.study.tell(id, value, correct=correct)
            self.keep(id, value)
            self.imported |= {id} if never_out else set()
        elif correct or value == self.results[id]:
            self.study.tell(id, value, correct=correct)
            if value != self.results[id]:
                self.keep(id, value)
        else:
            with pytest.raises(ds.InputError, match="correct=True"):
                self.study.tell(id, value)

    @precondition(lambda self: self.pending)
    @rule(pick=PICK)
    def tell_a_refused_pair(self, pick):
        id = sorted(self.pending)[pick % len(self.pending)]
        with pytest.raises(ds.InputError):
            self.study.tell_all([(id, 1.0), (id, 2.0)])

    @precondition(lambda self: self.pending)
    @rule(pick=PICK)
    def release(self, pick):
        id = sorted(self.pending)[pick % len(self.pending)]
        self.study.release([id])
        self.pending.remove(id)

    @precondition(lambda self: self.results)
    @rule(pick=PICK)
    def redo(self, pick):
        id = sorted(self.results)[pick % len(self.results)]
        self.study.redo([id], "the mesh was wrong")
        del self.results[id]
        self.imported.discard(id)

    @rule()
    def add(self):
        self.ids += self.study.add([nx.star_graph(len(self.ids))])

    @rule(with_code=st.booleans())
    def reopen(self, with_code):
        self.study = (
            ds.Study(self.problem, path=self.path) if with_code else ds.Study.open(self.path)
        )

    @rule(more=st.integers(1, 5), after=st.integers(0, 4), calls=st.sampled_from([0, 1, 2, 7, 999]))
    def run_through_an_outage(self, more, after, calls):
        simulator, budget = self.simulator, self.study.spent + more
        first = simulator.calls + after + 1
        simulator.down, simulator.gave = range(first, first + calls), []
        try:
            result = ds.search(self.problem, budget=budget, batch=3, path=self.path, patience=0.03)
            left = set(self.ids) - set(result.evaluations["id"]) - self.pending
            assert result.spent == budget or not left
        except ds.Stopped as stop:
            result = stop.result
        assert result.spent <= budget

        counted = judged(result)["id"]
        new = [id for id in counted if id not in self.results]
        assert not set(new) & self.pending, "it took a graph that a person holds"
        for id in new:
            self.keep(id, truth(id))
        # Bad designs just before an outage are refunded with it, and run again later.
        for id in set(self.results) - set(counted):
            assert self.results.pop(id) is None and truth(id) is None
        controls = [id for id, _ in values_given(result, by_controls=True)]
        paid_for = Counter(simulator.gave) - Counter(controls)
        assert set(paid_for) <= set(new) and set(paid_for.values()) <= {1}
        assert set(simulator.gave) <= set(self.results), "a paid result was lost"

    @invariant()
    def they_agree(self):
        result = self.study.result(refresh=False)
        table = judged(result)
        values = [value if value == value else None for value in table["value"]]
        assert dict(zip(table["id"], values, strict=True)) == self.results
        assert len(table) == len(self.results) == len(result.history)
        assert set(result.pending) == self.pending
        assert result.spent == len(set(self.results) - self.imported)
        best = sorted(value for value in self.results.values() if value is not None)[:3]
        assert result.top["value"].tolist() == best

        assert Counter(values_given(result, by_controls=False)) == self.every_value
        assert "no licence" not in "".join(table["reason"])


@pytest.fixture(autouse=True)
def no_reports(monkeypatch):
    monkeypatch.setattr(ds.Result, "save", lambda self: None)
    monkeypatch.setattr(ds.Result, "save_tables", lambda self: None)


TestStudyAgainstModel = StudyAgainstModel.TestCase
TestStudyAgainstModel.settings = settings(
    max_examples=int(os.environ.get("DOWNSELECT_EXAMPLES", 25)),
    stateful_step_count=25,
    derandomize=True,
    deadline=None,
    database=None,
)
