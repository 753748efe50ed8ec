"""What the part `features` works on: files and studies of any size, a space, and a quick model.

Timed processes import this module, so each writer imports its own libraries.
"""

import functools
import json
import math
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import networkx as nx
import numpy as np

import downselect as ds
from downselect_benchmarks import synthetic

GOAL = {"value": "max"}
QUICK_STRATEGY = f"{__name__}:quick_strategy"
# A study of n graphs has n / 5 results, n / 10 graphs out, and a top of n / 50.
GRAPHS_PER_RESULT, GRAPHS_PER_PENDING, GRAPHS_PER_TOP = 5, 10, 50
BATCH = 20  # of the default strategy, whose pool grows while its results stay few
# With ten options in each place, one more place makes a space ten times as large.
OPTIONS = "abcdefghij"


class Linear:
    """Least squares on the counts of the nodes' labels. It takes no time, so the rest shows."""

    def score(
        self, key: int, state: "ds.State", pool: ds.Pool, history: "ds.History", rows: np.ndarray
    ) -> "ds.Scores":
        counts = pool.derive(_label_counts)
        weights = np.linalg.lstsq(counts[history.rows], history.target)[0]
        return ds.Scores(counts[rows] @ weights, spread=np.ones(len(rows)))


def _label_counts(pool: ds.Pool) -> np.ndarray:
    owners = np.repeat(np.arange(len(pool)), pool.layout.node_counts)
    cells = owners * len(OPTIONS) + pool.layout.nodes["label"].data
    return np.bincount(cells, minlength=len(pool) * len(OPTIONS)).reshape(len(pool), -1)


def quick_strategy() -> "ds.Strategy":
    """All of the default strategy but its models."""
    return ds.Likeliest(Linear(), name=QUICK_STRATEGY)


def value(graph: nx.Graph) -> float:
    """An evaluator that takes no time, and can be learned from the labels."""
    return sum(OPTIONS.index(label) * math.sqrt(n + 1) for n, label in graph.nodes(data="label"))


def chain(choice: dict[int, str]) -> nx.DiGraph:
    graph = nx.path_graph(choice, nx.DiGraph)
    nx.set_node_attributes(graph, choice, "label")
    return graph


def chains(designs: int) -> "ds.Choices":
    """A space of so many designs, which must be a power of ten."""
    return ds.Choices({slot: list(OPTIONS) for slot in range(round(math.log10(designs)))}, chain)


def chain_problem(designs: int = 10**12) -> "ds.Problem":
    return ds.Problem(chains(designs), value, GOAL)


def live_problem(file: str) -> "ds.Problem":
    return ds.Problem(ds.Pool.read(file), value, GOAL)


@functools.cache
def pool(count: int) -> ds.Pool:
    """Graphs with a `value`, a `rough` one, and the `hours` that they cost."""
    made, random = synthetic.pool(synthetic.circuit_sized(count)), np.random.default_rng(2)
    rough = made.values("value") + random.normal(0, 0.1, count)
    return made.with_values(rough=rough, hours=random.uniform(0.5, 1.5, count))


