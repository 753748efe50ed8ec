"""From what the results hold to a network's labels, and from its outputs back to fields."""

import networkx as nx
import numpy as np
import pytest
from scipy.stats import spearmanr

from downselect.base.records import from_arrays, to_arrays
from downselect.history import Support
from downselect.models import array_fields, local_fields
from downselect.models.array_fields import ArrayFields, Modes
from downselect.models.local_fields import LocalFields, summaries
from downselect.models.packing import Items
from downselect.models.scales import Scale
from downselect.models.targets import NUMBERS, Targets

pytestmark = pytest.mark.filterwarnings("error")

NAN = np.nan
LARGEST = float(np.finfo(np.float32).max)


@pytest.mark.parametrize("seed", range(10))
def test_summaries_agree_with_a_loop(seed):
    random = np.random.default_rng(seed)
    counts = random.integers(0, 4, random.integers(0, 12))
    values = random.normal(size=(counts.sum(), 3))
    values[random.random(values.shape) < 0.4] = NAN
    expected = np.full((len(counts), 4, 3), NAN)
    for graph, channel in np.ndindex(len(counts), 3):
        own = values[counts[:graph].sum() :][: counts[graph], channel]
        if given := [x for x in own if x == x]:
            expected[graph, :, channel] = max(given), min(given), max(map(abs, given)), sum(given)
    np.testing.assert_allclose(summaries(values, counts), expected.reshape(len(counts), 12))


@pytest.mark.parametrize("unit", [1e-30, 1, 1e30])
def test_a_scale_does_not_depend_on_units_and_can_be_inverted(unit):
    table = np.random.default_rng(0).lognormal(size=(200, 2))
    table[:150, 1], table[0, 0] = 0, NAN
    scale = Scale.fit(unit * (table + 7))
    scaled = scale.apply(unit * (table + 7))
    np.testing.assert_allclose(scaled, Scale.fit(table).apply(table), atol=1e-9)
    np.testing.assert_allclose(np.nanstd(scaled, axis=0), 1)
    np.testing.assert_allclose(scale.invert(scaled), unit * (table + 7))


def test_a_wild_value_leaves_room_for_the_others():
    table = np.append(np.random.default_rng(0).normal(size=300), 1e30)[:, None]
    assert Scale.fit(table).apply(table)[:-1].std() > 0.5


def test_a_scale_sees_every_node_of_many_like_graphs():
    random = np.random.default_rng(0)
    for graphs in range(15_000, 100_000, 10_000):
        field = np.column_stack([np.zeros(graphs), random.normal(size=graphs)])  # one is grounded
        table = 1e-6 * field.reshape(-1, 1)
        assert Scale.fit(table).apply(table).std() == pytest.approx(1, abs=0.05)


def test_peaks_keep_their_order_in_a_field_that_is_mostly_rounding(told):
    random = np.random.default_rng(0)
    peaks = random.uniform(1, 9, 30)
    fields = [dict(enumerate([peak, *1e-16 * random.normal(size=9)])) for peak in peaks]
    pool, history = told([nx.path_graph(10)] * 30, [{"J": 0, "f": field} for field in fields])
    nodes, labels, _ = LocalFields.fit(Support.NODES, pool.layout, history)
    assert nodes.forecasts(labels, pool.layout, history.rows)["f"][:, 0, 0] == pytest.approx(
        peaks, rel=1e-4
    )


def test_a_flow_labels_only_its_own_arc_and_a_magnitude_both(told):
    result = {"J": 0, "flow": {(0, 1): 2, (2, 1): -3}, "size": {(0, 1): 5, (2, 1): 7}}
    pool, history = told([nx.path_graph(3)], [result])
    edges, labels, _ = LocalFields.fit(Support.EDGES, pool.layout, history)
    expected = [[2, 5], [NAN, 5], [NAN, 7], [-3, 7]]  # the arcs 0→1, 1→0, 1→2 and 2→1
    np.testing.assert_allclose(edges.scale.invert(labels[:, :2]), expected, rtol=1e-5)


def test_a_flow_that_is_given_backwards_is_forecast_backwards(told):
    pool, history = told([nx.path_graph(3)], [{"J": 0, "flow": {(1, 0): 2, (2, 1): -3}}])
    edges, labels, _ = LocalFields.fit(Support.EDGES, pool.layout, history)
    forecast = edges.forecasts(labels, pool.layout, history.rows)["flow"]
    assert forecast.ravel() == pytest.approx([2, -3])


