"""A design's neighbours. An edit takes a little out, and then completes the design at random.

One scheme so covers adding, removing, replacing and moving a part, and adding, removing, moving
and swapping edges. It also makes the edits that only work together, as when a new branch needs
both a tee and something at its end.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from downselect.graphs.catalogue.assembly import Wirings
from downselect.graphs.catalogue.drawing import random_wiring
from downselect.graphs.catalogue.parsing import Design
from downselect.graphs.catalogue.sampling import Sampler


class _Edit(NamedTuple):
    parts_out: int = 0
    parts_in: int = 0
    edges_out: int = 0


_EDITS = (
    _Edit(),  # can only add an edge
    _Edit(edges_out=1),
    _Edit(edges_out=2),
    _Edit(parts_in=1),
    _Edit(parts_in=1, edges_out=1),
    _Edit(parts_in=1, edges_out=2),
    _Edit(parts_in=2, edges_out=1),
    _Edit(parts_in=2, edges_out=2),
    _Edit(parts_out=1),
    _Edit(parts_out=2),
    _Edit(parts_out=1, parts_in=1),
    _Edit(parts_out=1, parts_in=1, edges_out=1),
    _Edit(parts_out=1, parts_in=2),
    _Edit(parts_out=2, parts_in=1),
    _Edit(parts_out=2, parts_in=2),
)
# Each kind of edit is tried this often. Most tries break a rule, or repeat another.
_TRIES = 24


def edited(sampler: Sampler, design: Design, random: np.random.Generator) -> Iterator[Wirings]:
    """The wirings that random edits of a design give. Some are the same, or the design itself."""
    for edit in _EDITS * _TRIES:
        partial = _taken_apart(sampler, design, edit, random)
        if partial and (wirings := _completed(sampler, partial, random)):
            yield wirings


def _taken_apart(
    sampler: Sampler, design: Design, edit: _Edit, random: np.random.Generator
) -> Design | None:
    """The design without some parts and edges, and with new parts that are not yet joined."""
    staying = random.permutation(len(design.parts))[edit.parts_out :].tolist()
    parts = [design.parts[node] for node in staying]
    for _ in range(edit.parts_in):
        spare = [i for i, part in enumerate(sampler.plan.parts) if parts.count(i) < part.count.most]
        if not spare:
            return None
        parts.append(spare[random.integers(len(spare))])
    number = {node: index for index, node in enumerate(staying)}
    edges = [
        ((number[u], a), (number[v], b))
        for (u, a), (v, b) in design.edges
        if u in number and v in number
    ]
    return Design(parts, [edges[i] for i in random.permutation(len(edges))[edit.edges_out :]])


def _completed(sampler: Sampler, partial: Design, random: np.random.Generator) -> Wirings | None:
    """With as few new edges as the rules allow, or one more."""
    counts = tuple(partial.parts.count(part) for part in range(len(sampler.plan.parts)))
    if not sampler.counts.allows(counts):
        return None
    kit = sampler.kit(counts)
    # A kit numbers its nodes in the order of their parts.
    first_port = kit.first_port[np.argsort(np.argsort(partial.parts, kind="stable"))]
    ends = np.array(partial.edges, np.int64).reshape(-1, 2, 2)
    kept = first_port[ends[..., 0]] + ends[..., 1]
    used = np.bincount(kept.ravel(), minlength=len(kit.owner))
    if not (drawn := kit.draw_degrees(random, used, spare=1)):
        return None
    degrees, _ = drawn
    if not (wired := random_wiring(kit.rules, degrees, random, kept)):
        return None
    edges, _ = wired
    return Wirings(kit, edges[None])
