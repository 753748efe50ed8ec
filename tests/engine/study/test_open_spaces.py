"""Searches of spaces that are drawn from, and never listed."""

import itertools
import signal
import subprocess
import sys
import textwrap

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.graphs import open_space
from downselect.study import window

SPACE = """
import networkx as nx

class Chains:
    '''Paths of labelled nodes, numbered in a random order. A path read backwards is the same.'''

    def __init__(self, length=14, labels="abcd"):
        self.length, self.labels = length, labels

    def graph(self, word, random):
        names = random.permutation(len(word)).tolist()
        graph = nx.Graph(word=word)
        graph.add_nodes_from((name, {"label": word[names.index(name)]}) for name in sorted(names))
        graph.add_edges_from(zip(names, names[1:]))
        return graph

    def sample(self, random):
        return self.graph("".join(random.choice([*self.labels], self.length)), random)

    def neighbours(self, graph, random):
        word = graph.graph["word"]
        for at in range(self.length):
            for label in self.labels.replace(word[at], ""):
                yield self.graph(word[:at] + label + word[at + 1 :], random)

def pairs(graph):
    label = graph.nodes(data="label")
    return sum({label[u], label[v]} == {"a", "b"} for u, v in graph.edges())
"""
scope = {}
exec(SPACE, scope)
Chains, pairs = scope["Chains"], scope["pairs"]


@pytest.fixture(autouse=True)
def small_window(monkeypatch):
    monkeypatch.setattr(open_space, "FIRST_DESIGNS", 100)
    monkeypatch.setattr(window, "DRAW_RANGE", (300, 300))
    monkeypatch.setattr(window, "KEPT", 150)


def process():
    return ds.Likeliest(ds.GaussianProcess(["near", "subtrees"]))


def words(result):
    found = [result.graph(id).graph["word"] for id in result.evaluations["id"]]
    return [min(word, word[::-1]) for word in found]


def test_the_search_climbs_to_a_design_that_no_sample_would_give_in_bounded_memory():
    sizes = []

    def until(study):
        sizes.append(len(study.pool) - study.spent)

    problem = ds.Problem(Chains(), pairs, "max")
    result = ds.search(problem, budget=200, batch=10, top_k=3, strategy=process(), until=until)
    assert result.top["value"].iloc[0] == 13  # one design among 134 million
    assert len(set(words(result))) == 200
    assert max(sizes) <= 150 + 300 + 42 + 10
    assert len(result.pool.layout.graphs["word"].levels) <= len(result.pool)
    assert result.recall is None and result.shortlist["probability"].isna().all()
    assert "recall" not in result.rounds


def test_a_small_space_runs_dry_with_each_design_paid_for_once():
    result = ds.search(ds.Problem(Chains(4, "abc"), pairs, "max"), budget=500, strategy="random")
    every = {min(w, w[::-1]) for w in map("".join, itertools.product("abc", repeat=4))}
    assert sorted(words(result)) == sorted(every) and result.spent == len(every) == 45


def test_a_space_that_samples_one_design_is_walked_through_its_neighbours():
    class FromOne(Chains):
        def sample(self, random):
            return self.graph("c" * self.length, random)

    result = ds.search(ds.Problem(FromOne(3, "abc"), pairs, "max"), budget=99, strategy=process())
    assert result.spent == 18


def test_edited_copies_get_ids_of_their_own_and_their_known_metrics_anew():
    class Copying:
        def sample(self, random):
            return nx.path_graph(int(random.integers(2, 6)), nx.Graph())

        def neighbours(self, graph, random):
            for node in graph if len(graph) < 7 else ():
                grown = graph.copy()
                grown.add_edge(node, len(graph))
                yield grown

    problem = ds.Problem(Copying(), nx.diameter, "max", known={"nodes": len}, cost=len)
    result = ds.search(problem, budget=1000, strategy=process())
    trees = {size: len(list(nx.nonisomorphic_trees(size))) for size in range(2, 8)}
    assert result.evaluations["nodes"].value_counts().to_dict() == trees
    assert result.spent == sum(size * count for size, count in trees.items())


def test_choices_too_many_to_list_are_searched_and_no_design_comes_twice():
    def build(choice):
        graph = nx.path_graph(len(choice))
        nx.set_node_attributes(graph, choice, "label")
        return graph

    many = ds.Choices({slot: [*"abcd"] for slot in range(12)}, build)
    problem = ds.Problem(many, pairs, "max", known={"edges": nx.number_of_edges})
    assert problem.is_open
    result = ds.search(problem, budget=60, batch=20, strategy=process())
    assert len(result.pool.unique()) == len(result.pool)
    assert not ds.Problem(ds.Choices({0: [*"ab"], 1: [*"ab"]}, build), pairs, "max").is_open


def test_looking_and_stopping_change_no_later_choice(tmp_path):
    def search(budget, path):
        problem = ds.Problem(Chains(), pairs, "max")
        return ds.search(problem, budget=budget, batch=10, strategy=process(), path=path)

    straight = search(50, None)
    for budget in (13, 30, 50):
        stepwise = search(budget, tmp_path)
    assert list(stepwise.evaluations["id"]) == list(straight.evaluations["id"])


