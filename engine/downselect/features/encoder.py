"""The encoder: fitted once on a pool, and then applied to any graphs.

It holds nothing but plain arrays, so a study can store it. Under one encoder a graph has the same
features in any pool, which is why a model trained on some graphs can score others.

>>> import networkx as nx
>>> encoder = Encoder.fit(Pool([nx.path_graph(3), nx.star_graph(4)]))
>>> len(encoder.encode(piece(Pool([nx.cycle_graph(7)]), np.arange(1))).nodes)
7
"""

from typing import NamedTuple

import numpy as np

from downselect.base.arrays import digest
from downselect.base.records import to_arrays
from downselect.features.attributes import UNIT, AttributeEncoder, quantised
from downselect.features.measures import Groups, Measures, measure
from downselect.features.pieces import Piece, piece
from downselect.features.scaling import Scaler
from downselect.graphs.layout import Layout
from downselect.graphs.pool import Pool

# Groups and scalers are fitted on a sample, which costs the same in a pool of any size.
SAMPLE_NODES = 30_000
MIN_SAMPLE_GRAPHS = 64
TYPICAL_QUANTILE = 0.95  # larger graphs do not count towards the typical size


class Encoded(NamedTuple):
    """Dense features, as int8 in steps of 1 / UNIT.

    Attributes:
        nodes: The attributes and degrees, and then the walks and the diffusion.
        arcs: Each edge twice, along and against its direction: its attributes and direction.
        graphs: The encoder's `blocks`, side by side.
    """

    nodes: np.ndarray
    arcs: np.ndarray
    graphs: np.ndarray


class Block(NamedTuple):
    """The columns `start:stop` of the graphs' features, of which `varying` vary in the sample.

    `kind` is "declared", "totals", "flow", "coupling" or "resistance".
    """

    kind: str
    start: int
    stop: int
    varying: int


class Sizes(NamedTuple):
    """What fixes the shape of a network's batches. The typical sizes leave out rare giants."""

    typical_nodes: float
    typical_arcs: float
    mean_nodes: float

    @classmethod
    def of(cls, layout: Layout) -> "Sizes":
        nodes, arcs = layout.node_counts, 2 * layout.edge_counts
        return cls(_typical(nodes), _typical(arcs), float(nodes.mean()))


