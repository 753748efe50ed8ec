"""An evaluator that runs an outside program in a job folder."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from downselect.base.errors import InputError
from downselect.evaluation import Outcome, Symptom
from downselect.execution import jobs
from downselect.execution.program_output import last_lines, printed_result, written_result
from downselect.study.judging import OutcomeError, exit_failure, failure

if TYPE_CHECKING:
    import networkx as nx

TRY_AGAIN = 75  # EX_TEMPFAIL of sysexits.h
_JOB_FILES = (jobs.GRAPH, jobs.LABEL, jobs.RESULT, jobs.OUTPUT, jobs.ERRORS)
_SHELL_OPERATORS = {"|", ">", "<", ">>", "&&", ";"}


class Command(jobs.JobEvaluator):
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
        if operators := _SHELL_OPERATORS & set(words):
            raise InputError(f"No shell runs the command, so put its {min(operators)} in a script.")
        program, *arguments = words
        on_path = os.sep not in program and shutil.which(program)
        self.words = [program if on_path else _located(program), *map(_located, arguments)]
        if not shutil.which(self.words[0]):
            raise InputError(f"The command's program {program!r} is not found, or not executable.")
        self.folder = None if folder is None else Path(folder).absolute()

    @property
    def files(self) -> list[Path]:
        """The program, and the files that its arguments name."""
        named = [shutil.which(self.words[0]) or "", *self.words[1:]]
        return [Path(word) for word in named if os.path.isabs(word) and os.path.isfile(word)]

    def __call__(
        self, graph: "nx.Graph", required: Sequence[str] = (), label: jobs.Label | None = None
    ) -> Any:
        """The program's number or mapping. It raises if the program gave neither."""
        if self.folder is not None:
            return self._run(graph, self.folder, required, label)
        with tempfile.TemporaryDirectory() as folder:
            return self._run(graph, Path(folder), required, label)

    def _run(
        self, graph: "nx.Graph", root: Path, required: Sequence[str], label: jobs.Label | None
    ) -> Any:
        try:
            job = jobs.make_job(graph, root, label)
            status = self._start(job)
        except OSError as error:  # the program has not even started, so the design is not to blame
            reason = f"cannot start a job in {root}: {error}"
            raise OutcomeError(failure(Symptom.RETRY, reason)) from error
        if status:
            outcome = exit_failure(status, last_lines(job / jobs.ERRORS)[-1][:300])
            if status == TRY_AGAIN:
                outcome = outcome._replace(symptom=Symptom.RETRY)
            raise OutcomeError(outcome)
        if (job / jobs.RESULT).exists():
            result = written_result(job / jobs.RESULT)
        else:
            result = printed_result(job / jobs.OUTPUT, required)
        if isinstance(result, Outcome):
            raise OutcomeError(result)
        return result

    def _start(self, job: Path) -> int:
        graph_file = str(job / jobs.GRAPH)
        words = [word.replace("{graph}", graph_file) for word in self.words]
        if words == self.words:
            words.append(graph_file)
        with (job / jobs.OUTPUT).open("wb") as output, (job / jobs.ERRORS).open("wb") as errors:
            return subprocess.call(
                words, cwd=job, stdin=subprocess.DEVNULL, stdout=output, stderr=errors
            )


def _located(word: str) -> str:
    """The full path of a file that a word names from here, since the program starts elsewhere.

    A job's own files mean those in its folder, even if a trial by hand has left their like here.
    """
    if os.path.isfile(word) and os.path.normpath(word) not in _JOB_FILES:
        return os.path.abspath(word)
    return word
