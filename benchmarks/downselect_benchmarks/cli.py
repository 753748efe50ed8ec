"""`downselect bench`, which joins the command line through an entry point."""

import importlib
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from downselect.base.errors import InputError

app = typer.Typer()

PARTS = {
    "peers": "searches.peers",
    "forest": "searches.forest",
    "ablations": "searches.ablations",
    "sizes": "searches.sizes",
    "classifiers": "talk.classifiers",
    "downselection": "talk.downselection",
    "fronts": "tradeoffs.fronts",
    "limits": "tradeoffs.limits",
    "transfer": "tradeoffs.transfer",
    "estimates": "stopping.estimates",
    "audits": "stopping.audits",
    "workers": "robustness.workers",
    "failures": "robustness.failures",
    "circuit": "circuit_fit.run",
    "contact": "contact_speed.run",
    "poster": "poster.run",
    "networks": "network_speed.run",
    "race": "speed.race",
    "features": "speed.features",
    "scale": "speed.scale",
}


@app.command()
def bench(
    parts: Annotated[list[str] | None, typer.Argument(help=f"Any of: {', '.join(PARTS)}.")] = None,
    out: Annotated[Path, typer.Option(help="Where results are kept.")] = Path("runs/bench"),
    pools: Annotated[
        Path | None, typer.Option(help="A folder of outside pools.", exists=True)
    ] = None,
    only: Annotated[list[str] | None, typer.Option(help="Only this pool. Repeatable.")] = None,
    seeds: Annotated[int | None, typer.Option(min=1, help="This many seeds for all.")] = None,
    quick: Annotated[
        bool, typer.Option("--quick", help="Tiny sizes, to check that it runs.")
    ] = False,
    recompute: Annotated[str | None, typer.Option(help="Evaluate a bundled table anew.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes for --recompute.")] = None,
) -> None:
    """Run the benchmarks, by default all of them. Finished searches are not repeated."""
    from downselect.formats import sheets
    from downselect_benchmarks import pad_table, tables
    from downselect_benchmarks.suite import Bench

    if recompute:
        again = pad_table.recompute if recompute == "pad" else partial(tables.recompute, recompute)
        print(again(out / "tables", workers=workers))
        return
    if unknown := set(parts or ()) - set(PARTS):
        raise InputError(f"There is no benchmark {min(unknown)!r}. There are: {', '.join(PARTS)}.")
    settings = Bench(out / "quick" if quick else out, pools, quick, tuple(only or ()), seeds)
    if unknown := set(settings.only) - set(settings.known):
        raise InputError(
            f"There is no pool {min(unknown)!r}. There are: {', '.join(settings.known)}."
        )
    settings.out.mkdir(parents=True, exist_ok=True)
    for part in parts or PARTS:
        module, name = PARTS[part].split(".")
        try:
            table = getattr(importlib.import_module(f"downselect_benchmarks.{module}"), name)(
                settings
            )
        except ModuleNotFoundError as error:
            message = f"{part} needs {error.name}; docs/benchmarks.md says what to install."
            if parts:
                raise InputError(message) from error
            print(f"\nSkipped: {message}")
            continue
        sheets.write_frame(settings.out / f"{part}.csv", table)
        shown = table.to_string(index=False, na_rep="-", float_format="{:.5g}".format)
        print(f"\n{part}\n{shown if len(table) else 'None of its pools is at hand.'}", flush=True)
