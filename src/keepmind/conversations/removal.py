"""Taking messages away: withholding them from models, and erasing them."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select, update

from keepmind.conversations import catalog, summaries
from keepmind.conversations.reading import END, LIVE
from keepmind.recall.indexing import passages
from keepmind.store import callers, tables, texts
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among
from keepmind.store.tables import conversations, fact_sources, messages


class MessagePlace(NamedTuple):
    id: str
    role: str
    conversation_id: str
    archive_id: str
    position: int
    turn_id: str | None
    first_passage: int
    passage_count: int


_CHOSEN = (messages.c.caller == bindparam("owner")) & among(messages.c.id, "ids")
_LOCATE = Statement(select(*messages.c[MessagePlace._fields]).where(_CHOSEN))
_WITHHOLD = Statement(update(messages).where(_CHOSEN).values(withheld=1))
_DELETE = Statement(delete(messages).where(_CHOSEN))
_UNLINK = Statement(
    delete(fact_sources).where(fact_sources.c.caller == bindparam("owner"), among(fact_sources.c.message_id, "ids"))
)


def locate(tx: Transaction, caller: str, ids: Iterable[str]) -> list[MessagePlace]:
    return [MessagePlace(*row) for row in tx.run(_LOCATE, owner=caller, ids=list(ids))]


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


def withhold(tx: Transaction, caller: str, ids: Iterable[str]) -> int:
    """Keep messages out of recall and prompts for good, with what their running turn has yet to say."""
    if places := locate(tx, caller, ids):
        tx.run(_WITHHOLD, owner=caller, ids=[place.id for place in places])
        passages.mark(tx, caller, _passages_of(places), passages.Hidden.WITHHELD, hidden=True)
        _outdate(tx, caller, places, erased=False)
    return len(places)


def erase_messages(tx: Transaction, caller: str, ids: Iterable[str]) -> int:
    if places := locate(tx, caller, ids):
        found = [place.id for place in places]
        tx.run(_DELETE, owner=caller, ids=found)
        tx.run(_UNLINK, owner=caller, ids=found)
        texts.erase(tx, caller, found)
        passages.erase(tx, caller, _passages_of(places))
        _outdate(tx, caller, places, erased=True)
    return len(places)


def erase_conversation(tx: Transaction, caller: str, conversation_id: str) -> None:
    if not catalog.get(tx, caller, conversation_id).memory_enabled:
        # Or an index would go on hiding the next conversation with this id.
        passages.invalidate(tx, caller)
    owned = {
        table: tx.execute(
            select(table.c.id).where(table.c.caller == caller, table.c.conversation_id == conversation_id)
        )
        .scalars()
        .all()
        for table in (messages, tables.summaries)
    }
    erase_messages(tx, caller, owned[messages])
    texts.erase(tx, caller, owned[tables.summaries])
    # The passages are gone already, and finding them by conversation would read all of the caller's.
    callers.delete_rows(tx, {"caller": caller, "conversation_id": conversation_id}, but=(tables.passages.name,))
    tx.execute(delete(conversations).where(conversations.c.caller == caller, conversations.c.id == conversation_id))


def _passages_of(places: list[MessagePlace]) -> list[int]:
    return passages.numbers_in((place.first_passage, place.passage_count) for place in places)


def _outdate(tx: Transaction, caller: str, places: list[MessagePlace], *, erased: bool) -> None:
    """Drop the summaries that covered these messages, and tell work in progress that it is stale."""
    groups: defaultdict[tuple[str, str], list[MessagePlace]] = defaultdict(list)
    for place in places:
        groups[place.conversation_id, place.archive_id].append(place)
    for (conversation_id, archive_id), group in groups.items():
        first = min(place.position for place in group)
        summaries.drop(tx, caller, conversation_id, archive_id=archive_id, covering=first)
        count = conversations.c.message_count - (len(group) if erased and archive_id == LIVE else 0)
        catalog.change(tx, caller, conversation_id, version=callers.new_epoch(), message_count=count)
        running = select(conversations.c.turn_id).where(
            conversations.c.caller == caller, conversations.c.id == conversation_id
        )
        if (turn_id := tx.execute(running).scalar()) and any(place.turn_id == turn_id for place in group):
            catalog.change(tx, caller, conversation_id, turn_withheld=1)
