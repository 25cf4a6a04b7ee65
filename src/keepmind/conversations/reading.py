"""Reading transcripts. The cost of a page does not depend on the transcript's length."""

import json
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

from sqlalchemy import bindparam, case, func, literal_column, or_, select

from keepmind._util.checks import check_id
from keepmind.conversations.tables import messages
from keepmind.errors import NotFound
from keepmind.messages.content import text_of
from keepmind.messages.message import Message, decode
from keepmind.store import texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among
from keepmind.values import Page

LIVE = ""
"""The `archive_id` of messages that are in no archive."""
REPLACED = "replaced"
"""The id of the archive that holds the endings which a recorded history has replaced."""
END = 2**62

COLUMNS = messages.c[
    "id",
    "role",
    "at",
    "conversation_id",
    "position",
    "turn_id",
    "archive_id",
    "withheld",
    "withheld_parts",
    "preloaded",
]
_BODY = texts.body_of(messages.c.caller, messages.c.id)
_OF_CALLER = select(*COLUMNS, _BODY).where(messages.c.caller == bindparam("caller"))
_BETWEEN = _OF_CALLER.where(
    messages.c.conversation_id == bindparam("conversation"),
    messages.c.archive_id == bindparam("archive"),
    messages.c.position > bindparam("after"),
    messages.c.position < bindparam("before"),
).limit(bindparam("limit"))
_NEWEST = Statement(_BETWEEN.order_by(messages.c.position.desc()))
_OLDEST = Statement(_BETWEEN.order_by(messages.c.position))
# A conversation can hold very many events. Nearly all of their bodies end like this, and so need not be decoded.
_EVENT_END = '"extra":{"event":true}}'
_END_OF_BODY = func.substr(_BODY, func.length(_BODY) - literal_column(str(len(_EVENT_END) - 1)))
# The role is spelt out, or the planner could not use the partial index.
_IS_SYSTEM = messages.c.role == literal_column("'system'")
_SYSTEM = Statement(_BETWEEN.where(_IS_SYSTEM, bindparam("event_end") != _END_OF_BODY).order_by(messages.c.position))
_BY_ID = Statement(_OF_CALLER.where(among(messages.c.id, "ids")))


@dataclass(frozen=True)
class PageRequest:
    """The newest `limit` messages between two ids, or with `forwards` the oldest."""

    limit: int
    before: str | None = None
    after: str | None = None
    forwards: bool = False
    archive: str | None = None
    max_chars: int | None = None


def span(
    tx: Transaction,
    caller: str,
    conversation_id: str,
    *,
    after: int = 0,
    before: int = END,
    limit: int,
    newest: bool = False,
    archive_id: str = LIVE,
) -> list[Message]:
    """The oldest, or the newest, `limit` messages between two positions. Either way they come oldest first."""
    where = {"caller": caller, "conversation": conversation_id, "archive": archive_id}
    rows = tx.run(_NEWEST if newest else _OLDEST, **where, after=after, before=before, limit=limit)
    return [decode(row) for row in (reversed(rows) if newest else rows)]


def system_messages(
    tx: Transaction, caller: str, conversation_id: str, *, limit: int, archive_id: str = LIVE
) -> list[Message]:
    """Those that instruct a model, so no events."""
    where = {"caller": caller, "conversation": conversation_id, "archive": archive_id, "event_end": _EVENT_END}
    found = map(decode, tx.run(_SYSTEM, **where, after=0, before=END, limit=limit))
    return [message for message in found if not message.is_event]


def conversations_replying(tx: Transaction, caller: str, needles: Iterable[str], limit: int) -> list[str]:
    """The conversations whose replies' bodies hold the most of these texts, newest first. It reads every reply."""
    replies = select(messages.c.conversation_id, messages.c.at, _BODY.label("body"))
    rows = replies.where(messages.c.caller == caller, messages.c.role == "assistant").subquery()
    holds = [rows.c.body.contains(needle, autoescape=True) for needle in needles]
    held = reduce(operator.add, (func.max(case((each, 1), else_=0)) for each in holds))
    found = select(rows.c.conversation_id).where(or_(*holds)).group_by(rows.c.conversation_id)
    return list(tx.execute(found.order_by(held.desc(), func.max(rows.c.at).desc()).limit(limit)).scalars())


def by_id(tx: Transaction, caller: str, ids: Iterable[str]) -> dict[str, Message]:
    """Those of the messages that exist, archived ones included."""
    return {row[0]: decode(row) for row in tx.run(_BY_ID, caller=caller, ids=list(ids))}


def get(tx: Transaction, caller: str, conversation_id: str, id: str) -> Message:
    message = by_id(tx, caller, [id]).get(id)
    if message is None or message.conversation_id != conversation_id:
        raise NotFound(f"This conversation has no message with the id {id!r}.", param="message")
    return message


def page(tx: Transaction, caller: str, id: str, request: PageRequest, archive_id: str) -> Page[Message]:
    def position(message_id: str | None, param: str, default: int) -> int:
        return default if message_id is None else get(tx, caller, id, check_id(message_id, param)).position

    after, before = position(request.after, "after", 0), position(request.before, "before", END)
    size, newest = request.limit + 1, not request.forwards
    found = span(tx, caller, id, after=after, before=before, limit=size, newest=newest, archive_id=archive_id)
    if len(found) < size:
        return Page(tuple(found))
    return Page(tuple(found[1:]), found[1].id) if newest else Page(tuple(found[:-1]), found[-2].id)


def passage_texts(tx: Transaction, caller: str, spans: list[tuple[str, int, int]]) -> list[str]:
    """What the encoder reads for each (message id, start, end)."""
    bodies = {id: json.loads(body) for id, body in texts.read(tx, caller, {span[0] for span in spans}).items()}
    speakers = {id: f"{body['name']}: " if "name" in body else "" for id, body in bodies.items()}
    said = {id: text_of(body["content"]) for id, body in bodies.items()}
    return [speakers[id] + said[id][start:end] for id, start, end in spans]


def texts_of(tx: Transaction, caller: str, ids: Iterable[str]) -> dict[str, str]:
    """The text of each of these messages."""
    return {id: text_of(json.loads(body)["content"]) for id, body in texts.read(tx, caller, ids).items()}