def _study(path: Path, count: int, strategy: str = "random") -> "ds.Study":
    """Its first graphs have results, and the next are out."""
    graphs, known = pool(count), count // GRAPHS_PER_RESULT
    problem = ds.Problem(graphs, None, GOAL)
    study = ds.Study(problem, top_k=count // GRAPHS_PER_TOP, strategy=strategy, path=path)
    results = zip(graphs.ids[:known], graphs.values("value"), graphs.values("rough"), strict=False)
    study.tell_all((id, {"value": value, "rough": rough}) for id, value, rough in results)
    study.enqueue(_pending(count)["id"])
    study.hand_out(count // GRAPHS_PER_PENDING)
    return study


def _pending(count: int) -> Any:
    """The table of the graphs that are out, filled in."""
    import pandas as pd

    table = pd.DataFrame({"id": pool(count).ids, "value": pool(count).values("value")})
    return table[count // GRAPHS_PER_RESULT :].head(count // GRAPHS_PER_PENDING)


def _study_with_jobs(path: Path, count: int) -> None:
    """Each graph that is out has a finished job in `jobs`."""
    from downselect.execution.by_hand.handouts import write_handout

    study = _study(path, count)
    write_handout(study, study.trials(ds.Status.PENDING), path / "batch.csv", path / "jobs")
    for job in (path / "jobs").glob("*/"):
        (job / "result.json").write_text("1.5")


def _default_study(path: Path, count: int, rounds: int) -> None:
    """A study of the default strategy, after so many batches have been asked for and told."""
    study = ds.Study(ds.Problem(pool(count), None, GOAL), top_k=10, path=path)
    for _ in range(rounds):
        study.tell_all((graph.graph["id"], value(graph)) for graph in study.ask(BATCH))


def _catalogue(path: Path, count: int) -> None:
    """Chains of parts between a source and a sink. `count` must be a power of ten."""
    length = round(math.log10(count))
    lines = [f"nodes = {length + 2}", "[parts]", "source.outputs = 1", "sink.inputs = 1"]
    lines += [f"{name} = {{ count = [0, {length}], inputs = 1, outputs = 1 }}" for name in OPTIONS]
    path.write_text("\n".join(lines))


def _graphs(count: int) -> Iterator[nx.Graph]:
    return map(nx.Graph, pool(count))  # without parallel edges, which some formats cannot hold


def _indented_json(path: Path, count: int) -> None:
    graphs = [nx.node_link_data(graph, edges="links") for graph in _graphs(count)]
    path.write_text(json.dumps(graphs, indent=1))


def _graphml(path: Path, count: int) -> None:
    path.mkdir()
    for number, graph in enumerate(_graphs(count)):
        nx.write_graphml(graph, path / f"{number}.graphml")


def _tables(path: Path, count: int) -> None:
    """A workbook, or a folder of CSV files."""
    import pandas as pd

    nodes, edges = [], []
    for id, graph in enumerate(_graphs(count)):
        nodes += [(id, *node) for node in graph.nodes(data="label")]
        edges += [(id, *edge) for edge in graph.edges]
    tables = {
        "nodes": pd.DataFrame(nodes, columns=["graph", "node", "label"]),
        "edges": pd.DataFrame(edges, columns=["graph", "source", "target"]),
    }
    if path.suffix == ".xlsx":
        with pd.ExcelWriter(path) as workbook:
            for name, table in tables.items():
                table.to_excel(workbook, sheet_name=name, index=False)
    else:
        path.mkdir()
        for name, table in tables.items():
            table.to_csv(path / f"{name}.csv", index=False)


def _smiles(path: Path, count: int) -> None:
    """Chains of five random fragments, some 20 atoms in all."""
    fragments = ["c1ccc(cc1)", "C(=O)N", "[C@H](C)", "C1CCN(CC1)", "CO", "c1cnc(s1)", "C(F)(F)"]
    molecules = np.random.default_rng(0).choice(fragments, (count, 5))
    path.write_text("".join(f"C{''.join(each)}C m{n}\n" for n, each in enumerate(molecules)))


def _netlists(path: Path, count: int) -> None:
    path.mkdir()
    for number, graph in enumerate(_graphs(count)):
        resistors = [f"R{index} {a} {b} 1k" for index, (a, b) in enumerate(graph.edges)]
        (path / f"{number}.cir").write_text("\n".join(["A title", *resistors, ".end"]))


def _tudataset(path: Path, count: int) -> None:
    layout = pool(count).layout
    edges = np.column_stack(layout.ends()) + 1
    columns = {
        "A": np.vstack([edges, edges[:, ::-1]]),
        "graph_indicator": np.repeat(np.arange(count) + 1, layout.node_counts),
        "node_labels": layout.nodes["label"].data,
    }
    path.mkdir()
    for name, values in columns.items():
        np.savetxt(path / f"pool_{name}.txt", values, "%d", delimiter=", ")


def _matlab(path: Path, count: int) -> None:
    from scipy.io import savemat

    structs = np.empty(count, [("A", object), ("Ln", object)])
    for row, graph in enumerate(_graphs(count)):
        labels = [label for _, label in graph.nodes(data="label")]
        structs[row] = nx.to_numpy_array(graph), np.array(labels, object)
    savemat(path, {"Graphs": structs})


# Each writes the file or folder of that name, for a number of graphs.
WRITERS: dict[str, Callable[[Path, int], Any]] = {
    "study": _study,
    "guided-study": functools.partial(_study, strategy=QUICK_STRATEGY),
    "job-study": _study_with_jobs,
    "new-study": functools.partial(_default_study, rounds=0),
    "begun-study": functools.partial(_default_study, rounds=1),
    "results.csv": lambda path, count: _pending(count).to_csv(path, index=False),
    "results.xlsx": lambda path, count: _pending(count).to_excel(path, index=False),
    "catalogue.toml": _catalogue,
    "pool.jsonl": lambda path, count: pool(count).write(path),
    "pool.json": _indented_json,
    "graphml": _graphml,
    "tables": _tables,
    "tables.xlsx": _tables,
    "molecules.smi": _smiles,
    "netlists": _netlists,
    "tudataset": _tudataset,
    "pool.mat": _matlab,
}
