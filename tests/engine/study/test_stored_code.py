"""A study that is reopened chooses with the strategy that it was given, or says that it cannot."""

import networkx as nx
import numpy as np
import pytest

import downselect as ds
from downselect.strategies.plugins import load_problem

PROBLEM = """
import networkx as nx, numpy as np, downselect as ds

class Smallest:
    def score(self, key, state, pool, history, rows):
        open("scored", "w").close()
        return ds.Scores(-rows / 100, np.ones(len(rows)))

graphs = [nx.path_graph(size) for size in range(2, 40)]
problem = ds.Problem(graphs, len, "min", strategy=ds.Likeliest(Smallest()))
"""


class Smallest:
    def score(self, key, state, pool, history, rows):
        return ds.Scores(-rows / 100, np.ones(len(rows)))


@pytest.fixture
def problem(graphs, value):
    return ds.Problem(graphs(40), value, "max")


@pytest.mark.parametrize("strategy", [ds.Likeliest(Smallest()), ds.Paper(known=0.5)], ids=type)
def test_a_customised_strategy_is_never_swapped_for_the_plain_one(problem, strategy, tmp_path):
    ds.Study(problem, strategy=strategy, path=tmp_path)
    for study in (ds.Study.open(tmp_path), ds.Study(problem, path=tmp_path)):
        with pytest.raises(ds.InputError, match=f"pass.*strategy=.*--strategy {strategy.name}"):
            study.ask(1)
    assert ds.Study(problem, strategy=strategy, path=tmp_path).ask(1)


def test_results_can_be_told_and_read_without_the_strategy(problem, tmp_path, caplog):
    ds.search(problem, budget=12, top_k=3, strategy=ds.Likeliest(Smallest()), path=tmp_path)
    study = ds.Study.open(tmp_path)
    best, second = study.result().shortlist["id"][:2]
    study.tell(best, 99.0)
    result = study.result()
    assert (result.top["id"][0], result.shortlist["id"][0]) == (best, second)
    assert "shortlist" in caplog.text


def test_the_plain_strategy_is_found_again_if_it_was_given_or_is_named(problem, tmp_path):
    ds.Study(problem, strategy=ds.Paper(), path=tmp_path / "paper")
    assert ds.Study.open(tmp_path / "paper").strategy == ds.Paper()
    ds.Study(problem, strategy=ds.Likeliest(), path=tmp_path)
    assert ds.Study.open(tmp_path).strategy == ds.Likeliest()
    ds.Study(problem, strategy=ds.Likeliest(explores=False), path=tmp_path)
    ds.Study(problem, strategy="default", path=tmp_path)
    assert ds.Study.open(tmp_path).strategy == ds.Likeliest()


def test_the_plain_strategy_is_not_swapped_for_the_one_that_a_problem_suggests(problem, tmp_path):
    problem = problem.but(strategy=ds.Likeliest(Smallest()))
    ds.Study(problem, strategy=ds.Likeliest(), path=tmp_path)
    assert ds.Study(problem, path=tmp_path).strategy == ds.Likeliest()


def test_loading_a_suggested_strategy_leaves_the_callers_evaluator(tmp_path):
    (tmp_path / "suggesting.py").write_text(PROBLEM)
    problem = load_problem(f"{tmp_path}/suggesting.py:problem")
    ds.Study(problem, path=tmp_path / "s")
    study = ds.Study(problem.but(evaluate=nx.diameter, strategy=None), path=tmp_path / "s")
    assert study.strategy is problem.strategy and study.problem.evaluate is nx.diameter


def test_the_command_line_finds_the_strategy_that_a_problem_suggests(cli, tmp_path):
    (tmp_path / "mine.py").write_text(PROBLEM)
    cli("init", "mine.py:problem", "--top-k", 3, "--out", "s")
    ds.Study.open(tmp_path / "s").tell_all({str(row): row + 2 for row in range(10, 20)})
    cli("ask", "s", "-n", 1)
    assert (tmp_path / "scored").exists()
