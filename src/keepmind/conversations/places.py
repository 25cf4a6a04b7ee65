"""Where messages stand in their transcripts, without their text."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, select

from keepmind.conversations.reading import END, LIVE
from keepmind.conversations.tables import messages
from keepmind.messages.message import Message
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among


class MessagePlace(NamedTuple):
    id: str
    role: str
    conversation_id: str
    archive_id: str
    position: int
    turn_id: str | None
    first_passage: int
    passage_count: int
    withheld: int


CHOSEN_MESSAGES = (messages.c.caller == bindparam("owner")) & among(messages.c.id, "ids")
_LOCATE = select(*messages.c[MessagePlace._fields]).where(CHOSEN_MESSAGES)
_HERE = (messages.c.caller == bindparam("owner")) & (messages.c.conversation_id == bindparam("conversation"))
_PLACES = select(*messages.c[MessagePlace._fields]).where(_HERE)
_IN_CONVERSATION = _PLACES.order_by(messages.c.position)
_BETWEEN = _PLACES.where(
    among(messages.c.archive_id, "archives"), messages.c.position.between(bindparam("first"), bindparam("last"))
)
_PREVIOUS = Statement(
    select(messages.c.role, messages.c.withheld)
    .where(_HERE, messages.c.archive_id == LIVE, messages.c.position < bindparam("position"))
    .order_by(messages.c.position.desc())
    .limit(1)
)


def locate(tx: Transaction, caller: str, ids: Iterable[str]) -> list[MessagePlace]:
    return [MessagePlace(*row) for row in tx.execute(_LOCATE, owner=caller, ids=list(ids))]


def turn_around(tx: Transaction, caller: str, place: MessagePlace) -> list[str]:
    """The ids of a message's turn: from the user's message at or before it, up to the user's next."""
    here = (
        messages.c.caller == caller,
        messages.c.conversation_id == place.conversation_id,
        messages.c.archive_id == place.archive_id,
    )
    position = messages.c.position
    requests = select(position).where(*here, messages.c.role == "user").limit(1)
    first = tx.execute(requests.where(position <= place.position).order_by(position.desc())).scalar()
    end = tx.execute(requests.where(position > place.position).order_by(position)).scalar()
    turn = select(messages.c.id).where(*here, position >= (first or place.position), position < (end or END))
    return [place.id, *tx.execute(turn.where(messages.c.role != "system")).scalars()]


def in_conversation(tx: Transaction, caller: str, conversation_id: str) -> list[MessagePlace]:
    """Archived messages too, in the order of their positions."""
    return [MessagePlace(*row) for row in tx.execute(_IN_CONVERSATION, owner=caller, conversation=conversation_id)]


def between(
    tx: Transaction, caller: str, conversation_id: str, archive_ids: list[str], first: int, last: int
) -> list[MessagePlace]:
    """The messages of these archives from one position through another."""
    rows = tx.execute(
        _BETWEEN, owner=caller, conversation=conversation_id, archives=archive_ids, first=first, last=last
    )
    return [MessagePlace(*row) for row in rows]


def follows_withheld_result(tx: Transaction, caller: str, message: Message) -> bool:
    """Whether the message before this one is a tool's result that is withheld."""
    before = {"conversation": message.conversation_id, "position": message.position}
    return tx.run(_PREVIOUS, owner=caller, **before) == [("tool", 1)]
