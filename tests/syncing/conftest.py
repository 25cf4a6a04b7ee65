import itertools

import pytest

from keepmind.store.sqlite import SQLite
from keepmind.syncing import protocol


@pytest.fixture(autouse=True)
def _without_fsync(monkeypatch):
    """These tests commit thousands of times, and only a power cut could show the difference."""
    connect = SQLite._connect_tuned
    monkeypatch.setattr(SQLite, "_connect_tuned", lambda self: connect(self).execute("PRAGMA synchronous=0").connection)


@pytest.fixture
def laptop(new_db, open_memory):
    """On both databases. The phone is always a SQLite file."""
    return open_memory(new_db()).caller("alice")


@pytest.fixture
def new_device(tmp_path, open_memory):
    numbers = itertools.count()
    return lambda name="alice", **sections: open_memory(tmp_path / f"device-{next(numbers)}.db", **sections).caller(
        name
    )


@pytest.fixture
def phone(new_device):
    return new_device()


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(protocol, "PAGE_ITEMS", 2)
