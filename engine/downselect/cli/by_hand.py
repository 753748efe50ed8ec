"""The commands for a study that is driven by hand or by job arrays."""

import sys
from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from downselect.base.errors import InputError
from downselect.cli import options as o

if TYPE_CHECKING:
    from downselect.study.study import Study

app = typer.Typer(rich_help_panel="By hand")
Ids = Annotated[list[str] | None, typer.Argument(help="Graph ids.", show_default=False)]


@app.command()
def init(
    context: typer.Context,
    source: o.Source,
    out: o.Out = None,
    minimize: o.Minimize = None,
    maximize: o.Maximize = None,
    limit: o.Limit = None,
    known: o.Known = None,
    feature: o.Feature = None,
    option: o.Settings = None,
    top_k: o.TopK = None,
    seed: o.Seed = None,
    strategy: o.Strategy = None,
    prior: o.Prior = None,
) -> None:
    """Start a study to drive with ask and tell."""
    from downselect.study.study import Study

    problem = o.problem_of(context.params, evaluated=False)
    out = o.folder_of(out, problem)
    study = Study(problem, top_k=top_k, seed=seed, strategy=strategy, prior=prior or None, path=out)
    print(f"{out} holds a study of {len(study.pool):,} graphs. Next: downselect ask {out}")


@app.command()
def ask(
    folder: o.Folder,
    count: Annotated[int | None, typer.Option("--count", "-n", help="How many graphs.")] = None,
    id: Annotated[list[str] | None, typer.Option(help="A graph that you want evaluated.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="A new CSV file, in place of the screen.")
    ] = None,
    jobs: Annotated[Path | None, typer.Option(help="Make a job folder here for each.")] = None,
    pending: Annotated[bool, typer.Option("--pending", help="List those already out.")] = False,
) -> None:
    """Hand out the next graphs, as a CSV table to fill in and tell."""
    from downselect.execution.command import make_job
    from downselect.formats import sheets

    study = _open(folder)
    if out and out.exists():
        raise InputError(f"{out} exists and may hold results. Name a new file.")
    if id:
        taken = {
            trial.id: trial.status for trial in study.trials("pending", "ok", "failed", "error")
        }
        if name := next(filter(taken.get, id), None):
            raise InputError(f"Graph {name!r} was handed out before; it is {taken[name]}.")
        study.enqueue(id)
    wanted = len(set(id)) if id and count is None else count
    graphs = [study.pool[name] for name in study.pending] if pending else study.ask(wanted)
    ids = [graph.graph["id"] for graph in graphs]
    try:
        columns, rows = ["id", *study.problem.learned], [[name] for name in ids]
        rows = [row + [""] * (len(columns) - 1) for row in rows]
        if jobs:
            columns.append("job")
            rows = [[*row, str(make_job(g, jobs))] for row, g in zip(rows, graphs, strict=True)]
        if out:
            sheets.write(out, columns, rows)
        else:
            sheets.dump(sys.stdout, columns, rows)
    except OSError:
        study.release([] if pending else ids)
        raise
    if not ids:
        print("There is no graph to hand out.", file=sys.stderr)


@app.command()
def tell(
    folder: o.Folder,
    results: Annotated[list[Path], typer.Argument(help="CSV files, or folders of jobs.")],
    correct: Annotated[bool, typer.Option("--correct", help="Replace earlier values.")] = False,
) -> None:
    """Record results, all or none. Those never asked for are imported, and spend no budget."""
    from downselect.execution.told import read_results

    study = _open(folder)
    told = [pair for path in results for pair in read_results(path, study)]
    if not told:
        raise InputError(f"There is no result in {', '.join(map(str, results))} yet.")
    counts = Counter(study.tell_all(told, correct=correct))
    study.result(refresh=False).save_tables()
    summary = ", ".join(f"{count:,} {status}" for status, count in counts.items())
    print(f"Recorded {summary}; {len(study.pending):,} pending.")


@app.command()
def add(
    folder: o.Folder,
    pool: Annotated[Path, typer.Argument(help="A pool file or folder.")],
    option: o.Settings = None,
) -> None:
    """Append graphs to a study's pool."""
    from downselect.graphs.pool import Pool

    study = _open(folder)
    added = study.add(Pool.read(pool, **o.settings_of(option)))
    print(f"Added {len(added):,} graphs; the pool has {len(study.pool):,}.")


@app.command()
def release(folder: o.Folder, ids: Ids = None) -> None:
    """Give pending graphs back to the pool: those named, or all that were asked for."""
    print(f"Gave back {len(_open(folder).release(ids or None)):,} graphs.")


@app.command()
def retry(folder: o.Folder, ids: Ids = None) -> None:
    """Have failed graphs handed out again: those named, or all."""
    print(f"Queued {len(_open(folder).retry(ids or None)):,} graphs again.")


def _open(folder: Path) -> "Study":
    from downselect.study.study import Study

    return Study.open(folder)
