"""`result.families()`, the advice, and their commands."""

import io
import re
import shlex

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import downselect as ds
from downselect.analysis.advice import advice
from downselect.analysis.explanation import effect_text


def told(graphs, results, goal="min", top_k=100, path=None, **more):
    """A result in which the first graphs have these results."""
    problem = ds.Problem(graphs, goal=goal, **more)
    study = ds.Study(problem, top_k=top_k, strategy="random", path=path)
    study.tell_all(zip(study.pool.ids, results, strict=False))
    return study.result(refresh=False)


def folded(result):
    table = result.families(members=True)
    return sorted([id, *others] for id, others in table[["id", "equivalents"]].to_numpy() if others)


def paths(count):
    return [nx.path_graph(size) for size in range(2, count + 2)]


def test_shapes_are_told_apart_and_each_has_its_best_as_representative():
    shapes = {"ring": nx.cycle_graph, "star": nx.star_graph, "ladder": nx.ladder_graph}
    graphs = [make(size) for make in shapes.values() for size in range(8, 12)]
    for graph, name in zip(graphs, np.repeat(list(shapes), 4), strict=True):
        graph.graph["id"] = f"{name}{len(graph)}"
    values = np.random.default_rng(0).random(12)
    result = told(graphs, values)
    table = result.families()
    assert sorted(table["id"].str.rstrip("0123456789")) == sorted(shapes)
    assert table["family"].tolist() == [1, 2, 3] and table["value"].is_monotonic_increasing
    for family in table.itertuples():
        own = result.top[result.top["id"].str[:4] == family.id[:4]]
        assert family.members == own["id"].tolist() and family.value == own["value"].min()
        assert family.trait
    assert len(result.families(2)) <= 2 and result.families(1)["size"].tolist() == [12]
    with pytest.raises(ds.InputError, match="most"):
        result.families(0)


def test_every_design_is_in_one_family_which_its_best_leads(graphs):
    for seed in range(5):
        result = told(graphs(80, seed), np.random.default_rng(seed).random(80), top_k=50)
        table = result.families()
        assert sorted(table["members"].sum()) == sorted(result.top["id"]) and 1 < len(table) <= 8
        assert [members[0] for members in table["members"]] == table["id"].tolist()


def test_isomorphic_copies_fold_even_if_their_results_are_noisy():
    star = nx.star_graph(3)
    renamed = nx.relabel_nodes(star, {0: 3, 3: 0})
    assert folded(told([star, *paths(4), renamed], [1.0, 2, 3, 4, 5, 1.1])) == [["0", "5"]]


def test_copies_do_not_fold_where_a_name_is_a_place_or_a_setting_differs():
    def row(*materials):
        graph = nx.path_graph(["left", "middle", "right"])
        nx.set_node_attributes(graph, dict(zip(graph, materials, strict=True)), "material")
        return graph

    mirrored = [row(*"abb"), row(*"bba"), row(*"aab"), row(*"baa")]
    assert folded(told(mirrored, [1, 2, 3, 3])) == [["2", "3"]]
    warm = [nx.Graph(graph, heat=heat) for graph in paths(2) for heat in (20, 90)]
    assert folded(told(warm, [1, 2, 3, 4], features=["heat"])) == []


def test_equal_results_fold_unless_the_metric_moves_in_steps():
    fine = np.random.default_rng(0).random(12)
    fine[5] = fine[2] * (1 + 1e-10)
    assert folded(told(paths(12), fine)) == [["2", "5"]]
    assert folded(told(paths(12), [{"value": v, "mass": m} for m, v in enumerate(fine)])) == []
    assert folded(told(paths(12), fine.round(1))) == []
    assert folded(told(paths(12), (40 * fine).round())) == []


def test_designs_that_reduce_to_the_same_fold_through_a_chain():
    fine = np.random.default_rng(0).random(8)
    fine[:3] = 0.001, 0.001, 0.002
    said = ["A", "B", "B", "", "", None, "C", "D"]
    results = [{"value": v, "reduces_to": text} for v, text in zip(fine, said, strict=True)]
    assert folded(told(paths(8), results)) == [["0", "1", "2"]]


def test_with_two_goals_both_ends_and_the_middle_of_the_front_are_represented():
    results = [{"size": n, "family": -n, "heat": n % 10} for n in range(40)]
    goal, limits = {"size": "min", "family": "min"}, {"heat": (1, None)}
    table = told(paths(40), results, goal, top_k=5, limits=limits).families()
    assert table["size_"][:2].tolist() == [1, 39] and table["size_"].between(10, 30).any()
    assert (table["family_"] == -table["size_"]).all() and table["size"].sum() == 36


def test_a_lone_design_in_a_wide_gap_of_the_front_is_represented():
    crowded = 9 + np.arange(20) / 100
    results = [{"a": a, "b": -a} for a in (0, 4.5, *crowded)]
    graphs = [*map(nx.path_graph, range(60, 82)), *map(nx.complete_graph, range(3, 30))]
    assert "1" in told(graphs, results, {"a": "min", "b": "min"}).families()["id"].tolist()


class Estimating:
    """A strategy that takes the graphs in order, and always claims the same recall."""

    def __init__(self, *recall):
        self.recall = ds.Recall(*recall)

    def propose(self, key, state, pool, history, count):
        outlook = ds.Outlook(history.free, recall=self.recall)
        return ds.Proposal(history.free[:count], outlook=outlook)


