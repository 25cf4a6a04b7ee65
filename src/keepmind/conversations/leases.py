"""One turn at a time in a conversation, across processes. A lease that is not renewed runs out."""

import json
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from sqlalchemy import ColumnElement, Exists, Select, bindparam, column, exists, select, text, tuple_, update

from keepmind.conversations import catalog
from keepmind.conversations.tables import conversations
from keepmind.errors import Busy
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement

LEASE_SECONDS = 10.0
COLUMNS = ("turn_id", "turn_expires", "turn_stopped", "turn_withheld")


class Lease(NamedTuple):
    """A conversation, and the turn or other work that holds it."""

    caller: str
    conversation_id: str
    holder: str


_READ = Statement(select(*conversations.c["turn_id", "turn_expires", "turn_stopped"]).where(catalog.THIS_ONE))


def running_turn(tx: Transaction, caller: str, conversation_id: str, kept: Collection[str] = ()) -> str | None:
    """The holders in `kept` are known to be alive, even if their leases could not be renewed in time."""
    for turn_id, expires, _ in tx.run(_READ, owner=caller, conversation=conversation_id):
        if turn_id is not None and (turn_id in kept or expires > tx.now()):
            return str(turn_id)
    return None


def require_idle(tx: Transaction, caller: str, conversation_id: str, kept: Collection[str] = ()) -> None:
    if running_turn(tx, caller, conversation_id, kept):
        raise Busy("A turn is running in this conversation. Stop it first, or wait for it to end.")


def acquire(tx: Transaction, caller: str, conversation_id: str, turn_id: str, kept: Collection[str] = ()) -> None:
    require_idle(tx, caller, conversation_id, kept)
    catalog.set_columns(tx, caller, conversation_id, **columns_for(tx, turn_id))


def columns_for(tx: Transaction, holder: str | None) -> dict[str, Any]:
    """The values of `COLUMNS` for a new lease, or with `None` for a conversation that is free."""
    return dict(zip(COLUMNS, (holder, _expiry(tx) if holder else 0, 0, 0), strict=True))


def status(tx: Transaction, caller: str, conversation_id: str, turn_id: str) -> Literal["held", "stopped", "lost"]:
    for holder, _, stopped in tx.run(_READ, owner=caller, conversation=conversation_id):
        if holder == turn_id:
            return "stopped" if stopped else "held"
    return "lost"


def release(tx: Transaction, caller: str, conversation_id: str, turn_id: str) -> None:
    if status(tx, caller, conversation_id, turn_id) != "lost":
        catalog.set_columns(tx, caller, conversation_id, **columns_for(tx, None))


def request_stop(tx: Transaction, caller: str, conversation_id: str, kept: Collection[str] = ()) -> bool:
    """Whether there was a turn to stop."""
    if not running_turn(tx, caller, conversation_id, kept):
        return False
    catalog.set_columns(tx, caller, conversation_id, turn_stopped=1)
    return True


def _expiry(tx: Transaction) -> int:
    return tx.now() + int(LEASE_SECONDS * 1e6)


def withhold_rest(tx: Transaction, caller: str, conversation_id: str) -> None:
    """Whatever the model says in the running turn from now on is withheld."""
    catalog.set_columns(tx, caller, conversation_id, turn_withheld=1)


def is_held(caller: ColumnElement[Any], id: ColumnElement[Any], turn_id: ColumnElement[Any], now: int) -> Exists:
    """A test for another table's query: whether this turn holds this conversation."""
    rows = conversations.c
    return exists().where(rows.caller == caller, rows.id == id, rows.turn_id == turn_id, rows.turn_expires > now)


class _ForMany:
    """The statements on a whole list of leases, which is passed as JSON. `listing` reads that list as a table."""

    def __init__(self, listing: str) -> None:
        given = text(listing).columns(*map(column, ("place", *Lease._fields))).subquery("given")
        row = conversations.alias("held")
        holds = (row.c.caller == given.c.caller) & (row.c.id == given.c.conversation_id)
        holds &= row.c.turn_id == given.c.holder

        def unless(condition: ColumnElement[bool]) -> Select[Any]:
            # PostgreSQL turns NOT EXISTS into a join, for which it may read every caller's conversations.
            return select(given.c.place).where(select(row.c.id).where(holds, condition).scalar_subquery().is_(None))

        self.interrupted = unless(row.c.turn_stopped == 0)
        self.ended = unless(row.c.turn_expires > bindparam("now"))
        # One caller's slow write must not hold up the renewal of the others' leases.
        free = select(row.c.caller, row.c.id).join_from(given, row, holds).with_for_update(of=row, skip_locked=True)
        chosen = tuple_(*conversations.c["caller", "id"]).in_(free)
        self.renew = update(conversations).where(chosen).values(turn_expires=bindparam("until"))


_ON_SQLITE = _ForMany(
    "SELECT key AS place, json_extract(value, '$[0]') AS caller, json_extract(value, '$[1]') AS conversation_id,"
    " json_extract(value, '$[2]') AS holder FROM json_each(:leases)"
)
_ON_POSTGRES = _ForMany(
    "SELECT number - 1 AS place, lease->>0 AS caller, lease->>1 AS conversation_id, lease->>2 AS holder"
    " FROM jsonb_array_elements(CAST(:leases AS jsonb)) WITH ORDINALITY AS listed(lease, number)"
)


def _for_many(tx: Transaction) -> _ForMany:
    return _ON_SQLITE if tx.is_sqlite else _ON_POSTGRES


def renew(tx: Transaction, leases: Sequence[Lease]) -> None:
    """Renew those that are not lost, of any callers. It needs no caller's lock."""
    tx.execute(_for_many(tx).renew, leases=json.dumps(leases), until=_expiry(tx))


def interrupted(tx: Transaction, leases: Sequence[Lease]) -> list[Lease]:
    """Those that are lost, or whose holders have been asked to stop."""
    return [leases[place] for (place,) in tx.execute(_for_many(tx).interrupted, leases=json.dumps(leases))]


def ended(tx: Transaction, leases: Sequence[Lease]) -> list[Lease]:
    """Those that are released, or have run out."""
    return [leases[place] for (place,) in tx.execute(_for_many(tx).ended, leases=json.dumps(leases), now=tx.now())]
