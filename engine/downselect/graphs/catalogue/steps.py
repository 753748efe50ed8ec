"""The three steps in turn, as one search that its caller can leave at any time."""

from collections.abc import Iterator

from downselect.graphs.catalogue.assembly import Wirings
from downselect.graphs.catalogue.counts import Counts
from downselect.graphs.catalogue.kit import Kit
from downselect.graphs.catalogue.plan import Plan
from downselect.graphs.catalogue.wiring import every_wiring, nothing_seen


def search_steps(plan: Plan) -> Iterator[Wirings | None]:
    """Every wiring. Each item takes a few milliseconds at most, and is None if they found none."""
    seen = nothing_seen()
    for counts in Counts(plan):
        yield None
        kit = Kit(plan, counts)
        for degrees in kit.all_degrees():
            for edges in every_wiring(kit.rules, degrees, seen):
                yield Wirings(kit, edges) if len(edges) else None
