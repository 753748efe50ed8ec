"""One self-contained HTML page, which opens with the decision.

Jinja escapes all that the user wrote, and pictures are PNGs. The page's style sheet and scripts
are copied in from `templates/`, and its policy lets no other script run.
"""

import base64
import hashlib
from importlib.resources import files
from typing import TYPE_CHECKING, Any

import jinja2
import numpy as np
import pandas as pd
from markupsafe import Markup
from matplotlib.figure import Figure

from downselect.analysis import facts
from downselect.analysis.advice import advice
from downselect.analysis.explanation import NOTHING_CLEAR, effect_text, support_text
from downselect.report import cells, listings, wording
from downselect.report.gallery import Gallery
from downselect.report.style import data_uri

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_SCRIPTS = ("tables.js", "layout.js", "drawing.js", "viewer.js")
_WIDE_INCHES = 5  # a wider picture gets half of the page, and not a quarter
_EQUIVALENTS_NAMED = 5
_LEADING_RULES = 3  # in all, though each goal, limit and failure has at least one
_NOTEBOOK_ROWS = 10


def page(result: "Result") -> str:
    gallery = Gallery(result)
    tables = listings.listings(result)
    for table in tables.values():
        gallery.add(table.ids)
    families, rules = result.families(), result.explain()
    gallery.add([*families["id"], *rules["example"]])
    gallery.add(id for ids in families["equivalents"] for id in ids[:_EQUIVALENTS_NAMED])
    plots = {name: _plot(result, name, fig, gallery) for name, fig in result.figures().items()}
    script = "\n".join(map(_text, _SCRIPTS))
    return _template("page.html").render(
        name=result.problem.name,
        facts=result.facts(),
        advice=advice(result),
        families=[_family(result, row) for row in families.to_dict("records")],
        rules=[_rule(result, rule) for rule in rules.itertuples()],
        leading_rules=_leading_rules(rules),
        front=plots.pop("front", None),
        plots=plots.values(),
        tables=tables,
        has_ranking=result.has_ranking,
        failures=result.failures,
        warned=facts.warnings_text(result),
        glossary=wording.glossary(result),
        goal_meanings=wording.goal_meanings(result),
        label_meanings=wording.label_meanings(result),
        nothing_clear=NOTHING_CLEAR,
        number_of=gallery.numbers,
        gallery=gallery.data(),
        style=Markup(_text("page.css")),
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def summary(result: "Result") -> str:
    """A few lines for a notebook."""
    top = result.top.head(_NOTEBOOK_ROWS)
    return _template("summary.html").render(facts=result.facts(), top=top)


def _family(result: "Result", row: dict[str, Any]) -> dict[str, Any]:
    trial = result.trials[result.pool.rows([row["id"]])[0]]
    shown = dict.fromkeys([*result.problem.metrics, *result.problem.known])
    front = result.pool.ids[result.history.rows[facts.front_of(result.history)]]
    return {
        **{name: row[name] for name in ("family", "id", "size", "trait")},
        "equivalents": row["equivalents"][:_EQUIVALENTS_NAMED],
        "more_equivalents": len(row["equivalents"][_EQUIVALENTS_NAMED:]),
        "metrics": cells.metrics_of(result, trial, shown, cells.metric_digits(result)),
        "is_on_front": row["id"] in front,
        "warning": facts.warning_of(trial),
        "picture": _picture(result, row["id"]),
    }


def _rule(result: "Result", rule: Any) -> dict[str, Any]:
    return rule._asdict() | {
        "heading": _heading(rule),
        "effect": effect_text(rule),
        "support": support_text(rule),
        "picture": _picture(result, rule.example, rule.nodes),
    }


def _heading(rule: Any) -> str:
    """Such as "Better loss", or "Risk of failure"."""
    return f"{'Better' if rule.verdict == 'better' else 'Risk of'} {rule.about}"


def _leading_rules(rules: pd.DataFrame) -> dict[str, list[str]]:
    """The first rules under each heading, for the top of the page."""
    each = max(_LEADING_RULES // max(rules["about"].nunique(), 1), 1)
    leading: dict[str, list[str]] = {}
    for rule in rules.groupby("about", sort=False).head(each).itertuples():
        leading.setdefault(_heading(rule), []).append(str(rule.rule))
    return leading


def _picture(result: "Result", id: str, highlight: list[Any] | None = None) -> dict[str, Any]:
    try:
        fig = result.draw(id, highlight)
        return {"source": data_uri(fig), "wide": fig.get_figwidth() > _WIDE_INCHES}
    except Exception as error:  # the user's drawing code must not cost them their report
        return {"error": f"Could not be drawn: {error!r}"}


def _plot(result: "Result", name: str, fig: Figure, gallery: Gallery) -> dict[str, Any]:
    """A figure, with [design, x, y] for each point of a design, in shares of its size."""
    title, caption = wording.caption(result, name)
    source = data_uri(fig)  # which also settles where the axes are
    points = []
    for dots in fig.axes[0].collections:
        if ids := list(filter(None, dots.get_urls())):
            to_figure = dots.get_offset_transform() + fig.transFigure.inverted()
            places = to_figure.transform(np.asarray(dots.get_offsets())).round(4)
            numbers = gallery.add(ids, in_full=False)
            points += [[n, *place] for n, place in zip(numbers, places.tolist(), strict=True)]
    return {"title": title, "caption": caption, "source": source, "points": points}


def _text(name: str) -> str:
    return (files("downselect.report") / "templates" / name).read_text(encoding="utf-8")


def _template(name: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("downselect.report"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"cell": cells.cell, "sort_key": cells.sort_key}
    environment.tests["short"] = cells.is_short
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name)
