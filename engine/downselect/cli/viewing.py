"""The commands that only look: status, report, export and inspect."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from downselect.cli import options as o

if TYPE_CHECKING:
    from downselect.analysis.result import Result

app = typer.Typer(rich_help_panel="Results")


@app.command()
def status(folder: o.Folder) -> None:
    """Show how a study stands. It is safe while the study runs."""
    from downselect.study.study import Study

    show(Study.open(folder).result(refresh=False))


@app.command()
def report(folder: o.Folder) -> None:
    """Write report.html and the CSV tables, with a fresh shortlist and recall estimate."""
    _with_code(folder, refresh=True).save()
    print(folder / "report.html")


@app.command()
def export(
    folder: o.Folder,
    out: Annotated[Path | None, typer.Option(help="Where to write. By default DIR/top.")] = None,
    top: Annotated[int | None, typer.Option(min=1, help="Only the first so many.")] = None,
) -> None:
    """Write the best designs with all that their evaluations returned; circuits as netlists too."""
    out = out or folder / "top"
    files = _with_code(folder, refresh=False).export(out, top)
    print(f"Wrote {len(files):,} file{'s' * (len(files) > 1)} to {out}.")


@app.command()
def inspect(source: o.Source, option: o.Settings = None) -> None:
    """Show how a pool file was understood, before anything is spent."""
    from downselect.graphs.describing import describe
    from downselect.graphs.pool import Pool
    from downselect.strategies.plugins import load_problem

    settings = o.settings_of(option)
    pool = (
        load_problem(source, settings).pool if o.is_code(source) else Pool.read(source, **settings)
    )
    _print(describe(pool))


def show(result: "Result") -> None:
    _print(result.facts())
    columns = [name for name in ("id", "layer", *result.history.names[:6]) if name in result.top]
    for table in (result.top[list(dict.fromkeys(columns))], result.failures):
        if len(table):
            print("\n" + table.head(5).to_string(index=False, float_format="{:.6g}".format))


def _print(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts))
    for name, fact in facts.items():
        print(f"{name:{width}}  {fact}")


def _with_code(folder: Path, refresh: bool) -> "Result":
    """A study that has been moved away from its code still gives all that its folder holds."""
    from downselect.base.errors import InputError
    from downselect.study.study import Study

    study = Study.open(folder)
    try:
        study.load_code()
        if refresh:
            study.refresh()
    except InputError as error:
        print(f"Going on without the study's code: {error}", file=sys.stderr)
    return study.result(refresh=False)
