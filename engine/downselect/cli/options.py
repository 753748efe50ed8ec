"""The options that several commands share, and the problem that they describe."""

import functools
import json
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import downselect as ds
from downselect.base.errors import InputError
from downselect.base.files import safe_name

_PROBLEM, _SEARCH, _WORKERS = "Problem", "Search", "Evaluation"


def _option(panel: str, help: str, *names: str, **more: Any) -> Any:
    return Option(*names, help=help, rich_help_panel=panel, show_default=False, **more)


Source = Annotated[
    str,
    Argument(help="A built-in's name, file.py:name, a pool, or a catalogue.", metavar="SOURCE"),
]
Folder = Annotated[Path, Argument(help="The study's folder.", metavar="DIR")]
Out = Annotated[Path | None, Option(help="The folder to write to. By default runs/<name>.")]
Names = list[str] | None
Minimize = Annotated[Names, _option(_PROBLEM, "A metric to minimise. Repeat for a Pareto front.")]
Maximize = Annotated[Names, _option(_PROBLEM, "A metric to maximise.")]
Limit = Annotated[Names, _option(_PROBLEM, "A bound, such as 'mass<=3' or 'gain>=10'.")]
Known = Annotated[Names, _option(_PROBLEM, "A metric that the pool gives for free.")]
Feature = Annotated[Names, _option(_PROBLEM, "A graph-level attribute that the model may see.")]
Settings = Annotated[
    Names, _option(_PROBLEM, "name=value, for a problem or a file format.", "--option", "-o")
]
Cost = Annotated[
    str | None, _option(_PROBLEM, "What an evaluation costs (1), or the attribute that says so.")
]
Cheaper = Annotated[
    Names, _option(_PROBLEM, "A cheap level, as NAME:COST or NAME:COST:COMMAND. Repeatable.")
]
Noisy = Annotated[bool, _option(_PROBLEM, "Evaluating again gives another value.", "--noisy")]
Revise = Annotated[
    bool, _option(_PROBLEM, "Go on under a changed goal, limits or top k.", "--revise")
]
Tolerance = Annotated[
    Names, _option(_SEARCH, "A difference too small to matter: 0.01, or METRIC=0.01 for each goal.")
]
TimeLimit = Annotated[str | None, _option(_SEARCH, "End within this time, such as 11h30m.")]
Budget = Annotated[float | None, _option(_SEARCH, "What to spend in all; by default evaluations.")]
Batch = Annotated[int | None, _option(_SEARCH, "Graphs to choose at a time (10, then more).")]
TopK = Annotated[int | None, _option(_SEARCH, "How many of the best to find (100).")]
Seed = Annotated[int | None, _option(_SEARCH, "The same seed gives the same search (0).")]
Strategy = Annotated[str | None, _option(_SEARCH, "A strategy's name, or file.py:name.")]
Prior = Annotated[list[Path] | None, _option(_SEARCH, "The folder of an earlier, related study.")]
UntilRecall = Annotated[float | None, _option(_SEARCH, "Stop at this estimated recall.")]
Command = Annotated[str | None, _option(_WORKERS, "A program that evaluates a graph's file.")]
Workers = Annotated[int | None, _option(_WORKERS, "Evaluations to run at once.")]
Timeout = Annotated[float | None, _option(_WORKERS, "Seconds after which an evaluation fails.")]
Patience = Annotated[float | None, _option(_WORKERS, "Seconds to wait for a machine that is down.")]
Version = Annotated[
    str | None, _option(_PROBLEM, "A name for this state of the evaluator.", "--version")
]
OnChange = Annotated[
    str | None,
    _option(_PROBLEM, "If the evaluator has changed: redo, forget or accept the old results."),
]
Scheduler = Annotated[str | None, _option(_WORKERS, "A Dask scheduler's address or file.")]
RetryFailed = Annotated[
    bool, _option(_WORKERS, "First try the failed graphs again.", "--retry-failed")
]
KeepGoing = Annotated[
    bool, _option(_WORKERS, "Take unexplained failures for bad designs.", "--keep-going")
]


def settings_of(pairs: Names) -> dict[str, Any]:
    """Each value is JSON if it can be, else text."""
    settings = {}
    for pair in pairs or ():
        name, equals, text = pair.partition("=")
        if not equals:
            raise InputError(f"An option is written name=value, not {pair!r}.")
        try:
            value = json.loads(text.lower() if text in ("True", "False") else text)
        except ValueError:
            value = text
        settings[name.strip().replace("-", "_")] = value
    return settings


def is_code(source: str) -> bool:
    from downselect.strategies import plugins

    return source in plugins.registered("problems") or (":" in source and not Path(source).exists())


