"""PostgreSQL: any server, with no extension."""

import contextlib
import hashlib
import threading
from collections.abc import Callable
from typing import Any

from sqlalchemy import create_engine

from keepmind.errors import StorageError
from keepmind.jobs.threads import stepping_aside
from keepmind.store.queues import Queue, QueuesByName

_CONNECTION_DEFAULTS = {
    "connect_timeout": 10,
    "application_name": "keepmind",
    "client_encoding": "utf8",
    "keepalives_idle": 30,
    "tcp_user_timeout": 30_000,
}
# Writers never take all the connections, and those that wait for another node never take all the writers'.
_CONNECTIONS, _FOR_WRITERS, _FOR_WAITING = 20, 16, 4
_ROWS_BETWEEN_SIZE_CHECKS = 1_000
_TABLES = "SELECT relname FROM pg_class c WHERE relname ~ '^km_' AND relkind = 'r' AND pg_table_is_visible(oid)"
_TABLES_THAT_DOUBLED = f"{_TABLES} AND pg_relation_size(oid) / current_setting('block_size')::int > 2 * relpages + 1"
_TABLES_WITH_CALLER = f"{_TABLES} AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'caller')"


class Postgres:
    """The `DatabaseKind` of a `postgresql://` URL."""

    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"

    def __init__(self, url: str) -> None:
        try:
            import psycopg

            from keepmind.store.postgres_url import connection_options
        except ImportError:
            raise StorageError("PostgreSQL needs the `postgres` extra: install keepmind[postgres].") from None
        given = connection_options(url)
        options: dict[str, Any] = {**_CONNECTION_DEFAULTS, **given}
        port = f":{given['port']}" if "port" in given else ""
        self.location = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self.driver_error: type[Exception] = psycopg.Error
        self.spellings = {"text": 'TEXT COLLATE "C"', "bytes": "BYTEA", "clustered": ""}
        self._added = 0
        self._make_queues()
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: _fit_to_any_pooler(psycopg.connect(**options, autocommit=True)),
            # No overflow: such connections are closed after each use, and each new one starts a server process.
            pool_size=_CONNECTIONS,
            max_overflow=0,
            pool_timeout=60,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )

    def _make_queues(self) -> None:
        self._names = QueuesByName()
        self._writing = Queue(_FOR_WRITERS)
        self._waiting = threading.Semaphore(_FOR_WAITING)

    def queue_for(self, name: str) -> contextlib.AbstractContextManager[None]:
        return self._names.turn(name)

    def connection_to_write(self) -> Queue:
        return self._writing

    def begin_write(self, name: str) -> str:
        # With no parameters, the two statements share a round trip.
        return f"BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_try_advisory_xact_lock({_lock_key(name)})"

    def finish_locking(self, driver: Any, begun: Any, name: str) -> bool:
        begun.nextset()
        if begun.fetchone()[0]:
            return True
        if not self._waiting.acquire(blocking=False):
            return False
        try:
            with stepping_aside():
                self.lock(driver, name)
        finally:
            self._waiting.release()
        return True

    def lock(self, driver: Any, name: str) -> None:
        driver.execute("SELECT pg_advisory_xact_lock(%s)", [_lock_key(name)])

    def now(self, driver: Any) -> int:
        return int(driver.execute("SELECT extract(epoch FROM clock_timestamp()) * 1000000").fetchone()[0])

    def read_version(self, driver: Any) -> int:
        found = "SELECT 1 FROM pg_tables WHERE tablename = 'km_meta' AND schemaname = ANY(current_schemas(false))"
        if driver.execute(found).fetchone() is None:
            return 0
        return int(driver.execute("SELECT value FROM km_meta WHERE name = 'format'").fetchone()[0])

    def write_version(self, driver: Any, version: int) -> None:
        driver.execute(
            "INSERT INTO km_meta VALUES ('format', %s) ON CONFLICT (name) DO UPDATE SET value = excluded.value",
            [str(version)],
        )
        # If most callers are small, statistics on `caller` make the planner scan all rows of a large caller too.
        # Without them, it assumes that each caller owns a fixed share of the table, and uses the whole index.
        for (table,) in driver.execute(_TABLES_WITH_CALLER).fetchall():
            driver.execute(f"ALTER TABLE {table} ALTER COLUMN caller SET STATISTICS 0")

    def note_growth(self, driver: Any, rows: int) -> None:
        """Analyse the tables that have doubled in size.

        A plan that was made for a small table reads all of a caller's rows, and autovacuum may be minutes away.
        """
        self._added += rows
        if self._added >= _ROWS_BETWEEN_SIZE_CHECKS:
            self._added = 0
            with contextlib.suppress(self.driver_error):
                for (table,) in driver.execute(_TABLES_THAT_DOUBLED).fetchall():
                    driver.execute(f"ANALYZE (SKIP_LOCKED) {table}")

    def scrub(self, connected: Callable[[], contextlib.AbstractContextManager[Any]]) -> None:
        """Nothing to do: the server's vacuum and WAL retention decide when erased bytes go."""

    def check(self, driver: Any) -> list[str]:
        return []

    def explain(self, error: BaseException) -> StorageError:
        # Only the first line: the others can quote stored text.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return StorageError(f"The database {self.location} failed: {cause}.")

    def close(self) -> None:
        self.engine.dispose()

    def after_fork(self) -> None:
        self.engine.dispose(close=False)
        self._make_queues()


def _fit_to_any_pooler(driver: Any) -> Any:
    """Prepare no statements behind a pooler, where each transaction may reach another server process.

    A pooler gives itself away by greeting with a process id of its own making.
    """
    try:
        if driver.execute("SELECT pg_backend_pid()").fetchone()[0] != driver.info.backend_pid:
            driver.prepare_threshold = None
    except BaseException:
        driver.close()
        raise
    return driver


def _lock_key(name: str) -> int:
    return int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8, person=b"keepmind").digest(), signed=True)
