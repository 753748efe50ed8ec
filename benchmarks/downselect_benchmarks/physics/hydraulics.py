"""Steady flow in a looped network of pipes with one source, solved by Newton's method."""

from typing import NamedTuple

import numpy as np

import downselect as ds

EXPONENT = 1.852  # of the flow, in the Hazen–Williams formula
FIRST_FLOW = 0.01  # m³/s in every pipe, from which the iteration starts
# The slope of the head loss vanishes with the flow, so it is never taken at a lesser flow than
# this, in m³/s. That changes the steps, but not the solution to which they lead.
LEAST_FLOW = 1e-7
TOLERANCE = 1e-9  # metres of head, in any pipe's equation
MAX_STEPS = 50


class Flow(NamedTuple):
    """`heads` has the shape (cases, nodes), and `flows` (cases, pipes).

    Heads are in metres above the source's, so they are negative. Flows are in m³/s, and are
    positive from the node at which the pipe's incidence is 1.
    """

    heads: np.ndarray
    flows: np.ndarray


def resistance(length: np.ndarray, diameter: np.ndarray, smoothness: np.ndarray) -> np.ndarray:
    """r in the Hazen–Williams head loss r Q^1.852, in SI units. `smoothness` is their C."""
    return 10.67 * length / (smoothness**EXPONENT * diameter**4.871)


def solve(incidence: np.ndarray, resistances: np.ndarray, source: int, demands: np.ndarray) -> Flow:
    """The heads H and flows Q for each case of demands d.

    With A the incidence matrix less the source's column, the equations are A H = r Q |Q|^0.852
    for the pipes and Aᵀ Q = −d for the junctions. Each Newton step eliminates the flows, solves
    for the heads, and then updates the flows. This is known as the global gradient algorithm.

    Args:
        incidence: A row for each pipe, with 1 and −1 at its two nodes.
        resistances: Each pipe's r.
        source: The position of the node that supplies all the water.
        demands: What each node draws in m³/s, of shape (cases, nodes).
    """
    junctions = np.arange(incidence.shape[1]) != source
    links = incidence[:, junctions]
    if np.linalg.matrix_rank(links) < links.shape[1]:
        raise ds.Failed("Some junctions have no pipe that leads to the source.")

    heads = np.zeros(demands.shape)
    flows = np.full((len(demands), len(links)), FIRST_FLOW)
    for _ in range(MAX_STEPS):
        losses = resistances * flows * np.abs(flows) ** (EXPONENT - 1)
        head_error = losses - heads @ incidence.T
        if np.abs(head_error).max() < TOLERANCE:
            return Flow(heads, flows)
        flow_error = flows @ links + demands[:, junctions]
        slopes = EXPONENT * resistances * np.maximum(np.abs(flows), LEAST_FLOW) ** (EXPONENT - 1)
        conductance = links.T @ (links / slopes[:, :, None])
        imbalance = (head_error / slopes) @ links - flow_error
        head_step = np.linalg.solve(conductance, imbalance[:, :, None])[:, :, 0]
        heads[:, junctions] += head_step
        flows += (head_step @ links.T - head_error) / slopes
    raise ds.Failed(f"The flows did not settle in {MAX_STEPS} steps.")
