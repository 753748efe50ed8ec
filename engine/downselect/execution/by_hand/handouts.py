"""Handing graphs to a person: a table to fill in, and a job folder for each if wanted."""

import sys
from pathlib import Path

from downselect.base.errors import InputError
from downselect.evaluation import Status
from downselect.execution.jobs import Label, make_job
from downselect.formats import sheets
from downselect.study.standing import FINISHED
from downselect.study.study import Study


def hand_out(study: Study, count: int | None, named: list[str]) -> list[str]:
    """Ask for `count` graphs, the `named` ones first; without a count, for just those."""
    taken = {trial.id: trial.status for trial in study.trials(Status.PENDING, *FINISHED)}
    for id in named:
        if id in taken:
            raise InputError(f"Graph {id!r} was handed out before; it is {taken[id]}.")
    if named:
        study.enqueue(named)
        count = len(set(named)) if count is None else count
    return [graph.graph["id"] for graph in study.ask(count, as_text=True)]


def write_handout(study: Study, ids: list[str], table: Path | None, jobs: Path | None) -> None:
    """Write the table to a file, or to the screen. With `jobs`, it lists each graph's folder."""
    metrics = study.problem.learned
    columns, rows = ["id", *metrics], [[id, *("" for _ in metrics)] for id in ids]
    if jobs:
        columns.append("job")
        for id, row, pool_row in zip(ids, rows, study.pool.rows(ids), strict=True):
            label = Label(study.settings["id"], id, study.ledger.requests_of(pool_row)[-1].attempt)
            row.append(str(make_job(study.candidates.graph(id, as_text=True), jobs, label)))
    if table:
        sheets.write(table, columns, rows)
    else:
        sheets.dump(sys.stdout, columns, rows)
