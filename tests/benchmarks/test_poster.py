import numpy as np
import pandas as pd
import pytest

from downselect_benchmarks import poster
from downselect_benchmarks.suite import Bench
from downselect_problems.contact.body import make_body
from downselect_problems.contact.meshes import holed_block


@pytest.fixture(scope="module")
def body():
    return make_body(*holed_block(8))


def solved(body, inputs):
    return np.array([poster.vertical_stress(body, sample) for sample in inputs])


def test_equivalent_samples_are_what_the_solver_gives(body):
    random = np.random.default_rng(0)
    inputs = random.uniform(poster.LOWEST, poster.HIGHEST, (8, 3))
    x, y = poster.equivalents(inputs, solved(body, inputs), poster.mirror_order(body), random)
    assert set(x[:, 0] / inputs[:, 0]) == {-1, 1}
    assert np.abs(y - solved(body, x)).max() < 1e-6 * np.abs(y).max()


def test_training_sees_only_the_training_samples(monkeypatch):
    monkeypatch.setattr(poster, "EPOCHS", 3)
    random = np.random.default_rng(0)
    inputs, outputs = random.uniform(1, 2, (200, 3)), random.normal(size=(200, 2))
    held_out = (np.arange(200) >= 75)[:, None]
    first, second = (
        poster.train(inputs + shift, outputs + shift, [1, 0], poster.RECIPES["symmetries"], 0)
        for shift in (0, 5 * held_out)
    )
    assert np.array_equal(first.predict(inputs), second.predict(inputs))


def test_the_surrogate_of_the_full_mesh_is_as_accurate_as_the_poster_s():
    body, seed = make_body(*holed_block()), poster.SEEDS[0]
    inputs = np.random.default_rng(seed).uniform(poster.LOWEST, poster.HIGHEST, (200, 3))
    outputs, recipe = solved(body, inputs), poster.RECIPES["symmetries"]
    surrogate = poster.train(inputs, outputs, poster.mirror_order(body), recipe, seed)
    errors = (surrogate.predict(inputs[100:]) - outputs[100:]) / outputs[:75].std(axis=0)
    assert np.mean(errors**2) < 0.03


def test_the_quick_experiment_learns_and_draws(tmp_path):
    table = poster.run(Bench(tmp_path, quick=True)).set_index("recipe")
    assert table.loc["symmetries", "test_mse"] < table.loc["poster", "test_mse"] < 0.5
    assert table["mean_pmse"].to_numpy() == pytest.approx(table["test_mse"].to_numpy())
    last = pd.read_csv(tmp_path / "poster/epochs.csv").query("epoch == 240")
    assert last["test"].to_numpy() == pytest.approx(table["test_mse"].to_numpy(), rel=1e-4)
    assert {"test-mse.png", "pmse-poster.png"} <= {path.name for path in tmp_path.glob("poster/*")}
