"""The default graph network, and pooling that others may share."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
import jraph
from flax import nnx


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
    """Residual message passing, with sum and max pooling and a hidden layer before the outputs.

    An edge's inputs gate its message, so attributes and direction change what is passed on.
    """

    def __init__(self, widths: Widths, rngs: nnx.Rngs, hidden: int = 48, depth: int = 3) -> None:
        def linear(inputs: int, outputs: int, gain: float) -> nnx.Linear:
            start = nnx.initializers.variance_scaling(gain**2, "fan_in", "uniform")
            return nnx.Linear(inputs, outputs, kernel_init=start, rngs=rngs)

        self.size = widths.size
        self.embed = linear(widths.nodes, hidden, 1.0)
        self.layers = nnx.List([linear(2 * hidden, hidden, 0.7) for _ in range(depth)])
        self.gates = nnx.List(
            [linear(widths.edges, hidden, 0.5) for _ in range(depth * bool(widths.edges))]
        )
        self.pooled = linear(2 * hidden, hidden, 1.0)
        self.whole = linear(widths.graphs, hidden, 0.5)
        self.head = linear(hidden, widths.outputs, 0.3)

    def __call__(self, graphs: jraph.GraphsTuple, rngs: nnx.Rngs | None) -> jax.Array:
        x = self.embed(graphs.nodes)
        for index, layer in enumerate(self.layers):
            own = x * jax.lax.rsqrt(jnp.mean(x * x, axis=1, keepdims=True) + 1e-5)
            messages = own[graphs.senders]
            if self.gates:
                messages *= 1 + self.gates[index](graphs.edges)
            x += jax.nn.relu(layer(jnp.hstack([own, neighbour_sums(graphs, messages) / 2])))
        # The largest of no nodes is −inf, hence the floor.
        peaks = jraph.segment_max(x, owners(graphs), len(graphs.n_node), indices_are_sorted=True)
        pooled = jnp.hstack([node_sums(graphs, x) / self.size, jnp.maximum(peaks, -9) / 2])
        return self.head(jax.nn.relu(self.pooled(pooled) + self.whole(graphs.globals)))
