"""The suggestions that a caller has now."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache

from keepmind._util.projects import seen_from
from keepmind._util.secrets import find_secret
from keepmind.conversations import catalog, fact_links, reading
from keepmind.facts.values import FactFilter
from keepmind.learning.known import KnownFacts, plain, with_speaker
from keepmind.messages.message import Message
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.suggestions import stored
from keepmind.suggestions.marks import Marks, Span, overlaps
from keepmind.suggestions.stored import StoredSuggestion
from keepmind.suggestions.values import Suggestion, SuggestionSource

Place = tuple[str, Span]
"""A message's id, and a span of its text."""


@dataclass
class Pending:
    """A suggestion, and each place where it was said.

    One that `is_known` is not listed, but can be decided on: accepting one of a list may make the next a fact already.
    """

    suggestion: Suggestion
    places: list[Place]
    is_known: bool

    @property
    def ids(self) -> list[str]:
        """A statement keeps its earlier ids when it is said again."""
        return list(map(_id_of, self.places)) if self.suggestion.origin == "statement" else [self.suggestion.id]


def pending(runtime: Runtime, tx: Transaction, caller: str, among: Collection[Place] | None = None) -> list[Pending]:
    """Newest first. With `among`, the only statements that are looked at are those."""
    # Imported here because it needs NumPy.
    from keepmind.recall.statements.stored import places

    if not runtime.scope_of(caller).is_on_for(tx, caller):
        return []
    waiting, said = stored.listing(tx, caller), places(tx, caller) if among is None else among
    view = _View(runtime, tx, caller, {id for id, _ in said} | {each.message_id or "" for each in waiting})
    found = [*filter(None, map(view.of_stored, waiting)), *view.of_statements(said, waiting)]
    return sorted(found, key=lambda each: each.suggestion.id, reverse=True)


def known_facts(runtime: Runtime, tx: Transaction, caller: str, project: str | None) -> KnownFacts:
    facts = runtime.facts_with_common(tx, caller).within(FactFilter(seen_from(project)))
    return KnownFacts(cached.record for cached in facts.ordered)


class _View:
    """The messages that may be recalled, with what decides whether their sentences are suggested."""

    def __init__(self, runtime: Runtime, tx: Transaction, caller: str, message_ids: set[str]) -> None:
        private = catalog.with_memory_off(tx, caller)
        found = reading.by_id(tx, caller, message_ids).values()
        self._messages = {each.id: each for each in found if not (each.archive_id or each.conversation_id in private)}
        self._marks = Marks(tx, caller, self._messages)
        self._links = fact_links.facts_by_message(tx, caller)
        self._projects = catalog.projects(tx, caller)
        self._known_in = cache(lambda project: known_facts(runtime, tx, caller, project))
        self._is_shared = runtime.scope_of(caller).is_shared
        self._allows_secrets = runtime.settings.facts.allow_secrets

    def of_stored(self, each: StoredSuggestion) -> Pending | None:
        message = self._open_message(each.message_id, each.span) if each.message_id else None
        project = self._projects.get(message.conversation_id) if message else each.project
        if each.message_id and message is None:
            return None
        old = self._known_in(project).by_id.get(each.fact_id or "")
        suggestion = Suggestion(
            each.id,
            each.text,
            "learning" if message else "import",
            _source(message, each.span) if message else None,
            topic=each.topic,
            project=old.fact.project if old else project,
            reason=each.reason,
            fact_id=old.fact.id if old else None,
            replaces=old.fact.text if old else None,
        )
        return Pending(
            suggestion, [(message.id, each.span)] if message else [], self._known_in(project).has_text(each.text)
        )

    def of_statements(self, said: Collection[Place], waiting: list[StoredSuggestion]) -> Iterator[Pending]:
        """A sentence that one speaker repeated in one project is suggested once, from its latest message."""
        repeats: dict[tuple[str | None, str | None, str], list[Place]] = {}
        for id, span in sorted(said, reverse=True):
            if message := self._messages.get(id):
                same = self._projects.get(message.conversation_id), message.name, plain(message.text[slice(*span)])
                repeats.setdefault(same, []).append((id, span))
        proposed: dict[str | None, list[Span]] = {}
        for each in waiting:
            proposed.setdefault(each.message_id, []).append(each.span)
        for places in repeats.values():
            if any(self._marks.touch(id, at, "decided") or overlaps(at, proposed.get(id, ())) for id, at in places):
                continue
            if usable := [(id, span) for id, span in places if self._open_message(id, span)]:
                yield from self._of_statement(usable)

    def _of_statement(self, places: list[Place]) -> Iterator[Pending]:
        message = self._messages[places[0][0]]
        source, project = _source(message, places[0][1]), self._projects.get(message.conversation_id)
        if self._allows_secrets or not find_secret(source.sentence):
            text = with_speaker(source.sentence, message) if self._is_shared else source.sentence
            linked_ids = self._links.get(message.id, ())
            is_known = self._known_in(project).covers(source.sentence, message, linked_ids, is_shared=self._is_shared)
            yield Pending(Suggestion(_id_of(places[0]), text, "statement", source, project=project), places, is_known)

    def _open_message(self, id: str, span: Span) -> Message | None:
        message = self._messages.get(id)
        is_barred = message and (overlaps(span, message.withheld_spans) or self._marks.touch(id, span, "barred"))
        return None if is_barred else message


def _source(message: Message, span: Span) -> SuggestionSource:
    return SuggestionSource(message.text[slice(*span)], message.id, message.conversation_id, message.timestamp, span)


def _id_of(place: Place) -> str:
    """It begins with the time of its message, so it sorts with the ids of stored suggestions."""
    message_id, (start, _) = place
    return f"sug_{message_id.removeprefix('msg_')}{start:05x}"
