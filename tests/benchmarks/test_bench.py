import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.cli import application
from downselect_benchmarks import pad_table, peers, tables
from downselect_benchmarks.suite import Bench


def bench(tmp_path, *words):
    done = CliRunner().invoke(application(), ["bench", "--quick", "--out", str(tmp_path), *words])
    assert done.exit_code == 0, done.exception
    return pd.read_csv(tmp_path / "quick" / f"{words[0]}.csv")


@pytest.mark.parametrize(
    ("part", "column"),
    [
        ("peers", "recall"),
        ("ablations", "recall"),
        ("sizes", "recall"),
        ("classifiers", "total_set_accuracy"),
        ("downselection", "top_100"),
        ("fronts", "recall"),
        ("transfer", "recall"),
        ("estimates", "runs"),
        ("audits", "bound_held"),
        ("workers", "busy"),
        ("failures", "failing"),
        ("scale", "peak_gb"),
    ],
)
def test_quick_mode_measures_something(tmp_path, part, column):
    assert bench(tmp_path, part)[column].max() > 0


def test_outside_pools_are_found_by_name(tmp_path, graphs, value):
    made = graphs(600)
    values = {"cifar10_valid_acc": list(map(value, made)), "raspi4_latency": list(map(len, made))}
    ds.Pool(made).with_values(**values).write(tmp_path / "nasbench201.jsonl.gz")
    assert "nasbench201" not in Bench(tmp_path).cases()
    table = bench(tmp_path, "limits", "--pools", str(tmp_path), "--only", "nasbench201")
    assert table["recall"].min() > 0.6
    (tmp_path / "nasbench201.jsonl.gz").rename(tmp_path / "mine.jsonl.gz")
    (tmp_path / "goals.json").write_text('{"mine": {"goal": {"raspi4_latency": "min"}}}')
    assert Bench(tmp_path, tmp_path).problem("mine").goal == {"raspi4_latency": "min"}


@pytest.mark.parametrize("peer", [peers.forest, peers.boosted, peers.wl_gp, peers.ridge])
def test_each_peer_beats_chance(graphs, value, peer):
    made = graphs(600)
    problem = ds.Problem.replay(ds.Pool(made).with_values(value=list(map(value, made))), "max")
    assert (
        ds.compare(problem, [peer()], budget=120, batch=30, top_k=20, seeds=1).table["recall"][0]
        > 0.5
    )


def test_the_default_finds_the_best_circuits():
    problem = ds.Problem.replay(tables.rc43k(), {"J": "min"})
    assert Truth.of(problem, 100).cost(ds.search(problem, budget=750, batch=50).history.rows) <= 750


def test_the_pads_surrogate_forecasts_fields_and_finds_good_pads():
    result = ds.search(pad_table.replay(), budget=300, batch=50)
    truth = Truth.of(ds.Problem.replay(pad_table.pool(), {"score": "min"}), 100)
    assert truth.recall(result.history.rows)[-1] > 0.3, "chance finds 0.015"
    predicted, actual = result.field("base_profile")
    assert len(actual) == 250 and ds.mse(predicted, actual) < np.var(actual, axis=0).mean()
    assert {"pmse base_profile", "pmse contact_profile"} <= set(result.figures())
