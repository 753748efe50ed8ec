"""The commands that only look at a study: status, explain, families, draw, report and export."""

import sys
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import downselect as ds
from downselect.base.errors import InputError
from downselect.base.files import safe_name
from downselect.cli import options as o

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(rich_help_panel="Results")
# What fits on a terminal. The tables in the study's folder have the rest.
_ROWS_SHOWN = 5
_METRICS_SHOWN = 6
_RULES_SHOWN = 3
_IDS_SHOWN = 3
AsCsv = Annotated[bool, typer.Option("--csv", help="Print the whole table as CSV.")]


@app.command()
def status(folder: o.Folder) -> None:
    """Show the best designs, why, how sure, and what to do next. It is safe during a run."""
    show(ds.Study.open(folder).result(refresh=False))


@app.command()
def explain(folder: o.Folder, csv: AsCsv = False) -> None:
    """Show the structural rules that go with good results, broken limits and failure."""
    from downselect.analysis.explanation import NOTHING_CLEAR, effect_text, support_text

    rules = ds.Study.open(folder).result(refresh=False).explain()
    if csv:
        return _print_csv(rules)
    for rule in rules.itertuples():
        example = "for example" if rule.example_fits else "a design that goes against it:"
        print(f"{rule.verdict.capitalize()}: {rule.rule}")
        print(f"  {effect_text(rule)}\n  {support_text(rule)}\n  {example} {rule.example}")
    if not len(rules):
        print(NOTHING_CLEAR)


@app.command()
def families(
    folder: o.Folder,
    most: Annotated[int, typer.Option(min=1, help="At most so many families.")] = 8,
    members: Annotated[
        bool, typer.Option("--members", help="A row for each distinct design.")
    ] = False,
    csv: AsCsv = False,
) -> None:
    """Show the top as families of really different designs, with equivalent ones folded."""
    table = ds.Study.open(folder).result(refresh=False).families(most, members=members)
    if csv:
        _print_csv(table)
    elif len(table):
        _print_table(table.drop(columns="members", errors="ignore"))
    else:
        print("No evaluation has given a result within the limits yet.")


@app.command()
def draw(
    folder: o.Folder,
    id: Annotated[str, typer.Argument(help="The design's id.")],
    out: Annotated[Path | None, typer.Option(help="A new PNG, PDF or SVG file.")] = None,
) -> None:
    """Draw one design, in the problem's own picture if it has one. By default to ID.png."""
    out = out or Path(f"{safe_name(id)}.png")
    o.check_picture_name(out)
    if out.exists():
        raise InputError(f"{out} exists already. Name another file with --out.")
    result = _with_code(folder, refresh=False)
    result.pool.rows([id])  # which refuses an unknown id
    result.draw(id).savefig(out)
    print(out)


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
    from downselect.formats.sheets import check_not_table_name

    out = out or folder / "top"
    check_not_table_name(out, f"a folder of designs. Their table is {folder / 'top.csv'}")
    files = _with_code(folder, refresh=False).export(out, top)
    print(f"Wrote {len(files):,} {'file' if len(files) == 1 else 'files'} to {out}.")


def show(result: "ds.Result") -> None:
    """Print how a study stands, its families or else its nearest misses, and the advice."""
    from downselect.analysis.advice import advice
    from downselect.analysis.explanation import effect_text
    from downselect.analysis.facts import warnings_text

    print_facts(result.facts())
    if len(result.top):
        best = result.families()
        print(f"\nThe top {len(result.top):,}, by the representative of each family:")
        _print_table(best.drop(columns=["distinct", "trait", "members"]))
    elif len(misses := result.near_misses):
        print("\nThe nearest misses:")
        wanted = dict.fromkeys(["id", *result.history.names[:_METRICS_SHOWN], "breaks"])
        _print_table(misses[[name for name in wanted if name in misses]].head(_ROWS_SHOWN))
    if len(result.failures):
        print("\nFailures (evaluations.csv has every id):")
        _print_table(result.failures.drop(columns="example").head(_ROWS_SHOWN))

    rules = result.explain().groupby("about", sort=False).head(_RULES_SHOWN)
    why = [f"{rule.rule}: {effect_text(rule)}" for rule in rules.itertuples()]
    verdict, sureness, steps = advice(result)
    lines = {
        "Why": "\n".join(why) or "Nothing clear.",
        "Mind": warnings_text(result),
        "How sure": f"{verdict}. {sureness}",
        "Next": "\n".join(map(str, steps)),
    }
    print()
    print_facts({name: text for name, text in lines.items() if text})


def _print_table(table: "pd.DataFrame") -> None:
    """Lists of ids are cut short, and a column with nothing in it is left out."""

    def shortened(value: object) -> object:
        if not isinstance(value, list):
            return value
        more = f" and {len(value) - _IDS_SHOWN:,} more" if len(value) > _IDS_SHOWN else ""
        return ", ".join(value[:_IDS_SHOWN]) + more

    table = table.map(shortened)
    table = table.loc[:, (table != "").any()]
    print(table.to_string(index=False, float_format="{:.6g}".format))


def _print_csv(table: "pd.DataFrame") -> None:
    from downselect.formats import sheets

    sys.stdout.buffer.write(sheets.frame_bytes(table))


def print_facts(facts: Mapping[str, str]) -> None:
    width = max(map(len, facts))
    for name, fact in facts.items():
        print(f"{name:{width}}  {fact}".replace("\n", "\n" + " " * (width + 2)))


def _with_code(folder: Path, refresh: bool) -> "ds.Result":
    """The study's result, with its problem's code if that can be found, and else without."""
    study = ds.Study.open(folder)
    try:
        study.load_code()
        if refresh:
            study.refresh()
    except InputError as error:
        print(f"Going on without the study's code: {error}", file=sys.stderr)
    return study.result(refresh=False)
