"""Writers take turns, and on SQLite checkpoints take theirs with them."""

import contextlib
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from keepmind import StorageError
from keepmind.cli.health import examine
from keepmind.store import sqlite
from keepmind.store.database import Database
from tests.support.programs import wait_for
from tests.support.stores import file_bytes, python, user

HOLDER = """
import os, sys, time
from keepmind.store.database import Database
with Database(sys.argv[1]).write("alice"):
    if not (child := os.fork()):
        time.sleep(100)
        os._exit(0)
    print(child, flush=True)
    time.sleep(100)
"""


@pytest.fixture
def path(tmp_path):
    return tmp_path / "memory.db"


@pytest.mark.parametrize("shared", [True, False], ids=["one memory", "two memories"])
def test_a_write_gets_in_between_the_steps_of_a_long_job(db, open_memory, shared):
    small = open_memory(db).db
    large = small if shared else open_memory(db).db
    steps, done = [], threading.Event()

    def long_job():
        while not done.is_set():
            with large.write("alice"):
                steps.append(None)
                time.sleep(0.03)

    with ThreadPoolExecutor(1) as pool:
        job, passed = pool.submit(long_job), []
        try:
            for _ in range(7):
                wait_for(lambda before=len(steps): len(steps) > before)  # noqa: B008
                before = len(steps)
                with small.write("alice"):
                    passed.append(len(steps) - before)
        finally:
            done.set()
        job.result()
    assert sorted(passed)[3] == 0


def test_a_killed_writer_leaves_no_lock_even_if_its_child_lives(path, open_memory, monkeypatch):
    monkeypatch.setattr(sqlite, "WAIT_SECONDS", 1)
    alice = open_memory(path).caller("alice")
    with python(HOLDER, path) as holder:
        child = psutil.Process(int(holder.stdout.readline()))
        try:
            with pytest.raises(StorageError, match="locked for 1 second"):
                alice.facts.add("Uses vim")
            assert open_memory(path).caller("alice").facts.list() == []
            holder.kill()
            holder.wait()
            alice.facts.add("Uses pnpm")
        finally:
            holder.kill()
            child.kill()
    assert [fact.text for fact in alice.facts.list()] == ["Uses pnpm"]


def test_no_checkpoint_runs_while_another_memory_has_its_turn(path, open_memory):
    first, second = open_memory(path), open_memory(path)
    first.caller("alice").facts.add("Uses pnpm")
    log = Path(f"{path}-wal")
    with ThreadPoolExecutor(1) as pool:
        with first.db.write("alice") as tx:
            # As at the end of a commit, where SQLite has let go of its own lock and may checkpoint.
            tx.driver.execute("COMMIT")
            scrub = pool.submit(second.db.scrub)
            Database(path).close()
            with pytest.raises(TimeoutError):
                scrub.result(0.2)
            assert log.stat().st_size
            tx.driver.execute("BEGIN")
        scrub.result()
    assert not log.stat().st_size


def test_others_write_while_an_erasure_waits_for_a_reader(path, open_memory):
    memory = open_memory(path)
    alice, chat = memory.caller("alice"), memory.caller("bob").conversations.open()
    fact = alice.facts.add("Locker word is zebraquartz")
    with ThreadPoolExecutor(1) as pool, contextlib.closing(sqlite3.connect(path)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM km_texts").fetchall()
        forgetting = pool.submit(alice.facts.forget, fact.id)
        wait_for(lambda: not alice.facts.list())
        for _ in range(20):
            chat.append([user("Hello")])
        assert not forgetting.done()
        reader.rollback()
        forgetting.result()
    assert b"zebraquartz" not in file_bytes(path)


def test_an_erasure_ends_though_reads_and_writes_never_pause(path, open_memory):
    memory, done = open_memory(path), threading.Event()
    alice, chat = memory.caller("alice"), memory.caller("bob").conversations.open()
    fact = alice.facts.add("Locker word is zebraquartz")

    def read():
        with memory.db.read() as tx:
            tx.driver.execute("SELECT count(*) FROM km_texts").fetchall()
            time.sleep(0.01)

    def repeat(action):
        while not done.is_set():
            action()

    with ThreadPoolExecutor(4) as pool:
        others = [pool.submit(repeat, action) for action in (read, read, read, lambda: chat.append([user("Hi")]))]
        try:
            wait_for(lambda: chat.message_count > 5)
            alice.facts.forget(fact.id)
        finally:
            done.set()
    assert [other.result() for other in others] == [None] * 4
    assert b"zebraquartz" not in file_bytes(path)


@pytest.mark.parametrize(
    ("version", "warns"),
    [
        *[(version, True) for version in [(3, 40, 1), (3, 44, 5), (3, 45, 0), (3, 50, 6), (3, 51, 0), (3, 51, 2)]],
        *[(version, False) for version in [(3, 44, 6), (3, 50, 7), (3, 51, 3), (3, 53, 0)]],
    ],
)
def test_doctor_warns_of_a_sqlite_with_the_wal_reset_bug(local, monkeypatch, version, warns):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", version)
    checks = examine(local().caller("alice"), None)
    assert [check.status for check in checks if "WAL-reset" in check.detail] == ["warning"] * warns
