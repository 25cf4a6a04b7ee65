"""Where erased messages stood in a recorded conversation, so that a client's copy of them is not stored again.

A place has the message's kind and the client's id for it, and nothing that was made from its text.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, insert, select, update

from keepmind.conversations import catalog, reading
from keepmind.conversations.places import MessagePlace
from keepmind.conversations.tables import conversations, erased
from keepmind.messages.identity import kind_of, source_id
from keepmind.messages.message import Message
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement

_PART = 200
_THESE = (erased.c.caller == bindparam("owner")) & (erased.c.thread == bindparam("conversation"))
_PLACES = Statement(
    select(*erased.c["position", "kind", "source_id"]).where(_THESE, erased.c.position > bindparam("after"))
)
_STATE = Statement(select(*conversations.c["last_position", "version", "recorded"]).where(catalog.THIS_ONE))


class ErasedPlace(NamedTuple):
    """The position is 0 or less if the whole conversation was erased. The kind is `replaced` in a replaced ending."""

    position: int
    kind: str
    source_id: str | None


class State(NamedTuple):
    """While these stay the same, so does the transcript."""

    last_position: int
    version: int
    recorded: int


def state(tx: Transaction, caller: str, id: str) -> State:
    if rows := tx.run(_STATE, owner=caller, conversation=id):
        return State(*rows[0])
    raise catalog.missing(id)


def start(tx: Transaction, caller: str, id: str) -> None:
    """From now on, note what is erased from this conversation."""
    catalog.set_columns(tx, caller, id, recorded=1)


def places(tx: Transaction, caller: str, id: str, after: int) -> list[ErasedPlace]:
    return [ErasedPlace(*row) for row in tx.run(_PLACES, owner=caller, conversation=id, after=after)]


def note(tx: Transaction, caller: str, going: Sequence[MessagePlace]) -> None:
    """Keep the places of these messages, which are about to be erased, if their conversations are recorded."""
    recorded = {id for id in {place.conversation_id for place in going} if state(tx, caller, id).recorded}
    ids = [place.id for place in going if place.conversation_id in recorded]
    for at in range(0, len(ids), _PART):
        found = reading.by_id(tx, caller, ids[at : at + _PART]).values()
        _insert(tx, caller, [(message.conversation_id, _place_of(message)) for message in found])


def note_of_erased_conversation(tx: Transaction, caller: str, going: Sequence[MessagePlace], last: int) -> None:
    """Like `note`, after `outlast`. `last` was the conversation's last position."""
    found = reading.by_id(tx, caller, [place.id for place in going]).values()
    _insert(tx, caller, [(m.conversation_id, _place_of(m)._replace(position=m.position - last)) for m in found])


def leave_gap(tx: Transaction, caller: str, id: str, kind: str, source: str | None) -> None:
    """Give the conversation's next position to a message that was erased from an earlier one."""
    position = catalog.last_position(tx, caller, id) + 1
    catalog.skip_to_position(tx, caller, id, position)
    _insert(tx, caller, [(id, ErasedPlace(position, kind, source))])


def outlast(tx: Transaction, caller: str, id: str) -> None:
    """Move the places of a conversation that is being erased to before the start of the next one with its id."""
    shifted = erased.c.position - catalog.last_position(tx, caller, id)
    tx.execute(update(erased).where(_THESE).values(position=shifted), owner=caller, conversation=id)


def start_afresh(tx: Transaction, caller: str, id: str) -> None:
    """The id is used for a new history, so the places of an erased conversation that had it say nothing now."""
    old = delete(erased).where(_THESE, erased.c.position <= 0, erased.c.source_id.is_(None))
    tx.execute(old, owner=caller, conversation=id)


def _place_of(message: Message) -> ErasedPlace:
    kind = kind_of(message.role, message.content, bool(message.tool_calls))
    is_replaced = message.archive_id == reading.REPLACED
    return ErasedPlace(message.position, "replaced" if is_replaced else kind, source_id(message.extra))


def _insert(tx: Transaction, caller: str, found: Iterable[tuple[str, ErasedPlace]]) -> None:
    tx.execute(insert(erased), [{"caller": caller, "thread": id, **place._asdict()} for id, place in found])
