"""Saving, changing, forgetting and reading facts."""

from __future__ import annotations

import builtins
import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from keepmind import limits
from keepmind._util.checks import check_count, check_flag, check_id, check_line, check_text
from keepmind._util.clock import Moment, parse_time, to_micros
from keepmind.backend.protocol import FactChanges
from keepmind.contexts import searching
from keepmind.conversations import fact_links, places, reading
from keepmind.errors import Conflict, InvalidInput, NotFound
from keepmind.facts import history, matching
from keepmind.facts.cache import FactSnapshot
from keepmind.facts.items import FactRecord
from keepmind.facts.reader import END, FactReader
from keepmind.facts.values import Attribution, Change, Event, Fact
from keepmind.forgetting.ledger import Ledger
from keepmind.forgetting.sources import SourceFinder
from keepmind.memory_md import editing, rendering
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.messages.message import Message
from keepmind.runtime import Runtime
from keepmind.values import KEEP, Page


@dataclass(frozen=True)
class LocalFacts:
    runtime: Runtime

    def save(self, caller: str, text: str, topic: str | None, pinned: bool, by: Attribution) -> Change:
        text, topic, pinned = _check_fact(text), _check_topic(topic), check_flag(pinned, "pinned")
        reason, actor = _check_reason(by.reason), _check_actor(by.actor, caller)
        with self.runtime.ledger(caller) as ledger:
            ledger.require_enabled()
            if same := ledger.with_text(text):
                change = Change(same[0].fact, None)
            else:
                ledger.require_room(self.runtime.settings.facts.limit)
                change = ledger.save(None, text, topic=topic, pinned=pinned, reason=reason, actor=actor)
            _link(ledger, change.fact.id, by)
        similar = matching.similar(list(self._snapshot(caller).by_id.values()), change.fact, self.runtime.encoders)
        return Change(replace(change.fact, similar=similar), change.event)

    def revise(self, caller: str, id: str, changes: FactChanges, if_revision: int | None, by: Attribution) -> Change:
        id, reason, actor = check_id(id), _check_reason(by.reason), _check_actor(by.actor, caller)
        with self.runtime.ledger(caller) as ledger:
            record = _to_change(ledger, id, if_revision)
            fact = record.fact
            if changes.text is None and fact.conflicts:
                raise Conflict("This fact has conflicting edits. Give the text that should stand.", param="text")
            text = fact.text if changes.text is None else _check_fact(changes.text)
            _link(ledger, record.id, by)
            topic = fact.topic if changes.topic is KEEP else _check_topic(changes.topic)
            pinned = fact.pinned if changes.pinned is None else check_flag(changes.pinned, "pinned")
            change = ledger.save(record, text, topic=topic, pinned=pinned, reason=reason, actor=actor)
            if len(ledger.with_text(text)) > 1:
                ledger.join_equal()
                change = Change(ledger.get(id).fact, change.event)
        return change

    def forget(self, caller: str, id: str, with_sources: bool, if_revision: int | None, by: Attribution) -> Event:
        id, reason, actor = check_id(id), _check_reason(by.reason), _check_actor(by.actor, caller)
        check_flag(with_sources, "with_sources")
        with self.runtime.ledger(caller) as ledger:
            record = _to_change(ledger, id, if_revision)
            _link(ledger, record.id, by)
            event = ledger.forget(record, reason=reason, actor=actor)
            removed = ledger.settle(with_sources=with_sources)
        return replace(event, withheld=removed.withheld, erased=removed.erased)

    def sources(self, caller: str, id: str) -> builtins.list[Message]:
        with self._reader(caller) as reader:
            finder = SourceFinder(reader.tx, reader.scope, [reader.get(check_id(id))])
            found = reading.by_id(reader.tx, caller, finder.message_ids(caller))
        return sorted(found.values(), key=lambda message: (message.conversation_id, message.position))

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
        return editing.apply(self.runtime, caller, text, preview=preview, base=base, actor=_check_actor(actor, caller))

    @contextlib.contextmanager
    def _reader(self, caller: str) -> Iterator[FactReader]:
        with self.runtime.db.read() as tx:
            yield FactReader(tx, self.runtime.scope_of(caller).seen_by(tx, caller))

    def _snapshot(self, caller: str) -> FactSnapshot:
        with self.runtime.db.read() as tx:
            return self.runtime.facts_of(tx, caller)


def _check_actor(actor: str | None, caller: str) -> str:
    return caller if actor is None else check_line(actor, "actor")


def _to_change(ledger: Ledger, id: str, if_revision: int | None) -> FactRecord:
    record = ledger.get(id)
    ledger.require_enabled()
    _require_revision(record, if_revision)
    return record


def _link(ledger: Ledger, fact_id: str, by: Attribution) -> None:
    if ids := {check_id(id, "source") for id in by.message_ids}:
        if missing := ids - {place.id for place in places.locate(ledger.tx, ledger.author, ids)}:
            raise NotFound(f"There is no message with the id {min(missing)!r}.", param="source")
        fact_links.add(ledger.tx, ledger.author, fact_id, ids)


def _check_fact(text: object) -> str:
    return check_text(text, "text", limits.FACT_CHARS)


def _check_topic(topic: object) -> str | None:
    return None if _is_blank(topic) else check_line(topic, "topic")


def _check_reason(reason: object) -> str | None:
    return None if _is_blank(reason) else check_text(reason, "reason", limits.REASON_CHARS)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _require_revision(record: FactRecord, expected: int | None) -> None:
    if expected is not None and (not isinstance(expected, int) or isinstance(expected, bool)):
        raise InvalidInput("if_revision must be a fact's revision number.", param="if_revision")
    if expected not in (None, record.fact.revision):
        raise Conflict(
            f"The fact has changed: it is at revision {record.fact.revision}, not {expected}. Read it again.",
            param="if_revision",
        )
