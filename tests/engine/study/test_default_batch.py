import networkx as nx
import numpy as np
import pytest

import downselect as ds


@pytest.fixture(scope="module")
def problem():
    pool = ds.Pool([nx.path_graph(2)] * 3000).with_values(J=np.arange(3000.0))
    return ds.Problem.replay(pool, {"J": "min"})


def test_it_grows_with_the_results_and_not_with_what_is_pending(problem):
    study = ds.Study(problem, strategy="random")
    first = len(study.ask())
    pending = study.ask(400)
    assert len(study.ask()) == first
    study.tell_all((graph.graph["id"], graph.graph["J"]) for graph in pending)
    assert first < len(study.ask()) < 100


def test_a_search_that_is_stopped_within_batches_has_the_same_ones(problem, tmp_path):
    unbroken = ds.search(problem, budget=190, strategy="random")
    sizes = unbroken.rounds["proposed"]
    assert sizes.is_monotonic_increasing and sizes.iloc[-1] > sizes.iloc[0]
    for budget in (155, 156, 190):
        resumed = ds.search(problem, budget=budget, strategy="random", path=tmp_path)
    assert resumed.rounds["proposed"].equals(sizes)
    assert resumed.evaluations["id"].equals(unbroken.evaluations["id"])
