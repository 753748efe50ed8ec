"""Noticing that the evaluator has been edited, and testing whether its values have changed.

When the evaluator's digest changes, a few earlier results are evaluated again as controls. If they
agree, the search goes on. If not, the old results may not rank beside new ones without the user's
word.
"""

import logging
import math
from collections.abc import Callable

import numpy as np

from downselect.base.errors import EvaluatorChanged, Stopped
from downselect.evaluation import FULL_FIDELITY, Outcome, Status, Symptom, Task
from downselect.execution.evaluator_watch import EvaluatorWatch
from downselect.execution.places import Place
from downselect.storage.migrations import UNKNOWN_CODE
from downselect.strategies.noise import noise_of
from downselect.study.disagreement import NOISE_ADVICE, TOLERANCE
from downselect.study.standing import FINISHED, Trial
from downselect.study.study import Study
from downselect.study.versions import WAYS_ON, OnChange, apply_change

NOISE_DEVIATIONS = 3.5  # which noise alone exceeds once in 2,000 times
_REASON = "the evaluator changed"

Control = Callable[[Task], Outcome]
"""Evaluates a task's graph again."""

log = logging.getLogger("downselect")


class EvaluatorCheck:
    def __init__(self, study: Study, place: Place) -> None:
        self._study, self._store, self._place = study, study.store, place
        with self._store.transaction(write=False):
            outputs = self._store.setting("command_outputs") or []
        self._watch = EvaluatorWatch(study.problem.evaluate, outputs, place.imports_afresh)
        self._verified = False

    @property
    def code(self) -> str:
        """The digest of the evaluator, as it was last looked at."""
        return self._watch.digest

    def edited(self) -> bool:
        """Whether a file of the evaluator's has changed. With a version, none is watched."""
        return self._study.problem.version is None and bool(self._watch.changed_files())

    def verify(self, control: Control) -> None:
        """Make sure that new results may rank beside the old ones, or raise."""
        self._verified = False
        reloaded = self._watch.look_again()
        if reloaded:
            self._place.renew()  # so that every worker has the modules as they are now
        with self._store.transaction(write=False):
            accepted = self._store.setting("accepted_code") or {}
        if reloaded or self.code not in accepted.values():
            old = [trial for trial in self._in_full(*FINISHED) if trial.from_runner]
            if old and not self._needs_no_controls(old):
                self._compare(old, control)
            accepted = {"fresh": self.code}
        problem = self._study.problem
        with self._store.transaction():
            self._store.set(accepted_code=accepted, command_files=self._watch.description)
            self._store.set(evaluator=problem.evaluator_name, code_settled_for=problem.version)
            if problem.reference:
                self._store.set(reference=problem.reference)
        self._verified = True

    def accept_own_changes(self) -> None:
        """After a run, accept what the evaluator has changed in itself, such as a counter."""
        if self._verified and (digest := self._watch.digest_after_run()):
            with self._store.transaction():
                accepted = self._store.setting("accepted_code")
                self._store.set(accepted_code=accepted | {"after a run": digest})

    def _in_full(self, *statuses: Status) -> list[Trial]:
        """Only the full evaluator is watched, since no cheap result is ever reported as best."""
        return [t for t in self._study.trials(*statuses) if t.request.fidelity == FULL_FIDELITY]

    def _needs_no_controls(self, old: list[Trial]) -> bool:
        """Whether the old results stand although the digest has changed.

        They do if the `version` is the same, or if the user accepts them. Format 1 kept no digest,
        so its results stand if the evaluator's name is the same.
        """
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
        """Evaluate some of the `old` results again, and act on whether they agree."""
        repeats = [(trial, control(trial.task)) for trial in self._samples(old)]
        if repeats and self._stop_watching_outputs() and self._files_are_as_before():
            return
        _check_it_runs(repeats)
        difference = next(filter(None, (self._difference(*pair) for pair in repeats)), None)
        if difference is None:
            self._retry_mended(old, control)
        elif self._study.on_change:
            apply_change(self._study.ledger, old, self._study.on_change, _REASON)
        else:
            changed = f"The evaluator has changed: {difference}. Nothing was spent. {WAYS_ON}"
            trial, first = repeats[0]
            if self._study.problem.noisy:
                changed += " With a version=, edits to a noisy evaluator are not tested."
            elif first.status == Status.OK and self._difference(
                trial._replace(outcome=first), control(trial.task)
            ):
                changed += f" {NOISE_ADVICE}"
            raise EvaluatorChanged(changed)

    def _retry_mended(self, old: list[Trial], control: Control) -> None:
        """Queue the old failures again if one of them now works, or if nothing had worked."""
        failed = [trial for trial in old if trial.status != Status.OK]
        if failed and (len(failed) == len(old) or control(failed[-1].task).status == Status.OK):
            log.warning("The evaluator was edited, so its %d failures run again.", len(failed))
            apply_change(self._study.ledger, failed, OnChange.REDO, _REASON)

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
            sizes = [abs(each.outcome.metrics[name]) for each in self._in_full(Status.OK)]
            floor = max(TOLERANCE**2 * float(np.median(sizes)), self._noise_allowance(name))
            if not math.isclose(before, now, rel_tol=TOLERANCE, abs_tol=floor):
                return f"graph {trial.id!r} had {name} = {before:.7g}, and now has {now:.7g}"
        return None

    def _noise_allowance(self, name: str) -> float:
        """By how much two runs of an evaluator that is declared noisy may differ."""
        noise = noise_of(self._study.history(), name) if self._study.problem.noisy else math.nan
        return 0.0 if math.isnan(noise) else NOISE_DEVIATIONS * math.sqrt(2) * noise

    def _stop_watching_outputs(self) -> bool:
        """A data file that changed while the controls ran is one that the evaluator writes.

        Says whether there were such files and all of them grew, as logs do.
        """
        written = self._watch.changed_data_files()
        overwritten = [path for path, grew in written.items() if not grew]
        if overwritten and self._place.slots() > 1:
            raise Stopped(
                f"The command names {overwritten[0]}, which changed while it ran. If the command "
                "writes that file, all its jobs share it and may have read each other's values. "
                "Move the file away, so that each job writes its own, and redo the results so far."
            )
        if written:
            with self._store.transaction():
                self._store.set(command_outputs=self._watch.ignore(written))
        return bool(written) and all(written.values())

    def _files_are_as_before(self) -> bool:
        """Whether all but the outputs are as they were when the evaluator was last verified."""
        with self._store.transaction(write=False):
            before, outputs = map(self._store.setting, ("command_files", "command_outputs"))
        rest = {name: digest for name, digest in (before or {}).items() if name not in outputs}
        return self._watch.description == rest


def _check_it_runs(repeats: list[tuple[Trial, Outcome]]) -> None:
    """An edit after which every control raises is a mistake, and not a new version."""
    if repeats and all(outcome.symptom == Symptom.EXCEPTION for _, outcome in repeats):
        trial, outcome = repeats[0]
        stop = Stopped(
            f"The evaluator has been edited, and now fails on graph {trial.id!r}, which worked "
            f"before: {outcome.reason}\nNothing was spent. Put that right and resume."
        )
        stop.details = outcome.details
        raise stop
