"""How much of the true top k a sequence of evaluations holds."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from downselect.base import ranking
from downselect.history import History
from downselect.problem import Problem

# A search's cost is read where its recall reaches these shares. The method of Sirico and Herber
# (IDETC 2023) kept 88 of its top 100. A front has few points, so its last ones say little.
TOP_SHARE = 0.88
FRONT_SHARE = 0.8
# A recall is a ratio of counts, which rounding may leave just under the share that it equals.
_ROUNDING = 1e-9


def wanted_share(problem: Problem) -> float:
    """The recall at which the cost of a search on this problem is read."""
    return TOP_SHARE if len(problem.goal) == 1 else FRONT_SHARE


class Truth:
    """The answers of a pool: `values[name]` has a metric for every graph, NaN where it has none.

    With one goal, recall is the share of the top k that has been evaluated. Graphs tied with the
    k-th fill only the places that ties hold. With several goals, recall is the share of the Pareto
    front's distinct points. Values that differ by no more than a goal's `tolerance` are tied.

    Attributes:
        points: The goals of each graph, signed so that higher is better.
        signs: The factor of each goal, which also turns a point back into the user's signs.
        feasible: Which graphs have every metric, within the limits.
        share: The recall at which a search's cost is read.
    """

    def __init__(
        self, problem: Problem, values: Mapping[str, np.ndarray], top_k: int, tolerance: Any = 0
    ) -> None:
        tolerances = problem.tolerances(tolerance)
        self._tolerance = np.array([tolerances.get(name, 0.0) for name in problem.goal])
        self.signs = np.array([problem.sign(name) for name in problem.goal])
        self.points = self.signs * np.column_stack([values[name] for name in problem.goal])
        self.feasible = _feasible(problem, values)
        self.top_k = min(top_k, int(self.feasible.sum()))
        self.share = wanted_share(problem)

    @classmethod
    def of(cls, problem: Problem, top_k: int, tolerance: Any = 0) -> "Truth":
        """For a problem whose pool carries its metrics."""
        values = {name: problem.pool.values(name) for name in problem.metrics}
        return cls(problem, values, top_k, tolerance)

    def recall(self, rows: np.ndarray) -> np.ndarray:
        """The recall after each of `rows`."""
        if not self.top_k:
            return np.zeros(len(rows))
        return self._top_recall(rows) if len(self.signs) == 1 else self._front_recall(rows)

    def cost(self, rows: np.ndarray, share: float | None = None) -> float:
        """The evaluations until recall reached `share`, or NaN if it never did."""
        reached = np.flatnonzero(self.recall(rows) >= (share or self.share) - _ROUNDING)
        return float(reached[0] + 1) if len(reached) else np.nan

    def _top_recall(self, rows: np.ndarray) -> np.ndarray:
        candidates = self.points[self.feasible, 0]
        kth_best = np.partition(candidates, -self.top_k)[-self.top_k]
        lowest, highest = kth_best - self._tolerance[0], kth_best + self._tolerance[0]
        places_for_ties = self.top_k - np.count_nonzero(candidates > highest)
        found = np.where(self.feasible[rows], self.points[rows, 0], -np.inf)
        better = np.cumsum(found > highest)
        tied = np.minimum(np.cumsum(found >= lowest) - better, places_for_ties)
        return (better + tied) / self.top_k

    def _front_recall(self, rows: np.ndarray) -> np.ndarray:
        candidates = self.points[self.feasible]
        front = np.unique(candidates[ranking.front(candidates)], axis=0)
        feasible, found = self.feasible[rows], self.points[rows] + self._tolerance
        new_points = np.zeros(len(rows), int)
        for point in front:
            at_point = feasible & (found >= point).all(axis=1)
            new_points[np.flatnonzero(at_point)[:1]] += 1
        return np.cumsum(new_points) / len(front)


def _feasible(problem: Problem, values: Mapping[str, np.ndarray]) -> np.ndarray:
    """Which graphs a study would count as feasible, had it evaluated them all."""
    table = np.column_stack([values[name] for name in problem.metrics])
    everything = dataclasses.replace(
        History.of(np.arange(len(table)), table[:, 0]),
        ok=np.isfinite(table).all(axis=1),
        values=table,
        names=tuple(problem.metrics),
        limits=problem.limits,
    )
    return everything.feasible
