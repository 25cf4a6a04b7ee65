"""Writing a file that is private, and either whole or not there."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from keepmind.errors import InvalidInput, StorageError
from keepmind.store.database import Database
from keepmind.store.writers_lock import SUFFIXES


@contextmanager
def replacing(path: str | os.PathLike[str], database: Database) -> Iterator[Path]:
    """Yield a new empty file, which replaces `path` if the block raises nothing. `path` must not be the store."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InvalidInput(f"{path} is not a regular file. Name a file to write.", param="file")
    store = Path(database.location).resolve()
    if database.is_sqlite and str(target) in (f"{store}{suffix}" for suffix in ("", "-wal", "-shm", *SUFFIXES)):
        raise InvalidInput(f"{path} is the store itself. Name another file.", param="file")
    try:
        descriptor, name = tempfile.mkstemp(dir=target.parent, prefix=f".{target.name[:100]}.", suffix=".part")
        try:
            yield Path(name)
            os.fsync(descriptor)
        except BaseException:
            os.close(descriptor)
            Path(name).unlink()
            raise
        os.close(descriptor)
        Path(name).replace(target)
    except OSError as error:
        raise StorageError(f"{path} cannot be written: {error.strerror}.") from None
