"""How well and how fast circuits are sized, beside SciPy on plain nodal analysis."""

import time
from collections.abc import Callable

import networkx as nx
import numpy as np
import pandas as pd
from scipy.optimize import least_squares

from downselect_benchmarks import tables
from downselect_benchmarks.suite import Bench
from downselect_problems import circuit
from downselect_problems.circuit import fit, kernels, network, objective, transfer

TOLERANCE = 1e-8  # SciPy's default ftol, so that both sides of the race converge as far
RACE_STARTS = 3
# One of our descents is too short for a coarse clock, so each is timed this many times over.
RACE_REPEATS = 100


def nodal_analysis(graph: nx.Graph, hertz: np.ndarray) -> tuple[list, Callable]:
    """A circuit's component nodes, and H as a function of their values, by dense solves.

    With the input net at 1 V and ground at 0, the other nets' voltages v solve (G + sC) v = i,
    where G and C are the conductance and capacitance matrices. H is the output net's voltage.
    """
    labels = dict(graph.nodes(data="label"))
    components = [node for node in graph if labels[node] in "RC"]
    # The input is net 0 and the output net 1. Ground has no unknown voltage.
    nets = [node for label in "IOP" for node in graph if labels[node] == label]
    incidence = np.zeros((len(components), len(nets)))
    for row, node in zip(incidence, components, strict=True):
        for net, sign in zip(graph[node], (1, -1), strict=True):
            if labels[net] != "G":
                row[nets.index(net)] = sign
    is_capacitor = np.array([labels[node] == "C" for node in components])
    s = 2j * np.pi * hertz[:, None, None]

    def response(values: np.ndarray) -> np.ndarray:
        conductance = incidence.T * np.where(is_capacitor, 0, 1 / values) @ incidence
        capacitance = incidence.T * np.where(is_capacitor, values, 0) @ incidence
        matrix = conductance + s * capacitance
        return np.linalg.solve(matrix[:, 1:, 1:], -matrix[:, 1:, :1])[:, 0, 0]

    return components, response


def run(bench: Bench) -> pd.DataFrame:
    """Size rc43k's best 200 circuits and a random 200 (20 of each if quick); one row a sample.

    Each circuit has a row in `circuit-fit-circuits.csv`.
    Times are CPU times, without compilation.
    """
    problem, pool = circuit(), tables.rc43k()
    assert problem.evaluate is not None
    size = 20 if bench.quick else 200
    rng = np.random.default_rng(bench.first_seed)
    samples = {
        "best": pool.ids[np.argsort(pool.values("J"), kind="stable")[:size]],
        "random": rng.choice(pool.ids, size, replace=False),
    }
    problem.evaluate(problem.pool.graph(0))  # compile before timing
    rows = []
    for sample, ids in samples.items():
        for position, id in enumerate(ids):
            graph, started = problem.pool[id], time.process_time()
            error = problem.evaluate(graph)["J"]
            row = {"sample": sample, "id": id, "J": error, "evaluation_ms": _ms_since(started)}
            row["best_known"] = pool[id].graph["J"]
            if position % 10 == 0:  # SciPy is slow, so only a tenth of the circuits are raced
                row |= _race(graph, rng)
            rows.append(row)
    circuits = pd.DataFrame(rows)
    ratio = circuits["J"] / circuits["best_known"]
    shares = circuits.assign(within_1_percent=ratio <= 1.01, over_1_percent_lower=ratio < 0.99)
    summary = shares.drop(columns=["id", "J", "best_known"]).groupby("sample").mean()
    summary["speed_ratio"] = summary["scipy_start_ms"] / summary["start_ms"]
    summary.insert(0, "circuits", size)
    bench.out.mkdir(parents=True, exist_ok=True)
    circuits.to_csv(bench.out / "circuit-fit-circuits.csv", index=False)
    return summary.reset_index()


def _race(graph: nx.Graph, rng: np.random.Generator) -> dict[str, float]:
    """The time of one local fit by each method, from the same starts, none abandoned early."""
    wanted = objective.make_objective()
    target, bounds = np.log(wanted.magnitude), np.log(objective.BOUNDS)
    nodes, response = nodal_analysis(graph, wanted.hertz)
    points = rng.uniform(bounds[0], bounds[1], (RACE_STARTS, len(nodes)))

    started = time.process_time()
    for point in points:
        least_squares(lambda x: np.log(abs(response(np.exp(x)))) - target, point, bounds=bounds)
    theirs = _ms_since(started) / RACE_STARTS

    by_node = network.from_graph(graph)
    parts = [by_node[node] for node in nodes]
    plan = transfer.make_plan(parts)
    box = fit.make_box(parts, wanted)
    rule = fit.rules(wanted)[0]
    work = kernels.workspace(plan, len(rule.omega))
    unknowns = np.tile(points * transfer.signs(parts), (RACE_REPEATS, 1))
    kernels.descend(plan, rule, box, unknowns[0].copy(), work, TOLERANCE, np.inf)  # to compile
    started = time.process_time()
    for x in unknowns:
        kernels.descend(plan, rule, box, x, work, TOLERANCE, np.inf)
    return {"start_ms": _ms_since(started) / len(unknowns), "scipy_start_ms": theirs}


def _ms_since(started: float) -> float:
    return 1e3 * (time.process_time() - started)
