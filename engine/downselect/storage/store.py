"""A study's rows in SQLite, in format 2. Nothing here is pickled."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from enum import StrEnum
from functools import partial
from typing import Any

import numpy as np

from downselect.base import plain
from downselect.base.errors import StorageError
from downselect.base.packed import EMPTY, Packed
from downselect.evaluation import (
    Evaluation,
    Fault,
    Holder,
    Origin,
    Outcome,
    Request,
    Ruling,
    Stage,
    Symptom,
    Task,
    Verdict,
)
from downselect.storage.database import Database

FORMAT = 2
# `revision` rises with every change to a request, so that a reader fetches only what is new.
# `forecasts` and `extras` hold the index of a `Packed`, whose bytes are in `blobs`.
SCHEMA = (
    "CREATE TABLE IF NOT EXISTS settings (name TEXT PRIMARY KEY, value TEXT NOT NULL)",
    "CREATE TABLE IF NOT EXISTS rounds (round INTEGER PRIMARY KEY, notes TEXT NOT NULL)",
    """CREATE TABLE IF NOT EXISTS arrays (
        kind TEXT, name TEXT, data BLOB NOT NULL, PRIMARY KEY (kind, name))""",
    "CREATE TABLE blobs (digest TEXT PRIMARY KEY, data BLOB NOT NULL)",
    """CREATE TABLE requests (
        row INTEGER NOT NULL, attempt INTEGER NOT NULL, id TEXT NOT NULL, stage TEXT NOT NULL,
        origin TEXT NOT NULL, chosen INTEGER NOT NULL, time REAL NOT NULL, holder TEXT,
        round INTEGER, forecasts TEXT NOT NULL, fidelity TEXT NOT NULL, repeat INTEGER NOT NULL,
        revision INTEGER NOT NULL UNIQUE, PRIMARY KEY (row, attempt))""",
    """CREATE TABLE evaluations (
        number INTEGER PRIMARY KEY, row INTEGER NOT NULL, attempt INTEGER NOT NULL,
        origin TEXT NOT NULL, symptom TEXT, metrics TEXT NOT NULL, extras TEXT NOT NULL,
        reason TEXT NOT NULL, kind TEXT NOT NULL, details TEXT NOT NULL, seconds REAL,
        worker TEXT NOT NULL, fault TEXT, cost REAL NOT NULL, version TEXT, code TEXT, time REAL,
        fidelity TEXT NOT NULL, repeat INTEGER NOT NULL)""",
    """CREATE TABLE verdicts (
        number INTEGER PRIMARY KEY, evaluation INTEGER NOT NULL, ruling TEXT NOT NULL,
        reason TEXT NOT NULL, time REAL)""",
    *(
        f"""CREATE TRIGGER no_{change}_of_{table} BEFORE {change} ON {table}
        BEGIN SELECT RAISE(ABORT, '{table} are never changed'); END"""
        for table in ("evaluations", "verdicts")
        for change in ("update", "delete")
    ),
    f"PRAGMA user_version = {FORMAT}",
)

# The values of the settings that a study may lack, as one from format 1 does.
_UNLESS_STORED: dict[str, Any] = {
    "space": None,
    "cost": 1.0,
    "cheaper": {},
    "noisy": False,
    "revisions": [],
}


class ArrayGroup(StrEnum):
    """The groups of arrays that a study keeps."""

    STATE = "state"
    OUTLOOK = "outlook"
    WINDOW = "window"
    """An open study's pool, which changes together with its requests."""
    RANKING = "ranking"


@dataclass
class Rows:
    """A study's rows, held in memory.

    Attributes:
        requests: Each graph's requests, by its row in the pool, in the order of their attempts.
        evaluations, verdicts: All of them, in the order in which they came.
        evaluations_of: Each graph's evaluations, controls included.
        verdict_on: The last verdict on an evaluation, by its number.
        touched: The task that each change concerned, for readers that keep up with the changes.
        revision: That of the latest change to a request.
    """

    requests: dict[int, list[Request]] = field(default_factory=dict)
    evaluations: list[Evaluation] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    evaluations_of: dict[int, list[Evaluation]] = field(default_factory=lambda: defaultdict(list))
    verdict_on: dict[int, Verdict] = field(default_factory=dict)
    touched: list[Task] = field(default_factory=list)
    revision: int = 0

    def take_request(self, request: Request, revision: int) -> None:
        others = [r for r in self.requests.get(request.row, []) if r.attempt != request.attempt]
        self.requests[request.row] = sorted([*others, request], key=lambda each: each.attempt)
        self.touched.append(request.task)
        self.revision = revision

    def take_evaluation(self, evaluation: Evaluation) -> None:
        self.evaluations.append(evaluation)
        self.evaluations_of[evaluation.row].append(evaluation)
        self.touched.append(evaluation.task)

    def take_verdict(self, verdict: Verdict) -> None:
        self.verdicts.append(verdict)
        self.verdict_on[verdict.evaluation] = verdict
        self.touched.append(self.evaluations[verdict.evaluation - 1].task)


