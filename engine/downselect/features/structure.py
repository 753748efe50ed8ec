"""Where each node sits, and how a graph's kinds of node are coupled.

The commonest groups of nodes (those with one value of an attribute) each diffuse through the
graph. That is repeated in several views: in each, the edges of one group are weakened, which
shows what depends on that group. In a directed pool each view also cuts those edges, to see which
nodes are left on a path from a source to a sink. Nothing here is particular to any kind of graph.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.sparse as sparse

from downselect.features.attributes import UNIT, Encoded, encode, quantised
from downselect.features.flow import walks
from downselect.features.pieces import Piece, encoded, piece, pieces
from downselect.graphs.pool import Arrays, Pool

LEAK, WEAK, STEPS, FLOOR, RIDGE = 0.005, 0.1, 40, 1e-3, 0.5
_GROUPS, _EDGE_GROUPS = 8, 4
_SAMPLE_NODES = 30_000


class _Groups(NamedTuple):
    nodes: Encoded
    edges: Encoded
    node_columns: np.ndarray
    edge_columns: np.ndarray
    directed: bool


def structure(pool: Pool) -> Arrays:
    """Features as int8, in steps of 1 / UNIT.

    "nodes" has the attributes and degrees, in its first "plain" columns, and then the diffusions.
    "graphs" is cut at "cuts" into the named "blocks": declared attributes, totals, each view's
    flow (in a directed pool), couplings and resistances.
    """
    whole = pool.layout
    nodes, edges = encoded(pool)
    count = max(_SAMPLE_NODES * len(pool) // max(whole.node_starts[-1], 1), 64)
    sample = piece(pool, np.sort(np.random.default_rng(0).permutation(len(pool))[:count]))
    groups = _Groups(
        nodes,
        edges,
        _widespread(nodes, sample.nodes, sample.layout.node_starts)[:_GROUPS],
        _widespread(edges, sample.edges, sample.layout.edge_starts)[:_EDGE_GROUPS],
        bool(whole.directed.any()),
    )
    scales = {
        name: _scaler(values, whiten=name in ("diffusion", "coupling", "resistance"))
        for name, values in _measure(sample, groups).items()
    }
    declared = encode(whole.graphs, len(pool))
    names = ["declared", "totals", *(n for n in scales if "flow" in n), "coupling", "resistance"]

    def blocks(part: Piece) -> tuple[list[np.ndarray], list[np.ndarray]]:
        got = {name: scales[name](values) for name, values in _measure(part, groups).items()}
        by_node = [got["degrees"], got["live"], got["diffusion"]]
        by_graph = [got[name] for name in names[1:]]
        return (
            [nodes.inputs(part.nodes), *(quantised(block / 2) for block in by_node)],
            [declared.inputs(part.graphs), *map(quantised, by_graph)],
        )

    node_cuts, cuts = (
        np.cumsum([b.shape[1] for b in bs]) for bs in blocks(piece(pool, sample.graphs[:1]))
    )
    out = {
        "nodes": np.empty((whole.node_starts[-1], node_cuts[-1]), np.int8),
        "graphs": np.empty((len(pool), cuts[-1]), np.int8),
    }
    for part in pieces(pool):
        out["nodes"][part.nodes], out["graphs"][part.graphs] = map(np.hstack, blocks(part))
    return out | {"plain": node_cuts[1], "cuts": cuts[:-1], "blocks": np.array(names)}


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
        part.layout.node_starts.astype(np.uint64),
        part.layout.edge_starts.astype(np.uint64),
        senders.astype(np.uint64),
        receivers.astype(np.uint64),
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
    flows, paths = {}, np.zeros((len(nodes), 0))
    if groups.directed:
        arriving, leaving = walks(part, 1 - touched)
        paths = arriving * leaving
        for view, (through, onward) in enumerate(zip(paths.T, leaving.T, strict=True)):
            kinds = (_sums(members, held.node_starts, 1.0 * (w > 0)) for w in (through, onward))
            busy = np.log1p(_sums(members, held.node_starts, through))
            flows[f"flow {view}"] = np.hstack([*kinds, busy])
    return flows | {
        "degrees": np.log1p(np.hstack([degree, inward])),
        "live": 1.0 * (paths > 0),
        "diffusion": _log(fields / 25),
        "coupling": _log(couplings[:, :, a, b] / 25),
        "resistance": _log(resistance[:, :, a[a < b], b[a < b]]),
        "totals": np.arcsinh(np.hstack([node_totals, edge_totals]) / 4),
    }


def _log(values: np.ndarray) -> np.ndarray:
    flat = values.reshape(len(values), np.prod(values.shape[1:]))
    return np.log(flat.clip(0) + FLOOR)


def _scaler(sample: np.ndarray, whiten: bool) -> Callable[[np.ndarray], np.ndarray]:
    """Standardise the columns that vary in `sample`.

    Whitening lifts the small differences between views, which say the most, out of what the views
    share. The symmetric (ZCA) form is unique, so no arbitrary sign or rotation enters.
    """
    kept = np.flatnonzero(sample.std(axis=0) > 1e-3) if len(sample) else np.zeros(0, int)
    if not len(kept):
        return lambda values: values[:, :0]
    sample = sample[:, kept].astype(float)
    mean, turn = sample.mean(axis=0), np.diag(1 / sample.std(axis=0))
    if whiten:
        standard = (sample - mean) @ turn
        variances, axes = np.linalg.eigh(standard.T @ standard / len(standard))
        gains = (variances + RIDGE) ** -0.5
        turn = turn @ (axes * gains / np.sqrt(np.mean(variances * gains**2))) @ axes.T
    return lambda values: (values[:, kept] - mean) @ turn
