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


def test_a_blend_has_equal_weights_and_the_spread_of_those_that_give_one():
    scores = ds.Blend([Counting(1), Counting(5, spread=0.4)]).score(0, {}, None, None, np.arange(3))
    assert scores.mean.tolist() == [0, 3, 6] and scores.spread.tolist() == [0.4] * 3


def test_a_committee_is_as_unsure_as_its_members_differ():
    scores = ds.Committee([Counting(1), Counting(5)]).score(0, {}, None, None, np.arange(3))
    assert scores.spread.tolist() == [0, 2, 4] and scores.samples[1].tolist() == [0, 5, 10]


@pytest.mark.parametrize(("earlier", "calls"), [([1, 5], 10), ([1, 5, 5], 5)])
def test_members_get_their_own_states_back_unless_the_blend_has_changed(earlier, calls):
    task = None, None, np.arange(3)
    state = ds.Blend(list(map(Counting, earlier))).score(0, {}, *task).state
    assert ds.Blend([Counting(1), Counting(5)]).score(0, state, *task).forecasts["calls"] == calls
