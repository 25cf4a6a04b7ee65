"""The marks that a fact leaves in transcripts, and their removal when it is forgotten."""

import functools
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from keepmind._util.checks import EVERYONE, dump_json
from keepmind._util.clock import first_id_at
from keepmind.conversations import catalog, removal, summaries
from keepmind.facts.items import FactRecord
from keepmind.facts.queries import FactReader
from keepmind.facts.wording import naming_terms, telling_terms
from keepmind.forgetting.corpus import Corpus
from keepmind.recall.terms import terms_of
from keepmind.store import callers, tables
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among, insert_row
from keepmind.store.tables import fact_sources

# How much of a fact's weight a message must hold. A reply written after the fact needs less.
_STATES, _RESTATES = 0.6, 0.33

_LINK = insert_row(fact_sources)
_LINKS = select(fact_sources.c.caller, fact_sources.c.message_id).where(among(fact_sources.c.fact_id, "ids"))
_OWN_LINKS = Statement(_LINKS.where(fact_sources.c.caller == bindparam("owner")))
_UNLINK = Statement(
    delete(fact_sources).where(fact_sources.c.caller == bindparam("owner"), among(fact_sources.c.fact_id, "ids"))
)


class Removed(NamedTuple):
    withheld: int = 0
    erased: int = 0


def link(tx: Transaction, caller: str, fact_id: str, message_ids: Iterable[str]) -> None:
    """Note that these messages' turns saved, changed or forgot the fact."""
    if fresh := set(message_ids):
        fresh -= {row[1] for row in tx.run(_OWN_LINKS, owner=caller, ids=[fact_id])}
        tx.run_many(_LINK, [{"caller": caller, "fact_id": fact_id, "message_id": id} for id in fresh])


def remove(tx: Transaction, scope: str, forgotten: Sequence[FactRecord], *, erase_for: str | None) -> Removed:
    """Withhold what told of these facts, in every transcript that could see them. `erase_for`'s own are erased."""
    withheld = erased = 0
    kept = _kept_terms(tx, scope, forgotten)
    for caller in (callers.names(tx) if scope == EVERYONE else [scope]) if forgotten else ():
        found = _linked(tx, caller, forgotten) | _restatements(tx, caller, forgotten, kept)
        if found:
            tx.lock(caller)
            tx.run(_UNLINK, owner=caller, ids=_ids_of(forgotten))
        _drop_derived(tx, caller, forgotten)
        if caller == erase_for:
            erased += removal.erase_messages(tx, caller, found)
        else:
            withheld += removal.withhold(tx, caller, found)
    return Removed(withheld, erased)


def find(tx: Transaction, scope: str, caller: str, record: FactRecord) -> set[str]:
    """The ids of the caller's messages that `remove` would take with this fact. Changes nothing."""
    return _linked(tx, caller, [record]) | _restatements(tx, caller, [record], _kept_terms(tx, scope, [record]))


def _ids_of(records: Sequence[FactRecord]) -> list[str]:
    return [id for record in records for id in record.ids]


def _kept_terms(tx: Transaction, scope: str, forgotten: Sequence[FactRecord]) -> Callable[[], set[int]]:
    """The terms of the facts that stay, read only if they are needed."""

    def read() -> set[int]:
        gone = set(_ids_of(forgotten))
        return {
            term for each in FactReader(tx, scope).all() if each.id not in gone for term in terms_of(each.fact.text)
        }

    return functools.cache(read)


def _linked(tx: Transaction, caller: str, forgotten: Sequence[FactRecord]) -> set[str]:
    sources = [row[1] for row in tx.run(_OWN_LINKS, owner=caller, ids=_ids_of(forgotten))]
    return {id for place in removal.locate(tx, caller, sources) for id in removal.turn_around(tx, caller, place)}


def _wordings(forgotten: Sequence[FactRecord]) -> Iterator[tuple[str, int]]:
    """Each text that the facts ever had, with the time when the fact was first saved."""
    for record in forgotten:
        since = min(revision.at for revision in record.revisions)
        yield from ((text, since) for text in {revision.text for revision in record.revisions})


def _restatements(
    tx: Transaction, caller: str, forgotten: Sequence[FactRecord], kept: Callable[[], set[int]]
) -> set[str]:
    corpus = Corpus(tx, caller, {term for text, _ in _wordings(forgotten) for term in terms_of(text)})
    found: set[str] = set()
    for text, since in _wordings(forgotten) if corpus.size else ():
        terms = terms_of(text)
        if not terms or (len(terms) == 1 and not corpus.is_rare(terms[0])):
            found |= _holding_verbatim(tx, caller, text)
        elif corpus.holds_any:
            alike = {id: each for id, each in corpus.likenesses(text, kept()).items() if each.share >= _RESTATES}
            for place in removal.locate(tx, caller, alike):
                share, one_word = alike[place.id]
                if place.role == "system":
                    # Losing its instructions changes all that an agent does, so a passing mention is not enough.
                    tells = share >= _STATES and not one_word
                else:
                    tells = share >= _STATES or (place.role != "user" and place.id >= first_id_at("msg", since))
                if tells:
                    found.add(place.id)
    return found


def _holding_verbatim(tx: Transaction, caller: str, text: str) -> set[str]:
    # A short one, such as "no", would match inside other words.
    needle = dump_json(text) if len(text) < 8 else dump_json(text)[1:-1]
    holds = tables.texts.c.body.icontains(needle, autoescape=True)
    return set(tx.execute(select(tables.texts.c.id).where(tables.texts.c.caller == caller, holds)).scalars())


def _drop_derived(tx: Transaction, caller: str, forgotten: Sequence[FactRecord]) -> None:
    """Summaries and names that a model wrote can be written again, so a weak likeness is enough."""
    signs = [(telling_terms(text), naming_terms(text)) for text, _ in _wordings(forgotten)]

    def echoes(text: str) -> bool:
        terms = set(terms_of(text))
        return any(names & terms or len(telling & terms) * 2 >= len(telling) > 0 for telling, names in signs)

    for conversation_id, archive_id, summary in list(summaries.everywhere(tx, caller)):
        if echoes(summary.text):
            tx.lock(caller)
            summaries.drop(tx, caller, conversation_id, archive_id=archive_id, covering=summary.through)
            catalog.change(tx, caller, conversation_id, version=callers.new_epoch())
    rows = tables.conversations
    named = select(rows.c.id, rows.c.name).where(rows.c.caller == caller, rows.c.named_by_model == 1)
    for conversation_id, name in tx.execute(named).all():
        if name and echoes(name):
            tx.lock(caller)
            catalog.change(tx, caller, conversation_id, name=None, named_by_model=0, version=callers.new_epoch())