def problem_of(given: dict[str, Any], evaluated: bool = True) -> "ds.Problem":
    """The problem that a command's arguments describe.

    A pool file's values are replayed, unless there is a command or nothing is to be `evaluated`.
    """
    from downselect.strategies import plugins

    source, settings = given["source"], settings_of(given["option"])
    goal = goal_of(given)
    command = given.get("command")
    changes = {
        "goal": goal,
        "limits": limits_of(given["limit"]),
        "known": given["known"],
        "features": given["feature"],
        "version": given.get("version"),
        "evaluate": command and ds.Command(command),
        "cost": _number_or_text(given.get("cost")),
        "noisy": given.get("noisy"),
    }
    # What was left out is dropped. A cost of 0 stays, to be refused.
    changes = {name: value for name, value in changes.items() if value or isinstance(value, float)}
    if is_code(source):
        problem = plugins.load_problem(source, settings)
        if "known" in changes:
            changes["known"] = dict.fromkeys(given["known"]) | problem.known
        if command:  # these rest on what the problem's own evaluator returns
            changes |= {"draw": None, "export": None, "strategy": None}
        if given.get("cheaper"):
            changes["cheaper"] = _levels(given["cheaper"], command, problem)
        return problem.but(**changes) if changes else problem
    if source.endswith(".py") or not Path(source).exists():
        built_in = ", ".join(plugins.registered("problems"))
        raise InputError(
            f"{source!r} is no pool file, and none of: {built_in}. "
            "Name a problem of your own as file.py:name."
        )
    if not goal:
        raise InputError("The goal is missing: give --minimize METRIC or --maximize METRIC.")
    is_catalogue, replayed = source.lower().endswith(".toml"), evaluated and not command
    if replayed and is_catalogue:
        raise InputError("A catalogue holds no results. Give --command, to evaluate a design.")
    make: Any = ds.Problem.replay if replayed else ds.Problem
    name = Path(source).absolute().name.split(".")[0]
    is_space = is_catalogue and not settings
    graphs = ds.Catalogue.read(source) if is_space else ds.Pool.read(source, **settings)
    problem = make(graphs, name=name, **changes)
    if given.get("cheaper"):
        problem = problem.but(cheaper=_levels(given["cheaper"], command, problem))
    if problem.is_open:  # `ask` will need the catalogue again
        problem.reference = str(Path(source).absolute()), {}
    return problem


def goal_of(given: dict[str, Any]) -> dict[str, str]:
    if both := set(given["minimize"] or ()) & set(given["maximize"] or ()):
        raise InputError(f"{min(both)!r} cannot be both minimised and maximised.")
    minimised = dict.fromkeys(given["minimize"] or (), "min")
    return minimised | dict.fromkeys(given["maximize"] or (), "max")


def tolerance_of(texts: Names, problem: "ds.Problem") -> Any:
    """A number, or a mapping from goals to numbers."""
    if not texts:
        return None
    parts = (text.rpartition("=") for text in texts)
    by_goal = {goal.strip(): _number_or_text(number) for goal, _, number in parts}
    if "" not in by_goal:
        return by_goal
    if len(texts) == 1 and (len(problem.goal) == 1 or by_goal[""] == 0):
        return by_goal[""]
    example = " ".join(f"--tolerance {shlex.quote(f'{goal}=0.1')}" for goal in problem.goal)
    raise InputError(f"Give each goal a tolerance in its own units, as in {example}.")


def time_left(limit: str | None) -> float | None:
    from downselect.execution.clock import left_of_process

    return None if limit is None else left_of_process(limit)


def folder_of(out: Path | None, problem: "ds.Problem", suffix: str = "") -> Path:
    return out or Path("runs", safe_name(problem.name) + suffix)


def check_picture_name(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".pdf", ".svg"):
        raise InputError(f"{path} must end in .png, .pdf or .svg.")


@contextmanager
def dask_client(scheduler: str | None) -> Iterator[Any]:
    if scheduler is None:
        yield None
        return
    try:
        from distributed import Client
    except ModuleNotFoundError as error:
        raise InputError(
            "--scheduler needs Dask: install downselect with the dask extra."
        ) from error
    where = {"scheduler_file" if Path(scheduler).is_file() else "address": scheduler}
    with Client(**where, set_as_default=False) as client:
        yield client


def _number_or_text(text: str | None) -> float | str | None:
    """The number that a text is, or else the text."""
    try:
        return None if text is None else float(text)
    except ValueError:
        return text


def _levels(texts: list[str], command: str | None, problem: "ds.Problem") -> dict[str, Any]:
    """A level with no command of its own runs the main one, or replays the column of its name."""
    from downselect.problem import replay

    levels = {}
    for text in texts:
        name, cost, own = [*text.split(":", 2), "", ""][:3]
        if not cost:
            raise InputError(
                f"A cheap level is written coarse:0.1 or coarse:0.1:COMMAND, not {text!r}."
            )
        evaluate: Any = None
        if own or command:
            evaluate = ds.Command(own or command or "")
        elif problem.evaluate is replay:
            problem.pool.values(name)  # which names the columns that there are
            evaluate = functools.partial(_column, name)
        levels[name] = ds.Fidelity(evaluate, _number_or_text(cost) or 0)
    return levels


def _column(name: str, graph: Any) -> Any:
    return graph.graph.get(name)


def limits_of(texts: Names) -> dict[str, list[float | None]]:
    limits: dict[str, list[float | None]] = {}
    for text in texts or ():
        name, relation, number = text.partition("<=" if "<=" in text else ">=")
        end = 1 if relation == "<=" else 0  # of [low, high]
        try:
            limits.setdefault(name.strip(), [None, None])[end] = float(number)
        except ValueError:
            raise InputError(f"A limit is written 'mass<=3' or 'gain>=10', not {text!r}.") from None
    return limits
