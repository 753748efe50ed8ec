"""The commands that only look at a study: status, report and export."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

import typer

import downselect as ds
from downselect.base.errors import InputError
from downselect.cli import options as o

app = typer.Typer(rich_help_panel="Results")
# What fits on a terminal. The tables in the study's folder have the rest.
_ROWS_SHOWN, _METRICS_SHOWN = 5, 6


@app.command()
def status(folder: o.Folder) -> None:
    """Show how a study stands. It is safe while the study runs."""
    show(ds.Study.open(folder).result(refresh=False))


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
    print(f"Wrote {len(files):,} {'file' if len(files) == 1 else 'files'} to {out}.")


def show(result: "ds.Result") -> None:
    """Print how a study stands, its best graphs or else its nearest misses, and its failures."""
    print_facts(result.facts())
    best = result.top if len(result.top) else result.near_misses
    wanted = dict.fromkeys(["id", "layer", *result.history.names[:_METRICS_SHOWN], "breaks"])
    titles = ("" if len(result.top) else "The nearest misses:\n"), ""
    tables = best[[name for name in wanted if name in best]], result.failures
    for title, table in zip(titles, tables, strict=True):
        if len(table):
            text = table.head(_ROWS_SHOWN).to_string(index=False, float_format="{:.6g}".format)
            print(f"\n{title}{text}")


def print_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts))
    for name, fact in facts.items():
        print(f"{name:{width}}  {fact}")


def _with_code(folder: Path, refresh: bool) -> "ds.Result":
    """A study that has been moved away from its code still gives all that its folder holds."""
    study = ds.Study.open(folder)
    try:
        study.load_code()
        if refresh:
            study.refresh()
    except InputError as error:
        print(f"Going on without the study's code: {error}", file=sys.stderr)
    return study.result(refresh=False)
