"""Saving, changing and reading facts."""

from __future__ import annotations

import builtins
import contextlib
import copy
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from keepmind._util.checks import check_count, check_id, check_query
from keepmind._util.clock import Moment, parse_time, to_micros
from keepmind._util.projects import seen_from
from keepmind.backend import fact_checks
from keepmind.backend.fact_checks import check_actor, check_filter
from keepmind.backend.protocol import FactChanges, NewFact
from keepmind.conversations import fact_links, reading
from keepmind.errors import Conflict
from keepmind.facts import history, matching, speakers
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.items import Content
from keepmind.facts.reader import END, FactReader
from keepmind.facts.scope import SHARED
from keepmind.facts.values import Attribution, Change, Event, Fact, FactFilter
from keepmind.forgetting.ledger import Ledger
from keepmind.memory_md import editing, rendering
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.runtime import Runtime
from keepmind.values import Page


@dataclass(frozen=True)
class LocalFacts:
    runtime: Runtime
    common: bool = False
    """Work on the common facts, in place of the caller's."""

    def save(self, caller: str, fact: NewFact, by: Attribution) -> Change:
        new, by = fact_checks.content_of(fact, self.runtime.settings.timezone), fact_checks.attribution(by, caller)
        with self.runtime.ledger(caller, common=self.common) as ledger:
            ledger.require_enabled()
            new = new._replace(text=_saying_who(ledger, new.text, by))
            if same := ledger.with_text(new.text, new.project):
                change = Change(same[0].fact, None)
            else:
                ledger.require_room(self.runtime.settings.facts.limit, project=new.project)
                change = ledger.save(None, new, reason=by.reason, actor=by.actor or caller)
            _link(ledger, change.fact.id, by)
        near = self._snapshot(caller, FactFilter(seen_from(new.project)))
        similar = matching.similar(near, change.fact, self.runtime.encoders)
        return Change(replace(change.fact, similar=tuple(_copies(similar))), change.event)

    def revise(self, caller: str, id: str, changes: FactChanges, if_revision: int | None, by: Attribution) -> Change:
        id, by = check_id(id), fact_checks.attribution(by, caller)
        with self.runtime.ledger(caller, common=self.common) as ledger:
            record = fact_checks.to_change(ledger, id, if_revision)
            fact = record.fact
            if changes.text is None and fact.conflicts:
                raise Conflict("This fact has conflicting edits. Give the text that should stand.", param="text")
            new = fact_checks.changed(Content.of(fact), changes, self.runtime.settings.timezone)
            if new.text != fact.text:
                new = new._replace(text=_saying_who(ledger, new.text, by))
            _link(ledger, record.id, by)
            change = ledger.save(record, new, reason=by.reason, actor=by.actor or caller)
            if len(ledger.with_text(new.text, new.project)) > 1 and ledger.join_equal():
                change = Change(ledger.records([id])[0].fact, change.event, joined=True)
            elif new.project != fact.project:
                ledger.require_room(self.runtime.settings.facts.limit, project=new.project, already_in=1)
        return change

    def get(self, caller: str, id: str) -> Fact:
        with self._reader(caller) as reader:
            return reader.get(check_id(id)).fact

    def list(self, caller: str, as_of: Moment | None, wanted: FactFilter) -> builtins.list[Fact]:
        facts = self._snapshot(caller, check_filter(wanted))
        return _copies(facts.as_of(None if as_of is None else to_micros(parse_time(as_of, "as_of", end_of_day=True))))

    def search(self, caller: str, query: str, limit: int | None, wanted: FactFilter) -> builtins.list[Fact]:
        limit = None if limit is None else check_count(limit, "limit")
        query, facts = check_query(query), self._snapshot(caller, check_filter(wanted))
        found = matching.search(facts, query, self.runtime.encoders) if query.strip() else facts.as_of()
        return _copies(found[:limit])

    def history(self, caller: str, id: str) -> builtins.list[Event]:
        with self._reader(caller) as reader:
            return history.of_fact(reader, caller, check_id(id))

    def events(self, caller: str, before: str | None, limit: int | None) -> Page[Event]:
        limit = END if limit is None else check_count(limit, "limit")
        with self._reader(caller) as reader:
            return history.page(reader, caller, None if before is None else check_id(before, "before"), limit)

    def markdown(self, caller: str, wanted: FactFilter) -> str:
        return rendering.render(self.runtime, caller, check_filter(wanted), common=self.common)

    def apply_markdown(
        self, caller: str, text: str | bytes, preview: bool, base: str | None, actor: str | None
    ) -> MarkdownEdit:
        return editing.apply(
            self.runtime, caller, text, preview=preview, base=base, actor=check_actor(actor, caller), common=self.common
        )

    @contextlib.contextmanager
    def _reader(self, caller: str) -> Iterator[FactReader]:
        with self.runtime.db.read() as tx:
            yield FactReader(tx, self.runtime.scope_of(caller, common=self.common).seen_by(tx, caller))

    def _snapshot(self, caller: str, wanted: FactFilter) -> FactSnapshot:
        with self.runtime.db.read() as tx:
            if wanted.with_common:
                return self.runtime.facts_with_common(tx, caller).within(wanted)
            return self.runtime.facts_of(tx, caller, common=self.common).within(wanted)


def _copies(cached: Iterable[Fact]) -> list[Fact]:
    """A program that changes a result's metadata must not change the cache."""
    return [replace(fact, metadata=copy.deepcopy(fact.metadata)) for fact in cached]


def _saying_who(ledger: Ledger, text: str, by: Attribution) -> str:
    if ledger.scope != SHARED or not by.message_ids:
        return text
    found = reading.by_id(ledger.tx, ledger.author, by.message_ids)
    sources = [found[id] for id in by.message_ids if id in found]
    return fact_checks.check_fact(speakers.saying_who(text, [(m.name, m.text) for m in sources if m.role == "user"]))


def _link(ledger: Ledger, fact_id: str, by: Attribution) -> None:
    fact_checks.require_messages(ledger.tx, ledger.author, by.message_ids)
    fact_links.add(ledger.tx, ledger.author, fact_id, by.message_ids)
