"""The command that predicts the metrics of any graphs from a study's results."""

import sys
from pathlib import Path
from typing import Annotated

import typer

import downselect as ds
from downselect.base.errors import InputError
from downselect.cli import options as o

app = typer.Typer(rich_help_panel="Results")


@app.command()
def predict(
    folder: o.Folder,
    file: Annotated[
        Path | None, typer.Argument(help="The graphs, in any pool's format.", metavar="FILE")
    ] = None,
    id: Annotated[
        list[str] | None, typer.Option(help="A graph of the study's pool, in place of FILE.")
    ] = None,
    option: o.Settings = None,
    out: Annotated[
        Path | None, typer.Option(help="A new CSV file, in place of the screen.")
    ] = None,
) -> None:
    """Predict each metric with a 90% interval, and the chance of failure, as a CSV table."""
    from downselect.formats import sheets

    if bool(file) == bool(id):
        raise InputError("Name either a FILE of graphs, or graphs of the study's pool with --id.")
    if out and out.exists():
        raise InputError(f"{out} exists. Name a new file.")
    if out:
        sheets.check_csv_name(out)
    study = ds.Study.open(folder)
    graphs = ds.Pool.read(file, **o.settings_of(option)) if file else id
    if file and study.problem.known:  # its code may be needed to work them out
        study.load_code()
    table = study.result(refresh=False).predict(graphs)
    if out:
        sheets.write_frame(out, table)
        print(f"Wrote {len(table):,} predictions to {out}.")
    else:
        sys.stdout.buffer.write(sheets.frame_bytes(table))
