"""The default graph network, and pooling that others may share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
from flax import nnx

# Dividing by these keeps every layer's inputs near 1.
_TYPICAL_DEGREE = 2
_TYPICAL_PEAK = 2
_EMPTY_PEAK = -9  # the largest state of no nodes would be −inf
_EPSILON = 1e-5  # keeps the zero states of the padding from dividing by zero


class Widths(NamedTuple):
    """How many inputs each node, edge and graph has, and how many outputs a graph must get."""

    nodes: int
    edges: int
    graphs: int
    outputs: int
    size: int = 16
    """About how many nodes a graph has, to keep sums over them near 1."""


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
    """Residual message passing (Gilmer et al., 2017), with sum and max pooling.

    Each layer normalises the nodes' states h to n = h / rms(h), and then adds

        relu(W [nᵢ, ½ Σⱼ nⱼ ⊙ (1 + G eⱼᵢ)])

    to hᵢ. An edge's inputs e gate its message, so attributes and direction change what is passed
    on. The pooled states and the graph's own inputs meet in one hidden layer before the outputs.
    """

    def __init__(self, widths: Widths, rngs: nnx.Rngs, hidden: int = 48, depth: int = 3) -> None:
        # A gain below 1 starts a layer small, so that the untrained network is nearly linear.
        def linear(inputs: int, outputs: int, gain: float) -> nnx.Linear:
            start = nnx.initializers.variance_scaling(gain**2, "fan_in", "uniform")
            return nnx.Linear(inputs, outputs, kernel_init=start, rngs=rngs)

        gated_layers = depth if widths.edges else 0
        self.size = widths.size
        self.embed = linear(widths.nodes, hidden, gain=1.0)
        self.layers = nnx.List([linear(2 * hidden, hidden, gain=0.7) for _ in range(depth)])
        self.gates = nnx.List([linear(widths.edges, hidden, gain=0.5) for _ in range(gated_layers)])
        self.pooled = linear(2 * hidden, hidden, gain=1.0)
        self.whole = linear(widths.graphs, hidden, gain=0.5)
        self.head = linear(hidden, widths.outputs, gain=0.3)

    def __call__(self, graphs: jraph.GraphsTuple, rngs: nnx.Rngs | None) -> jax.Array:
        states = self.embed(graphs.nodes)
        for index, layer in enumerate(self.layers):
            own = states * jax.lax.rsqrt(jnp.mean(states**2, axis=1, keepdims=True) + _EPSILON)
            messages = own[graphs.senders]
            if self.gates:
                messages *= 1 + self.gates[index](graphs.edges)
            heard = neighbour_sums(graphs, messages) / _TYPICAL_DEGREE
            states += jax.nn.relu(layer(jnp.hstack([own, heard])))
        count = len(graphs.n_node)
        peaks = jraph.segment_max(states, owners(graphs), count, indices_are_sorted=True)
        peaks = jnp.maximum(peaks, _EMPTY_PEAK) / _TYPICAL_PEAK
        pooled = jnp.hstack([node_sums(graphs, states) / self.size, peaks])
        return self.head(jax.nn.relu(self.pooled(pooled) + self.whole(graphs.globals)))
