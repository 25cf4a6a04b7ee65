"""One transaction, and the ways to run SQL in it."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable

from keepmind.store.kind import DatabaseKind
from keepmind.store.sqlite import SQLite
from keepmind.store.statement import Insert, Statement


class Transaction:
    """One transaction, from `Database.read` or `Database.write`.

    Attributes:
        connection: SQLAlchemy's connection.
        driver: The sqlite3 or psycopg connection under it.
        begun: What its first statement returned.
        erased: Set this after removing something that must also leave the database's files.
        added: How many rows `run_many` has inserted.
        after_commit: Functions to call once the write is durable.
        waited: For how many seconds it waited for other writers.
        left: The work that it has left to be done in steps: see `steps.leave`.
    """

    def __init__(self, kind: DatabaseKind, connection: Connection) -> None:
        self._kind = kind
        self.connection = connection
        self.driver: Any = connection.connection.driver_connection
        self.is_sqlite = isinstance(kind, SQLite)
        self.begun: Any = None
        self.erased = False
        self.added = 0
        self.after_commit: list[Callable[[], None]] = []
        self.waited = 0.0
        self.left: list[Any] = []

    def execute(
        self, statement: Executable, rows: Sequence[Mapping[str, Any]] | None = None, **values: Any
    ) -> CursorResult[*tuple[Any, ...]]:
        """Run a statement through SQLAlchemy: once with the named parameter `values`, or once for each of `rows`."""
        return self.connection.execute(statement, values if rows is None else rows)

    def run(self, statement: Statement, **values: Any) -> list[tuple[Any, ...]]:
        """Run a precompiled statement with the given parameters, and return its rows as tuples."""
        sql, literals = statement.compiled(self.connection.dialect)
        if not self.is_sqlite:
            cursor = self.driver.execute(sql, literals | values, binary=True)
            return cursor.fetchall() if cursor.description else []
        for name, value in values.items():
            if type(value) is list:
                values[name] = json.dumps(value)
        return self.driver.execute(sql, literals | values).fetchall()  # type: ignore[no-any-return]

    def run_many(self, statement: Insert, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert `rows`, each of which has a value for every column."""
        sql, _ = statement.compiled(self.connection.dialect)
        self.added += len(rows)
        if len(rows) == 1:
            self.driver.execute(sql, rows[0])
        else:
            for sql, values in statement.in_bulk(rows, "?" if self.is_sqlite else "%s"):
                self.driver.execute(sql, values)

    def lock(self, name: str) -> None:
        """Become the only writer of the caller `name` too, until this transaction ends.

        Only a writer of the shared facts may call this, and one of the common facts once it has their lock too. With
        that rule, two writers never wait for each other.
        """
        self._kind.lock(self.driver, name)

    def now(self) -> int:
        """Return the time in microseconds, on a clock that all nodes share."""
        return self._kind.now(self.driver)
