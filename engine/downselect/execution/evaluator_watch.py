"""An evaluator's digest, and the files that could change it while a run goes on."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from downselect.base.fingerprint import fingerprint, reach
from downselect.base.scripts import file_fingerprint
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
        digest: All of that in one.
    """

    def __init__(self, evaluate: Any, outputs: Iterable[str], imports_afresh: bool) -> None:
        self._evaluate, self._outputs = evaluate, set(outputs)
        self._modules: dict[Path, str] = {}
        if isinstance(evaluate, Command):
            self._own, self._scripts = repr(evaluate.words), evaluate.files
        else:
            reached = reach(evaluate)
            self._own, self._scripts = reached.digest, reached.scripts
            self._imported = reached.imported
            if imports_afresh:
                imported = set(reached.modules) - shipping.files_sent_whole()
                self._modules = {path: _digest(path) for path in imported}
        self._stamps: dict[Path, Stamp] = {}
        self.look_again()

    def changed_files(self) -> list[Path]:
        return [path for path, stamp in self._stamps.items() if _stamp(path) != stamp]

    def look_again(self) -> bool:
        """Bring the digest up to date, and say whether the code of a module has changed."""
        scripts = [path for path in self._scripts if str(path) not in self._outputs]
        self._stamps = {path: _stamp(path) for path in (*scripts, *self._modules)}
        self.description = {"": self._own} | {str(path): _digest(path) for path in scripts}
        self.digest = fingerprint(list(self.description.values()))
        before, self._modules = self._modules, {path: _digest(path) for path in self._modules}
        return before != self._modules

    def ignore(self, outputs: Iterable[Path]) -> list[str]:
        """Stop watching files that the evaluator writes, and return all such files."""
        self._outputs.update(map(str, outputs))
        self.look_again()
        return sorted(self._outputs)

    def digest_after_run(self) -> str | None:
        """The digest of a function as its own calls have left it, unless a file was edited."""
        if isinstance(self._evaluate, Command):
            return None
        reached = reach(self._evaluate)
        if reached.imported != self._imported:
            return None
        return fingerprint(list((self.description | {"": reached.digest}).values()))


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size


def _digest(path: Path) -> str:
    try:
        return file_fingerprint(path)
    except OSError:  # the evaluations will fail, and say why
        return ""
