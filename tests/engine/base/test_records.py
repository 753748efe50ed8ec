from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pytest

from downselect.base.records import from_arrays, to_arrays


class Member(NamedTuple):
    name: str
    state: Mapping[str, np.ndarray]


class Team(NamedTuple):
    members: tuple[Member, ...]
    rounds: int
    noise: float
    rows: np.ndarray


MEMBERS = tuple(Member(f"lift/{n}", {"a/b": np.array(n)} if n % 2 else {}) for n in range(12))
ARRAYS = to_arrays(Team(MEMBERS, 3, 0.5, np.arange(4)))


def test_a_record_comes_back_whatever_the_order_of_its_arrays():
    team = from_arrays(Team, dict(sorted(ARRAYS.items(), reverse=True)))
    assert team[:3] == (MEMBERS, 3, 0.5) and team.rows.tolist() == [0, 1, 2, 3]
    assert not any(array.dtype.hasobject for array in ARRAYS.values())


@pytest.mark.parametrize(
    "arrays",
    [
        {},
        ARRAYS | {"extra": np.zeros(1)},
        ARRAYS | {"rounds": np.array(2.5)},
        ARRAYS | {"noise": np.zeros(2)},
        ARRAYS | {"members/length": np.array(11)},
        {name: array for name, array in ARRAYS.items() if name != "members/3/name"},
    ],
)
def test_anything_else_is_not_recognised(arrays):
    assert from_arrays(Team, arrays) is None
