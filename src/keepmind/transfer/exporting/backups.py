"""A consistent copy of a SQLite store that is in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput
from keepmind.transfer.exporting.files import replacing


def backup(memory: Memory, path: str | os.PathLike[str]) -> None:
    """Copy the whole store, every caller's data and the signing keys included, into one file that opens as a store."""
    database = memory.db
    if not database.is_sqlite:
        raise InvalidInput("backup copies a SQLite store. For PostgreSQL use pg_dump, or export --all-callers.")
    if Path(f"{Path(path).expanduser()}-wal").exists():
        raise InvalidInput(f"{path} is a database in use: it has a -wal file. Name another file.", param="file")
    with replacing(path, database) as copy, database.read() as tx, closing(sqlite3.connect(copy)) as target:
        # One step, and so one snapshot: a copy in several starts again after each write, and may never end.
        tx.driver.backup(target)
        target.execute("PRAGMA journal_mode=DELETE")
