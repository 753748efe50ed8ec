"""What a run has learned about failures: of each kind, of each worker, and in a row."""

from dataclasses import dataclass, field

from downselect.study.standing import Trial

# One in so many failures of a believed kind is repeated all the same, in case the belief is wrong.
SPOT_CHECK_EVERY = 200


def streak_probability(length: int, successes: int, failures: int) -> float:
    """The chance of so many failures in a row, with a uniform prior on the failure rate.

    After s successes and f failures it is ∏ (f + 1 + i) / (s + f + 2 + i), for i below `length`.
    """
    probability = 1.0
    for step in range(length):
        probability *= (failures + 1 + step) / (successes + failures + 2 + step)
    return probability


@dataclass
class Tally:
    """Outcomes so far. The `streak` of failures since the last success is counted apart."""

    successes: int = 0
    failures: int = 0
    streak: int = 0

    def note_success(self) -> None:
        self.successes += 1
        self.failures += self.streak
        self.streak = 0


@dataclass
class WorkerRecord(Tally):
    """One worker's outcomes.

    Attributes:
        latest: The failures of its streak.
        is_broken: Whether its failures count for nothing, until it works again.
        successes_before_streak: Those of all the workers, when its streak began.
    """

    latest: list[Trial] = field(default_factory=list)
    is_broken: bool = False
    successes_before_streak: int = 0

    def note_success(self) -> None:
        super().note_success()
        self.latest = []


@dataclass
class KindRecord:
    """One kind of failure.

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
