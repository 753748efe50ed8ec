"""A small search that records every call of a plug-in, for the contract's checks to examine.

A study keeps the results and makes the histories, but the plug-in is called from here. So nothing
that a study would mend or refuse hides what the plug-in did.
"""

import copy
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import networkx as nx
import numpy as np

from downselect.base.errors import InputError
from downselect.graphs.pool import Pool
from downselect.history import History
from downselect.problem import Problem
from downselect.protocols import Model, Proposal, Scores, State, Strategy
from downselect.strategies.plugins import make_strategy
from downselect.study.study import Study

PlugIn = Strategy | Model

POOL_SIZE = 120
BATCH = 12
TOP_K = 10
# A start with no results, a first fit, and a fit that carries on from the first one's state.
ROUNDS = 3


class Call(NamedTuple):
    """The arguments of `propose` or `score`. `asked` is a strategy's count, or a model's rows."""

    key: int
    state: State
    pool: Pool
    history: History
    asked: Any


class Exchange(NamedTuple):
    """A call, its `Proposal` or `Scores`, and what became of the arguments that it was lent."""

    call: Call
    reply: Any
    after: Call


def require(condition: Any, complaint: str) -> None:
    """Like `assert`, which `python -O` would leave out."""
    if not condition:
        raise AssertionError(complaint)


def fresh(plug_in: str | PlugIn) -> PlugIn:
    """A copy of the plug-in, so that what one use leaves on `self` cannot reach the next."""
    if isinstance(plug_in, str):
        plug_in = make_strategy(plug_in)
    if isinstance(plug_in, type) or not isinstance(plug_in, Strategy | Model):
        raise InputError(
            "A check takes a strategy's name, or an object with propose() or score(), "
            f"not {plug_in!r:.80}."
        )
    try:
        return copy.deepcopy(plug_in)
    except TypeError:  # it holds something that cannot be copied, such as a lock
        return plug_in


def exchange(plug_in: PlugIn, call: Call) -> Exchange:
    """Make one call. The plug-in gets copies of the state and rows, so `call` can be repeated."""
    lent = call._replace(state=copy.deepcopy(call.state), asked=copy.copy(call.asked))
    is_strategy = isinstance(plug_in, Strategy)
    method, expected = ("propose", Proposal) if is_strategy else ("score", Scores)
    try:
        reply = getattr(plug_in, method)(*lent)
    except Exception as error:
        history = call.history
        raise AssertionError(
            f"{method}() raised {error!r}, with {len(history)} results ({history.ok.sum()} of "
            f"them ok), {len(history.pending)} graphs pending and {len(history.free)} free."
        ) from error
    require(isinstance(reply, expected), f"{method}() must return a ds.{expected.__name__}.")
    require(isinstance(reply.state, Mapping), "The state must be a mapping from names to arrays.")
    return Exchange(call, reply._replace(state=_stored(reply.state)), lent)


def graphs() -> list[nx.Graph]:
    """Random graphs of 5 to 8 nodes, whose nodes are labelled a, b or c."""
    random = np.random.default_rng(0)
    made = [nx.gnm_random_graph(5 + i % 4, 6 + i % 3, seed=i) for i in range(POOL_SIZE)]
    for graph in made:
        for node in graph:
            graph.nodes[node]["label"] = str(random.choice(["a", "b", "c"]))
    return made


def value(graph: nx.Graph) -> float:
    """Something that can be learned: mostly the number of edges between like labels."""
    labels = graph.nodes(data="label")
    return sum(labels[a] == labels[b] for a, b in graph.edges) + len(graph) / 10


def rehearse(
    plug_in: PlugIn,
    evaluate: Callable[[nx.Graph], Any] = value,
    candidates: list[nx.Graph] | None = None,
    batch: int = BATCH,
    rounds: int = ROUNDS,
) -> list[Exchange]:
    """Search for a few rounds, and return every call that was made.

    Half of the second batch is still pending in the round after it. In the end a strategy is asked
    for its outlook alone. A model is not called before there are results, nor about no graphs.
    """
    problem = Problem(candidates or graphs(), goal="min")
    study = Study(problem, top_k=TOP_K, strategy="random")
    pool = problem.pool.showing(problem.features)
    exchanges: list[Exchange] = []

    def call(key: int, history: History, asked: Any) -> Any:
        state = exchanges[-1].reply.state if exchanges else {}
        exchanges.append(exchange(plug_in, Call(key, state, pool, history, asked)))
        return exchanges[-1].reply

    pending: list[nx.Graph] = []
    for number in range(rounds):
        history = study.history()
        if not len(history.free):
            break
        if isinstance(plug_in, Strategy):
            proposal = call(number, history, min(batch, len(history.free)))
            rows = np.intersect1d(history.free, proposal.rows).astype(int)
        else:
            if len(history):
                call(number, history, history.free)
            rows = history.free[:batch]
        study.enqueue(pool.ids[rows])
        pending += study.ask(len(rows))
        finished = len(pending) // 2 if number == 1 else len(pending)
        study.tell_all((graph.graph["id"], evaluate(graph)) for graph in pending[:finished])
        pending = pending[finished:]
    if isinstance(plug_in, Strategy):
        call(rounds, study.history(), 0)
    return exchanges


def _stored(state: State) -> dict[str, np.ndarray]:
    """The state as a study would give it back. What is no array is kept, as an array of objects."""
    stored = {}
    for name, entry in state.items():
        try:
            stored[name] = np.array(entry)
        except ValueError:  # a list whose items differ in length
            stored[name] = np.fromiter(entry, object)
    return stored
