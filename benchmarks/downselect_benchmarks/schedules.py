"""A synthetic pool of directed graphs: task graphs, and how long each takes on scarce machines."""

import networkx as nx
import numpy as np

import downselect as ds

DURATIONS = {"read": 2.0, "compute": 3.0, "reduce": 1.0, "write": 2.5}
HANDOVER = 0.7  # the delay when a task takes its input from one of another kind


def task_graph(random: np.random.Generator, tasks: int) -> nx.DiGraph:
    """Tasks of random kinds. Each but the first waits for one or two earlier ones."""
    graph = nx.DiGraph()
    kinds = random.choice(list(DURATIONS), tasks)
    graph.add_nodes_from((task, {"label": str(kind)}) for task, kind in enumerate(kinds))
    for task in range(1, tasks):
        graph.add_edges_from((int(before), task) for before in random.integers(task, size=2))
    return graph


def throughput(graph: nx.DiGraph) -> float:
    """Work over makespan, with one machine of each kind and a delay between unlike tasks."""
    kinds = dict(graph.nodes(data="label"))
    ends: dict[int, float] = {}
    free = dict.fromkeys(DURATIONS, 0.0)
    for task in nx.lexicographical_topological_sort(graph):
        kind = kinds[task]
        start = free[kind]
        for before in graph.predecessors(task):
            delay = 0.0 if kinds[before] == kind else HANDOVER
            start = max(start, ends[before] + delay)
        ends[task] = free[kind] = start + DURATIONS[kind]
    return sum(DURATIONS[kind] for kind in kinds.values()) / max(ends.values())


def pool(size: int = 10_000) -> ds.Pool:
    """Graphs of 8 to 14 tasks, each with its `throughput`."""
    random = np.random.default_rng(0)
    graphs = [task_graph(random, int(random.integers(8, 15))) for _ in range(size)]
    return ds.Pool(graphs).with_values(throughput=[throughput(graph) for graph in graphs])
