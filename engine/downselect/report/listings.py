"""The page's tables of designs."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from downselect.analysis import tables
from downselect.analysis.equivalence import REDUCES_TO
from downselect.evaluation import Status
from downselect.graphs.fields import Support
from downselect.report.cells import DIGITS, SHORT_TEXT, cell, metric_digits

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_MOST_ROWS = 2000  # a browser sorts so many at once; the study's CSV files have them all
_SHORT_ROWS = 20  # of the nearest misses and of the shortlist
_PROBABILITY_PLACES = 3  # an estimate deserves no more
_PAPER_CHARACTERS = 116  # across A4, in the size of a printed table
_STATUS_TEXTS = {"free": "not chosen yet", "pending": "handed out", "error": "ended in an error"}


class Listing(NamedTuple):
    """The first rows of a table of `total`.

    `digits` is that of `metric_digits`, and the `links` columns hold ids.
    """

    frame: pd.DataFrame
    total: int
    digits: Mapping[str, int] = {}
    links: tuple[str, ...] = ("id",)

    def text(self, column: str, value: Any) -> str:
        return cell(value, self.digits.get(column, DIGITS))

    @property
    def ids(self) -> list[str]:
        return [id for name in self.links for id in self.frame[name] if id]

    @property
    def is_too_wide(self) -> bool:
        """Whether its columns cannot stand side by side on paper. Only long texts may wrap."""
        widths = [
            min(max(len(self.text(name, value)) for value in [name, *column]), SHORT_TEXT) + 2
            for name, column in self.frame.items()
        ]
        return sum(widths) > _PAPER_CHARACTERS


def listings(result: "Result") -> dict[str, Listing]:
    history, digits = result.history, metric_digits(result)
    misses = result.near_misses.drop(columns="status")
    shortlist = result.shortlist.head(_SHORT_ROWS)
    shortlist = shortlist.assign(
        status=shortlist["status"].map(_STATUS_TEXTS),
        probability=shortlist["probability"].round(_PROBABILITY_PLACES),
    )
    if shortlist["probability"].isna().all():
        shortlist = shortlist.drop(columns="probability")
    breaking = int((history.ok & ~history.feasible).sum())
    return {
        "top": _top(result, digits),
        "misses": Listing(misses.head(_SHORT_ROWS), breaking, digits),
        "shortlist": Listing(shortlist, len(history.unevaluated), digits),
        "failures": _failures(result),
    }


def _top(result: "Result", digits: Mapping[str, int]) -> Listing:
    """`result.top` with each design's family. Values by node or edge are for programs to read."""
    history, top = result.history, result.top
    fields = history.take(history.top[:1]).fields
    hidden = [name for name, field in fields.items() if field.support != Support.ARRAY]
    top = top.drop(columns=["id", "status", REDUCES_TO, *hidden], errors="ignore")
    designs = result.families(members=True)
    family: dict[str, int] = {}
    same_as: dict[str, str] = {}
    for number, id, equivalents in designs[["family", "id", "equivalents"]].to_numpy():
        family |= dict.fromkeys([id, *equivalents], number)
        same_as |= dict.fromkeys(equivalents, id)
    ids = result.top["id"].tolist()
    own = {"rank": range(1, len(ids) + 1), "id": ids, "family": [family[id] for id in ids]}
    if len(history.goals) > 1:
        del own["rank"]  # a layer has no order
    if same_as:
        own["same as"] = [same_as.get(id, "") for id in ids]
    frame = tables.frame(own, top.to_dict("series"))
    links = ("id", "same as") if same_as else ("id",)
    return Listing(frame.head(_MOST_ROWS), len(frame), digits, links)


def _failures(result: "Result") -> Listing:
    failed = [
        (trial.id, str(trial.status), tables.reason_of(trial))
        for trial in result.every_trial
        if trial.status != Status.OK
    ]
    frame = pd.DataFrame(failed[:_MOST_ROWS], columns=["id", "status", "reason"])
    return Listing(frame, len(failed))
