import os
import shutil
import subprocess
import sys
from pathlib import Path

import downselect
import downselect_problems
from downselect_problems.circuit.family import family_size

SCRIPT = """
import networkx as nx, numba, numpy as np
import downselect as ds, downselect_problems
from downselect.features import loops
from downselect_problems.circuit import kernels, pools
from downselect_problems.contact import elements

assert "install" in kernels.__file__ and "install" in loops.__file__
try:
    numba.njit(cache=True)(loops.diffuse.py_func)
except RuntimeError:
    pass
else:
    raise SystemExit("Numba found a folder for its cache, so this tests nothing")
pool, rows = ds.Pool(map(nx.path_graph, range(2, 22))), np.arange(0, 20, 2)
scores = ds.GaussianProcess().score(0, {}, pool, ds.History.of(rows, rows), np.array([1, 17]))
assert scores.mean[0] < scores.mean[1]
print(len(pools.whole_family(2)))
"""


def test_it_runs_where_no_cache_can_be_written(tmp_path):
    """File modes do not bind root, so a plain file stands in the way of each cache folder."""
    install, blocked = tmp_path / "install", tmp_path / "file"
    blocked.touch()
    for package in (downselect, downselect_problems):
        source, skipped = Path(package.__file__).parent, shutil.ignore_patterns("__pycache__")
        shutil.copytree(source, install / source.name, ignore=skipped)
    for source in list(install.rglob("__init__.py")):
        source.with_name("__pycache__").touch()
    environment = os.environ | {"PYTHONPATH": str(install)}
    for name in ("HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR", "DOWNSELECT_CACHE"):
        environment[name] = str(blocked / name)
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert int(done.stdout) == family_size(2)
