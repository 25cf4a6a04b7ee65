"""Receipts: a call that must not happen twice leaves a row, in the same transaction as its first write.

A receipt's `result` is null while the call runs, then the bytes that its maker gave, and `DROPPED` once anything of the
caller's has been erased. The functions take SQLAlchemy's connection, because `database.py` calls them.
"""

import hashlib
import time
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Connection, delete, func, insert, select, update

from keepmind._util.checks import EVERYONE
from keepmind.store.statement import define

DROPPED = b""
_receipts = define("receipts", "id whose expires_at result")
_rows = _receipts.c


class Receipt(NamedTuple):
    result: bytes | None


@dataclass
class Claim:
    """One attempt at a call. `is_held` says that it was the first to write."""

    id: str
    caller: str
    seconds: int
    is_held: bool = False


class AlreadyClaimed(Exception):
    """Another attempt at the call has written. It is no `KeepmindError`, so that no operation handles it."""


def find(connection: Connection, id: str) -> Receipt | None:
    row = connection.execute(select(_rows.result).where(_rows.id == id)).first()
    return row and Receipt(row[0])


def take(connection: Connection, claim: Claim) -> None:
    if find(connection, claim.id):
        raise AlreadyClaimed
    row = {"id": claim.id, "whose": _digest(claim.caller), "expires_at": int(time.time()) + claim.seconds}
    connection.execute(insert(_receipts).values(row))


def finish(connection: Connection, claim: Claim, result: bytes) -> None:
    """Keep the result, unless something was erased while the call ran. Expired receipts go."""
    connection.execute(update(_receipts).where(_rows.id == claim.id, _rows.result.is_(None)).values(result=result))
    connection.execute(delete(_receipts).where(_unlocked(_rows.expires_at < int(time.time()))))


def drop_results(connection: Connection, name: str, but: Claim | None) -> None:
    """After an erasure by the writer of `name`. One that is no caller writes what every caller reads."""
    conditions = [func.coalesce(func.length(_rows.result), 1) > 0, _rows.id != (but.id if but else "")]
    if name != EVERYONE and name == name.strip():
        conditions.append(_rows.whose == _digest(name))
    connection.execute(update(_receipts).where(_unlocked(*conditions)).values(result=DROPPED))


def _unlocked(*conditions: ColumnElement[Any]) -> ColumnElement[bool]:
    """Several callers' writers reach these rows. On PostgreSQL, waiting for each other's could end in a deadlock."""
    return _rows.id.in_(select(_rows.id).where(*conditions).with_for_update(skip_locked=True))


def _digest(caller: str) -> str:
    return hashlib.sha256(caller.encode()).hexdigest()[:16]
