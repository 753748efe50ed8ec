"""Checks that any strategy or model should pass. Run them on yours:

    @pytest.mark.parametrize("check", ds.CONTRACT)
    def test_my_plug_in(check):
        check(MyPlugIn())

Each takes a strategy, a strategy's name or a model. It calls the plug-in as a small search would,
and raises an AssertionError that says what is wrong.
"""

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import networkx as nx
import numpy as np

from downselect.base.errors import Failed
from downselect.protocols import Outlook, Proposal, Scores, Strategy
from downselect.workflows.rehearsal import (
    BATCH,
    Call,
    Exchange,
    PlugIn,
    exchange,
    fresh,
    graphs,
    rehearse,
    require,
    value,
)

# Scores are of order 1, and single-precision sums differ by less than this when their order does.
_TOLERANCE = 1e-3
# Near the largest float, as the penalty with which some simulators mark a bad design.
_PENALTY = 1e300


def is_repeatable(plug_in: str | PlugIn) -> None:
    """The same calls get the same replies: all randomness comes from `key`."""
    first, second = fresh(plug_in), fresh(plug_in)
    for before in rehearse(first):
        require(
            _replies_alike(second, before),
            "With one seed it gave two different replies. Draw every random number from `key`.",
        )


def remembers_only_its_state(plug_in: str | PlugIn) -> None:
    """A reply does not depend on earlier calls, so a study can resume in another process."""
    used, unused = fresh(plug_in), fresh(plug_in)
    exchanges = rehearse(used)
    for before in reversed(exchanges):
        require(
            _replies_alike(fresh(unused), before),
            "A new object replied differently from one that had been called before. "
            "Keep all that it remembers in the state that it returns, and nothing on `self`.",
        )
    # A copy shares what is kept on the class or in a module, so the first call is made again too.
    require(
        _replies_alike(used, exchanges[0]),
        "It replied differently to its first call after it had seen later ones. "
        "Keep all that it remembers in the state that it returns.",
    )


def leaves_its_arguments_alone(plug_in: str | PlugIn) -> None:
    """It returns a new state, and changes neither the old one, the pool nor the rows."""
    exchanges = rehearse(fresh(plug_in))
    for call, _, after in exchanges:
        require(
            _equal(call.state, after.state),
            "It changed the state that it was given. Copy what changes, and return that.",
        )
        require(_equal(call.asked, after.asked), "It changed the rows that it was asked about.")
    for original, present in zip(graphs(), exchanges[0].call.pool, strict=True):
        require(
            original.nodes == present.nodes and original.adj == present.adj,
            "It changed the pool's arrays. Copy them first.",
        )


def keeps_plain_arrays(plug_in: str | PlugIn) -> None:
    """Its state is arrays of numbers or text under names, which is all that a study can store."""
    for each in rehearse(fresh(plug_in)):
        _check_state(each.reply)


def points_at_the_right_graphs(plug_in: str | PlugIn) -> None:
    """A strategy proposes free graphs. A model's scores follow `rows`, and higher means better."""
    plug_in = fresh(plug_in)
    exchanges = rehearse(plug_in)
    if isinstance(plug_in, Strategy):
        for call, proposal, _ in exchanges:
            _check_rows(call, proposal)
        require(len(exchanges[0].reply.rows), "It proposed no graph at the start of a search.")
    else:
        _check_order_of_scores(plug_in, exchanges[0])
        _check_sign_of_scores(plug_in, exchanges[0].call)


def gives_sound_numbers(plug_in: str | PlugIn) -> None:
    """Forecasts, probabilities, recall, scores and spreads have the right lengths and ranges."""
    for call, reply, _ in rehearse(fresh(plug_in)):
        _check_numbers(call, reply)
        if isinstance(reply, Scores) and reply.spread is not None:
            require(np.all(reply.spread), "A spread is 0. Give a positive one, or None.")


def survives_odd_results(plug_in: str | PlugIn) -> None:
    """It copes with a single result, equal results, failures and huge penalties."""

    def mixed(graph: nx.Graph) -> float:
        return [np.nan, _PENALTY, value(graph)][len(graph) % 3]

    cases: list[tuple[Callable[[nx.Graph], Any], int]] = [
        (value, 1),
        (lambda graph: 1.0, BATCH),
        (mixed, BATCH),
    ]
    if isinstance(fresh(plug_in), Strategy):
        cases.append((lambda graph: Failed("Every design fails."), BATCH))
    for evaluate, batch in cases:
        _check_all(rehearse(fresh(plug_in), evaluate, batch=batch, rounds=2))


def survives_the_end_of_the_pool(plug_in: str | PlugIn) -> None:
    """It copes with identical graphs, with one graph left, and with none."""
    few = graphs()[: BATCH - 1] + graphs()[:2]
    _check_all(rehearse(fresh(plug_in), candidates=few))


CONTRACT: tuple[Callable[[str | PlugIn], None], ...] = (
    is_repeatable,
    remembers_only_its_state,
    leaves_its_arguments_alone,
    keeps_plain_arrays,
    points_at_the_right_graphs,
    gives_sound_numbers,
    survives_odd_results,
    survives_the_end_of_the_pool,
)


