"""The part `features`: what it measures, and that its inputs are what they claim to be."""

import networkx as nx
import pytest
from typer.main import get_command

import downselect as ds
from downselect.cli import application
from downselect_benchmarks import timing_inputs, timings
from downselect_benchmarks.suite import Bench
from downselect_benchmarks.timing_features import FEATURES


@pytest.fixture
def prepared(tmp_path, monkeypatch):
    """A feature's call, in a folder that holds its inputs."""

    def prepared(name, size):
        timings.lay_out(FEATURES[name], size, tmp_path, tmp_path / "work")
        monkeypatch.chdir(tmp_path / "work")
        return FEATURES[name].prepare(size)

    return prepared


def test_the_table_has_the_figures_of_both_sizes(tmp_path):
    row = timings.run(Bench(tmp_path, quick=True)).iloc[0]
    assert (row["feature"], row["size"]) == ("read JSON Lines", 100)
    assert 3 < row["api_s_ratio"] < 50, "reading is linear, and the imports are left out"
    assert row["api_s_ratio"] == pytest.approx(row["api_s_10x"] / row["api_s"], rel=0.3)
    assert row["command_s"] > 2 * row["api_s"] and row["command_mb"] > 20 + row["api_mb"]


def test_the_command_line_takes_every_command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    commands = get_command(application()).commands
    for feature in FEATURES.values():
        if feature.size:
            name, *words = feature.words(feature.size)
            commands[name].make_context(name, words)  # which raises at an unknown option


@pytest.mark.parametrize(
    "format",
    ["JSON Lines", "indented JSON", "GraphML", "CSV tables", "a workbook", "TUDataset", "MATLAB"],
)
def test_each_reader_is_given_the_same_graphs(format, prepared):
    for read, made in zip(prepared(f"read {format}", 3)(), timing_inputs.pool(3), strict=True):
        assert nx.is_isomorphic(nx.Graph(read), nx.Graph(made))


@pytest.mark.parametrize("name", ["tell a CSV file", "tell a workbook", "tell jobs"])
def test_what_is_told_answers_every_graph_that_is_out(name, prepared):
    assert prepared(name, 50)().recorded == {"ok": 5}
    assert ds.Study.open(FEATURES[name].words(50)[1]).pending == []
