"""A round of the search: show the strategy what is known, and queue what it proposes."""

import dataclasses
import time

import numpy as np

from downselect.base import signals
from downselect.base.arrays import fold
from downselect.evaluation import FULL_FIDELITY, Origin, Task
from downselect.features.stored import visible_pool
from downselect.graphs.fields import AlignedResults, FieldReader
from downselect.history import History
from downselect.problem import Problem, why_no_recall
from downselect.protocols import Proposal, Recall, Strategy
from downselect.storage.folder import Folder
from downselect.storage.store import ArrayGroup
from downselect.study import priors, proposals
from downselect.study.candidates import Candidates
from downselect.study.history_view import history_of
from downselect.study.ledger import Ledger
from downselect.study.moving import Mover
from downselect.study.revising import check_not_revised
from downselect.study.standing import OPEN, Basis


class Chooser:
    """Asks the strategy for batches, and queues them.

    A batch and the strategy's state are committed together, and each round's random key comes
    from the seed and the round's number. So a search that is killed resumes exactly.

    Hold the folder's choose lock for `choose` and `refresh`.
    """

    def __init__(
        self, folder: Folder, ledger: Ledger, candidates: Candidates, problem: Problem
    ) -> None:
        self._folder, self._store, self._ledger = folder, folder.store, ledger
        self._candidates, self._problem = candidates, problem
        self._aligned: AlignedResults = {}
        self.mover = Mover(ledger, candidates, problem) if problem.is_open else None
        with self._store.transaction(write=False):
            self._settings = self._store.settings()

    def history(self) -> History:
        return self._snapshot()[0]

    def recall(self) -> Recall | None:
        """The latest estimate, unless graphs were added or results withdrawn since it was made."""
        with self._ledger.reading() as standing:
            basis, recall = proposals.outlook_basis(self._store), self._store.setting("recall")
            if recall and basis and standing.still_holds(basis, len(self._candidates.pool)):
                return Recall(*recall)
        return None

    def is_current(self) -> bool:
        """Whether the stored outlook rests on all that is known now."""
        with self._ledger.reading() as standing:
            now = standing.basis(len(self._candidates.pool))
            return proposals.outlook_basis(self._store) == now

    def choose(self, strategy: Strategy, count: int, left: float) -> int:
        """Queue about `count` graphs, and return how many the strategy gave."""
        history, basis = self._snapshot()
        started = time.perf_counter()
        if self.mover and self.mover.move(strategy, history, count):
            history, basis = self._snapshot()
        history = _within(history, left)
        if not len(history.free) and not len(history.repeatable):
            return 0
        proposal = self._propose(strategy, history, count)
        choices = proposals.checked_choices(self._settings["strategy"], proposal, history)
        if not choices and self._ledger.trials(*OPEN):  # it is waiting, which is no round
            return 0
        notes = proposals.round_notes(proposal, history, time.perf_counter() - started)
        with self._store.transaction():
            number, ids = self._store.round_count(), self._candidates.pool.ids
            repeated = set(history.repeatable.tolist())
            for position, (row, level) in enumerate(choices):
                forecasts = {name: values[position] for name, values in proposal.forecasts.items()}
                is_repeat = level == FULL_FIDELITY and row in repeated
                task = self._ledger.next_run(row) if is_repeat else Task(row, level)
                self._ledger.queue(task, str(ids[row]), Origin.STRATEGY, number, forecasts)
            self._store.add_round(number, notes)
            self._store.set_arrays(ArrayGroup.STATE, proposal.state)
            proposals.keep_outlook(self._store, proposal.outlook, basis, history)
            if self.mover:
                self.mover.keep_ranking(proposal.outlook)
        return len(choices)

    def refresh(self, strategy: Strategy) -> None:
        """Ask only for the outlook. The state is thrown away, so later choices are unaffected."""
        history, basis = self._snapshot()
        outlook = self._propose(strategy, history, 0).outlook
        with self._store.transaction():
            proposals.keep_outlook(self._store, outlook, basis, history)

    def _snapshot(self) -> tuple[History, Basis]:
        with self._ledger.reading() as standing:
            pool, trials = self._candidates.pool, list(standing.trials.values())
            basis, tolerance = standing.basis(len(pool)), self._store.setting("tolerance")
            check_not_revised(self._store, self._settings)
        earlier = priors.stored(self._folder, self._settings["prior_count"], self._problem.features)
        top_k = min(self._settings["top_k"], len(pool))
        reader = FieldReader(pool.layout, self._aligned)
        history = history_of(self._problem, pool, trials, top_k, earlier, reader)
        return dataclasses.replace(history, tolerance=tolerance or {}), basis

    def _propose(self, strategy: Strategy, history: History, count: int) -> Proposal:
        with self._store.transaction(write=False):
            number, state = self._store.round_count(), self._store.arrays(ArrayGroup.STATE)
        pool, first = self._candidates.pool, self._candidates.first
        visible = visible_pool(pool, first, self._problem.features, self._folder.path)
        if history.is_open:
            visible.cache_folder = None  # the window moves before its features are needed again
        key = fold(self._settings["seed"], number)
        count = min(count, len(history.free) + len(history.repeatable))
        proposal = signals.interruptible(strategy.propose, key, state, visible, history, count)
        if why_no_recall(self._problem) and isinstance(proposal, Proposal) and proposal.outlook:
            outlook = proposal.outlook._replace(probability=None, recall=None)
            return proposal._replace(outlook=outlook)
        return proposal


def _within(history: History, left: float) -> History:
    """The history, in which a graph that costs more than is `left` may not be proposed."""
    too_dear = history.costs[history.free] > left
    free, undecided = history.free[~too_dear], np.append(history.undecided, history.free[too_dear])
    return dataclasses.replace(history, free=free, undecided=undecided, budget_left=left)
