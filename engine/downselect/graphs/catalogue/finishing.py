"""The user's own functions, which see finished graphs: `rules`, and then `rewrite`."""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np

from downselect.base import plain
from downselect.base.errors import InputError
from downselect.graphs import isomorphism
from downselect.graphs import layout as flat
from downselect.graphs.catalogue.plan import Plan, Rule, name_of
from downselect.graphs.pool import Pool, record_of

# The graph-level attribute that keeps a rewritten design as it was, so that it can be edited.
ORIGINAL = "before_rewrite"


def broken_rules(plan: Plan, designs: flat.Layout) -> np.ndarray:
    """For each design, the index of the first of the `rules` that it breaks, or -1."""
    pool, broken = Pool(designs), np.full(len(designs), -1)
    for index, rule in enumerate(plan.rules):
        for row in np.flatnonzero(broken < 0).tolist():
            # Each rule gets a graph of its own, and may change it.
            if not _call(rule, pool.graph(row)):
                broken[row] = index
    return broken


def finished(plan: Plan, designs: flat.Layout) -> flat.Layout | None:
    """Those that keep the rules, rewritten and each once. None if there are none."""
    if plan.rules:
        designs = designs.take(np.flatnonzero(broken_rules(plan, designs) < 0))
    if not len(designs):
        return None
    return rewritten(plan, designs, set())


def rewritten(plan: Plan, designs: flat.Layout, seen: set[str]) -> flat.Layout:
    """The designs after `rewrite`, but for those whose new ids have been `seen`."""
    if plan.rewrite is None or not len(designs):
        return designs
    designs = flat.build(_rewritten_records(plan.rewrite, Pool(designs)))
    isomorphism.check_comparable(designs.nodes, designs.edges)
    return distinct(designs, seen)


def distinct(designs: flat.Layout, seen: set[str]) -> flat.Layout:
    """The designs in canonical form, but for repeats and those whose ids have been `seen`."""
    designs = isomorphism.canonical(designs)
    rows = isomorphism.unseen(designs.ids, seen)
    return designs if len(rows) == len(designs) else designs.take(rows)


def before_rewrite(plan: Plan, graph: nx.Graph) -> nx.Graph:
    if plan.rewrite is None:
        return graph
    if ORIGINAL not in graph.graph:
        raise InputError(
            f"Graph {graph.graph.get('id')!r} is not of this catalogue: it has no {ORIGINAL!r}."
        )
    nodes, edges = plain.loads(graph.graph[ORIGINAL])
    original = nx.MultiDiGraph() if plan.directed else nx.MultiGraph()
    original.graph["id"] = graph.graph.get("id")
    original.add_nodes_from(enumerate(nodes))
    original.add_edges_from(edges)
    return original


def _rewritten_records(rewrite: Rule, designs: Pool) -> Iterator[flat.Record]:
    for graph in designs:
        id, nodes = graph.graph["id"], [data for _, data in graph.nodes(data=True)]
        original = plain.dumps([nodes, [list(edge) for edge in graph.edges(data=True)]])
        if not isinstance(result := _call(rewrite, graph), nx.Graph):
            raise InputError(f"rewrite must return a networkx graph, not {result!r:.60}.")
        record = record_of(result, f"The rewritten design {id}", id)
        yield record._replace(id=id, graph={**record.graph, ORIGINAL: original})


def _call(function: Rule, graph: nx.Graph) -> Any:
    try:
        return function(graph)
    except Exception as error:
        nodes, edges = dict(graph.nodes(data="label")), list(graph.edges())
        raise InputError(
            f"{name_of(function)} raised {error!r} for the design with the nodes {nodes} "
            f"and the edges {edges}."
        ) from error
