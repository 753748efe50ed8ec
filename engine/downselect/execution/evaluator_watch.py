"""An evaluator's digest, and the files that could change it while a run goes on."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Any

from downselect.base.arrays import text_hash
from downselect.base.fingerprint import reach
from downselect.base.scripts import file_fingerprint, is_script
from downselect.execution import shipping
from downselect.execution.command import Command

Stamp = tuple[int, int] | None
"""A file's time and size, which are cheap to look at before every evaluation."""


class EvaluatorWatch:
    """Two sorts of file are watched.

    *Scripts* are read anew by each evaluation: a command's files, and any script that a function
    names. *Modules* hold a function's code, and matter only where a new worker would import them.

    Attributes:
        description: The digest of the function or of the command's words, and of each script.
    """

    def __init__(
        self, evaluate: Any, outputs: Iterable[str] = (), imports_afresh: bool = False
    ) -> None:
        """`outputs` are files that the command names but writes, which do not count."""
        self._evaluate, self._outputs = evaluate, set(outputs)
        self._modules: dict[Path, str] = {}
        if isinstance(evaluate, Command):
            self._scripts = evaluate.files
            self._own = _without_folders(evaluate.words, self._scripts)
        else:
            reached = reach(evaluate)
            self._own, self._scripts = reached.digest, reached.scripts
            self._imported = reached.imported
            if imports_afresh:
                imported = set(reached.modules) - shipping.files_sent_whole()
                self._modules = {path: _digest(path) for path in imported}
        self._stamps: dict[Path, Stamp] = {}
        self.look_again()

    @property
    def digest(self) -> str:
        return _digest_of(self.description)

    def changed_files(self) -> list[Path]:
        return [path for path, stamp in self._stamps.items() if _stamp(path) != stamp]

    def changed_data_files(self) -> dict[Path, bool]:
        """The changed files that are neither scripts nor programs, with whether each has grown."""
        return {
            path: _size(_stamp(path)) > _size(self._stamps[path])
            for path in self.changed_files()
            if not is_script(str(path)) and not os.access(path, os.X_OK)
        }

    def look_again(self) -> bool:
        """Bring the digest up to date, and say whether the code of a module has changed."""
        scripts = [path for path in self._scripts if str(path) not in self._outputs]
        self._stamps = {path: _stamp(path) for path in (*scripts, *self._modules)}
        self.description = {"": self._own} | {str(path): _digest(path) for path in scripts}
        before, self._modules = self._modules, {path: _digest(path) for path in self._modules}
        return before != self._modules

    def ignore(self, outputs: Collection[Path]) -> list[str]:
        """Stop watching files that the evaluator writes, and return all such files."""
        self._outputs.update(map(str, outputs))
        # Only these go. A script that has changed meanwhile must still be noticed.
        for path in outputs:
            del self._stamps[path], self.description[str(path)]
        return sorted(self._outputs)

    def digest_after_run(self) -> str | None:
        """The digest of a function as its own calls have left it, unless a file was edited."""
        if isinstance(self._evaluate, Command):
            return None
        reached = reach(self._evaluate)
        if reached.imported != self._imported:
            return None
        return _digest_of(self.description | {"": reached.digest})


def _without_folders(words: list[str], files: list[Path]) -> str:
    """A command with only the names of its files, so that moving them changes no digest."""
    for file in files:
        words = [word.replace(str(file), file.name) for word in words]
    return repr(words)


def _digest_of(description: dict[str, str]) -> str:
    return f"{text_hash(repr(list(description.values()))):016x}"


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _size(stamp: Stamp) -> int:
    return stamp[1] if stamp else 0


def _digest(path: Path) -> str:
    try:
        return file_fingerprint(path)
    except OSError:  # the evaluations will fail, and say why
        return ""
