"""The page's captions, and the meanings of the terms that it uses."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

from downselect.graphs.fields import Support

if TYPE_CHECKING:
    from downselect.analysis.result import Result

_CAPTIONS = {
    "progress": ("Progress", "Every evaluation that gave a result, in the order of finishing."),
    "recall": (
        "Recall estimate",
        "The share of the true top that the model thinks has been evaluated. It is not a "
        "guarantee, and it can fall when the search meets a new kind of good design.",
    ),
    "front": (
        "Trade-off front",
        "No evaluated design within the limits beats one on the front in every goal. A numbered "
        "ring marks each family's representative.",
    ),
    "quality": (
        "Model quality",
        "Each design's rank among the earlier results: as predicted before it was evaluated, and "
        "as it turned out. The search picks designs of similar promise, which are the hardest to "
        "tell apart, so the model usually ranks the whole pool better than this.",
    ),
}
_PMSE = (
    "The pointwise mean squared error: how far the model's forecasts of this field were from the "
    "results, at each point."
)
_PMSE_BY_NAME = (
    "Designs are matched by their nodes' names, so this shows where the model errs only if a name "
    "is the same place in every design. Grey means no value."
)

_TERMS = {
    "top": "The best designs evaluated so far that are within the limits. The true top is what "
    "evaluating every candidate would give.",
    "recall": "The share of the true top that has been evaluated.",
    "pool": "All the candidates, evaluated or not.",
    "family": "Designs of the top that have a similar structure. The one that is drawn is its "
    "representative.",
    "equivalent": "The same design in all but name: an isomorphic copy, one with the same results "
    "in every metric, or one that the problem reduces to the same thing. The top's column "
    "“same as” names the best of them.",
    "rule": "A trait that goes with better or worse results more than chance would explain, even "
    "among designs that the search chose at the same stage. Its effect compares designs with and "
    "without it, with the other rules held fixed. It is an association, and may not be the cause.",
    "field": "What an evaluation returns as an array, or for each node or edge.",
}
_LAYER = (
    "Layer 1 is the trade-off front: no design beats one of those in every goal. Layer 2 is the "
    "front of what is left without them, and so on."
)


def caption(result: "Result", name: str) -> tuple[str, str]:
    """The title and the caption of one of `result.figures()`."""
    if name in _CAPTIONS:
        title, text = _CAPTIONS[name]
        if name == "front" and len(result.problem.goal) > 2:
            text += " Only the first two goals are plotted."
        return title, text
    field = name.removeprefix("pmse ")
    by_name = "" if result.history.fields[field].support == Support.ARRAY else _PMSE_BY_NAME
    own = [f"The field “{field}”: {meaning}" for meaning in _meanings(result, [field]).values()]
    return "PMSE map", " ".join(filter(None, [_PMSE, by_name, *own]))


def glossary(result: "Result") -> dict[str, str]:
    """The problem's own terms, from its `glossary` if it has one, and then the page's."""
    terms = dict(result.problem.glossary)
    if len(result.problem.goal) > 1:
        terms.setdefault("layer", _LAYER)
    return terms | {name: meaning for name, meaning in _TERMS.items() if name not in terms}


def goal_meanings(result: "Result") -> dict[str, str]:
    """What the problem's glossary says of its goals."""
    return _meanings(result, result.problem.goal)


def label_meanings(result: "Result") -> dict[str, str]:
    """What it says of anything but metrics and fields, such as the labels that rules use."""
    history = result.history
    returned = {*history.names, *history.take(history.top[:1]).fields}
    return _meanings(result, [name for name in result.problem.glossary if name not in returned])


def _meanings(result: "Result", names: Iterable[str]) -> dict[str, str]:
    terms = result.problem.glossary
    return {name: terms[name] for name in names if name in terms}
