"""An edited memory.md as changes to the facts."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import overload

from keepmind import limits
from keepmind._util.checks import check_line, check_text
from keepmind._util.projects import check_project
from keepmind._util.textfile import decode_text
from keepmind.errors import Conflict, InvalidInput, LimitExceeded
from keepmind.facts.cache import CachedFact, FactSnapshot
from keepmind.facts.items import Content, FactRecord
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import Scope
from keepmind.facts.values import Event
from keepmind.forgetting.ledger import Ledger
from keepmind.forgetting.withholding import Plan
from keepmind.memory_md.markers import Base
from keepmind.memory_md.merge import EditConflict, EditPlan, StoredFacts, merge
from keepmind.memory_md.rendering import NAME, base_at, bullet_of, lines_held_back, scope_mark, write_document
from keepmind.memory_md.syntax import Bullet, Document, parse
from keepmind.runtime import Runtime

_UNSAVED = "what you wrote there is not saved. Make it a bullet to save it as a new fact."


@dataclass(frozen=True, eq=False)
class MarkdownEdit(Sequence[Event]):
    """What an edit of memory.md changed. It is also a sequence of its events.

    Attributes:
        events: The changes. In a preview they did not happen, and the ids of new facts will not be used.
        notes: Sentences for the person about lines that were left as they are.
        applied: False for a preview.
    """

    events: tuple[Event, ...]
    notes: tuple[str, ...]
    applied: bool

    @overload
    def __getitem__(self, index: int) -> Event: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[Event]: ...
    def __getitem__(self, index: int | slice) -> Event | Sequence[Event]:
        return self.events[index]

    def __len__(self) -> int:
        return len(self.events)

    def __eq__(self, other: object) -> bool:
        return self.events == tuple(other) if isinstance(other, MarkdownEdit | list | tuple) else NotImplemented


class MarkdownConflict(Conflict):
    """An edit of memory.md clashes with newer changes, so nothing was saved.

    Attributes:
        conflicts: The lines that clash.
        markdown: The edit, redone on the current facts, with a comment at each conflict. Saving it keeps the edit.
    """

    def __init__(self, conflicts: Sequence[EditConflict], markdown: str) -> None:
        named = " ".join(f"{_place_of(each)}: {each.reason}" for each in conflicts[:5])
        more = f" And {len(conflicts) - 5} more." if len(conflicts) > 5 else ""
        super().__init__(f"This edit conflicts with newer changes, so nothing was saved. {named}{more}")
        self.conflicts = tuple(conflicts)
        self.markdown = markdown


def _place_of(conflict: EditConflict) -> str:
    line = f"Line {conflict.line}" if conflict.line else "A deleted line"
    return f"{line} ({conflict.fact_id})" if conflict.fact_id else line


class _Previewed(Exception):
    """Rolls the transaction back."""


def apply(
    runtime: Runtime,
    caller: str,
    text: str | bytes,
    *,
    preview: bool,
    base: str | None,
    actor: str,
    common: bool = False,
) -> MarkdownEdit:
    if not isinstance(text, str | bytes):
        raise InvalidInput(f"text must be text, not {type(text).__name__}.", param="text")
    if len(text) > limits.REQUEST_BYTES:
        raise LimitExceeded(f"{NAME} is past the limit of {limits.REQUEST_BYTES // 1024**2} MB.", param="text")
    text = decode_text(text, NAME) if isinstance(text, bytes) else text
    document = parse(text)
    _check(document)
    whose = runtime.scope_of(caller, common=common)
    scope, copy = scope_mark(runtime, whose), Base.read(document.base or base)
    forgetting = None if preview else _plan_forgetting(runtime, caller, whose, document, copy, scope)
    try:
        with runtime.ledger(caller, common=common) as ledger:
            ledger.require_enabled()
            # Before the ledger's first change, or the cache could keep what a rollback undoes.
            facts = runtime.fact_cache.current(ledger.tx, ledger.scope)
            records = facts.derived(_Current).records
            notes = _left_out(document, {record.fact.topic for record in records.values()})
            notes += [f"Line {line} is only a comment, so {_UNSAVED}" for line in lines_held_back(text)]
            plan = merge(document.entries, _stored(ledger, facts, copy, scope))
            if plan.conflicts:
                now = base_at(ledger, scope, ledger.position)
                redone = write_document(now, [each.fact for each in records.values()], plan)
                raise MarkdownConflict(plan.conflicts, redone)
            events = tuple(_carry_out(ledger, plan, records, runtime.settings.facts.limit, actor))
            if preview:
                raise _Previewed
            if withheld := ledger.settle(forgetting).withheld:
                plan.notes.append(f"What told of the forgotten facts is now kept from models (messages: {withheld}).")
    except _Previewed:
        pass
    return MarkdownEdit(events, (*notes, *plan.notes), applied=not preview)


def _plan_forgetting(
    runtime: Runtime, caller: str, whose: Scope, document: Document, base: Base | None, scope: str
) -> Plan | None:
    """What told of the deleted facts is judged by meaning before the edit's transaction begins."""
    if not runtime.encoders.enabled:
        return None
    with runtime.db.read() as tx:
        reader = FactReader(tx, whose.seen_by(tx, caller))
        edit = merge(document.entries, _stored(reader, runtime.fact_cache.current(tx, reader.scope), base, scope))
    return None if edit.conflicts else runtime.planner.plan_for_ids(reader.scope, caller, edit.delete)


