"""Handing graphs to a person: a table to fill in, and a job folder for each if wanted."""

import sys
from pathlib import Path
from typing import Any

from downselect.base.checks import unused
from downselect.base.errors import InputError
from downselect.evaluation import FULL_FIDELITY, Request, Status, Task
from downselect.execution.jobs import Label, make_job
from downselect.formats import sheets
from downselect.study.standing import FINISHED, Trial
from downselect.study.study import Study


def hand_out(study: Study, count: int | None, named: list[str]) -> list[Trial]:
    """Ask for `count` graphs, the `named` ones first; without a count, for just those."""
    trials = study.trials(Status.PENDING, *FINISHED)
    taken = {t.id: t.status for t in trials if t.request.fidelity == FULL_FIDELITY}
    for id in named:
        if id in taken:
            raise InputError(f"Graph {id!r} was handed out before; it is {taken[id]}.")
    if named:
        study.enqueue(named)
        count = len(set(named)) if count is None else count
    return study.hand_out(count, first=[Task(row) for row in study.pool.rows(named).tolist()])


def write_handout(study: Study, trials: list[Trial], table: Path | None, jobs: Path | None) -> None:
    """Write the table to a file, or to the screen. With `jobs`, it lists each graph's folder."""
    problem, requests = study.problem, [trial.request for trial in trials]
    columns: dict[str, list[Any]] = {"id": [request.id for request in requests]}
    if problem.cheaper:
        columns[unused("fidelity", problem.learned)] = [request.fidelity for request in requests]
    if problem.noisy:
        columns[unused("repeat", problem.learned)] = [request.repeat for request in requests]
    columns |= {name: ["" for _ in requests] for name in problem.learned}
    if "smiles" in study.pool.layout.graphs:
        columns["smiles"] = [study.pool[each.id].graph.get("smiles", "") for each in requests]
    if jobs:
        columns["job"] = [str(_job(study, request, jobs)) for request in requests]
    rows = zip(*columns.values(), strict=True)
    if table:
        sheets.write(table, list(columns), rows)
    else:
        sheets.dump(sys.stdout, list(columns), rows)


def _job(study: Study, request: Request, root: Path) -> Path:
    label = Label.of(study.settings["id"], request.id, request.attempt, request.task)
    return make_job(study.candidates.graph(request.id, as_text=True), root, label)
