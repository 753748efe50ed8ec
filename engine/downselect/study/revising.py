"""Changing what a study looks for, and going on with all that it has paid for.

Results are stored as they came and judged when they are read, so a revision rewrites none of them.
It changes the settings, and drops what was derived under the old ones.
"""

import time
from collections.abc import Mapping
from typing import Any, NamedTuple

from downselect.base.errors import InputError
from downselect.evaluation import FULL_FIDELITY, Origin, Stage, Status
from downselect.graphs.pool import Pool
from downselect.problem import Problem
from downselect.storage.store import ArrayGroup, Store
from downselect.study.changes import changes_between
from downselect.study.ledger import Ledger
from downselect.study.settings import REVISABLE
from downselect.study.standing import KNOWN, OPEN, Trial

_IDS_NAMED = 3  # in a message


class Revision(NamedTuple):
    """What a revision changed.

    Attributes:
        changes: A clause for each setting that changed.
        lacking: The evaluated graphs whose results lack a metric that is now needed. They count
            for nothing until they are evaluated again, which `study.fill_in()` asks for.
        cost: What that would cost.
    """

    changes: list[str]
    lacking: list[str]
    cost: float

    def __str__(self) -> str:
        changed = f"Revised: {'; '.join(self.changes)}." if self.changes else "Nothing changed."
        return f"{changed} {lacking_text(self.lacking, self.cost)}".strip()


def revised_problem(problem: Problem, goal: Any, limits: Any, noisy: bool | None) -> Problem:
    """The problem with those of the changes that are not None. "min" or "max" keeps its metric."""
    if isinstance(goal, str) and len(problem.goal) == 1:
        goal = dict.fromkeys(problem.goal, goal)
    changes = {"goal": goal, "limits": limits, "noisy": noisy}
    return problem.but(**{name: value for name, value in changes.items() if value is not None})


def revise(ledger: Ledger, pool: Pool, problem: Problem, given: Mapping[str, Any]) -> list[str]:
    """Store the `given` settings, and say what has changed. Hold the run and choose locks."""
    _check_revisable(ledger, pool, problem)
    return _store_revision(ledger, given)


def check_not_revised(store: Store, settings: Mapping[str, Any]) -> None:
    """Refuse to go on under `settings` if another process has revised them since they were read."""
    with store.transaction(write=False):
        if (store.setting("revisions") or []) != settings["revisions"]:
            raise InputError("The study has been revised since it was opened. Open it again.")


def incomplete(ledger: Ledger) -> list[Trial]:
    """The full results that lack a metric. Cheap ones that do are just not used."""
    errors = ledger.trials(Status.ERROR)
    return [t for t in errors if t.is_incomplete and t.request.fidelity == FULL_FIDELITY]


def lacking(ledger: Ledger) -> tuple[list[str], float]:
    """The graphs that lack a metric which the study needs, and the cost of filling it in."""
    trials = incomplete(ledger)
    ids = list(dict.fromkeys(trial.id for trial in trials))
    return ids, sum(ledger.price(trial.task) for trial in trials)


def lacking_text(ids: list[str], cost: float) -> str:
    if not ids:
        return ""
    named = ", ".join(map(repr, ids[:_IDS_NAMED])) + (", ..." if len(ids) > _IDS_NAMED else "")
    which = "1 graph lacks" if len(ids) == 1 else f"{len(ids):,} graphs lack"
    return (
        f"{which} a metric that is now needed ({named}). evaluations.csv gives such graphs the "
        f"status error. Evaluating them again costs {cost:,.6g}: use study.fill_in(), or "
        "downselect redo --lacking."
    )


def _check_revisable(ledger: Ledger, pool: Pool, problem: Problem) -> None:
    """Refuse a problem that does not fit the stored graphs and results."""
    if not problem.noisy and any(trial.request.repeat for trial in ledger.trials(*KNOWN)):
        raise InputError("The study has repeated runs, so it must stay noisy=True (--noisy).")
    out = [t for t in ledger.trials(*OPEN) if t.status == Status.PENDING or t.origin == Origin.USER]
    if any(trial.request.fidelity not in problem.levels for trial in out):
        raise InputError("Graphs are out at a level that is now gone. Tell or release them first.")
    given = {name for trial in ledger.trials(Status.OK) for name in trial.outcome.metrics}
    by_lower_case = {name.lower(): name for name in given}
    for name in set(problem.learned) - given:
        if like := by_lower_case.get(name.lower()):
            raise InputError(f"No result has the metric {name!r}. Did you mean {like!r}?")
    if missing := set(problem.known) - set(pool.layout.graphs):
        raise InputError(
            f"The study's graphs do not carry {min(missing)!r}, so it cannot be known."
        )


def _store_revision(ledger: Ledger, given: Mapping[str, Any]) -> list[str]:
    """Store those of the `given` settings that may be revised, and drop what they outdate."""
    store = ledger.store
    with store.transaction():
        stored = store.settings()
        after = {name: given[name] for name in REVISABLE if name in given}
        if not (changes := changes_between(stored, after)):
            return []
        tolerance = stored.get("tolerance", {})
        changes += [
            f"the tolerance of {size:.15g} for {name} is dropped, as {name} is no longer a goal"
            for name, size in tolerance.items()
            if name not in after["goal"]
        ]
        record = {
            "time": time.time(),
            "evaluations": len(store.rows.evaluations),
            "changes": changes,
            "before": {name: stored[name] for name in after},
        }
        store.set(**after, revisions=[*stored["revisions"], record])
        store.set(tolerance={name: tolerance[name] for name in tolerance if name in after["goal"]})
        store.set(recall=None, outlook_basis=None, audit=None, moved_at=None)
        for group in (ArrayGroup.STATE, ArrayGroup.OUTLOOK, ArrayGroup.RANKING):
            store.set_arrays(group, {})
        for trial in ledger.trials(Status.QUEUED):
            if trial.origin in (Origin.STRATEGY, Origin.AUDIT):  # chosen for the old goal
                ledger.change(trial, stage=Stage.RELEASED)
    return changes
