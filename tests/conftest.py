import os
import subprocess
import sys
import tempfile
from pathlib import Path

import networkx as nx
import numpy as np
import pytest

# Compiled code and enumerated pools are shared between the tests' processes, not with the user's.
CACHE = Path(os.environ.get("DOWNSELECT_TEST_CACHE") or tempfile.mkdtemp(prefix="downselect-"))
os.environ["DOWNSELECT_TEST_CACHE"] = os.environ["DOWNSELECT_CACHE"] = str(CACHE)
os.environ["JAX_COMPILATION_CACHE_DIR"] = str(CACHE / "jax")
os.environ["XDG_STATE_HOME"] = str(CACHE / "state")
os.environ["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0.1"
os.environ["JAX_NUMPY_RANK_PROMOTION"] = "raise"
os.environ.setdefault("OMP_NUM_THREADS", "1")


def _graphs(count=120, seed=0, kind=nx.Graph):
    random = np.random.default_rng(seed)
    made = []
    for index in range(count):
        size = int(random.integers(5, 9))
        graph = kind(id=f"g{index}")
        graph.add_nodes_from(
            (node, {"label": str(random.choice([*"abc"]))}) for node in range(size)
        )
        graph.add_edges_from((int(random.integers(node)), node) for node in range(1, size))
        made.append(graph)
    return made


@pytest.fixture
def graphs():
    """Make random labelled trees, with the ids g0, g1, ..."""
    return _graphs


@pytest.fixture
def value():
    """Something that a model can learn of those trees, with hardly any ties."""

    def value(graph):
        label = graph.nodes(data="label")
        pairs = sum({label[a], label[b]} == {"a", "b"} for a, b in graph.edges())
        jitter = int(graph.graph["id"].lstrip("g")) * 7919 % 1009 / 1e5
        return pairs + 0.3 * sum(name == "c" for _, name in label) - 0.11 * len(graph) + jitter

    return value


@pytest.fixture
def pool_file(tmp_path, graphs, value):
    """A pool file of 120 trees that carry their value as J, and their size."""
    import downselect as ds

    made = graphs()
    pool = ds.Pool(made).with_values(J=[value(g) for g in made], size=[len(g) for g in made])
    pool.write(tmp_path / "pool.jsonl.gz")
    return tmp_path / "pool.jsonl.gz"


SAVED = {
    "clean": lambda text: text,
    "european": lambda text: text.replace(",", ";").replace(".", ","),
    "tabs": lambda text: text.replace(",", "\t"),
    "bom and crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "title and blanks": lambda text: "My results, May\n\n" + text.replace("\n", "\n,,\n"),
    "spaces": lambda text: text.replace(",", " , "),
    "capitals": lambda t: (
        t.replace("id,", "ID,").replace("graph,", "Graph,").replace(",J\n", ",j\n")
    ),
}


@pytest.fixture(params=SAVED)
def saved(request):
    """Turns a clean table's text into one of the forms in which people save it."""
    return SAVED[request.param]


@pytest.fixture
def cli(tmp_path):
    """Run the real command in the test's folder. It must exit with `status`, and no traceback."""

    def cli(*words, status=0):
        command = [sys.executable, "-m", "downselect", *map(str, words)]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
        assert done.returncode == status and "Traceback" not in done.stderr, done.stderr
        return done

    return cli
