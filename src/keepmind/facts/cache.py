"""Each process's copy of a scope's facts, checked against the scope's counter on every use."""

import threading
from collections import OrderedDict
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING

from keepmind._util.clock import now_micros
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import END, FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.values import Fact, FactFilter
from keepmind.facts.wording import telling_terms
from keepmind.recall.terms import generous_terms, terms_of
from keepmind.store.database import Transaction

if TYPE_CHECKING:
    from keepmind.recall.arrays import Floats

_MOST_SCOPES = 256


@dataclass(eq=False)
class CachedFact:
    """A fact, with what searching it needs."""

    record: FactRecord
    vector: "Floats | None" = None
    is_readable: bool = True
    """False if the encoder does not know the fact's language, so that `vector` says nothing."""

    @cached_property
    def terms(self) -> frozenset[int]:
        return frozenset(terms_of(self.record.fact.text))

    @cached_property
    def searched_terms(self) -> frozenset[int]:
        fact = self.record.fact
        texts = (fact.text, fact.topic or "", *(conflict.text for conflict in fact.conflicts))
        return frozenset[int]().union(*map(generous_terms, texts))

    @cached_property
    def past_terms(self) -> list[set[int]]:
        """The telling terms of each earlier text that said something which the fact no longer does."""
        earlier = (revision.text for revision in self.record.revisions if revision not in self.record.heads)
        return [terms for text in set(earlier) if (terms := telling_terms(text)) - self.terms]


@dataclass(frozen=True)
class FactSnapshot:
    """A scope's living facts by id, at one position of its log."""

    epoch: int = 0
    position: int = 0
    by_id: dict[str, CachedFact] = field(default_factory=dict)

    @cached_property
    def ordered(self) -> list[CachedFact]:
        """Oldest first."""
        return sorted(self.by_id.values(), key=lambda cached: (cached.record.fact.created_at, cached.record.fact.id))

    def as_of(self, micros: int | None = None) -> list[Fact]:
        """The facts as they stood at a time, or as they stand now. Oldest first."""
        records = (each.record if micros is None else each.record.as_of(micros) for each in self.ordered)
        return [record.fact for record in records if record]

    def beside(self, other: "FactSnapshot") -> "FactSnapshot":
        """These facts together with another scope's."""
        return replace(self, by_id=other.by_id | self.by_id) if other.by_id else self

    def within(self, wanted: FactFilter) -> "FactSnapshot":
        """Only the facts that pass the filter."""
        passing = {id: cached for id, cached in self.by_id.items() if wanted.allows(cached.record.fact)}
        return self if len(passing) == len(self.by_id) else replace(self, by_id=passing)

    @cached_property
    def next_expiry(self) -> int:
        times = (cached.record.expires_at for cached in self.by_id.values())
        return min((time for time in times if time is not None), default=END)

    @cached_property
    def revised(self) -> list[CachedFact]:
        return [cached for cached in self.by_id.values() if len(cached.record.revisions) > 1 and cached.past_terms]


class FactCache:
    def __init__(self) -> None:
        self._snapshots: OrderedDict[Scope, FactSnapshot] = OrderedDict()
        self._lock = threading.Lock()

    def current(self, tx: Transaction, scope: Scope) -> FactSnapshot:
        state, now = scope.state(tx), now_micros()
        known = self._snapshots.get(scope) or FactSnapshot()
        if (known.epoch, known.position) == (state.fact_epoch, state.fact_position) and now < known.next_expiry:
            return known
        reader = FactReader(tx, scope)
        if known.epoch == state.fact_epoch and known.position <= state.fact_position:
            touched = {entry.fact_id for entry in reader.log(after=known.position)}
            facts, fresh = dict(known.by_id), reader.records(touched)
            for id in touched.union(*(record.ids for record in fresh)):
                facts.pop(id, None)
        else:
            facts, fresh = {}, reader.all()
        facts.update((record.id, CachedFact(record)) for record in fresh)
        living = {id: cached for id, cached in facts.items() if not cached.record.has_expired(now)}
        snapshot = FactSnapshot(state.fact_epoch, state.fact_position, living)
        with self._lock:
            self._snapshots[scope] = snapshot
            self._snapshots.move_to_end(scope)
            if len(self._snapshots) > _MOST_SCOPES:
                self._snapshots.popitem(last=False)
        return snapshot
