"""memory.md: the facts as a document, and an edited document as changes to the facts."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, overload

from keepmind import limits
from keepmind._util.checks import check_line, check_text
from keepmind._util.textfile import decode_text
from keepmind.errors import Conflict, InvalidInput, LimitExceeded
from keepmind.facts.items import FactRecord
from keepmind.facts.ledger import Ledger
from keepmind.facts.queries import FactReader
from keepmind.facts.values import Event, Fact
from keepmind.memory_md.markers import Base, Marker, digest
from keepmind.memory_md.merge import EditConflict, Plan, Stored, merge
from keepmind.memory_md.syntax import TITLE, Bullet, Document, bullet, comment, heading, parse

if TYPE_CHECKING:
    from keepmind.api.facts import Facts

NAME = "memory.md"
_HELP = "Reword, add, move or delete bullets. The markers keep each line's history; a new line needs none."


@dataclass(frozen=True, eq=False)
class MarkdownEdit(Sequence[Event]):
    """The events of an edit, over which it iterates. In a preview they did not happen, and their new ids are unused."""

    events: tuple[Event, ...]
    notes: tuple[str, ...]
    """What was left as it is, and why."""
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
    """Nothing was changed. `markdown` is the edit redone on the current facts, with a comment at each conflict."""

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


def render(facts: "Facts") -> str:
    scope = _scope_mark(facts)
    with facts.db.read() as tx:
        snapshot = facts.snapshot(tx)
        base = _base_at(FactReader(tx, facts.scope), scope, snapshot.position)
    return _document(base, [card.record.fact for card in snapshot.ordered], Plan())


def base_of(markdown: str) -> str | None:
    """The mark that says when a copy was taken."""
    return parse(markdown[:1000]).base


def apply(facts: "Facts", text: str | bytes, *, preview: bool, base: str | None, actor: str) -> MarkdownEdit:
    if not isinstance(text, str | bytes):
        raise InvalidInput(f"text must be text, not {type(text).__name__}.", param="text")
    if len(text) > limits.REQUEST_BYTES:
        raise LimitExceeded(f"{NAME} is past the limit of {limits.REQUEST_BYTES // 1024**2} MB.", param="text")
    document = parse(decode_text(text, NAME) if isinstance(text, bytes) else text)
    _check(document)
    scope = _scope_mark(facts)
    try:
        with facts.ledger() as ledger:
            ledger.require_enabled()
            records = {record.id: record for record in ledger.all()}
            notes = _left_out(document, {record.fact.topic for record in records.values()})
            plan = merge(document.entries, _stored(ledger, records, Base.read(document.base or base), scope))
            if plan.conflicts:
                now = _base_at(ledger, scope, ledger.position)
                raise MarkdownConflict(plan.conflicts, _document(now, [each.fact for each in records.values()], plan))
            events = tuple(_carry_out(ledger, plan, records, facts.limit, actor))
            if preview:
                raise _Previewed
            if withheld := ledger.settle().withheld:
                plan.notes.append(f"Messages that told of what was forgotten are now kept from models ({withheld}).")
    except _Previewed:
        pass
    return MarkdownEdit(events, (*notes, *plan.notes), applied=not preview)


def _left_out(document: Document, topics: set[str | None]) -> list[str]:
    """A topic's heading is expected to stand empty once its bullets are deleted."""
    lines = [(title.line, "was taken for a title") for title in document.titles]
    lines += [
        (each.line, "is a heading with nothing under it") for each in document.empty_headings if each.text not in topics
    ]
    return [f"Line {line} {why}. Make it a bullet if it is a fact." for line, why in lines]


def _check(document: Document) -> None:
    for entry in document.entries:
        try:
            check_text(entry.text, "The fact", limits.FACT_CHARS)
            if entry.topic:
                check_line(entry.topic, "Its heading")
        except (InvalidInput, LimitExceeded) as error:
            raise type(error)(f"{NAME}, line {entry.line}: {error.message}", param="text") from None


def _scope_mark(facts: "Facts") -> str:
    return digest(f"{facts.db.secret('markdown')}\n{facts.scope}", 6)


def _base_at(reader: FactReader, scope: str, position: int) -> Base:
    entries = reader.log(after=position - 1, before=position + 1)
    return Base(scope, position, digest(entries[0].nonce if entries else "", 6))


def _entry(fact: Fact) -> Bullet:
    return Bullet(fact.text, fact.topic, fact.pinned)


