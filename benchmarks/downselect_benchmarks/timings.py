"""Whether each feature takes about ten times the time and memory on ten times the input.

Each is run in a fresh process, in a folder with its own copy of the inputs. Times are CPU seconds,
with those of any child processes. Compiled code is at hand: `speed.py` times the compiling.
"""

import contextlib
import json
import math
import resource
import shutil
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any

import psutil

from downselect_benchmarks import process
from downselect_benchmarks.timing_features import FEATURES, Feature
from downselect_benchmarks.timing_inputs import WRITERS

if TYPE_CHECKING:
    import pandas as pd

    from downselect_benchmarks.suite import Bench

GROWTH = 10
QUICK = ["read JSON Lines"]
# Through the API, the call's seconds, and how far the peak memory rose above what was held before
# it. For the command, the seconds and the peak memory of the whole process.
FIGURES = "api_s", "api_mb", "command_s", "command_mb"


def run(bench: "Bench") -> "pd.DataFrame":
    """A row for each feature: each figure on the small input, on the large, and their ratio."""
    import pandas as pd

    names = QUICK if bench.quick else FEATURES
    with tempfile.TemporaryDirectory() as scratch:
        rows = [row(name, Path(scratch), bench.quick) for name in names]
    columns = [f"{figure}{suffix}" for figure in FIGURES for suffix in ("", "_10x", "_ratio")]
    return pd.DataFrame(rows, columns=["feature", "size", *columns]).round(3)


def row(name: str, scratch: Path, quick: bool = False) -> dict[str, Any]:
    """One feature's figures. `scratch` keeps the inputs and compiled code for later features."""
    size = FEATURES[name].size
    if size is None:
        return {"feature": name} | _measured(name, [0], scratch)[0]
    size //= GROWTH if quick else 1
    small, large = _measured(name, [size, GROWTH * size], scratch)
    figures = {"feature": name, "size": size} | small
    for figure in small:
        figures[f"{figure}_10x"] = large[figure]
        ratio = large[figure] / small[figure] if small[figure] else math.nan
        figures[f"{figure}_ratio"] = round(ratio, 1)
    return figures


def _measured(name: str, sizes: list[int], scratch: Path) -> list[dict[str, float]]:
    """The figures at each size. The API goes first, which leaves compiled code for the command."""
    feature, compiled = FEATURES[name], scratch / "compiled"
    figures: list[dict[str, float]] = [{} for _ in sizes]
    with tempfile.TemporaryDirectory() as work, contextlib.chdir(work):
        if feature.prepare:
            # The call on the small input is made twice. The first only imports and compiles.
            calls = [sizes[0], *sizes]
            for turn, size in enumerate(calls):
                lay_out(feature, size, scratch, Path(f"call-{turn}"))
            process.measure(["-m", __name__, name, *calls], compiled)
            figures = json.loads(Path("calls.json").read_text())[1:]
        if feature.command:
            for size, known in zip(sizes, figures, strict=True):
                lay_out(feature, size, scratch, folder := Path(f"command-{size}"))
                with contextlib.chdir(folder):
                    known |= _time_command(feature.words(size), compiled)
    return figures


def lay_out(feature: Feature, size: int, originals: Path, folder: Path) -> None:
    """Copy a feature's inputs into a new folder. Each is made once, and kept among `originals`."""
    folder.mkdir()
    for name in feature.files:
        original = originals / f"{size}-{name}"
        if not original.exists():
            WRITERS[name](original, size)
        (shutil.copytree if original.is_dir() else shutil.copy)(original, folder / name)


def _time_command(words: list[str], compiled: Path) -> dict[str, float]:
    started = _cpu_seconds()
    peak = process.measure(["-m", "downselect", *words], compiled)["peak_gb"]
    return {"command_s": _cpu_seconds() - started, "command_mb": round(1e3 * peak)}


def _time_call(feature: Feature, size: int) -> dict[str, float]:
    assert feature.prepare
    call = feature.prepare(size)
    held, started = psutil.Process().memory_info().rss, _cpu_seconds()
    call()
    seconds = _cpu_seconds() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * process._BYTES_IN_MAXRSS_UNIT
    return {"api_s": seconds, "api_mb": round(max(peak - held, 0) / 1e6)}


def _cpu_seconds() -> float:
    """Of this process, and of its children that have ended."""
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def _time_calls(name: str, *sizes: str) -> None:
    """The work of the measured process: one call in each folder that was laid out for it."""
    figures = []
    for turn, size in enumerate(sizes):
        with contextlib.chdir(f"call-{turn}"):
            figures.append(_time_call(FEATURES[name], int(size)))
    Path("calls.json").write_text(json.dumps(figures))


if __name__ == "__main__":
    _time_calls(*sys.argv[1:])
