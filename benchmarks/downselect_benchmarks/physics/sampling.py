"""Drawing designs at random, in the same way on every installation.

Python promises that `Random.random` gives the same numbers for a seed in every version. Neither
its other methods nor NumPy's generators promise that, so every choice here is made from it alone.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from random import Random
from typing import TypeVar

import networkx as nx

import downselect as ds

T = TypeVar("T")
Link = tuple[int, int]

POOL_SIZE = 10_000
# In drawing a tree, a link seems up to this many times as long as it is.
DETOUR = 4.0


def distinct_pool(draw: Callable[[Random], nx.Graph], size: int, name: str) -> ds.Pool:
    """The first `size` different graphs that `draw` gives, with ids such as "truss-00042"."""

    def designs() -> Iterator[nx.Graph]:
        random = Random(0)
        seen: set[tuple] = set()
        while len(seen) < size:
            graph = draw(random)
            content = _content(graph)
            if content not in seen:
                graph.graph["id"] = f"{name}-{len(seen):05}"
                seen.add(content)
                yield graph

    return ds.Pool(designs())


def pick(random: Random, options: Sequence[T]) -> T:
    """One of the options, each as likely as any other."""
    return options[int(random.random() * len(options))]


def shuffled(random: Random, items: Sequence[T]) -> list[T]:
    return sorted(items, key=lambda _: random.random())


def near(random: Random, sizes: Sequence[T], nominal: int, chance: float) -> T:
    """`sizes[nominal]`, or with the given chance the size above or below it, if there is one."""
    step = pick(random, (-1, 1)) if random.random() < chance else 0
    return sizes[min(max(nominal + step, 0), len(sizes) - 1)]


def feeder_tree(random: Random, lengths: Mapping[Link, float], root: int) -> dict[int, list[Link]]:
    """A random spanning tree of the links, as the route from the root to each node.

    It is the tree of shortest paths after each link has been stretched at random. Its routes are
    therefore fairly direct, as a planner's are. Each link is given with its lower node first.
    """
    stretched = nx.Graph()
    for link, length in lengths.items():
        stretched.add_edge(*link, weight=length * (1 + (DETOUR - 1) * random.random()))
    paths = nx.single_source_dijkstra_path(stretched, root)
    return {
        node: [(u, v) if u < v else (v, u) for u, v in nx.utils.pairwise(paths[node])]
        for node in sorted(paths)
    }


def _content(graph: nx.Graph) -> tuple:
    """Equal for graphs with the same nodes, edges and attributes."""
    nodes = [(node, *data.values()) for node, data in graph.nodes(data=True)]
    edges = [(min(u, v), max(u, v), *data.values()) for u, v, data in graph.edges(data=True)]
    return *sorted(nodes), *sorted(edges)
