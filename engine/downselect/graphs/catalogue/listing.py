"""Every design of a catalogue, streamed into a pool's arrays."""

import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterator

from downselect.base import progress
from downselect.base.errors import InputError
from downselect.graphs import layout as flat
from downselect.graphs.catalogue import diagnosis, finishing
from downselect.graphs.catalogue.assembly import Wirings, assemble
from downselect.graphs.catalogue.plan import Plan
from downselect.graphs.catalogue.sampling import Estimate, about
from downselect.graphs.catalogue.steps import search_steps
from downselect.graphs.pool import Pool
from downselect.graphs.space import TooLarge, check_room

# The user's functions take about a tenth of a millisecond a graph, so this many take half an hour.
MAX_BUILT = 20_000_000
# A chunk ends at this many edges, which bounds the memory, or in time to show progress.
_CHUNK_EDGES = 100_000
_CHUNK_SECONDS = 0.25
# With no design in this many chunks, and none in the estimate's draws, the search is given up.
_FRUITLESS_CHUNKS = 120
# An estimate is seldom too high by more than this many standard errors.
_STANDARD_ERRORS = 3
# Nor is it likely to be this many times too high (Markov's inequality). That holds even when one
# draw outweighs all the others, and so inflates the standard error.
_MOST_EXCESS = 20
_ADVICE = "Lower the counts, or add rules such as forbid=, nodes= or edges=."


def list_designs(plan: Plan, estimate: Callable[[], Estimate]) -> Pool:
    """Every design, once. `estimate` is called first, unless they all fit in one chunk."""
    chunks = _chunks(plan)
    first = list(itertools.islice(chunks, 2))
    expected = estimate() if len(first) > 1 else Estimate(0, 0, 0)
    _check_size(plan, expected)
    built, rewritten = set[str](), set[str]()  # the ids so far, before and after `rewrite`
    rejected = Counter[int]()  # by the index of the rule
    parts: list[flat.Layout] = []
    with progress.task("Listing designs", round(expected.built) or None) as update:
        for number, chunk in enumerate(itertools.chain(first, chunks)):
            if number == _FRUITLESS_CHUNKS and not built and not expected.built:
                raise InputError(diagnosis.why_none(plan, searched_all=False))
            if not chunk:
                continue
            designs = finishing.distinct(assemble(plan, chunk), built)
            if plan.rules:
                broken = finishing.broken_rules(plan, designs)
                rejected.update(broken[broken >= 0].tolist())
                designs = designs.take((broken < 0).nonzero()[0])
            if len(designs := finishing.rewritten(plan, designs, rewritten)):
                parts.append(designs)
            check_room(parts, "This catalogue", _ADVICE)
            if len(built) > MAX_BUILT:
                raise _too_many_built(f"more than {MAX_BUILT:,}")
            total = max(len(built), round(expected.built))
            update(completed=len(built), total=total, note="the total is an estimate")
    if not parts:
        why = diagnosis.why_rejected(plan, rejected) if built else diagnosis.why_none(plan)
        raise InputError(why)
    del built, rewritten  # joining the parts needs the memory
    return Pool(flat.join(parts))


def _check_size(plan: Plan, expected: Estimate) -> None:
    """Refuse a catalogue that is clearly too large. A doubtful one is stopped at the limit."""
    at_least = max(
        expected.designs - _STANDARD_ERRORS * expected.error, expected.designs / _MOST_EXCESS
    )
    if at_least > flat.MAX_GRAPHS and plan.rewrite is None:
        raise TooLarge.of(f"This catalogue has {about(expected.designs)} designs", _ADVICE)
    if expected.built > MAX_BUILT and (plan.rules or plan.rewrite):
        raise _too_many_built(about(expected.built))


def _too_many_built(count: str) -> TooLarge:
    return TooLarge(
        f"The functions in rules= and rewrite= only see finished graphs, and this catalogue has "
        f"{count} to show them. The limit is {MAX_BUILT:,}. {_ADVICE}"
    )


def _chunks(plan: Plan) -> Iterator[list[Wirings]]:
    """Wirings in lists of bounded size. A list is empty if a long stretch found none."""
    chunk: list[Wirings] = []
    edges, started = 0, time.thread_time()
    for wirings in search_steps(plan):
        if wirings:
            chunk.append(wirings)
            edges += wirings.edges.size // 2
        if edges >= _CHUNK_EDGES or time.thread_time() - started > _CHUNK_SECONDS:
            yield chunk
            chunk, edges, started = [], 0, time.thread_time()
    yield chunk
