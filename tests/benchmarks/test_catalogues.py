"""The benchmark of catalogues, and the rule that it writes in a shorter way than its source."""

import shutil

import networkx as nx
import numpy as np

import downselect as ds
from downselect_benchmarks import catalogues, known_counts
from downselect_benchmarks.suite import Bench


def test_the_quick_run_counts_and_times(tmp_path):
    table = catalogues.run(Bench(tmp_path, quick=True))
    assert table["listed"].tolist() == table["known"].tolist() == [16, 112]
    assert np.allclose(table["estimated"], table["known"], rtol=0.3)
    assert ("times_nauty" in table) == bool(shutil.which("nauty-geng"))


def test_the_rule_on_cycles_is_that_each_holds_two_junctions():
    parts = {"k": ds.Part((2, 5), 2), "m": ds.Part((0, 2), 1), "p": ds.Part((1, 2), (3, 4))}
    verdicts = set()
    for graph in ds.Catalogue(parts).pool():
        label = graph.nodes(data="label")
        kept = all([label[n] for n in cycle].count("p") >= 2 for cycle in nx.simple_cycles(graph))
        assert known_counts.two_junctions_a_cycle(graph) == kept
        verdicts.add(kept)
    assert verdicts == {True, False}
