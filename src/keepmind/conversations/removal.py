"""Erasing messages and conversations."""

import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from sqlalchemy import TableClause, delete, select

from keepmind.conversations import archives, catalog, erased, fact_links, leases, reading, summaries
from keepmind.conversations.places import CHOSEN_MESSAGES, MessagePlace, first_in, locate
from keepmind.conversations.reading import LIVE
from keepmind.conversations.tables import conversations, messages
from keepmind.conversations.tables import summaries as summary_rows
from keepmind.recall.indexing import passages
from keepmind.store import callers, erasing, steps, texts
from keepmind.store.database import Transaction
from keepmind.store.steps import Kind, Work
from keepmind.suggestions import stored as suggestions

_DELETE = delete(messages).where(CHOSEN_MESSAGES)
_AT_ONCE = 48


def erase_messages(tx: Transaction, caller: str, ids: Iterable[str], *, with_summaries: bool = True) -> int:
    """Without `with_summaries`, it is for you to mend the summaries that covered them."""
    if places := locate(tx, caller, ids):
        erased.note(tx, caller, places)
        _drop_quoting_names(tx, caller, places)
        _erase_rows(tx, caller, places)
        _outdate(tx, caller, places, with_summaries=with_summaries)
    return len(places)


def erase_conversation(tx: Transaction, caller: str, conversation_id: str) -> None:
    """The conversation is gone with this transaction. If it has many messages, their rows follow in steps."""
    was_private = not catalog.get(tx, caller, conversation_id).memory_enabled
    last_position, _, is_recorded = erased.state(tx, caller, conversation_id)
    erased.outlast(tx, caller, conversation_id)
    texts.erase(tx, caller, _ids_in(tx, summary_rows, caller, conversation_id))
    erasing.delete_small_rows(tx, {"caller": caller, "conversation_id": conversation_id})
    tx.execute(delete(conversations).where(conversations.c.caller == caller, conversations.c.id == conversation_id))
    work = Work(caller, Kind.ERASING_CONVERSATION, conversation_id, {"recorded": is_recorded, "last": last_position})
    if not steps.begin(tx, work, _erase_some) or was_private:
        # An index hides the conversations that are private or half erased.
        callers.invalidate_index(tx, caller)


def _erase_some(tx: Transaction, work: Work) -> bool:
    tx.erased = True
    if places := first_in(tx, work.caller, work.id, _AT_ONCE):
        if work.details["recorded"]:
            erased.note_of_erased_conversation(tx, work.caller, places, work.details["last"])
        _erase_rows(tx, work.caller, places)
    return len(places) < _AT_ONCE and erasing.erase_some_turns(tx, work.caller, work.id)


def _erase_rows(tx: Transaction, caller: str, places: list[MessagePlace]) -> None:
    ids = [place.id for place in places]
    tx.execute(_DELETE, owner=caller, ids=ids)
    fact_links.drop_for_messages(tx, caller, ids)
    suggestions.drop_for_messages(tx, caller, ids)
    texts.erase(tx, caller, ids)
    passages.erase(tx, caller, _passages_of(places))


def erase_if_empty(tx: Transaction, caller: str, conversation_id: str) -> bool:
    """Erase a conversation that has no message, archive or running turn. Returns whether it is gone."""
    key = (caller, conversation_id)
    if (info := catalog.find(tx, *key)) is None:
        return True
    if info.message_count or archives.listing(tx, *key) or leases.running_turn(tx, *key):
        return False
    erase_conversation(tx, *key)
    return True


def _ids_in(tx: Transaction, table: TableClause, caller: str, conversation_id: str) -> Sequence[str]:
    inside = (table.c.caller == caller) & (table.c.conversation_id == conversation_id)
    return tx.execute(select(table.c.id).where(inside)).scalars().all()


def _has_messages(tx: Transaction, caller: str, conversation_id: str) -> bool:
    inside = (messages.c.caller == caller) & (messages.c.conversation_id == conversation_id)
    return tx.execute(select(messages.c.id).where(inside).limit(1)).first() is not None


def _drop_quoting_names(tx: Transaction, caller: str, places: list[MessagePlace]) -> None:
    """A coding agent's session is named with the beginning of its first prompt, which must not outlive that prompt."""
    by_position = sorted(places, key=lambda place: -place.position)
    for id, first in {place.conversation_id: place.id for place in by_position if place.role == "user"}.items():
        if (info := catalog.get(tx, caller, id)).named_by_model and info.name:
            quoted = "".join(re.sub(r"…?(?: \d+)?\Z", "", info.name).split())
            if "".join(reading.by_id(tx, caller, [first])[first].text.split()).startswith(quoted):
                catalog.set_name(tx, caller, id, None)
                tx.erased = True


def _passages_of(places: list[MessagePlace]) -> list[int]:
    return passages.numbers_in((place.first_passage, place.passage_count) for place in places)


def _outdate(tx: Transaction, caller: str, places: list[MessagePlace], *, with_summaries: bool) -> None:
    """Drop what a model made of these erased messages, and tell work in progress that it is stale."""
    groups: defaultdict[tuple[str, str], list[MessagePlace]] = defaultdict(list)
    for place in places:
        groups[place.conversation_id, place.archive_id].append(place)
    for (conversation_id, archive_id), group in groups.items():
        if with_summaries:
            first = min(place.position for place in group)
            summaries.drop(tx, caller, conversation_id, archive_id=archive_id, covering=first)
        if catalog.get(tx, caller, conversation_id).named_by_model and not _has_messages(tx, caller, conversation_id):
            catalog.set_name(tx, caller, conversation_id, None)
            tx.erased = True
        count = conversations.c.message_count - (len(group) if archive_id == LIVE else 0)
        catalog.set_columns(tx, caller, conversation_id, version=callers.new_epoch(), message_count=count)
        running = select(conversations.c.turn_id).where(
            conversations.c.caller == caller, conversations.c.id == conversation_id
        )
        if (turn_id := tx.execute(running).scalar()) and any(place.turn_id == turn_id for place in group):
            leases.withhold_rest(tx, caller, conversation_id)


steps.register(Kind.ERASING_CONVERSATION, steps.in_units(_erase_some))
