"""The commands for a study that is driven by hand or by job arrays."""

import atexit
import gc
import shlex
import sys
from pathlib import Path
from typing import Annotated

import typer

import downselect as ds
from downselect.base.errors import InputError
from downselect.base.mistakes import first_lines
from downselect.cli import options as o

app = typer.Typer(rich_help_panel="By hand")
Ids = Annotated[list[str] | None, typer.Argument(help="Graph ids.", show_default=False)]
_OBJECTS_BETWEEN_COLLECTIONS = 1_000_000  # more than importing JAX makes; Python's default is 700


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
    tolerance: o.Tolerance = None,
    cost: o.Cost = None,
    cheaper: o.Cheaper = None,
    noisy: o.Noisy = False,
    version: o.Version = None,
    on_change: o.OnChange = None,
) -> None:
    """Start a study to drive with ask and tell."""
    problem = o.problem_of(context.params, evaluated=False)
    out = o.folder_of(out, problem)
    study = ds.Study(
        problem,
        top_k=top_k,
        seed=seed,
        strategy=strategy,
        prior=prior or None,
        path=out,
        on_change=on_change,
        tolerance=o.tolerance_of(tolerance, problem),
    )
    study.check_version()
    what = "an open space" if problem.is_open else f"{len(study.pool):,} graphs"
    print(f"{out} holds a study of {what}. Next: downselect ask {out}")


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
    from downselect.execution.by_hand.handouts import hand_out, write_handout
    from downselect.formats.sheets import check_csv_name

    study = ds.Study.open(folder)
    if out:
        check_csv_name(out)
    if out and out.exists():
        raise InputError(f"{out} exists and may hold results. Name a new file.")
    if study.settings["strategy"] == "default":
        spare_garbage_collection()
    trials = study.trials(ds.Status.PENDING) if pending else hand_out(study, count, id or [])
    try:
        write_handout(study, trials, out, jobs)
    except OSError:
        study.release([] if pending else [trial.id for trial in trials])
        raise
    if not trials:
        print("There is no graph to hand out.", file=sys.stderr)


def spare_garbage_collection() -> None:
    """Collect garbage rarely. Scanning the libraries would take a quarter of a command's time.

    Only for a short process that runs none of the user's code, which may count on being collected.
    """
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)


@app.command()
def tell(
    folder: o.Folder,
    results: Annotated[list[Path], typer.Argument(help="CSV files, or folders of jobs.")],
    correct: Annotated[bool, typer.Option("--correct", help="Replace earlier values.")] = False,
) -> None:
    """Record results, all or none. Those never asked for are imported, and spend no budget."""
    from downselect.execution.by_hand.told import tell_files

    study = ds.Study.open(folder)
    told = tell_files(study, results, correct)
    if not (told.recorded or told.corrected or told.repeated or told.late):
        raise InputError(f"There is no result in {', '.join(map(str, results))} yet.")
    study.result(refresh=False).save_tables()
    counts = [f"{count:,} {status}" for status, count in told.recorded.items()]
    if told.corrected:
        counts.append(f"{len(told.corrected):,} corrected")
    print(f"Recorded {', '.join(counts) or 'nothing new'}; {len(study.pending):,} pending.")
    if told.corrected:
        print(first_lines(told.corrected))
    if told.repeated:
        print(f"Passed over {told.repeated:,} that had been told before.")
    if told.doubtful:
        print(
            f"That includes the result of graph {told.doubtful[0]!r}, which is out again. If it is "
            "the new attempt's, tell it in a file of its own."
        )
    if told.late:
        print(f"Kept {told.late:,} from attempts that were over; see attempts.csv.")
    if told.slips:
        again = shlex.join(["downselect", "tell", *map(str, [folder, *results]), "--correct"])
        print(f"\n{first_lines(told.slips)}\nIf that is a slip, mend the table and run: {again}")


@app.command()
def add(
    folder: o.Folder,
    pool: Annotated[Path, typer.Argument(help="A pool file or folder.")],
    option: o.Settings = None,
) -> None:
    """Append graphs to a study's pool."""
    study = ds.Study.open(folder)
    added = study.add(ds.Pool.read(pool, **o.settings_of(option)))
    print(f"Added {len(added):,} graphs; the pool has {len(study.pool):,}.")


@app.command()
def release(folder: o.Folder, ids: Ids = None) -> None:
    """Give pending graphs back to the pool: those named, or all that were asked for."""
    print(f"Gave back {len(ds.Study.open(folder).release(ids or None)):,} graphs.")


@app.command()
def retry(folder: o.Folder, ids: Ids = None) -> None:
    """Have failed graphs handed out again: those named, or all."""
    print(f"Queued {len(ds.Study.open(folder).retry(ids or None)):,} graphs again.")


@app.command()
def redo(
    folder: o.Folder,
    ids: Ids = None,
    lacking: Annotated[
        bool, typer.Option("--lacking", help="Those that lack a metric which a revision needs.")
    ] = False,
    reason: Annotated[str, typer.Option(help="Why; it is kept with the old results.")] = "",
) -> None:
    """Withdraw these graphs' results, refund them, and have the graphs evaluated again."""
    if not ids and not lacking:
        raise InputError("Name the graphs to evaluate again, or give --lacking.")
    study = ds.Study.open(folder)
    queued = study.redo(ids or [], reason) + (study.fill_in() if lacking else [])
    print(f"Queued {len(queued):,} graphs again.")
    study.result(refresh=False).save_tables()


@app.command()
def revise(
    context: typer.Context,
    folder: o.Folder,
    minimize: o.Minimize = None,
    maximize: o.Maximize = None,
    limit: o.Limit = None,
    no_limits: Annotated[bool, typer.Option("--no-limits", help="Lift every limit.")] = False,
    top_k: o.TopK = None,
    noisy: o.Noisy = False,
) -> None:
    """Replace a study's goal, its limits or its top k, and keep every result."""
    study = ds.Study.open(folder)
    limits = o.limits_of(limit) if limit or no_limits else None
    goal = o.goal_of(context.params) or None
    print(study.revise(goal=goal, limits=limits, top_k=top_k, noisy=noisy or None))
    study.result(refresh=False).save_tables()
