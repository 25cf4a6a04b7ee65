"""The one way into a transcript, for `append`, a turn, an import and a restore alike."""

import dataclasses
import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Literal

from sqlalchemy import bindparam, select, update

from keepmind._util.clock import new_id, now_micros, to_micros
from keepmind.conversations import catalog, fact_links, leases, places, reading
from keepmind.conversations.tables import conversations, messages
from keepmind.errors import Conflict
from keepmind.messages import references, withheld
from keepmind.messages.drafts import Draft
from keepmind.messages.message import TEXT, Message, decode, encode_parts
from keepmind.recall.indexing import passages
from keepmind.recall.indexing.passages import Hidden, PlacedMessage
from keepmind.store import callers, texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement

_STATE = Statement(
    select(
        *conversations.c["last_position", "batch_first", "batch_size", "turn_id", "turn_withheld"], callers.LAST_PASSAGE
    ).where(catalog.THIS_ONE)
)
_ADVANCING = (
    update(conversations)
    .where(catalog.THIS_ONE)
    .values(
        last_position=bindparam("last"),
        message_count=conversations.c.message_count + bindparam("added"),
        updated_at=bindparam("now"),
        written_at=bindparam("now"),
        batch_first=bindparam("first"),
        batch_size=bindparam("size"),
    )
)
_ADVANCE = Statement(_ADVANCING)
_ADVANCE_WITH_LEASE = Statement(_ADVANCING.values({name: bindparam(name) for name in leases.COLUMNS}))
_INSERT = Insert(messages)
_ROW = tuple(column.name for column in reading.COLUMNS)


Review = Callable[[Transaction, str, list[Message], bool | None], list[Message]]
LeaseChange = Literal["take", "release"] | None


class TranscriptWriter:
    """Stores messages together with their index, so that no writer has a step to remember.

    `review` sees a caller's new messages in the same transaction, and returns them with the ones that it withheld
    marked. Its last argument is `places.follows_withheld`, if that is known. `on_commit` gets the caller's name once
    they are durable.
    """

    def __init__(self, review: Review, on_commit: Callable[[str], None]) -> None:
        self._review = review
        self._on_commit = on_commit

    def append(
        self,
        tx: Transaction,
        caller: str,
        conversation_id: str,
        drafts: Sequence[Draft],
        *,
        turn_id: str | None = None,
        lease: LeaseChange = None,
        archive_id: str = reading.LIVE,
        origin: Literal["live", "record", "import", "restore"] = "live",
    ) -> list[Message]:
        """Store the drafts in order. With `turn_id`, only while that turn holds the conversation's lease.

        A `live` batch that repeats the last one is a retry, and is not stored again. A `restore` brings messages that
        have been this way before, so they keep the text, links and flags that they have.

        With `lease`, the turn takes or releases its lease in the same write. That needs at least one draft, and to take
        it, a conversation that is known to be idle.
        """
        follows_withheld = None if turn_id is None else places.withheld_before(tx, caller, conversation_id, reading.END)
        if origin != "restore":
            drafts = [references.strip(draft) for draft in drafts]
        stored = _store(tx, caller, conversation_id, drafts, turn_id, lease, archive_id, skip_repeat=origin == "live")
        if not stored:
            return stored
        for draft, message in zip(drafts, stored, strict=True):
            for fact_id in draft.fact_ids:
                fact_links.add(tx, caller, fact_id, [message.id])
        if any(draft.preloaded for draft in drafts):
            catalog.keep_by_default(tx, caller, conversation_id)
        tx.after_commit.append(partial(self._on_commit, caller))
        return stored if origin == "restore" else self._review(tx, caller, stored, follows_withheld)


def ask_for_turn(tx: Transaction, caller: str, conversation_id: str) -> None:
    """The reads of a turn's `append`, for `Transaction.fetch_ahead`."""
    tx.run(_STATE, owner=caller, conversation=conversation_id)
    places.withheld_before(tx, caller, conversation_id, reading.END)


def without_reply(draft: Draft) -> Draft:
    """The draft with an assistant's words withheld. Its calls stay, or the model would make them again."""
    message = draft.as_message("", "", 0)
    if draft.role != "assistant" or not message.text.strip():
        return draft
    return draft.withholding(withheld.together(message, {TEXT: ((0, len(message.text)),)}))


