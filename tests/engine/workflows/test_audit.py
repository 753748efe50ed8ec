import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.workflows import auditing
from downselect.workflows.auditing import most_missed, sample_size


def test_the_quoted_sizes():
    assert sample_size(43_249 - 2_500, 100, 0.9, 0.95) == 9_714
    assert sample_size(43_249 - 2_500, 2_162, 0.9, 0.95) == 558


@pytest.mark.parametrize("better", [0, 3, 11, 60])
def test_the_bound_holds_at_its_confidence_and_is_tight(better):
    hits = np.random.default_rng(better).hypergeometric(better, 500 - better, 120, 20_000)
    bounds = {count: most_missed(500, 120, count, 0.9) for count in set(hits)}
    assert np.mean([better - count <= bounds[count] for count in hits]) >= 0.895
    assert most_missed(500, 120, 0, 0.9) == 8  # 0.76 ** 9 < 0.1 < 0.76 ** 8


class Misled:
    """Evaluates all but the very best, in order of merit."""

    def propose(self, key, state, pool, history, count):
        return ds.Proposal(history.free[history.free >= 6][:count])


def test_the_bound_holds_under_a_misleading_model():
    problem = ds.Problem.replay(
        ds.Pool([nx.Graph()] * 90).with_values(a=np.arange(90.0)), {"a": "min"}
    )
    truth, held = Truth.of(problem, 20), []
    for seed in range(40):
        result = ds.search(problem, top_k=20, budget=25, batch=25, seed=seed, strategy=Misled())
        quote = ds.audit(result, 0.8, 0.9)
        assert quote.bound is None and result.study.spent == 25
        done = ds.audit(result, 0.8, 0.9, spend=True)
        assert result.study.spent == 25 + quote.cost and ds.audit(result, 0.8, 0.9) == done
        held.append(truth.recall(result.study.history().rows)[-1] >= done.bound - 1e-9)
    assert np.mean(held) >= 0.85


def test_an_audit_by_hand(graphs, value):
    made = {graph.graph["id"]: graph for graph in graphs(40)}
    study = ds.Study(ds.Problem(made.values(), goal="min"), top_k=5, strategy="random")
    with pytest.raises(ds.InputError, match="Search further"):
        ds.audit(study)
    study.tell_all({id: value(made[id]) for id in sorted(made, key=lambda id: value(made[id]))[:8]})
    quote = ds.audit(study, spend=True)
    study.tell_all({graph.graph["id"]: value(graph) for graph in study.ask(quote.left)})
    assert ds.audit(study).bound >= 0.9


def test_an_audit_that_waits_for_a_person_returns_though_a_cheap_run_is_queued(graphs, monkeypatch):
    problem = ds.Problem(graphs(20), len, "min", cheaper={"rough": ds.Fidelity(len, 0.1)})
    study = ds.Study(problem, top_k=1, strategy="random")
    study.tell("g0", 1.0)
    study.enqueue(study.pool.ids)
    study.ask(19)
    study.tell("g0", 1.0, fidelity="rough")
    study.redo(["g0"])
    study.tell("g0", 1.0, fidelity="full")
    runs = iter([auditing.run] * 5)  # so that an endless loop fails, and does not hang
    monkeypatch.setattr(auditing, "run", lambda *arguments: next(runs)(*arguments))
    assert ds.audit(study, spend=True).left
