"""Draw any circuit as a schematic in which no two parts overlap.

Parts in series or in parallel merge into blocks. The nets that remain stand in a row from the
input to the output. A block between neighbours lies on that row, a block to ground hangs below
it, and any other gets a storey of its own above. Wires join only where there is a dot.
"""

from collections.abc import Sequence
from itertools import pairwise, permutations
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes

from .naming import value_text
from .network import GROUND, INPUT, OUTPUT, Part, names

INK = "#222222"
LEAD = 0.3  # wire on each side of a parallel block
MOST_PERMUTED = 6  # inner nets whose every order is tried, which makes 720

#: Strokes as along + across·1j, about the part's centre, and where its leads attach.
ZIGZAG = np.r_[-0.42, np.linspace(-0.35, 0.35, 6) + 0.13j * (-1) ** np.arange(6), 0.42]
PLATE = np.array([-0.24j, 0.24j])
SYMBOLS = {"R": ([ZIGZAG], 0.42), "C": ([PLATE - 0.07, PLATE + 0.07], 0.07)}


class Block(NamedTuple):
    """A part ("R" or "C", with its label), or "series" or "parallel" members from a to b."""

    how: str
    a: int
    b: int
    members: tuple["Block", ...] = ()
    label: str = ""

    def start(self, net: int) -> "Block":
        """The same block, running from this one of its ends."""
        if net == self.a:
            return self
        members = tuple(member.start(member.b) for member in self.members)
        order = -1 if self.how == "series" else 1
        return self._replace(a=self.b, b=self.a, members=members[::order])

    def extent(self, hanging: bool) -> tuple[float, float]:
        """The room that the block takes along its wire and across it, labels included."""
        if not self.members:
            return (1.3, 1.9) if hanging else (1.6, 1.4)
        along, across = zip(*(member.extent(hanging) for member in self.members), strict=True)
        if self.how == "series":
            return sum(along), max(across)
        return max(along) + 2 * LEAD, sum(across)


def schematic(axes: Axes, parts: Sequence[Part], values: Sequence[float]) -> tuple[float, float]:
    """Draw the circuit, and return its width and height in the axes' units."""
    spare = max(GROUND, *(part.b for part in parts)) + 1
    blocks = []
    for k, (name, (kind, a, b), value) in enumerate(zip(names(parts), parts, values, strict=True)):
        label = f"{name}\n{value_text(kind, value)}"
        if a == b:  # a shorted part is shown with one lead open
            b, label = spare + k, label.replace("\n", " shorted\n")
        blocks.append(Block(kind, a, b, label=label))
    blocks = _merge(blocks)
    row = _row(blocks)
    shunts = {b.a + b.b - GROUND: b for b in blocks if GROUND in (b.a, b.b)}
    links = [b.start(min(b.a, b.b, key=row.index)) for b in blocks if GROUND not in (b.a, b.b)]
    links.sort(key=lambda link: row.index(link.b) - row.index(link.a))

    x = {INPUT: 0.0}
    for net, following in pairwise(row):
        widths = [link.extent(False)[0] for link in links if link.a == net]
        if net in shunts:
            widths.append(shunts[net].extent(True)[1])
        x[following] = x[net] + max(widths, default=1.0) + 0.2

    pen, skyline = Pen(axes), np.zeros(len(row) - 1)
    levels = {net: {0.0} if net in (INPUT, OUTPUT, *shunts) else set() for net in row}
    for link in links:
        first, last = row.index(link.a), row.index(link.b)
        y = 0.0 if last == first + 1 else max(skyline[first:last].max(), 0.6)
        skyline[first:last] = y + link.extent(False)[1]
        turn = x[row[first + 1]]
        pen.block(link, x[link.a] + 1j * y, turn - x[link.a], hanging=False)
        if last > first + 1:
            pen.wire(turn + 1j * y, x[link.b] + 1j * y)
        levels[link.a].add(y)
        levels[link.b].add(y)
    for net in row:
        for low, high in pairwise(sorted(levels[net])):
            pen.wire(x[net] + 1j * low, x[net] + 1j * high)
    depth = max((shunt.extent(True)[0] for shunt in shunts.values()), default=0.0) + 0.3
    for net, shunt in shunts.items():
        pen.wire(x[net], x[net] - 0.3j)
        pen.block(shunt.start(net), x[net] - 0.3j, depth - 0.3, hanging=True)
        for k in range(3):
            pen.stroke(x[net] - 1j * (depth + 0.09 * k) + np.array([-1, 1]) * (0.26 - 0.09 * k))
    beyond = shunts[OUTPUT].extent(True)[1] if OUTPUT in shunts else 0.0
    pen.terminal(0.0, -0.6, "in")
    pen.terminal(x[OUTPUT], 0.6, "out")
    pen.dots()

    left, right = -1.4, x[OUTPUT] + max(beyond, 1.6)
    axes.set(xlim=(left, right), ylim=(-depth - 0.4, skyline.max()), aspect="equal")
    axes.set_axis_off()
    return right - left, skyline.max() + depth + 0.4


