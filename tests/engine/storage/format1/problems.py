"""The problems of the stored format 1 studies, for storing them and for resuming them."""

import networkx as nx
import numpy as np

import downselect as ds


def trees(count, first=0):
    """Labelled trees with the ids t0, t1, ... They use no random numbers, so they never change."""
    for number in range(first, first + count):
        graph = nx.Graph(id=f"t{number}")
        for node in range(5 + number % 4):
            graph.add_node(node, label="abc"[(number // (node + 1) + node * node) % 3])
            if node:
                graph.add_edge(node, (number // node + 7 * node) % node)
        yield graph


def weight(graph):
    labels = graph.nodes(data="label")
    unlike = sum(labels[a] != labels[b] for a, b in graph.edges)
    return unlike + 0.1 * nx.diameter(graph) + int(graph.graph["id"][1:]) / 1000


def simulate(graph):
    number = int(graph.graph["id"][1:])
    if number % 11 == 0:
        raise ds.Failed("buckles")
    if number % 13 == 0:
        raise ZeroDivisionError("singular")
    if number % 17 == 0:
        raise ds.Retry("no licence")
    return {"J": weight(graph), "cost": len(graph), "profile": np.arange(3.0) * number, "note": "é"}


def script():
    return ds.Problem(trees(80), simulate, {"J": "min"}, limits={"cost": (None, 7)}, name="script")


def replayed():
    pool = ds.Pool(trees(80)).with_values(J=[weight(graph) for graph in trees(80)])
    return ds.Problem.replay(pool, {"J": "max"})


def by_hand():
    return ds.Problem(trees(40), goal={"J": "min"})
