"""The default graph network, and pooling that others may share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
import numpy as np
from flax import nnx

from downselect.models.packing import Items

# Dividing by these keeps every layer's inputs near 1.
_TYPICAL_DEGREE = 2
_TYPICAL_PEAK = 2
_EMPTY_PEAK = -9  # the largest state of no nodes would be −inf
_EPSILON = 1e-5  # keeps the zero states of the padding from dividing by zero
_MATRICES_IN_A_LAYER = 4  # A, B, C and D

_States = tuple[jax.Array, jax.Array, jax.Array]


class Widths(NamedTuple):
    """How many inputs each node, edge and graph has, and how many outputs a graph must get."""

    nodes: int
    edges: int
    graphs: int
    outputs: int
    size: int = 16
    """About how many nodes a graph has, to keep sums over them near 1."""
    node_outputs: int = 0
    edge_outputs: int = 0
    """If either is above 0, the network returns `Items`, with outputs for nodes and edges too."""


def owners(graphs: jraph.GraphsTuple) -> jax.Array:
    """The graph that each node of a batch belongs to."""
    firsts = jnp.cumsum(graphs.n_node)[:-1]
    return jnp.cumsum(jnp.zeros(len(graphs.nodes), jnp.int32).at[firsts].add(1))


def node_sums(graphs: jraph.GraphsTuple, nodes: jax.Array) -> jax.Array:
    """The sum of `nodes` over each graph of a batch."""
    return jraph.segment_sum(nodes, owners(graphs), len(graphs.n_node), indices_are_sorted=True)


def neighbour_sums(graphs: jraph.GraphsTuple, messages: jax.Array) -> jax.Array:
    """The sum, at each node, of the `messages` on the edges that arrive there."""
    return jraph.segment_sum(messages, graphs.receivers, len(graphs.nodes))


class Network(nnx.Module):
    """A graph network (Battaglia et al., 2018) with a state h on each node and e on each edge.

    Each layer normalises the nodes' states to n = h / rms(h), and then, for an edge from j to i,

        mⱼᵢ  = silu(eⱼᵢ + A nⱼ + B nᵢ)
        eⱼᵢ += ½ mⱼᵢ
        hᵢ  += silu(C nᵢ + D · ½ Σⱼ mⱼᵢ + b)

    A node's outputs are linear in its last state, and so are an edge's. For a graph's outputs, the
    sums and peaks of its states meet its own inputs in one hidden layer.
    """

    def __init__(
        self, widths: Widths, rngs: nnx.Rngs | np.random.Generator, hidden: int = 32, depth: int = 4
    ) -> None:
        # A gain below 1 starts a layer small, so that the untrained network is nearly linear.
        def matrix(*shape: int, gain: float) -> nnx.Param:
            bound = gain * (3 / max(shape[-2], 1)) ** 0.5
            if isinstance(rngs, np.random.Generator):
                return nnx.Param(rngs.uniform(-bound, bound, shape).astype(np.float32))
            return nnx.Param(jax.random.uniform(rngs.params(), shape, minval=-bound, maxval=bound))

        self.widths = widths
        self.embed_nodes = matrix(widths.nodes, hidden, gain=1.0)
        self.embed_edges = matrix(widths.edges, hidden, gain=1.0)
        self.embed_graphs = matrix(widths.graphs, hidden, gain=0.5)
        # The layers' matrices are one array, so that a loop over them compiles one layer.
        self.layers = matrix(depth, _MATRICES_IN_A_LAYER, hidden, hidden, gain=0.6)
        self.pooled = matrix(3 * hidden, hidden, gain=0.87)
        outputs = widths.outputs + widths.node_outputs + widths.edge_outputs
        self.heads = matrix(hidden, outputs, gain=0.3)
        self.embed_biases = nnx.Param(np.zeros((3, hidden), np.float32))
        self.layer_biases = nnx.Param(np.zeros((depth, hidden), np.float32))
        self.head_biases = nnx.Param(np.zeros(outputs, np.float32))

    def __call__(self, graphs: jraph.GraphsTuple, rngs: nnx.Rngs | None) -> jax.Array | Items:
        widths = self.widths
        node_bias, edge_bias, graph_bias = self.embed_biases[...][:, None]
        nodes = graphs.nodes @ self.embed_nodes[...] + node_bias
        edges = graphs.edges @ self.embed_edges[...] + edge_bias

        def layer(states: _States, weights: tuple[jax.Array, jax.Array]) -> tuple[_States, None]:
            return _layer(graphs, *states[:2], *weights), None

        start = nodes, edges, jnp.zeros_like(nodes)
        weights = self.layers[...], self.layer_biases[...][:, None]
        (nodes, edges, heard), _ = jax.lax.scan(layer, start, weights)

        peaks = jraph.segment_max(nodes, owners(graphs), len(graphs.n_node), True)
        pools = (
            node_sums(graphs, nodes) / widths.size,
            node_sums(graphs, heard) / widths.size,
            jnp.maximum(peaks, _EMPTY_PEAK) / _TYPICAL_PEAK,
        )
        whole = graphs.globals @ self.embed_graphs[...] + graph_bias
        whole = jax.nn.silu(whole + jnp.hstack(pools) @ self.pooled[...])

        ends = [widths.outputs, widths.outputs + widths.node_outputs]
        heads = [jnp.split(x, ends, axis=1) for x in (self.heads[...], self.head_biases[...][None])]
        outputs = Items(
            *(x @ head + bias for x, head, bias in zip((whole, nodes, edges), *heads, strict=True))
        )
        return outputs if widths.node_outputs or widths.edge_outputs else outputs.graphs


class DeepNetwork(Network):
    """Two layers more, which pay only where fields give the labels to train them."""

    def __init__(self, widths: Widths, rngs: nnx.Rngs | np.random.Generator) -> None:
        super().__init__(widths, rngs, depth=6)


def _layer(
    graphs: jraph.GraphsTuple,
    nodes: jax.Array,
    edges: jax.Array,
    matrices: jax.Array,
    bias: jax.Array,
) -> _States:
    """The new states of the nodes and of the edges, and what each node has heard."""
    a, b, c, d = matrices
    own = nodes * jax.lax.rsqrt(jnp.mean(nodes**2, axis=1, keepdims=True) + _EPSILON)
    passing = jraph.GraphNetwork(
        update_edge_fn=lambda e, sender, receiver, _: jax.nn.silu(e + sender[0] + receiver[1]),
        update_node_fn=lambda _, sent, received, __: received / _TYPICAL_DEGREE,
    )
    # There are fewer nodes than edges, so A n and B n are worked out on the nodes.
    passed = passing(graphs._replace(nodes=(own @ a, own @ b), edges=edges, globals=None))
    nodes += jax.nn.silu(own @ c + passed.nodes @ d + bias)
    return nodes, edges + passed.edges / 2, passed.nodes