def _left_out(document: Document, topics: set[str | None]) -> list[str]:
    """A topic's heading is expected to stand empty once its bullets are deleted."""
    lines = [(title.line, "was taken for a title") for title in document.titles]
    empty = [each for each in document.empty_headings if each.text not in topics]
    lines += [(each.line, "is a heading with nothing under it") for each in empty]
    return [f"Line {line} {why}. Make it a bullet if it is a fact." for line, why in lines]


def _check(document: Document) -> None:
    topic = project = None
    for entry in document.entries:
        try:
            check_text(entry.text, "The fact", limits.FACT_CHARS)
            if entry.topic and entry.topic != topic:
                check_line(topic := entry.topic, "Its heading")
            if entry.project != project:
                check_project(project := entry.project, "Its project's name")
        except (InvalidInput, LimitExceeded) as error:
            raise type(error)(f"{NAME}, line {entry.line}: {error.message}", param="text") from None


class _Current:
    """A snapshot's facts by id, oldest first, in the forms that an edit needs."""

    def __init__(self, snapshot: FactSnapshot) -> None:
        self.records = {cached.record.fact.id: cached.record for cached in snapshot.ordered}
        self.bullets = {cached.record.fact.id: cached.derived(_bullet) for cached in snapshot.ordered}
        self.aliases = {other: id for id, record in self.records.items() for other in record.ids if other != id}


def _bullet(cached: CachedFact) -> Bullet:
    return bullet_of(cached.record.fact)


def _stored(reader: FactReader, snapshot: FactSnapshot, base: Base | None, scope: str) -> StoredFacts:
    current = snapshot.derived(_Current)
    records, facts, aliases = current.records, current.bullets, current.aliases
    graves, state = reader.forgotten(), reader.scope.state(reader.tx)
    gone = frozenset(graves).union(reader.unswept())
    if base is None or base.scope != scope:
        return StoredFacts(facts, aliases, gone)
    # If the log's entry at the copy's position has changed, the store was wiped or restored since. The copy then
    # counts as older than every fact.
    position = base.position if base == base_at(reader, scope, min(base.position, state.fact_position)) else 0
    touched = {aliases.get(entry.fact_id, entry.fact_id) for entry in reader.log(after=position)} & records.keys()
    then = {record.id: record for record in reader.records(touched, through=position)}
    in_copy = records.keys() - (touched - then.keys())
    changed = {id for id in touched if id not in then or len(then[id].revisions) != len(records[id].revisions)}
    as_copied = {id: bullet_of(then[id].fact) for id in changed & then.keys() if then[id].fact.text == facts[id].text}
    forgotten_since = {id for id, at in graves.items() if at > position}
    known_then = {entry.fact_id for entry in reader.log(before=position + 1)} if forgotten_since else set()
    return StoredFacts(
        facts,
        aliases,
        gone,
        frozenset(in_copy),
        frozenset(changed),
        as_copied,
        forgotten_since=bool(forgotten_since),
        copied_and_forgotten=bool(forgotten_since & known_then),
        wiped_since=base.position > 0 and state.history_start >= position,
        came_and_went=bool(forgotten_since - known_then) or state.history_start > position,
    )


def _carry_out(
    ledger: Ledger, plan: EditPlan, records: Mapping[str, FactRecord], limit: int, actor: str
) -> Iterator[Event]:
    def save(record: FactRecord | None, entry: Bullet, verb: str) -> Iterator[Event]:
        topic, reason = entry.topic and entry.topic.strip(), f"{verb} in {NAME}"
        content = Content.of(record.fact) if record else Content(entry.text)
        content = content._replace(text=entry.text, topic=topic, pinned=entry.pinned, project=entry.project)
        change = ledger.save(record, content, reason=reason, actor=actor)
        if change.event:
            yield change.event

    arriving = Counter(entry.project for entry in plan.create)
    held = Counter(record.fact.project for record in records.values())
    for id in plan.delete:
        yield ledger.forget(records[id], reason=f"Deleted in {NAME}", actor=actor)
    reworded = []
    for id, entry in plan.update.items():
        fact = records[id].fact
        if entry.text != fact.text:
            reworded.append(entry)
            if fact.conflicts:
                plan.notes.append(f"Line {entry.line} also replaces the conflicting edits from another device.")
            yield from save(records[id], entry, "Reworded")
        elif fact.conflicts:
            plan.notes.append(f"Line {entry.line} stays where it was until its conflicting edits are resolved.")
        elif entry.project != fact.project:
            reworded.append(entry)
            yield from save(records[id], entry, "Moved to another project" if entry.project else "Made general")
        else:
            pin = "Pinned" if entry.pinned else "Unpinned"
            yield from save(records[id], entry, "Moved to another topic" if entry.topic != fact.topic else pin)
    for entry in reworded:
        if len(ledger.with_text(entry.text, entry.project)) > 1:
            raise Conflict(f"{NAME}, line {entry.line}: another fact already says that. Delete one of the two lines.")
    for project in dict.fromkeys(entry.project for entry in (*plan.create, *plan.update.values())):
        moved_in = max(ledger.count_in(project) - held[project], 0)
        ledger.require_room(limit, arriving[project] + moved_in, project, already_in=moved_in)
    for entry in plan.create:
        yield from save(None, entry, "Added")
