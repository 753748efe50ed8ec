"""Each benchmark runs in quick mode on a small pool whose answers were planted.

The figures that it reports are worked out again here, in plain Python, from the graphs that its
searches evaluated.
"""

import json
import math
import sys

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import downselect as ds
from downselect.analysis.measures import Truth
from downselect.cli import application
from downselect_benchmarks import (
    chaos,
    pad_table,
    peers,
    process,
    robustness,
    speed,
    stopping,
    suite,
    tables,
)
from downselect_benchmarks.tradeoffs import ACCURACY, EARLY_ACCURACY, LATENCY


@pytest.fixture
def bench(tmp_path):
    """Run a benchmark, with `pool` standing in for the case `name`, and read its table."""

    def bench(part, pool=None, name="nasbench201", *words):
        if pool is not None:
            pool.write(tmp_path / f"{name}.jsonl")
            (tmp_path / "goals.json").write_text(json.dumps({"rc43k": {"goal": {"J": "min"}}}))
            words += ("--pools", str(tmp_path), "--only", name)
        command = ["bench", part, "--quick", "--out", str(tmp_path), *words]
        done = CliRunner().invoke(application(), command, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return pd.read_csv(tmp_path / "quick" / f"{part}.csv")

    return bench


@pytest.fixture
def searches(monkeypatch):
    """The strategy, the evaluated ids and the settings of each search that `ds.compare` gives."""
    seen, compare = [], ds.compare

    def noting(problem, strategies, **settings):
        comparison = compare(problem, strategies, **settings)
        for run in comparison.runs:
            seen.append((run.strategy, problem.pool.ids[run.rows].tolist(), settings))
        return comparison

    monkeypatch.setattr(ds, "compare", noting)
    return seen


@pytest.fixture
def planted(graphs, value):
    """600 trees whose accuracy can be learned, and whose latency rises with their size."""
    made = graphs(600)
    accuracy = [value(graph) for graph in made]
    latency = [len(graph) for graph in made]
    values = {ACCURACY: accuracy, EARLY_ACCURACY: accuracy, LATENCY: latency}
    return ds.Pool(made).with_values(**values)


def best_ten(graphs):
    ranked = sorted(graphs, key=lambda graph: -graph.graph[ACCURACY])
    return {graph.graph["id"] for graph in ranked[:10]}


def cost(ids, wanted, count):
    """The place of the `count`-th wanted id."""
    places = [place for place, id in enumerate(ids, 1) if id in wanted]
    return places[count - 1] if len(places) >= count else math.nan


def assert_measured(table, searches, best):
    """The table has each search's recall of the ten best, and its cost: nine are 88% or more."""
    assert list(table["strategy"]) == [strategy for strategy, _, _ in searches]
    assert list(table["recall"]) == [len(best & set(ids)) / 10 for _, ids, _ in searches]
    np.testing.assert_array_equal(table["cost"], [cost(ids, best, 9) for _, ids, _ in searches])


def test_peers(bench, searches, planted):
    table = bench("peers", planted)
    assert list(table["strategy"]) == ["default", "boosted", "wl-gp"]
    assert_measured(table, searches, best_ten(planted))
    assert table["cost"][0] <= 160, "chance needs about 490"
    assert len({tuple(ids[:40]) for _, ids, _ in searches}) == 1, "they share the first batch"


def test_ablations(bench, searches, planted):
    table = bench("ablations", planted)
    place = list(table["strategy"]).index
    assert place("default") == 0
    assert_measured(table, sorted(searches, key=lambda each: place(each[0])), best_ten(planted))
    assert len({tuple(ids) for _, ids, _ in searches}) > len(searches) / 2, "the parts matter"


def test_sizes(bench, searches, planted):
    table = bench("sizes", planted)
    assert list(table["graphs"]) == [300] * 3 + [600] * 9
    for row, (strategy, ids, _) in zip(table.itertuples(), searches, strict=True):
        best = best_ten(list(planted)[: row.graphs])
        assert (row.strategy, row.recall) == (strategy, len(best & set(ids)) / 10)
        assert len(ids) == min(row.budget, 160), "no search ends before its budget"


def test_fronts(bench, searches, planted):
    points = {graph.graph["id"]: (graph.graph[ACCURACY], -len(graph)) for graph in planted}
    front = {
        id
        for id, point in points.items()
        if not any(o != point and o[0] >= point[0] and o[1] >= point[1] for o in points.values())
    }
    table = bench("fronts", planted)
    assert list(table["strategy"]) == ["default", "scalarised-wl-gp"]
    for row, (_, ids, _) in zip(table.itertuples(), searches, strict=True):
        assert row.recall_at_800 == pytest.approx(len(front & set(ids)) / len(front))
        needed = cost(ids, front, math.ceil(0.8 * len(front)))
        assert row.capped_cost == (1500 if math.isnan(needed) else needed)
    assert table["recall"][0] >= 0.5, "chance finds 0.27"


def test_limits(bench, searches, planted):
    table = bench("limits", planted)
    quartile = np.quantile([len(graph) for graph in planted], 0.25)
    assert_measured(table, searches, best_ten(g for g in planted if len(g) <= quartile))
    assert table["recall"].min() > 0.6, "chance finds 0.27"


def test_transfer(bench, searches, planted):
    table = bench("transfer", planted)
    assert list(table["prior"]) == ["none", "related", "shuffled", "reversed"]
    assert_measured(table, searches, best_ten(planted))
    none, related, shuffled, turned = (settings["prior"] for _, _, settings in searches)
    order = list(np.argsort(related.pool.values(ACCURACY)))
    assert none is None and len(order) == 40
    assert list(np.argsort(related.target)) == order == list(np.argsort(-turned.target))
    assert sorted(shuffled.target) == sorted(related.target)
    assert list(np.argsort(shuffled.target)) != order
    hundredth = np.sort(planted.values(ACCURACY))[-100]
    assert table["prior_recall"][1] == (related.pool.values(ACCURACY) >= hundredth).sum() / 100


def paths(*labels):
    """A path of five nodes for each label, which all of its nodes carry."""
    made = [nx.path_graph(5) for _ in labels]
    for graph, label in zip(made, labels, strict=True):
        nx.set_node_attributes(graph, label, "label")
    return ds.Pool(made)


def test_failures(bench, searches):
    """Paths of the rarer label fail. They are 2 in every 5, and the best of all."""
    pool = paths(*"aaabb" * 120).with_values(**{ACCURACY: np.arange(600) % 5})
    row = bench("failures", pool).iloc[0]
    ((_, ids, _),) = searches
    assert row["failing"] == 0.4 == row["failing_of_best"]
    assert row["failed_later"] == np.mean([int(id) % 5 >= 3 for id in ids[80:]]) < 0.1


def test_controls(bench):
    """With no failure there is no control. Believing one kind of failure takes two repeats."""
    pool = paths(*"aaabb" * 120).with_values(**{ACCURACY: np.arange(600) % 5})
    calm, failing, _ = bench("controls", pool).itertuples()
    assert (calm.failing, calm.mean_share) == (0, 0)
    assert failing.failing == 0.4 and 2 / 600 <= failing.mean_share < 0.02


def test_chaos():
    """The chaotic search meets every mishap, and ends with the same bad designs as a calm one."""
    pool = paths(*"a" * 100)
    pool = pool.with_values(J=np.arange(100.0), diverges=np.arange(100) >= 80)
    measured = chaos.measure(pool, "command", chaos=True, seed=0, quick=True)
    assert measured["mishaps"] >= 7 and measured["uncharged"] > measured["mishaps"]
    assert (measured["spent"], measured["bad_designs"], measured["blamed"]) == (100, 20, 0)


def test_classifiers(bench):
    """Paths of a's are good and paths of b's bad, but every twentieth is a bad path of a's."""
    pool = paths(*("a" * 14 + "b" * 6) * 30).with_values(J=([2] + [1] * 13 + [2] * 6) * 30)
    shuffled = np.random.default_rng(0).permutation(600)
    tested, unknown = shuffled[96:120] % 20, shuffled[120:] % 20
    table = bench("classifiers", pool, "rc43k")
    assert list(table["features"]) == ["baseline", "with centralities"]
    for row in table.itertuples():
        assert row.recall == 1 and row.accuracy == pytest.approx(np.mean(tested != 0))
        assert row.precision == pytest.approx(np.mean(tested[tested < 14] != 0))
        assert row.total_set_accuracy == pytest.approx(1 - np.sum(unknown == 0) / 600)
    assert list(table["talk_accuracy"]) == [0.79, 0.85]


def test_downselection(bench, searches):
    """The better half are paths of a's, but the best 10 look like the worse half."""
    pool = paths(*"b" * 10 + "a" * 290 + "b" * 300).with_values(J=np.arange(1.0, 601))
    first = bench("downselection", pool, "rc43k").iloc[0]
    ((_, ids, _),) = searches
    lucky = sum(int(id) < 10 for id in ids[:120])
    assert (first["iterations"], first["paid"]) == (1, 120)
    assert (first["top_10"], first["top_100"]) == pytest.approx((lucky, 90 + lucky))


class Scripted:
    """Evaluates the pool in its order, and says what it is told to of the recall."""

    def __init__(self, recalls):
        self.recalls = recalls

    def propose(self, key, state, pool, history, count):
        recall = ds.Recall(*self.recalls.get(len(history), (0, 0, 1)))
        return ds.Proposal(history.free[:count], outlook=ds.Outlook(history.free, None, recall))


@pytest.mark.parametrize(
    ("stop", "safe", "prompt"), [(8, 0, 1), (10, 1, 1), (12, 1, 1), (14, 1, 0)]
)
def test_estimates(bench, monkeypatch, stop, safe, prompt):
    """The best 10 come first, so the true recall is 0.4, 0.6 and 0.8 at the stages that count."""
    recalls = {4: (0.4, 0.3, 0.5), 6: (0.2, 0.1, 0.5), 8: (0.8, 0.7, 1), stop: (0.95, 0.85, 1)}
    problem = ds.Problem.replay(paths(*"a" * 30).with_values(value=range(30)), "min")
    comparison = ds.compare(problem, [Scripted(recalls)], budget=24, batch=2, top_k=10, seeds=1)
    monkeypatch.setattr(suite.Bench, "default", lambda self, name: comparison)
    row = bench("estimates").iloc[0]
    assert (row["stages"], row["runs"], row["reached_0.9"], row["stopped"]) == (3, 1, 1, 1)
    assert (row["safe"], row["prompt"]) == (safe, prompt)
    assert row["median_lateness"] == pytest.approx(stop / 9)
    expected = (1 / 3, 0.2) if stop == 8 else (2 / 3, 0.3)
    assert (row["coverage"], row["median_width"]) == pytest.approx(expected)


def test_audits(bench):
    """With 11 of the top 100 missed, the bound fails just when the sample holds none of them."""

    def chance_of_none(size):
        return math.prod((40_000 - size - i) / (40_000 - i) for i in range(11))

    table = bench("audits").set_index("missed")
    size = table.loc[11, "audited"]
    assert chance_of_none(size) <= 0.05 < chance_of_none(size - 1)
    error = 3 * math.sqrt(0.05 * 0.95 / stopping.SIMULATED_AUDITS)
    assert table.loc[11, "bound_held"] == pytest.approx(1 - chance_of_none(size), abs=error)
    assert list(table.loc[[0, 5], "bound_held"]) == [1, 1]
    assert table["bound_held"].min() > 0.95 - error


def test_workers(bench, graphs):
    """All of a small pool is its top 100, so 88% are found after that share of it, in any order."""
    for size, expected in [(7, 7), (9, 8)]:
        suite._loaded.cache_clear()
        row = bench("workers", ds.Pool(graphs(size)).with_values(J=range(size)), "rc43k").iloc[0]
        assert row["cost"] == expected and 0 < row["busy"] <= 1


def test_workers_are_busy_for_a_share_of_the_time_until_the_last_start():
    starts, ends = np.array([1.0, 2.0, 5.0, 10.0]), np.array([4.0, 30.0, 9.0, 50.0])
    assert robustness.busy_share(starts, ends, workers=2) == (3 + 8 + 4) / 20


def test_scale(bench, tmp_path, monkeypatch):
    """The measured process runs the search that the row names, and only once."""
    log = tmp_path / "log"
    note = f"print(len(problem.pool), result.spent, seed, file=open({str(log)!r}, 'a'), flush=True)"
    monkeypatch.setattr(speed, "_SEARCH", speed._SEARCH + note)
    first, again = (bench("scale", None, None, "--first-seed", "4") for _ in range(2))
    assert log.read_text() == "300 60 4\n"
    assert first.equals(again) and list(first.loc[0, ["pool", "budget"]]) == ["300 graphs", 60]


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no getrusage")
def test_the_peak_memory_is_that_of_the_measured_process_alone(tmp_path):
    ballast = b"x" * 400_000_000
    measured = process.measure(["-c", "import time; b'x' * 10**8; time.sleep(0.3)"], tmp_path)
    assert 0.1 < measured["peak_gb"] < 0.15 < len(ballast) / 1e9 and measured["seconds"] >= 0.3
    with pytest.raises(ds.DownselectError, match="failed"):
        process.measure(["-c", "raise SystemExit(1)"], tmp_path)


def test_seeds_count_from_the_first_seed(bench, searches, planted):
    bench("forest", planted.subset(planted.ids[:30]), "nasbench201", "--first-seed=7", "--seeds=2")
    assert [list(settings["seeds"]) for _, _, settings in searches] == [[7, 8], [7, 8]]
    assert searches[0][1] != searches[1][1]


def test_a_measurement_is_kept_until_the_benchmarks_code_changes(tmp_path, monkeypatch):
    settings = suite.Bench(tmp_path)
    assert [settings.cached(["one"], lambda n=n: n) for n in (1, 2)] == [1, 1]
    assert settings.cached(["two"], lambda: 3) == 3
    monkeypatch.setattr(suite, "source_digest", lambda package: "edited")
    assert settings.cached(["one"], lambda: 4) == 4


def test_outside_pools_are_found_by_name(tmp_path, planted):
    planted.write(tmp_path / "mine.jsonl.gz")
    (tmp_path / "goals.json").write_text(json.dumps({"mine": {"goal": {LATENCY: "min"}}}))
    assert suite.Bench(tmp_path, tmp_path).cases("mine", "nasbench201") == ["mine"]
    assert suite.Bench(tmp_path, tmp_path).problem("mine").goal == {LATENCY: "min"}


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
    cost = Truth.of(problem, 100).cost
    result = ds.search(problem, budget=750, batch=50, until=lambda s: cost(s.history().rows) > 0)
    assert cost(result.history.rows) <= 750


def test_the_pads_surrogate_forecasts_fields_and_finds_good_pads():
    result = ds.search(pad_table.replay(), budget=300, batch=50)
    truth = Truth.of(ds.Problem.replay(pad_table.pool(), {"score": "min"}), 100)
    assert truth.recall(result.history.rows)[-1] > 0.3, "chance finds 0.015"
    predicted, actual = result.field("base_profile")
    assert len(actual) == 250 and ds.mse(predicted, actual) < np.var(actual, axis=0).mean()
    assert {"pmse base_profile", "pmse contact_profile"} <= set(result.figures())
