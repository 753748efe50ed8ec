"""Run a study to its budget."""

import time
from typing import Any

from downselect.outcome import interpret
from downselect.problem import Problem
from downselect.result import Result
from downselect.study import Study


def search(problem: Problem, *, budget: int, batch: int | None = None, **more: Any) -> Result:
    study = Study(problem, **more)
    assert problem.evaluate is not None
    with study.folder.lock("run"):
        study.recover()
        while (left := budget - study.spent) > 0:
            if not study.count("queued") and not study.choose(batch or study.default_batch):
                break
            for graph in study.take(min(left, batch or study.default_batch), "runner"):
                id, started = graph.graph["id"], time.perf_counter()
                try:
                    result = problem.evaluate(graph)
                except Exception as error:
                    result = error
                outcome = interpret(result, problem.learned)
                study.tell(id, outcome._replace(seconds=time.perf_counter() - started))
    return study.result()
