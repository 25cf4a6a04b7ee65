"""Making one SQL statement of several, so that each table's owner keeps its own and they share a round trip."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, cast

from sqlalchemy import Dialect, Select

from keepmind.store.statement import Statement

_POSTGRES_NOW = "CAST(extract(epoch FROM clock_timestamp()) * 1000000 AS bigint)"


class Call(NamedTuple):
    """A statement with the values of its parameters."""

    statement: Statement
    values: Mapping[str, Any]


def reads(calls: Sequence[Call], dialect: Dialect) -> tuple[str, dict[str, Any]]:
    """One row, with each query's rows as a JSON array. On PostgreSQL, the time follows as a last column."""
    return _reads_sql(tuple(call.statement for call in calls), dialect), _values(calls, dialect)


def writes(calls: Sequence[Call], dialect: Dialect) -> tuple[str, dict[str, Any]]:
    """For PostgreSQL alone. The writes do not see each other, so no two may touch the same row."""
    return _writes_sql(tuple(call.statement for call in calls), dialect), _values(calls, dialect)


def _values(calls: Sequence[Call], dialect: Dialect) -> dict[str, Any]:
    return {
        f"p{place}_{name}": value
        for place, (statement, values) in enumerate(calls)
        for name, value in {**statement.compiled(dialect)[1], **values}.items()
    }


def _with_own_parameters(statements: Sequence[Statement], dialect: Dialect) -> list[str]:
    before_name = re.compile(r"(?<=[ (,]:)(?=[a-z])" if dialect.name == "sqlite" else r"(?<=%\()")
    return [before_name.sub(f"p{place}_", each.compiled(dialect)[0]) for place, each in enumerate(statements)]


@lru_cache(64)
def _reads_sql(statements: tuple[Statement, ...], dialect: Dialect) -> str:
    is_sqlite = dialect.name == "sqlite"
    as_json = "json_group_array(json_array({}))" if is_sqlite else "CAST(json_agg(json_build_array({})) AS text)"
    columns = []
    for statement, sql in zip(statements, _with_own_parameters(statements, dialect), strict=True):
        names = ", ".join(f"c{at}" for at in range(len(cast(Select[Any], statement.clause).selected_columns)))
        columns.append(f"(WITH found ({names}) AS ({sql}) SELECT {as_json.format(names)} FROM found)")
    return f"SELECT {', '.join(columns if is_sqlite else [*columns, _POSTGRES_NOW])}"


@lru_cache(64)
def _writes_sql(statements: tuple[Statement, ...], dialect: Dialect) -> str:
    *first, last = _with_own_parameters(statements, dialect)
    return f"WITH {', '.join(f'w{place} AS ({sql})' for place, sql in enumerate(first))} {last}" if first else last
