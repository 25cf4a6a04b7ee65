"""The immutable items that facts are made of, and the pure rules that turn a set of them into a fact."""

import copy
import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from keepmind._util.clock import from_micros, to_micros
from keepmind.facts.values import Alternative, Event, Fact, FieldChange

OPTIONAL_FIELDS = ("project", "metadata", "expires_at")
"""The fields that most revisions leave empty. Those are then neither stored nor sent."""


class Content(NamedTuple):
    """All that a revision says of its fact. `expires_at` is in microseconds."""

    text: str
    topic: str | None = None
    pinned: bool = False
    project: str | None = None
    metadata: Mapping[str, Any] = {}
    expires_at: int | None = None

    @classmethod
    def of(cls, fact: Fact) -> "Content":
        expires_at = None if fact.expires_at is None else to_micros(fact.expires_at)
        return cls(fact.text, fact.topic, fact.pinned, fact.project, fact.metadata, expires_at)


@dataclass(frozen=True)
class Revision:
    """`author` is the caller who wrote it; `actor` says who acted for them. Times are microseconds."""

    id: str
    fact_id: str
    parents: tuple[str, ...]
    text: str
    topic: str | None
    pinned: bool
    reason: str | None
    actor: str
    author: str
    at: int
    project: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict, hash=False)
    expires_at: int | None = None

    @property
    def options(self) -> dict[str, Any]:
        """Those of the `OPTIONAL_FIELDS` that are set."""
        return {name: value for name in OPTIONAL_FIELDS if (value := getattr(self, name)) not in (None, {})}

    @property
    def is_narrow(self) -> bool:
        """Whether it holds only in a project, or only for a while."""
        return self.project is not None or self.expires_at is not None


@dataclass(frozen=True)
class Tombstone:
    """A fact is gone for good: forgotten, or else `expired` at the time `at`, which withholds nothing."""

    fact_id: str
    reason: str | None
    actor: str
    author: str
    at: int
    expired: bool = False

    @property
    def id(self) -> str:
        """An expired fact can still be forgotten on another device, and that is another item."""
        return f"{self.fact_id}_expired" if self.expired else self.fact_id

    def event(self) -> Event:
        return Event(self.id, "deleted", self.fact_id, None, None, self.reason, self.actor, from_micros(self.at))


@dataclass(frozen=True)
class Alias:
    """Two facts are one, because these revisions of them had the same text."""

    id: str
    fact_id: str
    revision_id: str
    other_fact_id: str
    other_revision_id: str


Item = Revision | Tombstone | Alias


