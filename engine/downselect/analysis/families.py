"""The top, grouped into families of designs that are really different.

This is leader clustering. Going down the top, a design founds a family if it is far from every
founder before it, and each other design joins the nearest of those. The distance is the weighted
Jaccard distance between the sets of structural statements that fit two designs.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from downselect.analysis import tables
from downselect.analysis.equivalence import equivalence_classes
from downselect.analysis.samples import pool_and_sample, visible_layout
from downselect.analysis.structure.statements import Statements
from downselect.base import ranking
from downselect.base.checks import unused

if TYPE_CHECKING:
    from downselect.analysis.result import Result

# A founder is at least this share of the distance between two random graphs from any other.
_FAR = 0.6
# The random graphs that give this distance: at most so many, with so many nodes and edges in all.
_POOL_SAMPLE, _POOL_BUDGET = 100, 100_000
# With several goals, designs are also far apart if they differ by this much in `_goal_coordinates`.
_FAR_IN_GOALS = 0.4
_WIDENING = 1.05  # "far" grows by this factor until there are few enough families
_DIGITS = 9  # so that rounding puts no distance between a design and itself
_MOST_VARIANTS = 8  # distances are measured from at most so many of a founder's equivalents
# A trait is named if its share of the family exceeds its share of the rest of the top by so much.
_LEAST_MARGIN = 0.5
_MOST_TERMS = 2  # statements in a trait
_LEAST_WIDENING = 0.1  # of that margin, by each statement


class Grouping(NamedTuple):
    """For each row of `result.top`: its family from 0, and the row that stands for it.

    `founders` has the row of each family's representative, and `traits` what marks the family.
    """

    family: np.ndarray
    original: np.ndarray
    founders: list[int]
    traits: list[str]


def grouping(result: "Result", most: int) -> Grouping:
    history = result.history
    if not len(history.top):
        return Grouping(np.zeros(0, int), np.zeros(0, int), [], [])
    rows = history.rows[history.top]
    _, first, group = np.unique(
        equivalence_classes(result, history.top), return_index=True, return_inverse=True
    )
    original = first[group]

    pool, sample = pool_and_sample(result, _POOL_SAMPLE, _POOL_BUDGET)
    statements = Statements(visible_layout(result, pool, np.concatenate([rows, sample])))
    holds = (statements.holds * np.array([statements.weights])).tocsr()
    goals = history.values[history.top, : len(history.goals)]
    distances = _Distances(holds[: len(rows)], holds[len(rows) :], goals, original)
    distinct = np.unique(original)
    order = _founding_order(goals, distinct)
    far = 1.0
    while len(founders := _founders(distances, order, far, most + 1)) > most:
        far *= _WIDENING
    turn = np.zeros(len(rows), int)
    turn[order] = np.arange(len(order))
    # A design joins only a founder that came before it, so that each family is led by its best.
    to_founders = [np.where(turn[f] <= turn[original], distances.to(f), np.inf) for f in founders]
    family = np.argmin(to_founders, axis=0)
    traits = [
        _trait(statements, distinct, family[distinct] == number, founder)
        for number, founder in enumerate(founders)
    ]
    return Grouping(family, original, founders, traits)


def family_table(result: "Result", groups: Grouping) -> pd.DataFrame:
    """A row for each family, with its representative's results."""
    ids = result.top["id"].to_numpy()
    is_original = groups.original == np.arange(len(ids))
    members = [groups.family == number for number in range(len(groups.founders))]
    return _table(
        result,
        groups,
        np.array(groups.founders, int),
        size=np.array([each.sum() for each in members], int),
        distinct=np.array([is_original[each].sum() for each in members], int),
        trait=tables.texts(groups.traits),
        members=pd.Series([ids[each].tolist() for each in members], dtype=object),
    )


def design_table(result: "Result", groups: Grouping) -> pd.DataFrame:
    """A row for each distinct design of the top, family by family."""
    distinct = np.unique(groups.original)
    return _table(result, groups, distinct[np.argsort(groups.family[distinct], kind="stable")])


