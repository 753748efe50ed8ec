"""The two things that can be plugged in: strategies and models.

Both are pure: all they remember between calls is the `state` they return, which a study commits
with each batch. `key` is an integer seed for `np.random.default_rng` or `jax.random.key`.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple, Protocol, runtime_checkable

import numpy as np

from downselect.graphs.pool import Pool
from downselect.history import History

State = Mapping[str, np.ndarray]


class Recall(NamedTuple):
    """An estimate of the share of the true top k that has been evaluated, with a 90% interval."""

    estimate: float
    low: float
    high: float

    def reaches(self, share: float) -> bool:
        """Whether to stop: the estimate is there, and the low end misses at most twice as much."""
        return self.estimate >= share and self.low >= 1 - 2 * (1 - share)

    def __str__(self) -> str:
        return f"{self.estimate:.0%} (estimate; 90% interval {self.low:.0%} to {self.high:.0%})"


class Outlook(NamedTuple):
    """What a strategy believes of the unevaluated graphs.

    `rows` is the shortlist, likeliest first, and `probability` each one's chance of belonging to
    the top k. `sets` names groups of rows, such as the paper's "Predicted 1".
    """

    rows: np.ndarray
    probability: np.ndarray | None = None
    recall: Recall | None = None
    sets: Mapping[str, np.ndarray] = {}


class Proposal(NamedTuple):
    """The graphs to evaluate next, as rows of the pool.

    Rows beyond the count that was asked for are queued. No rows means "wait" while graphs are
    pending, and "finished" otherwise. `forecasts` holds arrays with an entry for each row; each
    is stored with its graph and comes back in the history. `diagnostics` is kept for the user.
    """

    rows: np.ndarray
    state: State = {}
    diagnostics: Mapping[str, Any] = {}
    forecasts: Mapping[str, np.ndarray] = {}
    outlook: Outlook | None = None


class Scores(NamedTuple):
    """A model's guess at `history.target` for each row it was asked about.

    `spread` is a standard deviation, and `samples` has a row for each draw or committee member.
    `forecasts` is passed on as in `Proposal`: an array named like one that `evaluate` returns is
    a predicted field, and gets a PMSE map in the report.
    """

    mean: np.ndarray
    spread: np.ndarray | None = None
    samples: np.ndarray | None = None
    state: State = {}
    forecasts: Mapping[str, np.ndarray] = {}


@runtime_checkable
class Strategy(Protocol):
    def propose(self, key: int, state: State, pool: Pool, history: History, count: int) -> Proposal:
        """Choose about `count` of `history.free`. With a count of 0, only the outlook is wanted."""


@runtime_checkable
class Model(Protocol):
    def score(
        self, key: int, state: State, pool: Pool, history: History, rows: np.ndarray
    ) -> Scores:
        """Learn `history.target` on `history.rows`, and score `rows`."""


def nest(name: str, state: State) -> dict[str, np.ndarray]:
    """A part's state, under names that cannot clash with another part's."""
    return {f"{name}/{key}": value for key, value in state.items()}


def part(name: str, state: State) -> dict[str, np.ndarray]:
    """What `nest` put under `name`."""
    return {k.removeprefix(f"{name}/"): v for k, v in state.items() if k.startswith(f"{name}/")}
