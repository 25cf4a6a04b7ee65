"""One transaction, and the ways to run SQL in it."""

import contextlib
import json
import time
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import Connection, CursorResult, Executable

from keepmind.store import combining
from keepmind.store.combining import Call
from keepmind.store.kind import DatabaseKind
from keepmind.store.sqlite import SQLite
from keepmind.store.statement import Insert, Statement

Reads = Callable[["Transaction"], object]
"""A function that makes plain reads with `Transaction.run`, and keeps nothing of what they return."""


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
        self._fetched: dict[Hashable, list[tuple[Any, ...]]] = {}
        self._clock_offset: int | None = None
        self._held_back: list[Call] | None = None

    def execute(
        self, statement: Executable, rows: Sequence[Mapping[str, Any]] | None = None, **values: Any
    ) -> CursorResult[*tuple[Any, ...]]:
        """Run a statement through SQLAlchemy: once with the named parameter `values`, or once for each of `rows`."""
        if self._fetched and not statement.is_select:
            self._fetched.clear()
        return self.connection.execute(statement, values if rows is None else rows)

    def run(self, statement: Statement, **values: Any) -> list[tuple[Any, ...]]:
        """Run a precompiled statement with the given parameters, and return its rows as tuples."""
        if statement.is_write:
            self._fetched.clear()
            if self._held_back is not None:
                self._held_back.append(Call(statement, values))
                return []
        elif self._fetched and (rows := self._fetched.get(_key(statement, values))) is not None:
            return rows
        sql, literals = statement.compiled(self.connection.dialect)
        return self._send(sql, literals | values)

    def _send(self, sql: str, values: dict[str, Any]) -> list[tuple[Any, ...]]:
        if not self.is_sqlite:
            cursor = self.driver.execute(sql, values, binary=True)
            return cursor.fetchall() if cursor.description else []
        for name, value in values.items():
            if type(value) is list:
                values[name] = json.dumps(value)
        return self.driver.execute(sql, values).fetchall()  # type: ignore[no-any-return]

    def run_many(self, statement: Insert, rows: Sequence[Mapping[str, Any]]) -> None:
        """Insert `rows`, each of which has a value for every column."""
        sql, _ = statement.compiled(self.connection.dialect)
        self.added += len(rows)
        self._fetched.clear()
        if len(rows) == 1 and self._held_back is not None:
            self._held_back.append(Call(statement, rows[0]))
        elif len(rows) == 1:
            self.driver.execute(sql, rows[0])
        else:
            for sql, values in statement.in_bulk(rows, "?" if self.is_sqlite else "%s"):
                self.driver.execute(sql, values)

    def fetch_ahead(self, reads: Reads) -> None:
        """Make all the reads of this function in one statement. Until the next write, each then needs no other.

        The function is called once, with a stand-in that answers every read with no rows. The real rows may hold only
        integers and text.
        """
        reads(rehearsal := Rehearsal())
        (row,) = self._send(*combining.reads(list(rehearsal.asked.values()), self.connection.dialect))
        for key, rows in zip(rehearsal.asked, row, strict=False):
            self._fetched[key] = list(map(tuple, json.loads(rows or "[]")))
        if not self.is_sqlite:
            self._clock_offset = row[-1] - time.monotonic_ns() // 1000

    @contextlib.contextmanager
    def writing_together(self) -> Iterator[None]:
        """On PostgreSQL, send this block's `run` and `run_many` as one statement, at its end. SQLite has no such form.

        So nothing in the block may need their effects or their results, and no two of them may touch the same row.
        """
        if self.is_sqlite:
            yield
            return
        calls = self._held_back = []
        try:
            yield
        finally:
            self._held_back = None
        if calls:
            self._send(*combining.writes(calls, self.connection.dialect))

    def lock(self, name: str) -> None:
        """Become the only writer of the caller `name` too, until this transaction ends.

        Only a writer of the shared facts may call this, and one of the common facts once it has their lock too. With
        that rule, two writers never wait for each other.
        """
        self._kind.lock(self.driver, name)

    def now(self) -> int:
        """Return the time in microseconds, on a clock that all nodes share."""
        if self._clock_offset is not None:
            return self._clock_offset + time.monotonic_ns() // 1000
        return self._kind.now(self.driver)


class NotFetched(Exception):
    """A `Replay` was asked for more than it has."""


class Rehearsal(Transaction):
    """Has no database. It notes each `run`, and answers it with no rows."""

    def __init__(self) -> None:
        self.asked: dict[Hashable, Call] = {}

    def run(self, statement: Statement, **values: Any) -> list[tuple[Any, ...]]:
        self.asked[_key(statement, values)] = Call(statement, values)
        return []


class Replay(Transaction):
    """Has only what a transaction fetched ahead, and raises `NotFetched` for anything else."""

    def __init__(self, source: Transaction) -> None:
        self._fetched = source._fetched

    def __getattr__(self, name: str) -> Any:
        """Every other way to read needs the connection."""
        raise NotFetched

    def run(self, statement: Statement, **values: Any) -> list[tuple[Any, ...]]:
        if (rows := self._fetched.get(_key(statement, values))) is None:
            raise NotFetched
        return rows


def _key(statement: Statement, values: Mapping[str, Any]) -> Hashable:
    return statement, *((name, tuple(value) if type(value) is list else value) for name, value in values.items())
