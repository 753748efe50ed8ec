"""`downselect bench`, which joins the command line through an entry point."""

import importlib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from downselect.base.errors import InputError

if TYPE_CHECKING:
    from downselect_benchmarks.suite import Bench

app = typer.Typer()

# Each benchmark is a function from a `Bench` to a table. It is imported only when it is run.
PARTS = {
    "peers": "searches.peers",
    "forest": "searches.forest",
    "optuna": "tool_races.whole_pools",
    "baybe": "tool_races.slices",
    "botorch": "botorch_peer.run",
    "batches": "searches.batches",
    "ablations": "searches.ablations",
    "sizes": "searches.sizes",
    "classifiers": "talk.classifiers",
    "downselection": "talk.downselection",
    "fronts": "tradeoffs.fronts",
    "limits": "tradeoffs.limits",
    "transfer": "tradeoffs.transfer",
    "hidden": "open_spaces.hidden_pools",
    "library": "open_spaces.library",
    "open-circuits": "open_spaces.open_circuits",
    "fidelities": "fidelities.run",
    "costs": "fidelities.unequal_costs",
    "noise": "noise.run",
    "explain": "explaining.run",
    "estimates": "stopping.estimates",
    "tolerances": "stopping.tolerances",
    "predictions": "predictions.run",
    "audits": "stopping.audits",
    "workers": "robustness.workers",
    "failures": "robustness.failures",
    "controls": "robustness.controls",
    "chaos": "chaos.run",
    "catalogues": "catalogues.run",
    "circuit": "circuit_fit.run",
    "contact": "contact_speed.run",
    "cheap-levels": "cheap_levels.run",
    "poster": "poster.run",
    "networks": "network_speed.run",
    "race": "speed.race",
    "features": "timings.run",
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
    first_seed: Annotated[int, typer.Option(min=0, help="The seed to count from.")] = 0,
    quick: Annotated[
        bool, typer.Option("--quick", help="Tiny sizes, to check that it runs.")
    ] = False,
    recompute: Annotated[str | None, typer.Option(help="Evaluate a bundled table anew.")] = None,
    workers: Annotated[int | None, typer.Option(help="Processes for --recompute.")] = None,
) -> None:
    """Run the benchmarks, by default all of them.

    A finished search is repeated only if the code or data that it used has changed.
    """
    from downselect_benchmarks import cheap_tables, pad_table, tables
    from downselect_benchmarks.suite import Bench

    if recompute == "pad":
        print(pad_table.recompute(out / "tables", workers=workers))
    elif recompute in cheap_tables.LEVELS:
        print(cheap_tables.recompute(recompute, out / "tables", workers=workers))
    elif recompute:
        print(tables.recompute(recompute, out / "tables", workers=workers))
    else:
        folder = out / "quick" if quick else out
        _run(parts or [], Bench(folder, pools, quick, tuple(only or ()), seeds, first_seed))


def _run(named: list[str], settings: "Bench") -> None:
    """Run the named benchmarks, or else all those whose libraries are installed."""
    from downselect.formats import sheets
    from downselect_benchmarks.suite import TABLES

    if unknown := set(named) - set(PARTS):
        raise InputError(f"There is no benchmark {min(unknown)!r}. There are: {', '.join(PARTS)}.")
    if unknown := set(settings.only) - {*settings.known, *TABLES}:
        known = ", ".join([*settings.known, *TABLES])
        raise InputError(f"There is no pool {min(unknown)!r}. There are: {known}.")
    settings.out.mkdir(parents=True, exist_ok=True)
    for part in named or PARTS:
        module_name, function = PARTS[part].split(".")
        try:
            module = importlib.import_module(f"downselect_benchmarks.{module_name}")
            table = getattr(module, function)(settings)
        except ModuleNotFoundError as error:
            message = f"{part} needs {error.name}; docs/benchmarks.md says what to install."
            if named:
                raise InputError(message) from error
            print(f"\nSkipped: {message}")
            continue
        sheets.write_frame(settings.out / f"{part}.csv", table)
        shown = table.to_string(index=False, na_rep="-", float_format="{:.5g}".format)
        print(f"\n{part}\n{shown if len(table) else 'None of its pools is at hand.'}", flush=True)