@pytest.mark.parametrize("kind", [nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph])
def test_a_network_that_gave_its_labels_would_forecast_the_fields(told, kind):
    random, made, results = np.random.default_rng(0), [], []
    for size in random.integers(2, 7, 25):
        made.append(graph := kind(random.integers(size, size=(size, 2)).tolist()))
        results.append(
            {
                "J": 0,
                "load": {n: random.normal() if n == min(graph) or n % 2 else NAN for n in graph},
                "shift": {node: 1e6 * random.normal(size=2) for node in graph},
                "flow": {edge: 1e-6 * random.normal() for edge in graph.edges},
                "wave": random.integers(2) * np.arange(6.0).reshape(2, 3),
            }
        )
    pool, history = told(made, results)
    targets, (labels, true_summaries) = Targets.fit(pool.layout, history, None)
    forecasts = targets.forecasts(labels, pool.layout, history.rows)
    for row, result in enumerate(results):
        assert forecasts["wave"][row] == pytest.approx(result["wave"], abs=1e-5)
        for name in ("load", "shift", "flow"):
            given = np.reshape(list(result[name].values()), (len(result[name]), -1))
            np.testing.assert_allclose(forecasts[name][row, : len(given)], given, rtol=1e-4)
            assert np.isnan(forecasts[name][row, len(given) :]).all()
    predicted = targets.summaries(labels, pool.layout, history.rows)
    np.testing.assert_allclose(predicted, true_summaries, atol=1e-4)


# From a result's number and a random generator to one value of a field, or None for no field.
ODD_VALUES = {
    "constant": lambda i, random: 0.1,
    "zero": lambda i, random: 0.0,
    "huge": lambda i, random: LARGEST * random.choice([-1, 1]),
    "tiny": lambda i, random: 1e-44 * random.random(),
    "one wild result": lambda i, random: LARGEST if i == 7 else random.normal(),
    "holes": lambda i, random: random.choice([NAN, np.inf, random.normal()]),
    "one result": lambda i, random: random.normal() if i == 7 else None,
    "from midway": lambda i, random: random.normal() if i > 10 else None,
    "changing channels": lambda i, random: random.normal(size=i % 3),
    "many channels": lambda i, random: random.normal(size=local_fields.MOST_CHANNELS + 1),
}


@pytest.mark.parametrize("odd", ODD_VALUES)
def test_odd_fields_give_sound_labels_and_forecasts(told, odd):
    random = np.random.default_rng(0)
    made = [nx.Graph(), nx.empty_graph(2), *(nx.cycle_graph(3 + i % 3) for i in range(22))]
    results = [
        {
            "J": NAN if i % 5 == 4 else i,  # a design that fails may still give its fields
            "nodes": {node: ODD_VALUES[odd](i, random) for node in graph},
            "edges": {edge: ODD_VALUES[odd](i, random) for edge in graph.edges},
            "fixed": [ODD_VALUES[odd](i, random) for _ in range(5)],
            "growing": [ODD_VALUES[odd](i, random) for _ in range(i)],
        }
        for i, graph in enumerate(made)
    ]
    pool, history = told(made, results)
    earlier = Targets.fit(pool.layout, history.take(np.arange(9)), None)[0]
    targets, (labels, true_summaries) = Targets.fit(pool.layout, history, earlier)
    for table, width in zip(labels, targets.widths, strict=True):
        assert width == 0 if table is None else table.shape[1] == width
    for table in filter(lambda table: table is not None, [*labels, true_summaries]):
        assert not (np.abs(table) > 100).any()

    stored = from_arrays(Targets, to_arrays(targets))
    for rows in (np.arange(0), np.arange(2), np.arange(24)):
        layout = pool.layout
        lengths = len(rows), layout.node_counts[rows].sum(), 2 * layout.edge_counts[rows].sum()
        shapes = zip(lengths, targets.widths, strict=True)
        outputs = Items(*(30 * random.standard_normal(shape, np.float32) for shape in shapes))
        predicted = stored.summaries(outputs, layout, rows)
        assert predicted.shape == (len(rows), true_summaries.shape[1])
        assert np.isfinite(predicted).all()
        forecasts = stored.forecasts(outputs, layout, rows)
        np.testing.assert_equal(forecasts, targets.forecasts(outputs, layout, rows))
        assert all(len(f) == len(rows) and not np.isinf(f).any() for f in forecasts.values())


