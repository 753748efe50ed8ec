"""Small random catalogues, against pairing up their ports in every way and filtering.

The brute force shares no code with the engine. It tells designs apart by trying every numbering.
"""

import itertools
from collections import Counter

import igraph
import networkx as nx
import numpy as np
import pytest

import downselect as ds

MOST_NODES, MOST_EDGES = 5, 5
MATE = {"ports": "ports", "inputs": "outputs", "outputs": "inputs"}


def random_catalogue(random):
    """Parts as dictionaries, whose "groups" map (side, kind, name) to a range; and rules."""

    def pick(*options):
        return options[random.integers(len(options))]

    sides = pick(
        [("ports", None)],
        [("ports", None)],
        [("ports", "fluid"), ("ports", "shaft")],
        [("inputs", None), ("outputs", None)],
        [("inputs", "signal"), ("outputs", "signal"), ("ports", "shaft")],
    )
    parts = {}
    for name in "abc"[: pick(1, 2, 2, 3)]:
        groups = {}
        for side, kind in sides:
            if random.random() < 0.2:
                names = Counter(pick("x", "xy", "xxy"))
                groups |= {(side, kind, port): (n, n) for port, n in names.items()}
            else:
                groups[side, kind, None] = pick((0, 1), (0, 2), (0, 2), (1, 1), (1, 2), (1, 3))
        own = {rule: pick(1, 2, None) for rule in ("loops", "parallel") if random.random() < 0.15}
        count = pick((1, 1), (0, 2), (1, 2), (0, 3), (2, 4))
        label = "a" if random.random() < 0.1 else name
        parts[name] = {
            "count": count,
            "label": label,
            "groups": groups,
            "mass": pick(1, 1, -1, 2.5),
        }
        parts[name] |= own
    rules = {
        "connected": pick(True, True, False),
        "acyclic": pick(False, False, False, True),
        "loops": pick(0, 0, 1, None),
        "parallel": pick(1, 1, 2, None),
        "forbid": [tuple(pick(*parts) for _ in range(pick(2, 3, 3))) for _ in range(pick(0, 0, 1))],
        "nodes": (pick(1, 1, 3), pick(4, MOST_NODES) if len(sides) == 1 else 3),
        "edges": (pick(0, 0, 2), pick(3, 4, MOST_EDGES)),
        "totals": pick({}, {}, {"mass": (2, 4.5)}),
    }
    return parts, rules


def catalogue_of(parts, rules):
    made = {}
    for name, part in parts.items():
        arguments = {key: value for key, value in part.items() if key != "groups"}
        for (side, kind, port), bounds in part["groups"].items():
            forms = arguments.setdefault(side, {})
            forms[kind] = forms.get(kind, []) + [port] * bounds[0] if port else bounds
        made[name] = ds.Part(**arguments)
    return ds.Catalogue(made, **rules)


def pairings(ends):
    if not ends:
        yield []
        return
    first, *rest = ends
    for other in dict.fromkeys(rest):
        if other[1:3] == (MATE[first[1]], first[2]):
            at = rest.index(other)
            yield from ([(first, other), *more] for more in pairings(rest[:at] + rest[at + 1 :]))


def obeys(parts, rules, names, edges):
    arcs, one_way, touching = Counter(), [], []
    for a, b in edges:
        (u, side, *_), (v, *_) = (b, a) if a[1] == "inputs" else (a, b)
        touching.append((u, v))
        arcs.update({(u, v), (v, u)} if side == "ports" else [(u, v)])
        if side != "ports":
            one_way.append((u, v))
    for (u, v), count in arcs.items():
        rule = "loops" if u == v else "parallel"
        limits = [parts[names[node]].get(rule, rules[rule]) for node in (u, v)]
        if any(limit is not None and count > limit for limit in limits):
            return False
    for line in rules["forbid"]:
        called = [
            [node for node, name in enumerate(names) if word in (name, parts[name]["label"])]
            for word in line
        ]
        for path in itertools.product(*called):
            joined = all(arcs[u, v] or arcs[v, u] for u, v in itertools.pairwise(path))
            if joined and len(set(path)) == len(path):
                return False
    # igraph is many times quicker here than networkx.
    components = len(igraph.Graph(len(names), touching).connected_components())
    if rules["connected"] and components > 1:
        return False
    if not rules["acyclic"]:
        return True
    if any(side != "ports" for part in parts.values() for side, _, _ in part["groups"]):
        return igraph.Graph(len(names), one_way, directed=True).is_dag()
    return len(touching) == len(names) - components


