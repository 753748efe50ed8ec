import numpy as np
import pytest

import downselect as ds


class Counting:
    """Scores each row as `slope` times its number, and counts its calls in its state."""

    def __init__(self, slope, spread=None):
        self.slope, self.spread = slope, spread

    def score(self, key, state, pool, history, rows):
        spread = self.spread and np.full(len(rows), self.spread)
        calls = state.get("calls", 0) + self.slope
        return ds.Scores(self.slope * rows, spread, None, {"calls": calls}, {"calls": calls})


class Says:
    """Has fixed means, and forecasts a field by its `name`."""

    def __init__(self, means, spread=None, name="field"):
        self.means, self.spread, self.name = means, spread, name

    def score(self, key, state, pool, history, rows):
        return ds.Scores(self.means[rows], self.spread and np.full(len(rows), self.spread))

    def forecast(self, state, pool, history, rows):
        return {self.name: self.means[rows]}


NO_RESULTS = ds.History.of(np.zeros(0, int), np.zeros(0))


def test_a_blend_starts_with_equal_weights_and_the_spread_of_the_mixture():
    scores = ds.Blend([Counting(1), Counting(5, spread=0.4)]).score(
        0, {}, None, NO_RESULTS, np.arange(3)
    )
    assert scores.mean == pytest.approx([0, 3, 6])
    assert scores.spread == pytest.approx(np.hypot(0.4, [0, 2, 4]))


def test_a_committee_is_as_unsure_as_its_members_differ():
    scores = ds.Committee([Counting(1), Counting(5)]).score(0, {}, None, NO_RESULTS, np.arange(3))
    assert scores.spread.tolist() == [0, 2, 4] and scores.samples[1].tolist() == [0, 5, 10]


@pytest.mark.parametrize(("earlier", "calls"), [([1, 5], 10), ([1, 5, 5], 5)])
def test_members_get_their_own_states_back_unless_the_blend_has_changed(earlier, calls):
    task = None, NO_RESULTS, np.arange(3)
    state = ds.Blend(list(map(Counting, earlier))).score(0, {}, *task).state
    assert ds.Blend([Counting(1), Counting(5)]).score(0, state, *task).forecasts["calls"] == calls


def test_a_blend_comes_to_trust_the_member_that_predicted_well():
    truth = np.random.default_rng(0).normal(size=150)
    blend, state = ds.Blend([Says(truth[::-1]), Says(truth)]), {}
    for count in (20, 60, 100):
        history = ds.History.of(np.arange(count), truth[:count])
        scores = blend.score(0, state, None, history, np.arange(count, 150))
        state = scores.state
    assert np.corrcoef(scores.mean, truth[100:])[0, 1] > 0.98, "with equal weights it is 0.7"


def after_some_rounds(blend, truth):
    """The scores of the graphs from 500 on, once the others have come in rounds of 50."""
    state = {}
    for count in range(50, 501, 50):
        history = ds.History.of(np.arange(count), truth[:count])
        scores = blend.score(0, state, None, history, np.arange(count, len(truth)))
        state = scores.state
    return scores


@pytest.mark.parametrize("claimed", [0.1, 0.6, 1.2])
def test_the_spread_comes_to_match_the_errors_whatever_the_members_claim(claimed):
    means, errors = np.random.default_rng(0).normal(size=(2, 2000)) * [[0.8], [0.6]]
    scores = after_some_rounds(ds.Blend([Says(means, claimed)] * 2), means + errors)
    assert scores.spread == pytest.approx(0.6, rel=0.2)


@pytest.mark.parametrize("order", [1, -1])
def test_each_field_is_forecast_by_the_most_trusted_member_that_has_it(order):
    truth, rows = np.random.default_rng(0).normal(size=600), np.arange(500, 600)
    blend = ds.Blend([Says(truth), Says(-truth), Says(truth[::-1], name="other")][::order])
    state = after_some_rounds(blend, truth).state
    forecasts = blend.forecast(state, None, NO_RESULTS, rows)
    np.testing.assert_equal(forecasts, {"field": truth[rows], "other": truth[::-1][rows]})
    assert ds.Blend(blend.members[:2]).forecast(state, None, NO_RESULTS, rows) == {}
