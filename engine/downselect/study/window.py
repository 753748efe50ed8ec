"""The pool of an open study: a bounded window on its space, which moves towards the good designs.

A graph that has been asked for keeps its row for ever. The other rows hold *candidates*. Between
rounds, new designs take the rows of the candidates that the strategy ranked last. The new ones are
neighbours of the best results and of the best predictions, and a few fresh samples.
"""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from downselect.base.arrays import best_first
from downselect.base.errors import InputError
from downselect.graphs import layout as flat
from downselect.graphs.open_space import MOST_NEIGHBOURS, MOST_NODES, OpenSpace, within
from downselect.graphs.pool import Pool
from downselect.history import History

# The models pick from many more designs than they have evaluated. The time of a round grows with
# the number that are drawn, so it is held within a range.
DRAWS_FOR_EACH_IN_A_BATCH = 100
DRAW_RANGE = (1500, 6000)
SAMPLED_SHARE = 0.15  # fresh samples, through which a second family of good designs can be found
KEPT = 3000  # the best candidates of earlier rounds, which the next batches mostly come from


class Window(NamedTuple):
    """The designs in view.

    Attributes:
        expansions: How often each graph's neighbours have been drawn.
        added: Which graphs the user added. They are never dropped.
    """

    pool: Pool
    expansions: np.ndarray
    added: np.ndarray

    @classmethod
    def on(cls, pool: Pool) -> "Window":
        return cls(pool, np.zeros(len(pool), np.int32), np.zeros(len(pool), bool))

    def with_graphs(self, new: Pool, replaced: np.ndarray) -> "Window":
        """With the `new` graphs in the `replaced` rows, and the rest of them at the end."""
        count = len(self.pool)
        order = np.append(np.arange(count), count + np.arange(len(replaced), len(new)))
        order[replaced] = count + np.arange(len(replaced))
        layout = flat.join([self.pool.layout, new.layout]).take(order).compacted()
        return Window(
            Pool(layout),
            np.append(self.expansions, np.zeros(len(new), np.int32))[order],
            np.append(self.added, np.zeros(len(new), bool))[order],
        )


class Draw(NamedTuple):
    """New designs, if there are any, and the window's `expansions` after drawing them."""

    designs: Pool | None
    expansions: np.ndarray


def draw(
    space: OpenSpace,
    admit: Callable[[Pool], Pool],
    random: np.random.Generator,
    window: Window,
    parents: np.ndarray,
    count: int,
) -> Draw:
    """Designs for a batch of `count`, as neighbours of the first `parents` and as samples."""
    wanted = max(int(np.clip(DRAWS_FOR_EACH_IN_A_BATCH * count, *DRAW_RANGE)), 2 * count)
    near = int((1 - SAMPLED_SHARE) * wanted)
    expansions = window.expansions.copy()

    def neighbours() -> Iterator[flat.Record]:
        drawn = 0
        for row in parents[:near].tolist():
            expansions[row] += 1
            try:
                for record in space.neighbours(window.pool.graph(row), random):
                    drawn += 1
                    yield record
            except InputError:
                if not window.added[row]:  # the space need not be able to edit the user's own
                    raise
            if drawn >= near:
                return

    # The last parent's neighbours are all taken, as they may come in a fixed order.
    records = within(near + MOST_NEIGHBOURS, neighbours())
    records += within(wanted - min(len(records), near), space.samples(random))
    designs = space.novel(records, window.pool)
    return Draw(designs and admit(designs), expansions)


def parents_of(window: Window, history: History, ranking: np.ndarray) -> np.ndarray:
    """The best results and the best candidates by turns, in the order in which to edit them.

    They are sorted by (top_k + rank) · 2^expansions, with ranks from 0. So the best graph is
    edited a second time only after the whole top has been edited once.
    """
    results = history.rows[best_first(history.target)]
    results = results[np.isin(results, history.rows[history.ok])]
    candidates = ranking[np.isin(ranking, history.unevaluated)]
    rows = np.concatenate([results, candidates])
    places = np.concatenate([np.arange(len(results)), np.arange(len(candidates))]) + history.top_k
    return rows[np.argsort(np.log2(places) + window.expansions[rows], kind="stable")]


def droppable(window: Window, requested: np.ndarray, ranking: np.ndarray) -> np.ndarray:
    """The rows that new designs may take, the most hopeless first.

    Candidates that are not in the `ranking` break a known limit, or were never scored.
    """
    is_candidate = ~window.added
    is_candidate[requested] = False
    ranked = ranking[is_candidate[ranking]]
    fit_in_memory = np.cumsum(window.pool.layout.node_counts[ranked]) <= MOST_NODES
    kept = min(KEPT, int(fit_in_memory.sum()))
    return np.append(np.setdiff1d(np.flatnonzero(is_candidate), ranked), ranked[kept:][::-1])
