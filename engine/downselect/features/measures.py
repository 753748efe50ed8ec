"""What the structure of a graph gives, before any scaling.

A *group* is the nodes, or the edges, that share one value of an attribute. Each common group has
a *view* of the graph, in which the edges that touch the group are weakened for `diffusion` and
cut for `flow`. How the views differ shows what depends on each group. Nothing here is particular
to any kind of graph.
"""

from typing import NamedTuple

import numpy as np

from downselect.features import diffusion, flow
from downselect.features.pieces import Piece

# The cost of a node grows with the square of the number of groups.
MAX_NODE_GROUPS = 8
MAX_EDGE_GROUPS = 4
DEGREE_GROUPS = np.array([1, 2, 3, 4])  # stand in where nodes have no attributes; 4 means 4 or more
WEAKENED = 0.1  # the conductance of a weakened edge; above 0, so that no view falls apart
# Below these, the logarithm flattens out: smaller fields are mostly the solver's error.
FIELD_FLOOR = 0.025
RESISTANCE_FLOOR = 0.001
LINEAR_COUNTS = 4  # totals are linear up to about this, and logarithmic beyond


class Groups(NamedTuple):
    """Which inputs of the nodes and of the edges mark the groups."""

    node_columns: np.ndarray
    edge_columns: np.ndarray

    @classmethod
    def commonest(
        cls, node_counts: np.ndarray, edge_counts: np.ndarray, among: "Groups"
    ) -> "Groups":
        """Those of `among` that occur in the most graphs, from each graph's sums of its inputs."""

        def by_spread(counts: np.ndarray, columns: np.ndarray) -> np.ndarray:
            graphs = np.sum(counts[:, columns] > 0, axis=0)
            return columns[np.argsort(-graphs, kind="stable")]

        return cls(
            by_spread(node_counts, among.node_columns)[:MAX_NODE_GROUPS],
            by_spread(edge_counts, among.edge_columns)[:MAX_EDGE_GROUPS],
        )


class Measures(NamedTuple):
    """The first three have a row for each node, and the others a row for each graph.

    Attributes:
        degrees: log(1 + degree), and with direction also log(1 + in-degree).
        on_a_walk: For each view, whether the node lies between a source and a sink.
        fields: The logarithm of each group's diffusion in each view.
        totals: The numbers of nodes and edges, and the sums of their inputs.
        flows: For each view, `flow.summary`. There are none without direction.
        couplings, resistances: Their logarithms, for each view and pair of groups.
    """

    degrees: np.ndarray
    on_a_walk: np.ndarray
    fields: np.ndarray
    totals: np.ndarray
    flows: tuple[np.ndarray, ...]
    couplings: np.ndarray
    resistances: np.ndarray


def measure(
    part: Piece, nodes: np.ndarray, edges: np.ndarray, groups: Groups, directed: bool
) -> Measures:
    """`nodes` and `edges` are the inputs that the attributes give, as floats."""
    senders, receivers = part.layout.ends()
    in_degree = np.bincount(receivers, minlength=len(nodes))
    degree = in_degree + np.bincount(senders, minlength=len(nodes))

    members = nodes[:, groups.node_columns]
    if not len(groups.node_columns):
        clipped = degree.clip(DEGREE_GROUPS[0], DEGREE_GROUPS[-1])
        members = np.equal.outer(clipped, DEGREE_GROUPS).astype(float)
    touches_group = np.maximum(members[senders], members[receivers])
    touched = np.hstack([touches_group, edges[:, groups.edge_columns]])  # by edge and view

    fields = diffusion.fields(part, members, weights=1 - (1 - WEAKENED) * touched)
    couplings = diffusion.couplings(part, members, fields)
    resistances = diffusion.resistances(part, members, couplings)

    degrees, on_a_walk, flows = [degree], np.zeros((len(nodes), 0)), []
    if directed:
        degrees.append(np.where(part.layout.directed[part.owners], in_degree, 0))
        walks = flow.walks(part, open_edges=1 - touched)
        on_a_walk = (walks.through > 0).astype(float)
        flows = [flow.summary(part, members, walks, view) for view in range(touched.shape[1])]

    sizes = part.layout.node_counts, part.layout.edge_counts
    totals = np.column_stack([*sizes, part.node_sums(nodes), part.edge_sums(edges)])
    # Both matrices are symmetric, and a resistance's diagonal is 0.
    with_diagonal = np.triu_indices(members.shape[1])
    without_diagonal = np.triu_indices(members.shape[1], k=1)
    return Measures(
        degrees=np.log1p(np.column_stack(degrees)),
        on_a_walk=on_a_walk,
        fields=_log_rows(fields, FIELD_FLOOR),
        totals=np.arcsinh(totals / LINEAR_COUNTS),
        flows=tuple(flows),
        couplings=_log_rows(couplings[:, :, *with_diagonal], FIELD_FLOOR),
        resistances=_log_rows(resistances[:, :, *without_diagonal], RESISTANCE_FLOOR),
    )


def _log_rows(values: np.ndarray, floor: float) -> np.ndarray:
    rows = values.reshape(len(values), np.prod(values.shape[1:]))
    return np.log(rows.clip(0) + floor)
