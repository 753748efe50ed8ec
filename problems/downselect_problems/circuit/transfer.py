"""The transfer function of a circuit, by removing its inner nets one at a time."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

from .kernels import Plan, reduce, workspace
from .network import GROUND, INPUT, OUTPUT, Part, live


def make_plan(parts: Sequence[Part]) -> Plan:
    """Order the star-mesh transforms for these live parts, smallest star first."""
    branches: dict[frozenset[int], int] = {}
    around: dict[int, set[int]] = defaultdict(set)

    def branch(a: int, b: int) -> int:
        around[a].add(b)
        around[b].add(a)
        return branches.setdefault(frozenset((a, b)), len(branches))

    branch(INPUT, OUTPUT)
    branch(OUTPUT, GROUND)
    rows = [(kind == "C", branch(a, b), a, b) for kind, a, b in parts]
    inner = {net for net in around if net > GROUND}
    stars: list[tuple] = []
    arms: list[tuple] = []
    fills: list[tuple] = []
    while inner:
        net = min(inner, key=lambda net: (len(around[net]), net))
        inner.remove(net)
        first_arm, first_fill, ends = len(arms), len(fills), sorted(around[net])
        arms += [(branch(net, end), end) for end in ends]
        for (_, a), (arm, b) in combinations(enumerate(ends, first_arm), 2):
            if (a, b) != (INPUT, GROUND):  # a load on the source changes nothing
                fills.append((branch(a, b), branch(net, a), arm))
        for end in ends:
            around[end].remove(net)
        stars.append((net, first_arm, len(arms), first_fill, len(fills)))

    def table(rows: list, width: int) -> np.ndarray:
        return np.array(rows, np.uint32).reshape(-1, width)

    tables = table(rows, 4), table(stars, 5), table(arms, 2), table(fills, 3)
    return Plan(*tables, max(around) + 1, len(branches))


def signs(parts: Sequence[Part]) -> np.ndarray:
    """The sign that turns the logarithm of each value into that of its admittance."""
    return np.array([1.0 if part.kind == "C" else -1.0 for part in parts])


def transfer(parts: Sequence[Part], values: Sequence[float], hertz: np.ndarray) -> np.ndarray:
    """The complex H at each frequency, given each part's value in ohms or farads."""
    used = live(parts)
    x = (signs(parts) * np.log(values))[[part in used for part in parts]]
    plan = make_plan(used)
    work = workspace(plan, len(hertz))
    reduce(plan, 2 * np.pi * np.asarray(hertz, float), x, work)
    return work.volts[OUTPUT, 0] + 1j * work.volts[OUTPUT, 1]