def _check_all(exchanges: list[Exchange]) -> None:
    for call, reply, _ in exchanges:
        if isinstance(reply, Proposal):
            _check_rows(call, reply)
        _check_numbers(call, reply)
        _check_state(reply)


def _check_state(reply: Proposal | Scores) -> None:
    for name, array in reply.state.items():
        require(isinstance(name, str), f"The state's names must be text, and {name!r} is not.")
        require(not array.dtype.hasobject, f"The state's {name!r} is not a plain array.")


def _check_rows(call: Call, proposal: Proposal) -> None:
    if call.asked:  # with a count of 0, a study reads only the outlook
        _check_choice("The proposal's rows", proposal.rows, call.history.free, "history.free")


def _check_choice(what: str, rows: Any, allowed: np.ndarray, source: str) -> None:
    rows = np.asarray(rows)
    whole = rows.dtype.kind in "iu" or not rows.size
    require(rows.ndim == 1 and whole, f"{what} must be a flat array of integers.")
    require(len(np.unique(rows)) == len(rows), f"{what} hold a graph twice.")
    require(np.isin(rows, allowed).all(), f"{what} hold a graph that is not in {source}.")


def _check_numbers(call: Call, reply: Proposal | Scores) -> None:
    count = len(reply.rows) if isinstance(reply, Proposal) else len(call.asked)
    for name, forecast in reply.forecasts.items():
        require(
            np.shape(forecast)[:1] == (count,),
            f"The forecast {name!r} has the shape {np.shape(forecast)}, for {count} rows.",
        )
    if isinstance(reply, Scores):
        _check_scores(reply, count)
    elif reply.outlook is not None:
        _check_outlook(reply.outlook, np.arange(len(call.pool)))


def _check_outlook(outlook: Outlook, pool_rows: np.ndarray) -> None:
    require(isinstance(outlook, Outlook), "The outlook must be a ds.Outlook, or None.")
    _check_choice("The outlook's rows", outlook.rows, pool_rows, "the pool")
    for name, rows in outlook.sets.items():
        _check_choice(f"The rows of the set {name!r}", rows, pool_rows, "the pool")
    if outlook.probability is not None:
        chances = np.asarray(outlook.probability)
        require(chances.shape == np.shape(outlook.rows), "Each row needs one probability.")
        require(np.all((chances >= 0) & (chances <= 1)), "A probability is not between 0 and 1.")
    if outlook.recall is not None:
        estimate, low, high = outlook.recall
        require(
            0 <= low <= estimate <= high <= 1,
            f"The recall must have 0 <= low <= estimate <= high <= 1, and is {outlook.recall!r}.",
        )


def _check_scores(scores: Scores, count: int) -> None:
    require(scores.mean is not None, "The scores have no mean.")
    for name, dimensions in (("mean", 1), ("spread", 1), ("samples", 2)):
        if (array := getattr(scores, name)) is not None:
            require(
                np.ndim(array) == dimensions and np.shape(array)[-1] == count,
                f"The scores' {name} has the shape {np.shape(array)}, for {count} rows.",
            )
            require(np.isfinite(array).all(), f"The scores' {name} is not finite.")
    if scores.spread is not None:
        require(np.min(scores.spread) >= 0, "A spread is negative.")


def _check_order_of_scores(model: PlugIn, before: Exchange) -> None:
    call, scores, _ = before
    _check_scores(scores, len(call.asked))
    order = np.random.default_rng(0).permutation(len(call.asked))
    shuffled = exchange(model, call._replace(asked=call.asked[order])).reply
    require(
        np.allclose(shuffled.mean, np.asarray(scores.mean)[order], atol=_TOLERANCE),
        "A graph's score changed with its place in `rows`. Score rows[i] at position i.",
    )


def _check_sign_of_scores(model: PlugIn, call: Call) -> None:
    """Turning the results round must not raise the scores of the graphs that were the best."""
    history = call.history
    turned = dataclasses.replace(history, values=-history.values)
    usual, opposite = (
        np.asarray(exchange(model, call._replace(history=each, asked=history.rows)).reply.mean)
        for each in (history, turned)
    )
    require(
        np.cov(usual - opposite, history.target)[0, 1] > -_TOLERANCE,
        "Its scores fall as history.target rises. In a history, higher is always better.",
    )


def _replies_alike(plug_in: PlugIn, before: Exchange) -> bool:
    """Whether the same call gets the same reply. Diagnostics may differ, as times do."""
    first, second = before.reply._asdict(), exchange(plug_in, before.call).reply._asdict()
    return all(_equal(first[name], second[name]) for name in first if name != "diagnostics")


def _equal(first: Any, second: Any) -> bool:
    """Whether two arrays, or two mappings or tuples of arrays, are equal but for rounding."""
    if isinstance(first, Mapping) and isinstance(second, Mapping):
        return first.keys() == second.keys() and all(_equal(first[k], second[k]) for k in first)
    if isinstance(first, tuple) and isinstance(second, tuple):
        return len(first) == len(second) and all(map(_equal, first, second))
    first, second = np.asarray(first), np.asarray(second)
    if first.shape != second.shape or first.dtype != second.dtype:
        return False
    if first.dtype.hasobject:  # None, or objects that `keeps_plain_arrays` reports
        return True
    if first.dtype.kind == "f":
        return np.allclose(first, second, equal_nan=True)
    return np.array_equal(first, second)
