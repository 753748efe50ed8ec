import numpy as np
import pytest

from downselect_benchmarks import contact_speed
from downselect_benchmarks.suite import Bench
from downselect_problems.contact.problem import MODULI
from downselect_problems.contact.simulation import pad_model
from downselect_problems.contact.solver import press

pytest.importorskip("felupe")


def test_felupe_agrees_on_the_holed_block(tmp_path):
    row = contact_speed.run(Bench(tmp_path, quick=True)).iloc[0]
    assert row["force_difference"] < 1e-6
    assert row["stress_difference"] < 1e-6


def test_felupe_agrees_on_a_pad_of_three_materials_under_a_force():
    model = pad_model("HsssH/fHHHf/sfffs", 28.0, MODULI, 1.0)
    state = press(model, force=10.0)
    other = contact_speed.felupe_press(model, state.move, steps=3)
    assert other.force == pytest.approx(10, rel=1e-6)
    assert np.abs(other.displacement - state.displacement).max() < 1e-6
