"""Devices and their hub, seen from outside."""

import contextlib
import sqlite3

from tests.support.stores import file_bytes


def texts(caller):
    return sorted(fact.text for fact in caller.facts.list())


def sync_all(remote, *devices, token=None):
    """Twice round, so that each has heard from every other."""
    for device in (*devices, *devices):
        device.sync(remote, token)


def in_file(caller_or_path, text):
    path = caller_or_path.memory.db.location if hasattr(caller_or_path, "memory") else caller_or_path
    return text.encode() in file_bytes(path)


def copy_database(source, target):
    """A backup, or with the two swapped, a restore."""
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(target)) as new:
        old.backup(new)
