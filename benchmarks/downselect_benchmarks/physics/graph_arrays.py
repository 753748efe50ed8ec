"""A graph's attributes as arrays for a solver, and a solver's arrays as fields."""

from collections.abc import Iterable
from typing import Any

import networkx as nx
import numpy as np


def node_values(graph: nx.Graph, name: str) -> np.ndarray:
    return np.array([data[name] for _, data in graph.nodes(data=True)])


def edge_values(graph: nx.Graph, name: str) -> np.ndarray:
    return np.array([data[name] for _, _, data in graph.edges(data=True)])


def incidence(graph: nx.Graph) -> np.ndarray:
    """A row for each edge (u, v), with 1 in the column of u and −1 in that of v.

    This is minus the transpose of networkx's oriented incidence matrix. Building that one, which
    is sparse, takes about as long as solving one of these small problems.
    """
    column = {node: position for position, node in enumerate(graph)}
    matrix = np.zeros((graph.number_of_edges(), len(graph)))
    for row, (u, v) in enumerate(graph.edges):
        matrix[row, column[u]] = 1
        matrix[row, column[v]] = -1
    return matrix


def field(places: Iterable[Any], values: np.ndarray) -> dict[Any, float]:
    """A value for each of `graph.nodes` or of `graph.edges`."""
    return dict(zip(places, values.tolist(), strict=True))
