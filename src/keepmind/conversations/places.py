"""Where messages stand in their transcripts, without their text."""

from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, func, select

from keepmind._util.clock import first_id_at
from keepmind.conversations import catalog
from keepmind.conversations.reading import LIVE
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
_FIRST = _PLACES.order_by(messages.c.archive_id, messages.c.position).limit(bindparam("limit"))
_FIRST_OF_ARCHIVE = _FIRST.where(messages.c.archive_id == bindparam("archive"))
_RECENT = 64
_PREVIOUS = (
    select(messages.c.withheld)
    .where(_HERE, messages.c.archive_id == LIVE, messages.c.position < bindparam("position"))
    .order_by(messages.c.position.desc())
    .limit(_RECENT)
    .subquery()
)
_ANY_WITHHELD = Statement(select(func.max(_PREVIOUS.c.withheld)))
_REPLIES = select(messages.c.id, messages.c.conversation_id).where(
    messages.c.caller == bindparam("owner"),
    messages.c.id >= bindparam("first"),
    messages.c.role == "assistant",
    messages.c.turn_id.is_not(None),
)


def locate(tx: Transaction, caller: str, ids: Iterable[str]) -> list[MessagePlace]:
    return [MessagePlace(*row) for row in tx.execute(_LOCATE, owner=caller, ids=list(ids))]


def replies_of_turns(tx: Transaction, caller: str, *, since: int) -> set[str]:
    """The ids of what an agent's model has written since this time, in conversations whose memory is on."""
    private = catalog.with_memory_off(tx, caller)
    rows = tx.execute(_REPLIES, owner=caller, first=first_id_at("msg", since))
    return {id for id, conversation_id in rows if conversation_id not in private}


def of_user(tx: Transaction, caller: str) -> list[str]:
    """The ids of all the user's messages."""
    return list(
        tx.execute(select(messages.c.id).where(messages.c.caller == caller, messages.c.role == "user")).scalars()
    )


def in_conversation(tx: Transaction, caller: str, conversation_id: str) -> list[MessagePlace]:
    """Archived messages too, in the order of their positions."""
    return [MessagePlace(*row) for row in tx.execute(_IN_CONVERSATION, owner=caller, conversation=conversation_id)]


def first_in(
    tx: Transaction, caller: str, conversation_id: str, limit: int, archive_id: str | None = None
) -> list[MessagePlace]:
    """The first messages of one archive, or else of any."""
    statement = _FIRST if archive_id is None else _FIRST_OF_ARCHIVE
    rows = tx.execute(statement, owner=caller, conversation=conversation_id, limit=limit, archive=archive_id)
    return [MessagePlace(*row) for row in rows]


def between(
    tx: Transaction, caller: str, conversation_id: str, archive_ids: list[str], first: int, last: int
) -> list[MessagePlace]:
    """The messages of these archives from one position through another."""
    rows = tx.execute(
        _BETWEEN, owner=caller, conversation=conversation_id, archives=archive_ids, first=first, last=last
    )
    return [MessagePlace(*row) for row in rows]


def follows_withheld(tx: Transaction, caller: str, message: Message) -> bool:
    """Whether anything is withheld of the messages shortly before this one."""
    return withheld_before(tx, caller, message.conversation_id, message.position)


def withheld_before(tx: Transaction, caller: str, conversation_id: str, position: int) -> bool:
    return any(row[0] for row in tx.run(_ANY_WITHHELD, owner=caller, conversation=conversation_id, position=position))
