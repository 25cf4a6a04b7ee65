"""Taking what told of forgotten facts away from models: messages, summaries and model-given names."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from keepmind.conversations import catalog, fact_links, places, removal, summaries
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.signs import Signs
from keepmind.forgetting.sources import SourceFinder, wordings
from keepmind.messages import references
from keepmind.messages.message import Message
from keepmind.recall.terms import terms_of
from keepmind.store.database import Transaction


class Removed(NamedTuple):
    """Counts of messages."""

    withheld: int = 0
    erased: int = 0


def withhold_sources(
    tx: Transaction, scope: Scope, forgotten: Sequence[FactRecord], *, erase_for: str | None = None
) -> Removed:
    """Withhold what told of the facts from every reader of the scope. The messages of `erase_for` are erased."""
    withheld = erased = 0
    finder = SourceFinder(tx, scope, forgotten)
    signs = [Signs(text) for text, _ in wordings(forgotten)]
    for caller in scope.readers(tx) if forgotten else ():
        if found := finder.message_ids(caller):
            tx.lock(caller)
            fact_links.drop_for_facts(tx, caller, finder.fact_ids)
        _drop_derived(tx, caller, signs)
        if caller == erase_for:
            erased += removal.erase_messages(tx, caller, found)
        else:
            withheld += removal.withhold(tx, caller, found)
    return Removed(withheld, erased)


def review_new_messages(tx: Transaction, scope: Scope, caller: str, stored: list[Message]) -> list[Message]:
    """Link each memory tool's result to its fact. If that fact is gone already, withhold the result's whole turn.

    A program with its own loop appends a turn in parts, so what follows a withheld result is withheld too.
    """
    first, late = stored[0], []
    continues_a_turn = first.role in ("assistant", "tool") and first.turn_id is None
    if continues_a_turn and places.follows_withheld_result(tx, caller, first):
        late.append(first.id)
    for message in stored:
        for result in references.results_in(message.role, message.content):
            for fact in references.entries_of(result, "fact"):
                if FactReader(tx, scope).records([fact["id"]]):
                    fact_links.add(tx, caller, fact["id"], [message.id])
                else:
                    late.append(message.id)
    if not late:
        return stored
    gone = {id for place in places.locate(tx, caller, late) for id in places.turn_around(tx, caller, place)}
    removal.withhold(tx, caller, gone)
    return [replace(each, withheld=True) if each.id in gone else each for each in stored]


def _drop_derived(tx: Transaction, caller: str, signs: list[Signs]) -> None:
    """A model can write its summaries and names again, so a loose match is enough to drop one."""

    def echoes(text: str) -> bool:
        terms = set(terms_of(text))
        return any(each.found_in(terms) for each in signs)

    for conversation_id, archive_id, summary in list(summaries.everywhere(tx, caller)):
        if echoes(summary.text):
            tx.lock(caller)
            summaries.drop(tx, caller, conversation_id, archive_id=archive_id, covering=summary.through)
            catalog.outdate(tx, caller, conversation_id)
    for conversation_id, name in catalog.model_given_names(tx, caller).items():
        if echoes(name):
            tx.lock(caller)
            catalog.set_name(tx, caller, conversation_id, None)
            catalog.outdate(tx, caller, conversation_id)
