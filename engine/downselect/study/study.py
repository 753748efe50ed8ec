"""Ask and tell: the one loop that every search goes through."""

import time
from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from downselect.base import plain
from downselect.base.arrays import fold, text_hash
from downselect.base.errors import InputError
from downselect.graphs.pool import Pool
from downselect.history import History, Prior
from downselect.problem import Problem, replay
from downselect.protocols import Proposal, Recall, Strategy
from downselect.storage.folder import STORE, Folder
from downselect.strategies.plugins import (
    load_problem,
    make_strategy,
    registered,
    strategy_name,
    suggested_or,
)
from downselect.study import snapshot
from downselect.study.ledger import Ledger

if TYPE_CHECKING:
    import networkx as nx

    from downselect.analysis.result import Result


class Study(Ledger):
    """A search that the caller drives.

    With `path` every result is committed as it is told, and an existing study is resumed:
    arguments that are left out keep their stored values, and changed ones are refused. A new
    study has `top_k=100`, `seed=0`, and the strategy that the problem suggests, else the default.
    `prior` takes earlier studies, their results or their folders.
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
    ) -> None:
        if not isinstance(problem, Problem):
            raise InputError(f"Expected a ds.Problem, not a {type(problem).__name__}.")
        priors, strategy = _priors(prior), suggested_or(strategy, problem)
        given = problem.settings() | {
            "top_k": None if top_k is None else whole_number("top_k", top_k, 1),
            "seed": None if seed is None else whole_number("seed", seed, 0),
            "strategy": None if strategy is None else strategy_name(strategy),
            "prior": None if prior is None else list(map(_summary, priors)),
        }
        given = {name: value for name, value in given.items() if value is not None}
        suggested = strategy_name(problem.strategy or "default")
        defaults = {"top_k": 100, "seed": 0, "strategy": suggested, "prior": []}
        folder = Folder(None if path is None else Path(path).expanduser().absolute())
        code = {"reference": problem.reference, "evaluator": problem.evaluator_name}
        folder.begin(defaults | given | code, problem.pool, priors)
        super().__init__(folder, problem)
        folder.check_settings(self.settings, given)
        folder.check_pool(self.pool, problem.pool)
        self._pools.clear()
        self._strategy = strategy

    @classmethod
    def open(cls, path: str | PathLike[str]) -> "Study":
        """Open a stored study without its problem's code."""
        path = Path(path).expanduser().absolute()
        if not (path / STORE).is_file() or not (folder := Folder(path)).store.format:
            raise InputError(f"{path} holds no study. Start one with `downselect run` or `init`.")
        with folder.store.transaction(write=False):
            settings = folder.store.settings()
        names = ("goal", "limits", "known", "features", "name", "options")
        problem = Problem(folder.get_pool("pool/0"), **{name: settings[name] for name in names})
        problem.reference = settings["reference"]
        study = cls.__new__(cls)
        Ledger.__init__(study, folder, problem)
        study._strategy = None
        return study

    def load_code(self) -> None:
        """Import the problem of an opened study again, to evaluate, draw or export."""
        problem, reference = self.problem, self.settings["reference"]
        found = problem.but(evaluate=replay)
        if reference:
            found = load_problem(*reference)
        elif problem.name in registered("problems") and problem.options:
            found = load_problem(problem.name, problem.options)
        # A study that only borrowed a built-in's graphs must not get its evaluator.
        if reference or found.evaluator_name == self.settings["evaluator"]:
            self.folder.check_settings(self.settings, {"options": found.settings()["options"]})
            for name in ("evaluate", "draw", "export", "meshes", "strategy"):
                setattr(problem, name, getattr(found, name))

    @property
    def top_k(self) -> int:
        return min(self.settings["top_k"], len(self.pool))

    @property
    def default_batch(self) -> int:
        """A quarter of top_k within 10 to 250, and less in a small pool."""
        return min(int(np.clip(self.top_k // 4, 10, 250)), max(len(self.pool) // 60, 4))

    @property
    def strategy(self) -> Strategy:
        if self._strategy is None:
            name = self.settings["strategy"]
            nameless = ":" not in name and name not in registered("strategies")
            if nameless and self.problem.strategy is None:
                self.load_code()
            self._strategy = suggested_or(name, self.problem)
            if nameless and self._strategy is name:
                self._strategy = None
                raise InputError(
                    f"This study chooses with the object {name!r}. Open it from Python and pass "
                    "that object as strategy=, or start a study with a strategy as file.py:name."
                )
        if isinstance(self._strategy, str):
            self._strategy = make_strategy(self._strategy)
        return self._strategy

    @property
    def recall(self) -> Recall | None:
        """The latest estimate of how much of the true top k has been evaluated."""
        with self.store.transaction(write=False):
            recall = self.store.setting("recall")
        return recall and Recall(*recall)

    def ask(self, count: int | None = None) -> "list[nx.Graph]":
        """The next graphs to evaluate. Fewer come when the pool or the strategy has no more."""
        count = self.default_batch if count is None else whole_number("count", count, 0)
        with self.folder.lock("choose"):
            with self.folder.lock("run", wait=0) as no_runner:
                if no_runner:
                    self.recover()
            while (short := count - self.count("queued")) > 0 and self._choose(short):
                pass
            return self.take(count, "person")

    def choose(self, count: int) -> int:
        """Have the strategy queue about `count` graphs for `take`; return how many it gave."""
        with self.folder.lock("choose"):
            return self._choose(count)

    def history(self) -> History:
        """What the strategy is shown."""
        with self.store.transaction(write=False):
            pool, trials = self.pool, list(self.store.trials.values())
        priors = self.folder.priors(self.settings["prior_count"], self.problem.features)
        return snapshot.history(self.problem, pool, trials, self.top_k, priors)

    def refresh(self) -> None:
        """Bring the shortlist and the recall estimate up to date. Later choices are unaffected."""
        with self.folder.lock("choose"):
            history = self.history()
            with self.store.transaction(write=False):
                current = self.store.setting("outlook_of") == _stamp(history)
            if not current:
                proposal = self._propose(history, 0)
                with self.store.transaction():
                    self._keep_outlook(proposal, history)

    def result(self, refresh: bool = True) -> "Result":
        """The tables as they stand. They are also written to the study's folder.

        Without `refresh` nothing is fitted or written, and the shortlist is the last one made.
        """
        from downselect.analysis.result import Result

        if refresh:
            self.refresh()
        result = Result(self)
        if refresh and self.path:
            result.save_tables()
        return result

    def _propose(self, history: History, count: int) -> Proposal:
        with self.store.transaction(write=False):
            number, state = self.store.round_count(), self.store.arrays("state")
        visible = self.pool.showing(self.problem.features)
        visible.cache_folder = self.path and self.path / "cache"
        key = fold(self.settings["seed"], number)
        return self.strategy.propose(key, state, visible, history, min(count, len(history.free)))

    def _choose(self, count: int) -> int:
        history = self.history()
        if not len(history.free):
            return 0
        started = time.perf_counter()
        proposal = self._propose(history, count)
        rows = self._checked(proposal, history)
        if not rows and len(history.pending):
            return 0
        recall = proposal.outlook and proposal.outlook.recall
        notes = {
            "known": len(history),
            "proposed": len(rows),
            "seconds": time.perf_counter() - started,
            **dict(zip(("recall", "recall_low", "recall_high"), recall or (), strict=False)),
            **proposal.diagnostics,
        }
        with self.store.transaction():
            number = self.store.round_count()
            for position, row in enumerate(rows):
                forecasts = {name: values[position] for name, values in proposal.forecasts.items()}
                self._queue(row, "strategy", round=number, forecasts=forecasts)
            self.store.add_round(number, notes)
            self.store.set_arrays("state", proposal.state)
            self._keep_outlook(proposal, history)
        return len(rows)

    def _checked(self, proposal: Proposal, history: History) -> list[int]:
        blame = f"The strategy {self.settings['strategy']!r}"
        if not isinstance(proposal, Proposal):
            raise InputError(f"{blame} must return a ds.Proposal.")
        rows = np.asarray(proposal.rows)
        if len(np.unique(rows)) != rows.size or not np.isin(rows, history.free).all():
            raise InputError(f"{blame} proposed a graph twice, or one that is not in history.free.")
        if any(np.asarray(array).dtype.hasobject for array in proposal.state.values()):
            raise InputError(f"{blame} keeps objects in its state; only plain arrays are stored.")
        return rows.astype(int).tolist()

    def _keep_outlook(self, proposal: Proposal, history: History) -> None:
        outlook = proposal.outlook
        self.store.set_arrays("outlook", snapshot.outlook_arrays(outlook))
        self.store.set(recall=outlook and outlook.recall, outlook_of=_stamp(history))
        self.store.set(outlook_known=len(history))


def whole_number(name: str, value: Any, least: int) -> int:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")
    return int(value)


def _stamp(history: History) -> int:
    """Changes whenever the outlook could."""
    unevaluated = len(history.free) + len(history.pending)
    return text_hash(plain.dumps([history.rows, history.values, unevaluated]))


def _priors(prior: Any) -> list[Prior]:
    several = isinstance(prior, Iterable) and not isinstance(prior, str | Mapping | Prior)
    sources: Sequence[Any] = [] if prior is None else list(prior) if several else [prior]
    priors = []
    for source in sources:
        study = Study.open(source) if isinstance(source, str | PathLike) else source
        study = getattr(study, "study", study)
        if isinstance(study, Study):
            history = study.history()
            if not history.ok.any():
                raise InputError("A prior study has no result to learn from.")
            study = Prior(Pool(study.pool.layout.take(history.rows)), history.target)
        if not isinstance(study, Prior):
            raise InputError(f"prior= takes studies, results or their folders, not {source!r:.80}.")
        priors.append(study)
    return priors


def _summary(prior: Prior) -> str:
    digest = text_hash(plain.dumps([prior.pool.digests, np.argsort(prior.target, kind="stable")]))
    return f"{len(prior.pool)} results, digest {digest:016x}"
