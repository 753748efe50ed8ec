"""Which pipeline of nine tasks finishes soonest on one machine of each kind?"""

import random

import networkx as nx

import downselect as ds

HOURS = {"cut": 2.0, "weld": 3.0, "paint": 1.5}


def pipeline(seed):
    rng = random.Random(seed)
    graph = nx.DiGraph(id=f"plan-{seed}")
    for task, kind in enumerate(rng.sample(list(HOURS) * 3, 9)):
        graph.add_node(task, label=kind)
        for before in rng.sample(range(task), min(task, rng.randint(1, 2))):
            graph.add_edge(before, task, transfer=rng.uniform(0, 1))
    return graph


def simulate(graph):
    ends, free = {}, dict.fromkeys(HOURS, 0.0)
    for task, kind in graph.nodes(data="label"):
        arrivals = [ends[a] + hours for a, _, hours in graph.in_edges(task, data="transfer")]
        ends[task] = free[kind] = max([free[kind], *arrivals]) + HOURS[kind]
    return {"makespan": max(ends.values()), "links": graph.number_of_edges()}


problem = ds.Problem(map(pipeline, range(2000)), simulate, {"makespan": "min"}, name="plans")

if __name__ == "__main__":
    result = ds.search(problem, top_k=10, budget=150, batch=25)
    print(result.top, result.recall, sep="\n")
