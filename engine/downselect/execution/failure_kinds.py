"""Which kinds of failure have proved to be the design's, and are believed without a repeat.

A *kind* is a failure's type or exit status with its message, less any numbers and paths. Its
*family* is the type or exit status alone.
"""

from collections import defaultdict
from dataclasses import dataclass, field

from downselect.evaluation import Outcome, Status, Symptom
from downselect.study.standing import Trial

# How often a graph must fail to be a bad design. Twice would let through a machine that fails just
# after each success, as when a licence is slow to come back.
STRIKES = 3
# One in so many failures of a believed kind is repeated all the same, in case the belief is wrong.
SPOT_CHECK_EVERY = 200
# The share of the budget that may go on proving kinds one by one. Messages may differ for every
# graph, so past it a new kind is believed if enough others of its family are proved.
PROOF_ALLOWANCE = 0.01
PROOFS_FOR_A_FAMILY = 2
NEVER_THE_DESIGNS = (Symptom.RETRY, Symptom.INTERRUPTED)
_NEVER_BELIEVED = (*NEVER_THE_DESIGNS, Symptom.KILLED, Symptom.AMBIGUOUS)

Family = tuple[Symptom | None, str]


@dataclass
class _Record:
    """The evidence on one kind.

    Attributes:
        proofs: The numbers of the evaluations at which it had repeated, and so was the design's.
        disproved: How often it turned out to be the machine's.
        believed: The failures that were taken for the design's without a repeat.
    """

    proofs: set[int | None] = field(default_factory=set)
    disproved: int = 0
    believed: int = 0

    @property
    def proofs_lacking(self) -> int:
        """On how many more graphs it must repeat before it is believed."""
        needed = 1 + self.disproved + self.believed // SPOT_CHECK_EVERY
        return max(needed - len(self.proofs), 0)


class FailureKinds:
    def __init__(self, budget: float) -> None:
        """`budget` is the number of evaluations that the run could pay for."""
        self._budget = budget
        self._records: dict[str, _Record] = defaultdict(_Record)
        self._family_proofs: dict[int | None, Family] = {}  # by the evaluation's number

    def is_believed(self, outcome: Outcome) -> bool:
        record = self._records[outcome.kind]
        if outcome.symptom in _NEVER_BELIEVED:
            return False
        if record.proofs or record.disproved or outcome.points_to_machine:
            return not record.proofs_lacking
        families = list(self._family_proofs.values())
        allowance_is_spent = (STRIKES - 1) * len(families) >= PROOF_ALLOWANCE * self._budget
        return allowance_is_spent and families.count(_family(outcome)) >= PROOFS_FOR_A_FAMILY

    def has_failed_enough(self, outcome: Outcome, earlier: list[Outcome]) -> bool:
        """Whether this failure, after a graph's `earlier` ones, shows a bad design.

        A kind that comes and goes could repeat by chance. So it takes one more failure for each
        time that the kind was the machine's.
        """
        strikes = 1 + sum(_family(each) == _family(outcome) for each in earlier)
        return strikes >= STRIKES + self._records[outcome.kind].disproved

    def would_be_proved(self, outcome: Outcome, repeats: int) -> bool:
        """Whether a kind that is not believed yet would be, if so many `repeats` failed again."""
        lacking = self._records[outcome.kind].proofs_lacking
        return outcome.symptom not in _NEVER_BELIEVED and 0 < lacking <= repeats

    def note_believed(self, outcome: Outcome) -> None:
        self._records[outcome.kind].believed += 1

    def note_machines_fault(self, outcome: Outcome) -> None:
        self._records[outcome.kind].disproved += 1

    def learn_from_repeat(self, trial: Trial, earlier: list[Outcome]) -> None:
        """A graph that fails again proves a kind, and one that works now disproves its kinds."""
        outcome = trial.outcome
        if earlier and trial.status == Status.FAILED and outcome.status == Status.ERROR:
            record = self._records[outcome.kind]
            if not record.proofs:
                self._family_proofs[trial.number] = _family(outcome)
            if earlier[0].kind == outcome.kind:
                record.proofs.add(trial.number)
        elif trial.status == Status.OK:
            for kind in {each.kind for each in earlier}:
                self._records[kind].disproved += 1

    def forget(self, trial: Trial) -> None:
        """A failure that is withdrawn proves nothing."""
        self._records[trial.outcome.kind].proofs.discard(trial.number)
        self._family_proofs.pop(trial.number, None)


def _family(outcome: Outcome) -> Family:
    return outcome.symptom, outcome.kind.partition(":")[0]
