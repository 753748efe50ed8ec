"""Noticing that the evaluator has been edited, and testing whether its values have changed.

A study keeps a digest of its evaluator's code, or of a command and the files that it names. When
that changes, a few earlier results are evaluated again as controls. If they agree, the search goes
on. If not, the old results may not rank beside new ones without the user's word.
"""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from downselect.base.errors import EvaluatorChanged, Stopped
from downselect.base.fingerprint import file_fingerprint, fingerprint
from downselect.evaluation import Outcome, Ruling, Status, Symptom
from downselect.execution.command import Command
from downselect.storage.migrations import UNKNOWN_CODE
from downselect.study.standing import FINISHED, Trial
from downselect.study.study import Study
from downselect.study.versions import WAYS_ON, OnChange, apply_change

# Another machine or another thread count changes the last digits of a deterministic result.
TOLERANCE = 1e-6
_REASON = "the evaluator changed"

Control = Callable[[int], Outcome]
"""Evaluates the graph in a row of the pool again."""

log = logging.getLogger("downselect")


class EvaluatorCheck:
    """`code` is the digest of the evaluator as it was last verified."""

    def __init__(self, study: Study) -> None:
        self._study, self._store = study, study.store
        self._evaluate = study.problem.evaluate
        with self._store.transaction(write=False):
            self._accepted: list[str] = self._store.setting("code") or []
            self._outputs = set(self._store.setting("command_outputs") or [])
        self._stamps = self._file_stamps()
        self.code = self._digest()

    def edited(self) -> bool:
        """Whether a file that the command names has changed during the run."""
        return self._file_stamps() != self._stamps

    def verify(self, control: Control) -> None:
        """Make sure that new results may rank beside the old ones, or raise."""
        self._stamps, self.code = self._file_stamps(), self._digest()
        if self.code not in self._accepted:
            old = [trial for trial in self._study.trials(*FINISHED) if trial.from_runner]
            if old and not self._is_vouched_for(old):
                self._compare(old, control)
            self._accepted = []
        self._accept(self.code)

    def note_state(self) -> None:
        """After a run: what an evaluator changed in itself, such as a counter, is no edit."""
        if self.code in self._accepted and not isinstance(self._evaluate, Command):
            self._accept(self._digest())

    def _is_vouched_for(self, old: list[Trial]) -> bool:
        """Whether the user's word, or the little that format 1 kept, says that nothing changed."""
        problem = self._study.problem
        with self._store.transaction(write=False):
            settled_for, name = map(self._store.setting, ("code_settled_for", "evaluator"))
        if problem.version is not None and problem.version == settled_for:
            return True
        migrated = all(trial.evaluation and trial.evaluation.code == UNKNOWN_CODE for trial in old)
        if migrated and name == problem.evaluator_name:
            return True
        return self._study.on_change == OnChange.ACCEPT

    def _compare(self, old: list[Trial], control: Control) -> None:
        ledger = self._study.ledger
        failed = [trial for trial in old if trial.status != Status.OK]
        repeats = [(trial, control(trial.row)) for trial in self._samples(old)]
        if repeats and self._only_outputs_changed():
            return
        if repeats and all(outcome.symptom == Symptom.EXCEPTION for _, outcome in repeats):
            trial, outcome = repeats[0]
            stop = Stopped(
                f"The evaluator has been edited, and now fails on graph {trial.id!r}, which worked "
                f"before: {outcome.reason}\nNothing was spent. Put that right and resume."
            )
            stop.details = outcome.details
            raise stop
        if difference := next(filter(None, (self._difference(*pair) for pair in repeats)), None):
            if self._study.on_change is None:
                raise EvaluatorChanged(
                    f"The evaluator has changed: {difference}. Nothing was spent. {WAYS_ON} "
                    "If the evaluator is noisy, accept once, and give the problem a version=."
                )
            apply_change(ledger, old, self._study.on_change, _REASON)
        elif failed and (not repeats or control(failed[-1].row).status == Status.OK):
            log.warning("The evaluator was edited, so its %d failures run again.", len(failed))
            with self._store.transaction():
                for trial in failed:
                    ledger.try_again(trial, Ruling.REDONE, _REASON)

    def _samples(self, old: list[Trial]) -> list[Trial]:
        """The best result and the latest one that differs from it, by the first goal."""
        problem = self._study.problem
        worked = sorted((t for t in old if t.status == Status.OK), key=lambda t: t.finished)
        if not worked or not problem.learned:
            return worked[-1:]
        name = problem.learned[0]
        best = max(worked, key=lambda trial: problem.sign(name) * trial.outcome.metrics[name])
        others = [t for t in worked if t.outcome.metrics[name] != best.outcome.metrics[name]]
        return [best, *(others or [t for t in worked if t is not best])[-1:]]

    def _difference(self, trial: Trial, outcome: Outcome) -> str | None:
        """How a control differs from the graph's stored result, if it does."""
        if outcome.status != Status.OK:
            return f"graph {trial.id!r} worked before, and now {outcome.reason}"
        for name in self._study.problem.learned:
            before, now = trial.outcome.metrics[name], outcome.metrics[name]
            # A value that should be zero is only rounding, so it is judged by the typical size.
            sizes = [abs(each.outcome.metrics[name]) for each in self._study.trials(Status.OK)]
            floor = TOLERANCE**2 * float(np.median(sizes))
            if not math.isclose(before, now, rel_tol=TOLERANCE, abs_tol=floor):
                return f"graph {trial.id!r} had {name} = {before:.7g}, and now has {now:.7g}"
        return None

    def _only_outputs_changed(self) -> bool:
        """A file that changed while the controls ran is one that the command writes, such as a log.

        Such files are no longer watched. This says whether the rest is as it was.
        """
        now = self._file_stamps()
        written = {str(path) for path in self._stamps if now.get(path) != self._stamps[path]}
        if not written:
            return False
        self._outputs |= written
        with self._store.transaction():
            self._store.set(command_outputs=sorted(self._outputs))
            before = self._store.setting("command_files") or {}
        self._stamps, self.code = self._file_stamps(), self._digest()
        return self._description() == {k: v for k, v in before.items() if k not in written}

    def _accept(self, code: str) -> None:
        # The first is the evaluator as a new process makes it, and the last is as this one left it.
        self._accepted = list(dict.fromkeys([*self._accepted[:1], code]))
        problem = self._study.problem
        with self._store.transaction():
            self._store.set(code=self._accepted, evaluator=problem.evaluator_name)
            self._store.set(code_settled_for=problem.version, command_files=self._description())
            if problem.reference:
                self._store.set(reference=problem.reference)

    def _digest(self) -> str:
        is_command = isinstance(self._evaluate, Command)
        return fingerprint(self._description() if is_command else self._evaluate)

    def _description(self) -> dict[str, Any]:
        """A command's words, and the digest of each file that it reads."""
        if not isinstance(self._evaluate, Command):
            return {}
        files = {str(path): file_fingerprint(path) for path in self._watched()}
        return {"": self._evaluate.words, **files}

    def _watched(self) -> list[Path]:
        files = self._evaluate.files if isinstance(self._evaluate, Command) else []
        return [path for path in files if str(path) not in self._outputs]

    def _file_stamps(self) -> dict[Path, tuple[int, int]]:
        return {path: (path.stat().st_mtime_ns, path.stat().st_size) for path in self._watched()}