def _table(result: "Result", groups: Grouping, rows: np.ndarray, **more: object) -> pd.DataFrame:
    ids = result.top["id"].to_numpy()
    equivalents: dict[int, list[str]] = {row: [] for row in rows.tolist()}
    for row, original in enumerate(groups.original.tolist()):
        if row != original and original in equivalents:
            equivalents[original].append(ids[row])
    history, problem = result.history, result.problem
    metrics = {
        name: problem.sign(name) * history.metric(name)[history.top[rows]]
        for name in problem.metrics
    }
    own = {"family": groups.family[rows] + 1, "id": tables.texts(ids[rows])}
    last = {**more, "equivalents": pd.Series(list(equivalents.values()), dtype=object)}
    # A metric that is named like one of the table's own columns gives way.
    return tables.frame(own, {unused(n, last): c for n, c in metrics.items()}, last)


class _Distances:
    """Between the top's designs, in units of "far". Equivalents are as near as their nearest."""

    def __init__(
        self, top: sparse.csr_array, pool: sparse.csr_array, goals: np.ndarray, original: np.ndarray
    ) -> None:
        self._top, self._original = top, original
        between_random = _jaccard(pool, pool)
        between_random = between_random[between_random > 0]
        self._far = _FAR * np.median(between_random) if len(between_random) else 1.0
        self._in_goals = _goal_coordinates(goals) if goals.shape[1] > 1 else None
        self._known: dict[int, np.ndarray] = {}

    def to(self, row: int) -> np.ndarray:
        if row not in self._known:
            variants = np.flatnonzero(self._original == row)[:_MOST_VARIANTS]
            each = _jaccard(self._top, self._top[variants]).min(axis=1) / self._far
            if self._in_goals is not None:
                gaps = np.abs(self._in_goals - self._in_goals[row]).max(axis=1)
                each = np.maximum(each, gaps / _FAR_IN_GOALS)
            nearest = np.full(len(each), np.inf)
            np.minimum.at(nearest, self._original, each)
            nearest[row] = 0.0
            self._known[row] = nearest[self._original]
        return self._known[row]


def _goal_coordinates(goals: np.ndarray) -> np.ndarray:
    """Each goal from 0 to 1, twice: as a rank in the top, and as a share of the front's range.

    Ranks spread the crowded parts of a front, and values keep its wide gaps.
    """
    front = goals[ranking.front(goals)]
    span = np.ptp(front, axis=0)
    shares = (goals - front.min(axis=0)).clip(0) / np.where(span > 0, span, np.inf)
    return np.column_stack([*map(ranking.ranks, goals.T), shares])


def _jaccard(these: sparse.csr_array, those: sparse.csr_array) -> np.ndarray:
    """The distances between rows that hold the weights of the statements that fit them."""
    both = these @ (those.T.toarray() > 0)
    either = these.sum(axis=1)[:, None] + those.sum(axis=1) - both
    return ((either - both) / np.where(either > 0, either, 1)).round(_DIGITS)


def _founding_order(goals: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Best first. With several goals, the best in each come first, so that both ends are seen."""
    ends = [rows[np.argmax(goal[rows])] for goal in goals.T]
    return pd.unique(np.concatenate([ends, rows]))


def _founders(distances: _Distances, order: np.ndarray, far: float, most: int) -> list[int]:
    founders: list[int] = []
    while len(order) and len(founders) < most:
        founders.append(int(order[0]))
        order = order[distances.to(founders[-1])[order] >= far]
    return founders


def _trait(statements: Statements, rows: np.ndarray, inside: np.ndarray, founder: int) -> str:
    """One or two statements that fit a family's founder and most members, but few of the others.

    `inside` says which of `rows` are members.
    """
    if inside.all() or not statements.each:
        return ""
    holds = statements.holds[rows]
    of_founder = statements.holds[[founder]].toarray()[0] > 0
    weights = np.where(inside, 1 / inside.sum(), -1 / (~inside).sum())
    texts, margin = [], 0.0
    for _ in range(_MOST_TERMS):
        where_true = holds.T @ weights
        margins = np.where(of_founder, where_true, weights.sum() - where_true)
        best = np.argmax((margins - margin) * statements.plainness**2)
        if margins[best] < margin + _LEAST_WIDENING:
            break
        texts.append(statements.each[best].text(of_founder[best]))
        weights = weights * (holds[:, [best]].toarray()[:, 0] == of_founder[best])
        margin = margins[best]
    return "; ".join(texts) if margin >= _LEAST_MARGIN else ""
