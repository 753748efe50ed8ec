"""Checking and keeping what a strategy proposes: its batch, its state and its outlook."""

from typing import Any

import numpy as np

from downselect.base.errors import InputError
from downselect.history import History
from downselect.protocols import Outlook, Proposal, Recall
from downselect.storage.store import ArrayGroup, Store
from downselect.study.standing import Basis

_SETS = "sets/"


def checked_rows(strategy: str, proposal: Proposal, history: History) -> list[int]:
    """The proposed rows, if the proposal is one that a study can keep."""
    blame = f"The strategy {strategy!r}"
    if not isinstance(proposal, Proposal):
        raise InputError(f"{blame} must return a ds.Proposal.")
    rows = np.asarray(proposal.rows)
    if len(np.unique(rows)) != rows.size or not np.isin(rows, history.free).all():
        raise InputError(f"{blame} proposed a graph twice, or one that is not in history.free.")
    if any(np.asarray(array).dtype.hasobject for array in proposal.state.values()):
        raise InputError(f"{blame} keeps objects in its state; only plain arrays are stored.")
    for name, values in proposal.forecasts.items():
        if len(values) != len(rows):
            raise InputError(f"{blame} has {len(values)} forecasts {name!r} for {len(rows)} rows.")
    return rows.astype(int).tolist()


def round_notes(proposal: Proposal, history: History, seconds: float) -> dict[str, Any]:
    """A row of `result.rounds`."""
    notes = {"known": len(history), "proposed": len(proposal.rows), "seconds": seconds}
    if proposal.outlook and (recall := proposal.outlook.recall):
        notes |= {"recall": recall.estimate, "recall_low": recall.low, "recall_high": recall.high}
    return notes | dict(proposal.diagnostics)


def keep_outlook(store: Store, outlook: Outlook | None, basis: Basis, known: int) -> None:
    """Store an outlook, with the `basis` and the number of results on which it rests."""
    arrays: dict[str, Any] = {}
    if outlook is not None:
        parts = {name: getattr(outlook, name) for name in ("rows", "probability", "recall")}
        arrays = {name: value for name, value in parts.items() if value is not None}
        arrays |= {_SETS + name: rows for name, rows in outlook.sets.items()}
    store.set_arrays(ArrayGroup.OUTLOOK, arrays)
    store.set(recall=outlook and outlook.recall, outlook_basis=basis._asdict(), outlook_known=known)


def outlook_basis(store: Store) -> Basis | None:
    stored = store.setting("outlook_basis")
    return stored and Basis(**stored)


def stored_outlook(store: Store) -> Outlook:
    arrays = store.arrays(ArrayGroup.OUTLOOK)
    recall = Recall(*arrays["recall"].tolist()) if "recall" in arrays else None
    sets = {n.removeprefix(_SETS): rows for n, rows in arrays.items() if n.startswith(_SETS)}
    return Outlook(arrays.get("rows", np.zeros(0, int)), arrays.get("probability"), recall, sets)
