import numpy as np
import pytest
from scipy.spatial.distance import cdist

import downselect as ds
from downselect.features import counts
from downselect.models.gaussian import Hyperparameters, posterior, tune
from downselect.models.kernels import matern, tanimoto


def test_the_posterior_agrees_with_the_textbook(graphs):
    features, known, rows = counts.subtrees(ds.Pool(graphs(90))), np.arange(70), np.arange(70, 90)
    roots = np.sqrt(counts.matrix(features).toarray().astype(float))
    dots = roots @ roots.T
    kernel = dots / (dots.diagonal()[:, None] + dots.diagonal() - dots)
    target = np.random.default_rng(0).normal(size=70)
    gains = kernel[70:, :70] @ np.linalg.inv(kernel[:70, :70] + 0.05 * np.eye(70))
    mean, variance = posterior(tanimoto(features, known), known, 0.05, target, rows, 1.0)
    assert mean == pytest.approx(gains @ target, abs=1e-3)
    assert variance == pytest.approx(1 - (gains * kernel[70:, :70]).sum(axis=1), abs=1e-3)


def test_the_matern_kernel_agrees_with_its_formula():
    points = np.random.default_rng(0).integers(-100, 100, (9, 4), dtype=np.int8)
    r = np.sqrt(3) * cdist(points, points[:5]) / 150
    found = matern(points, np.arange(5), length=150)(np.arange(9))
    assert found == pytest.approx((1 + r) * np.exp(-r), abs=1e-5)


def test_tuning_finds_the_kernel_and_the_noise_that_made_the_results():
    random, rows = np.random.default_rng(0), np.arange(300)
    grams = [matern(random.normal(size=(300, 2)), rows, 1.0)(rows) for _ in range(2)]
    target = random.multivariate_normal(np.zeros(300), 2 * grams[1] + 0.3 * np.eye(300))
    tuned = Hyperparameters.start(("idle", "true"))
    for _ in range(5):
        tuned = tune(tuned, grams, target)
    assert tuned.weights[0] < 0.2 and tuned.weights[1] == pytest.approx(2, rel=0.4)
    assert tuned.noise == pytest.approx(0.3, rel=0.3)


def test_a_state_for_other_kernels_means_a_fresh_start(graphs):
    pool, rows = ds.Pool(graphs(30)), np.arange(30)
    task = pool, ds.History.of(rows[:20], rows[:20] % 7), rows[20:]
    model = ds.GaussianProcess(["pairs"])
    fresh = model.score(0, {}, *task)
    assert (model.score(0, fresh.state, *task).mean != fresh.mean).all()
    for state in (ds.GaussianProcess(["near"]).score(0, {}, *task).state, {"weights": np.ones(2)}):
        assert (model.score(0, state, *task).mean == fresh.mean).all()


def test_an_unknown_kernel_is_refused():
    with pytest.raises(ds.InputError, match=r"no kernel 'subtree'.*subtrees"):
        ds.GaussianProcess(["subtree"])
