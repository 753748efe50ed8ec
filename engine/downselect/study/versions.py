"""One study, one evaluator: what becomes of the results when the evaluator changes.

Results of two evaluators never rank together unless the user accepts that. This module acts on a
declared `version`. `execution/evaluator_check.py` notices changes that nobody declared.
"""

from collections.abc import Sequence
from enum import StrEnum

from downselect.base.errors import EvaluatorChanged, InputError
from downselect.evaluation import Origin, Ruling, Status
from downselect.storage.folder import Folder
from downselect.study.ledger import Ledger
from downselect.study.standing import FINISHED, KNOWN, Trial

WAYS_ON = (
    "To go on, choose another folder, or say what becomes of the old results with on_change= "
    '(--on-change): "redo" evaluates them again, "forget" returns their graphs to the pool, and '
    '"accept" ranks them beside the new ones. They stay in the history in each case.'
)


class OnChange(StrEnum):
    ACCEPT = "accept"
    REDO = "redo"
    FORGET = "forget"

    @classmethod
    def of(cls, word: str | None) -> "OnChange | None":
        if word is not None and word not in list(cls):
            raise InputError(f'on_change must be "redo", "forget" or "accept", not {word!r}.')
        return None if word is None else cls(word)


def adopt_version(
    folder: Folder, ledger: Ledger, version: str | None, on_change: OnChange | None
) -> None:
    """Make `version` the study's. That is refused while it would mix results without consent."""
    store = ledger.store
    with store.transaction(write=False):
        if version is None or version == store.setting("version"):
            return
    with folder.running(), store.transaction():
        before = store.setting("version")
        old = ledger.trials(*FINISHED, Status.PENDING)
        if before is None:
            # Naming a version for the first time need not mean a change. A run's results can be
            # checked by repeating them, and imported ones were never the evaluator's.
            old = [t for t in old if not t.from_runner and t.origin != Origin.IMPORTED]
        if on_change is None and (known := sum(trial.status in KNOWN for trial in old)):
            had = "no version" if before is None else f"version {before!r}"
            raise EvaluatorChanged(
                f"The problem is now version {version!r}, and {known:,} of the study's results "
                f"have {had}. {WAYS_ON}"
            )
        apply_change(ledger, old, on_change or OnChange.REDO, f"the version became {version!r}")
        store.set(version=version)
        if before is not None:
            store.set(code_settled_for=version)


def apply_change(ledger: Ledger, old: Sequence[Trial], on_change: OnChange, reason: str) -> None:
    """Do with the `old` results as the user said."""
    with ledger.store.transaction():
        for trial in old:
            if on_change == OnChange.REDO:
                ledger.try_again(trial, Ruling.REDONE, reason)
            elif on_change == OnChange.FORGET:
                ledger.withdraw(trial, Ruling.REDONE, reason)
