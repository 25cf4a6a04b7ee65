"""Marks, which record the id of everything that was imported.

A mark stays when its message or fact is erased, so that importing the same file again does not bring that back.
"""

from collections.abc import Iterable, Mapping

from sqlalchemy import bindparam, select, tuple_

from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, among, define

# `source` is a conversation in another system, or a system that keeps facts. `item` is an id there, `target` ours.
imported = define("imported", "caller source item target")

ITSELF = ""
"""The item that stands for a conversation, not for one of its messages."""
UNIDENTIFIED = "unidentified:"
"""The prefix of the source of a conversation that came with no id."""
RESTORED = "keepmind:"
"""The prefix of the source of a conversation from keepmind's own export."""

_OF_SOURCE = select(imported.c.item, imported.c.target).where(
    imported.c.caller == bindparam("caller"), imported.c.source == bindparam("source")
)
_CHOSEN = _OF_SOURCE.where(among(imported.c.item, "items"))
_INSERT = Insert(imported)


def restored(conversation_id: str, created_at: int) -> str:
    """Return the source of a conversation from keepmind's own export."""
    return f"{RESTORED}{created_at}:{conversation_id}"


def find(tx: Transaction, caller: str, source: str, items: Iterable[str] | None = None) -> dict[str, str]:
    """Return the id here for each marked item of `source`: for all of them, or for those among `items`."""
    if items is None:
        return dict(tx.execute(_OF_SOURCE, caller=caller, source=source).all())
    return dict(tx.execute(_CHOSEN, caller=caller, source=source, items=list(items)).all())


def add(tx: Transaction, caller: str, source: str, targets: Mapping[str, str]) -> None:
    """Mark items of `source` as imported. `targets` gives the id here for each."""
    rows = [{"caller": caller, "source": source, "item": item, "target": to} for item, to in targets.items()]
    tx.run_many(_INSERT, rows)


def unidentified_sources(tx: Transaction, caller: str) -> list[str]:
    """Return the sources of the imported conversations that came without an id."""
    theirs = imported.c.source.between(UNIDENTIFIED, f"{UNIDENTIFIED}~")
    statement = select(imported.c.source).where(imported.c.caller == caller, theirs, imported.c.item == ITSELF)
    return list(tx.execute(statement.order_by(imported.c.source)).scalars())


def page(tx: Transaction, caller: str, after: tuple[str, str] | None, limit: int) -> list[tuple[str, str, str]]:
    """Return marks as (source, item, target), sorted, starting after the (source, item) in `after`."""
    rows = imported.c
    statement = select(rows.source, rows.item, rows.target).where(rows.caller == caller)
    if after:
        statement = statement.where(tuple_(rows.source, rows.item) > after)
    return [tuple(row) for row in tx.execute(statement.order_by(rows.source, rows.item).limit(limit))]