def _merge(blocks: list[Block]) -> list[Block]:
    """Join blocks in parallel and in series until none can be."""

    def joined(how: str, first: Block, second: Block) -> list[Block]:
        members = (m for b in (first, second) for m in (b.members if b.how == how else [b]))
        return [Block(how, first.a, second.b, tuple(members))]

    for (i, p), (j, q) in permutations(enumerate(blocks), 2):
        rest = [block for k, block in enumerate(blocks) if k not in (i, j)]
        shared = {p.a, p.b} & {q.a, q.b}
        if len(shared) == 2:
            return _merge(rest + joined("parallel", p, q.start(p.a)))
        for net in shared:
            if net > GROUND and not any(net in (block.a, block.b) for block in rest):
                return _merge(rest + joined("series", p.start(p.a + p.b - net), q.start(net)))
    return blocks


def _row(blocks: list[Block]) -> list[int]:
    """The nets from left to right, in the order that keeps wires shortest if there are few."""
    inner = sorted({net for block in blocks for net in (block.a, block.b) if net > GROUND})
    orders = permutations(inner) if len(inner) <= MOST_PERMUTED else [tuple(inner)]
    links = [block for block in blocks if GROUND not in (block.a, block.b)]
    return min(
        ([INPUT, *order, OUTPUT] for order in orders),
        key=lambda row: sum(abs(row.index(link.a) - row.index(link.b)) for link in links),
    )


class Pen:
    """Draws on axes, with points as complex numbers, and dots where three or more wires end."""

    def __init__(self, axes: Axes) -> None:
        self.axes = axes
        self.ends: list[complex] = []

    def stroke(self, points: np.ndarray) -> None:
        self.axes.plot(points.real, points.imag, color=INK, linewidth=1.1)

    def wire(self, start: complex, end: complex) -> None:
        self.stroke(np.array([start, end], complex))
        self.ends += [start, end]

    def dots(self) -> None:
        ends = np.array(self.ends, complex)
        meets = abs(ends[:, None] - ends) < 1e-6
        joints = ends[np.tril(meets).sum(axis=1) == 3]  # the third end at each joint
        self.axes.plot(joints.real, joints.imag, "o", color=INK, markersize=3.5)

    def terminal(self, x: float, lead: float, name: str) -> None:
        self.wire(x, x + lead)
        self.axes.plot(x + lead, 0, "o", color=INK, markerfacecolor="white", markersize=5)
        side = "left" if lead > 0 else "right"
        self.axes.text(x + 1.3 * lead, 0, name, ha=side, va="center", fontsize=9, color=INK)

    def block(self, block: Block, start: complex, length: float, hanging: bool) -> None:
        """Draw a block rightwards with its branches above, or downwards with them to the right."""
        along, across = (-1j, 1 + 0j) if hanging else (1 + 0j, 1j)
        end = start + along * length
        if block.how == "series":
            for member in block.members:
                share = length * member.extent(hanging)[0] / block.extent(hanging)[0]
                self.block(member, start, share, hanging)
                start += along * share
        elif block.how == "parallel":
            rail, inside = start + along * LEAD, length - 2 * LEAD
            self.wire(start, rail)
            self.wire(end - along * LEAD, end)
            for k, member in enumerate(block.members, 1):
                self.block(member, rail, inside, hanging)
                if k < len(block.members):
                    step = across * member.extent(hanging)[1]
                    for point in (rail, rail + along * inside):
                        self.wire(point, point + step)
                    rail += step
        else:
            centre, (strokes, half) = (start + end) / 2, SYMBOLS[block.how]
            self.wire(start, centre - along * half)
            self.wire(centre + along * half, end)
            for stroke in strokes:
                self.stroke(centre + along * stroke)
            at = centre + 0.3 * across
            ha, va = ("left", "center") if hanging else ("center", "bottom")
            self.axes.text(at.real, at.imag, block.label, ha=ha, va=va, fontsize=8, color=INK)
