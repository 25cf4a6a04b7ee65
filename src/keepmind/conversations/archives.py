"""Clearing a conversation into an archive, and bringing one back."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, TableClause, bindparam, delete, func, insert, select, update

from keepmind._util.clock import from_micros, new_id, now_micros
from keepmind.conversations import catalog, leases, places, summaries
from keepmind.conversations.reading import LIVE, REPLACED
from keepmind.conversations.tables import archives, messages
from keepmind.conversations.tables import summaries as summary_rows
from keepmind.errors import NotFound
from keepmind.messages.message import Message
from keepmind.recall.indexing import passages
from keepmind.store import callers, steps
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement
from keepmind.store.steps import Kind, Work

_AT_ONCE = 128
_MOVE = update(messages).where(places.CHOSEN_MESSAGES).values(archive_id=bindparam("target"))
_IDS = Statement(
    select(archives.c.id).where(
        archives.c.caller == bindparam("owner"), archives.c.conversation_id == bindparam("chat")
    )
)


@dataclass(frozen=True)
class Archive:
    """The messages that one `clear` put aside. The archive with the id `replaced` has the endings that `record` did.

    Attributes:
        id: Pass it, or the archive itself, to `messages(archive=...)` or `restore`.
        conversation_id: The conversation that it belongs to.
        created_at: When the conversation was cleared.
        message_count: How many messages it holds.
    """

    id: str
    conversation_id: str
    created_at: datetime
    message_count: int


def _within(table: TableClause, caller: str, conversation_id: str) -> ColumnElement[bool]:
    return (table.c.caller == caller) & (table.c.conversation_id == conversation_id)


def listing(tx: Transaction, caller: str, conversation_id: str) -> list[Archive]:
    """Oldest first."""
    inside = _within(messages, caller, conversation_id) & (messages.c.archive_id == archives.c.id)
    count = select(func.count()).select_from(messages).where(inside).scalar_subquery()
    statement = select(archives.c.id, archives.c.created_at, count).where(_within(archives, caller, conversation_id))
    rows = tx.execute(statement.order_by(archives.c.created_at))
    return [Archive(id, conversation_id, from_micros(at), size) for id, at, size in rows]


def ids(tx: Transaction, caller: str, conversation_id: str) -> list[str]:
    return [row[0] for row in tx.run(_IDS, owner=caller, chat=conversation_id)]


def require(tx: Transaction, caller: str, conversation_id: str, id: str) -> None:
    this = _within(archives, caller, conversation_id) & (archives.c.id == id)
    if tx.execute(select(archives.c.id).where(this)).first() is None:
        raise NotFound(f"This conversation has no archive with the id {id!r}.", param="archive_id")


def create(tx: Transaction, caller: str, conversation_id: str, id: str, at: int) -> None:
    tx.execute(insert(archives).values(caller=caller, conversation_id=conversation_id, id=id, created_at=at))


def clear(tx: Transaction, caller: str, conversation_id: str) -> Archive | None:
    count = catalog.get(tx, caller, conversation_id).message_count
    leases.require_idle(tx, caller, conversation_id)
    if not count:
        return None
    id, at = new_id("arc"), now_micros()
    create(tx, caller, conversation_id, id, at)
    _move(tx, caller, conversation_id, LIVE, id, live_count=0)
    return Archive(id, conversation_id, from_micros(at), count)


def restore(tx: Transaction, caller: str, conversation_id: str, id: str) -> int:
    """The archive's messages take their old places, ahead of any written since. Returns how many they are."""
    count = catalog.get(tx, caller, conversation_id).message_count
    require(tx, caller, conversation_id, id)
    leases.require_idle(tx, caller, conversation_id)
    if count:
        # Neither side's summaries cover the joined transcript from its start.
        for archive_id in (LIVE, id):
            summaries.drop(tx, caller, conversation_id, archive_id=archive_id)
    tx.execute(delete(archives).where(_within(archives, caller, conversation_id), archives.c.id == id))
    inside = _within(messages, caller, conversation_id) & (messages.c.archive_id == id)
    returning: int = tx.execute(select(func.count()).select_from(messages).where(inside)).scalar_one()
    _move(tx, caller, conversation_id, id, LIVE, live_count=count + returning)
    return returning


def swap_ending(
    tx: Transaction, caller: str, conversation_id: str, going: Sequence[Message], returning: Sequence[Message]
) -> None:
    """Move live messages to the archive of replaced endings, and others back from it."""
    if not (going or returning):
        return
    leases.require_idle(tx, caller, conversation_id)
    if REPLACED not in ids(tx, caller, conversation_id):
        create(tx, caller, conversation_id, REPLACED, now_micros())
    for moving, target in ((going, REPLACED), (returning, LIVE)):
        _put(tx, caller, places.locate(tx, caller, [message.id for message in moving]), target)
    # No summary is made of instructions.
    if covered := [message.position for message in (*going, *returning) if message.role != "system"]:
        summaries.drop(tx, caller, conversation_id, archive_id=LIVE, covering=min(covered))
    count = catalog.get(tx, caller, conversation_id).message_count - len(going) + len(returning)
    catalog.set_columns(tx, caller, conversation_id, message_count=count, **_as_written_now())


def _as_written_now() -> dict[str, int]:
    return {"version": callers.new_epoch(), **dict.fromkeys(("updated_at", "written_at"), now_micros())}


def _move(tx: Transaction, caller: str, conversation_id: str, source: str, target: str, *, live_count: int) -> None:
    """The conversation is as it will be with this transaction. If there are many messages, they follow in steps."""
    of_source = _within(summary_rows, caller, conversation_id) & (summary_rows.c.archive_id == source)
    tx.execute(update(summary_rows).where(of_source).values(archive_id=target))
    # A turn whose lease ran out may still be alive. Without its id here, it can write nothing more.
    catalog.set_columns(tx, caller, conversation_id, message_count=live_count, turn_id=None, **_as_written_now())
    steps.begin(tx, Work(caller, Kind.MOVING_MESSAGES, conversation_id, {"from": source, "to": target}), _move_some)


def _move_some(tx: Transaction, work: Work) -> bool:
    found = places.first_in(tx, work.caller, work.id, _AT_ONCE, work.details["from"])
    _put(tx, work.caller, found, work.details["to"])
    return len(found) < _AT_ONCE


def _put(tx: Transaction, caller: str, found: Sequence[places.MessagePlace], archive_id: str) -> None:
    if found:
        numbers = passages.numbers_in((place.first_passage, place.passage_count) for place in found)
        passages.mark(tx, caller, numbers, passages.Hidden.ARCHIVED, hidden=archive_id != LIVE)
        tx.execute(_MOVE, owner=caller, ids=[place.id for place in found], target=archive_id)


steps.register(Kind.MOVING_MESSAGES, steps.in_units(_move_some))
