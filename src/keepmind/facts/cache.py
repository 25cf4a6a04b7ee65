"""Each process's copy of a scope's facts, checked against the scope's counter on every use."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import cached_property
from operator import attrgetter
from typing import Any, Self, TypeVar

from keepmind._util.clock import now_micros
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import END, FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.values import Fact, FactFilter
from keepmind.facts.wording import telling_terms
from keepmind.recall.terms import generous_terms, pack, terms_of
from keepmind.store.database import Transaction

T = TypeVar("T")

ENCODED_AT_ONCE = 500
"""One call encodes no more facts than this; the rest match by keywords until later calls reach them."""
_MOST_SCOPES, _MOST_VIEWS = 256, 8


class _Deriving:
    """Keeps what the layers above make of it, for as long as it lives itself."""

    @cached_property
    def _derived(self) -> dict[object, Any]:
        return {}

    def derived(self, make: Callable[[Self], T]) -> T:
        """Return `make(self)`, which is worked out once."""
        if (made := self._derived.get(make)) is None:
            made = self._derived[make] = make(self)
        return made


@dataclass(eq=False)
class CachedFact(_Deriving):
    """A fact, with what searching it needs."""

    record: FactRecord
    vector: bytes | None = None
    """Its int8 vector, once it is encoded. It is empty if the encoder does not know the fact's language."""

    @cached_property
    def seniority(self) -> tuple[datetime, str]:
        return self.record.fact.created_at, self.record.fact.id

    @cached_property
    def terms(self) -> frozenset[int]:
        return frozenset(terms_of(self.record.fact.text))

    @cached_property
    def searched_terms(self) -> bytes:
        """Packed, and without repeats."""
        fact = self.record.fact
        texts = (fact.text, fact.topic or "", *(conflict.text for conflict in fact.conflicts))
        return pack(set[int]().union(*map(generous_terms, texts)))

    @cached_property
    def past_terms(self) -> list[set[int]]:
        """The telling terms of each earlier text that said something which the fact no longer does."""
        earlier = (revision.text for revision in self.record.revisions if revision not in self.record.heads)
        return [terms for text in set(earlier) if (terms := telling_terms(text)) - self.terms]


@dataclass(frozen=True)
class FactSnapshot(_Deriving):
    """A scope's living facts by id, at one position of its log."""

    epoch: int = 0
    position: int = 0
    by_id: dict[str, CachedFact] = field(default_factory=dict)

    @cached_property
    def ordered(self) -> list[CachedFact]:
        """Oldest first."""
        return sorted(self.by_id.values(), key=attrgetter("seniority"))

    def as_of(self, micros: int | None = None) -> list[Fact]:
        """The facts as they stood at a time, or as they stand now. Oldest first."""
        records = (each.record if micros is None else each.record.as_of(micros) for each in self.ordered)
        return [record.fact for record in records if record]

    def beside(self, other: "FactSnapshot") -> "FactSnapshot":
        """These facts together with another scope's."""
        if not other.by_id:
            return self
        known, both = self._derived.get("beside", (None, self))
        if known is not other:
            _, both = self._derived["beside"] = other, replace(self, by_id=other.by_id | self.by_id)
        return both  # type: ignore[no-any-return]

    def within(self, wanted: FactFilter) -> "FactSnapshot":
        """Only the facts that pass the filter."""
        if wanted.metadata:
            return self.only(wanted.allows)
        if wanted.projects is None or self._projects.issubset(wanted.projects):
            return self
        if (view := self._views.get(key := frozenset(self._projects.intersection(wanted.projects)))) is None:
            if len(self._views) >= _MOST_VIEWS:
                self._views.clear()
            view = self._views[key] = self.only(wanted.allows)
        return view

    def only(self, passes: Callable[[Fact], bool]) -> "FactSnapshot":
        passing = {id: cached for id, cached in self.by_id.items() if passes(cached.record.fact)}
        return self if len(passing) == len(self.by_id) else replace(self, by_id=passing)

    @cached_property
    def _projects(self) -> set[str | None]:
        return set(map(attrgetter("record.fact.project"), self.by_id.values()))

    @cached_property
    def _views(self) -> "dict[frozenset[str | None], FactSnapshot]":
        return {}

    @cached_property
    def next_expiry(self) -> int:
        times = set(map(attrgetter("record.expires_at"), self.by_id.values()))
        return min(times - {None}, default=END)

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
        if now >= known.next_expiry:
            facts = {id: cached for id, cached in facts.items() if not cached.record.has_expired(now)}
        facts.update((record.id, CachedFact(record)) for record in fresh if not record.has_expired(now))
        snapshot = FactSnapshot(state.fact_epoch, state.fact_position, facts)
        with self._lock:
            self._snapshots[scope] = snapshot
            self._snapshots.move_to_end(scope)
            if len(self._snapshots) > _MOST_SCOPES:
                self._snapshots.popitem(last=False)
        return snapshot
