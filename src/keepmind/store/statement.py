"""Statements that are compiled once and run on the driver itself, for the paths where microseconds count."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from sqlalchemy import ClauseElement, ColumnElement, Dialect, TableClause, bindparam, insert
from sqlalchemy.ext.compiler import compiles
from sqlalchemy.sql.compiler import SQLCompiler
from sqlalchemy.sql.functions import FunctionElement


class Statement:
    """A Core statement with named parameters. `Transaction.run` gives its rows as plain tuples."""

    def __init__(self, clause: ClauseElement) -> None:
        self._clause = clause
        self._compiled: dict[str, tuple[str, dict[str, Any]]] = {}

    def compiled(self, dialect: Dialect) -> tuple[str, dict[str, Any]]:
        """The SQL, and the values of the literals in it."""
        if dialect.name not in self._compiled:
            result = self._clause.compile(dialect=dialect)
            literals = {name: value for name, value in (result.params or {}).items() if value is not None}
            self._compiled[dialect.name] = (str(result), literals)
        return self._compiled[dialect.name]


class Insert(Statement):
    def __init__(self, table: TableClause) -> None:
        self._table, self._names = table.name, [each.name for each in table.c]
        super().__init__(insert(table).values({name: bindparam(name) for name in self._names}))

    def in_bulk(self, rows: Sequence[Mapping[str, Any]], mark: str) -> Iterator[tuple[str, list[Any]]]:
        """Statements of many rows each, with their values. Few sizes are used, so that all stay compiled."""
        head = f"INSERT INTO {self._table} ({','.join(self._names)}) VALUES "
        marks = ",".join([mark] * len(self._names))
        start = 0
        for size in (128, 32, 8, 1):
            while len(rows) - start >= size:
                values = [row[name] for row in rows[start : start + size] for name in self._names]
                yield head + ",".join([f"({marks})"] * size), values
                start += size


def insert_row(table: TableClause) -> Insert:
    """An insert that takes every column by its name."""
    return Insert(table)


class _Among(FunctionElement[Any]):
    inherit_cache = True


def among(column: ColumnElement[Any], parameter: str) -> ColumnElement[Any]:
    """In a `Statement`: the column is in the list given as `parameter`, however long that is."""
    return _Among(column, bindparam(parameter))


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
