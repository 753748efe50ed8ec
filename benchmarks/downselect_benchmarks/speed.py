"""Wall time and peak memory, each measured in a fresh process from its start to its exit."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import downselect as ds
from downselect.base.files import replacing
from downselect.formats import sheets
from downselect_benchmarks import synthetic
from downselect_benchmarks.suite import Bench

_SEARCH = """import sys, downselect as ds
problem = ds.Problem.replay(ds.Pool.load(sys.argv[1]), "max")
ds.search(problem, budget=int(sys.argv[2]), batch=50)"""


def race(bench: Bench) -> pd.DataFrame:
    """`downselect run` on rc43k's file, with the budget at which that seed has 88 of the top 100.

    A cold run has no compiled code cached, neither JAX's nor Numba's; a warm one has.
    """
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        bench.problem("rc43k").pool.write(file := Path(scratch, "rc43k.jsonl"))
        for comparison in (bench.default("rc43k"), bench.compare("rc43k", ["boosted"], 5)):
            runs, strategy = comparison.by_seed.head(3), comparison.runs[0].strategy
            for seed, budget in zip(
                runs["seed"], runs["cost"].fillna(runs["evaluations"]), strict=True
            ):
                words = ["run", file, "--minimize", "J", "--batch", 50, "--seed", seed]
                words += ["--budget", int(budget), "--strategy", strategy]
                row, cache = {"strategy": strategy, "evaluations": budget}, Path(scratch, str(seed))
                for state in ("cold", "warm") if strategy == "default" else ("cold",):
                    out = Path(scratch, f"{strategy}{seed}{state}")
                    row[f"{state}_seconds"] = _command([*words, "--out", out], cache)["seconds"]
                rows.append(row)
    return pd.DataFrame(rows).groupby("strategy", sort=False).mean().reset_index()


def scale(bench: Bench) -> pd.DataFrame:
    """`ds.search` with batches of 50, as the pool, the budget and the graphs grow."""
    usual = synthetic.circuit_sized
    cases = {
        "300 graphs": (usual(300), 60),
        "10,000 graphs": (usual(10_000), 500),
        "10,000 graphs and one of 2,000 nodes": (np.append(usual(10_000), 2000), 500),
        "1,000 graphs of 5 to 2,000 nodes": (synthetic.mixed(1000), 200),
        "100,000 graphs": (usual(100_000), 500),
        "100,000 graphs, larger budget": (usual(100_000), 2000),
        "100,000 graphs, largest budget": (usual(100_000), 20_000),
        "1,000,000 graphs": (usual(1_000_000), 500),
    }
    rows = []
    for name, (sizes, budget) in list(cases.items())[: 1 if bench.quick else None]:
        kept = bench.out / "scale" / f"{name}.json"
        if not kept.exists():
            with tempfile.TemporaryDirectory() as scratch, replacing(kept) as written:
                synthetic.pool(sizes).save(file := Path(scratch, "pool.npz"))
                written.write_text(
                    json.dumps(_measured(["-c", _SEARCH, file, budget], Path(scratch)))
                )
        rows.append({"pool": name, "budget": budget, **json.loads(kept.read_text())})
    return pd.DataFrame(rows)


def features(bench: Bench) -> pd.DataFrame:
    """Seconds for each feature, on the command line and through the API of a running process."""
    rows = []
    for count in (300,) if bench.quick else (300, 30_000):
        with tempfile.TemporaryDirectory() as scratch:
            synthetic.pool(synthetic.circuit_sized(count)).write(
                file := Path(scratch, "pool.jsonl")
            )
            times = {"command_line": dict(_by_command(file)), "api": dict(_by_api(file))}
            rows.append(
                pd.DataFrame(times).rename_axis("feature").reset_index().assign(graphs=count)
            )
    return pd.concat(rows)


def _by_command(file: Path) -> Iterator[tuple[str, float]]:
    study, asked, cache = (file.with_name(name) for name in ("study", "asked.csv", "cache"))
    goal = ["--maximize", "value", "--top-k", 10]

    def timed(*words: Any) -> float:
        return _command(words, cache)["seconds"]

    yield "help", timed("--help")
    yield "inspect", timed("inspect", file)
    yield "init", timed("init", file, *goal, "--out", study)
    for name in ("ask, at random", "ask, first fit", "ask, again"):
        yield name, timed("ask", study, "-n", 20, "--out", asked)
        ids, pool = pd.read_csv(asked, dtype=str)["id"], ds.Study.open(study).pool
        sheets.write(
            asked, ["id", "value"], zip(ids, pool.values("value")[pool.rows(ids)], strict=True)
        )
        told = timed("tell", study, asked)
        asked.unlink()
    yield "tell", told
    for name in ("status", "audit", "export", "report"):
        yield name, timed(name, study)
    shutil.rmtree(study)
    yield (
        "run, budget 100",
        timed("run", file, *goal, "--budget", 100, "--batch", 25, "--out", study),
    )
    short = ["--budget", 100, "--batch", 25, "--seeds", 1, "--out", file.with_name("compared")]
    yield "compare", timed("compare", file, *goal, *short)


def _by_api(file: Path) -> Iterator[tuple[str, float]]:
    from downselect.graphs.describing import describe

    last = time.perf_counter()

    def lap(_: Any = None) -> float:
        nonlocal last
        before, last = last, time.perf_counter()
        return last - before

    yield "inspect", lap(describe(ds.Pool.read(file)))
    problem = ds.Problem.replay(ds.Pool.read(file), "max")
    yield "init", lap(study := ds.Study(problem, top_k=10, path=file.with_name("api")))
    for name in ("ask, at random", "ask, first fit", "ask, again"):
        yield name, lap(graphs := study.ask(20))
        told = lap(study.tell_all((graph.graph["id"], graph.graph) for graph in graphs))
    yield "tell", told
    yield "status", lap(study.result(refresh=False).facts())
    yield "audit", lap(ds.audit(study))
    yield "export", lap(study.result(refresh=False).export(file.with_name("top")))
    study.result().save()
    yield "report", lap()
    yield "run, budget 100", lap(ds.search(problem, top_k=10, budget=100, batch=25))
    yield (
        "compare",
        lap(ds.compare(problem, "default,random", budget=100, batch=25, seeds=1, top_k=10)),
    )


def _command(words: Sequence[Any], cache: Path) -> dict[str, float]:
    return _measured(["-m", "downselect", *words], cache)


def _measured(words: Sequence[Any], cache: Path) -> dict[str, float]:
    """Run Python with these arguments, and with all compiled code kept in `cache`."""
    folders = {"JAX_COMPILATION_CACHE_DIR": cache / "jax", "NUMBA_CACHE_DIR": cache / "numba"}
    started = time.perf_counter()
    command = [sys.executable, *map(str, words)]
    environment = os.environ | {name: str(folder) for name, folder in folders.items()}
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise ds.DownselectError(f"This failed: {' '.join(command)}")
    unit = 1 if sys.platform == "darwin" else 1024
    return {"seconds": time.perf_counter() - started, "peak_gb": usage.ru_maxrss * unit / 1e9}