def test_a_constant_field_is_forecast_as_itself_and_teaches_nothing(told):
    result = {"J": 0, "nodes": {0: 1e-9, 1: 1e-9}, "wave": [1e-9, 3e-9], "long": np.arange(5e3) / 7}
    pool, history = told([nx.path_graph(2)] * 30, [result] * 30)
    targets, (labels, true_summaries) = Targets.fit(pool.layout, history, None)
    assert not labels.graphs[:, NUMBERS:].any() and not true_summaries.size
    outputs = Items(*map(np.ones, zip((1, 2, 2), targets.widths, strict=True)))
    forecasts = targets.forecasts(outputs, pool.layout, np.arange(1))
    np.testing.assert_allclose(forecasts["nodes"].ravel(), [1e-9, 1e-9], rtol=1e-6)
    np.testing.assert_allclose(forecasts["wave"].ravel(), [1e-9, 3e-9], rtol=1e-6)


def test_summaries_leave_out_the_goal_and_whatever_is_known_rare_or_repeated(told):
    goal, mass, peak, other, rare = np.random.default_rng(0).random((5, 40))
    made = [nx.Graph([(0, 1)], mass=each) for each in mass]
    results = [
        {"J": goal[i], "f": {0: peak[i]}, "cubed": -(peak[i] ** 3), "other": other[i], "one": 1}
        | ({"rare": rare[i]} if i < 5 else {})
        for i in range(40)
    ]
    pool, history = told(made, results, known=["mass"])
    found = Targets.fit(pool.layout, history, None)[1].summaries
    assert found.shape == (40, 2)
    assert spearmanr(found[:, 0], peak).statistic == pytest.approx(1)
    assert spearmanr(found[:, 1], other).statistic == pytest.approx(1)


def test_any_number_of_metrics_fits_the_same_outputs(told):
    values = np.random.default_rng(0).random((20, 100))
    results = [{"J": 0} | {f"m{i}": x for i, x in enumerate(row)} for row in values]
    pool, history = told([nx.path_graph(2)] * 20, results)
    labels = Targets.fit(pool.layout, history, None)[1].labels
    assert labels.graphs.shape == (20, NUMBERS) and np.isfinite(labels.graphs).all()


def test_modes_rebuild_tables_of_low_rank_and_stay_put_as_results_come():
    random = np.random.default_rng(0)
    table = random.normal(size=(600, 3)) @ np.eye(3, 12)[:, random.permutation(12)]
    tables = [1e6 * table[:, :7] + 5, 1e-6 * table[:, 7:], table[:, ::-1]]
    first = Modes.fit([each[:200] for each in tables], 3, None)
    later = Modes.fit(tables, 3, first.axes)
    rebuilt = later.tables(later.amplitudes(tables), [7, 5, 12])
    for found, expected in zip(rebuilt, tables, strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-6 * np.abs(expected).max())
    assert later.amplitudes(tables) == pytest.approx(first.amplitudes(tables), abs=0.4)


def test_an_array_that_few_results_have_labels_just_those(told):
    results = [{"J": 0} for _ in range(400)]
    for row, height in ((1, 1.0), (3, 2.0), (5, 4.0)):
        results[row]["wave"] = [height, NAN, -height]
    arrays, amplitudes, _ = ArrayFields.fit(told([nx.path_graph(2)] * 400, results)[1], None)
    assert np.flatnonzero(np.isfinite(amplitudes).any(axis=1)).tolist() == [1, 3, 5]
    assert arrays.forecasts(amplitudes[1:6:2])["wave"][:, 0] == pytest.approx([1, 2, 4])


@pytest.mark.parametrize("lengths", [range(40, 60), [array_fields.MOST_POINTS + 1] * 20])
def test_a_curve_is_learned_by_its_shape_whatever_its_length(told, lengths):
    heights = np.random.default_rng(0).normal(size=20)
    curves = [h * np.sin(np.linspace(0, 3, n)) for h, n in zip(heights, lengths, strict=True)]
    _, history = told([nx.path_graph(2)] * 20, [{"J": 0, "curve": curve} for curve in curves])
    _, amplitudes, found = ArrayFields.fit(history, None)
    assert abs(np.corrcoef(amplitudes[:, 0], heights)[0, 1]) > 0.9999
    expected = [[c.max(), c.min(), c.mean(), np.linalg.norm(c) / len(c) ** 0.5] for c in curves]
    np.testing.assert_allclose(found, expected, rtol=1e-5)
