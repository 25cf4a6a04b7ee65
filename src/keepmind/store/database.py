"""The database and its transactions."""

import contextlib
import json
import os
import secrets
import threading
from collections import deque
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable, insert, select
from sqlalchemy.exc import SQLAlchemyError

from keepmind.errors import InvalidInput, StorageError
from keepmind.store.kind import DatabaseKind, refuse_newer
from keepmind.store.migrations import MIGRATIONS
from keepmind.store.postgres import Postgres
from keepmind.store.sqlite import SQLite
from keepmind.store.statement import Insert, Statement
from keepmind.store.tables import define

# No caller can have this name.
DEPLOYMENT = "\ndeployment"
_meta = define("meta", "name value")


class Transaction:
    """One transaction.

    Set `erased` when it removes something that must also leave the files. The functions in `after_commit` are called
    once a write is durable.
    """

    def __init__(self, backend: DatabaseKind, connection: Connection) -> None:
        self._backend = backend
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        self.is_sqlite = isinstance(backend, SQLite)
        self.erased = False
        self.added = 0
        self.after_commit: list[Callable[[], None]] = []

    def execute(
        self, statement: Executable, rows: Sequence[Mapping[str, Any]] | None = None
    ) -> CursorResult[*tuple[Any, ...]]:
        return self.connection.execute(statement, rows)

    def run(self, statement: Statement, **values: Any) -> list[tuple[Any, ...]]:
        cursor = self.cursor(statement, **values)
        return cursor.fetchall() if self.is_sqlite or cursor.description else []

    def cursor(self, statement: Statement, **values: Any) -> Any:
        """The driver's cursor, for a result that is best read in parts."""
        sql, literals = statement.compiled(self.connection.dialect)
        if not self.is_sqlite:
            return self.driver.execute(sql, literals | values, binary=True)
        for name, value in values.items():
            if type(value) is list:
                values[name] = json.dumps(value)
        return self.driver.execute(sql, literals | values)

    def run_many(self, statement: Insert, rows: Sequence[Mapping[str, Any]]) -> None:
        sql, _ = statement.compiled(self.connection.dialect)
        self.added += len(rows)
        if len(rows) == 1:
            self.driver.execute(sql, rows[0])
        else:
            # `executemany` lets go of the interpreter at each row, and on a busy server waits to get it back, while
            # every other writer waits for this one.
            for sql, values in statement.in_bulk(rows, "?" if self.is_sqlite else "%s"):
                self.driver.execute(sql, values)

    def lock(self, name: str) -> None:
        """Also write as `name`. Only a writer of the shared facts may, which rules out deadlock."""
        self._backend.lock(self.driver, name)

    def now(self) -> int:
        """Microseconds on a clock that all nodes share."""
        return self._backend.now(self.driver)


