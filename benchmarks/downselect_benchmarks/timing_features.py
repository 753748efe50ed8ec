"""The features that the part `features` times, each as a call and as a command."""

import shlex
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import downselect as ds
from downselect.execution.by_hand.handouts import write_handout
from downselect.execution.by_hand.told import tell_files
from downselect_benchmarks import timing_inputs as inputs
from downselect_benchmarks.timing_inputs import BATCH, GOAL, QUICK_STRATEGY

_CODE = inputs.__name__


class Feature(NamedTuple):
    """Something to time.

    Attributes:
        size: The number of graphs in the small input, or None if there is no input to grow.
        prepare: Takes the size, does what is not timed, and returns the call that is.
        command: What follows `downselect`, with `{size}` and `{tenth}` of it to fill in.
    """

    size: int | None
    prepare: Callable[[int], Callable[[], Any]] | None
    command: str = ""

    def words(self, size: int) -> list[str]:
        return shlex.split(self.command.format(size=size, tenth=size // 10))

    @property
    def files(self) -> set[str]:
        """The inputs that the command names. The call uses the same."""
        return {word.split("=")[-1] for word in self.command.split()} & set(inputs.WRITERS)


def _result(folder: str = "study") -> "ds.Result":
    return ds.Study.open(folder).result(refresh=False)


def _reader(size: int, file: str) -> Feature:
    command = f"init {file} --maximize value --out new"
    return Feature(size, lambda _: partial(ds.Pool.read, file), command)


def _teller(size: int, study: str, results: str) -> Feature:
    def prepare(_: int) -> Callable[[], Any]:
        return partial(tell_files, ds.Study.open(study), [Path(results)], correct=False)

    return Feature(size, prepare, f"tell {study} {results}")


def _search(size: int, strategy: str, options: str = "", **changes: Any) -> Feature:
    """A replayed search of a tenth of the pool. Only the command keeps a folder and a report.

    `options` change the problem for the command as `changes` do for the call.
    """

    def prepare(size: int) -> Callable[[], Any]:
        problem = ds.Problem.replay(ds.Pool.read("pool.jsonl"), GOAL).but(**changes)
        return partial(ds.search, problem, budget=size // 10, strategy=strategy)

    command = f"run pool.jsonl --maximize value --budget {{tenth}} --strategy {strategy} --out new"
    return Feature(size, prepare, f"{command} {options}")


def _open_search(size: int) -> Callable[[], Any]:
    problem = inputs.chain_problem()
    return partial(ds.search, problem, budget=size, batch=20, strategy=QUICK_STRATEGY)


def _ask_for_jobs(size: int) -> Callable[[], Any]:
    study = ds.Study.open("study")
    return lambda: write_handout(study, study.hand_out(size // 10), Path("batch.csv"), Path("jobs"))


def _default_ask(study: str) -> Feature:
    command = f"ask {study} -n {BATCH}"
    return Feature(1000, lambda _: partial(ds.Study.open(study).ask, BATCH), command)


def _default_search(_: int) -> Callable[[], Any]:
    problem = ds.Problem.replay(ds.Pool.read("pool.jsonl"), GOAL)
    return partial(ds.search, problem, budget=100, batch=25, top_k=10)


def _check_contract() -> None:
    for check in ds.CONTRACT:
        check(inputs.quick_strategy())


def _comparison(size: int) -> Callable[[], Any]:
    problem = inputs.live_problem("pool.jsonl")
    return partial(ds.compare, problem, ["random"], budget=size // 10, seeds=2, path="new")


FEATURES = {
    "help": Feature(None, None, "--help"),
    "check a plug-in": Feature(None, lambda _: _check_contract),
    "list a catalogue": Feature(
        1000,
        lambda _: partial(ds.Catalogue.read("catalogue.toml").pool, cache=False),
        "enumerate catalogue.toml --no-cache",
    ),
    "list choices": Feature(
        1000, lambda n: inputs.chains(n).pool, f"inspect {_CODE}:chain_problem -o designs={{size}}"
    ),
    "find copies": Feature(1000, lambda _: ds.Pool.read("pool.jsonl").unique, "inspect pool.jsonl"),
    "search with costs": _search(500, QUICK_STRATEGY, "--cost hours", cost="hours"),
    "search with a cheap level": _search(
        200,
        QUICK_STRATEGY,
        "--cheaper rough:0.2",
        cheaper={"rough": ds.Fidelity(lambda graph: graph.graph["rough"], 0.2)},
    ),
    "search with repeats": _search(200, QUICK_STRATEGY, "--noisy", noisy=True),
    "search with a program": _search(
        200, "random", "--command \"sh -c 'echo 1'\"", evaluate=ds.Command("sh -c 'echo 1'")
    ),
    "open space, by budget": Feature(
        30,
        _open_search,
        f"run {_CODE}:chain_problem --budget {{size}} --batch 20 --strategy {QUICK_STRATEGY} "
        "--out new",
    ),
    "compare": Feature(
        200,
        _comparison,
        f"compare {_CODE}:live_problem -o file=pool.jsonl --strategies random --budget {{tenth}} "
        "--seeds 2 --out new",
    ),
    "ask": Feature(
        2000, lambda n: partial(ds.Study.open("study").ask, n // 10), "ask study -n {tenth}"
    ),
    "ask for jobs": Feature(1000, _ask_for_jobs, "ask study -n {tenth} --jobs jobs"),
    "tell a CSV file": _teller(2000, "study", "results.csv"),
    "tell a workbook": _teller(2000, "study", "results.xlsx"),
    "tell jobs": _teller(1000, "job-study", "job-study/jobs"),
    "reopen": Feature(2000, lambda _: _result, "ask study --pending"),
    "status": Feature(2000, lambda _: _result().facts, "status study"),
    "revise": Feature(
        2000,
        lambda _: partial(ds.Study.open("study").revise, goal={"rough": "min"}),
        "revise study --minimize rough",
    ),
    "audit, the quote": Feature(
        2000, lambda _: partial(ds.audit, ds.Study.open("study")), "audit study"
    ),
    "explain": Feature(2000, lambda _: _result().explain, "explain study"),
    "families": Feature(2000, lambda _: _result().families, "families study"),
    "export": Feature(2000, lambda _: partial(_result().export, "top"), "export study"),
    "report": Feature(2000, lambda _: _result().save, "report study"),
    "recall": Feature(
        2000, lambda _: ds.Study.open("guided-study").refresh, "ask guided-study -n 1"
    ),
    "predict": Feature(
        1000,
        lambda _: partial(_result("guided-study").predict, ds.Pool.read("pool.jsonl")),
        "predict guided-study pool.jsonl",
    ),
    "default: ask, at random": _default_ask("new-study"),
    "default: ask, with a fit": _default_ask("begun-study"),
    "default: search, budget 100": Feature(
        1000,
        _default_search,
        "run pool.jsonl --maximize value --budget 100 --batch 25 --top-k 10 --out new",
    ),
    "read JSON Lines": _reader(1000, "pool.jsonl"),
    "read indented JSON": _reader(200, "pool.json"),
    "read GraphML": _reader(200, "graphml"),
    "read CSV tables": _reader(200, "tables"),
    "read a workbook": _reader(20, "tables.xlsx"),
    "read SMILES": _reader(200, "molecules.smi"),
    "read netlists": _reader(200, "netlists"),
    "read TUDataset": _reader(1000, "tudataset"),
    "read MATLAB": _reader(200, "pool.mat"),
}
