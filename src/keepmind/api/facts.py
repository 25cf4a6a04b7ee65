"""`Facts`: what is true of a caller."""

from __future__ import annotations

import builtins
from collections.abc import Iterable, Mapping
from typing import Any

from keepmind._util.checks import EVERYONE
from keepmind._util.clock import Moment
from keepmind._util.projects import narrowed_to
from keepmind.backend.protocol import Backend, FactChanges, NewFact
from keepmind.facts.scope import Scope
from keepmind.facts.values import Attribution, Change, Event, Fact, FactFilter
from keepmind.forgetting.values import Choices, ForgetPreview, Mention
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.messages.message import Message
from keepmind.values import KEEP, Keep, Page

Source = Message | Mention | str | Iterable[Message | Mention | str] | None


class Facts:
    """A caller's facts, as `caller.facts`. Under `facts.scope = "shared"` they are the whole deployment's.

    `Memory.common_facts` is one of these too, and so is `caller.common_facts`, where only the owner may write.

    Each method that takes a fact's id raises `NotFound` if there is no such fact. Each that writes raises `Conflict`
    while the caller's memory is off.

    Attributes:
        caller: The caller's name.
        scope: The same name, or `*` if the facts are shared or common.
        limit: How many general facts there may be, and how many in each project; 0 is no limit.

    Example:
        fact = alice.facts.add("Uses pnpm", reason="said so")
        alice.facts.update(fact.id, "Uses bun", reason="switched")
        alice.facts.forget(fact.id)
    """

    def __init__(self, backend: Backend, caller: str, db: object, *, common: bool = False) -> None:
        self._operations = backend.common_facts if common else backend.facts
        self._forgetting = backend.common_forgetting if common else backend.forgetting
        self.caller = caller
        self.scope = EVERYONE if common else Scope.of(caller, backend.settings.facts).key
        self.limit = backend.settings.facts.limit
        self.db = db

    def add(
        self,
        text: str,
        reason: str | None = None,
        *,
        topic: str | None = None,
        pinned: bool = False,
        source: Source = None,
        actor: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
    ) -> Fact:
        """Save a fact. If one in the same project has this text already, that one is returned unchanged.

        Args:
            text: What is true, in at most 2,000 characters.
            reason: Why it is saved, for its history.
            topic: The heading that it stands under in memory.md.
            pinned: Whether every context must hold it.
            source: The messages that told of it, or their ids. Forgetting the fact withholds what they told.
            actor: Who is acting, for its history; by default the caller.
            project: The only project in which a model gets it. By default it is general, and holds in all.
            metadata: Your own JSON values, which lists, searches and briefings can filter by.
            expires_at: From this time on it is in no list or prompt. A date counts to its end, in the setting
                `timezone`.

        Returns:
            The fact. Its `similar` lists the other facts that it resembles, which it may replace.

        Raises:
            LimitExceeded: The text is too long, or there is no room under `facts.limit`.
            InvalidInput: The text or the project is empty, or the time cannot be read.
            NotFound: A source is no message of this caller.
        """
        new = NewFact(text, topic, pinned, project, {} if metadata is None else metadata, expires_at)
        return self._operations.save(self.caller, new, _attribution(reason, actor, source)).fact

    def save(
        self,
        text: str,
        reason: str | None = None,
        *,
        topic: str | None = None,
        pinned: bool = False,
        source: Source = None,
        actor: str | None = None,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | None = None,
    ) -> Change:
        """`add`, with the same arguments and errors. The result also says whether anything was committed."""
        new = NewFact(text, topic, pinned, project, {} if metadata is None else metadata, expires_at)
        return self._operations.save(self.caller, new, _attribution(reason, actor, source))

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
        project: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | Keep | None = KEEP,
    ) -> Fact:
        """Change what is given, and keep the old text in the fact's history.

        Args:
            id: The fact's id.
            text: The new text. It also settles conflicting edits. If another fact has it, the two become one.
            reason: Why it changed.
            if_revision: Change it only if it is still at this revision.
            topic: The new topic, or `None` to remove it.
            pinned: Whether every context must hold it.
            source: As for `add`.
            actor: As for `add`.
            project: Move it to this project, or with `None` make it general.
            metadata: Your own JSON values, which replace the old ones whole.
            expires_at: As for `add`, or `None` to keep it for good.

        Raises:
            Conflict: It is not at `if_revision`, or it has conflicting edits and no text is given.
            LimitExceeded: There is no room where it is moved to.
        """
        changes = FactChanges(text, topic, pinned, project, metadata, expires_at)
        return self._operations.revise(self.caller, id, changes, if_revision, _attribution(reason, actor, source)).fact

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
        project: str | Keep | None = KEEP,
        metadata: Mapping[str, Any] | None = None,
        expires_at: Moment | Keep | None = KEEP,
    ) -> Change:
        """`update`, with the same arguments and errors. The result also says whether anything was committed."""
        changes = FactChanges(text, topic, pinned, project, metadata, expires_at)
        return self._operations.revise(self.caller, id, changes, if_revision, _attribution(reason, actor, source))

    def forget(
        self,
        id: str,
        reason: str | None = None,
        *,
        with_sources: bool = False,
        if_revision: int | None = None,
        source: Source = None,
        actor: str | None = None,
        also: Source = None,
        keep: Source = None,
        remainder: str | None = None,
    ) -> Event:
        """Erase a fact and its history for good, and withhold the sentences that told of it.

        Args:
            id: The fact's id.
            reason: Why. It is kept, with any words of the fact masked.
            with_sources: Erase this caller's messages that told of it, whole, rather than withhold their sentences.
            if_revision: Forget it only if it is still at this revision.
            source: More messages to take with it, such as the request to forget.
            actor: As for `add`.
            also: Messages to take too, from a preview's `possible`. One that it did not list may go whole.
            keep: Messages to leave alone, from a preview's `told`.
            remainder: To forget only a part of the fact: what is to stay. It becomes a new fact, with no history.

        Returns:
            The event, with the counts of this caller's messages in `withheld` and `erased`.

        Raises:
            Conflict: It is not at `if_revision`.
            NotFound: `source`, `also` or `keep` names no message of this caller.
            InvalidInput: A message is in both `also` and `keep`, or `remainder` has all of the fact.

        Example:
            preview = alice.facts.preview_forget(fact.id)
            alice.facts.forget(fact.id, also=[each.message_id for each in preview.possible])
        """
        choices, by = Choices(ids_of(also), ids_of(keep), with_sources), _attribution(reason, actor, source)
        return self._forgetting.forget_fact(self.caller, id, choices, remainder, if_revision, by)

    def preview_forget(self, id: str, *, with_sources: bool = False) -> ForgetPreview:
        """What `forget` would take of this caller's messages, and what is near it. It changes nothing.

        Args:
            id: The fact's id.
            with_sources: Show the messages whole, as `forget` would erase them with this option.
        """
        return self._forgetting.preview_fact(self.caller, id, with_sources)

    def sources(self, id: str) -> builtins.list[Message]:
        """This caller's messages that `forget` would withhold parts of, or erase. It changes nothing.

        Args:
            id: The fact's id.
        """
        return [each.message for each in self.preview_forget(id, with_sources=True).told]

    def get(self, id: str) -> Fact:
        """One fact.

        Args:
            id: Its id, or that of a fact which was joined with it.
        """
        return self._operations.get(self.caller, id)

    def list(
        self, as_of: Moment | None = None, *, project: str | None = None, metadata: Mapping[str, Any] | None = None
    ) -> builtins.list[Fact]:
        """All facts, oldest first.

        Args:
            as_of: Give them as they stood at this time. One that has been forgotten or has expired since is left out.
            project: Only those that hold in this project: its own and the general ones. By default, every project's.
            metadata: Only those with all of these values.

        Raises:
            InvalidInput: The time cannot be read.
        """
        return self._operations.list(self.caller, as_of, _filter(project, metadata))

    def search(
        self,
        query: str,
        limit: int | None = 10,
        *,
        project: str | None = None,
        metadata: Mapping[str, Any] | None = None,
    ) -> builtins.list[Fact]:
        """The facts that match by words or meaning, best first.

        Args:
            query: Any text. An empty one lists the facts.
            limit: The most to return, or `None` for all.
            project: As for `list`.
            metadata: As for `list`.
        """
        return self._operations.search(self.caller, query, limit, _filter(project, metadata))

    def history(self, id: str) -> builtins.list[Event]:
        """The changes to one fact, oldest first.

        Args:
            id: The fact's id. For a forgotten fact, only the `deleted` event is left.
        """
        return self._operations.history(self.caller, id)

    def events(self, before: str | None = None, limit: int | None = None) -> Page[Event]:
        """The changes to all facts, oldest first.

        Args:
            before: The `cursor` of a newer page.
            limit: Give only the newest ones, this many.

        Raises:
            NotFound: `before` is no event's id.
        """
        return self._operations.events(self.caller, before, limit)

    def markdown(self) -> str:
        """The facts as memory.md: a heading for each project and topic, and a bullet for each fact."""
        return self._operations.markdown(self.caller, FactFilter())

    def apply_markdown(
        self, text: str | bytes, *, preview: bool = False, base: str | None = None, actor: str | None = None
    ) -> MarkdownEdit:
        """Save an edited memory.md, all of it or none. A deleted bullet is a forgotten fact.

        Args:
            text: The edited document.
            preview: Only say what would change.
            base: `base_of` the original copy, in case the editor dropped the mark at its top.
            actor: As for `add`.

        Raises:
            Conflict: The edit clashes with a newer change. The error's `markdown` is the edit redone on today's facts.
            LimitExceeded: A bullet is too long, or the new ones pass `facts.limit`.

        Example:
            edit = alice.facts.apply_markdown(alice.facts.markdown() + "- Prefers short answers\\n")
        """
        return self._operations.apply_markdown(self.caller, text, preview, base, actor)


def ids_of(messages: Source) -> tuple[str, ...]:
    """The ids of one message or several. The backend refuses what is no id."""
    several = isinstance(messages, Iterable) and not isinstance(messages, str)
    given: Iterable[Any] = () if messages is None else messages if several else [messages]  # type: ignore[assignment]
    return tuple(
        each.id if isinstance(each, Message) else each.message_id if isinstance(each, Mention) else each
        for each in given
    )


def _filter(project: str | None, metadata: Mapping[str, Any] | None) -> FactFilter:
    return FactFilter(narrowed_to(project), {} if metadata is None else metadata)


def _attribution(reason: str | None, actor: str | None, source: Source) -> Attribution:
    return Attribution(reason, actor, ids_of(source))