def form(nodes, edges):
    """The least, over all numberings, of the nodes and the edges. An end starts with its node."""
    order = sorted(range(len(nodes)), key=nodes.__getitem__)
    alike = [list(group) for _, group in itertools.groupby(order, nodes.__getitem__)]
    forms = []
    for groups in itertools.product(*map(itertools.permutations, alike)):
        number = {node: place for place, node in enumerate(itertools.chain(*groups))}
        renamed = [[(number[end[0]], *map(str, end[1:])) for end in edge] for edge in edges]
        forms.append(sorted(map(sorted, renamed)))
    return repr((sorted(nodes), min(forms)))


def brute_force(parts, rules):
    found = set()
    for counts in itertools.product(
        *(range(p["count"][0], p["count"][1] + 1) for p in parts.values())
    ):
        names = [name for name, count in zip(parts, counts, strict=True) for _ in range(count)]
        low, high = rules["totals"].get("mass", (-99, 99))
        if not low <= sum(parts[name]["mass"] for name in names) <= high:
            continue
        if not rules["nodes"][0] <= len(names) <= rules["nodes"][1]:
            continue
        groups = {
            (node, *group): range(least, most + 1)
            for node, name in enumerate(names)
            for group, (least, most) in parts[name]["groups"].items()
        }
        nodes = [(parts[name]["label"], float(parts[name]["mass"])) for name in names]
        for degrees in itertools.product(*groups.values()):
            if 2 * rules["edges"][0] <= sum(degrees) <= 2 * rules["edges"][1]:
                ends = [end for end, n in zip(groups, degrees, strict=True) for _ in range(n)]
                found |= {form(nodes, e) for e in pairings(ends) if obeys(parts, rules, names, e)}
    return found


def form_of_graph(graph):
    """A listed graph, read as the manual describes it."""
    parts = [node for node, port in graph.nodes(data="port") if port is None]
    owner = {node: index for index, node in enumerate(parts)}
    arcs = list(graph.edges(data="kind"))
    for u, v, kind in arcs:
        if kind == "port":
            owner |= {v: owner[u]} if u in parts else {u: owner[v]}
    edges = Counter()
    for u, v, kind in arcs:
        if kind != "port":
            two_way = not graph.is_directed() or kind == "shaft"
            sides = ("ports", "ports") if two_way else ("outputs", "inputs")
            ends = zip((u, v), sides, strict=True)
            edge = [(owner[n], side, kind, graph.nodes[n].get("port")) for n, side in ends]
            edges[tuple(sorted(edge, key=str))] += 0.5 if two_way and graph.is_directed() else 1
    nodes = [(graph.nodes[node]["label"], float(graph.nodes[node]["mass"])) for node in parts]
    return form(nodes, [edge for edge, count in edges.items() for _ in range(round(count))])


def test_brute_force_gives_114_designs_where_pma_gives_144():
    def part(name, count, groups):
        return {"count": (count, count), "label": name, "mass": 0, "groups": groups}

    parts = {
        "R": part("R", 3, {("ports", None, None): (1, 1)}),
        "G": part("G", 2, {("ports", None, port): (1, 1) for port in "xy"}),
        "B": part("B", 1, {("ports", None, port): (1, 1) for port in "xyz"}),
    }
    free = {"connected": False, "acyclic": False, "loops": None, "parallel": None}
    rules = free | {"forbid": [], "nodes": (6, 6), "edges": (5, 5), "totals": {}}
    assert len(brute_force(parts, rules)) == len(catalogue_of(parts, rules).pool()) == 114


@pytest.mark.parametrize("seed", range(6))
def test_listing_sampling_and_editing_give_the_designs_of_brute_force(seed):
    random, designs = np.random.default_rng(seed), 0
    for trial in range(25):
        parts, rules = random_catalogue(random)
        expected, space = brute_force(parts, rules), catalogue_of(parts, rules)
        if not expected:
            with pytest.raises(ds.InputError, match="has no design"):
                space.pool(cache=False)
            continue
        pool = space.pool(cache=False)
        assert sorted(map(form_of_graph, pool)) == sorted(expected), (parts, rules)
        designs += len(pool)
        if trial % 3 == 0:
            graph = space.sample(random)
            for each in [graph, *space.neighbours(graph, random)]:
                assert nx.utils.graphs_equal(each, pool[each.graph["id"]]), (parts, rules)
    assert designs > 100
