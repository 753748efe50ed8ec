"""From wirings to a pool's arrays, with no Python object for each graph.

In a design's graph, a named port is a node of its own, joined to its part by an edge of the kind
"port". In a catalogue with directed edges, an undirected edge is a pair of opposite edges.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from downselect.base.arrays import offsets
from downselect.graphs.catalogue.kit import Kit
from downselect.graphs.catalogue.part import PORT, Direction
from downselect.graphs.catalogue.plan import Plan
from downselect.graphs.columns import Column, table_of
from downselect.graphs.layout import Layout

KIND = "kind"  # the attribute of an edge that holds the kind of its ports


class Wirings(NamedTuple):
    """Designs of one kit with equally many edges. `edges[design, edge]` is a pair of ports."""

    kit: Kit
    edges: np.ndarray


def assemble(plan: Plan, batches: Sequence[Wirings]) -> Layout:
    """The designs as graphs, as yet with no ids or names. `isomorphism.canonical` gives those."""
    frames = {kit: _Frame(kit) for kit in {batch.kit for batch in batches}}
    nodes, edges, node_counts, edge_counts = [], [], [], []
    for kit, wired in batches:
        frame = frames[kit]
        designs, size = len(wired), wired.shape[1] + len(frame.stubs)
        table = np.empty((designs, size, 3), np.int16)
        table[:, : len(frame.stubs)] = frame.stubs
        table[:, len(frame.stubs) :] = frame.edge_of[wired[..., 0], wired[..., 1]]
        edges.append(table.reshape(-1, 3))
        nodes.append(np.tile(frame.nodes, designs))
        node_counts += [len(frame.nodes)] * designs
        edge_counts += [size] * designs
    senders, receivers, codes = np.concatenate(edges).T
    node_codes, edge_starts = np.concatenate(nodes), offsets(np.array(edge_counts))

    kinds = _edge_kinds(plan)
    if plan.directed:
        # Each undirected edge is listed twice, and the first of the two is then reversed.
        copies = np.array([1 if directed else 2 for _, directed in kinds])[codes]
        edge_starts = offsets(copies)[edge_starts]
        senders, receivers, codes = (np.repeat(a, copies) for a in (senders, receivers, codes))
        opposite = offsets(copies)[:-1][copies == 2]
        senders[opposite], receivers[opposite] = receivers[opposite], senders[opposite]
    attributes = [{KIND: kind} if kind else {} for kind, _ in kinds]
    return Layout(
        ids=np.full(len(node_counts), ""),
        directed=np.full(len(node_counts), plan.directed),
        multigraph=np.full(len(node_counts), plan.multigraph),
        node_starts=offsets(np.array(node_counts)),
        edge_starts=edge_starts,
        senders=senders,
        receivers=receivers,
        names=Column.absent(len(node_codes)),
        keys=Column.absent(len(codes)),
        nodes={n: c.take(node_codes) for n, c in table_of(_node_attributes(plan)).items()},
        edges={n: c.take(codes) for n, c in table_of(attributes).items()},
        graphs={},
    )


class _Frame:
    """What all the graphs of a kit share. An edge is its sender, its receiver and its kind's code.

    Attributes:
        nodes: Each node's index in `_node_attributes`: the parts, and then the named ports.
        stubs: The edges that join named ports to their parts.
        edge_of: The edge that joins two ports.
    """

    def __init__(self, kit: Kit) -> None:
        plan, direction = kit.plan, kit.rules.direction
        code = {kind: index for index, kind in enumerate(_edge_kinds(plan))}
        named = [entry for entry, (_, port) in enumerate(plan.ports) if port.name]
        nodes, stubs, codes = kit.part.tolist(), [], []
        node_of = kit.owner.copy()
        for index, entry in enumerate(kit.entry.tolist()):
            port = plan.ports[entry].port
            codes.append(code[port.kind, plan.kinds[port.kind]])
            if port.name:
                node_of[index] = len(nodes)
                nodes.append(len(plan.parts) + named.index(entry))
                ends = kit.owner[index], node_of[index]
                ends = ends[::-1] if port.direction == Direction.IN else ends
                stubs.append((*ends, code[PORT, plan.kinds[port.kind]]))
        self.nodes = np.array(nodes, np.int16)
        self.stubs = np.array(stubs, np.int16).reshape(-1, 3)
        first, second = node_of[:, None], node_of[None, :]
        backwards = (direction == Direction.IN)[:, None]
        self.edge_of = np.empty((len(node_of), len(node_of), 3), np.int16)
        self.edge_of[..., 0] = np.where(backwards, second, first)
        self.edge_of[..., 1] = np.where(backwards, first, second)
        self.edge_of[..., 2] = codes


def _node_attributes(plan: Plan) -> list[dict[str, Any]]:
    parts = zip(plan.labels, plan.parts, strict=True)
    return [{"label": label, **part.attributes} for label, part in parts] + [
        {"label": f"{plan.labels[part]}.{port.name}", PORT: port.name}
        for part, port in plan.ports
        if port.name
    ]


def _edge_kinds(plan: Plan) -> list[tuple[str | None, bool]]:
    """Each kind of edge, and whether it is directed."""
    named = any(port.name for _, port in plan.ports)
    return [*plan.kinds.items(), *([(PORT, False), (PORT, True)] if named else [])]
