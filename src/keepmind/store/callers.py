"""Each caller's row: the counters by which every process keeps its caches true."""

import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from sqlalchemy import bindparam, column, delete, insert, inspect, select, table, update

from keepmind._util.checks import EVERYONE
from keepmind.store import texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement
from keepmind.store.tables import callers


class CallerState(NamedTuple):
    """An epoch changes, to a random value, when something is taken away; a counter only grows within one."""

    memory_enabled: int = 1
    index_epoch: int = 0
    passages: int = 0
    encoder: str = ""
    encoded: int = 0
    fact_epoch: int = 0
    fact_position: int = 0
    history_start: int = 0
    """Up to here the fact log holds only tombstones that outlived a wipe. They are no longer events."""


_UNKNOWN = CallerState()
_READ = Statement(select(*callers.c[CallerState._fields]).where(callers.c.caller == bindparam("caller")))


def new_epoch() -> int:
    return secrets.randbits(62) + 1


def state(tx: Transaction, caller: str) -> CallerState:
    rows = tx.run(_READ, caller=caller)
    return CallerState(*rows[0]) if rows else _UNKNOWN


def ensure(tx: Transaction, caller: str) -> CallerState:
    if (current := state(tx, caller)) is _UNKNOWN:
        current = CallerState(index_epoch=new_epoch(), fact_epoch=new_epoch())
        tx.execute(insert(callers).values(caller=caller, **current._asdict()))
    return current


def change(tx: Transaction, caller: str, **values: Any) -> None:
    tx.execute(update(callers).where(callers.c.caller == caller).values(**values))


def names(tx: Transaction) -> list[str]:
    return list(tx.execute(select(callers.c.caller).where(callers.c.caller != EVERYONE).order_by("caller")).scalars())


def delete_rows(tx: Transaction, key: Mapping[str, str], *, but: tuple[str, ...] = ()) -> None:
    """Delete the matching rows of every table that has these columns, so that no later table is overlooked."""
    if "km_tables" not in tx.connection.info:
        found = inspect(tx.connection).get_multi_columns()
        tx.connection.info["km_tables"] = {
            name: {each["name"] for each in columns} for (_, name), columns in found.items() if name.startswith("km_")
        }
    for name, columns in tx.connection.info["km_tables"].items():
        if name not in ("km_texts", *but) and key.keys() <= columns:
            tx.execute(delete(table(name)).where(*(column(each) == value for each, value in key.items())))
    tx.erased = True


def erase(tx: Transaction, caller: str) -> None:
    texts.erase_all(tx, caller)
    delete_rows(tx, {"caller": caller})
