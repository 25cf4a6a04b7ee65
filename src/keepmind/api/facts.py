"""`caller.facts`."""

from __future__ import annotations

import builtins
import dataclasses
from collections.abc import Iterable
from contextlib import AbstractContextManager

from keepmind import limits
from keepmind._util.checks import (
    EVERYONE,
    OWNER,
    check_count,
    check_flag,
    check_id,
    check_line,
    check_query,
    check_text,
)
from keepmind._util.clock import Moment, parse_time, to_micros
from keepmind.conversations import reading, removal
from keepmind.errors import Conflict, InvalidInput, NotFound
from keepmind.facts import matching
from keepmind.facts.cache import FactCache, FactSnapshot
from keepmind.facts.items import FactRecord, Revision, Tombstone
from keepmind.facts.ledger import Ledger, open_ledger
from keepmind.facts.queries import END, FactReader
from keepmind.facts.values import Change, Event, Fact
from keepmind.forgetting import traces
from keepmind.memory_md import editing
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.messages.message import Message
from keepmind.recall.encoding.loader import EncoderLoader
from keepmind.settings import FactSettings
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.values import KEEP, Keep, Page

Source = Message | str | Iterable[Message | str] | None


class Facts:
    """What is true of one caller, or of the deployment under `facts.scope = "shared"`."""

    def __init__(self, db: Database, settings: FactSettings, shelf: FactCache, encoders: EncoderLoader, caller: str):
        self.db = db
        self.caller = caller
        self.scope = EVERYONE if settings.scope == "shared" else caller
        self.limit = settings.limit
        self._shelf = shelf
        self._encoders = encoders

    def add(
        self,
        text: str,
        reason: str | None = None,
        *,
        topic: str | None = None,
        pinned: bool = False,
        source: Source = None,
        actor: str | None = None,
    ) -> Fact:
        """Save a fact, or return the one that has this text. The result's `similar` lists what it resembles."""
        return self.save(text, reason, topic=topic, pinned=pinned, source=source, actor=actor).fact

    def save(
        self,
        text: str,
        reason: str | None = None,
        *,
        topic: str | None = None,
        pinned: bool = False,
        source: Source = None,
        actor: str | None = None,
    ) -> Change:
        """`add`, with the event that it committed."""
        text, topic, pinned = check_fact(text), check_topic(topic), check_flag(pinned, "pinned")
        reason, actor = check_reason(reason), self._actor(actor)
        with self.ledger() as ledger:
            ledger.require_enabled()
            if same := ledger.with_text(text):
                change = Change(same[0].fact, None)
            else:
                ledger.require_room(self.limit)
                change = ledger.save(None, text, topic=topic, pinned=pinned, reason=reason, actor=actor)
            self._link(ledger.tx, change.fact.id, source)
        similar = matching.similar(list(self.snapshot().cards.values()), change.fact, self._encoders)
        return Change(dataclasses.replace(change.fact, similar=similar), change.event)

    def update(
        self,
        id: str,
        text: str | None = None,
        reason: str | None = None,
        *,
        if_revision: int | None = None,
        topic: str | Keep | None = KEEP,
        pinned: bool | None = None,
        source: Source = None,
        actor: str | None = None,
    ) -> Fact:
        """Change a fact's text, topic or pin. Giving the text also resolves its conflicts."""
        return self.revise(
            id, text, reason, if_revision=if_revision, topic=topic, pinned=pinned, source=source, actor=actor
        ).fact

    def revise(
        self,
        id: str,
        text: str | None = None,
        reason: str | None = None,
        *,
        if_revision: int | None = None,
        topic: str | Keep | None = KEEP,
        pinned: bool | None = None,
        source: Source = None,
        actor: str | None = None,
    ) -> Change:
        """`update`, with the event that it committed."""
        id, reason, actor = check_id(id), check_reason(reason), self._actor(actor)
        with self.ledger() as ledger:
            record = ledger.get(id)
            ledger.require_enabled()
            fact = _require_revision(record, if_revision)
            if text is None and fact.conflicts:
                raise Conflict("This fact has conflicting edits. Give the text that should stand.", param="text")
            text = fact.text if text is None else check_fact(text)
            self._link(ledger.tx, record.id, source)
            change = ledger.save(
                record,
                text,
                topic=fact.topic if topic is KEEP else check_topic(topic),
                pinned=fact.pinned if pinned is None else check_flag(pinned, "pinned"),
                reason=reason,
                actor=actor,
            )
            if len(ledger.with_text(text)) > 1:
                ledger.join_equal()
                change = Change(ledger.get(id).fact, change.event)
        return change

    def forget(
        self,
        id: str,
        reason: str | None = None,
        *,
        with_sources: bool = False,
        if_revision: int | None = None,
        source: Source = None,
        actor: str | None = None,
    ) -> Event:
        """Erase a fact and its history, and withhold the messages that told of it, or erase them `with_sources`."""
        id, reason, actor = check_id(id), check_reason(reason), self._actor(actor)
        check_flag(with_sources, "with_sources")
        with self.ledger() as ledger:
            record = ledger.get(id)
            ledger.require_enabled()
            _require_revision(record, if_revision)
            self._link(ledger.tx, record.id, source)
            event = ledger.forget(record, reason=reason, actor=actor)
            removed = ledger.settle(with_sources=with_sources)
        return dataclasses.replace(event, withheld=removed.withheld, erased=removed.erased)

    def sources(self, id: str) -> builtins.list[Message]:
        """This caller's messages that `forget` would withhold, or erase `with_sources`. Changes nothing."""
        with self.db.read() as tx:
            record = FactReader(tx, self._visible_scope(tx)).get(check_id(id))
            found = reading.by_id(tx, self.caller, traces.find(tx, self.scope, self.caller, record))
        return sorted(found.values(), key=lambda message: (message.conversation_id, message.position))

    def get(self, id: str) -> Fact:
        with self.db.read() as tx:
            return FactReader(tx, self._visible_scope(tx)).get(check_id(id)).fact

    def list(self, as_of: Moment | None = None) -> builtins.list[Fact]:
        """Oldest first. With `as_of`, as they stood then, but never a fact that has been forgotten."""
        records = [card.record for card in self.snapshot().ordered]
        if as_of is None:
            return [record.fact for record in records]
        micros = to_micros(parse_time(as_of, "as_of", end_of_day=True))
        return [then.fact for record in records if (then := record.as_of(micros))]

    def search(self, query: str, limit: int | None = 10) -> builtins.list[Fact]:
        """The facts that match by words or meaning, best first. An empty query lists them."""
        query, limit = check_query(query), None if limit is None else check_count(limit, "limit")
        if not query.strip():
            return self.list()[:limit]
        return matching.search(self.snapshot().ordered, query, self._encoders)[:limit]

    def history(self, id: str) -> builtins.list[Event]:
        """Oldest first. Of a forgotten fact only the `deleted` event is left."""
        with self.db.read() as tx:
            reader = FactReader(tx, self._visible_scope(tx))
            if tombstone := reader.tombstones([check_id(id)]).get(id):
                return [self._shown(tombstone.event(), tombstone.author)]
            record = reader.get(id)
        return [self._shown(record.event(revision), revision.author) for revision in record.revisions]

    def events(self, before: str | None = None, limit: int | None = None) -> Page[Event]:
        """The changes to all facts, oldest first; with `limit`, the newest ones. `before` is a cursor."""
        wanted = END if limit is None else check_count(limit, "limit")
        with self.db.read() as tx:
            reader = FactReader(tx, self._visible_scope(tx))
            end = END if before is None else reader.position_of(check_id(before, "before"))
            start = callers.state(tx, reader.scope).history_start
            events: builtins.list[Event] = []
            while len(events) <= wanted and (
                entries := reader.log(after=start, before=end, limit=min(wanted, 999) + 1, newest=True)
            ):
                end = entries[0].position
                records = {id: each for each in reader.records(e.fact_id for e in entries) for id in each.ids}
                events[:0] = [
                    self._shown(
                        item.event() if isinstance(item, Tombstone) else records[item.fact_id].event(item), item.author
                    )
                    for item in reader.items(entries)
                    if isinstance(item, Revision | Tombstone)
                ]
        return Page(tuple(events[-wanted:]), events[-wanted].id if len(events) > wanted else None)

    def markdown(self) -> str:
        """The facts as memory.md: topics as headings, and a bullet for each fact."""
        return editing.render(self)

    def apply_markdown(
        self, text: str | bytes, *, preview: bool = False, base: str | None = None, actor: str | None = None
    ) -> MarkdownEdit:
        """Make an edit of memory.md, all of it or none. `base` stands in for the first marker if that is gone."""
        return editing.apply(self, text, preview=preview, base=base, actor=self._actor(actor))

    def ledger(self) -> AbstractContextManager[Ledger]:
        """One transaction for several changes."""
        return open_ledger(self.db, self.scope, self.caller)

    def snapshot(self, tx: Transaction | None = None) -> FactSnapshot:
        """The facts that this caller may see now."""
        if tx is not None:
            return self._shelf.current(tx, self._visible_scope(tx))
        with self.db.read() as tx:
            return self.snapshot(tx)

    def _visible_scope(self, tx: Transaction) -> str:
        """With memory off, the shared facts stay for the others, and this caller sees none."""
        if self.scope == EVERYONE and not callers.state(tx, self.caller).memory_enabled:
            return ""
        return self.scope

    def _shown(self, event: Event, author: str) -> Event:
        if self.scope != EVERYONE or self.caller in (OWNER, author):
            return event
        return dataclasses.replace(event, actor="another caller", reason=None)

    def _actor(self, actor: str | None) -> str:
        return self.caller if actor is None else check_line(actor, "actor")

    def _link(self, tx: Transaction, fact_id: str, source: Source) -> None:
        if source is None:
            return
        given = source if isinstance(source, Iterable) and not isinstance(source, str) else [source]
        ids = {check_id(each.id if isinstance(each, Message) else each, "source") for each in given}
        if missing := ids - {place.id for place in removal.locate(tx, self.caller, ids)}:
            raise NotFound(f"There is no message with the id {min(missing)!r}.", param="source")
        traces.link(tx, self.caller, fact_id, ids)


def check_fact(text: object) -> str:
    return check_text(text, "text", limits.FACT_CHARS)


def check_topic(topic: object) -> str | None:
    return None if _is_blank(topic) else check_line(topic, "topic")


def check_reason(reason: object) -> str | None:
    return None if _is_blank(reason) else check_text(reason, "reason", limits.REASON_CHARS)


def _is_blank(value: object) -> bool:
    return value is None or (isinstance(value, str) and not value.strip())


def _require_revision(record: FactRecord, expected: int | None) -> Fact:
    if expected is not None and (not isinstance(expected, int) or isinstance(expected, bool)):
        raise InvalidInput("if_revision must be a fact's revision number.", param="if_revision")
    if expected not in (None, record.fact.revision):
        raise Conflict(
            f"The fact has changed: it is at revision {record.fact.revision}, not {expected}. Read it again.",
            param="if_revision",
        )
    return record.fact
