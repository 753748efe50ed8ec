"""Checks that any strategy should pass. Run them on yours:

    @pytest.mark.parametrize("check", ds.CONTRACT)
    def test_my_strategy(check):
        check(MyStrategy())

Each takes a strategy or its name, runs small searches, and raises AssertionError if it is broken.
"""

import tempfile
from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np

from downselect.base.errors import Failed
from downselect.execution.runner import Plan, run
from downselect.problem import Problem
from downselect.protocols import Strategy
from downselect.study.study import Study

_SIZE, _BUDGET, _BATCH = 120, 36, 12


def is_repeatable(strategy: str | Strategy) -> None:
    """One seed gives one search, and no graph comes twice."""
    first = _chosen(strategy)
    assert 0 < len(first) == len(set(first)), "a graph came twice, or none came"
    assert first == _chosen(strategy), "one seed gave two searches"
    assert first != _chosen(strategy, seed=1), "two seeds gave one search"


def ignores_the_sign(strategy: str | Strategy) -> None:
    """Minimising f and maximising −f choose the same graphs."""
    turned = _chosen(strategy, evaluate=lambda graph: -_value(graph), goal="max")
    assert _chosen(strategy) == turned, "the sign changed the search"


def cannot_see_answers(strategy: str | Strategy) -> None:
    """Graph-level attributes, where answers are kept, change nothing."""
    graphs = _graphs()
    for graph in graphs:
        graph.graph["value"] = _value(graph)
    assert _chosen(strategy) == _chosen(strategy, graphs), "hidden values changed the search"


def resumes_exactly(strategy: str | Strategy) -> None:
    """All that it remembers is in its state, so stopping in mid-batch changes nothing."""
    with tempfile.TemporaryDirectory() as path:
        _chosen(strategy, budget=_BUDGET - _BATCH - 5, path=path)
        assert _chosen(strategy, path=path) == _chosen(strategy), "resuming changed the search"


def survives_odd_results(strategy: str | Strategy) -> None:
    """Failures, constant values and huge penalties do not break it."""

    def fails(graph: nx.Graph) -> float:
        raise Failed("always")

    def mixed(graph: nx.Graph) -> float:
        return [np.nan, 1e300, _value(graph)][len(graph) % 3]

    for evaluate in (fails, mixed, lambda graph: 1.0):
        assert _chosen(strategy, evaluate=evaluate), "nothing was chosen"


def ends_with_the_pool(strategy: str | Strategy) -> None:
    """A batch and a budget larger than what is left are fine, and so are identical graphs."""
    graphs = _graphs()[:15] + _graphs()[:2]
    assert len(_chosen(strategy, graphs)) <= len(graphs)


def leaves_pending_graphs_alone(strategy: str | Strategy) -> None:
    """Asking again before every result is in never offers a graph a second time."""
    study = Study(Problem(_graphs(), goal="min"), top_k=10, strategy=strategy)
    first = study.ask(2 * _BATCH)
    study.tell_all((graph.graph["id"], _value(graph)) for graph in first[:_BATCH])
    ids = [graph.graph["id"] for graph in (*first, *study.ask(_BATCH), *study.ask(1))]
    assert len(ids) == len(set(ids)), "a pending graph was offered again"


CONTRACT: tuple[Callable[[str | Strategy], None], ...] = (
    is_repeatable,
    ignores_the_sign,
    cannot_see_answers,
    resumes_exactly,
    survives_odd_results,
    ends_with_the_pool,
    leaves_pending_graphs_alone,
)


def _graphs() -> list[nx.Graph]:
    random = np.random.default_rng(0)
    graphs = [nx.gnm_random_graph(5 + i % 4, 7, seed=i) for i in range(_SIZE)]
    for graph in graphs:
        nx.set_node_attributes(graph, {n: str(random.choice([*"abc"])) for n in graph}, "label")
    return graphs


def _value(graph: nx.Graph) -> float:
    labels = graph.nodes(data="label")
    return sum(labels[a] == labels[b] for a, b in graph.edges) + len(graph) / 10


def _chosen(
    strategy: str | Strategy,
    graphs: list[nx.Graph] | None = None,
    evaluate: Callable[[nx.Graph], float] = _value,
    goal: str = "min",
    budget: int = _BUDGET,
    **more: Any,
) -> list[str]:
    study = Study(Problem(graphs or _graphs(), evaluate, goal), top_k=10, strategy=strategy, **more)
    run(study, Plan(budget, _BATCH, keep_going=True))
    return study.result().evaluations["id"].tolist()
