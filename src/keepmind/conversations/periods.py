"""What a user and an assistant said in a period, across conversations."""

from sqlalchemy import bindparam, select

from keepmind.conversations import catalog, reading
from keepmind.conversations.tables import messages
from keepmind.messages.message import Message
from keepmind.recall.values import SearchFilter
from keepmind.store.database import Transaction

SPEAKING_ROLES = ("user", "assistant")

_IN_PERIOD = (
    select(*messages.c["id", "conversation_id", "position", "role"])
    .where(
        messages.c.caller == bindparam("caller"),
        messages.c.archive_id == reading.LIVE,
        messages.c.at.between(bindparam("since"), bindparam("until")),
        (messages.c.withheld == 0) | (messages.c.withheld_parts != ""),
        messages.c.passage_count > 0,
    )
    .order_by(*messages.c["at", "conversation_id", "position"])
)
_OF_ONE = _IN_PERIOD.where(messages.c.conversation_id == bindparam("conversation"))


def said(tx: Transaction, caller: str, within: SearchFilter, limit: int) -> tuple[list[Message], int]:
    """The first `limit` messages, and how many come after them. It goes by all of the filter but its metadata."""
    since = -reading.END if within.since is None else within.since
    until = reading.END if within.until is None else within.until
    if within.conversation is None:
        rows = tx.execute(_IN_PERIOD, caller=caller, since=since, until=until).all()
        hidden = catalog.with_memory_off(tx, caller).union(within.exclude, catalog.outside(tx, caller, within.projects))
    else:
        rows = tx.execute(_OF_ONE, caller=caller, since=since, until=until, conversation=within.conversation).all()
        hidden = set()
    roles = [role for role in within.roles or SPEAKING_ROLES if role in SPEAKING_ROLES]
    here, start = within.visible_from or (None, 0)
    ids = [
        id
        for id, conversation_id, position, role in rows
        if role in roles and conversation_id not in hidden and (conversation_id != here or position < start)
    ]
    found = reading.by_id(tx, caller, ids[:limit])
    return [found[id] for id in ids[:limit]], max(len(ids) - limit, 0)
