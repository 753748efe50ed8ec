import networkx as nx
import pytest


@pytest.fixture
def build():
    """Make a circuit from text such as "R:I-x C:x-O R:O-G"; its components are 0, 1, 2, ..."""

    def build(text):
        graph = nx.MultiGraph()
        graph.add_nodes_from((net, {"label": net}) for net in "IOG")
        for node, word in enumerate(text.split()):
            graph.add_node(node, label=word[0])
            for net in word[2:].split("-"):
                graph.add_node(net, label=net if net in ("I", "O", "G") else "P")
                graph.add_edge(node, net)
        return graph

    return build


@pytest.fixture
def tangle(build):
    """Make a random connected circuit, with bridges, parallel parts and dangling ones."""

    def tangle(rng, inner, extra):
        nets = ["I", *(f"n{k}" for k in range(inner)), "O"]
        pairs = [(net, rng.choice(nets[:k])) for k, net in enumerate(nets) if k]
        pairs += [("O", "G"), *(rng.choice([*nets, "G"], 2, replace=False) for _ in range(extra))]
        return build(" ".join(f"{rng.choice(['R', 'C'])}:{a}-{b}" for a, b in pairs))

    return tangle
