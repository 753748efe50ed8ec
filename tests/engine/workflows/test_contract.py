import dataclasses
import re
import threading

import numpy as np
import pytest

import downselect as ds
from downselect.models.graphconv import GraphConv
from downselect.strategies.plugins import make_strategy, registered
from downselect.workflows import contract

PROCESSES = ds.Committee([ds.GaussianProcess(), ds.GaussianProcess(most=8)])
# The paper's method is the same in all but the time that it trains for. Three strategies share
# their networks with `ucb`, so their rules are checked with a quicker model.
BUILT_IN = {name: name for name in registered("strategies")} | {
    **{
        name: dataclasses.replace(make_strategy(name), model=PROCESSES)
        for name in ("uncertainty", "committee", "thompson")
    },
    "paper": ds.Paper(model=GraphConv(3)),
    "Gaussian process": ds.GaussianProcess(),
    "classifier": ds.Classifier(),
    "blend": ds.Blend([ds.GaussianProcess(), ds.GaussianProcess(most=8)]),
    "committee of models": PROCESSES,
}


@pytest.mark.parametrize("name", BUILT_IN)
def test_a_built_in_passes(name):
    for check in ds.CONTRACT:
        check(BUILT_IN[name])


class Densest:
    """The manual's strategy, which takes no notice of its key."""

    def propose(self, key, state, pool, history, count):
        return ds.Proposal(history.free[(-pool.layout.edge_counts[history.free]).argsort()[:count]])


class Logging(Densest):
    """What it keeps on itself does not change its replies, and it cannot be copied."""

    def __init__(self):
        self.lock, self.calls = threading.Lock(), 0

    def propose(self, *arguments):
        self.calls += 1
        return super().propose(*arguments)._replace(diagnostics={"calls": self.calls})


class MeanBySize:
    def score(self, key, state, pool, history, rows):
        sizes = pool.layout.node_counts
        alike = sizes[rows, None] == sizes[history.rows]
        known = 1 + alike.sum(axis=1)
        return ds.Scores(alike @ history.target / known, known**-0.5, state={"n": len(history)})


class Size:
    """A rule of thumb, which takes no notice of the results."""

    def score(self, key, state, pool, history, rows):
        return ds.Scores(pool.layout.node_counts[rows] / 8)


@pytest.mark.parametrize("plug_in", [Densest, Logging, MeanBySize, Size])
def test_a_sound_plug_in_passes(plug_in):
    for check in ds.CONTRACT:
        check(plug_in())


class Spoilt:
    """A sound plug-in whose reply goes through `spoil`, which may name any of the arguments."""

    def __init__(self, spoil):
        self.spoil, self.memory = spoil, []

    def spoilt(self, reply, **arguments):
        arguments |= {"reply": reply, "memory": self.memory}
        code = self.spoil.__code__
        changes = self.spoil(*(arguments[name] for name in code.co_varnames[: code.co_argcount]))
        self.memory.append(len(arguments["history"]))
        return reply._replace(**changes or {})


class Strategy(Spoilt):
    def propose(self, key, state, pool, history, count):
        reply = ds.Proposal(history.free[:count], {"sums": np.zeros(2)})
        return self.spoilt(reply, state=state, pool=pool, history=history, count=count)


class Model(Spoilt):
    def score(self, key, state, pool, history, rows):
        reply = MeanBySize().score(key, state, pool, history, rows)
        return self.spoilt(reply, state=state, pool=pool, history=history, rows=rows)


class FitsOnce(MeanBySize):
    first = None

    def score(self, key, state, pool, history, rows):
        self.first = self.first or history
        return super().score(key, state, pool, self.first, rows)


class RemembersOnItsClass:
    most = 0

    def propose(self, key, state, pool, history, count):
        RemembersOnItsClass.most = max(RemembersOnItsClass.most, len(history))
        return ds.Proposal(history.free[RemembersOnItsClass.most :][:count])


class ReturnsRows:
    def propose(self, key, state, pool, history, count):
        return history.free[:count]


def outlook(**fields):
    return Strategy(lambda: {"outlook": ds.Outlook(**{"rows": np.arange(2), **fields})})


def unseeded(count):
    return np.random.default_rng().permutation(100)[:count]


def with_pending(history, count):
    return {"rows": np.append(history.pending, history.free)[:count]}


def scaled_by_the_range(reply, history):
    with np.errstate(invalid="ignore", divide="ignore"):
        return {"mean": reply.mean / np.ptp(history.target)}


def best_value(history):
    if len(history):
        history.values[history.ok].max()


