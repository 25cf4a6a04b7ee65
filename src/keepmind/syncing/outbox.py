"""The entries of the local log that have not come back from the hub.

An item leaves the outbox only when a pull brings it. The hub's acknowledgement would not do: the hub can be
restored to a time after the device's cursor and before the push, and nothing would show the loss.
"""

from collections.abc import Collection, Iterable

from sqlalchemy import BigInteger, Text, bindparam, case, delete, insert, literal, select

from keepmind.facts.reader import LogEntry, is_gone, living_log
from keepmind.facts.scope import Scope
from keepmind.store.database import Transaction
from keepmind.store.statement import among, define

_OUTBOX = define("sync_outbox", "caller position kind fact_id item_id")
_ENTRY = ("position", "kind", "fact_id", "item_id")
_OWN = _OUTBOX.c.caller == bindparam("owner")
_SETTLE = delete(_OUTBOX).where(_OWN, among(_OUTBOX.c.item_id, "ids"))
_DROP_FORGOTTEN = delete(_OUTBOX).where(_OWN, is_gone(bindparam("scope"), _OUTBOX.c.kind, _OUTBOX.c.fact_id))


def add(tx: Transaction, caller: str, scope: Scope, *, after: int, through: int) -> None:
    if after < through:
        log = living_log(scope, after).c
        entries = select(*log[_ENTRY], literal(caller, Text)).where(log.position <= literal(through, BigInteger))
        tx.execute(insert(_OUTBOX).from_select([*_ENTRY, "caller"], entries))
        tx.execute(_DROP_FORGOTTEN, owner=caller, scope=scope.key)


def first(tx: Transaction, caller: str, limit: int) -> list[LogEntry]:
    """Tombstones lead, so that no other device meets a forgotten fact halfway through a long transfer."""
    order = case((_OUTBOX.c.kind == "tombstone", 0), else_=1), _OUTBOX.c.position
    rows = tx.execute(select(*_OUTBOX.c[_ENTRY]).where(_OUTBOX.c.caller == caller).order_by(*order).limit(limit))
    return [LogEntry(nonce="", **row) for row in rows.mappings()]


def settle(tx: Transaction, caller: str, item_ids: Iterable[str]) -> None:
    tx.execute(_SETTLE, owner=caller, ids=list(item_ids))


def drop_facts(tx: Transaction, caller: str, fact_ids: Collection[str]) -> None:
    if fact_ids:
        tx.execute(delete(_OUTBOX).where(_OWN, among(_OUTBOX.c.fact_id, "ids")), owner=caller, ids=list(fact_ids))


def clear(tx: Transaction, caller: str) -> None:
    tx.execute(delete(_OUTBOX).where(_OUTBOX.c.caller == caller))


def count(tx: Transaction, caller: str, scope: Scope, *, after: int, but: Collection[str]) -> int:
    """The entries in the outbox, and those of the log past the position `after`, but for those of some facts."""
    queued = select(_OUTBOX.c.fact_id).where(_OUTBOX.c.caller == caller)
    later = select(living_log(scope, after).c.fact_id)
    return sum(id not in but for id in tx.execute(queued.union_all(later)).scalars())


def forgotten(tx: Transaction, caller: str, scope: Scope, *, after: int) -> list[str]:
    """The ids of the forgotten facts that the hub may not know of."""
    queued = select(_OUTBOX.c.fact_id).where(_OUTBOX.c.caller == caller, _OUTBOX.c.kind == "tombstone")
    log = living_log(scope, after).c
    later = select(log.fact_id).where(log.kind == "tombstone")
    return list(tx.execute(queued.union(later)).scalars())