def test_a_search_killed_while_drawing_or_choosing_resumes_exactly(tmp_path):
    script = SPACE + textwrap.dedent("""
        import os, sys, downselect as ds
        from downselect.graphs import open_space
        from downselect.study import window
        open_space.FIRST_DESIGNS, window.DRAW_RANGE, window.KEPT = 100, (300, 300), 150
        folder, owner, method, calls = sys.argv[1:]
        owner, left = {"space": Chains, "strategy": ds.Likeliest}[owner], [int(calls)]
        original = getattr(owner, method)
        def dying(*arguments):
            left[0] -= 1
            if not left[0]:
                os.kill(os.getpid(), 9)
            return original(*arguments)
        setattr(owner, method, dying)
        strategy = ds.Likeliest(ds.GaussianProcess(["near", "subtrees"]))
        problem = ds.Problem(Chains(), pairs, "max", version="1")
        ds.search(problem, budget=50, batch=10, strategy=strategy, path=folder)
    """)
    for death in (("space", "neighbours", "12"), ("strategy", "propose", "2")):
        done = subprocess.run([sys.executable, "-c", script, tmp_path, *death], capture_output=True)
        assert done.returncode == -signal.SIGKILL, done.stderr
    problem = ds.Problem(Chains(), pairs, "max", version="1")
    assert 0 < ds.Study.open(tmp_path).spent < 50
    resumed, straight = (
        ds.search(problem, budget=50, batch=10, strategy=process(), path=path)
        for path in (tmp_path, None)
    )
    assert list(resumed.evaluations["id"]) == list(straight.evaluations["id"])


def test_an_added_design_stays_in_view_and_a_copy_of_it_gets_its_id():
    space, random = Chains(), np.random.default_rng(1)
    study = ds.Study(ds.Problem(space, goal="max"), strategy=process())
    foreign = nx.cycle_graph(5)
    foreign.graph["id"] = "mine"
    own, mine = study.add([space.graph("d" * 13 + "c", random), foreign])
    study.tell("mine", 99)
    for _ in range(4):
        study.tell_all((graph.graph["id"], pairs(graph)) for graph in study.ask(10))
    assert mine == "mine" and study.add([space.graph("c" + "d" * 13, random)]) == [own]


def test_a_study_opened_without_its_space_takes_results_and_says_why_it_cannot_ask(tmp_path):
    study = ds.Study(ds.Problem(Chains(), goal="max"), strategy="random", path=tmp_path)
    asked = study.ask(3)
    opened = ds.Study.open(tmp_path)
    opened.tell_all((graph.graph["id"], pairs(graph)) for graph in asked)
    assert len(opened.result().top) == 3
    with pytest.raises(ds.InputError, match="does not know where its code is"):
        opened.ask(3)
    with pytest.raises(ds.InputError, match="holds another study: the space"):
        ds.Study(ds.Problem(Chains(5), goal="max"), path=tmp_path)
    assert ds.Study(ds.Problem(Chains(5), goal="max"), path=tmp_path, revise=True).spent == 3


def test_nothing_pretends_to_cover_the_space():
    problem = ds.Problem(Chains(), pairs, "max")
    with pytest.raises(ds.InputError, match="until_recall cannot be used"):
        ds.search(problem, budget=10, until_recall=0.9)
    with pytest.raises(ds.InputError, match="no audit"):
        ds.audit(ds.search(problem, budget=10, top_k=2, strategy="random"))
    with pytest.raises(ds.InputError, match="listed pool"):
        ds.compare(problem, ["random"], budget=10)


def with_object(self, random):
    graph = nx.path_graph(2)
    graph.nodes[0]["part"] = object()
    return graph


@pytest.mark.parametrize(
    ("methods", "message"),
    [
        ({"sample": lambda self, random: 1 / 0}, r"Odd.sample raised ZeroDivisionError"),
        ({"sample": lambda self, random: None}, r"Odd.sample must give networkx graphs.* None"),
        ({"sample": lambda self: None}, r"Odd.sample raised TypeError"),
        ({"sample": with_object}, r"objects in 'part'"),
        ({"neighbours": lambda self, graph, random: graph}, r"an iterable .* gave a Graph"),
        ({"neighbours": lambda self, graph, random: None}, r"an iterable .* gave None"),
        ({"neighbours": lambda self, graph, random: ["a"]}, r"neighbours must give .* a str"),
        ({"neighbours": lambda self, graph, random: ({}[n] for n in graph)}, r"raised KeyError"),
    ],
)
def test_a_faulty_space_is_named_before_anything_is_spent(methods, message):
    with pytest.raises(ds.InputError, match=message):
        ds.Problem(type("Odd", (Chains,), methods)(), pairs, "max")


def test_a_space_that_fails_later_loses_no_result_and_endless_neighbours_end(tmp_path):
    class Endless(Chains):
        broken = False

        def neighbours(self, graph, random):
            assert not self.broken
            return itertools.cycle(super().neighbours(graph, random))

    space = Endless()
    problem = ds.Problem(space, pairs, "max")
    space.broken = True
    with pytest.raises(ds.InputError, match="neighbours raised AssertionError") as stop:
        ds.search(problem, budget=20, batch=10, strategy=process(), path=tmp_path)
    assert stop.value.result.spent == 10
    space.broken = False
    assert ds.search(problem, budget=20, batch=10, strategy=process(), path=tmp_path).spent == 20
