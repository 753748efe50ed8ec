"""A connection to a study's SQLite file: transactions, waiting for others, and plain errors."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from downselect.base import signals
from downselect.base.errors import StorageError

# SQLite waits for a lock inside C, where no signal is handled. So it waits in short turns.
_TURN_SECONDS = 0.2
# Another process holds the lock for one commit, which takes this long only on a stalled disk.
_PATIENCE_SECONDS = 600.0
# A scheduler kills a job some 30 s after asking it to stop.
_HURRIED_PATIENCE_SECONDS = 2.0


class Database:
    """One connection, which threads may share. Without a path it is in memory."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self._patience = _PATIENCE_SECONDS
        self.rollbacks = 0
        """How many transactions were undone after they had written something."""
        self._lock = threading.RLock()
        # mode=rw never makes a file, so a store that has gone missing is not started afresh.
        address = f"{path.as_uri()}?mode=rw" if path else ":memory:"
        with self._explained():
            self._connection = sqlite3.connect(
                address,
                timeout=_TURN_SECONDS,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            self._connection.row_factory = sqlite3.Row
            # A rollback journal needs no shared memory, so it also works across machines.
            self.execute("PRAGMA journal_mode = TRUNCATE")

    def __del__(self) -> None:
        if hasattr(self, "_connection"):
            self._connection.close()

    def close(self) -> None:
        self._connection.execute("PRAGMA journal_mode = DELETE")  # leaves no journal file behind
        self._connection.close()

    @contextmanager
    def transaction(self, write: bool) -> Iterator[bool]:
        """All or nothing. Yields False inside another transaction, which it then joins."""
        with self._locked(), self._explained():
            if self._connection.in_transaction:
                yield False
                return
            changes = self._connection.total_changes
            try:
                self.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield True
                self.execute("COMMIT")
            except BaseException:
                if self._connection.total_changes != changes:
                    self.rollbacks += 1
                self._connection.rollback()
                raise

    def execute(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run a statement, waiting while another process holds the file, and give its rows."""
        started = time.monotonic()
        while True:
            try:
                return self._connection.execute(statement, values).fetchall()
            except sqlite3.OperationalError as error:
                busy = error.sqlite_errorname.startswith("SQLITE_BUSY")
                if not busy or time.monotonic() - started > self._patience:
                    raise
            signals.checkpoint()

    def read(self, statement: str, values: Sequence[Any] = ()) -> list[Any]:
        """Run one query, inside a transaction or outside."""
        with self._locked(), self._explained():
            return self.execute(statement, values)

    def insert(self, table: str, row: Mapping[str, Any], replace: bool = False) -> None:
        """Add a row. The table's and the columns' names are our own, never the user's text."""
        verb, marks = "REPLACE" if replace else "INSERT", ", ".join("?" for _ in row)
        self.execute(f"{verb} INTO {table} ({', '.join(row)}) VALUES ({marks})", [*row.values()])

    @contextmanager
    def hurried(self) -> Iterator[None]:
        """Give up soon on a lock that another process holds, because this one has to stop."""
        before, self._patience = self._patience, _HURRIED_PATIENCE_SECONDS
        try:
            yield
        finally:
            self._patience = before

    def in_memory(self) -> "Database":
        """A copy that can be changed without touching the file."""
        copy = Database(None)
        with self._explained():
            self._connection.backup(copy._connection)
        return copy

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """Keep other threads out. One may be waiting for the file, so signals are heeded."""
        while not self._lock.acquire(timeout=_TURN_SECONDS):
            signals.checkpoint()
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StorageError(f"Cannot use {self.path}: {self._cause(error)}") from error

    def _cause(self, error: sqlite3.DatabaseError) -> str:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_READONLY_DBMOVED" or (self.path and not self.path.exists()):
            return (
                "it has been moved, replaced or deleted. Resume the study from where its folder "
                "is now."
            )
        if name.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB", "SQLITE_ERROR")):
            return f"it is damaged ({error}). Restore it from a backup; nothing has been changed."
        if name.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN", "SQLITE_PERM")):
            return "you may not write to it or to its folder. Check the permissions."
        if name.startswith("SQLITE_BUSY"):
            return "another process has it locked. Close any program that has it open."
        return (
            f"{error}. If the disk is full, free some space and run the same command again. "
            "Every result that was committed before is kept."
        )
