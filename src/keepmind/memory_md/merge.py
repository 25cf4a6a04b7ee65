"""The three-way merge of an edited memory.md with the facts as they are now. It is pure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

from keepmind.facts.items import same_text
from keepmind.memory_md.likeness import Wording, pair_up, places
from keepmind.memory_md.markers import Marker, as_it_looks, digest, reference
from keepmind.memory_md.syntax import Bullet

_PARTS = ("text", "topic", "pinned", "project")
_content = attrgetter(*_PARTS)


@dataclass(frozen=True)
class EditConflict:
    """A line on which an edit of memory.md and a newer change disagree.

    Attributes:
        fact_id: The fact, if it is known.
        line: The line's number, or `None` if the edit deleted it.
        reason: A sentence for the person.
        yours: The text in the edit, or `None` if it deleted the line.
        theirs: The text in the store, or `None` if the fact was forgotten.
    """

    fact_id: str | None
    line: int | None
    reason: str
    yours: str | None
    theirs: str | None


@dataclass(frozen=True)
class StoredFacts:
    """The store's side of the merge."""

    facts: Mapping[str, Bullet]
    aliases: Mapping[str, str] = field(default_factory=dict)
    forgotten: frozenset[str] = frozenset()
    in_copy: frozenset[str] | None = None
    """The facts that the copy showed; None if that is not known."""
    changed_since: frozenset[str] = frozenset()
    as_copied: Mapping[str, Bullet] = field(default_factory=dict)
    """How the copy showed the facts that have changed since, but not in their text. It stands in for a lost marker."""
    forgotten_since: bool = False
    copied_and_forgotten: bool = False
    """Whether a fact that the copy showed has been forgotten since."""
    wiped_since: bool = False
    """Whether memory was turned off after the copy was taken, which removes facts without a tombstone."""
    came_and_went: bool = False
    """A fact was added and forgotten since, perhaps by an earlier save of this very copy."""


@dataclass
class EditPlan:
    create: list[Bullet] = field(default_factory=list)
    update: dict[str, Bullet] = field(default_factory=dict)
    delete: list[str] = field(default_factory=list)
    conflicts: list[EditConflict] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    kept: dict[int, str] = field(default_factory=dict)
    """The stored fact that each line stands for."""


def merge(entries: Sequence[Bullet], stored: StoredFacts) -> EditPlan:
    """What to change. Where there is a conflict, the plan holds the editor's side of it."""
    plan = EditPlan()
    marked, unmarked = _sort_out(entries)
    ids = {reference(alias): fact_id for alias, fact_id in stored.aliases.items()}
    ids |= {reference(fact_id): fact_id for fact_id in stored.facts}
    forgotten = {reference(fact_id): fact_id for fact_id in stored.forgotten}
    missing = dict(stored.facts)
    for index, marker in marked.items():
        entry, fact_id = entries[index], ids.get(Marker.fact_in(marker), "")
        if fact_id in stored.facts:
            missing.pop(fact_id, None)
            plan.kept[entry.line] = fact_id
            if _content(entry) != _content(theirs := stored.facts[fact_id]):
                _merge_line(plan, fact_id, Marker.read(marker), entry, theirs)
        elif Marker.fact_in(marker) in forgotten or stored.wiped_since:
            _drop_forgotten(plan, forgotten.get(Marker.fact_in(marker)), Marker.read(marker), entry)
        else:
            unmarked.append(entry)
    _match_by_text(plan, sorted(unmarked, key=lambda entry: entry.line), missing, stored)
    if plan.create and stored.in_copy is not None:
        _match_by_likeness(plan, entries, missing, stored, anywhere=not marked)
        if stored.came_and_went or (not marked and stored.forgotten_since):
            _doubt_new_lines(plan, may_be_copied=not marked and stored.copied_and_forgotten)
    _delete(plan, missing, stored)
    return plan


def _sort_out(entries: Sequence[Bullet]) -> tuple[dict[int, str], list[Bullet]]:
    """Return the marker of each index that has one, in order, and the other entries.

    Each marker goes to one line. Copying a line doubles its marker, and splitting one moves it to the last half.
    """
    firsts: dict[str, int] = {}
    copies: dict[str, list[int]] = {}
    loose: dict[int, str] = {}
    for index, entry in enumerate(entries):
        if not (entry.marker and len(entry.marker) in Marker.LENGTHS):
            loose[index] = digest(entry.text, 4)
        elif firsts.setdefault(entry.marker, index) != index:
            copies.setdefault(entry.marker, []).append(index)
    chosen: dict[int, str] = {}
    for spelt, first in firsts.items():
        unchanged, above = [], first - 1
        if spelt in copies or above in loose:
            was = Marker.read(spelt).text
            unchanged = [index for index in (first, *copies.get(spelt, ())) if digest(entries[index].text, 4) == was]
            while not unchanged and above in loose:
                if loose[above] == was:
                    unchanged = [above]
                above -= 1
        chosen[unchanged[0] if unchanged else first] = spelt
    marked = {index: chosen[index] for index in sorted(chosen)}
    return marked, [entry for index, entry in enumerate(entries) if index not in chosen]


