"""SQLite: one file, in WAL mode."""

import contextlib
import os
import sqlite3
import tempfile
import threading
import time
from pathlib import Path
from typing import Any

from sqlalchemy import QueuePool, create_engine

from keepmind.errors import StorageError
from keepmind.store.kind import refuse_newer
from keepmind.store.migrations import MIGRATIONS

APPLICATION_ID = int.from_bytes(b"kmnd")
WAIT_SECONDS = 60
# A file up to this size is checked for damage when it is opened. `keepmind doctor` checks any file.
_CHECK_ON_OPEN_BYTES = 16 * 1024**2
_SCRUB_ATTEMPT_MS = 100
# Half the usual size, because an append writes one page in each of seven b-trees. It applies to new files only.
_PAGE_BYTES = 2048
# Closing any descriptor of a file drops this process's locks on it, so creation must not overlap an open.
_creating = threading.Lock()


class SQLite:
    """The `DatabaseKind` of a file, which is created if it is missing. The path `:memory:` gives a temporary file."""

    driver_error: type[Exception] = sqlite3.Error
    begin_read = "BEGIN"
    begin_write = "BEGIN IMMEDIATE"

    def __init__(self, path: str) -> None:
        if sqlite3.sqlite_version_info < (3, 37):
            raise StorageError(f"This Python has SQLite {sqlite3.sqlite_version}; keepmind needs 3.37 or newer.")
        self._scratch = tempfile.TemporaryDirectory(prefix="keepmind-") if path == ":memory:" else None
        self.path = Path(self._scratch.name, "memory.db") if self._scratch else Path(path).expanduser().absolute()
        self.location = str(self.path)
        self.spellings = {"text": "TEXT", "bytes": "BLOB", "clustered": "WITHOUT ROWID"}
        try:
            self._create()
            self._refuse_unusable_file()
            self._switch_to_wal()
        except sqlite3.Error as error:
            raise self.explain(error) from error
        except (OSError, ValueError) as error:
            raise StorageError(f"{self.location} cannot be opened: {getattr(error, 'strerror', error)}.") from error
        self.engine = create_engine(
            "sqlite://",
            creator=self._connect_tuned,
            poolclass=QueuePool,
            pool_size=8,
            max_overflow=-1,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
            paramstyle="named",
            hide_parameters=True,
        )

    def _connect(self, mode: str = "rw") -> sqlite3.Connection:
        return sqlite3.connect(
            f"{self.path.as_uri()}?mode={mode}",
            uri=True,
            timeout=WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
        )

    def _connect_tuned(self) -> sqlite3.Connection:
        driver = self._connect()
        for pragma in ("secure_delete=ON", "synchronous=FULL", "fullfsync=ON", "temp_store=MEMORY"):
            driver.execute(f"PRAGMA {pragma}")
        return driver

    def _create(self) -> None:
        if self.path.is_dir():
            raise StorageError(f"{self.location} is a folder; name a database file.")
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with _creating, contextlib.suppress(FileExistsError):
            os.close(os.open(self.path.resolve(), os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))

    def _refuse_unusable_file(self) -> None:
        """Raise `StorageError` if the file is another program's, of a newer format, or damaged."""
        # The file may be another program's, and closing a writable connection would merge its WAL into it.
        mode = "ro" if Path(f"{self.path}-wal").exists() else "rw"
        with contextlib.closing(self._connect(mode)) as driver:
            driver.execute("BEGIN")
            tables = driver.execute("SELECT count(*) FROM sqlite_master").fetchone()[0]
            application = driver.execute("PRAGMA application_id").fetchone()[0]
            version, size = self.read_version(driver), self.path.stat().st_size
            # SQLite takes a file of one byte for an empty database.
            if application != APPLICATION_ID and (application or tables or version or 0 < size < 512):
                raise StorageError(f"{self.location} is not a keepmind database. It was left untouched.")
            refuse_newer(self.location, version, len(MIGRATIONS))
            if size <= _CHECK_ON_OPEN_BYTES and driver.execute("PRAGMA quick_check(1)").fetchone()[0] != "ok":
                raise self._damaged()
        if not tables:
            self.path.chmod(0o600)

    def _switch_to_wal(self) -> None:
        # This pragma fails at once, whatever the time-out, when processes race for a new file.
        deadline = time.monotonic() + WAIT_SECONDS
        with contextlib.closing(self._connect()) as driver:
            driver.execute(f"PRAGMA page_size={_PAGE_BYTES}")
            while True:
                try:
                    driver.execute("PRAGMA journal_mode=WAL")
                    break
                except sqlite3.OperationalError as error:
                    if not _is_busy(error) or time.monotonic() > deadline:
                        raise
                    time.sleep(0.01)
            # A process may have died between erasing and scrubbing.
            driver.execute("PRAGMA busy_timeout=0")
            driver.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def lock(self, driver: Any, name: str) -> None:
        """Nothing to do: a write transaction already locks the whole file."""

    def now(self, driver: Any) -> int:
        return time.time_ns() // 1000

    def read_version(self, driver: Any) -> int:
        return int(driver.execute("PRAGMA user_version").fetchone()[0])

    def write_version(self, driver: Any, version: int) -> None:
        driver.execute(f"PRAGMA application_id={APPLICATION_ID}")
        driver.execute(f"PRAGMA user_version={version}")
        _fix_statistics(driver)

    def note_growth(self, driver: Any, rows: int) -> None:
        """Nothing to do: `_fix_statistics` has set the planner's statistics for good."""

    def scrub(self, driver: Any) -> None:
        # A waiting checkpoint holds up writers, so each attempt is short.
        deadline = time.monotonic() + WAIT_SECONDS
        driver.execute(f"PRAGMA busy_timeout={_SCRUB_ATTEMPT_MS}")
        try:
            while driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
                if time.monotonic() > deadline:
                    raise StorageError(
                        f"The erasure is committed, but another program has been reading {self.location} for "
                        f"{WAIT_SECONDS} seconds, so the old bytes are still in the file. Close that program, "
                        "then run `keepmind doctor` to remove them."
                    )
                time.sleep(0.02)
        finally:
            driver.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")

    def check(self, driver: Any) -> list[str]:
        return [row[0] for row in driver.execute("PRAGMA integrity_check(10)") if row[0] != "ok"]

    def explain(self, error: BaseException) -> StorageError:
        name = getattr(error, "sqlite_errorname", "")
        if name == "SQLITE_NOTADB":
            return StorageError(f"{self.location} is not a keepmind database, or is damaged. It was left untouched.")
        if name.startswith("SQLITE_CORRUPT"):
            return self._damaged()
        if _is_busy(error):
            return StorageError(f"Another program has kept {self.location} locked for {WAIT_SECONDS} seconds.")
        return StorageError(f"The database {self.location} failed: {error}.")

    def _damaged(self) -> StorageError:
        return StorageError(f"{self.location} is damaged. It was left untouched; restore it from a backup.")

    def close(self) -> None:
        self.engine.dispose()
        if self._scratch:
            self._scratch.cleanup()


def _fix_statistics(driver: sqlite3.Connection) -> None:
    """Give the planner the statistics of a large store, whatever this one holds.

    Otherwise it assumes that `caller = ?` matches few rows, and scans all the rows of a large caller.
    """
    # Analysing the schema table creates sqlite_stat1, and later reloads it; no data is read.
    driver.execute("ANALYZE sqlite_master")
    driver.execute("DELETE FROM sqlite_stat1")
    for (table,) in driver.execute(
        "SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB 'km_*'"
    ).fetchall():
        for index, unique in driver.execute('SELECT name, "unique" FROM pragma_index_list(?)', [table]).fetchall():
            width = driver.execute("SELECT count(*) FROM pragma_index_info(?)", [index]).fetchone()[0]
            # The table's rows, then how many rows match the index's first column, its first two, and so on.
            rows = [10_000_000, *[1_000_000, 1_000, 500, 100, 50][: width - 1], 1 if unique else 2]
            driver.execute("INSERT INTO sqlite_stat1 VALUES (?, ?, ?)", [table, index, " ".join(map(str, rows))])
    driver.execute("ANALYZE sqlite_master")


def _is_busy(error: BaseException) -> bool:
    return getattr(error, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
