"""Precompiled statements for the hot paths, and SQL constructs that the two databases spell differently.

The ordinary way to run SQL is `Transaction.execute`. A `Statement` is compiled once and runs on the driver itself,
which skips SQLAlchemy's work for each call. `benchmarks.plumbing` shows where that pays:

- An append runs several tiny statements, and SQLAlchemy's work for them would nearly equal all the rest. Saving a
  fact, reading a page of messages and building a context, with its recall, gain too. Use a `Statement` only there,
  and for what `combining` joins.
- `Insert.in_bulk` puts many rows in one statement. `executemany` gives up the interpreter's lock at each row, and
  beside a busy thread waits to get it back, while every other writer waits for this one.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    ClauseElement,
    ColumnElement,
    Dialect,
    TableClause,
    TypeDecorator,
    bindparam,
    column,
    insert,
    table,
)
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement
from sqlalchemy.types import NullType


class Statement:
    """A SQLAlchemy Core statement with named parameters, for `Transaction.run`.

    Example:
        >>> _READ = Statement(select(texts.c.body).where(texts.c.id == bindparam("id")))
        >>> tx.run(_READ, id="msg_1")
    """

    def __init__(self, clause: ClauseElement) -> None:
        self.clause = clause
        self.is_write = clause.is_dml
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def compiled(self, dialect: Dialect) -> tuple[str, dict[str, Any]]:
        """Return the SQL for `dialect`, and the values of the literals in it."""
        if dialect.name not in self._compiled:
            result = self.clause.compile(dialect=dialect)
            literals = {name: value for name, value in (result.params or {}).items() if value is not None}
            self._compiled[dialect.name] = (str(result), literals)
        return self._compiled[dialect.name]


class Insert(Statement):
    """An insert into `table` with a parameter for each column, named like the column."""

    def __init__(self, table: TableClause) -> None:
        self._table, self._names = table.name, [each.name for each in table.c]
        super().__init__(insert(table).values({name: bindparam(name) for name in self._names}))

    def in_bulk(self, rows: Sequence[Mapping[str, Any]], placeholder: str) -> Iterator[tuple[str, list[Any]]]:
        """Yield statements that together insert `rows`, each with its values.

        They come in only a few sizes, so that the driver can keep them all prepared.

        Args:
            rows: A value for every column, in each row.
            placeholder: How the driver spells a positional parameter.
        """
        head = f"INSERT INTO {self._table} ({','.join(self._names)}) VALUES "
        placeholders = ",".join([placeholder] * len(self._names))
        start = 0
        for size in (128, 32, 8, 1):
            while len(rows) - start >= size:
                values = [row[name] for row in rows[start : start + size] for name in self._names]
                yield head + ",".join([f"({placeholders})"] * size), values
                start += size


class _List(TypeDecorator[list[Any]]):
    """A list as one parameter: an array for PostgreSQL, and JSON for SQLite, which has no arrays."""

    impl = NullType
    cache_ok = True

    def process_bind_param(self, value: list[Any] | None, dialect: Dialect) -> object:
        return json.dumps(value) if dialect.name == "sqlite" else value


class _Among(FunctionElement[Any]):
    inherit_cache = True


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[Any]:
    """The condition that `column` is in the list passed as `parameter`.

    Unlike `in_`, it gives the same SQL for a list of any length. It works in a `Statement` too.
    """
    return _Among(column, bindparam(parameter, type_=_List))


@compiles(_Among)
def _compile_among(element: _Among, compiler: SQLCompiler, **options: Any) -> str:
    column, values = (compiler.process(clause, **options) for clause in element.clauses)
    if compiler.dialect.name == "sqlite":
        return f"{column} IN (SELECT value FROM json_each({values}))"
    return f"{column} = ANY({values})"


class _Joined(FunctionElement[Any]):
    inherit_cache = False

    def __init__(self, column: ColumnElement[Any], *, sqlite: str, postgresql: str) -> None:
        super().__init__(column)
        self.forms = {"sqlite": sqlite, "postgresql": postgresql}


def joined_lines(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """An aggregate: the values as text, one on each line."""
    return _Joined(column, sqlite="group_concat({}, '\n')", postgresql="string_agg(({})::text, '\n')")


def joined_hex(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """An aggregate: the byte strings in hexadecimal, one on each line."""
    return _Joined(column, sqlite="group_concat(hex({}), '\n')", postgresql="string_agg(encode({}, 'hex'), '\n')")


def joined_bytes(column: ColumnElement[Any]) -> ColumnElement[Any]:
    """An aggregate: the byte strings end to end."""
    return _Joined(column, sqlite="CAST(group_concat({}, '') AS BLOB)", postgresql="string_agg({}, '')")


@compiles(_Joined)
def _compile_joined(element: _Joined, compiler: SQLCompiler, **options: Any) -> str:
    return element.forms[compiler.dialect.name].format(compiler.process(element.clauses, **options))


def define(name: str, columns: str) -> TableClause:
    """The table `km_<name>` with these columns. Their types and keys are in the migrations."""
    return table(f"km_{name}", *(column(each) for each in columns.split()))
