"""Where each node sits, and how a graph's kinds of node are coupled.

The commonest groups of nodes (those with one value of an attribute) each diffuse through the
graph. That is repeated in several views: in each, the edges of one group are weakened, which
shows what depends on that group. Nothing here is particular to any kind of graph.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from downselect.features.attributes import UNIT, Encoded, encode, quantised
from downselect.features.pieces import Piece, encoded, piece, pieces
from downselect.pool import Arrays, Pool

LEAK, WEAK, STEPS, FLOOR = 0.005, 0.1, 40, 1e-3
_GROUPS, _EDGE_GROUPS = 8, 4
_SAMPLE_NODES = 30_000


class _Groups(NamedTuple):
    nodes: Encoded
    edges: Encoded
    node_columns: np.ndarray
    edge_columns: np.ndarray


def structure(pool: Pool) -> Arrays:
    """Standardised int8 features: "nodes", and by graph "coupling", "resistance" and "totals"."""
    whole = pool.layout
    nodes, edges = encoded(pool)
    count = max(_SAMPLE_NODES * len(pool) // max(whole.node_starts[-1], 1), 32)
    sample = piece(pool, np.sort(np.random.default_rng(0).permutation(len(pool))[:count]))
    groups = _Groups(
        nodes,
        edges,
        _widespread(nodes, sample.nodes, sample.layout.node_starts)[:_GROUPS],
        _widespread(edges, sample.edges, sample.layout.edge_starts)[:_EDGE_GROUPS],
    )
    scales = {name: _scale(values) for name, values in _measure(sample, groups).items()}
    out = {
        name: np.empty(
            (whole.node_starts[-1] if name == "nodes" else len(pool), len(kept)), np.int8
        )
        for name, (kept, _, _) in scales.items()
    }
    for part in pieces(pool):
        for name, values in _measure(part, groups).items():
            kept, mean, deviation = scales[name]
            at = part.nodes if name == "nodes" else part.graphs
            out[name][at] = quantised((values[:, kept] - mean) / deviation)
    out["declared"] = encode(whole.graphs, len(pool)).inputs()
    return out


def _widespread(encoding: Encoded, items: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """The columns that mark groups, those found in the most graphs first."""
    columns = np.flatnonzero(encoding.groups)
    members = _sums(encoding.inputs(items)[:, columns] / UNIT, starts)
    return columns[np.argsort(-(members > 0).sum(axis=0), kind="stable")]


def _sums(values: np.ndarray, starts: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """The sum of the rows that each graph owns."""
    weights = np.ones(len(values)) if weights is None else weights
    shape = len(starts) - 1, len(values)
    owners = sparse.csr_array((weights, np.arange(len(values)), starts), shape, copy=True)
    owners.eliminate_zeros()
    return owners @ values


def _diffused(part: Piece, sources: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(L + LEAK · D)⁻¹ sources, by node, view and source, where L has each view's edge weights.

    A fixed number of steps keeps the cost linear and the answer independent of node order.
    """
    from downselect.features.loops import diffuse

    (count, width), views = sources.shape, weights.shape[1]
    senders, receivers = part.layout.ends()
    ends = np.append(senders, receivers), np.tile(np.arange(len(senders)), 2)
    incidence = sparse.coo_array((np.ones(len(ends[0])), ends), (count, len(senders)))
    diagonal = np.maximum(incidence @ (weights + LEAK), LEAK)
    relaxation = [1.0, 1 / (1 - 0.5 / (1 + LEAK) ** 2)]
    while len(relaxation) < STEPS:
        relaxation.append(1 / (1 - relaxation[-1] / 4 / (1 + LEAK) ** 2))
    sources = np.tile(sources, views)
    solution = np.zeros_like(sources, order="C")
    diffuse(
        *(a.astype(np.uint64) for a in (part.layout.node_starts, part.layout.edge_starts)),
        *(a.astype(np.uint64) for a in (senders, receivers)),
        np.repeat(weights, width, axis=1),
        np.repeat(1 / diagonal, width, axis=1),
        np.ascontiguousarray(sources),
        np.array(relaxation),
        solution,
        solution.copy(),
        sources.copy(),
    )
    return solution.reshape(count, views, width)


def _measure(part: Piece, groups: _Groups) -> dict[str, np.ndarray]:
    held = part.layout
    senders, receivers = held.ends()
    nodes, edges = groups.nodes.inputs(part.nodes) / UNIT, groups.edges.inputs(part.edges) / UNIT
    degrees = np.column_stack([np.bincount(e, minlength=len(nodes)) for e in (senders, receivers)])
    degree = degrees.sum(axis=1, keepdims=True)
    members = nodes[:, groups.node_columns]
    if not members.shape[1]:
        members = (degree.clip(1, 4) == np.arange(1, 5)).astype(float)
    width = members.shape[1]
    touched = np.hstack(
        [np.maximum(members[senders], members[receivers]), edges[:, groups.edge_columns]]
    )
    fields = _diffused(part, members, 1 - (1 - WEAK) * touched)
    flat = fields.reshape(len(fields), touched.shape[1] * width)
    couplings = np.stack([_sums(flat, held.node_starts, m) for m in members.T], axis=-1)
    couplings = couplings.reshape(len(held), -1, width, width)
    sizes = np.maximum(_sums(members, held.node_starts), 1)[:, None, :]
    green = couplings / sizes[..., None] / sizes[..., None, :]
    own = np.einsum("gvaa->gva", green)
    resistance = own[..., None] + own[..., None, :] - 2 * green
    a, b = np.triu_indices(width)
    inward = degrees[:, 1:] * held.directed[part.owners, None]
    node_totals = _sums(np.hstack([np.ones_like(degree), nodes]), held.node_starts)
    edge_totals = _sums(np.hstack([np.ones((len(edges), 1)), edges]), held.edge_starts)
    return {
        "nodes": np.hstack([np.log1p(degree), np.log1p(inward), _log(fields / 25)]),
        "coupling": _log(couplings[:, :, a, b] / 25),
        "resistance": _log(resistance[:, :, a[a < b], b[a < b]]),
        "totals": np.arcsinh(np.hstack([node_totals, edge_totals]) / 4),
    }


def _log(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(len(values), np.prod(values.shape[1:]))
    return np.log(flat.astype(np.float32).clip(0) + np.float32(FLOOR))


def _scale(values: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The columns that vary, with their means and deviations."""
    kept = (
        np.flatnonzero(values.std(axis=0, dtype=float) > 1e-3) if len(values) else np.zeros(0, int)
    )
    values = values[:, kept] if len(values) else np.zeros((1, 0))
    return kept, *(f(values, axis=0, dtype=float).astype(np.float32) for f in (np.mean, np.std))
