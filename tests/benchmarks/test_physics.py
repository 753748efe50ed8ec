"""What the three physics problems have in common: their pools, their fields and their cases."""

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect_benchmarks import suite
from downselect_benchmarks.physics import grid, sampling, truss, water

PROBLEMS = {"truss": truss, "water": water, "grid": grid}


@pytest.fixture(params=PROBLEMS)
def name(request):
    return request.param


def reordered(graph, random):
    """The same design with its nodes renamed, and with its nodes and edges in another order."""
    nodes, edges = list(graph.nodes(data=True)), list(graph.edges(data=True))
    random.shuffle(nodes)
    random.shuffle(edges)
    other = nx.Graph()
    other.add_nodes_from((f"n{node}", data) for node, data in nodes)
    other.add_edges_from((f"n{u}", f"n{v}", data) for u, v, data in edges)
    return other


def test_results_depend_on_neither_the_names_nor_the_order_of_nodes(name):
    random = np.random.default_rng(0)
    for graph in PROBLEMS[name].pool(15):
        other = PROBLEMS[name].evaluate(reordered(graph, random))
        for key, value in PROBLEMS[name].evaluate(graph).items():
            found = other[key]
            if isinstance(value, dict) and set(value) == set(graph):
                found = {node: found[f"n{node}"] for node in graph}
            elif isinstance(value, dict):
                by_ends = {frozenset(edge): each for edge, each in found.items()}
                found = {(u, v): by_ends[frozenset((f"n{u}", f"n{v}"))] for u, v in graph.edges}
            assert found == pytest.approx(value, rel=1e-6, abs=1e-7), key


def test_a_search_keeps_fields_by_node_and_by_edge_and_a_curve_of_one_length(name):
    problem = PROBLEMS[name].problem(10)
    result, lengths = ds.search(problem, budget=10, strategy="random"), set()
    for graph in problem.pool:
        values = result.outcome(graph.graph["id"]).values()
        places = {frozenset(value) for value in values if isinstance(value, dict)}
        assert places == {frozenset(graph.nodes), frozenset(graph.edges)}
        (curve,) = [value for value in values if isinstance(value, np.ndarray)]
        lengths.add(len(curve))
    assert len(lengths) == 1


def test_designs_differ_in_topology_and_carry_no_answers(name):
    pool = PROBLEMS[name].pool(60)
    assert len({frozenset(graph.edges) for graph in pool}) >= 15
    assert all(set(graph.graph) == {"id"} for graph in pool)


@pytest.mark.parametrize(
    ("name", "total"), [("truss", 141704.63), ("water", 2883.419), ("grid", 106547.66)]
)
def test_the_designs_are_those_on_which_the_benchmarks_were_measured(name, total):
    """The sum of the first 20 goals is a recorded figure. If it changes, measure them again."""
    problem = PROBLEMS[name].problem(20)
    (goal,) = problem.goal
    assert sum(problem.evaluate(graph)[goal] for graph in problem.pool) == pytest.approx(total)


def test_a_design_that_is_drawn_twice_is_kept_once():
    def draw(random):
        graph = nx.Graph()
        graph.add_nodes_from(sampling.shuffled(random, [0, 1]))
        graph.nodes[0]["label"] = sampling.pick(random, "ab")
        graph.add_edge(0, 1, size=sampling.pick(random, (1, 2, 3)))
        return graph

    pool = sampling.distinct_pool(draw, 6, "pair")
    assert len({(graph.nodes[0]["label"], graph[0][1]["size"]) for graph in pool}) == 6


def test_a_case_searches_the_live_evaluator_and_is_measured_against_the_truth(
    name, tmp_path, monkeypatch
):
    case, module = suite.CASES[name], PROBLEMS[name]
    monkeypatch.setitem(suite.CASES, name, case._replace(source=lambda: module.pool(40)))
    bench, (goal,) = suite.Bench(tmp_path), case.goal
    comparison = bench.compare(name, ["random"], seeds=1, budget=20, batch=10, top_k=10)

    assert comparison.problem.evaluate is module.evaluate
    goals = [module.evaluate(graph)[goal] for graph in module.pool(40)]
    assert list(bench.answers(name).values(goal)) == goals
    found = set(np.argsort(goals)[:10]) & set(comparison.runs[0].rows)
    assert comparison.exact and comparison.table["recall"][0] == len(found) / 10