def _merge_line(plan: EditPlan, fact_id: str, base: Marker, yours: Bullet, theirs: Bullet) -> None:
    your_marker, their_marker = Marker.of(fact_id, yours), Marker.of(fact_id, theirs)
    changes: dict[str, Any] = {}
    for part in _PARTS:
        value, their_value, was = getattr(yours, part), getattr(theirs, part), getattr(base, part)
        they_changed = getattr(their_marker, part) != was
        looks_the_same = as_it_looks(str(value or "")) == as_it_looks(str(their_value or ""))
        if looks_the_same or (they_changed and getattr(your_marker, part) == was):
            continue
        changes[part] = value
        if they_changed:
            move = f"moved to the {part} {their_value!r}" if their_value else f"taken out of its {part}"
            what = f"reworded to {theirs.text!r}" if part == "text" else move
            reason = f"It was {what} after this copy was taken."
            plan.conflicts.append(EditConflict(fact_id, yours.line, reason, yours.text, theirs.text))
    if changes:
        plan.update[fact_id] = replace(theirs, line=yours.line, **changes)


def _drop_forgotten(plan: EditPlan, fact_id: str | None, marker: Marker, entry: Bullet) -> None:
    if digest(entry.text, 4) == marker.text:
        plan.notes.append(f"Line {entry.line} was left out: its fact was forgotten after this copy was taken.")
    else:
        reason = "It was forgotten after this copy was taken. Write it as a new bullet to save it again."
        plan.conflicts.append(EditConflict(fact_id, entry.line, reason, entry.text, None))


def _match_by_text(plan: EditPlan, entries: list[Bullet], missing: dict[str, Bullet], stored: StoredFacts) -> None:
    """A line with no marker is a new fact, unless a fact of its project reads exactly so."""
    if not entries:
        return
    texts = {_sameness(plan.update.get(fact_id, entry)): fact_id for fact_id, entry in stored.facts.items()}
    # A fact whose line is gone from its own project, and stands in another, was moved there.
    here = set(map(_sameness, entries))
    gone = {
        same_text(e.text): id for id, e in missing.items() if id in (stored.in_copy or ()) and _sameness(e) not in here
    }
    for entry in entries:
        fact_id = texts.get(_sameness(entry))
        if fact_id is None and (fact_id := gone.pop(same_text(entry.text), None)):
            texts[_sameness(entry)] = fact_id
        if fact_id is None:
            texts[_sameness(entry)] = ""
            plan.create.append(entry)
            continue
        if (theirs := missing.pop(fact_id, None)) is None:
            plan.notes.append(f"Line {entry.line} repeats another line, so it adds nothing.")
            continue
        plan.kept[entry.line] = fact_id
        if fact_id in stored.as_copied:
            marker = Marker.of(fact_id, stored.as_copied[fact_id])
            _merge_line(plan, fact_id, marker, replace(entry, text=theirs.text), theirs)
        elif fact_id not in stored.changed_since:
            if stored.in_copy is None:
                entry = replace(entry, topic=entry.topic or theirs.topic, pinned=entry.pinned or theirs.pinned)
            if (entry.topic, entry.pinned, entry.project) != (theirs.topic, theirs.pinned, theirs.project):
                plan.update[fact_id] = replace(entry, text=theirs.text)


def _sameness(entry: Bullet) -> str:
    """A project's name is one line, so the line break parts it from the text."""
    return f"{as_it_looks(entry.project or '')}\n{same_text(entry.text)}"


def _match_by_likeness(
    plan: EditPlan, entries: Sequence[Bullet], missing: dict[str, Bullet], stored: StoredFacts, *, anywhere: bool
) -> None:
    """A line typed over along with its marker is still a rewording."""
    deleted = (missing.keys() & (stored.in_copy or ())) - (stored.changed_since - stored.as_copied.keys())
    if not deleted:
        return
    new = {entry.line: entry for entry in plan.create}
    now = places((entry.topic, plan.kept.get(entry.line)) for entry in entries)
    copied = {**stored.facts, **stored.as_copied}
    before = places((fact.topic, None if id in missing else id) for id, fact in copied.items())
    lines = {each.line: Wording.of(each.text, at) for each, at in zip(entries, now, strict=True) if each.line in new}
    facts = {id: Wording.of(missing[id].text, at) for id, at in zip(stored.facts, before, strict=True) if id in deleted}
    for line, fact_id in sorted(pair_up(lines, facts, anywhere=anywhere).items()):
        if new[line].project != copied[fact_id].project:
            continue
        _merge_line(plan, fact_id, Marker.of(fact_id, copied[fact_id]), new.pop(line), missing[fact_id])
        plan.notes.append(
            f"Line {line} has no marker, and was taken for a rewording of {missing.pop(fact_id).text!r}, which stays "
            "in its history. To forget that instead, delete the line in one edit and add the new one in the next."
        )
    plan.create = list(new.values())


def _doubt_new_lines(plan: EditPlan, *, may_be_copied: bool) -> None:
    """Without a marker, a new line looks just like the line of a fact that was forgotten since. So ask.

    The editor's side keeps the lines, unless one of them may be the copy's own line for such a fact.
    """
    reason = "It has no marker, and may be a fact that was forgotten after this copy was taken."
    plan.conflicts += [EditConflict(None, entry.line, reason, entry.text, None) for entry in plan.create]
    if may_be_copied:
        plan.create = []


def _delete(plan: EditPlan, missing: Mapping[str, Bullet], stored: StoredFacts) -> None:
    if stored.in_copy is None:
        if missing:
            plan.notes.append(
                f"Facts that the document leaves out were kept ({len(missing)}), as it does not say when it was "
                "copied from this memory. To forget a fact, delete its line in a fresh copy."
            )
        return
    for fact_id, theirs in missing.items():
        if fact_id in stored.in_copy:
            plan.delete.append(fact_id)
            if fact_id in stored.changed_since:
                reason = f"It was changed after this copy was taken, and now reads {theirs.text!r}."
                plan.conflicts.append(EditConflict(fact_id, None, reason, None, theirs.text))
