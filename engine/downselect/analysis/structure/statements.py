"""Statements about structure, such as "at least 2 valve nodes", and the designs that they fit.

A statement says that some quantity of a design, usually how often a pattern occurs, reaches a cut.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from downselect.analysis.structure.patterns import Name, Patterns, patterns
from downselect.analysis.structure.walks import Walks
from downselect.base.arrays import mix, offsets
from downselect.graphs.layout import Layout

_MOST_CUTS = 8  # of one quantity
_MOST_PATTERNS = 1500  # of one kind; the commonest are kept
_COST_OF_A_TERM = 0.08  # a wordier statement is preferred only if it is this much more telling
_MOST_TWINS = 3  # so many more places that always agree with one are named with it


class Quantity(NamedTuple):
    """A number that the designs `rows` have. Another design has a count of 0, or no such measure.

    Attributes:
        name: What is counted, or the name of a measure.
        nodes: Gives the positions in the layout of the nodes that it is about, in all designs.
    """

    name: Name | str
    rows: np.ndarray
    values: np.ndarray
    nodes: Callable[[], np.ndarray] = partial(np.zeros, 0, int)
    terms: int = 1
    at_place: bool = False


class Statement(NamedTuple):
    """That a quantity is at least `cut`.

    `twins` are quantities at other places that single out the same designs, as the two sides of a
    symmetric layout do.
    """

    quantity: Quantity
    cut: float
    twins: list[Quantity]

    @property
    def plainness(self) -> float:
        """1 for a statement of one term, and less for each more. "3 times" is a term too."""
        name = self.quantity.name
        is_repeated = isinstance(name, Name) and name.many is None and self.cut > 1
        return 1 - _COST_OF_A_TERM * (self.quantity.terms - 1 + is_repeated)

    def text(self, holds: bool = True) -> str:
        """The statement in words, or else its opposite."""
        names = [each.name for each in (self.quantity, *self.twins[:_MOST_TWINS])]
        return " and ".join(_text(name, self.cut, holds) for name in names)


class Statements:
    """Every statement that fits some of a layout's designs and not others.

    Attributes:
        each: The statements. Of several that fit the same designs, the plainest is kept.
        holds: A sparse matrix of zeros and ones, with a row for each design and a column for each
            statement.
        rivals: For each statement, how many there are of its kind.
        plainness: Each statement's `Statement.plainness`.
        weights: How much each statement says. Those of a count's cuts add up to its square root,
            and one that stands for several has the weight of them all.
    """

    def __init__(self, layout: Layout, least: int = 1) -> None:
        """A statement must fit at least `least` designs, and fail to fit as many."""
        self.layout = layout
        self.each: list[Statement] = []
        self._owners = np.repeat(np.arange(len(layout)), layout.node_counts)
        self._least = least
        self._tags = mix(np.arange(len(layout)))
        self._column_of: dict[int, int] = {}  # by a hash of the designs that a statement fits
        self.weights: list[float] = []

        walks = Walks(layout)
        kinds = [_measures(layout, walks, self._owners)]
        kinds += [self._counts(kind) for kind in patterns(layout, walks)]
        columns: list[np.ndarray] = []
        rivals: list[int] = []
        for quantities in kinds:
            added = [rows for quantity in quantities for rows in self._add(quantity)]
            columns += added
            rivals += [len(added)] * len(added)
        self.rivals = np.array(rivals, float)
        self.plainness = np.array([statement.plainness for statement in self.each])
        rows = np.concatenate([np.zeros(0, np.int32), *columns])
        starts = offsets(np.array(list(map(len, columns)), int))
        shape = len(layout), len(columns)
        self.holds = sparse.csc_array((np.ones(len(rows), np.float32), rows, starts), shape)

    def nodes(self, statement: Statement, design: int) -> list[Any]:
        """The names of the nodes of one design that a statement is about."""
        found = np.concatenate([each.nodes() for each in (statement.quantity, *statement.twins)])
        return self.layout.names.take(np.unique(found[self._owners[found] == design])).tolist()

    def _add(self, quantity: Quantity) -> Iterator[np.ndarray]:
        """Add the new statements about a quantity, and give the designs that each fits."""
        for lower, cut in pairwise([0, *_cuts(quantity)]):
            rows = quantity.rows[quantity.values >= cut]
            if not self._least <= len(rows) <= len(self.layout) - self._least:
                continue
            weight = 1.0
            if isinstance(quantity.name, Name):
                weight = cut**0.5 - lower**0.5
                cut = cut if lower else 1  # to have the least count of any is to have the pattern
            column = self._column_of.setdefault(int(self._tags[rows].sum()), len(self.each))
            if column == len(self.each):
                self.each.append(Statement(quantity, cut, []))
                self.weights.append(weight)
                yield rows
                continue
            self.weights[column] += weight
            first = self.each[column]
            if quantity.at_place and first.quantity.at_place and cut == first.cut == 1:
                first.twins.append(quantity)

    def _counts(self, kind: Patterns) -> Iterator[Quantity]:
        """How often each pattern of a kind occurs in each design."""
        found = np.flatnonzero((kind.codes >= 0).all(axis=1))
        keys = np.zeros(len(found), np.uint64)
        for codes in kind.codes[found].T:
            keys = mix(keys + codes.astype(np.uint64))
        pattern, distinct = pd.factorize(keys)
        designs = self._owners[kind.nodes[found, 0]]
        shape = len(self.layout), len(distinct)
        counts = sparse.csc_array((np.ones(len(found)), (designs, pattern)), shape)
        example = np.zeros(len(distinct), int)
        example[pattern] = found
        support = np.diff(counts.indptr)
        commonest = np.sort(np.argsort(-support, kind="stable")[:_MOST_PATTERNS])
        for column in commonest[support[commonest] >= self._least]:
            codes, span = kind.codes[example[column]], slice(*counts.indptr[column : column + 2])
            yield Quantity(
                kind.name(*codes.tolist()),
                counts.indices[span],
                counts.data[span],
                partial(_nodes_of, kind, codes),
                kind.terms,
                kind.at_places,
            )


def _nodes_of(kind: Patterns, codes: np.ndarray) -> np.ndarray:
    return kind.nodes[(kind.codes == codes).all(axis=1)].ravel()


def _measures(layout: Layout, walks: Walks, owners: np.ndarray) -> Iterator[Quantity]:
    """The quantities of a design as a whole."""
    count = len(layout)
    rows = np.arange(count, dtype=np.int32)

    def measure(name: str, values: np.ndarray) -> Quantity:
        known = np.isfinite(values)
        return Quantity(name, rows[known], values[known])

    for name, column in layout.graphs.items():
        yield measure(str(name), column.numbers())
    pieces = np.bincount(owners[walks.first_of_each_piece()], minlength=count)
    links = np.bincount(owners, walks.degrees, count) / 2
    cycles = Name("a cycle", "independent cycles")
    on_cycles = np.flatnonzero(walks.core())
    yield Quantity(cycles, rows, links - layout.node_counts + pieces, lambda: on_cycles)
    yield Quantity(Name("a node", "nodes"), rows, layout.node_counts)
    yield Quantity(Name("an edge", "edges"), rows, layout.edge_counts)
    yield Quantity(Name("a piece", "separate pieces"), rows, pieces)

    for items, table, of in (
        ("nodes", layout.nodes, owners),
        ("edges", layout.edges, owners[walks.edges[:, 0]]),
    ):
        for name, column in table.items():
            if np.isfinite(numbers := column.numbers()).any():
                by_design = pd.Series(numbers).groupby(of)
                for word, how in (("mean", "mean"), ("lowest", "min"), ("highest", "max")):
                    values = by_design.agg(how).reindex(rows).to_numpy()
                    yield measure(f"the {items}' {word} {name}", values)._replace(terms=2)


def _cuts(quantity: Quantity) -> list[float]:
    """Each value of the quantity, or evenly spaced quantiles, as they will be printed."""
    values = np.sort(quantity.values)
    cuts = values[np.diff(values, prepend=-np.inf) > 0]
    if len(cuts) > _MOST_CUTS + 1:
        cuts = values[np.arange(_MOST_CUTS + 1) * len(values) // (_MOST_CUTS + 1)]
    if isinstance(quantity.name, str):
        return sorted({float(f"{cut:.4g}") for cut in cuts})
    return sorted(set(cuts[cuts > 0].tolist()))


def _text(name: Name | str, cut: float, holds: bool) -> str:
    if isinstance(name, str):
        return f"{name} {'>=' if holds else '<'} {cut:g}"
    if cut == 1:
        return name.one if holds else f"no {name.one.removeprefix('an ').removeprefix('a ')}"
    if cut == 2 and not holds:
        return f"fewer than 2 {name.many}" if name.many else f"{name.one}, at most once"
    amount = f"at least {cut:.0f}" if holds else f"at most {cut - 1:.0f}"
    return f"{amount} {name.many}" if name.many else f"{name.one}, {amount} times"
