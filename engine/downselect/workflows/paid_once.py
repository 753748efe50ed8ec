"""The evaluator that the runs of one comparison share."""

from typing import Any

from downselect.evaluation import Outcome
from downselect.execution.workers import Evaluator
from downselect.study.study import Study


class PaidOnce:
    """An evaluator that keeps each outcome in a study of its own, and never pays twice."""

    def __init__(self, paid: Study) -> None:
        assert paid.problem.evaluate is not None
        self.paid, self.evaluate = paid, Evaluator(paid.problem.evaluate, paid.problem.learned)

    def __call__(self, graph: Any) -> Outcome:
        id = graph.graph["id"]
        with self.paid.store.transaction(write=False):
            trial = self.paid.store.trials.get(self.paid.pool.rows([id])[0])
        if trial and trial.status in ("ok", "failed"):
            return Outcome(trial.status, trial.metrics, trial.stored, trial.reason)
        outcome = self.evaluate(graph)
        # An accident, such as a typo, is kept only once something has worked.
        if outcome.status == "ok" or (outcome.status == "failed" and self.paid.count("ok")):
            self.paid.tell(id, outcome)
        return outcome
