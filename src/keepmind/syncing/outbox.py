"""The entries of the local log that have not come back from the hub.

An item leaves the outbox only when a pull brings it. The hub's acknowledgement would not do: the hub can be
restored to a time after the device's cursor and before the push, and nothing would show the loss.
"""

from collections.abc import Iterable

from sqlalchemy import BigInteger, Select, Text, bindparam, case, delete, exists, func, insert, literal, select

from keepmind.facts.queries import LogEntry
from keepmind.store import tables
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among

_OUTBOX = tables.define("sync_outbox", "caller position kind fact_id item_id")
_ENTRY = ("position", "kind", "fact_id", "item_id")
_LOG = tables.fact_log
_OWN = _OUTBOX.c.caller == bindparam("owner")
_SETTLE = Statement(delete(_OUTBOX).where(_OWN, among(_OUTBOX.c.item_id, "ids")))
_DROP_FORGOTTEN = Statement(
    delete(_OUTBOX).where(
        _OWN,
        _OUTBOX.c.kind == "revision",
        exists().where(
            tables.tombstones.c.caller == bindparam("scope"), tables.tombstones.c.fact_id == _OUTBOX.c.fact_id
        ),
    )
)


def add(tx: Transaction, caller: str, scope: str, *, after: int, through: int) -> None:
    if after < through:
        entries = _living_entries(scope, after).where(_LOG.c.position <= literal(through, BigInteger))
        tx.execute(insert(_OUTBOX).from_select([*_ENTRY, "caller"], entries.add_columns(literal(caller, Text))))
        tx.run(_DROP_FORGOTTEN, owner=caller, scope=scope)


def first(tx: Transaction, caller: str, limit: int) -> list[LogEntry]:
    """Tombstones lead, so that no other device meets a forgotten fact halfway through a long transfer."""
    order = case((_OUTBOX.c.kind == "tombstone", 0), else_=1), _OUTBOX.c.position
    rows = tx.execute(select(*_OUTBOX.c[_ENTRY]).where(_OUTBOX.c.caller == caller).order_by(*order).limit(limit))
    return [LogEntry(nonce="", **row) for row in rows.mappings()]


def settle(tx: Transaction, caller: str, item_ids: Iterable[str]) -> None:
    tx.run(_SETTLE, owner=caller, ids=list(item_ids))


def clear(tx: Transaction, caller: str) -> None:
    tx.execute(delete(_OUTBOX).where(_OUTBOX.c.caller == caller))


def count(tx: Transaction, caller: str, scope: str, *, after: int) -> int:
    """Those in the outbox, and those that the log has gained `after` it was filled."""
    queued = select(func.count()).select_from(_OUTBOX).where(_OUTBOX.c.caller == caller)
    later = select(func.count()).select_from(_living_entries(scope, after).subquery())
    return int(tx.execute(queued).scalar_one() + tx.execute(later).scalar_one())


def forgotten(tx: Transaction, caller: str, scope: str, *, after: int) -> list[str]:
    """The ids of the facts whose tombstones are among those that `count` counts."""
    queued = select(_OUTBOX.c.fact_id).where(_OUTBOX.c.caller == caller, _OUTBOX.c.kind == "tombstone")
    later = _living_entries(scope, after).where(_LOG.c.kind == "tombstone").with_only_columns(_LOG.c.fact_id)
    return list(tx.execute(queued.union(later)).scalars())


def _living_entries(scope: str, after: int) -> Select[int, str, str, str]:
    buried = exists().where(tables.tombstones.c.caller == scope, tables.tombstones.c.fact_id == _LOG.c.fact_id)
    return select(*_LOG.c[_ENTRY]).where(
        _LOG.c.caller == scope, _LOG.c.position > literal(after, BigInteger), (_LOG.c.kind != "revision") | ~buried
    )
