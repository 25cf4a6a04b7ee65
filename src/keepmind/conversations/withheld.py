"""Keeping parts of stored messages from models, letting them back in, and keeping the index in step."""

import dataclasses
import json
from collections.abc import Iterable, Mapping, Sequence

from sqlalchemy import bindparam, update

from keepmind._util.checks import dump_json
from keepmind._util.clock import to_micros
from keepmind.conversations import catalog, places, reading
from keepmind.conversations.tables import messages
from keepmind.errors import Conflict
from keepmind.messages import withheld
from keepmind.messages.drafts import passages_of
from keepmind.messages.message import TEXT, Message, Parts, Span, encode_parts
from keepmind.recall.indexing import passages
from keepmind.recall.indexing.passages import Hidden, PlacedMessage
from keepmind.store import callers, texts
from keepmind.store.database import Transaction

_SET = (
    update(messages)
    .where(messages.c.caller == bindparam("owner"), messages.c.id == bindparam("message"))
    .values(
        withheld=bindparam("is_withheld"),
        withheld_parts=bindparam("parts"),
        first_passage=bindparam("first"),
        passage_count=bindparam("count"),
    )
)


def withhold(tx: Transaction, caller: str, parts: Mapping[str, Parts]) -> list[Message]:
    """Add these parts, by message id, to what is withheld. Returns the messages that changed, as they are now."""
    changed = []
    for message in reading.by_id(tx, caller, parts).values() if parts else ():
        if (now := with_more(message, parts[message.id])) != message:
            changed.append(now)
    _store(tx, caller, changed)
    return changed


def with_more(message: Message, parts: Parts) -> Message:
    """The message as it is once these parts are withheld too."""
    earlier = [message.withheld_parts] if message.withheld else []
    return dataclasses.replace(message, withheld=True, withheld_parts=withheld.together(message, parts, *earlier))


def readmit(tx: Transaction, caller: str, message: Message, spans: Sequence[Span] | None = None) -> Message:
    """Stop withholding these spans of the message's text, or else all of the message."""
    left: Parts = {}
    if spans is not None:
        if any(span not in message.withheld_spans for span in spans):
            raise Conflict("What is withheld of this message has changed. Read it again.", param="spans")
        if not spans:
            return message
        others = tuple(span for span in message.withheld_spans if span not in spans)
        left = {place: each for place, each in {**message.withheld_parts, TEXT: others}.items() if each}
    now = dataclasses.replace(message, withheld=bool(left), withheld_parts=left)
    _store(tx, caller, [now] if message.withheld else [])
    return now


def cut_out(tx: Transaction, caller: str, parts: Mapping[str, Parts]) -> list[Message]:
    """Erase these parts of stored messages, and what was withheld of them before. Markers stay, as withheld parts."""
    found = reading.by_id(tx, caller, parts).values() if parts else ()
    changed = [withheld.masked(with_more(message, parts[message.id])) for message in found]
    bodies = texts.read(tx, caller, [message.id for message in changed]) if changed else {}
    texts.erase(tx, caller, bodies)
    for message in changed:
        fields = json.loads(bodies[message.id])
        now = {"content": message.content, "metadata": message.metadata, "extra": message.extra}
        now["tool_calls"] = [vars(call) for call in message.tool_calls]
        texts.put(tx, caller, {message.id: dump_json({key: now.get(key, old) for key, old in fields.items()})})
    _store(tx, caller, changed)
    return changed


def own_replies(tx: Transaction, caller: str, ids: Iterable[str]) -> set[str]:
    """Those of the messages that keepmind wrote itself, with no model."""
    return _never_recalled(tx, caller, (m for m in reading.by_id(tx, caller, ids).values() if m.role == "assistant"))


def _never_recalled(tx: Transaction, caller: str, found: Iterable[Message]) -> set[str]:
    """The ids of those messages whose text was stored as one that recall does not return."""
    located = places.locate(tx, caller, (message.id for message in found if message.text.strip()))
    asides = passages.asides_among(tx, caller, [place.first_passage for place in located])
    return {place.id for place in located if place.passage_count and place.first_passage in asides}


def _store(tx: Transaction, caller: str, changed: list[Message]) -> None:
    """Record what is withheld of these messages now, and cut them into passages again.

    The old passages go with their vectors and statements. The new ones get new numbers, so they join the backlog.
    """
    if not changed:
        return
    ids = [message.id for message in changed]
    bodies, unrecalled = texts.read(tx, caller, ids), _never_recalled(tx, caller, changed)
    old = passages.numbers_in((each.first_passage, each.passage_count) for each in places.locate(tx, caller, ids))
    passages.erase(tx, caller, old)
    number, rows = callers.state(tx, caller).passages + 1, []
    for message in sorted(changed, key=lambda each: (each.conversation_id, each.position)):
        spans = message.withheld_parts.get(TEXT, ())
        split = passages_of(json.loads(bodies[message.id]), recallable=message.id not in unrecalled, withheld=spans)
        hidden = (Hidden.ARCHIVED if message.archive_id else 0) | (Hidden.WITHHELD if withheld.is_whole(message) else 0)
        placed = PlacedMessage(message.id, message.role, message.position, to_micros(message.timestamp), hidden, split)
        passages.add(tx, caller, message.conversation_id, [placed], number)
        state = {"is_withheld": int(message.withheld), "parts": encode_parts(message.withheld_parts)}
        rows.append({"owner": caller, "message": message.id, "first": number, "count": len(split), **state})
        number += len(split)
    tx.execute(_SET, rows)
    for conversation_id in {message.conversation_id for message in changed}:
        catalog.outdate(tx, caller, conversation_id)
