"""Iterative Classification for Downselection (Sirico and Herber, IDETC 2023, arXiv 2303.09770)."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from downselect.base.arrays import best_first
from downselect.base.classification import Confusion
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.models.graphconv import GraphConv
from downselect.models.training import device
from downselect.protocols import Outlook, Proposal, State, nest, part
from downselect.strategies.random import at_random

_NONE = np.zeros(0, int)


@dataclass(frozen=True)
class Paper:
    """Evaluate a random share of the pool; then halve the candidates, again and again.

    Each iteration splits the known set at its median, trains a new classifier on 80% of it, and
    keeps only Known 1 and Predicted 1. If too few known graphs are left, some of Predicted 1 are
    evaluated first. `result.sets` has the last iteration's four sets, and each iteration's as
    "Known 1 (2)" and so on. `result.rounds` has each model's measures on its other 20%.

    Args:
        known: The share of the pool that is evaluated at first.
        iterations: How many classifiers are trained.
        least_known: The known set is topped up to this, or to its first size if that is less.
        evaluate_final: Whether to go on to evaluate the last Predicted 1, best first.
    """

    known: float = 0.2
    iterations: int = 4
    least_known: int = 2000
    evaluate_final: bool = True
    model: GraphConv = field(default_factory=GraphConv)
    name: str = "paper"

    def propose(self, key: int, state: State, pool: Pool, history: History, count: int) -> Proposal:
        state = dict(state)
        if not count or len(history.pending):
            return _proposal(_NONE, state, {})
        first = max(int(np.ceil(self.known * len(pool))), 10)
        if "iteration" not in state:
            if len(history) < first:
                return _proposal(at_random(key, history, first - len(history)), state, {})
            state |= {"iteration": np.array(0), "known": history.rows, "unknown": history.free}
        notes: dict[str, Any] = {"iterations": []}
        random = np.random.default_rng(key)
        while state["iteration"] < self.iterations:
            known = np.intersect1d(np.append(state["known"], state["unknown"]), history.rows)
            unknown = np.intersect1d(state["unknown"], history.free)
            short = min(self.least_known, first) - len(known)
            if not len(unknown):
                break
            if short > 0:
                return _proposal(random.permutation(unknown)[:short], state, notes)
            sets, measures = self._iterate(random, pool, history, known, unknown)
            number = int(state["iteration"]) + 1
            state |= nest("sets", sets | {f"{name} ({number})": sets[name] for name in sets})
            state |= {"known": sets["Known 1"], "unknown": sets["Predicted 1"]}
            state["iteration"] = np.array(number)
            notes["iterations"].append({"iteration": number, **measures})
            notes |= {"device": device(), **measures}
        final = state["unknown"][np.isin(state["unknown"], history.free)]
        return _proposal(final if self.evaluate_final else _NONE, state, notes)

    def _iterate(
        self,
        random: np.random.Generator,
        pool: Pool,
        history: History,
        known: np.ndarray,
        unknown: np.ndarray,
    ) -> tuple[dict[str, np.ndarray], dict[str, float]]:
        target = np.zeros(len(pool))
        target[history.rows] = history.target
        known = random.permutation(known)
        good = np.zeros(len(known), bool)
        good[best_first(target[known], (len(known) + 1) // 2)] = True
        split = max(int(0.8 * len(known)), 1)
        weights = self.model.fit(int(random.integers(2**30)), pool, known[:split], good[:split])
        tested = self.model.logits(weights, pool, known[split:]) > 0
        logits = self.model.logits(weights, pool, unknown)
        order = best_first(logits)
        kept = logits[order] > 0
        sets = {
            "Known 1": known[good],
            "Known 0": known[~good],
            "Predicted 1": unknown[order[kept]],
            "Predicted 0": unknown[order[~kept]],
        }
        return sets, Confusion.of(tested, good[split:]).measures()


def _proposal(rows: np.ndarray, state: State, notes: dict[str, Any]) -> Proposal:
    sets = part("sets", state)
    order = np.append(sets.get("Predicted 1", _NONE), sets.get("Predicted 0", _NONE))
    return Proposal(rows, state, notes, outlook=Outlook(order, sets=sets))
