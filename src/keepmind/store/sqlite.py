"""SQLite: one file, in WAL mode."""

import contextlib
import os
import sqlite3
import tempfile
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from sqlalchemy import QueuePool, create_engine

from keepmind.errors import StorageError
from keepmind.jobs.threads import stepping_aside
from keepmind.store.kind import refuse_newer
from keepmind.store.migrations import MIGRATIONS
from keepmind.store.writers_lock import WritersLock

APPLICATION_ID = int.from_bytes(b"kmnd")
WAIT_SECONDS = 60
# A file up to this size is checked for damage when it is opened. `keepmind doctor` checks any file.
_CHECK_ON_OPEN_BYTES = 16 * 1024**2
_LONGEST_GAP_MS = 128
# Half the usual size, because an append writes one page in each of seven b-trees. It applies to new files only.
_PAGE_BYTES = 2048
# Closing any descriptor of a file drops this process's locks on it, so creation must not overlap an open.
_creating = threading.Lock()


class SQLite:
    """The `DatabaseKind` of a file, which is created if it is missing. The path `:memory:` gives a temporary file."""

    driver_error: type[Exception] = sqlite3.Error
    begin_read = "BEGIN"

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
            self._finish_scrub()
        except sqlite3.Error as error:
            raise self.explain(error) from error
        except (OSError, ValueError) as error:
            raise StorageError(f"{self.location} cannot be opened: {getattr(error, 'strerror', error)}.") from error
        self._writers = WritersLock(self.path, WAIT_SECONDS)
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

    def _finish_scrub(self) -> None:
        """A process may have died between erasing and scrubbing. Opening waits for nobody, so this only tries."""
        log = Path(f"{self.path.resolve()}-wal")
        with contextlib.suppress(FileNotFoundError), contextlib.closing(WritersLock(self.path, 0)) as writers:
            if log.stat().st_size and writers.take_if_free():
                with contextlib.closing(self._connect()) as driver:
                    _empty_log(driver, 0)

    def queue_for(self, name: str) -> WritersLock:
        """All names share one. SQLite's automatic checkpoints are part of a commit, so they run under it too."""
        return self._writers

    def connection_to_write(self) -> contextlib.AbstractContextManager[None]:
        return contextlib.nullcontext()

    def begin_write(self, name: str) -> str:
        return "BEGIN IMMEDIATE"

    def finish_locking(self, driver: Any, begun: Any, name: str) -> bool:
        return True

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

    def scrub(self, connected: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        """Empty the log into the file. Readers of the log prevent that, and are waited for outside the lock."""
        deadline, pause, gap_ms, copied_before = time.monotonic() + WAIT_SECONDS, 0.001, 0, None
        while True:
            with self._writers, connected() as tx:
                is_busy, copied = _empty_log(tx.driver, gap_ms)
            if not is_busy:
                return
            if time.monotonic() > deadline:
                raise StorageError(
                    f"The erasure is committed, but another program has been reading {self.location} for "
                    f"{WAIT_SECONDS} seconds, so the old bytes are still in the file. Close that program, "
                    "then run `keepmind doctor` to remove them."
                )
            # If more was copied than last time, no one reader is in the way. Short reads overlap, each begun after
            # a new write, and only a gap in the writes ends that.
            gap_ms = min(2 * gap_ms or 2, _LONGEST_GAP_MS) if copied_before not in (None, copied) else 0
            copied_before, pause = copied, min(2 * pause, 0.02)
            with stepping_aside():
                time.sleep(pause)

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
        self._writers.close()
        if self._scratch:
            self._scratch.cleanup()

    def after_fork(self) -> None:
        self.engine.dispose(close=False)


def has_wal_reset_bug(version: tuple[int, int, int]) -> bool:
    """Whether this SQLite can damage a file when a checkpoint races a write. See sqlite.org/wal.html."""
    return not (version >= (3, 51, 3) or (3, 50, 7) <= version < (3, 51) or (3, 44, 6) <= version < (3, 45))


def _empty_log(driver: sqlite3.Connection, wait_ms: int) -> tuple[bool, int]:
    """Return whether something was in the way, and how many of the log's pages are now in the file."""
    driver.execute(f"PRAGMA busy_timeout={wait_ms}")
    try:
        is_busy, _, copied = driver.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    finally:
        driver.execute(f"PRAGMA busy_timeout={WAIT_SECONDS * 1000}")
    return bool(is_busy), copied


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