class Database:
    """A migrated store. Safe to share between threads."""

    def __init__(self, target: str | os.PathLike[str]) -> None:
        self.backend = _open_backend(target)
        self.location = self.backend.location
        self.is_sqlite = isinstance(self.backend, SQLite)
        self._writing = self._writers_queue()
        self._closed = False
        # On SQLite, the pool's checkout would cost a tenth of an append.
        self._at_hand: deque[Connection] = deque()
        try:
            self._migrate()
        except BaseException:
            self.close()
            raise

    @contextlib.contextmanager
    def read(self) -> Iterator[Transaction]:
        """A consistent snapshot. Keep it short: on SQLite it holds up erasure."""
        with self._connected(self.backend.begin_read) as tx:
            yield tx
            tx.driver.execute("COMMIT")

    @contextlib.contextmanager
    def write(self, name: str) -> Iterator[Transaction]:
        """The only writer of the caller or scope `name`. The block's end is a durable commit. Never nest two."""
        with self._writing, self._connected(self.backend.begin_write) as tx:
            tx.lock(name)
            yield tx
            tx.driver.execute("COMMIT")
            self.backend.note_growth(tx.driver, tx.added)
        for callback in tx.after_commit:
            callback()
        if tx.erased:
            self.scrub()

    def scrub(self) -> None:
        """Remove from the files what earlier commits erased."""
        if self.is_sqlite:
            with self._connected("SELECT 1") as tx:
                self.backend.scrub(tx.driver)

    def vacuum(self) -> None:
        """Give the space of erased data back. On SQLite this rewrites the file, and writers wait meanwhile."""
        with self._writing, self._connected("SELECT 1") as tx:
            if self.is_sqlite:
                tx.driver.execute("DELETE FROM km_texts WHERE id IS NULL")
                # The new copy would otherwise be built in memory.
                tx.driver.execute("PRAGMA temp_store=FILE")
            tx.driver.execute("VACUUM")
            tx.connection.invalidate()
        self.scrub()

    def check(self) -> list[str]:
        """What is damaged, after reading the whole store."""
        with self.read() as tx:
            return self.backend.check(tx.driver)

    def secret(self, name: str) -> str:
        """A random value of this deployment, made on first use and the same for every node."""
        find = select(_meta.c.value).where(_meta.c.name == name)
        with self.read() as tx:
            value: str | None = tx.execute(find).scalar()
        if value is None:
            with self.write(DEPLOYMENT) as tx:
                if (value := tx.execute(find).scalar()) is None:
                    value = secrets.token_hex(32)
                    tx.execute(insert(_meta).values(name=name, value=value))
        return value

    def before_fork(self) -> None:
        """Close the idle connections. SQLite's record of its file locks must not reach a child, which has none."""
        self._drop_those_at_hand()
        self.backend.engine.pool.dispose()

    def after_fork(self) -> None:
        self._at_hand = deque()
        self.backend.engine.dispose(close=False)
        self._writing = self._writers_queue()

    def _writers_queue(self) -> contextlib.AbstractContextManager[object]:
        # SQLite's own wait is a sleep, in which a busy thread would starve the others.
        return threading.Lock() if self.is_sqlite else contextlib.nullcontext()

    def close(self) -> None:
        self._closed = True
        self._drop_those_at_hand()
        self.backend.close()

    @contextlib.contextmanager
    def _connected(self, first_statement: str) -> Iterator[Transaction]:
        if self._closed:
            raise StorageError("This memory is closed.")
        try:
            tx = self._begin(first_statement)
            try:
                yield tx
            except BaseException:
                self._roll_back(tx)
                raise
            finally:
                self._put_back(tx.connection)
        except (SQLAlchemyError, self.backend.driver_error) as error:
            raise self.backend.explain(getattr(error, "orig", None) or error) from error

    def _put_back(self, connection: Connection) -> None:
        if self.is_sqlite and not (self._at_hand or connection.invalidated):
            self._at_hand.append(connection)
            if self._closed:
                self._drop_those_at_hand()
            return
        if self._closed:
            connection.invalidate()
        connection.close()

    def _drop_those_at_hand(self) -> None:
        with contextlib.suppress(IndexError):
            while connection := self._at_hand.pop():
                connection.invalidate()
                connection.close()

    def _connect(self) -> Connection:
        try:
            return self._at_hand.pop()
        except IndexError:
            return self.backend.engine.connect()

    def _begin(self, statement: str) -> Transaction:
        while True:
            pooled = not self.is_sqlite and self.backend.engine.pool.checkedin()  # type: ignore[attr-defined]
            tx = Transaction(self.backend, self._connect())
            try:
                tx.driver.execute(statement)
            except BaseException as error:
                tx.connection.invalidate()
                tx.connection.close()
                if not pooled or not isinstance(error, self.backend.driver_error):
                    raise
                # The server restarted, so every idle connection is as dead as this one.
                self.backend.engine.dispose()
            else:
                return tx

    def _roll_back(self, tx: Transaction) -> None:
        try:
            tx.driver.rollback()
        except self.backend.driver_error:
            tx.connection.invalidate()

    def _migrate(self) -> None:
        with self.read() as tx:
            if self.backend.read_version(tx.driver) == len(MIGRATIONS):
                return
        with self.write(DEPLOYMENT) as tx:
            version = self.backend.read_version(tx.driver)
            refuse_newer(self.location, version, len(MIGRATIONS))
            for script in MIGRATIONS[version:]:
                for statement in filter(str.strip, script.format(**self.backend.spellings).split(";")):
                    tx.driver.execute(statement)
            self.backend.write_version(tx.driver, len(MIGRATIONS))


def sqlite_path(target: str) -> str | None:
    """The file that a path or a sqlite:/// URL names; `None` for any other URL."""
    scheme, separator, rest = target.partition("://")
    if not separator:
        return target
    return rest[1:] if scheme.lower() == "sqlite" and rest.startswith("/") else None


def _open_backend(target: str | os.PathLike[str]) -> DatabaseKind:
    if not isinstance(target, str | os.PathLike) or not os.fspath(target):
        raise InvalidInput("db must be a path or a postgresql:// URL.", param="db")
    if (path := sqlite_path(os.fspath(target))) is not None:
        return SQLite(path)
    scheme = os.fspath(target).partition("://")[0]
    if scheme.lower() in ("postgresql", "postgres", "postgresql+psycopg"):
        return Postgres(os.fspath(target))
    raise InvalidInput(f"A {scheme}:// database is not supported. Give a path or a postgresql:// URL.", param="db")
