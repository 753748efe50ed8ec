"""What each evaluation takes from the budget."""

import numpy as np

from downselect.evaluation import Task
from downselect.graphs.pool import Pool
from downselect.problem import Problem
from downselect.study.candidates import Candidates


class Prices:
    """Gives a task's cost. A level's costs are looked up again only when the pool has changed."""

    def __init__(self, problem: Problem, candidates: Candidates) -> None:
        self._problem, self._candidates = problem, candidates
        self._by_level: dict[str, tuple[Pool, np.ndarray]] = {}

    def __call__(self, task: Task) -> float:
        pool = self._candidates.pool
        priced_pool, costs = self._by_level.get(task.fidelity, (None, None))
        if costs is None or priced_pool is not pool:
            costs = self._problem.costs(pool, task.fidelity)
            self._by_level[task.fidelity] = pool, costs
        return float(costs[task.row])
