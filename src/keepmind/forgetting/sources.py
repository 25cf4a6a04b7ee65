"""Finding the messages that told of a fact. Nothing here changes anything."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

from keepmind._util.checks import dump_json
from keepmind._util.clock import first_id_at
from keepmind.conversations import fact_links, places
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.forgetting.corpus import Corpus
from keepmind.recall.terms import terms_of
from keepmind.store import texts
from keepmind.store.database import Transaction

# How much of a fact's weight a message must hold. A reply written after the fact needs less.
_STATES, _RESTATES = 0.6, 0.33


class SourceFinder:
    """Finds what told of some facts of a scope, in one caller's transcripts after another."""

    def __init__(self, tx: Transaction, scope: Scope, records: Sequence[FactRecord]) -> None:
        self._tx, self._scope, self._records = tx, scope, records
        self.fact_ids = [id for record in records for id in record.ids]

    def message_ids(self, caller: str) -> set[str]:
        """The turns that are linked to the facts, and the messages that restate them."""
        tx = self._tx
        linked = places.locate(tx, caller, fact_links.messages_of(tx, caller, self.fact_ids))
        turns = {id for place in linked for id in places.turn_around(tx, caller, place)}
        return turns | _restatements(tx, caller, self._records, lambda: self._kept_terms)

    @cached_property
    def _kept_terms(self) -> set[int]:
        """The terms of the facts that stay. Most searches never need them."""
        gone, living = set(self.fact_ids), FactReader(self._tx, self._scope).all()
        return {term for each in living if each.id not in gone for term in terms_of(each.fact.text)}


def wordings(forgotten: Sequence[FactRecord]) -> Iterator[tuple[str, int]]:
    """Each text that the facts ever had, with the time when the fact was first saved."""
    for record in forgotten:
        since = min(revision.at for revision in record.revisions)
        yield from ((text, since) for text in {revision.text for revision in record.revisions})


def _restatements(
    tx: Transaction, caller: str, forgotten: Sequence[FactRecord], kept: Callable[[], set[int]]
) -> set[str]:
    corpus = Corpus(tx, caller, {term for text, _ in wordings(forgotten) for term in terms_of(text)})
    found: set[str] = set()
    for text, since in wordings(forgotten) if corpus.size else ():
        terms = terms_of(text)
        if not terms or (len(terms) == 1 and not corpus.is_rare(terms[0])):
            found |= _holding_verbatim(tx, caller, text)
        elif corpus.holds_any:
            alike = {id: each for id, each in corpus.overlaps(text, kept()).items() if each.share >= _RESTATES}
            for place in places.locate(tx, caller, alike):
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
    return texts.containing(tx, caller, needle)
