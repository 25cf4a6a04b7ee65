"""The first words of conversations, to tell apart those that have no name.

They are read from the transcript each time, so nothing has to be kept in step with forgetting or erasure.
"""

from collections.abc import Collection

from sqlalchemy import bindparam, literal_column, or_, select

from keepmind.conversations import reading
from keepmind.conversations.tables import conversations, messages
from keepmind.messages.message import Message
from keepmind.messages.withheld import mask
from keepmind.store import steps
from keepmind.store.database import Database
from keepmind.store.statement import Statement, among

_CHARS = 80
# A message can have a megabyte.
_READ_AT_ONCE = 50
_FIRST_REQUEST = (
    select(messages.c.id)
    .where(
        messages.c.caller == conversations.c.caller,
        messages.c.conversation_id == conversations.c.id,
        messages.c.archive_id == literal_column("''"),
        messages.c.role == literal_column("'user'"),
        or_(messages.c.withheld == literal_column("0"), messages.c.withheld_parts != literal_column("''")),
    )
    .order_by(messages.c.position)
    .limit(literal_column("1"))
    .scalar_subquery()
)
_FIRST_REQUESTS = Statement(
    select(_FIRST_REQUEST).where(conversations.c.caller == bindparam("owner"), among(conversations.c.id, "ids"))
)


def openings_of(db: Database, caller: str, ids: Collection[str]) -> dict[str, str]:
    """By conversation id, the start of the user's first message, without what is withheld or archived."""
    found: dict[str, str] = {}
    if not ids:
        return found
    with db.read(caller, within=steps.NO_CONVERSATION) as tx:
        settled = set(ids) - {work.id for work in steps.on_conversations(tx, caller)}
        first = [id for (id,) in tx.run(_FIRST_REQUESTS, owner=caller, ids=list(settled)) if id]
        for at in range(0, len(first), _READ_AT_ONCE):
            read = reading.by_id(tx, caller, first[at : at + _READ_AT_ONCE]).values()
            found |= {message.conversation_id: words for message in read if (words := _first_words(message))}
    return found


def _first_words(message: Message) -> str:
    line = " ".join(mask(message.text, message.withheld_spans, "…").split(maxsplit=_CHARS)[:_CHARS])
    return line if len(line) <= _CHARS else f"{line[: _CHARS - 1].rstrip()}…"
