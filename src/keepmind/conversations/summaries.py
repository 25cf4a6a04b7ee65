"""Rolling summaries. Each covers a conversation from its start through one position."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import bindparam, delete, insert, select

from keepmind._util.checks import dump_json, storable
from keepmind._util.clock import from_micros, new_id, now_micros, to_micros
from keepmind.conversations import catalog
from keepmind.conversations.reading import END, LIVE
from keepmind.conversations.tables import summaries
from keepmind.store import texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement


@dataclass(frozen=True)
class Summary:
    """What a model wrote about a conversation, from its start through one message.

    Attributes:
        id: As `Context.summary_id` names it.
        text: The summary.
        through: The position of the last message that it covers.
        created_at: When it was written.
    """

    id: str
    text: str
    through: int
    created_at: datetime


_THESE = (
    (summaries.c.caller == bindparam("caller"))
    & (summaries.c.conversation_id == bindparam("conversation"))
    & (summaries.c.archive_id == bindparam("archive"))
)
_NEWEST = Statement(
    select(*summaries.c["id", "through", "created_at"], texts.body_of(summaries.c.caller, summaries.c.id))
    .where(_THESE)
    .order_by(summaries.c.through.desc())
    .limit(bindparam("limit"))
)
_PLACES = (
    select(*summaries.c["conversation_id", "archive_id"]).where(summaries.c.caller == bindparam("caller")).distinct()
)
_DROP = delete(summaries).where(_THESE, summaries.c.through >= bindparam("first")).returning(summaries.c.id)


def listing(
    tx: Transaction, caller: str, conversation_id: str, *, archive_id: str = LIVE, limit: int = END
) -> list[Summary]:
    """The newest `limit`, oldest first."""
    rows = tx.run(_NEWEST, caller=caller, conversation=conversation_id, archive=archive_id, limit=limit)
    return [Summary(id, json.loads(body), through, from_micros(at)) for id, through, at, body in reversed(rows)]


def latest(tx: Transaction, caller: str, conversation_id: str) -> Summary | None:
    return next(iter(listing(tx, caller, conversation_id, limit=1)), None)


def save(
    tx: Transaction, caller: str, conversation_id: str, text: str, *, through: int, version: int
) -> Summary | None:
    """Store a summary, unless the conversation's `version` has moved on since its messages were read."""
    info, newest = catalog.find(tx, caller, conversation_id), latest(tx, caller, conversation_id)
    if info is None or info.version != version or (newest and newest.through >= through):
        return None
    summary = Summary(new_id("sum"), storable(text), through, from_micros(now_micros()))
    put(tx, caller, conversation_id, summary)
    return summary


def put(tx: Transaction, caller: str, conversation_id: str, summary: Summary, *, archive_id: str = LIVE) -> None:
    place = {"caller": caller, "conversation_id": conversation_id, "archive_id": archive_id}
    at = to_micros(summary.created_at)
    tx.execute(insert(summaries).values(**place, through=summary.through, id=summary.id, created_at=at))
    texts.put(tx, caller, {summary.id: dump_json(summary.text)})


def reword(tx: Transaction, caller: str, summary: Summary, text: str) -> None:
    """Erase a summary's text, and give it this one."""
    texts.erase(tx, caller, [summary.id])
    texts.put(tx, caller, {summary.id: dump_json(text)})


def drop(tx: Transaction, caller: str, conversation_id: str, *, archive_id: str = LIVE, covering: int = 0) -> None:
    """Erase the summaries that cover this position or a later one."""
    rows = tx.execute(_DROP, caller=caller, conversation=conversation_id, archive=archive_id, first=covering)
    texts.erase(tx, caller, (row[0] for row in rows))


def erase(tx: Transaction, caller: str, ids: list[str]) -> None:
    if ids:
        tx.execute(delete(summaries).where(summaries.c.caller == caller, summaries.c.id.in_(ids)))
        texts.erase(tx, caller, ids)


def everywhere(tx: Transaction, caller: str) -> Iterable[tuple[str, str, Summary]]:
    """All of a caller's summaries, each with its conversation's id and its archive's."""
    for conversation_id, archive_id in tx.execute(_PLACES, caller=caller).all():
        for summary in listing(tx, caller, conversation_id, archive_id=archive_id):
            yield conversation_id, archive_id, summary
