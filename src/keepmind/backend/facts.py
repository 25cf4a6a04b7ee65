"""Saving, changing and reading facts."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from keepmind._util.checks import check_count, check_flag, check_id
from keepmind._util.clock import Moment, parse_time, to_micros
from keepmind.backend import fact_checks
from keepmind.backend.fact_checks import check_actor, check_fact, check_topic
from keepmind.backend.protocol import FactChanges
from keepmind.contexts import searching
from keepmind.conversations import fact_links
from keepmind.errors import Conflict
from keepmind.facts import history, matching
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.reader import END, FactReader
from keepmind.facts.values import Attribution, Change, Event, Fact
from keepmind.forgetting.ledger import Ledger
from keepmind.memory_md import editing, rendering
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.runtime import Runtime
from keepmind.values import KEEP, Page


@dataclass(frozen=True)
class LocalFacts:
    runtime: Runtime

    def save(self, caller: str, text: str, topic: str | None, pinned: bool, by: Attribution) -> Change:
        text, topic, pinned = check_fact(text), check_topic(topic), check_flag(pinned, "pinned")
        by = fact_checks.attribution(by, caller)
        with self.runtime.ledger(caller) as ledger:
            ledger.require_enabled()
            if same := ledger.with_text(text):
                change = Change(same[0].fact, None)
            else:
                ledger.require_room(self.runtime.settings.facts.limit)
                change = ledger.save(None, text, topic=topic, pinned=pinned, reason=by.reason, actor=by.actor or caller)
            _link(ledger, change.fact.id, by)
        similar = matching.similar(list(self._snapshot(caller).by_id.values()), change.fact, self.runtime.encoders)
        return Change(replace(change.fact, similar=similar), change.event)

    def revise(self, caller: str, id: str, changes: FactChanges, if_revision: int | None, by: Attribution) -> Change:
        id, by = check_id(id), fact_checks.attribution(by, caller)
        with self.runtime.ledger(caller) as ledger:
            record = fact_checks.to_change(ledger, id, if_revision)
            fact = record.fact
            if changes.text is None and fact.conflicts:
                raise Conflict("This fact has conflicting edits. Give the text that should stand.", param="text")
            text = fact.text if changes.text is None else check_fact(changes.text)
            _link(ledger, record.id, by)
            topic = fact.topic if changes.topic is KEEP else check_topic(changes.topic)
            pinned = fact.pinned if changes.pinned is None else check_flag(changes.pinned, "pinned")
            change = ledger.save(record, text, topic=topic, pinned=pinned, reason=by.reason, actor=by.actor or caller)
            if len(ledger.with_text(text)) > 1:
                ledger.join_equal()
                change = Change(ledger.get(id).fact, change.event)
        return change

    def get(self, caller: str, id: str) -> Fact:
        with self._reader(caller) as reader:
            return reader.get(check_id(id)).fact

    def list(self, caller: str, as_of: Moment | None) -> builtins.list[Fact]:
        facts = self._snapshot(caller)
        return facts.as_of(None if as_of is None else to_micros(parse_time(as_of, "as_of", end_of_day=True)))

    def search(self, caller: str, query: str, limit: int | None) -> builtins.list[Fact]:
        limit = None if limit is None else check_count(limit, "limit")
        return searching.search_facts(self.runtime, caller, query)[:limit]

    def history(self, caller: str, id: str) -> builtins.list[Event]:
        with self._reader(caller) as reader:
            return history.of_fact(reader, caller, check_id(id))

    def events(self, caller: str, before: str | None, limit: int | None) -> Page[Event]:
        limit = END if limit is None else check_count(limit, "limit")
        with self._reader(caller) as reader:
            return history.page(reader, caller, None if before is None else check_id(before, "before"), limit)

    def markdown(self, caller: str) -> str:
        return rendering.render(self.runtime, caller)

    def apply_markdown(
        self, caller: str, text: str | bytes, preview: bool, base: str | None, actor: str | None
    ) -> MarkdownEdit:
        return editing.apply(self.runtime, caller, text, preview=preview, base=base, actor=check_actor(actor, caller))

    @contextlib.contextmanager
    def _reader(self, caller: str) -> Iterator[FactReader]:
        with self.runtime.db.read() as tx:
            yield FactReader(tx, self.runtime.scope_of(caller).seen_by(tx, caller))

    def _snapshot(self, caller: str) -> FactSnapshot:
        with self.runtime.db.read() as tx:
            return self.runtime.facts_of(tx, caller)


def _link(ledger: Ledger, fact_id: str, by: Attribution) -> None:
    fact_checks.require_messages(ledger.tx, ledger.author, by.message_ids)
    fact_links.add(ledger.tx, ledger.author, fact_id, by.message_ids)
