"""The second step: given the parts of a design, how many edges end on each of their ports."""

import math
from collections.abc import Iterator

import numpy as np

from downselect.base.arrays import offsets
from downselect.base.errors import InputError
from downselect.graphs.catalogue.part import Direction
from downselect.graphs.catalogue.partial import Rules
from downselect.graphs.catalogue.plan import Plan

# More than a complete simple graph of the largest size has.
MAX_EDGES = 5_000
# Degrees are listed for about this many partial choices at a time, which bounds the memory.
_BLOCK = 20_000


class Kit:
    """The nodes of one choice of counts, in the order of the parts, and then their ports in turn.

    Attributes:
        part: Each node's part.
        first_port: Each node's first port, and then the number of ports.
        owner: Each port's node.
        entry: Each port's index in `plan.ports`.
        least, most: The bounds on each port's degree.
        rules: What the wiring must obey.
    """

    def __init__(self, plan: Plan, counts: tuple[int, ...]) -> None:
        self.plan, self.counts = plan, counts
        self.part = np.repeat(np.arange(len(counts)), counts)
        widths = np.array([len(part.ports) for part in plan.parts])
        self.first_port = offsets(widths[self.part])
        self.owner = np.repeat(np.arange(len(self.part)), widths[self.part])
        place = np.arange(len(self.owner)) - self.first_port[self.owner]
        self.entry = offsets(widths)[self.part[self.owner]] + place
        ports = [plan.ports[entry].port for entry in self.entry]
        direction = np.array([port.direction for port in ports], np.int64)

        limit = plan.most_parallel[np.ix_(self.part, self.part)]
        np.fill_diagonal(limit, plan.most_loops[self.part])
        pairs = np.ix_(self.entry, self.entry)
        same_node = self.owner[:, None] == self.owner
        joinable = plan.mates[pairs] & (same_node | ~plan.forbidden_pairs[pairs])
        self.rules = Rules(
            part=self.part,
            owner=self.owner,
            first_port=self.first_port,
            entry=self.entry,
            direction=direction,
            joinable=joinable,
            limit=limit.clip(max=MAX_EDGES).astype(np.int64),
            forbidden_triples=np.ascontiguousarray(plan.forbidden_triples),
            connected=plan.connected,
            forest=plan.acyclic and not plan.directed,
            dag=plan.acyclic and plan.directed,
        )

        size = len(self.part)
        self._fewest_edges = max(plan.edges.least, size - 1 if plan.connected else 0)
        self._most_edges = min(plan.edges.most, size - 1 if self.rules.forest else math.inf)
        least, most = np.array([port.degree for port in ports], float).reshape(-1, 2).T
        self.least = least.clip(max=2 * MAX_EDGES + 1).astype(np.int64)
        if plan.connected and size > 1:  # a node with only one port must use it
            self.least = np.maximum(self.least, widths[self.part[self.owner]] == 1)
        self.most = self._attainable(most, limit)

        # A kind's edges can be counted at their tails or at their heads, and the two must agree.
        # An undirected port counts as both, so that each of its edges is counted twice.
        kind = np.array([list(plan.kinds).index(port.kind) for port in ports], np.int64)
        self._sides = np.zeros((len(ports), len(plan.kinds), 2), np.int64)
        self._sides[np.arange(len(ports)), kind, 0] = direction != Direction.IN
        self._sides[np.arange(len(ports)), kind, 1] = direction != Direction.OUT
        self._ends_per_edge = np.array([1 if d else 2 for d in plan.kinds.values()], np.int64)

    def edge_bounds(self, least: np.ndarray, most: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The fewest and the most edges of each kind, given bounds on the ports' degrees."""
        # The ends of each kind (k) on each side (s), summed over the ports (p).
        low, high = (np.einsum("...p,pks->...ks", bound, self._sides) for bound in (least, most))
        fewest = -(-low.max(-1) // self._ends_per_edge)  # rounded up
        return fewest, high.min(-1) // self._ends_per_edge

    def all_degrees(self) -> Iterator[np.ndarray]:
        """Each choice of degrees whose ports can pair up, once for all orders of like nodes."""
        waiting = [(0, self.least[None])] if self._feasible(self.least, self.most) else []
        while waiting:
            port, chosen = waiting.pop()
            if port == len(self.owner):
                yield from chosen[self._leave_no_node_out(chosen)]
                continue
            options = np.arange(self.least[port], self.most[port] + 1)
            least = np.repeat(chosen, len(options), axis=0)
            least[:, port] = np.tile(options, len(chosen))
            least = least[self._in_order(least, port)]
            if len(options) > 1:
                most = np.where(np.arange(len(self.owner)) <= port, least, self.most)
                least = least[self._feasible(least, most)]
            step = _BLOCK // len(options) + 1
            waiting += [(port + 1, least[i : i + step]) for i in range(0, len(least), step)][::-1]

    def draw_degrees(
        self, random: np.random.Generator, used: np.ndarray | int = 0, spare: float = math.inf
    ) -> tuple[np.ndarray, float] | None:
        """Random degrees and the log of their probability, or None if there are none.

        The degrees are at least those `used`, and make at most `spare` edges more than they must.
        Each kind's number of edges is uniform. Its optional ends are a uniform choice among all the
        optional ports, so that degrees are spread much as in a random graph.
        """
        degrees = np.maximum(self.least, used)
        if not self._feasible(degrees, self.most):
            return None
        fewest, most = (bound.tolist() for bound in self.edge_bounds(degrees, self.most))
        wanted = self._fewest_edges
        allowed = min(self._most_edges, max(wanted, sum(fewest)) + spare)
        log_probability = 0.0
        for kind, ends_per_edge in enumerate(self._ends_per_edge.tolist()):
            low = int(max(fewest[kind], wanted - sum(most[kind + 1 :])))
            high = int(min(most[kind], allowed - sum(fewest[kind + 1 :])))
            edges = int(random.integers(low, high + 1))
            log_probability -= math.log(high - low + 1)
            wanted, allowed = wanted - edges, allowed - edges
            for side in self._sides[:, kind].T:  # an undirected kind has nothing left the 2nd time
                if extra := edges * ends_per_edge - int(degrees @ side):
                    optional = (self.most - degrees) * side
                    drawn = random.multivariate_hypergeometric(optional, extra)
                    ways = math.prod(map(math.comb, optional.tolist(), drawn.tolist()))
                    log_probability += math.log(ways) - math.log(math.comb(optional.sum(), extra))
                    degrees = degrees + drawn
        return degrees, log_probability

    def _feasible(self, least: np.ndarray, most: np.ndarray) -> np.ndarray:
        """Whether some degrees within these bounds pair up into an allowed number of edges."""
        fewest, greatest = self.edge_bounds(least, most)
        low = np.maximum(fewest.sum(-1), self._fewest_edges)
        high = np.minimum(greatest.sum(-1), self._most_edges)
        return (least <= most).all(-1) & (fewest <= greatest).all(-1) & (low <= high)

    def _in_order(self, degrees: np.ndarray, port: int) -> np.ndarray:
        """Whether, up to this port, its node's degrees do not exceed those of a like one before."""
        node = self.owner[port]
        if node == 0 or self.part[node - 1] != self.part[node]:
            return np.ones(len(degrees), bool)
        own = degrees[:, self.first_port[node] : port + 1]
        other = degrees[:, self.first_port[node - 1] :][:, : own.shape[1]]
        return (own[:, :-1] != other[:, :-1]).any(axis=1) | (own[:, -1] <= other[:, -1])

    def _leave_no_node_out(self, degrees: np.ndarray) -> np.ndarray:
        if not self.plan.connected or len(self.part) == 1:
            return np.ones(len(degrees), bool)
        return (degrees @ (self.owner[:, None] == np.arange(len(self.part)))).all(axis=1)

    def _attainable(self, most: np.ndarray, limit: np.ndarray) -> np.ndarray:
        """The most edges on each port, given also how many the other ports can take from it."""
        room = np.where(self.rules.joinable, limit[np.ix_(self.owner, self.owner)], 0)
        room[np.diag_indices_from(room)] *= 2
        most = np.minimum(most, np.minimum(room, most).sum(axis=1))
        most = np.minimum(most, self._most_edges * np.where(room.diagonal(), 2, 1))
        if min(most.sum() / 2, self._most_edges) > MAX_EDGES:
            name = self.plan.names[self.part[self.owner[most.argmax()]]]
            raise InputError(
                f"A design could have more than {MAX_EDGES:,} edges, which is the limit. "
                f"Give the ports of {name!r} a lower upper end, or give edges=."
            )
        return most.astype(np.int64)
