"""Catalogues whose numbers of designs are known from elsewhere."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import networkx as nx

import downselect as ds

FREE: dict[str, Any] = {"connected": False, "loops": None, "parallel": None}


class Known(NamedTuple):
    make: Callable[[], ds.Catalogue]
    designs: int


def pma_a(distinct: str = "", **rules: Any) -> ds.Catalogue:
    """The first example of Herber's PMA. The parts named in `distinct` have named ports."""
    sizes = {"R": (3, 1), "G": (2, 2), "B": (1, 3)}
    parts = {
        name: ds.Part(count, list("xyz"[:ports]) if name in distinct else ports)
        for name, (count, ports) in sizes.items()
    }
    return ds.Catalogue(parts, **FREE, **rules)


def pma_b(**rules: Any) -> ds.Catalogue:
    sizes = {"P": (1, 1), "R": (2, 1), "G": (2, 2), "B": (1, 3), "O": (1, 4)}
    return ds.Catalogue({name: ds.Part(*size) for name, size in sizes.items()}, **rules)


def unlabelled(nodes: int, ports: Any, **rules: Any) -> ds.Catalogue:
    return ds.Catalogue({"node": ds.Part(nodes, ports)}, **rules)


def cooling_loops(plates: int, splits: bool) -> ds.Catalogue:
    """A pump and distinct cold plates in a tree. With `splits`, flow may divide after a plate."""
    parts = {f"plate{i}": ds.Part(1, (1, None if splits else 2)) for i in range(plates)}
    return ds.Catalogue({"pump": ds.Part(1, (1, plates)), **parts}, edges=plates)


def cells(nodes: Any = (2, 7)) -> ds.Catalogue:
    """NAS-Bench-101's cells. With no cycle and no dead end, every node is on a path through."""
    operation = ds.Part((0, 5), inputs=(1, None), outputs=(1, None))
    parts = {"input": ds.Part(outputs=(1, None)), "output": ds.Part(inputs=(1, None))}
    parts |= dict.fromkeys(["conv1x1", "conv3x3", "maxpool"], operation)
    return ds.Catalogue(parts, acyclic=True, nodes=nodes, edges=(1, 9))


def suspensions(merged: bool) -> ds.Catalogue:
    """Sprung and unsprung masses, masses, springs, dampers, an actuator and junctions."""
    parts = {
        "s": ds.Part(1, 1),
        "u": ds.Part(1, 1),
        "m": ds.Part((0, 2), 1),
        "k": ds.Part((0, 2), 2),
        "b": ds.Part((0, 2), 2),
        "f": ds.Part((0, 1), 2),
        "p3": ds.Part((0, 2), 3, label="p"),
        "p4": ds.Part((0, 2), 4, label="p"),
    }
    forbid = [tuple(names) for names in ("su", "sm", "um", "kk", "bb", "pp", "spu")]
    # As junctions never touch, the triple alone rules out a path from s to u through junctions.
    rewrite = _merge_chains if merged else None
    return ds.Catalogue(parts, forbid=forbid, rules=[two_junctions_a_cycle], rewrite=rewrite)


def two_junctions_a_cycle(graph: nx.Graph) -> bool:
    """Only junctions branch, so a cycle with fewer than two is a whole biconnected component."""
    label = graph.nodes(data="label")
    blocks = (block for block in nx.biconnected_components(graph) if len(block) > 2)
    return all(sum(label[node] == "p" for node in block) >= 2 for block in blocks)


def _merge_chains(graph: nx.Graph) -> nx.Graph:
    """Parts in series act alike in any order, so each chain becomes one node."""
    in_series = graph.subgraph(node for node, degree in graph.degree if degree == 2)
    for chain in list(nx.connected_components(in_series)):
        letters = "".join(sorted(graph.nodes[node]["label"] for node in chain))
        ends = [end for node in chain for end in graph[node] if end not in chain]
        graph.remove_nodes_from(chain)
        graph.add_node(min(chain), label=letters)
        graph.add_edges_from((min(chain), end) for end in ends)
    return graph


def _known() -> dict[str, Known]:
    def known(designs: int, make: Callable[..., ds.Catalogue], *given: Any, **rules: Any) -> Known:
        return Known(functools.partial(make, *given, **rules), designs)

    cases = {
        "A": known(16, pma_a),
        "A, B's ports distinct": known(44, pma_a, "B"),
        "A, G's ports distinct": known(34, pma_a, "G"),
        "A, both distinct": known(114, pma_a, "BG"),  # PMA gives 144; brute force, 114
        "A, no R-G-B": known(11, pma_a, forbid=[("R", "G", "B")]),
        "B, free": known(274, pma_b, **FREE),
        "B": known(12, pma_b),
    }
    for n, designs in enumerate([21, 112, 853, 11_117, 261_080], 5):  # OEIS A001349
        cases[f"connected {n}"] = known(designs, unlabelled, n, (1, n - 1))
    for n, designs in enumerate([2, 5, 19, 85, 509], 3):  # A002851
        cases[f"cubic {2 * n}"] = known(designs, unlabelled, 2 * n, 3)
    for n, designs in enumerate([28, 112, 590, 3_419, 23_453, 178_599], 4):  # A289158
        cases[f"multigraphs {n}"] = known(designs, unlabelled, n, (1, 4), parallel=2)
    for n, designs in {10: 106, 14: 3_159, 16: 19_320}.items():  # A000055
        cases[f"trees {n}"] = known(designs, unlabelled, n, (1, None), acyclic=True)
    for n, designs in enumerate([501, 4_051, 37_633, 394_353], 5):  # A000262
        cases[f"single-split {n}"] = known(designs, cooling_loops, n, splits=False)
    for n in range(5, 9):  # Cayley's formula
        cases[f"multi-split {n}"] = known((n + 1) ** (n - 1), cooling_loops, n, splits=True)
    for n, designs in enumerate([1, 6, 84, 2_441, 62_010, 359_082], 2):
        cases[f"cells of {n}"] = known(designs, cells, n)
    cases["cells"] = known(423_624, cells)
    cases["suspensions"] = known(19_986, suspensions, merged=False)
    cases["suspensions, merged"] = known(12_480, suspensions, merged=True)
    return cases


KNOWN = _known()
