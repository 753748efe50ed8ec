"""How much of the true top k a sequence of evaluations holds."""

import numpy as np

from downselect.base import ranking
from downselect.problem import Problem
from downselect.study.snapshot import sign


class Truth:
    """The answers of a pool: `values[name]` has a metric for every graph, NaN where it has none.

    With one goal, recall is the share of the top k evaluated, where graphs tied with the k-th
    fill only the places that ties hold. With several, it is the share of the front's distinct
    points. `share` is the recall at which a search's cost is read.
    """

    def __init__(self, problem: Problem, values: dict[str, np.ndarray], top_k: int) -> None:
        self.points = np.column_stack([sign(problem, name) * values[name] for name in problem.goal])
        self.feasible = np.isfinite(np.column_stack([values[n] for n in problem.metrics])).all(
            axis=1
        )
        for name, (low, high) in problem.limits.items():
            self.feasible &= (values[name] >= low) & (values[name] <= high)
        self.top_k = min(top_k, int(self.feasible.sum()))
        self.share = 0.88 if len(problem.goal) == 1 else 0.8

    @classmethod
    def of(cls, problem: Problem, top_k: int) -> "Truth":
        """For a problem whose pool carries its metrics."""
        return cls(problem, {name: problem.pool.values(name) for name in problem.metrics}, top_k)

    def recall(self, rows: np.ndarray) -> np.ndarray:
        """The recall after each of `rows`."""
        if not self.top_k:
            return np.zeros(len(rows))
        points, feasible = self.points[self.feasible], self.feasible[rows]
        if points.shape[1] > 1:
            wanted = np.unique(points[ranking.front(points)], axis=0)
            new = np.zeros(len(rows))
            for point in wanted:
                new[np.flatnonzero(feasible & (self.points[rows] == point).all(axis=1))[:1]] = 1
            return np.cumsum(new) / len(wanted)
        last = np.partition(points[:, 0], -self.top_k)[-self.top_k]
        values = np.where(feasible, self.points[rows, 0], -np.inf)
        tied = np.minimum(np.cumsum(values == last), self.top_k - (points > last).sum())
        return (np.cumsum(values > last) + tied) / self.top_k

    def cost(self, rows: np.ndarray, share: float | None = None) -> float:
        """The evaluations until recall reached `share`, or NaN if it never did."""
        reached = np.flatnonzero(self.recall(rows) >= (share or self.share) - 1e-9)
        return float(reached[0] + 1) if len(reached) else np.nan