class Attributes(NamedTuple):
    """The encoders of the attributes of nodes, edges and graphs."""

    nodes: AttributeEncoder
    edges: AttributeEncoder
    graphs: AttributeEncoder

    @classmethod
    def fit(cls, pool: Pool) -> "Attributes":
        tables = pool.layout.nodes, pool.layout.edges, pool.layout.graphs
        return cls(*map(AttributeEncoder.fit, tables))

    def inputs(self, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """The int8 inputs of the nodes, and of the edges."""
        return (
            self.nodes.inputs(layout.nodes, layout.node_starts[-1]),
            self.edges.inputs(layout.edges, layout.edge_starts[-1]),
        )

    def labels(self, layout: Layout) -> tuple[np.ndarray, np.ndarray]:
        """The labels of the nodes, and of the edges."""
        return (
            self.nodes.labels(layout.nodes, layout.node_starts[-1]),
            self.edges.labels(layout.edges, layout.edge_starts[-1]),
        )


class Scalers(NamedTuple):
    """A scaler for each of the `Measures`."""

    degrees: Scaler
    on_a_walk: Scaler
    fields: Scaler
    totals: Scaler
    flows: tuple[Scaler, ...]
    couplings: Scaler
    resistances: Scaler

    @classmethod
    def fit(cls, sample: Measures) -> "Scalers":
        # Constant degrees and totals are kept, since graphs that come later may differ in them.
        return cls(
            degrees=Scaler.standardising(sample.degrees, keep_constant=True),
            on_a_walk=Scaler.standardising(sample.on_a_walk),
            fields=Scaler.whitening(sample.fields),
            totals=Scaler.standardising(sample.totals, keep_constant=True),
            flows=tuple(map(Scaler.standardising, sample.flows)),
            couplings=Scaler.whitening(sample.couplings),
            resistances=Scaler.whitening(sample.resistances),
        )

    def by_node(self, measures: Measures) -> list[np.ndarray]:
        scaled = [
            self.degrees.apply(measures.degrees),
            self.on_a_walk.apply(measures.on_a_walk),
            self.fields.apply(measures.fields),
        ]
        # Halved, to be about as large as the one-hot inputs beside them.
        return [quantised(values / 2) for values in scaled]

    def by_graph(self, measures: Measures) -> list[tuple[str, np.ndarray]]:
        flows = zip(self.flows, measures.flows, strict=True)
        scaled = [
            ("totals", self.totals.apply(measures.totals)),
            *(("flow", scaler.apply(values)) for scaler, values in flows),
            ("coupling", self.couplings.apply(measures.couplings)),
            ("resistance", self.resistances.apply(measures.resistances)),
        ]
        return [(kind, quantised(values)) for kind, values in scaled]


class Encoder(NamedTuple):
    """Everything about the features that depends on the pool.

    Attributes:
        directed: Whether any fitted graph was. If none was, the dense features ignore direction.
        plain_node_inputs, plain_graph_inputs: How many of the first features of a node and of a
            graph owe nothing to diffusion or flow.
    """

    attributes: Attributes
    groups: Groups
    scalers: Scalers
    blocks: tuple[Block, ...]
    sizes: Sizes
    directed: bool
    plain_node_inputs: int
    plain_graph_inputs: int

    @classmethod
    def fit(cls, pool: Pool) -> "Encoder":
        """Vocabularies and grids come from the whole pool, and the rest from a fixed sample."""
        attributes, directed = Attributes.fit(pool), bool(pool.layout.directed.any())
        sample = _sample(pool)
        nodes, edges = (inputs / UNIT for inputs in attributes.inputs(sample.layout))
        every_group = Groups(attributes.nodes.group_columns(), attributes.edges.group_columns())
        groups = Groups.commonest(sample.node_sums(nodes), sample.edge_sums(edges), every_group)
        measures = measure(sample, nodes, edges, groups, directed)
        scalers = Scalers.fit(measures)

        blocks: list[Block] = []
        for kind, values in _graph_blocks(attributes, scalers, sample, measures):
            start = blocks[-1].stop if blocks else 0
            varying = int(np.sum(values.min(axis=0) < values.max(axis=0)))
            blocks.append(Block(kind, start, start + values.shape[1], varying))
        return cls(
            attributes,
            groups,
            scalers,
            tuple(blocks),
            Sizes.of(pool.layout),
            directed,
            plain_node_inputs=nodes.shape[1] + len(scalers.degrees.columns),
            plain_graph_inputs=next(block.stop for block in blocks if block.kind == "totals"),
        )

    def encode(self, part: Piece) -> Encoded:
        nodes, edges = self.attributes.inputs(part.layout)
        measures = measure(part, nodes / UNIT, edges / UNIT, self.groups, self.directed)
        arcs = np.repeat(edges, 2, axis=0)
        if self.directed:
            arcs = np.hstack([arcs, arc_directions(part.layout)])
        blocks = _graph_blocks(self.attributes, self.scalers, part, measures)
        return Encoded(
            nodes=np.hstack([nodes, *self.scalers.by_node(measures)]),
            arcs=arcs,
            graphs=np.hstack([values for _, values in blocks]),
        )

    def digest(self) -> str:
        """Differs between encoders, so that what was made under one is not used under another."""
        return digest(to_arrays(self).values())


def encoder_of(pool: Pool) -> Encoder:
    """The study's encoder if the pool is a study's, and otherwise one fitted on the pool."""
    return pool.derive(pool.encoder_source or Encoder.fit)


def joined(pool: Pool, other: Pool) -> Pool:
    """The graphs of `pool` and then those of `other`, all under the encoder of `pool`."""
    both = pool.beside(other)
    both.encoder_source = lambda _: encoder_of(pool)
    return both


def arc_directions(layout: Layout) -> np.ndarray:
    """One int8 input for each arc: 1 along a directed edge, −1 against it, 0 if undirected."""
    return np.outer(layout.one_way, np.array([UNIT, -UNIT], np.int8)).reshape(-1, 1)


def _graph_blocks(
    attributes: Attributes, scalers: Scalers, part: Piece, measures: Measures
) -> list[tuple[str, np.ndarray]]:
    declared = attributes.graphs.inputs(part.layout.graphs, len(part.layout))
    return [("declared", declared), *scalers.by_graph(measures)]


def _sample(pool: Pool) -> Piece:
    count = SAMPLE_NODES * len(pool) // max(pool.layout.node_starts[-1], 1)
    rows = np.random.default_rng(0).permutation(len(pool))[: max(count, MIN_SAMPLE_GRAPHS)]
    return piece(pool, np.sort(rows))


def _typical(counts: np.ndarray) -> float:
    usual = counts[counts <= np.quantile(counts, TYPICAL_QUANTILE)]
    return max(float(usual.mean()), 1.0)
