"""The commands that spend evaluations: run, compare and audit."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer

import downselect as ds
from downselect.base.errors import Stopped
from downselect.cli import options as o
from downselect.cli.viewing import show

app = typer.Typer()
_INTERRUPTED = 130  # as shells report Ctrl-C


@app.command()
def run(
    context: typer.Context,
    source: o.Source,
    out: o.Out = None,
    minimize: o.Minimize = None,
    maximize: o.Maximize = None,
    limit: o.Limit = None,
    known: o.Known = None,
    feature: o.Feature = None,
    option: o.Settings = None,
    budget: o.Budget = None,
    batch: o.Batch = None,
    top_k: o.TopK = None,
    seed: o.Seed = None,
    strategy: o.Strategy = None,
    prior: o.Prior = None,
    until_recall: o.UntilRecall = None,
    tolerance: o.Tolerance = None,
    time_limit: o.TimeLimit = None,
    cost: o.Cost = None,
    cheaper: o.Cheaper = None,
    noisy: o.Noisy = False,
    revise: o.Revise = False,
    version: o.Version = None,
    on_change: o.OnChange = None,
    command: o.Command = None,
    workers: o.Workers = None,
    timeout: o.Timeout = None,
    patience: o.Patience = None,
    scheduler: o.Scheduler = None,
    retry_failed: o.RetryFailed = False,
    keep_going: o.KeepGoing = False,
) -> None:
    """Search for the best graphs. The same command resumes, and a larger budget continues."""
    problem = o.problem_of(context.params)
    out = o.folder_of(out, problem)
    with _resumable(out), o.dask_client(scheduler) as executor:
        result = ds.search(
            problem,
            budget=budget,
            top_k=top_k,
            seed=seed,
            strategy=strategy,
            prior=prior or None,
            path=out,
            on_change=on_change,
            revise=revise,
            tolerance=o.tolerance_of(tolerance, problem),
            time_limit=o.time_left(time_limit),
            batch=batch,
            workers=workers,
            timeout=timeout,
            executor=executor,
            patience=patience,
            until_recall=until_recall,
            retry_failed=retry_failed,
            keep_going=keep_going,
        )
        if problem.export:
            result.export(out / "top")
    show(result)
    exported = ", top/" if problem.export else ""
    print(f"\nIn {out}: report.html, top.csv, evaluations.csv{exported}")


@app.command()
def compare(
    context: typer.Context,
    source: o.Source,
    strategies: Annotated[str, typer.Option(help="Names, between commas.")] = "default,random",
    seeds: Annotated[int, typer.Option(help="How many seeds to run each on.")] = 5,
    out: o.Out = None,
    minimize: o.Minimize = None,
    maximize: o.Maximize = None,
    limit: o.Limit = None,
    known: o.Known = None,
    feature: o.Feature = None,
    option: o.Settings = None,
    budget: o.Budget = None,
    batch: o.Batch = None,
    top_k: o.TopK = None,
    prior: o.Prior = None,
    command: o.Command = None,
) -> None:
    """Run strategies side by side. Finished runs are kept, and no graph is paid for twice."""
    problem = o.problem_of(context.params)
    out = o.folder_of(out, problem, "-compare")
    with _resumable(out):
        comparison = ds.compare(
            problem,
            strategies,
            budget=budget,
            seeds=seeds,
            batch=batch,
            top_k=100 if top_k is None else top_k,
            prior=prior or None,
            path=out,
        )
    print(f"{comparison}\n\nIn {out}: table.csv, by_seed.csv, steps.csv, recall.png, settings.json")


@app.command()
def audit(
    folder: o.Folder,
    recall: Annotated[float, typer.Option(help="The recall to show.")] = 0.9,
    confidence: Annotated[float, typer.Option(help="The chance that the bound holds.")] = 0.95,
    yes: Annotated[bool, typer.Option("--yes", help="Spend what was quoted.")] = False,
    command: o.Command = None,
    workers: o.Workers = None,
    timeout: o.Timeout = None,
    patience: o.Patience = None,
    scheduler: o.Scheduler = None,
) -> None:
    """Bound recall exactly, from a random sample. Without --yes it only quotes the cost."""
    study = ds.Study.open(folder)
    quote = ds.audit(study, recall, confidence)
    print(quote, flush=True)
    if quote.bound is not None:
        return
    if not yes:
        print("Nothing was spent. Add --yes to carry it out.")
        return
    if command:
        study.problem.evaluate = ds.Command(command)
    else:
        study.load_code()
    with _resumable(folder), o.dask_client(scheduler) as executor:
        how = {"workers": workers, "timeout": timeout, "executor": executor, "patience": patience}
        done = ds.audit(study, recall, confidence, spend=True, **how)
    study.result(refresh=False).save_tables()
    by_hand = f"{done.left:,} graphs await results: use ask and tell, then run audit again."
    print(by_hand if done.bound is None else done)


@contextmanager
def _resumable(folder: Path) -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        message = f"Stopped. What was finished is in {folder}; run the same command to resume."
        print(f"\n{message}", file=sys.stderr)
        raise typer.Exit(_INTERRUPTED) from None
    except Stopped as stop:
        if stop.details and sys.stderr.isatty():
            print(stop.details, file=sys.stderr)
        raise
