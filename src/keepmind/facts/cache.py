"""Each process's copy of a scope's facts, checked against the scope's counter on every use."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from keepmind.facts.items import FactRecord
from keepmind.facts.queries import FactReader
from keepmind.facts.wording import telling_terms
from keepmind.recall.terms import terms_of
from keepmind.store import callers
from keepmind.store.database import Transaction

if TYPE_CHECKING:
    from keepmind.recall.arrays import Floats

_MOST_SCOPES = 256


@dataclass(eq=False)
class CachedFact:
    """A fact, with what searching it needs."""

    record: FactRecord
    vector: "Floats | None" = None

    @cached_property
    def terms(self) -> frozenset[int]:
        fact = self.record.fact
        return frozenset(terms_of(fact.text))

    @cached_property
    def searched_terms(self) -> frozenset[int]:
        fact = self.record.fact
        return self.terms.union(*(terms_of(text) for text in (fact.topic or "", *(c.text for c in fact.conflicts))))

    @cached_property
    def past_terms(self) -> list[set[int]]:
        """The telling terms of each earlier text that said something which the fact no longer does."""
        earlier = (revision.text for revision in self.record.revisions if revision not in self.record.heads)
        return [terms for text in set(earlier) if (terms := telling_terms(text)) - self.terms]


@dataclass(frozen=True)
class FactSnapshot:
    epoch: int = 0
    position: int = 0
    cards: dict[str, CachedFact] = field(default_factory=dict)

    @cached_property
    def ordered(self) -> list[CachedFact]:
        """Oldest first."""
        return sorted(self.cards.values(), key=lambda card: (card.record.fact.created_at, card.record.fact.id))

    @cached_property
    def revised(self) -> list[CachedFact]:
        return [card for card in self.cards.values() if len(card.record.revisions) > 1 and card.past_terms]


class FactCache:
    def __init__(self) -> None:
        self._snapshots: OrderedDict[str, FactSnapshot] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, tx: Transaction, scope: str) -> FactSnapshot:
        state = callers.state(tx, scope)
        known = self._snapshots.get(scope) or FactSnapshot()
        if (known.epoch, known.position) == (state.fact_epoch, state.fact_position):
            return known
        reader = FactReader(tx, scope)
        if known.epoch == state.fact_epoch and known.position < state.fact_position:
            touched = {entry.fact_id for entry in reader.log(after=known.position)}
            cards, fresh = dict(known.cards), reader.records(touched)
            for id in touched.union(*(record.ids for record in fresh)):
                cards.pop(id, None)
        else:
            cards, fresh = {}, reader.all()
        cards.update((record.id, CachedFact(record)) for record in fresh)
        snapshot = FactSnapshot(state.fact_epoch, state.fact_position, cards)
        with self._lock:
            self._snapshots[scope] = snapshot
            self._snapshots.move_to_end(scope)
            if len(self._snapshots) > _MOST_SCOPES:
                self._snapshots.popitem(last=False)
        return snapshot