def same_text(text: str) -> str:
    """Texts that are equal in this form are the same fact."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def sameness(fact: Fact | Content) -> tuple[str | None, str]:
    """Facts that are equal in this form repeat each other."""
    return fact.project, same_text(fact.text)


def groups_of(pairs: Iterable[tuple[str, str]]) -> dict[str, frozenset[str]]:
    """For each id in the pairs, all the ids that it is joined with, itself included."""
    groups: dict[str, frozenset[str]] = {}
    for left, right in pairs:
        joined = groups.get(left, frozenset([left])) | groups.get(right, frozenset([right]))
        groups.update(dict.fromkeys(joined, joined))
    return groups


@dataclass(frozen=True)
class FactRecord:
    """All that is known of one living fact. Any device with the same items derives the same fact."""

    ids: frozenset[str]
    revisions: tuple[Revision, ...]
    """Parents before children."""
    aliases: tuple[Alias, ...] = ()
    is_common: bool = False

    @property
    def id(self) -> str:
        return min(self.ids)

    @cached_property
    def tips(self) -> tuple[Revision, ...]:
        """The revisions without a child: the parents of the next."""
        parents = {parent for revision in self.revisions for parent in revision.parents}
        return tuple(revision for revision in self.revisions if revision.id not in parents)

    @cached_property
    def heads(self) -> tuple[Revision, ...]:
        """The revisions whose texts are in force, the winner first. Changing only a topic or a pin is no conflict."""
        return self._standing(self._latest, "text")

    @cached_property
    def _latest(self) -> tuple[Revision, ...]:
        """The tips in winning order: the longest history first, then by id. Clocks differ, so none decides."""
        if len(self.tips) == 1:
            return self.tips
        depth: dict[str, int] = {}
        for revision in self.revisions:
            depth[revision.id] = 1 + max((depth.get(parent, 0) for parent in revision.parents), default=0)
        # Joined revisions count as one, so editing either replaces both, unless the other descends from it.
        twins = groups_of((link.revision_id, link.other_revision_id) for link in self.aliases)
        edited = depth.keys() - {tip.id for tip in self.tips}
        replaced = {tip.id for tip in self.tips if tip.id in twins and twins[tip.id] & edited - self._ancestors(tip)}
        latest = [tip for tip in self.tips if tip.id not in replaced] or self.tips
        return tuple(sorted(latest, key=lambda tip: (depth[tip.id], tip.id), reverse=True))

    def _standing(self, rivals: tuple[Revision, ...], field: str) -> tuple[Revision, ...]:
        """Conflicting revisions, except those that left this field unchanged."""
        if len(rivals) == 1:
            return rivals
        setters: dict[str, Revision] = {}
        for revision in self.revisions:
            earlier = setters.get(revision.parents[0]) if len(revision.parents) == 1 else None
            setters[revision.id] = (
                earlier if earlier and getattr(earlier, field) == getattr(revision, field) else revision
            )
        outdated = {id for rival in rivals for id in self._ancestors(setters[rival.id])}
        return tuple(rival for rival in rivals if setters[rival.id].id not in outdated)

    def _ancestors(self, of: Revision) -> set[str]:
        found = set(of.parents)
        for revision in reversed(self.revisions):
            if revision.id in found:
                found.update(revision.parents)
        return found

    @cached_property
    def fact(self) -> Fact:
        winner = self.heads[0]
        others = {same_text(head.text): head for head in reversed(self.heads)}
        del others[same_text(winner.text)]
        # If devices agree on the text, each one's change of topic or pin is kept.
        agreeing = tuple(each for each in self._latest if each not in self.heads or same_text(each.text) not in others)
        expiries = [each for each in self._values_of("expires_at") if each is not None]
        return Fact(
            id=self.id,
            text=winner.text,
            topic=next((head.topic for head in self._standing(agreeing, "topic") if head.topic), None),
            pinned=any(head.pinned for head in self._standing(agreeing, "pinned")),
            revision=len(self.revisions),
            conflicts=tuple(Alternative(e.text, e.topic, e.pinned, from_micros(e.at)) for e in others.values()),
            created_at=from_micros(min(revision.at for revision in self.revisions)),
            updated_at=from_micros(max(each.at for each in self._latest)),
            project=next(filter(None, self._values_of("project")), None),
            metadata={key: value for each in reversed(self._values_of("metadata")) for key, value in each.items()},
            expires_at=from_micros(max(expiries)) if expiries else None,
            common=self.is_common,
        )

    def _values_of(self, field: str) -> list[Any]:
        """The values in force, the winner's first. They hold whichever text wins."""
        return [getattr(each, field) for each in self._standing(self._latest, field)]

    @cached_property
    def expires_at(self) -> int | None:
        return Content.of(self.fact).expires_at

    @property
    def is_narrow(self) -> bool:
        return self.fact.project is not None or self.expires_at is not None

    def has_expired(self, now: int) -> bool:
        return self.expires_at is not None and self.expires_at <= now

    def event(self, revision: Revision) -> Event:
        parent = next(iter(revision.parents), None)
        previous = next((each.text for each in self.revisions if each.id == parent), None)
        return Event(
            id=revision.id,
            kind="updated" if revision.parents else "created",
            fact_id=self.id,
            text=revision.text,
            previous_text=previous,
            reason=revision.reason,
            actor=revision.actor,
            at=from_micros(revision.at),
            project=revision.project,
            changed=_differences(self._before(revision), _content_of(revision)),
        )

    def _before(self, revision: Revision) -> Content:
        """What the revision replaced. After a sync or a join, that is what its several parents came to together."""
        if len(revision.parents) > 1:
            earlier = self._ancestors(revision)
            return Content.of(replace(self, revisions=tuple(r for r in self.revisions if r.id in earlier)).fact)
        return next((_content_of(each) for each in self.revisions if each.id in revision.parents), Content(""))

    def as_of(self, micros: int) -> "FactRecord | None":
        earlier = tuple(revision for revision in self.revisions if revision.at <= micros)
        return replace(self, revisions=earlier) if earlier else None

    def up_to(self, tips: set[str]) -> "FactRecord | None":
        """The fact as it was when these revisions were its newest. Unlike `as_of`, it trusts no clock."""
        known = tips.union(*(self._ancestors(revision) for revision in self.revisions if revision.id in tips))
        if not (earlier := tuple(revision for revision in self.revisions if revision.id in known)):
            return None
        aliases = tuple(each for each in self.aliases if {each.revision_id, each.other_revision_id} <= known)
        return replace(self, ids=frozenset(each.fact_id for each in earlier), revisions=earlier, aliases=aliases)


def _content_of(revision: Revision) -> Content:
    return Content(*(getattr(revision, name) for name in Content._fields))


def _differences(before: Content, after: Content) -> tuple[FieldChange, ...]:
    def shown(content: Content, name: str) -> Any:
        value = getattr(content, name)
        return from_micros(value) if name == "expires_at" and value is not None else copy.deepcopy(value)

    return tuple(
        FieldChange(name, shown(before, name), shown(after, name))
        for name in ("topic", "pinned", "project", "expires_at", "metadata")
        if getattr(before, name) != getattr(after, name)
    )


def records_of(items: Iterable[Item]) -> list[FactRecord]:
    """The living facts that these items describe, without a store. Parents must come before children."""
    given = list(items)
    aliases = [item for item in given if isinstance(item, Alias)]
    groups = groups_of((alias.fact_id, alias.other_fact_id) for alias in aliases)
    buried = {item.fact_id for item in given if isinstance(item, Tombstone)}
    found: dict[frozenset[str], list[Item]] = {}
    for item in given:
        found.setdefault(groups.get(item.fact_id) or frozenset([item.fact_id]), []).append(item)
    return [
        FactRecord(ids, revisions, tuple(item for item in group if isinstance(item, Alias)))
        for ids, group in found.items()
        if not ids & buried and (revisions := tuple(item for item in group if isinstance(item, Revision)))
    ]


def forgotten_in(items: Iterable[Item]) -> set[str]:
    """The ids of the facts that these items forget."""
    return {item.fact_id for item in items if isinstance(item, Tombstone) and not item.expired}
