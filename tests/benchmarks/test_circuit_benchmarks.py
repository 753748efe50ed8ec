from functools import partial

import numpy as np
import pandas as pd
import pytest

import downselect as ds
from downselect_benchmarks import circuit_fit, tables
from downselect_benchmarks.suite import Bench
from downselect_problems import circuit


def test_rc43k_has_the_best_known_values():
    pool = tables.rc43k()
    ranked = np.sort(pool.values("J"))
    assert len(pool) == 43249
    assert ranked[[0, 99, 999, 21624]] == pytest.approx([9.289e-5, 2.818e-4, 5.868e-4, 0.464], 1e-3)
    assert pool["rc-06112"].graph == {"id": "rc-06112", "J": ranked[0], "components": 10}


@pytest.mark.parametrize("name", ["rc5", "rc5-bump", "rc5-shelf"])
def test_a_table_holds_what_the_live_evaluator_gives(name):
    pool, problem = tables.TABLES[name].load(), tables.TABLES[name].problem()
    values = pool.values("J")
    assert len(pool) == 9520
    assert len(np.unique(np.round(np.log(np.sort(values)[:100]), 3))) > 20
    for row in np.argsort(values)[[0, 50, 500, 3000, 6000, 9000]]:
        assert problem.evaluate(problem.pool.graph(row))["J"] == pytest.approx(values[row], 1e-2)


def test_recomputing_resumes_and_writes_the_bundled_form(tmp_path, monkeypatch):
    small = tables.Table(tables.rc5, {"J": "min"}, partial(circuit, 2))
    monkeypatch.setitem(tables.TABLES, "rc2", small)
    ds.search(circuit(2), budget=5, strategy="random", path=tmp_path / "rc2")
    written = pd.read_csv(tables.recompute("rc2", tmp_path))
    pd.testing.assert_frame_equal(written, pd.read_csv(tables.DATA / "rc5.csv.gz")[:16], rtol=1e-4)
    with pytest.raises(ds.InputError, match="rc43k, rc5"):
        tables.recompute("rc44k", tmp_path)


def test_the_fit_reaches_the_best_known_values(tmp_path):
    summary = circuit_fit.run(Bench(tmp_path, quick=True)).set_index("sample")
    assert (summary.loc[["best", "random"], "within_1_percent"] >= 0.95).all()
    assert np.isfinite(summary["speed_ratio"]).all()
    assert len(pd.read_csv(tmp_path / "circuit-fit-circuits.csv")) == 40