def advised(recall, goal="min"):
    problem = ds.Problem(paths(400), lambda graph: {"value": len(graph), "b": -len(graph)}, goal)
    result = ds.search(problem, budget=40, top_k=20, strategy=Estimating(*recall))
    return result, advice(result)


def test_the_advice_follows_the_recall_and_offers_only_an_audit_that_is_accepted():
    _, low = advised((0.23, 0.1, 0.4))
    assert low.verdict == "Too early to decide" and "23%" in low.sureness
    assert "40 evaluations" in low.steps[0].cost and "--budget 80" in low.steps[0].command
    result, high = advised((0.94, 0.85, 1.0))
    quoted = int(high.steps[-1].cost.split()[1])
    assert high.verdict == "Enough to decide" and "audit" in high.steps[-1].text
    assert quoted == pytest.approx(ds.audit(result).cost, abs=2)
    _, two_goals = advised((0.94, 0.85, 1.0), {"value": "min", "b": "min"})
    assert "audit" not in str(two_goals.steps)


def test_an_estimate_above_the_advised_stop_comes_with_the_reason_to_go_on():
    _, wide = advised((0.91, 0.72, 1.0))
    assert "--until-recall 0.9" in wide.steps[0].command and "too wide" in wide.sureness


def test_no_verdict_rests_on_a_stale_or_boundless_estimate():
    assert advised((0.7, 0.0, 1.0))[1].verdict == "Too early to decide"
    study = advised((0.4, 0.3, 0.5))[0].study
    study.tell_all((g.graph["id"], {"value": len(g)}) for g in study.ask(20))
    stale = advice(study.result(refresh=False))
    assert (
        stale.verdict == "The estimate is out of date" and stale.steps[0].cost == "no evaluations"
    )
    assert advice(study.result()).verdict == "Too early to decide"


def test_no_audit_is_advised_while_the_top_still_changes():
    improving, settled = (
        advice(told(paths(400), range(120), goal, top_k=10)) for goal in ("max", "min")
    )
    assert "10 of the top 10 came" in improving.sureness and "audit" not in str(improving.steps)
    assert "0 of the top 10 came" in settled.sureness and "audit" in str(settled.steps)


def test_the_advised_command_goes_on_with_the_study(cli, tmp_path):
    (tmp_path / "my problem.py").write_text(
        "import networkx as nx, downselect as ds\n"
        "def make(count, name):\n"
        "    graphs = [nx.path_graph(n) for n in range(2, count)]\n"
        "    return ds.Problem(graphs, lambda g: {'J': len(g), 'mass': len(g) % 7}, {'J': 'max'})\n"
    )
    words = "'my problem.py:make' -o count=60 -o name=x --minimize J --limit mass<=4.123456789"
    said = cli("run", *shlex.split(f"{words} --budget 20 --strategy random --out 's t'")).stdout
    [command] = [line for line in said.splitlines() if "downselect run" in line]
    assert "Cost: 10 evaluations" in said
    assert "30 of 58" in cli(*shlex.split(command)[1:]).stdout


def test_the_commands(cli, graphs, value, tmp_path):
    made = graphs(120)
    results = [{"failed": "too small"} if len(graph) == 5 else value(graph) for graph in made]
    result = told(made, results, "max", top_k=10, path=tmp_path / "s")
    rules = result.explain()
    assert "'a' next to a 'b'" in rules["rule"][0] and "at most 5 nodes" in set(rules["rule"])
    said = cli("explain", "s").stdout
    assert all(rule in said for rule in rules["rule"])
    table = pd.read_csv(io.StringIO(cli("families", "s", "--csv", "--most", 3).stdout))
    assert table["id"].tolist() == result.families(3)["id"].tolist()
    small = [graph.graph["id"] for graph in made if len(graph) == 5]
    assert result.failures["ids"].tolist() == [small]
    cli("draw", "s", small[0])
    assert (tmp_path / f"{small[0]}.png").read_bytes().startswith(b"\x89PNG")
    assert "exists already" in cli("draw", "s", small[0], status=1).stderr


@pytest.mark.parametrize("noisy", [False, True])
def test_no_nearest_misses_are_promised_if_known_limits_rule_out_every_graph(noisy):
    result = told(paths(5), [], known={"size": len}, limits={"size": (99, None)}, noisy=noisy)
    said = advice(result)
    assert said.verdict == "No design meets the limits" and "tried" not in said.sureness
    assert result.near_misses.empty and "misses" not in str(said.steps)


def test_the_quoted_standard_error_is_not_a_metric_that_the_user_named_alike():
    def sureness(**more):
        random = np.random.default_rng(0)

        def evaluate(graph):
            return {"loss": len(graph) + random.normal(), **more}

        problem = ds.Problem(paths(4), evaluate, {"loss": "min"}, noisy=True)
        return advice(ds.search(problem, budget=12, batch=4, strategy=Repeating())).sureness

    assert "standard error" in sureness() and sureness(loss_error=777) == sureness()


class Repeating:
    """A strategy that runs every graph, again and again."""

    def propose(self, key, state, pool, history, count):
        return ds.Proposal(np.concatenate([history.free, history.repeatable])[:count])


def test_large_effects_and_costs_are_written_out(graphs, value):
    made = graphs(120)
    result = told(made, [5000 * value(graph) for graph in made[:100]], "max", 10, cost=300)
    assert re.search(r"higher by \d{4} ", effect_text(result.explain().iloc[0]))
    assert "about 6000 of the budget" in advice(result).steps[0].cost
