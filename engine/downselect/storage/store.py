"""Every result of a study, in SQLite. Nothing here is pickled."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from downselect.base import plain
from downselect.base.errors import InputError, StorageError
from downselect.evaluation import Outcome

FORMAT = 1
_SCHEMA = (
    "CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    """CREATE TABLE trials (
        row INTEGER PRIMARY KEY, id TEXT NOT NULL, status TEXT NOT NULL, origin TEXT NOT NULL,
        chosen INTEGER NOT NULL, round INTEGER, holder TEXT, finished INTEGER, retries INTEGER,
        metrics TEXT, stored TEXT, reason TEXT, seconds REAL, forecasts TEXT,
        revision INTEGER NOT NULL UNIQUE)""",
    """CREATE TABLE attempts (
        id TEXT NOT NULL, status TEXT NOT NULL, metrics TEXT, stored TEXT, reason TEXT,
        seconds REAL, time REAL)""",
    "CREATE TABLE rounds (round INTEGER PRIMARY KEY, notes TEXT NOT NULL)",
    "CREATE TABLE arrays (kind TEXT, name TEXT, data BLOB NOT NULL, PRIMARY KEY (kind, name))",
)


class Trial(NamedTuple):
    """Where one graph stands.

    `status` goes from "queued" to "pending" to "ok", "failed" (a bad design) or "error" (the
    machine kept failing); a graph that was given back is "released". `origin` is "strategy",
    "user", "audit" or "imported", and `holder` is "runner" or "person". `chosen` and `finished`
    are counters that give the two orders.
    """

    row: int
    id: str
    status: str
    origin: str
    chosen: int
    round: int | None = None
    holder: str | None = None
    finished: int | None = None
    retries: int = 0
    metrics: Mapping[str, float] = {}
    stored: str = "{}"
    reason: str = ""
    seconds: float | None = None
    forecasts: Mapping[str, Any] = {}


class Store:
    """One connection, shared by threads. Read and write inside `transaction()`."""

    def __init__(self, path: Path | None) -> None:
        self.path = path
        self.trials: dict[int, Trial] = {}
        self.open: dict[int, Trial] = {}
        """The queued and pending trials."""
        self._revision = self._written = 0
        self._lock = threading.RLock()
        with self._explained():
            self._db = sqlite3.connect(
                path or ":memory:", timeout=600, isolation_level=None, check_same_thread=False
            )
            # A rollback journal needs no shared memory, so it also works across machines.
            self._db.execute("PRAGMA journal_mode = TRUNCATE")
            self.format = self._db.execute("PRAGMA user_version").fetchone()[0]
        if self.format > FORMAT:
            raise InputError(f"{path} was written by a newer downselect; upgrade to open it.")

    def __del__(self) -> None:
        if hasattr(self, "_db"):
            self._db.close()

    def create(self, settings: Mapping[str, Any]) -> None:
        with self._explained(), self._db:
            self._db.execute("BEGIN IMMEDIATE")
            for statement in _SCHEMA:
                self._db.execute(statement)
            self._db.execute(f"PRAGMA user_version = {FORMAT}")
            self.set(**settings)
        self.format = FORMAT

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        """All or nothing. `trials` shows what was committed, by any process, before it began."""
        with self._lock, self._explained():
            if self._db.in_transaction:
                yield
                return
            with self._db:
                self._db.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                self._catch_up()
                yield

    def settings(self) -> dict[str, Any]:
        rows = self._db.execute("SELECT name, value FROM settings")
        return {name: plain.loads(value) for name, value in rows}

    def setting(self, name: str) -> Any:
        row = self._db.execute("SELECT value FROM settings WHERE name = ?", [name]).fetchone()
        return row and plain.loads(row[0])

    def set(self, **settings: Any) -> None:
        rows = [(name, plain.dumps(value)) for name, value in settings.items()]
        self._db.executemany("REPLACE INTO settings VALUES (?, ?)", rows)

    def tick(self) -> int:
        """A number above every one committed so far."""
        self._written += 1
        return self._written

    def put(self, trial: Trial) -> None:
        row = trial._asdict() | {"revision": self.tick()}
        row |= {name: plain.dumps(row[name]) for name in ("metrics", "forecasts")}
        self._db.execute(
            f"REPLACE INTO trials VALUES ({','.join('?' * len(row))})", [*row.values()]
        )

    def log(self, id: str, outcome: Outcome) -> None:
        status, metrics, stored, reason, seconds = outcome
        row = id, status, plain.dumps(metrics), stored, reason, seconds, time.time()
        self._db.execute("INSERT INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?)", row)

    def attempts(self) -> list[dict[str, Any]]:
        names = ("id", "status", "reason", "seconds", "time")
        rows = self._db.execute(f"SELECT {', '.join(names)} FROM attempts ORDER BY rowid")
        return [dict(zip(names, row, strict=True)) for row in rows]

    def round_count(self) -> int:
        return self._db.execute("SELECT count(*) FROM rounds").fetchone()[0]

    def add_round(self, number: int, notes: Mapping[str, Any]) -> None:
        self._db.execute("INSERT INTO rounds VALUES (?, ?)", (number, plain.dumps(notes)))

    def rounds(self) -> list[dict[str, Any]]:
        rows = self._db.execute("SELECT round, notes FROM rounds ORDER BY round")
        return [{"round": number, **plain.loads(notes)} for number, notes in rows]

    def arrays(self, kind: str) -> dict[str, np.ndarray]:
        rows = self._db.execute(
            "SELECT name, data FROM arrays WHERE kind = ? ORDER BY rowid", [kind]
        )
        return {name: plain.array_from_bytes(data) for name, data in rows}

    def set_arrays(self, kind: str, arrays: Mapping[str, Any]) -> None:
        self._db.execute("DELETE FROM arrays WHERE kind = ?", [kind])
        rows = ((kind, name, plain.array_to_bytes(array)) for name, array in arrays.items())
        self._db.executemany("INSERT INTO arrays VALUES (?, ?, ?)", rows)

    def _catch_up(self) -> None:
        query = "SELECT * FROM trials WHERE revision > ? ORDER BY revision"
        for *fields, revision in self._db.execute(query, [self._revision]).fetchall():
            metrics, stored, reason, seconds, forecasts = fields[-5:]
            fields[-5:] = plain.loads(metrics), stored, reason, seconds, plain.loads(forecasts)
            trial = Trial(*fields)
            self.trials[trial.row] = trial
            self.open.pop(trial.row, None)
            if trial.status in ("queued", "pending"):
                self.open[trial.row] = trial
            self._revision = revision
        self._written = self._revision

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise StorageError(
                f"Cannot use {self.path}: {error}. If the disk is full, free some space and run "
                "the same command again; every result committed before this is kept."
            ) from error
