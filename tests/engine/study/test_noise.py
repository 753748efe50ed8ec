"""Noisy evaluators: repeats, estimated means and their errors."""

import logging

import numpy as np
import pytest

import downselect as ds
from downselect.base.shrinkage import shrunk


def process():
    return ds.Likeliest(ds.GaussianProcess(["near", "subtrees"]))


@pytest.mark.parametrize("guessed", [False, True])
@pytest.mark.parametrize("kind", ["normal", "bounded above", "heavy tail"])
def test_the_intervals_of_the_selected_best_hold_where_plain_ones_do_not(kind, guessed):
    held, plain = [], []
    for seed in range(30):
        random = np.random.default_rng(seed)
        true = {
            "normal": random.normal(0, 0.8, 300),
            "bounded above": -random.exponential(2, 300),
            "heavy tail": random.standard_t(4, 300),
        }[kind]
        means = true + random.normal(size=300)
        guesses = true + random.normal(0, 1.5, 300) if guessed else np.full(300, np.nan)
        mean, error, _ = shrunk(means, np.ones(300), 1.0, guesses)
        top, luckiest = np.argsort(-mean)[:10], np.argsort(-means)[:10]
        held += list(np.abs(mean - true)[top] < 1.645 * error[top])
        plain += list(np.abs(means - true)[luckiest] < 1.645)
    assert np.mean(held) >= 0.83 and np.mean(plain) < 0.75


def test_designs_that_are_bad_by_thousands_do_not_lift_mediocre_ones_into_the_top():
    random = np.random.default_rng(0)
    true = -np.exp(random.normal(1, 3, 500))
    guesses = -np.log(-true) + random.normal(0, 2, 500)
    mean, error, _ = shrunk(true + random.normal(size=500), np.ones(500), 1.0, guesses)
    top = np.argsort(-mean)[:10]
    assert true[top].mean() > -0.5 and (np.abs(mean - true)[top] < 3 * error[top]).all()


def test_repeats_go_to_the_close_calls_and_beat_one_run_each(graphs, value):
    pool, regrets = ds.Pool(graphs(200)), {True: [], False: []}
    best = np.sort([value(graph) for graph in pool])[-5:].mean()
    for seed in range(5):
        for noisy in regrets:
            random = np.random.default_rng(seed)
            problem = ds.Problem(
                pool, lambda g, r=random: r.normal(value(g), 1), "max", noisy=noisy
            )
            result = ds.search(
                problem, budget=180, batch=20, top_k=5, seed=seed, strategy=process()
            )
            regrets[noisy].append(best - np.mean([value(pool[id]) for id in result.top["id"]]))
            if noisy:
                runs = result.evaluations["id"].value_counts()
                assert result.top["repeats"].tolist() == runs[result.top["id"]].tolist()
                assert result.top["repeats"].mean() > 1.5 * runs.mean() and result.spent == 180
                assert result.top["value"].is_monotonic_decreasing and result.recall is None
    assert np.mean(regrets[True]) < np.mean(regrets[False]) / 2


def test_results_told_twice_are_repeats_and_one_lucky_run_does_not_win(graphs):
    study = ds.Study(ds.Problem(graphs(40), goal="min", noisy=True), top_k=2, strategy="random")
    random = np.random.default_rng(0)
    study.tell_all((f"g{n}", random.normal(10, 1)) for n in range(2, 40))
    study.tell_all(("g0", each) for each in random.normal(8, 1, 25))
    study.tell("g1", 7.0)
    top = study.result().top
    assert top["id"].tolist() == ["g0", "g1"] and top["repeats"].tolist() == [25, 1]
    assert top["value_error"].iloc[0] == pytest.approx(0.2, abs=0.07)
    assert top["value"].iloc[1] > 8
    with pytest.raises(ds.InputError, match=r"25 runs. Say which repeat"):
        study.tell("g0", 1, correct=True)
    study.tell("g0", 8.5, correct=True, repeat=3)
    assert study.result().evaluations.query("id == 'g0' and repeat == 3")["value"].item() == 8.5


def test_a_pool_that_is_all_evaluated_goes_on_with_repeats(graphs):
    random = np.random.default_rng(0)
    for size in (4, 12):
        problem = ds.Problem(graphs(size), lambda g: random.normal(len(g)), "max", noisy=True)
        result = ds.search(problem, budget=50, top_k=2, strategy=process())
        assert result.spent == 50 and len(result.history) == size


def test_a_run_that_fails_leaves_the_mean_of_the_others(graphs):
    study = ds.Study(ds.Problem(graphs(3), goal="max", noisy=True), strategy="random")
    study.tell_all([("g0", 1), ("g0", None), ("g0", 3), ("g1", None)])
    result = study.result()
    assert result.top[["id", "value", "repeats"]].to_numpy().tolist() == [["g0", 2, 2]]
    assert result.top["value_error"].item() >= 1


def test_controls_that_disagree_show_that_an_evaluator_is_noisy(graphs, caplog):
    random = np.random.default_rng(0)

    def evaluate(graph):
        if graph.graph["id"] == "g2":
            raise ValueError("did not converge")
        return random.normal()

    study = ds.Study(ds.Problem(graphs(3), evaluate, "max"), strategy="random")
    study.enqueue(["g0", "g1", "g2"])
    from downselect.execution.plan import Plan
    from downselect.execution.runner import run

    with caplog.at_level(logging.WARNING, "downselect"):
        run(study, Plan(3))
    assert caplog.text.count("The evaluator is noisy") == 1
    assert "noisy=True" in study.result().facts()["Noise"]


def test_a_noisy_study_resumes_though_its_evaluator_is_another_object(graphs, tmp_path):
    def search(budget, shift):
        random = np.random.default_rng(budget)
        problem = ds.Problem(graphs(30), lambda g: random.normal(len(g) + shift), "max", noisy=True)
        return ds.search(problem, budget=budget, top_k=3, strategy=process(), path=tmp_path)

    search(40, 0)
    assert search(45, 1e-9).spent == 45
    with pytest.raises(ds.EvaluatorChanged):
        search(50, 100)
