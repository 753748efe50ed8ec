"""A study's folder: its store, its pools and its locks. Without a path, all stays in memory."""

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Any

from downselect.base import signals
from downselect.base.errors import DownselectError, InputError, StorageError
from downselect.base.files import replacing
from downselect.base.locks import FOR_EVER, file_lock
from downselect.graphs.pool import Pool
from downselect.storage import migrations
from downselect.storage.database import Database
from downselect.storage.store import FORMAT, Store

STORE = "study.sqlite"
# Present while a study is being made, so that what a kill leaves behind is known to be ours.
_UNFINISHED = ".creating"
_SIGNS_OF_A_STUDY = ("pool/0.npz", "evaluations.csv", "top.csv", "report.html")
# `ask` holds the run lock for an instant, to see whether a run is alive.
_RUN_LOCK_WAIT_SECONDS = 1.0


class Lock(StrEnum):
    CHOOSE = "choose"
    """Held while graphs are chosen or added, so that two processes never get the same graph."""
    RUN = "run"
    """Held for the whole of a run."""


class Folder:
    store: Store

    def __init__(self, path: Path | None) -> None:
        """Follow this with `create` or `open`."""
        self.path = path
        self._thread_locks = {name: threading.Lock() for name in Lock}
        self._pools: dict[str, Pool] = {}

    def holds_study(self) -> bool:
        """Whether there is a store. A study whose store has gone missing is an error."""
        if self.path is None:
            return False
        if (self.path / STORE).exists():
            return True
        left = [name for name in _SIGNS_OF_A_STUDY if (self.path / name).exists()]
        # The store is looked for again, in case another process has just finished making it.
        if left and not (self.path / _UNFINISHED).exists() and not (self.path / STORE).exists():
            raise InputError(
                f"{self.path} holds {left[0]} but no {STORE}. If this was a study, its store has "
                "been moved or deleted: put it back. Otherwise choose another folder."
            )
        return (self.path / STORE).exists()

    def is_in_place(self) -> bool:
        """Whether the study is still where it was opened."""
        return self.path is None or (self.path / STORE).exists()

    def create(self, settings: Mapping[str, Any], pools: Mapping[str, Pool]) -> None:
        """Make a new study and open it. The store appears last, and whole."""
        if self.path is None:
            self._pools.update(pools)
            self.store = _new_store(None, settings)
            return
        try:
            self.path.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise StorageError(f"Cannot make the folder {self.path}: {error.strerror}.") from error
        with self.lock(Lock.CHOOSE):
            if not self.holds_study():
                (self.path / _UNFINISHED).touch()
                for name, pool in pools.items():
                    self.put_pool(name, pool)
                with replacing(self.path / STORE) as scratch:
                    # SQLite would make it writable for its owner alone, whatever the umask.
                    scratch.touch()
                    _new_store(scratch, settings).database.close()
                (self.path / _UNFINISHED).unlink()
        self.open()

    def open(self) -> None:
        """Open the store, and migrate it if an earlier release wrote it."""
        assert self.path is not None
        file = self.path / STORE
        database = Database(file)
        found = migrations.format_of(database)
        if found == 0:
            raise StorageError(
                f"{file} is damaged: it is empty, or it is not a study's store. Restore it from a "
                "backup, or choose another folder. Nothing has been changed."
            )
        if found > FORMAT:
            raise InputError(
                f"{file} is in study format {found}, from a newer downselect. This one reads "
                f"formats up to {FORMAT}; upgrade it to open the study."
            )
        if found < FORMAT and os.access(file, os.W_OK) and os.access(self.path, os.W_OK):
            with self.running():
                migrations.migrate(database)
        elif found < FORMAT:  # an archived study is read through a copy
            migrations.migrate(database := database.in_memory())
            database.execute("PRAGMA query_only = ON")
        self.store = Store(database)

    @contextmanager
    def lock(self, name: Lock, wait: float = FOR_EVER) -> Iterator[bool]:
        """Try for `wait` seconds to lock out other threads and processes; yield whether it did."""
        with ExitStack() as stack:
            held = signals.interruptible(self._thread_locks[name].acquire, True, wait)
            if held:
                stack.callback(self._thread_locks[name].release)
            if held and self.path:
                if not self.path.is_dir():
                    raise StorageError(f"The study's folder {self.path} has been moved or deleted.")
                try:
                    lock = file_lock(self.path / f".{name}.lock", wait)
                    held = signals.interruptible(stack.enter_context, lock)
                except OSError as error:
                    raise StorageError(f"Cannot write in {self.path}: {error.strerror}.") from error
            yield held

    @contextmanager
    def running(self) -> Iterator[None]:
        """Be the only run that works on the study."""
        with self.lock(Lock.RUN, _RUN_LOCK_WAIT_SECONDS) as alone:
            if not alone:
                raise DownselectError(f"Another run is working on {self.path}. Stop it, or wait.")
            yield

    def put_pool(self, name: str, pool: Pool) -> None:
        if self.path:
            pool.save(self.path / f"{name}.npz")
        self._pools[name] = pool

    def forget_pool(self, name: str) -> None:
        """Drop a pool that the store never came to list. Another may take its name."""
        self._pools.pop(name, None)

    def get_pool(self, name: str) -> Pool:
        if name not in self._pools and self.path:
            try:
                self._pools[name] = Pool.load(self.path / f"{name}.npz")
            except InputError as error:
                raise StorageError(f"The study in {self.path} is damaged. {error}") from error
        return self._pools[name]


def _new_store(path: Path | None, settings: Mapping[str, Any]) -> Store:
    store = Store(Database(path))
    with store.database.transaction(write=True):
        store.create_tables()
        store.set(**settings)
    return store
