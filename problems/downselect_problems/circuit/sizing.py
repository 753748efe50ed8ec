"""What an evaluation of a circuit returns, after a full fit or a short one."""

from typing import Any

import networkx as nx
import numpy as np

from .network import from_graph
from .objective import Objective

# The measured CPU time of a short fit, as a share of a full one, over random circuits of `rc43k`.
SHORT_FIT_COST = 0.12


def size(graph: nx.Graph, objective: Objective, short: bool = False) -> dict[str, Any]:
    """Size a circuit.

    `values` maps each component node's name, as text, to ohms or farads. `error` is ln |H| − ln |F|
    at each frequency, so J is its sum of squares.
    """
    from .fit import fit
    from .transfer import transfer

    parts = from_graph(graph)
    cost, values = fit(list(parts.values()), objective, short)
    response = transfer(list(parts.values()), values.tolist(), objective.hertz)
    by_node = dict(zip(parts, values.tolist(), strict=True))
    return {
        "J": cost,
        "components": len(parts),
        "values": {str(node): by_node[node] for node in graph if node in parts},
        "error": np.log(np.abs(response) / objective.magnitude),
    }


def short_fit(graph: nx.Graph, objective: Objective) -> dict[str, Any]:
    """The circuit's cheap level. Its J is exact for the values found, which may not be the best."""
    return size(graph, objective, short=True)
