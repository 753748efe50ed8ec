"""The bookkeeping half of a study: who holds which graph, and what came back."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.evaluation import Outcome, interpret
from downselect.graphs.pool import Pool
from downselect.problem import Problem
from downselect.storage.folder import Folder
from downselect.storage.store import Trial

if TYPE_CHECKING:
    import networkx as nx

RETRIES = 3
FINISHED = ("ok", "failed", "error")


class Ledger:
    """Each method is one transaction, so several processes may share a study."""

    def __init__(self, folder: Folder, problem: Problem) -> None:
        self.folder, self.store, self.problem = folder, folder.store, problem
        self._pools: dict[int, Pool] = {}
        with self.store.transaction(write=False):
            self.settings = self.store.settings()

    @property
    def path(self) -> Path | None:
        return self.folder.path

    @property
    def pool(self) -> Pool:
        """The problem's graphs, then those added since."""
        with self.store.transaction(write=False):
            parts = self.store.setting("pool_parts")
            if parts not in self._pools:
                first, *added = (self.folder.get_pool(f"pool/{part}") for part in range(parts))
                self._pools = {parts: first.extended(*added)}
            return self._pools[parts]

    @property
    def spent(self) -> int:
        """Evaluations that count against a budget: all but retries and imported results."""
        return sum(trial.origin != "imported" for trial in self.trials(*FINISHED))

    @property
    def pending(self) -> list[str]:
        """The ids that were handed out and have no result yet."""
        return [trial.id for trial in self.trials("pending")]

    def trials(self, *statuses: str) -> list[Trial]:
        """The trials with these statuses, in the order in which they were chosen."""
        with self.store.transaction(write=False):
            few = set(statuses) <= {"queued", "pending"}
            trials = (self.store.open if few else self.store.trials).values()
            return sorted((t for t in trials if t.status in statuses), key=lambda t: t.chosen)

    def count(self, *statuses: str) -> int:
        return len(self.trials(*statuses))

    def take(self, count: int, holder: str) -> "list[nx.Graph]":
        """Hand out up to `count` queued graphs, those that the user named first."""
        with self.store.transaction():
            queued = sorted(self.trials("queued"), key=lambda trial: trial.origin == "strategy")
            for trial in queued[:count]:
                self.store.put(trial._replace(status="pending", holder=holder))
            return [self.pool.graph(trial.row) for trial in queued[:count]]

    def tell(self, id: Any, result: Any, *, correct: bool = False) -> str:
        """Record what evaluating a graph gave: a number, a mapping, None or an exception.

        A graph that was never asked for is an imported result, and spends no budget. Telling the
        same result again changes nothing; another one needs `correct=True`. Returns the graph's
        status, which is "queued" after a `ds.Retry` that has tries left.
        """
        return self.tell_all([(id, result)], correct=correct)[0]

    def tell_all(
        self, results: Mapping[Any, Any] | Iterable[tuple[Any, Any]], *, correct: bool = False
    ) -> list[str]:
        """`tell` for several graphs. They are recorded together or not at all."""
        pairs = list(results.items() if hasattr(results, "items") else results)
        outcomes = [interpret(result, self.problem.learned) for _, result in pairs]
        statuses = []
        told: dict[str, Trial] = {}
        with self.store.transaction():
            pool = self.pool
            for row, outcome in zip(pool.rows(id for id, _ in pairs), outcomes, strict=True):
                id = str(pool.ids[row])
                trial = told.get(id) or self.store.trials.get(row)
                if trial is None or (trial.status == "queued" and not trial.holder):
                    trial = Trial(int(row), id, "queued", "imported", self.store.tick())
                told[id] = self._settle(trial, outcome, correct and id not in told)
                statuses.append(told[id].status)
        return statuses

    def add(self, graphs: "Pool | Iterable[nx.Graph]") -> list[str]:
        """Append graphs to the pool, and return their ids."""
        with self.folder.lock("choose"):
            pool = self.pool
            added = self.problem.admit(graphs, start=len(pool))
            pool.extended(added)
            with self.store.transaction():
                parts = self.store.setting("pool_parts")
                self.folder.put_pool(f"pool/{parts}", added)
                self.store.set(pool_parts=parts + 1)
        return added.ids.tolist()

    def enqueue(self, ids: Iterable[Any], origin: str = "user") -> None:
        """Have these graphs handed out next. Pending and evaluated ones are left as they are."""
        with self.store.transaction():
            for row in dict.fromkeys(self.pool.rows(ids).tolist()):
                trial = self.store.trials.get(row)
                if trial and trial.status == "queued":
                    self.store.put(trial._replace(origin=origin))
                else:
                    self._queue(row, origin)

    def release(self, ids: Iterable[Any] | None = None) -> list[str]:
        """Give pending graphs back to the pool: by default, all that were asked for by hand."""
        with self.store.transaction():
            if ids is None:
                ids = [trial.id for trial in self.trials("pending") if trial.holder == "person"]
            trials = self._named(ids, "pending", "queued")
            for trial in trials:
                self.store.put(trial._replace(status="released"))
        return [trial.id for trial in trials]

    def retry(self, ids: Iterable[Any] | None = None) -> list[str]:
        """Queue failed graphs again (by default, all). Their budget is refunded."""
        with self.store.transaction():
            trials = self.trials("failed", "error")
            trials = trials if ids is None else self._named(ids, "failed", "error")
            for trial in trials:
                origin = "user" if trial.origin == "imported" else trial.origin
                again = Trial(trial.row, trial.id, "queued", origin, trial.chosen, trial.round)
                self.store.put(again._replace(forecasts=trial.forecasts))
        return [trial.id for trial in trials]

    def recover(self) -> None:
        """Queue again what a runner that has stopped was holding. Hold the "run" lock for this."""
        with self.store.transaction():
            for trial in self.trials("pending"):
                if trial.holder == "runner":
                    self.store.put(trial._replace(status="queued"))

    def _queue(self, row: int, origin: str, **more: Any) -> None:
        trial = self.store.trials.get(row)
        if trial is None or trial.status == "released":
            id = str(self.pool.ids[row])
            self.store.put(Trial(row, id, "queued", origin, self.store.tick(), **more))

    def _named(self, ids: Iterable[Any], *statuses: str) -> list[Trial]:
        trials = []
        for row in self.pool.rows(ids).tolist():
            trial = self.store.trials.get(row)
            if trial is None or trial.status not in statuses:
                raise InputError(f"Graph {str(self.pool.ids[row])!r} is not {statuses[0]}.")
            trials.append(trial)
        return trials

    def _settle(self, trial: Trial, outcome: Outcome, correct: bool) -> Trial:
        if outcome.status == "invalid":
            raise InputError(f"Graph {trial.id!r}: {outcome.reason}.")
        if trial.status in ("ok", "failed"):
            if _same(trial, outcome) or outcome.status == "retry":
                return trial
            if not correct:
                raise InputError(
                    f"Graph {trial.id!r} already has another result "
                    f"({trial.reason or dict(trial.metrics)}). "
                    "To replace it, tell it with correct=True (--correct)."
                )
        self.store.log(trial.id, outcome)
        status, retries = outcome.status, trial.retries
        if status == "retry":
            status, retries = "queued" if retries < RETRIES else "error", retries + 1
        trial = trial._replace(
            status=status,
            origin="user" if status == "queued" and trial.origin == "imported" else trial.origin,
            retries=retries,
            finished=None if status == "queued" else trial.finished or self.store.tick(),
            metrics=outcome.metrics,
            stored=outcome.stored,
            reason=outcome.reason,
            seconds=outcome.seconds,
        )
        self.store.put(trial)
        return trial


def _same(trial: Trial, outcome: Outcome) -> bool:
    before, after = (plain.dumps(sorted(x.metrics.items())) for x in (trial, outcome))
    return (trial.status, before) == (outcome.status, after)
