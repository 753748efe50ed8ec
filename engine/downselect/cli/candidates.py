"""The commands that show the candidates before anything is spent: enumerate and inspect."""

from pathlib import Path
from typing import Annotated

import typer

import downselect as ds
from downselect.base.errors import InputError
from downselect.base.files import replacing
from downselect.cli import options as o
from downselect.cli.viewing import print_facts

app = typer.Typer(rich_help_panel="Candidates")
# inspect lists a catalogue only if that means building at most so many designs: a few seconds.
_QUICKLY_LISTED = 50_000


@app.command("enumerate")
def enumerate_designs(
    file: Annotated[Path, typer.Argument(help="A catalogue's TOML file.", metavar="CATALOGUE")],
    out: Annotated[
        Path | None, typer.Option(help="A pool file to write: .jsonl or .jsonl.gz.")
    ] = None,
    sheet: Annotated[
        Path | None, typer.Option(help="Where to draw sample designs. By default <name>-sheet.png.")
    ] = None,
    cache: Annotated[bool, typer.Option(help="Keep the list for later commands.")] = True,
) -> None:
    """List every distinct design of a catalogue, and draw some of them."""
    from downselect.graphs.describing import describe

    if out and not out.name.lower().endswith((".jsonl", ".jsonl.gz")):
        raise InputError(f"--out must end in .jsonl or .jsonl.gz, not {out.name!r}.")
    catalogue = ds.Catalogue.read(file)
    print_facts(catalogue.facts() | {"Designs": str(catalogue.estimate())})
    _draw(catalogue, sheet or Path(f"{file.stem}-sheet.png"))
    pool = catalogue.pool(cache)
    print()
    print_facts(describe(pool, copies=False))
    if out:
        pool.write(out)
        print(f"\nWrote {out}.")


@app.command()
def inspect(
    source: o.Source,
    option: o.Settings = None,
    sheet: Annotated[Path | None, typer.Option(help="Draw sample designs in this file.")] = None,
) -> None:
    """Show how a pool or a catalogue was understood, before anything is spent."""
    from downselect.formats import format_of
    from downselect.graphs.describing import describe
    from downselect.strategies.plugins import load_problem

    settings, facts = o.settings_of(option), {}
    designs: ds.Pool | ds.Space
    if o.is_code(source):
        designs = load_problem(source, settings).pool
    elif format_of(Path(source).expanduser()) != "catalogue":
        designs = ds.Pool.read(source, **settings)
    else:
        designs = catalogue = ds.Catalogue.read(source)
        facts = catalogue.facts()
        if catalogue.estimate().built <= _QUICKLY_LISTED:
            designs = ds.Pool.read(source, **settings)
        else:
            facts["Designs"] = str(catalogue.estimate())
    print_facts(facts | (describe(designs) if isinstance(designs, ds.Pool) else {}))
    if sheet:
        _draw(designs, sheet)


def _draw(designs: "ds.Pool | ds.Space", path: Path) -> None:
    o.check_picture_name(path)
    figure = ds.contact_sheet(designs)
    with replacing(path) as scratch:
        figure.savefig(scratch)
    print(f"\nSample designs are drawn in {path}.", flush=True)
