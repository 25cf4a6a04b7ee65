"""PostgreSQL: any server, with no extension."""

import contextlib
import hashlib
import re
from typing import Any

from sqlalchemy import create_engine

from keepmind.errors import InvalidInput, StorageError

_DEFAULTS = {
    "connect_timeout": 10,
    "application_name": "keepmind",
    "client_encoding": "utf8",
    "keepalives_idle": 30,
    "tcp_user_timeout": 30_000,
}
_STRAY_AT = re.compile(r"[^@/]*[@/][^?]*@")
_ROWS_BETWEEN_LOOKS = 1_000
_TABLES = "SELECT relname FROM pg_class c WHERE relname ~ '^km_' AND relkind = 'r' AND pg_table_is_visible(oid)"
_DOUBLED = f"{_TABLES} AND pg_relation_size(oid) / current_setting('block_size')::int > 2 * relpages + 1"
_OF_CALLERS = f"{_TABLES} AND EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attname = 'caller')"


class Postgres:
    begin_read = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    begin_write = "BEGIN ISOLATION LEVEL READ COMMITTED"

    def __init__(self, url: str) -> None:
        try:
            import psycopg
        except ImportError:
            raise StorageError("PostgreSQL needs the `postgres` extra: install keepmind[postgres].") from None
        rest = url.partition("://")[2]
        # Part of such a password would be taken for the host or the database's name, which messages show.
        if _STRAY_AT.match(rest):
            raise InvalidInput("The PostgreSQL URL is malformed. In a name or password, write @ as %40 and / as %2F.")
        try:
            given = psycopg.conninfo.conninfo_to_dict(f"postgresql://{rest}")
        except psycopg.Error:
            # The driver's message would repeat the URL, password and all.
            raise InvalidInput("The PostgreSQL URL is malformed. Write postgresql://user@host:5432/name.") from None
        options: dict[str, Any] = {**_DEFAULTS, **given}
        port = f":{given['port']}" if "port" in given else ""
        self.location = f"postgresql://{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self.driver_error: type[Exception] = psycopg.Error
        self.spellings = {"text": 'TEXT COLLATE "C"', "bytes": "BYTEA", "clustered": ""}
        self._added = 0
        self.engine = create_engine(
            "postgresql+psycopg://",
            creator=lambda: psycopg.connect(**options),
            # Connections beyond a pool's size are closed after each use, and a new one is a new server process.
            pool_size=20,
            max_overflow=0,
            pool_timeout=60,
            pool_use_lifo=True,
            pool_reset_on_return=None,
            isolation_level="AUTOCOMMIT",
            hide_parameters=True,
        )

    def lock(self, driver: Any, name: str) -> None:
        key = int.from_bytes(hashlib.blake2b(name.encode(), digest_size=8, person=b"keepmind").digest(), signed=True)
        driver.execute("SELECT pg_advisory_xact_lock(%s)", [key])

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
        # Where most callers are small, statistics say that reading all of a caller's rows is cheap, even of a large
        # one. With none for this column, a caller is taken to own a fixed share of each table.
        for (table,) in driver.execute(_OF_CALLERS).fetchall():
            driver.execute(f"ALTER TABLE {table} ALTER COLUMN caller SET STATISTICS 0")

    def note_growth(self, driver: Any, rows: int) -> None:
        """Plans that were made for small tables read all of a caller's rows, and autovacuum may be minutes away."""
        self._added += rows
        if self._added >= _ROWS_BETWEEN_LOOKS:
            self._added = 0
            with contextlib.suppress(self.driver_error):
                for (table,) in driver.execute(_DOUBLED).fetchall():
                    driver.execute(f"ANALYZE (SKIP_LOCKED) {table}")

    def scrub(self, driver: Any) -> None:
        """Erasure is logical here: the server's vacuum and WAL retention decide when the bytes go."""

    def check(self, driver: Any) -> list[str]:
        return []

    def explain(self, error: BaseException) -> StorageError:
        # Later lines can quote the row.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        return StorageError(f"The database {self.location} failed: {cause}.")

    def close(self) -> None:
        self.engine.dispose()
