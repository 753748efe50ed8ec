"""Ask and tell: the one loop that every search goes through."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downselect.base import signals
from downselect.base.checks import unused, whole_number
from downselect.base.errors import InputError
from downselect.evaluation import Holder, Origin, Stage, Status, Task
from downselect.fidelity import WHOLE_PLACE_COST
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.problem import Problem
from downselect.protocols import Recall, Strategy
from downselect.storage.folder import Folder, Lock
from downselect.strategies.plugins import suggested_or
from downselect.study import priors, revising, stored_code
from downselect.study.batching import default_batch
from downselect.study.candidates import FIRST_PART, Candidates
from downselect.study.changes import changes_between
from downselect.study.choosing import Chooser
from downselect.study.judging import interpret
from downselect.study.ledger import Ledger
from downselect.study.prices import Prices
from downselect.study.revising import Revision
from downselect.study.settings import (
    check_pool,
    check_settings,
    first_settings,
    given_settings,
    unrevisable,
)
from downselect.study.standing import FINISHED, OPEN, Trial
from downselect.study.telling import Teller
from downselect.study.versions import OnChange, adopt_version, apply_change

if TYPE_CHECKING:
    import networkx as nx

    from downselect.analysis.result import Result


log = logging.getLogger("downselect")


class Study:
    """A search that the caller drives: `ask` for graphs, evaluate them, and `tell` the results.

    Args:
        top_k: How many of the best graphs to find (100).
        seed: The same seed gives the same search (0).
        strategy: A name or an object. By default the problem's own, else "default".
        prior: Earlier studies, their results or their folders, to learn from.
        path: A folder in which every result is committed as it is told. A study that is there
            already is resumed: arguments that are left out keep their stored values, and changed
            ones are refused.
        on_change: What becomes of the old results if the evaluator has changed: "redo", "forget"
            or "accept". Without it, a change stops the study.
        revise: Whether a stored study takes over a changed goal, limits, `top_k`, `known`, `noisy`,
            costs, cheap levels or open space, as `Study.revise` does.
        tolerance: A difference in the goal, in its own units, that is too small to matter. With
            several goals, a mapping. It may be changed at any time.
    """

    def __init__(
        self,
        problem: Problem,
        *,
        top_k: int | None = None,
        seed: int | None = None,
        strategy: str | Strategy | None = None,
        prior: Any = None,
        path: str | PathLike[str] | None = None,
        on_change: str | None = None,
        revise: bool = False,
        tolerance: float | Mapping[str, float] | None = None,
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"Expected a ds.Problem, not a {type(problem).__name__}.")
        earlier, strategy = priors.gathered(prior, Study), suggested_or(strategy, problem)
        given = given_settings(problem, top_k, seed, strategy, None if prior is None else earlier)
        choice = OnChange.of(on_change)
        tolerances = None if tolerance is None else problem.tolerances(tolerance)

        folder = Folder(None if path is None else Path(path).expanduser().absolute())
        if folder.holds_study():
            folder.open()
        else:
            pools = {FIRST_PART: problem.pool, **priors.as_pools(earlier)}
            source = stored_code.source_of(strategy or problem.strategy, problem)
            first = first_settings(problem, len(earlier)) | {"strategy_source": source}
            folder.create(first | given, pools)
        self.candidates = Candidates(folder)
        self._attach(folder, problem)
        held_to = unrevisable(self.settings, given) if revise else given
        check_settings(self.path, self.settings, held_to)
        if not problem.is_open:
            check_pool(self.path, self.candidates.first, self.pool, problem.pool)
            self.candidates.use_originals(problem.pool)
        self._strategy, self.on_change = strategy, choice
        if changes_between(self.settings, given):
            log.warning("%s", self._revise(problem, given))
        if tolerances is not None and tolerances != self.settings.get("tolerance", {}):
            self._set(tolerance=tolerances, recall=None, outlook_basis=None)
        if strategy is not None:
            source = stored_code.source_of(strategy, problem)
            if source != self.settings.get("strategy_source"):
                self._set(strategy_source=source)
        if choice:
            self.check_version()

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Study":
        """Open a stored study without its problem's code."""
        folder = Folder(Path(path).expanduser().absolute())
        if not folder.holds_study():
            raise InputError(
                f"{folder.path} holds no study. Start one with `downselect run` or `init`."
            )
        folder.open()
        study = cls.__new__(cls)
        study.candidates = Candidates(folder)
        study._attach(folder, stored_code.problem_without_code(folder))
        study._strategy, study.on_change = None, None
        return study

    def _attach(self, folder: Folder, problem: Problem) -> None:
        self.folder, self.store, self.problem = folder, folder.store, problem
        self.path = folder.path
        self.ledger = Ledger(self.store, problem.required, Prices(problem, self.candidates))
        self._chooser = Chooser(folder, self.ledger, self.candidates, problem)
        with self.store.transaction(write=False):
            self.settings = self.store.settings()

    def _set(self, **settings: Any) -> None:
        with self.store.transaction():
            self.store.set(**settings)
        self.settings |= settings

    @property
    def pool(self) -> Pool:
        """The problem's graphs, then those added since. For an open space, those in view."""
        return self.candidates.pool

    @property
    def top_k(self) -> int:
        return min(self.settings["top_k"], len(self.pool))

    @property
    def default_batch(self) -> int:
        """The batch if none is named. It never depends on timing, so a seeded search repeats."""
        results = self.count(Status.OK, Status.FAILED)
        if self.problem.cheaper:  # a very cheap screening takes only a part of a place in a batch
            places = self.spent / self.problem.costs(self.pool).mean() / WHOLE_PLACE_COST
            results = min(results, int(places))
        return default_batch(results, self.top_k, None if self.problem.is_open else len(self.pool))

    @property
    def spent(self) -> float:
        """What counts against a budget: not imports, controls or the machine's failures."""
        with self.ledger.reading() as standing:
            spent = float(f"{standing.spent:.12g}")  # which hides the rounding of a long sum
        return int(spent) if spent.is_integer() else spent

    @property
    def pending(self) -> list[str]:
        """The ids that were handed out and have no result yet."""
        return _ids(self.trials(Status.PENDING))

    @property
    def recall(self) -> Recall | None:
        """The latest estimate of how much of the true top k has been evaluated, if it holds."""
        return self._chooser.recall()

    @property
    def strategy(self) -> Strategy:
        if self._strategy is None or isinstance(self._strategy, str):
            if stored_code.needs_problem(self.settings, self.problem):
                self.load_code()
            self._strategy = stored_code.strategy_of(self.settings, self.problem)
        return self._strategy

    def trials(self, *statuses: Status) -> list[Trial]:
        """Where the graphs with these statuses stand, in the order in which they were chosen."""
        return self.ledger.trials(*statuses)

    def count(self, *statuses: Status) -> int:
        with self.ledger.reading() as standing:
            return sum(len(standing.tasks_with[status]) for status in statuses)

    def history(self) -> History:
        """What the strategy is shown."""
        return self._chooser.history()

    @signals.guarded
    def ask(self, count: int | None = None, *, as_text: bool = False) -> "list[nx.Graph]":
        """The next graphs to evaluate. Fewer come when the pool or the strategy has no more.

        A study that was opened without its problem holds objects among the attributes only as
        their text. It hands such graphs out only with `as_text`. If the problem has cheap levels,
        each graph names the one to use as `graph.graph["fidelity"]`.
        """
        with self._asking(count) as trials:
            graphs = [self.candidates.graph(trial.id, as_text) for trial in trials]
        if self.problem.cheaper:
            for graph, trial in zip(graphs, trials, strict=True):
                graph.graph[unused("fidelity", graph.graph)] = trial.request.fidelity
        return graphs

    @signals.guarded
    def hand_out(self, count: int | None = None, first: Sequence[Task] = ()) -> list[Trial]:
        """Like `ask`, but it returns the trials. The queued tasks `first` come before the rest."""
        with self._asking(count, first) as trials:
            return trials

    @contextmanager
    def _asking(self, count: int | None, first: Sequence[Task] = ()) -> Iterator[list[Trial]]:
        """Hand out trials. They stay queued if the block raises."""
        count = self.default_batch if count is None else whole_number("count", count, 0)
        self.check_version()
        with self.folder.lock(Lock.CHOOSE):
            with self.folder.lock(Lock.RUN, wait=0) as no_run:
                if no_run:
                    self.ledger.recover()
            while (short := count - self.count(Status.QUEUED)) > 0:
                if not self._choose(short):
                    break
            with self.store.transaction():
                trials = self.ledger.next_queued(count, first)
                self.ledger.hand_out(trials, Holder.PERSON)
                yield trials

    def choose(self, count: int, left: float = math.inf) -> int:
        """Have the strategy queue about `count` graphs, and return how many it gave.

        `left` is what there is still to spend, if that is known.
        """
        with self.folder.lock(Lock.CHOOSE):
            return self._choose(count, left)

    def _choose(self, count: int, left: float = math.inf) -> int:
        self._load_space()
        return self._chooser.choose(self.strategy, count, left)

    def _load_space(self) -> None:
        if self.problem.is_open and self.problem.space is None:
            self.load_code()

    def tell(
        self,
        id: Any,
        result: Any,
        *,
        correct: bool = False,
        fidelity: str | None = None,
        repeat: int | None = None,
    ) -> Status:
        """Record what evaluating a graph gave: a number, a mapping, None or an exception.

        A graph that was never asked for is an imported result, and spends no budget. Telling the
        same result again changes nothing; another one needs `correct=True`. Returns the graph's
        status, which is "queued" after a `ds.Retry` that has tries left.

        The result is of the level at which the graph was handed out, unless `fidelity` names one.
        If the problem is noisy, each result is one more run, unless `repeat` numbers it.
        """
        return self.tell_all([(id, result)], correct=correct, fidelity=fidelity, repeat=repeat)[0]

    @signals.guarded
    def tell_all(
        self,
        results: Mapping[Any, Any] | Iterable[tuple[Any, Any]],
        *,
        correct: bool = False,
        fidelity: str | None = None,
        repeat: int | None = None,
    ) -> list[Status]:
        """`tell` for several graphs. They are recorded together or not at all."""
        given = results.items() if hasattr(results, "items") else results
        pairs: list[Any] = signals.interruptible(list, given)  # a generator may take long
        self.check_version()
        with self.store.transaction():
            pool, teller = self.pool, Teller(self.ledger, self.problem, correct)
            rows, statuses = pool.rows(id for id, _ in pairs).tolist(), []
            for row, (_, result) in zip(rows, pairs, strict=True):
                id = str(pool.ids[row])
                task = teller.task(row, id, fidelity, repeat)
                outcome = interpret(result, self.problem.required(task.fidelity))
                teller.tell(task, id, outcome)
                statuses.append(self.ledger.requested(task).status)
            return statuses

    @signals.guarded
    def add(self, graphs: "Pool | Iterable[nx.Graph]") -> list[str]:
        """Append graphs to the pool, and return their ids."""
        with self.folder.lock(Lock.CHOOSE):
            if self._chooser.mover:
                self._load_space()
                return self._chooser.mover.add(graphs)
            added = signals.interruptible(self.problem.admit, graphs, len(self.pool))
            self.candidates.add(added)
        return added.ids.tolist()

    @signals.guarded
    def enqueue(self, ids: Iterable[Any], origin: Origin = Origin.USER) -> None:
        """Have these graphs handed out next. Pending and evaluated ones are left as they are."""
        with self.store.transaction():
            pool = self.pool
            for row in pool.rows(ids).tolist():
                self.ledger.enqueue(Task(row), str(pool.ids[row]), origin)

    @signals.guarded
    def release(self, ids: Iterable[Any] | None = None) -> list[str]:
        """Give pending graphs back to the pool: by default, all that were asked for by hand."""
        with self.store.transaction():
            if ids is None:
                pending = self.trials(Status.PENDING)
                trials = [trial for trial in pending if trial.request.holder == Holder.PERSON]
            else:
                trials = self._named(ids, OPEN, "pending")
            for trial in trials:
                self.ledger.change(trial, stage=Stage.RELEASED)
        return _ids(trials)

    @signals.guarded
    def retry(self, ids: Iterable[Any] | None = None) -> list[str]:
        """Queue failed graphs again (by default, all). Their budget is refunded."""
        failures = (Status.FAILED, Status.ERROR)
        with self.store.transaction():
            trials = self.trials(*failures) if ids is None else self._named(ids, failures, "failed")
            apply_change(self.ledger, trials, OnChange.REDO, "the failure was tried again")
        return _ids(trials)

    @signals.guarded
    def redo(self, ids: Iterable[Any], reason: str = "") -> list[str]:
        """Withdraw these graphs' results, refund them, and queue the graphs again.

        The old results stay in `result.attempts`, with the `reason`. A graph that is pending is
        called off and queued again, so that the result of its present job will not count.
        """
        with self.store.transaction():
            trials = self._named(ids, (*FINISHED, Status.PENDING), "evaluated")
            apply_change(self.ledger, trials, OnChange.REDO, str(reason))
        return _ids(trials)

    @signals.guarded
    def revise(
        self,
        *,
        goal: Any = None,
        limits: Any = None,
        top_k: int | None = None,
        noisy: bool | None = None,
    ) -> Revision:
        """Look for something else, and go on with every result. What is left out stays as it is.

        `limits={}` lifts all limits. The revision is kept in `result.revisions`.
        """
        problem = revising.revised_problem(self.problem, goal, limits, noisy)
        return self._revise(problem, given_settings(problem, top_k))

    @signals.guarded
    def fill_in(self) -> list[str]:
        """`redo` the results that lack a metric which a revision has made necessary."""
        with self.store.transaction():
            trials = revising.incomplete(self.ledger)
            apply_change(self.ledger, trials, OnChange.REDO, "it lacked a metric")
        return _ids(trials)

    def _revise(self, problem: Problem, given: Mapping[str, Any]) -> Revision:
        with self.folder.running(), self.folder.lock(Lock.CHOOSE):
            revising.check_not_revised(self.store, self.settings)
            changes = revising.revise(self.ledger, self.pool, problem, given)
            self._attach(self.folder, problem)
        return Revision(changes, *revising.lacking(self.ledger))

    def refresh(self) -> None:
        """Bring the shortlist and the recall estimate up to date. Later choices are unaffected."""
        if not self._chooser.is_current():
            with self.folder.lock(Lock.CHOOSE):
                self._chooser.refresh(self.strategy)

    @signals.guarded
    def result(self, refresh: bool = True) -> "Result":
        """The tables as they stand. They are also written to the study's folder.

        Without `refresh` nothing is fitted or written, and the shortlist is the last one made.
        """
        from downselect.analysis.result import Result

        if refresh:
            try:
                self.refresh()
            except stored_code.StrategyMissing as missing:
                log.warning("The shortlist and the recall are the last ones made. %s", missing)
        result = Result(self)
        if refresh and self.path:
            result.save_tables()
        return result

    def check_version(self) -> None:
        """Refuse to go on if the problem's `version` would mix with results of another."""
        adopt_version(self.folder, self.ledger, self.problem.version, self.on_change)

    def load_code(self) -> None:
        """Import the problem of an opened study again, to evaluate, draw or export."""
        if found := stored_code.load_problem_of(self.path, self.settings, self.problem):
            stored_code.take_code(self.problem, found)
            if self.settings["object_attributes"]:
                check_pool(self.path, self.candidates.first, self.pool, found.pool)
                self.candidates.use_originals(found.pool)

    def _named(self, ids: Iterable[Any], statuses: Iterable[Status], wanted: str) -> list[Trial]:
        trials, pool = [], self.pool
        for row in dict.fromkeys(pool.rows(ids).tolist()):
            found = [trial for trial in self.ledger.trials_of(row) if trial.status in statuses]
            if not found:
                raise InputError(f"Graph {str(pool.ids[row])!r} is not {wanted}.")
            trials += found
        return trials


def _ids(trials: Iterable[Trial]) -> list[str]:
    return list(dict.fromkeys(trial.id for trial in trials))
