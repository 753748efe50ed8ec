import numpy as np
import pytest
import scipy.optimize

from downselect.models.link import Link


def planted(summaries):
    return summaries[:, 2] * summaries[:, 5] / 2 + np.tanh(summaries[:, 2])


@pytest.mark.parametrize("seed", range(3))
def test_it_finds_a_function_of_two_summaries_among_noise(seed):
    known, new = np.random.default_rng(seed).normal(size=(2, 80, 16))
    link = Link.fit(seed, known, planted(known))
    assert set(np.argsort(link.stretch)[-2:]) == {2, 5}
    assert np.mean((link(new) - planted(new)) ** 2) < 0.1 * planted(new).var()
    assert link.trust > 0.7


def test_it_does_not_claim_to_explain_noise():
    tables = np.random.default_rng(0).normal(size=(4, 80, 17))
    assert np.mean([Link.fit(0, table[:, 1:], table[:, 0]).trust for table in tables]) < 0.05


def test_results_that_lack_a_summary_are_left_out():
    known = np.random.default_rng(0).normal(size=(90, 6))
    target = planted(known)
    known[60:, 0] = np.nan
    np.testing.assert_equal(Link.fit(0, known, target), Link.fit(0, known[:60], target[:60]))
    assert Link.fit(0, known[57:], target[57:]) is None
    assert Link.fit(0, known, np.ones(90)) is None


def test_the_gradient_that_tunes_it_agrees_with_differences(monkeypatch):
    minimize, errors = scipy.optimize.minimize, []

    def checking(cost, start, **options):
        for point in start + np.random.default_rng(0).normal(size=(3, len(start))):
            differences = scipy.optimize.approx_fprime(point, lambda x: cost(x)[0], 1e-6)
            errors.append(np.abs(cost(point)[1] - differences).max() / np.abs(differences).max())
        return minimize(cost, start, **options)

    monkeypatch.setattr(scipy.optimize, "minimize", checking)
    known = np.random.default_rng(0).normal(size=(40, 6))
    Link.fit(0, known, planted(known))
    assert errors and max(errors) < 1e-4
