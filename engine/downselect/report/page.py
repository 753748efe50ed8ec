"""One self-contained HTML page. Jinja escapes all that the user wrote, and pictures are PNGs."""

from typing import TYPE_CHECKING, Any

import jinja2
import pandas as pd

from downselect.report.style import data_uri

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_DRAWN, _LISTED = 6, 100
_CELL_VALUES = 20  # a cell with more only says how many it has
_CAPTIONS = {
    "progress": ("Progress", "Every result, in the order in which it came."),
    "recall": ("Recall estimate", "The model's estimate, not a guarantee. An audit gives a bound."),
    "front": ("Trade-off front", "No evaluated design beats one on the front in every goal."),
    "quality": (
        "Model quality",
        "Only forecasts made before evaluation. The search picks graphs that look alike in "
        "merit, so this understates the model's skill on the whole pool.",
    ),
    "pmse": (
        "PMSE map",
        "Mean squared error at each point, of fields forecast before evaluation. Nodes and edges "
        "are matched across designs by name, averaged over channels, and drawn on the best design "
        "that had a forecast.",
    ),
}


def page(result: "Result") -> str:
    figures = [(*_CAPTIONS[n.split()[0]], data_uri(fig)) for n, fig in result.figures().items()]
    return _template("page.html").render(
        result=result,
        facts=result.facts(),
        designs=[_design(result, id) for id in result.top["id"][:_DRAWN]],
        figures=figures,
        top=result.top,
        near_misses=result.near_misses.head(20),
        listed=_LISTED,
        shortlist=result.shortlist.head(20),
        failures=result.failures.head(20),
    )


def summary(result: "Result") -> str:
    """A few lines for a notebook."""
    return _template("parts.html").module.summary(result.facts(), result.top.head(10))  # type: ignore[attr-defined]


def _design(result: "Result", id: str) -> dict[str, Any]:
    row = result.top.set_index("id").loc[id]
    design = {"id": id, "goals": {n: row[n] for n in result.problem.metrics if n in row}}
    try:
        fig = result.draw(id)
        return design | {"picture": data_uri(fig), "wide": fig.get_figwidth() > 5}
    except Exception as error:  # the user's drawing code must not cost them their report
        return design | {"error": f"Could not be drawn: {error!r}"}


def _cell(value: Any) -> str:
    if isinstance(value, dict | list | tuple) and len(value) > _CELL_VALUES:
        return f"{len(value):,} values"
    if isinstance(value, dict):
        return ", ".join(f"{key}: {_cell(item)}" for key, item in value.items())[:300]
    if isinstance(value, float):
        return "" if pd.isna(value) else f"{value:.5g}"
    return "" if value is None else str(value)[:300]


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__), autoescape=True)
    environment.filters["cell"] = _cell
    return environment.get_template(name)
