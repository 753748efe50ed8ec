"""Job folders, and an evaluator that runs an outside program in one."""

import itertools
import json
import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downselect.base.arrays import text_hash
from downselect.base.errors import Failed, InputError, Retry
from downselect.base.files import safe_name

if TYPE_CHECKING:
    import networkx as nx

GRAPH, RESULT = "graph.json", "result.json"
TRY_AGAIN = 75  # EX_TEMPFAIL of sysexits.h


class CommandError(Exception):
    """The program did not give a result."""


class Command:
    """Evaluates a graph by running a program in a new folder, where its logs are kept.

    `command` is split like a shell line, but no shell runs it. `{graph}` stands for the graph's
    file, whose path is otherwise the last argument. The program writes a number or a JSON object
    to result.json, or prints it last. Exit status 75 asks for another try. The job folders go in
    `folder`: by default the study's, else a temporary one.
    """

    def __init__(
        self, command: str | Sequence[str], folder: str | PathLike[str] | None = None
    ) -> None:
        try:
            words = shlex.split(command) if isinstance(command, str) else list(map(str, command))
        except ValueError as error:
            raise InputError(f"Cannot read the command {command!r}: {error}.") from error
        if not words:
            raise InputError("The command is empty.")
        if operators := {"|", ">", "<", ">>", "&&", ";"} & set(words):
            raise InputError(f"No shell runs the command, so put its {min(operators)} in a script.")
        # The program starts in the job's folder, so files named from here need their full paths.
        self.words = [str(Path(w).absolute()) if w and os.path.isfile(w) else w for w in words]
        if not shutil.which(self.words[0]):
            raise InputError(f"The command's program {words[0]!r} is not found, or not executable.")
        self.folder = None if folder is None else Path(folder).absolute()

    def __call__(self, graph: "nx.Graph") -> Any:
        if self.folder is not None:
            return self._run(graph, self.folder)
        with tempfile.TemporaryDirectory() as folder:
            return self._run(graph, Path(folder))

    def _run(self, graph: "nx.Graph", root: Path) -> Any:
        try:
            job = make_job(graph, root)
        except OSError as error:
            raise Retry(f"cannot make a job folder in {root}: {error}") from error
        words = [word.replace("{graph}", str(job / GRAPH)) for word in self.words]
        words += [str(job / GRAPH)] * (words == self.words)
        with (job / "stdout.log").open("wb") as out, (job / "stderr.log").open("wb") as errors:
            pipes: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": errors}
            status = subprocess.run(words, cwd=job, check=False, **pipes).returncode
        if status:
            reason = f"exit status {status}: {_tail(job / 'stderr.log')[-1][:300]}".rstrip(": ")
            raise Retry(reason) if status == TRY_AGAIN else CommandError(reason)
        if (job / RESULT).exists():
            return read_result(job)
        lines = _tail(job / "stdout.log")
        opening = max((i for i, line in enumerate(lines) if line.startswith("{")), default=-1)
        return _result("\n".join(lines[opening:]) if lines[-1] == "}" else lines[-1], "the output")


def make_job(graph: "nx.Graph", root: Path) -> Path:
    """A new folder that holds the graph."""
    from downselect.formats.jsonl import line

    id = graph.graph["id"]
    stem = f"job-{safe_name(id)}-{text_hash(id) % 2**24:06x}"
    root.mkdir(parents=True, exist_ok=True)
    for attempt in itertools.count(1):
        try:
            (job := root / f"{stem}-{attempt}").mkdir()
            break
        except FileExistsError:
            continue
    (job / GRAPH).write_text(line(graph), encoding="utf-8")
    return job


def read_result(job: Path) -> Any:
    return _result((job / RESULT).read_text(encoding="utf-8-sig", errors="replace"), RESULT)


def read_jobs(root: Path) -> list[tuple[str, Any]]:
    """The id and result of each graph whose latest job folder under `root` has a result.json."""
    latest: dict[str, list[Any]] = {}
    for path in sorted(root.rglob(GRAPH), key=lambda path: (path.stat().st_mtime, path)):
        try:
            id, job = json.loads(path.read_text(encoding="utf-8"))["id"], path.parent
            result = [read_result(job)] if (job / RESULT).exists() else []
        except (CommandError, OSError, ValueError, KeyError) as error:
            raise InputError(f"{path.parent}: {error}.") from error
        # A job that asked for another try is over once that try has been handed out.
        latest[id] = result or [r for r in latest.get(id, []) if not isinstance(r, Retry)]
    return [(id, result) for id, results in latest.items() for result in results]


def _result(text: str, source: str) -> Any:
    """A number, null or an object. {"failed": reason} and {"retry": reason} are those errors."""
    try:
        return float(text)
    except ValueError:
        pass
    try:
        result = json.loads(text)
    except ValueError:
        raise CommandError(f"{source} is no number or JSON: {text.strip()!r:.100}") from None
    for name, error in (("failed", Failed), ("retry", Retry)):
        if isinstance(result, dict) and result.get(name):
            return error(str(result[name]))
    return result


def _tail(log: Path) -> list[str]:
    """The last lines of a log that may be huge."""
    with log.open("rb") as file:
        file.seek(max(log.stat().st_size - 2**24, 0))
        return file.read().decode(errors="replace").strip().splitlines() or [""]
