"""The wall time and peak memory of a fresh Python process, from its start to its exit."""

import json
import os
import platform
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import downselect as ds

# On Linux, a process's peak memory starts at that of its parent. So the measured process is
# started by this small one, and not by the benchmark, which may hold a large pool.
_LAUNCHER = """
import json, resource, subprocess, sys, time
started = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
seconds = time.perf_counter() - started
print(json.dumps([seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss]))
"""
_BYTES_IN_MAXRSS_UNIT = 1 if sys.platform == "darwin" else 1024


def measure(arguments: Sequence[Any], compiled: Path) -> dict[str, float]:
    """Run Python with these arguments, and with all compiled code kept in the folder `compiled`."""
    command = [sys.executable, *map(str, arguments)]
    environment = os.environ | {
        "JAX_COMPILATION_CACHE_DIR": str(compiled / "jax"),
        "NUMBA_CACHE_DIR": str(compiled / "numba"),
    }
    try:
        said = subprocess.check_output([sys.executable, "-c", _LAUNCHER, *command], env=environment)
    except subprocess.CalledProcessError as error:
        raise ds.DownselectError(f"This failed: {' '.join(command)}") from error
    seconds, peak = json.loads(said)
    return {"seconds": seconds, "peak_gb": peak * _BYTES_IN_MAXRSS_UNIT / 1e9}


def command_seconds(words: Sequence[Any], compiled: Path) -> float:
    """The wall time of a `downselect` command."""
    return measure(["-m", "downselect", *words], compiled)["seconds"]


def machine() -> list[Any]:
    """The computer and the number of its cores in use, for the key of a kept timing."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return [platform.node(), platform.machine(), cores]
