"""What a study believes of each graph, derived from its rows and from the present goal.

This is the only place that decides which evaluation of a graph counts, whose fault a failure was,
and what has been spent.
"""

import bisect
from typing import NamedTuple

from downselect.evaluation import Evaluation, Fault, Origin, Outcome, Request, Ruling, Stage, Status
from downselect.storage.store import Rows
from downselect.study.judging import judged

_FAULT_OF_RULING = {
    Ruling.BAD_DESIGN: Fault.DESIGN,
    Ruling.GIVEN_UP: Fault.MACHINE,
    Ruling.MACHINE_FAULT: Fault.MACHINE,
}
_STATUS_OF_STAGE = {Stage.QUEUED: Status.QUEUED, Stage.PENDING: Status.PENDING}
OPEN = (Status.QUEUED, Status.PENDING)
KNOWN = (Status.OK, Status.FAILED)
"""The statuses that say something of the design, and that a strategy learns from."""
FINISHED = (*KNOWN, Status.ERROR)


def status_of(outcome: Outcome, fault: Fault | None) -> Status:
    """A failure that gives no verdict by itself is a bad design once the blame is settled so."""
    settled = outcome.status == Status.ERROR and fault == Fault.DESIGN
    return Status.FAILED if settled else outcome.status


class Trial(NamedTuple):
    """Where one graph stands.

    Attributes:
        request: Its latest request.
        evaluation: The evaluation that counts, if there is one.
        outcome: That evaluation's outcome, judged against the present goal.
        finished: The number of the first evaluation of the same attempt, so that a
            correction keeps its place in the order of results.
        cost: What the graph has taken from the budget.
    """

    status: Status
    request: Request
    evaluation: Evaluation | None = None
    outcome: Outcome = Outcome()
    fault: Fault | None = None
    finished: int = 0
    cost: float = 0.0

    @property
    def row(self) -> int:
        return self.request.row

    @property
    def id(self) -> str:
        return self.request.id

    @property
    def reason(self) -> str:
        return self.outcome.reason

    @property
    def number(self) -> int | None:
        return self.evaluation.number if self.evaluation else None

    @property
    def origin(self) -> Origin:
        return (self.evaluation or self.request).origin

    @property
    def from_runner(self) -> bool:
        """Whether a run evaluated it, as opposed to a person telling its result."""
        return self.evaluation is not None and self.evaluation.code is not None


class Basis(NamedTuple):
    """How far a study had come when a claim, such as a recall estimate or an audit, was made."""

    graphs: int
    evaluations: int
    verdicts: int


class Standing:
    """Keeps up with a store's rows, at a cost that depends only on what has changed.

    Attributes:
        trials: Every graph that was ever chosen or told, by its row in the pool.
        rows_with: Their rows, by status.
        spent: Their total cost.
    """

    def __init__(self, rows: Rows, required: list[str]) -> None:
        self.rows, self._required = rows, required
        self.trials: dict[int, Trial] = {}
        self.rows_with: dict[Status, set[int]] = {status: set() for status in Status}
        self._queue: list[tuple[bool, int, int]] = []
        self.spent = 0.0
        self._changes_seen = 0

    def catch_up(self) -> None:
        for row in dict.fromkeys(self.rows.touched[self._changes_seen :]):
            if before := self.trials.get(row):
                self.spent -= before.cost
                self.rows_with[before.status].remove(row)
                if before.status == Status.QUEUED:
                    del self._queue[bisect.bisect_left(self._queue, _place_in_queue(before))]
            trial = self.trials[row] = self._derive(row)
            self.spent += trial.cost
            self.rows_with[trial.status].add(row)
            if trial.status == Status.QUEUED:
                bisect.insort(self._queue, _place_in_queue(trial))
        self._changes_seen = len(self.rows.touched)

    def next_queued(self, count: int) -> list[Trial]:
        """The first of the queue, where what the user named comes before the strategy's choices."""
        return [self.trials[row] for *_, row in self._queue[: max(count, 0)]]

    def ruling(self, evaluation: Evaluation) -> Ruling | None:
        verdict = self.rows.verdict_on.get(evaluation.number)
        return verdict.ruling if verdict else None

    def counts(self, evaluation: Evaluation) -> bool:
        """Whether an evaluation is neither a control nor withdrawn."""
        ruling = self.ruling(evaluation)
        return evaluation.origin != Origin.CONTROL and not (ruling and ruling.withdraws)

    def fault(self, evaluation: Evaluation) -> Fault | None:
        """Whose fault a failure was, by the last word on it."""
        ruling = self.ruling(evaluation)
        return _FAULT_OF_RULING.get(ruling, evaluation.fault) if ruling else evaluation.fault

    def basis(self, graphs: int) -> Basis:
        return Basis(graphs, len(self.rows.evaluations), len(self.rows.verdicts))

    def still_holds(self, basis: Basis, graphs: int) -> bool:
        """Whether no graph has been added, and no result that was known then has been withdrawn."""
        if graphs != basis.graphs:
            return False
        known_to_be_bad = {
            verdict.evaluation
            for verdict in self.rows.verdicts[: basis.verdicts]
            if verdict.ruling == Ruling.BAD_DESIGN
        }
        for verdict in self.rows.verdicts[basis.verdicts :]:
            if verdict.ruling.withdraws and verdict.evaluation <= basis.evaluations:
                fault = self.rows.evaluations[verdict.evaluation - 1].fault
                if fault in (None, Fault.DESIGN) or verdict.evaluation in known_to_be_bad:
                    return False
        return True

    def _derive(self, row: int) -> Trial:
        request = self.rows.requests[row][-1]
        evaluations = self.rows.evaluations_of.get(row, [])
        evaluation = next(filter(self.counts, evaluations), None)  # there is one at most
        if evaluation is None:
            return Trial(_STATUS_OF_STAGE.get(request.stage, Status.RELEASED), request)

        outcome, fault = judged(evaluation.outcome, self._required), self.fault(evaluation)
        status = status_of(outcome, fault)
        unpaid = fault == Fault.UNKNOWN or self.ruling(evaluation) == Ruling.GIVEN_UP
        cost = 0.0 if unpaid else evaluation.cost
        first = next(each for each in evaluations if each.attempt == evaluation.attempt)
        return Trial(status, request, evaluation, outcome, fault, first.number, cost)


def _place_in_queue(trial: Trial) -> tuple[bool, int, int]:
    return trial.origin == Origin.STRATEGY, trial.request.chosen, trial.row