def hand_over(tx: Transaction, caller: str, ids: Iterable[str], turn_id: str) -> None:
    """Make stored messages part of another turn."""
    tx.execute(update(messages).where(messages.c.caller == caller, messages.c.id.in_(ids)).values(turn_id=turn_id))


def _store(
    tx: Transaction,
    caller: str,
    conversation_id: str,
    drafts: Sequence[Draft],
    turn_id: str | None,
    lease: LeaseChange,
    archive_id: str,
    *,
    skip_repeat: bool,
) -> list[Message]:
    if not (rows := tx.run(_STATE, owner=caller, conversation=conversation_id)):
        raise catalog.missing(conversation_id)
    last, batch_first, batch_size, running_turn, turn_withheld, last_passage = rows[0]
    if lease == "take":
        running_turn, turn_withheld = turn_id, False
    if turn_id is not None:
        if turn_id != running_turn:
            raise Conflict("This turn no longer holds the conversation, so its messages were not stored.")
        drafts = [dataclasses.replace(draft, turn_id=turn_id) for draft in drafts]
        drafts = list(map(without_reply, drafts)) if turn_withheld else drafts
    if not drafts:
        return []
    if skip_repeat and turn_id is None and all(draft.at is not None for draft in drafts):
        if batch_size == len(drafts) and (stored := _repeated(tx, caller, conversation_id, drafts, batch_first)):
            return stored
        batch_first, batch_size = last + 1, len(drafts)
    new_lease = leases.columns_for(tx, turn_id if lease == "take" else None) if lease else {}
    with tx.writing_together():
        stored = _insert(tx, caller, conversation_id, drafts, last + 1, last_passage + 1, archive_id)
        tx.run(
            _ADVANCE_WITH_LEASE if lease else _ADVANCE,
            owner=caller,
            conversation=conversation_id,
            last=last + len(drafts),
            added=0 if archive_id else len(drafts),
            now=now_micros(),
            first=batch_first,
            size=batch_size,
            **new_lease,
        )
    return stored


def _repeated(
    tx: Transaction, caller: str, conversation_id: str, drafts: Sequence[Draft], first: int
) -> list[Message] | None:
    """The last timestamped batch, if the drafts are that batch again."""
    stored = reading.span(tx, caller, conversation_id, after=first - 1, before=first + len(drafts), limit=len(drafts))
    if [(each.role, to_micros(each.timestamp)) for each in stored] != [(each.role, each.at) for each in drafts]:
        return None
    bodies = texts.read(tx, caller, (message.id for message in stored))
    pairs = zip(stored, drafts, strict=True)
    return stored if all(json.loads(bodies[old.id]) == json.loads(new.body) for old, new in pairs) else None


def _insert(
    tx: Transaction,
    caller: str,
    conversation_id: str,
    drafts: Sequence[Draft],
    first: int,
    passage: int,
    archive_id: str,
) -> list[Message]:
    archived = Hidden.ARCHIVED if archive_id else 0
    placed = [
        PlacedMessage(
            draft.id or new_id("msg"),
            draft.role,
            position,
            now_micros() if draft.at is None else draft.at,
            archived | Hidden.WITHHELD if draft.withheld and not draft.withheld_parts else archived,
            draft.passages,
        )
        for position, draft in enumerate(drafts, first)
    ]
    passages.add(tx, caller, conversation_id, placed, passage)
    rows, bodies = [], {}
    for draft, place in zip(drafts, placed, strict=True):
        rows.append(
            {
                "caller": caller,
                "conversation_id": conversation_id,
                "archive_id": archive_id,
                "position": place.position,
                "id": place.message_id,
                "role": draft.role,
                "at": place.at,
                "turn_id": draft.turn_id,
                "withheld": int(draft.withheld),
                "withheld_parts": encode_parts(draft.withheld_parts),
                "preloaded": int(draft.preloaded),
                "first_passage": passage,
                "passage_count": len(draft.passages),
            }
        )
        bodies[place.message_id] = draft.body
        passage += len(draft.passages)
    tx.run_many(_INSERT, rows)
    texts.put(tx, caller, bodies)
    return [decode((*map(row.get, _ROW), body)) for row, body in zip(rows, bodies.values(), strict=True)]
