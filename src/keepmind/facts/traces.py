"""The marks that a fact leaves in transcripts, and their removal when it is forgotten."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import bindparam, delete, select

from keepmind.checks import EVERYONE, dump_json
from keepmind.clock import first_id_at
from keepmind.conversations import catalog, removal, summaries
from keepmind.facts.items import Record
from keepmind.facts.wording import naming_terms, telling_terms
from keepmind.recall.terms import pack, terms_of
from keepmind.store import callers, tables
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among, insert_row
from keepmind.store.tables import fact_sources, passages

# A term is rare while it is in no more messages than this, or than this share of them.
_RARE_COUNT, _RARE_SHARE = 30, 0.02
# How much of a fact's weight a message must hold. A reply written after the fact needs less.
_STATES, _RESTATES = 0.6, 0.33

_LINK = insert_row(fact_sources)
_LINKS = select(fact_sources.c.caller, fact_sources.c.message_id).where(among(fact_sources.c.fact_id, "ids"))
_OWN_LINKS = Statement(_LINKS.where(fact_sources.c.caller == bindparam("owner")))
_UNLINK = Statement(
    delete(fact_sources).where(fact_sources.c.caller == bindparam("owner"), among(fact_sources.c.fact_id, "ids"))
)
_TERMS = Statement(
    select(passages.c.message_id, passages.c.speaker, passages.c.terms)
    .where(passages.c.caller == bindparam("owner"))
    .order_by(passages.c.number)
)


class Removed(NamedTuple):
    withheld: int = 0
    erased: int = 0


def link(tx: Transaction, caller: str, fact_id: str, message_ids: Iterable[str]) -> None:
    """Note that these messages' turns saved, changed or forgot the fact."""
    if fresh := set(message_ids):
        fresh -= {row[1] for row in tx.run(_OWN_LINKS, owner=caller, ids=[fact_id])}
        tx.run_many(_LINK, [{"caller": caller, "fact_id": fact_id, "message_id": id} for id in fresh])


def remove(tx: Transaction, scope: str, forgotten: Sequence[Record], *, erase_for: str | None) -> Removed:
    """Withhold what told of these facts, in every transcript that could see them. `erase_for`'s own are erased."""
    withheld = erased = 0
    for caller in (callers.names(tx) if scope == EVERYONE else [scope]) if forgotten else ():
        found = _linked(tx, caller, forgotten) | _restatements(tx, caller, forgotten)
        if found and scope == EVERYONE:
            tx.lock(caller)
        _drop_derived(tx, caller, forgotten)
        if caller == erase_for:
            erased += removal.erase_messages(tx, caller, found)
        else:
            withheld += removal.withhold(tx, caller, found)
    return Removed(withheld, erased)


def _linked(tx: Transaction, caller: str, forgotten: Sequence[Record]) -> set[str]:
    ids = [id for record in forgotten for id in record.ids]
    if not (sources := [row[1] for row in tx.run(_OWN_LINKS, owner=caller, ids=ids)]):
        return set()
    tx.lock(caller)
    tx.run(_UNLINK, owner=caller, ids=ids)
    return {id for place in removal.locate(tx, caller, sources) for id in removal.turn_around(tx, caller, place)}


def _wordings(forgotten: Sequence[Record]) -> Iterator[tuple[str, int]]:
    """Each text that the facts ever had, with the time when the fact was first saved."""
    for record in forgotten:
        since = min(revision.at for revision in record.revisions)
        yield from ((text, since) for text in {revision.text for revision in record.revisions})


def _restatements(tx: Transaction, caller: str, forgotten: Sequence[Record]) -> set[str]:
    corpus = _Corpus(tx, caller, {term for text, _ in _wordings(forgotten) for term in terms_of(text)})
    found: set[str] = set()
    for text, since in _wordings(forgotten) if corpus.size else ():
        if not terms_of(text):
            found |= _holding_verbatim(tx, caller, text)
            continue
        shares = corpus.shares(text)
        found.update(id for id, share in shares.items() if share >= _STATES)
        later = (id for id, share in shares.items() if _RESTATES <= share < _STATES and id >= first_id_at("msg", since))
        found.update(place.id for place in removal.locate(tx, caller, later) if place.role != "user")
    return found


def _holding_verbatim(tx: Transaction, caller: str, text: str) -> set[str]:
    # A short one, such as "no", would match inside other words.
    needle = dump_json(text) if len(text) < 8 else dump_json(text)[1:-1]
    holds = tables.texts.c.body.contains(needle, autoescape=True)
    return set(tx.execute(select(tables.texts.c.id).where(tables.texts.c.caller == caller, holds)).scalars())


def _drop_derived(tx: Transaction, caller: str, forgotten: Sequence[Record]) -> None:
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


class _Corpus:
    """Which of a caller's messages hold the wanted terms, archived and withheld ones included."""

    def __init__(self, tx: Transaction, caller: str, wanted: set[int]) -> None:
        self.size = 0
        self._holders: defaultdict[int, set[str]] = defaultdict(set)
        self._sequences: defaultdict[str, bytes] = defaultdict(bytes)
        for message_id, speaker, terms in tx.cursor(_TERMS, owner=caller):
            self.size += 1
            said = terms[len(speaker) :]
            if held := wanted.intersection(memoryview(said).cast("I")):
                self._sequences[message_id] += said
                for term in held:
                    self._holders[term].add(message_id)

    def shares(self, text: str) -> dict[str, float]:
        """For each message with a rare term of the text, or its very phrase: the share of the text that it holds."""
        telling, names, sequence = telling_terms(text), naming_terms(text), terms_of(text)
        rare = max(_RARE_COUNT, _RARE_SHARE * self.size)
        weights = {term: math.log(2 + self.size / max(len(self._holders[term]), 1)) for term in telling}
        total = sum(weights.values())
        shares = {
            id: sum(weight for term, weight in weights.items() if id in self._holders[term]) / total
            for id in set().union(*(self._holders[term] for term in telling if len(self._holders[term]) <= rare))
        }
        for term in names:
            if len(self._holders[term]) <= rare:
                shares.update(dict.fromkeys(self._holders[term], 1.0))
        phrase = pack(sequence)
        candidates = min((self._holders[term] for term in sequence), key=len)
        return shares | {id: 1.0 for id in candidates if phrase in self._sequences[id]}
