"""A consistent copy of a SQLite store that is in use."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from keepmind.api.memory import Memory
from keepmind.errors import InvalidInput
from keepmind.transfer.exporting.files import replacing


def backup(memory: Memory, path: str | os.PathLike[str]) -> None:
    """Copy a whole SQLite store into one file, which opens as a store. The store may be in use meanwhile.

    The copy holds every caller's data and the server's signing keys, so only its owner may read the file.

    Args:
        memory: The store to copy.
        path: The file to write. An existing file is replaced once the copy is complete.

    Raises:
        InvalidInput: The store is on PostgreSQL, or `path` is a database in use or not a regular file.
        StorageError: The file cannot be written.

    Example:
        >>> backup(memory, "copy.db")
    """
    database = memory.db
    if not database.is_sqlite:
        raise InvalidInput("backup copies a SQLite store. For PostgreSQL use pg_dump, or export --all-callers.")
    if Path(f"{Path(path).expanduser()}-wal").exists():
        raise InvalidInput(f"{path} is a database in use: it has a -wal file. Name another file.", param="file")
    # Or the copy would hold what is still being erased.
    database.finish_steps()
    with replacing(path, database) as copy, database.read() as tx, closing(sqlite3.connect(copy)) as target:
        # Copy in one step. A copy in several steps starts again after each write, and might never end.
        tx.driver.backup(target)
        target.execute("PRAGMA journal_mode=DELETE")
