import errno
import fcntl
import os
import shutil
import sqlite3
import stat
import subprocess
import sys
import time
from contextlib import closing

import networkx as nx
import pytest

import downselect as ds
from downselect.base import locks


@pytest.fixture
def problem(graphs, value):
    return ds.Problem(graphs(30), value, "min")


def search(problem, path, budget=6):
    return ds.search(problem, budget=budget, top_k=3, strategy="random", path=path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


DAMAGE = {
    "emptied": (lambda store: store.write_bytes(b""), "damaged"),
    "overwritten": (lambda store: store.write_bytes(b"not a database" * 99), "damaged"),
    "cut short": (lambda store: os.truncate(store, 9000), "damaged"),
    "deleted": (lambda store: store.unlink(), "moved or deleted"),
    "pool cut short": (lambda store: os.truncate(store.parent / "pool/0.npz", 100), "damaged"),
    "pool deleted": (lambda store: (store.parent / "pool/0.npz").unlink(), "damaged"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_study_is_named_and_never_started_afresh(problem, tmp_path, damage):
    search(problem, tmp_path)
    harm, message = DAMAGE[damage]
    harm(tmp_path / "study.sqlite")
    before = contents(tmp_path)
    for attempt in (lambda: search(problem, tmp_path), lambda: ds.Study.open(tmp_path)):
        with pytest.raises(ds.DownselectError, match=message):
            attempt()
    assert contents(tmp_path) == before


def test_a_creation_that_was_cut_short_is_done_again(problem, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("downselect.storage.store.Store.set", lambda *_, **__: interrupt())
        search(problem, tmp_path)
    assert (tmp_path / "pool/0.npz").exists() and search(problem, tmp_path).spent == 6


def interrupt():
    raise KeyboardInterrupt


def test_a_result_that_comes_after_a_move_is_saved_and_taken_in(problem, value, tmp_path):
    paid = []

    def evaluate(graph):
        paid.append(graph.graph["id"])
        if len(paid) == 3:
            shutil.move(tmp_path / "here", tmp_path / "there")
        return value(graph)

    moving = problem.but(evaluate=evaluate, version="1")
    with pytest.raises(ds.StorageError, match=r"(?s)moved.*saved in") as error:
        search(moving, tmp_path / "here")
    assert "disk" not in str(error.value) and not (tmp_path / "here").exists()
    assert search(moving, tmp_path / "there").evaluations["id"].tolist() == paid and len(paid) == 6


def test_rows_cannot_be_overwritten(problem, tmp_path):
    search(problem, tmp_path)
    with closing(sqlite3.connect(tmp_path / "study.sqlite")) as database:
        for change in ("UPDATE evaluations SET metrics = '{}'", "DELETE FROM evaluations"):
            with pytest.raises(sqlite3.IntegrityError, match="never changed"):
                database.execute(change)


def test_colleagues_may_write_what_the_umask_allows(problem, tmp_path):
    before = os.umask(0o002)
    try:
        search(problem.but(evaluate=ds.Command(["sh", "-c", "echo 1"])), tmp_path / "s", 2)
    finally:
        os.umask(before)
    paths = [tmp_path / "s", *(tmp_path / "s").rglob("*")]
    assert [path.name for path in paths if not path.stat().st_mode & stat.S_IWGRP] == []


HOLDER = """
import errno, fcntl, os, socket, sys, time
def missing(*_):
    raise OSError(errno.ENOSYS, "Function not implemented")
fcntl.flock, socket.gethostname = missing, lambda: "another-host"
from pathlib import Path
from downselect.base import locks
locks.LEASE_SECONDS = 1.5
with locks.file_lock(Path(sys.argv[1])):
    print(flush=True)
    time.sleep(600)
"""


def test_without_flock_a_lock_keeps_others_out_and_ends_with_its_holder(tmp_path, monkeypatch):
    def missing(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", missing)
    monkeypatch.setattr(locks, "LEASE_SECONDS", 1.5)
    path = tmp_path / ".run.lock"
    with subprocess.Popen([sys.executable, "-c", HOLDER, path], stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with locks.file_lock(path, wait=0.5) as held:
            holder.kill()
            assert not held
    time.sleep(0.1)
    with locks.file_lock(path, wait=1) as held:
        assert held


def test_graphs_whose_adding_failed_are_not_taken_for_anothers(problem, tmp_path, monkeypatch):
    study = ds.Study(problem, path=tmp_path)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(study.store, "set", lambda **_: interrupt())
        study.add([nx.Graph(id="mine")])
    ds.Study.open(tmp_path).add([nx.Graph(id="theirs")])
    assert study.pool.ids[-1] == "theirs" and "mine" not in study.pool
