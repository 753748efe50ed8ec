"""Moving an open study's window between rounds, so that a killed search resumes exactly."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

import numpy as np

from downselect.base import signals
from downselect.base.arrays import fold
from downselect.base.errors import InputError
from downselect.graphs.open_space import OpenSpace
from downselect.graphs.pool import Pool, record_of
from downselect.history import History
from downselect.problem import Problem
from downselect.protocols import Outlook, Strategy
from downselect.storage.store import ArrayGroup
from downselect.study import window
from downselect.study.candidates import Candidates
from downselect.study.ledger import Ledger

if TYPE_CHECKING:
    import networkx as nx

# The window moves in any case when it holds fewer free graphs than so many batches.
_BATCHES_IN_RESERVE = 4
_NO_ROWS = np.zeros(0, int)


class Mover:
    """Changes the window. Hold the choose lock for this.

    Each move is one transaction. It records the round and the number of results, so that a search
    that resumes does not move twice.
    """

    def __init__(self, ledger: Ledger, candidates: Candidates, problem: Problem) -> None:
        self._ledger, self._store = ledger, ledger.store
        self._candidates, self._problem = candidates, problem

    def move(self, strategy: Strategy, history: History, count: int) -> bool:
        """Bring new designs into view for a batch of `count`, if that is due. Say if it was.

        It is due as often as the models are refitted, or when few free graphs are left.
        """
        from downselect.strategies.fitting import REFIT_GROWTH  # which loads SciPy

        with self._store.transaction(write=False):
            now = {"round": self._store.round_count(), "results": history.result_count}
            last = self._store.setting("moved_at") or {"results": 0}
            seed = self._store.setting("seed")
            ranking = self._store.arrays(ArrayGroup.RANKING).get("rows", _NO_ROWS)
        has_learned = history.result_count > REFIT_GROWTH * last["results"]
        if last == now or not (has_learned or len(history.free) < _BATCHES_IN_RESERVE * count):
            return False
        seen = self._candidates.window
        parents = window.parents_of(seen, history, ranking)
        if getattr(strategy, "only_samples", False):
            parents = _NO_ROWS
        random = np.random.default_rng(fold(seed, "window", *now.values()))
        arguments = self._space, self._problem.admit, random, seen, parents, count
        designs, expansions = signals.interruptible(window.draw, *arguments)
        with self._store.transaction(), self._ledger.reading() as standing:
            moved = seen._replace(expansions=expansions)
            if designs is not None:
                requested = np.fromiter(standing.rows.requests, int)
                replaced = window.droppable(seen, requested, ranking)[: len(designs)]
                moved = moved.with_graphs(designs, replaced)
                self.keep_ranking(Outlook(ranking[~np.isin(ranking, replaced)]))
            self._candidates.put_window(moved)
            self._store.set_arrays(ArrayGroup.OUTLOOK, {})  # its rows hold other graphs now
            self._store.set(moved_at=now, outlook_basis=None)
        return True

    def add(self, graphs: "Pool | Iterable[nx.Graph]") -> list[str]:
        """Bring the user's graphs into view for good. A design that is there keeps its id."""
        space, seen = self._space, self._candidates.window
        graphs = graphs if isinstance(graphs, Pool) else Pool(graphs, len(seen.pool))
        records = [record_of(graph, "An added graph", default_id="") for graph in graphs]
        if designs := space.novel(records, seen.pool):
            seen = seen.with_graphs(self._problem.admit(designs), _NO_ROWS)
        rows = space.rows(records, seen.pool)
        added = seen.added.copy()
        added[rows] = True
        self._candidates.put_window(seen._replace(added=added))
        return seen.pool.ids[rows].tolist()

    @property
    def _space(self) -> OpenSpace:
        if self._problem.space is None:
            raise InputError(
                "This study searches an open space, and does not know where its code is. Open it "
                "as ds.Study(problem, path=...), or start it from a problem given as file.py:name."
            )
        return self._problem.space

    def keep_ranking(self, outlook: Outlook | None) -> None:
        """Keep a round's order of the candidates. Unlike the outlook, looking never changes it."""
        self._store.set_arrays(ArrayGroup.RANKING, {"rows": outlook.rows} if outlook else {})
