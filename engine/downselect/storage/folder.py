"""A study's folder: its store, pool, priors and locks. Without a path, all stays in memory."""

import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from downselect.base import plain
from downselect.base.errors import InputError, StorageError
from downselect.graphs.pool import Pool
from downselect.history import Prior
from downselect.storage.store import Store

STORE = "study.sqlite"
_OUTPUTS = ("evaluations.csv", "top.csv", "report.html")


class Folder:
    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._locks = {"choose": threading.Lock(), "run": threading.Lock()}
        self._pools: dict[str, Pool] = {}
        if path and not (path / STORE).exists():
            for name in (*_OUTPUTS, "pool/0.npz"):
                if (path / name).exists():
                    raise InputError(f"{path} holds {name} but no study. Choose another folder.")
            try:
                path.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise StorageError(f"Cannot make the folder {path}: {error.strerror}.") from error
        self.store = Store(path and path / STORE)

    @contextmanager
    def lock(self, name: str, wait: float = -1) -> Iterator[bool]:
        """Hold a lock against other threads and processes; yield whether it was had.

        It waits `wait` seconds, or for ever. The operating system frees the lock when its process
        dies, so it is never stale.
        """
        with ExitStack() as stack:
            held = self._locks[name].acquire(timeout=wait)
            if held:
                stack.callback(self._locks[name].release)
            if held and self.path:
                try:
                    stack.enter_context(FileLock(self.path / f".{name}.lock", wait))
                except Timeout:
                    held = False
            yield held

    def begin(self, settings: Mapping[str, Any], pool: Pool, priors: Sequence[Prior]) -> None:
        """Make the study unless there is one. A creation that was cut short is simply redone."""
        if self.store.format:
            return
        with self.lock("choose"):
            self.store = Store(self.store.path)
            if not self.store.format:
                self.put_pool("pool/0", pool)
                for number, prior in enumerate(priors):
                    self.put_pool(f"priors/{number}", prior.pool.with_values(**{"$": prior.target}))
                self.store.create({**settings, "pool_parts": 1, "prior_count": len(priors)})

    def put_pool(self, name: str, pool: Pool) -> None:
        if self.path:
            pool.save(self.path / f"{name}.npz")
        self._pools[name] = pool

    def get_pool(self, name: str) -> Pool:
        if name not in self._pools and self.path:
            try:
                self._pools[name] = Pool.load(self.path / f"{name}.npz")
            except OSError as error:
                raise StorageError(f"{self.path} is not whole: {error}.") from error
        return self._pools[name]

    def priors(self, count: int, features: Mapping[str, Any]) -> tuple[Prior, ...]:
        pools = [self.get_pool(f"priors/{number}") for number in range(count)]
        return tuple(Prior(pool.showing(features), pool.values("$")) for pool in pools)

    def check_settings(self, stored: Mapping[str, Any], given: Mapping[str, Any]) -> None:
        """Refuse to resume under other settings, naming each change."""
        changes = [c for name, value in given.items() for c in _changes(name, stored[name], value)]
        if changes:
            self._refuse("; ".join(changes))

    def check_pool(self, stored: Pool, given: Pool) -> None:
        """`given` must hold the first graphs of the study, and may hold those added since."""
        if given is stored:
            return
        rows = stored.find(given.ids)
        first = self.get_pool("pool/0")
        for ids, what in (
            (first.ids[given.find(first.ids) < 0], "missing"),
            (given.ids[rows < 0], "new (append graphs with `add`)"),
            (given.ids[stored.digests[rows] != given.digests], "changed"),
        ):
            if len(ids):
                self._refuse(f"in the pool, graph {str(ids[0])!r} is {what}, of {len(ids):,} such")
        if np.array_equal(given.ids, first.ids):
            self._pools["pool/0"] = given

    def _refuse(self, changes: str) -> None:
        raise InputError(
            f"{self.path} holds another study: {changes}. "
            "Undo the change to resume it, or choose another folder."
        )


def _changes(name: str, before: Any, after: Any) -> Iterator[str]:
    if isinstance(before, dict) and isinstance(after, dict):
        for key in sorted(before.keys() | after.keys()):
            yield from _changes(f"{name}[{key!r}]", before.get(key), after.get(key))
    elif _text(before) != _text(after):
        yield f"{name} was {before!r:.120} and is now {after!r:.120}"


def _text(value: Any) -> str:
    """Text that is the same for 1 and 1.0, and for a tuple and a list."""
    if isinstance(value, list | tuple):
        return str([_text(item) for item in value])
    return plain.dumps(int(value) if isinstance(value, float) and value.is_integer() else value)