def _stored(ledger: Ledger, records: Mapping[str, FactRecord], base: Base | None, scope: str) -> Stored:
    facts = {id: _entry(record.fact) for id, record in records.items()}
    aliases = {other: id for id, record in records.items() for other in record.ids}
    graves = buried(ledger)
    if base is None or base.scope != scope:
        return Stored(facts, aliases, frozenset(graves))
    # A log that reads differently there was wiped or restored since, so the copy shows nothing of what is here now.
    position = base.position if base == _base_at(ledger, scope, min(base.position, ledger.position)) else 0
    then = records.values() if position == ledger.position else ledger.all(through=position)
    in_copy = {record.id: len(record.revisions) for record in then}
    changed = (id for id, record in records.items() if in_copy.get(id) != len(record.revisions))
    forgotten_since = {id for id, at in graves.items() if at > position}
    known_then = {entry.fact_id for entry in ledger.log(before=position + 1)} if forgotten_since else set()
    return Stored(
        facts,
        aliases,
        frozenset(graves),
        frozenset(in_copy),
        frozenset(changed),
        forgotten_since=bool(forgotten_since),
        wiped_since=base.position > 0 and ledger.state.history_start >= position,
        came_and_went=bool(forgotten_since - known_then) or ledger.state.history_start > position,
    )


def buried(reader: FactReader) -> dict[str, int]:
    """The ids of the forgotten facts, each with its last position in the log."""
    positions = {entry.fact_id: entry.position for entry in reader.log()}
    return {id: positions[id] for id in reader.tombstones(positions)}


def _carry_out(
    ledger: Ledger, plan: Plan, records: Mapping[str, FactRecord], limit: int, actor: str
) -> Iterator[Event]:
    def save(record: FactRecord | None, entry: Bullet, verb: str) -> Iterator[Event]:
        topic = entry.topic and entry.topic.strip()
        change = ledger.save(
            record, entry.text, topic=topic, pinned=entry.pinned, reason=f"{verb} in {NAME}", actor=actor
        )
        if change.event:
            yield change.event

    for id in plan.delete:
        yield ledger.forget(records[id], reason=f"Deleted in {NAME}", actor=actor)
    reworded = []
    for id, entry in plan.update.items():
        fact = records[id].fact
        if entry.text != fact.text:
            reworded.append(entry)
            yield from save(records[id], entry, "Reworded")
        elif fact.conflicts:
            plan.notes.append(f"Line {entry.line} stays where it was until its conflicting edits are resolved.")
        else:
            pin = "Pinned" if entry.pinned else "Unpinned"
            yield from save(records[id], entry, "Moved to another topic" if entry.topic != fact.topic else pin)
    for entry in reworded:
        if len(ledger.with_text(entry.text)) > 1:
            raise Conflict(f"{NAME}, line {entry.line}: another fact already says that. Delete one of the two lines.")
    ledger.require_room(limit, len(plan.create))
    for entry in plan.create:
        yield from save(None, entry, "Added")


def _document(base: Base, facts: Iterable[Fact], plan: Plan) -> str:
    """The facts, with the plan's edits typed into them."""
    clashes = {conflict.fact_id: conflict for conflict in plan.conflicts}
    sections: dict[str | None, list[str]] = {None: []}
    deleted = set(plan.delete)
    for fact in facts:
        shown = plan.update.get(fact.id) or _entry(fact)
        lines = sections.setdefault(shown.topic, [])
        if fact.id not in deleted:
            lines.append(bullet(Bullet(shown.text, None, shown.pinned, str(Marker.of(fact.id, _entry(fact))))))
            lines += [f"  {comment(f'Another device says: {other.text}')}" for other in fact.conflicts]
        if fact.id in clashes:
            lines.append(f"  {comment(f'CONFLICT. {clashes[fact.id].reason} Saving this as it is keeps your edit.')}")
    for entry in plan.create:
        sections.setdefault(entry.topic, []).append(bullet(Bullet(entry.text, None, entry.pinned)))
    sections[None] += [
        comment(f"CONFLICT. {c.reason} You wrote: {c.yours}") for c in plan.conflicts if c.theirs is None
    ]
    parts = [f"# {TITLE}", f"<!-- keepmind:{base} {_HELP} -->"]
    for topic, lines in sections.items():
        if lines:
            parts += [heading(topic)] if topic else []
            parts.append("\n".join(lines))
    return "\n\n".join(parts) + "\n"