class Store:
    """Read and write inside `transaction()`, where `rows` is up to date with every process."""

    def __init__(self, database: Database) -> None:
        self.database = database
        self.rows = Rows()
        self._rollbacks = database.rollbacks

    def create_tables(self) -> None:
        for statement in SCHEMA:
            self.database.execute(statement)

    @contextmanager
    def transaction(self, write: bool = True) -> Iterator[None]:
        with self.database.transaction(write) as outermost:
            if outermost:
                if self._rollbacks != self.database.rollbacks:
                    # The rows hold what was rolled back, so all of them are read again.
                    self.rows, self._rollbacks = Rows(), self.database.rollbacks
                self._catch_up()
            yield

    def put_request(self, request: Request) -> None:
        """Add a request, or replace the one for the same graph and attempt."""
        revision = self.rows.revision + 1
        request = request._replace(forecasts=self._keep(request.forecasts))
        stored = request._asdict() | {"forecasts": request.forecasts.index}
        self.database.insert("requests", stored | {"revision": revision}, replace=True)
        self.rows.take_request(request, revision)

    def add_evaluation(self, evaluation: Evaluation) -> None:
        outcome = evaluation.outcome._replace(extras=self._keep(evaluation.outcome.extras))
        stored = evaluation._asdict()
        stored |= stored.pop("outcome")._asdict()
        stored |= {"metrics": plain.dumps(outcome.metrics), "extras": outcome.extras.index}
        self.database.insert("evaluations", stored)
        self.rows.take_evaluation(evaluation._replace(outcome=outcome))

    def add_verdict(self, verdict: Verdict) -> None:
        self.database.insert("verdicts", verdict._asdict())
        self.rows.take_verdict(verdict)

    def settings(self) -> dict[str, Any]:
        rows = self.database.execute("SELECT name, value FROM settings")
        return _UNLESS_STORED | {name: plain.loads(value) for name, value in rows}

    def setting(self, name: str) -> Any:
        """A stored setting, or None."""
        rows = self.database.execute("SELECT value FROM settings WHERE name = ?", [name])
        return plain.loads(rows[0][0]) if rows else None

    def set(self, **settings: Any) -> None:
        for name, value in settings.items():
            self.database.insert(
                "settings", {"name": name, "value": plain.dumps(value)}, replace=True
            )

    def round_count(self) -> int:
        return self.database.execute("SELECT count(*) FROM rounds")[0][0]

    def add_round(self, number: int, notes: Mapping[str, Any]) -> None:
        self.database.insert("rounds", {"round": number, "notes": plain.dumps(notes)})

    def rounds(self) -> list[dict[str, Any]]:
        rows = self.database.execute("SELECT round, notes FROM rounds ORDER BY round")
        return [{"round": number, **plain.loads(notes)} for number, notes in rows]

    def arrays(self, kind: ArrayGroup) -> dict[str, np.ndarray]:
        query = "SELECT name, data FROM arrays WHERE kind = ? ORDER BY rowid"
        rows = self.database.execute(query, [kind])
        return {name: plain.array_from_bytes(data) for name, data in rows}

    def set_arrays(self, kind: ArrayGroup, arrays: Mapping[str, Any]) -> None:
        self.database.execute("DELETE FROM arrays WHERE kind = ?", [kind])
        for name, array in arrays.items():
            data = plain.array_to_bytes(array)
            self.database.insert("arrays", {"kind": kind, "name": name, "data": data})

    def _keep(self, packed: Packed) -> Packed:
        """Store the bytes, unless they are here already, and let go of them."""
        query = "SELECT 1 FROM blobs WHERE digest = ?"
        if packed.digest and not self.database.execute(query, [packed.digest]):
            self.database.insert("blobs", {"digest": packed.digest, "data": packed.read()})
        return _packed(packed.index, self.database)

    def _catch_up(self) -> None:
        """Read what other processes have committed since the last transaction."""
        rows, execute = self.rows, self.database.execute
        query = "SELECT * FROM requests WHERE revision > ? ORDER BY revision"
        for stored in execute(query, [rows.revision]):
            rows.take_request(_request(dict(stored), self.database), stored["revision"])
        query = "SELECT * FROM evaluations WHERE number > ? ORDER BY number"
        for stored in execute(query, [len(rows.evaluations)]):
            rows.take_evaluation(_evaluation(dict(stored), self.database))
        query = "SELECT * FROM verdicts WHERE number > ? ORDER BY number"
        for _, evaluation, ruling, reason, time in execute(query, [len(rows.verdicts)]):
            rows.take_verdict(Verdict(evaluation, Ruling(ruling), reason, time))


def _packed(index: str, database: Database) -> Packed:
    if index == EMPTY.index:
        return EMPTY
    packed = Packed(index)
    if packed.digest:
        packed.read = partial(_blob, database, packed.digest)
    return packed


def _blob(database: Database, digest: str) -> bytes:
    found = database.read("SELECT data FROM blobs WHERE digest = ?", [digest])
    if not found:
        raise StorageError(f"{database.path} is damaged: a result's arrays are missing.")
    return found[0][0]


def _request(stored: dict[str, Any], database: Database) -> Request:
    stored |= {
        "stage": Stage(stored["stage"]),
        "origin": Origin(stored["origin"]),
        "holder": stored["holder"] and Holder(stored["holder"]),
        "forecasts": _packed(stored["forecasts"], database),
    }
    return Request(*(stored[name] for name in Request._fields))


def _evaluation(stored: dict[str, Any], database: Database) -> Evaluation:
    stored |= {
        "origin": Origin(stored["origin"]),
        "fault": stored["fault"] and Fault(stored["fault"]),
        "symptom": stored["symptom"] and Symptom(stored["symptom"]),
        "metrics": plain.loads(stored["metrics"]),
        "extras": _packed(stored["extras"], database),
        "seconds": math.nan if stored["seconds"] is None else stored["seconds"],  # NaN is NULL
    }
    stored["outcome"] = Outcome(*(stored[name] for name in Outcome._fields))
    return Evaluation(*(stored[name] for name in Evaluation._fields))
