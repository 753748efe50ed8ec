"""Listing catalogues: whether the counts are right, how fast beside nauty, and in how much memory.

nauty is no dependency of this package. Without Debian's `nauty`, its columns are left empty.
"""

import json
import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd

from downselect_benchmarks import process
from downselect_benchmarks.known_counts import KNOWN
from downselect_benchmarks.suite import Bench

# The commands with which nauty lists the same graphs. They write them as text, which is dropped.
NAUTY = {
    "connected 6": "nauty-geng -c 6",
    "connected 9": "nauty-geng -c 9",
    "multigraphs 9": "nauty-geng -c -D4 9 | nauty-multig -m2 -D4 -T",
}
NAUTY_REPEATS = 5  # of which the quickest counts
# From this many designs on, a catalogue gets a process of its own, so that its memory is known.
LARGE = 100_000
QUICK = "A", "connected 6"


def run(bench: Bench) -> pd.DataFrame:
    """A row for each catalogue of known size. Times are CPU seconds, and leave compiling out."""
    rows = []
    for name in QUICK if bench.quick else KNOWN:
        row = _in_own_process(name, bench.out) if KNOWN[name].designs >= LARGE else _listed(name)
        if name in NAUTY and shutil.which("nauty-geng"):
            seconds = min(_seconds_of(NAUTY[name]) for _ in range(NAUTY_REPEATS))
            row |= {"nauty_seconds": seconds, "times_nauty": row["seconds"] / seconds}
        rows.append({"catalogue": name, "known": KNOWN[name].designs} | row)
    return pd.DataFrame(rows)


def _listed(name: str) -> dict[str, float]:
    """The time runs from the parts to the finished pool, and so includes the estimate."""
    warm_up = KNOWN["A"].make()
    warm_up.pool(cache=False)
    warm_up.estimate(draws=10)
    started = time.process_time()
    catalogue = KNOWN[name].make()
    listed = len(catalogue.pool(cache=False))
    seconds = time.process_time() - started
    return {"listed": listed, "estimated": round(catalogue.estimate().designs), "seconds": seconds}


def _in_own_process(name: str, folder: Path) -> dict[str, float]:
    file = folder / "listing.json"
    peak = process.measure(["-m", __name__, name, file], folder / "compiled")["peak_gb"]
    return json.loads(file.read_text()) | {"peak_gb": peak}


def _seconds_of(command: str) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(
        command, shell=True, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


if __name__ == "__main__":
    Path(sys.argv[2]).write_text(json.dumps(_listed(sys.argv[1])))