BROKEN = {
    contract.is_repeatable: [
        ("one seed", Strategy(lambda count: {"rows": unseeded(count)})),
        ("one seed", Strategy(lambda: {"state": {"noise": unseeded(9)}})),
        ("one seed", Model(lambda reply: {"mean": reply.mean + unseeded(9).var()})),
    ],
    contract.remembers_only_its_state: [
        ("`self`", Strategy(lambda history, memory: {"rows": history.free[len(memory) :][:9]})),
        ("`self`", Model(lambda reply, memory: {"mean": reply.mean + sum(memory)})),
        ("`self`", FitsOnce()),
        ("in the state", RemembersOnItsClass()),
    ],
    contract.leaves_its_arguments_alone: [
        ("changed the state", Strategy(lambda state: state.update(seen=np.ones(1)))),
        ("changed the state", Strategy(lambda state: state and state["sums"].fill(1))),
        ("changed the state", Model(lambda state: state.clear())),
        ("changed the rows", Model(lambda rows: rows[::-1].sort())),
        ("changed the pool|read-only", Strategy(lambda pool: pool.layout.senders.fill(0))),
        ("read-only", Strategy(lambda history: history.free.sort())),
    ],
    contract.keeps_plain_arrays: [
        ("'tree' is not a plain", Strategy(lambda: {"state": {"tree": {"depth": 3}}})),
        ("'runs' is not a plain", Model(lambda: {"state": {"runs": [[1], [1, 2]]}})),
        ("must be text", Model(lambda: {"state": {0: np.ones(1)}})),
        ("must be a mapping", Strategy(lambda: {"state": None})),
    ],
    contract.points_at_the_right_graphs: [
        ("not in history.free", Strategy(lambda count: {"rows": np.arange(count)})),
        ("not in history.free", Strategy(with_pending)),
        ("twice", Strategy(lambda reply: {"rows": reply.rows.repeat(2)})),
        ("integers", Strategy(lambda reply: {"rows": reply.rows + 0.5})),
        ("no graph", Strategy(lambda: {"rows": []})),
        ("must return a ds.Proposal", ReturnsRows()),
        ("place in `rows`", Model(lambda reply, rows: {"mean": reply.mean[rows.argsort()]})),
        ("higher is always better", Model(lambda reply: {"mean": -reply.mean})),
    ],
    contract.gives_sound_numbers: [
        ("between 0 and 1", outlook(probability=np.array([7, 0.5]))),
        ("between 0 and 1", outlook(probability=np.array([np.nan, 0.5]))),
        ("one probability", outlook(probability=np.ones(3))),
        ("low <= estimate", outlook(recall=ds.Recall(0.5, 0.9, 0.1))),
        ("low <= estimate", outlook(recall=ds.Recall(50, 10, 90))),
        ("not in the pool", outlook(rows=np.array([0, 999]))),
        ("set 'good'", outlook(sets={"good": np.array([-1])})),
        ("ds.Outlook", Strategy(lambda history: {"outlook": history.free})),
        ("forecast 'mass'", Strategy(lambda history: {"forecasts": {"mass": history.free}})),
        ("forecast 'mass'", Model(lambda: {"forecasts": {"mass": np.ones(3)}})),
        ("mean has the shape", Model(lambda reply: {"mean": reply.mean[:, None]})),
        ("mean has the shape", Model(lambda pool: {"mean": np.zeros(len(pool))})),
        ("mean is not finite", Model(lambda reply: {"mean": reply.mean * np.nan})),
        ("samples has the shape", Model(lambda rows: {"samples": np.ones((len(rows), 4))})),
        ("spread is negative", Model(lambda reply: {"spread": -reply.spread})),
        ("spread is 0", Model(lambda reply: {"spread": 0 * reply.spread})),
    ],
    contract.survives_odd_results: [
        ("0 of them ok", Strategy(best_value)),
        ("with 1 results", Model(lambda history: history.target[1] and None)),
        ("not finite", Model(scaled_by_the_range)),
    ],
    contract.survives_the_end_of_the_pool: [
        ("and 1 free", Strategy(lambda history: {"rows": history.free[np.arange(12)]})),
        ("and 0 free", Strategy(lambda history: {"diagnostics": {"last": history.free.max()}})),
        ("mean has the shape", Model(lambda reply: {"mean": reply.mean.squeeze()})),
    ],
}


@pytest.mark.parametrize("check", ds.CONTRACT)
def test_a_check_catches_its_broken_plug_ins(check):
    for complaint, plug_in in BROKEN[check]:
        with pytest.raises(AssertionError) as caught:
            check(plug_in)
        assert re.search(complaint, str(caught.value))


@pytest.mark.parametrize("check", ds.CONTRACT)
def test_the_plug_ins_pass_until_they_are_spoilt(check):
    check(Strategy(lambda: None))
    check(Model(lambda: None))


@pytest.mark.parametrize("thing", [Densest, 3])
def test_what_is_no_plug_in_is_refused(thing):
    with pytest.raises(ds.InputError, match="propose"):
        ds.CONTRACT[0](thing)
