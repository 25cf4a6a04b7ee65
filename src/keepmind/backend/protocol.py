"""The backend protocol.

Every operation takes and returns plain values: names, ids and frozen dataclasses, never a handle or a transaction. It
checks its own input, so that every backend raises the same errors. The handles document what each one does.

A server answers the same protocol, and both ends follow its annotations. So a new operation needs only a mark from
`exposure.py`. The server's rules go by these names, in arguments and in their fields: `caller` must be the token's,
`limit` is capped, and `NewMessages` are counted and closed to chat access.
"""

from __future__ import annotations

import builtins
import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from keepmind._util.clock import Moment
from keepmind._util.projects import Projects
from keepmind.backend.exposure import CHAT, FULL, OWNER, local_only, reads, writes
from keepmind.contexts.briefing.values import Briefing
from keepmind.contexts.compaction import Piece
from keepmind.contexts.material import Frame
from keepmind.contexts.searching import Hits
from keepmind.contexts.values import Context
from keepmind.conversations.archives import Archive
from keepmind.conversations.catalog import ConversationInfo
from keepmind.conversations.reading import PageRequest
from keepmind.conversations.summaries import Summary
from keepmind.facts.values import Attribution, Change, Event, Fact, FactFilter
from keepmind.forgetting.values import Choices, ForgetPreview, Forgotten, Reach
from keepmind.memory_md.editing import MarkdownEdit
from keepmind.messages.message import Message, Span
from keepmind.messages.tool_values import ToolSpec
from keepmind.recall.values import SearchFilter
from keepmind.recording.values import Outcome
from keepmind.settings import Recall, Settings
from keepmind.store.tool_switches import Switches
from keepmind.suggestions.values import Acceptance, SuggestionPage
from keepmind.syncing.values import MemoryState, SyncStatus
from keepmind.turns.records import TurnFilter
from keepmind.turns.values import ContextSize, SeenContext, Turn
from keepmind.values import KEEP, Keep, Page

NewMessages = Iterable[Mapping[str, Any] | Message]


@dataclass(frozen=True)
class ConversationChanges:
    """What is left at its default stays as it is."""

    name: str | None = None
    memory_enabled: bool | None = None
    model: str | Keep | None = KEEP
    metadata: Mapping[str, Any] | None = None
    project: str | Keep | None = KEEP
    keep: bool | None = None


@dataclass(frozen=True)
class NewFact:
    """A fact to save, as the caller gave it."""

    text: str
    topic: str | None = None
    pinned: bool = False
    project: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    expires_at: Moment | None = None


@dataclass(frozen=True)
class FactChanges:
    """What is left at its default stays as it is."""

    text: str | None = None
    topic: str | Keep | None = KEEP
    pinned: bool | None = None
    project: str | Keep | None = KEEP
    metadata: Mapping[str, Any] | None = None
    expires_at: Moment | Keep | None = KEEP


@dataclass(frozen=True, eq=False)
class Surroundings(Page[Message]):
    """A message with those around it, oldest first.

    Attributes:
        has_older: Whether there are messages before the first.
        has_newer: Whether there are messages after the last.
    """

    has_older: bool = False
    has_newer: bool = False


@dataclass(frozen=True)
class ToolResult:
    """The outcome of a call to a tool.

    Attributes:
        content: What goes back to the model.
        is_error: Whether the call failed or was refused.
        changes: The changes to facts that it committed.
    """

    content: str
    is_error: bool = False
    changes: tuple[Event, ...] = ()


class CallerOperations(Protocol):
    @local_only
    def names(self) -> list[str]: ...
    @reads(FULL)
    def memory_enabled(self, caller: str) -> bool: ...
    @reads(FULL)
    def memory_state(self, caller: str) -> MemoryState: ...
    @writes(FULL)
    def disable_memory(self, caller: str, everywhere: bool, if_count: int | None) -> int: ...
    @writes(FULL)
    def enable_memory(self, caller: str) -> None: ...
    @writes(OWNER)
    def sync(self, caller: str, remote: str | os.PathLike[str] | None, token: str | None) -> None: ...
    @reads(OWNER)
    def sync_status(self, caller: str) -> SyncStatus: ...
    @writes(OWNER)
    def sync_off(self, caller: str) -> None: ...
    @local_only
    def check_remote(self, caller: str, remote: str, token: str | None) -> None: ...
    @local_only
    def catch_up(self, caller: str) -> bool: ...
    @local_only
    def finish_erasure(self, caller: str, remote: str | None, token: str | None) -> None: ...
    @local_only
    def abandon_erasure(self, caller: str, remote: str) -> None: ...
    @local_only
    def may_sync(self, caller: str) -> bool: ...
    @local_only
    def answer_device(self, caller: str, offer: Mapping[str, Any]) -> dict[str, Any]: ...
    @writes(OWNER)
    def erase(self, caller: str) -> None: ...
    @writes(OWNER)
    def erase_with_tokens(self, caller: str) -> None: ...


class ConversationOperations(Protocol):
    @reads(CHAT)
    def find(self, caller: str, id: str) -> ConversationInfo | None: ...
    @reads(CHAT)
    def get(self, caller: str, id: str) -> ConversationInfo: ...
    @writes(CHAT)
    def open(self, caller: str, id: str | None, name: str | None, project: str | None = None) -> ConversationInfo: ...
    @writes(CHAT)
    def create(
        self, caller: str, id: str | None, given: ConversationChanges, first: NewMessages
    ) -> ConversationInfo: ...
    @reads(CHAT)
    def page(
        self,
        caller: str | None,
        after: str | None,
        limit: int | None,
        query: str | None,
        projects: Projects | None = None,
    ) -> Page[ConversationInfo]: ...
    @writes(CHAT)
    def update(self, caller: str, id: str, changes: ConversationChanges) -> ConversationInfo: ...
    @reads(CHAT)
    def running_turn(self, caller: str, id: str) -> str | None: ...
    @writes(CHAT)
    def stop(self, caller: str, id: str, turn_id: str | None) -> bool: ...
    @writes(CHAT)
    def clear(self, caller: str, id: str) -> Archive | None: ...
    @reads(CHAT)
    def archives(self, caller: str, id: str) -> list[Archive]: ...
    @writes(CHAT)
    def restore(self, caller: str, id: str, archive_id: str) -> int: ...
    @writes(CHAT)
    def delete(self, caller: str, id: str) -> None: ...
    @writes(CHAT)
    def delete_if_empty(self, caller: str, id: str) -> bool: ...


class MessageOperations(Protocol):
    """`id` is a conversation's."""

    @writes(FULL)
    def append(self, caller: str, id: str, messages: NewMessages) -> list[Message]: ...
    @writes(FULL)
    def preload(self, caller: str, id: str, messages: NewMessages, mark: bool) -> list[Message]: ...
    @writes(FULL)
    def record(self, caller: str, id: str, history: Sequence[Mapping[str, Any]], rewind: bool) -> Outcome: ...
    @reads(FULL)
    def compare(self, caller: str, id: str, history: Sequence[Mapping[str, Any]], rewind: bool) -> Outcome: ...
    @reads(CHAT)
    def page(self, caller: str, id: str, request: PageRequest) -> Page[Message]: ...
    @reads(CHAT)
    def around(self, caller: str, id: str, message_id: str, limit: int, max_chars: int | None) -> Surroundings: ...
    @reads(CHAT)
    def get(self, caller: str, id: str, message_id: str) -> Message: ...
    @reads(CHAT)
    def get_many(self, caller: str, message_ids: Sequence[str]) -> list[Message]: ...
    @writes(CHAT)
    def delete(self, caller: str, id: str, message_id: str) -> None: ...
    @reads(FULL)
    def summaries(self, caller: str, id: str, archive: str | None) -> list[Summary]: ...
    @reads(FULL)
    def recall(self, caller: str, query: str, limit: int, within: SearchFilter) -> Hits: ...
    @local_only
    def said(self, caller: str, limit: int, within: SearchFilter) -> tuple[list[Message], int]: ...


class FactOperations(Protocol):
    @writes(FULL)
    def save(self, caller: str, fact: NewFact, by: Attribution) -> Change: ...
    @writes(FULL)
    def revise(
        self, caller: str, id: str, changes: FactChanges, if_revision: int | None, by: Attribution
    ) -> Change: ...
    @reads(FULL)
    def get(self, caller: str, id: str) -> Fact: ...
    @reads(FULL)
    def list(self, caller: str, as_of: Moment | None, wanted: FactFilter) -> builtins.list[Fact]: ...
    @reads(FULL)
    def search(self, caller: str, query: str, limit: int | None, wanted: FactFilter) -> builtins.list[Fact]: ...
    @reads(FULL)
    def history(self, caller: str, id: str) -> builtins.list[Event]: ...
    @reads(FULL, pages_go_back=True)
    def events(self, caller: str, before: str | None, limit: int | None) -> Page[Event]: ...
    @reads(FULL)
    def markdown(self, caller: str, wanted: FactFilter) -> str: ...
    @writes(FULL)
    def apply_markdown(
        self, caller: str, text: str | bytes, preview: bool, base: str | None, actor: str | None
    ) -> MarkdownEdit: ...


class ForgettingOperations(Protocol):
    @reads(FULL)
    def preview_fact(self, caller: str, id: str, with_sources: bool) -> ForgetPreview: ...
    @reads(FULL)
    def preview_text(self, caller: str, text: str, with_sources: bool) -> ForgetPreview: ...
    @writes(FULL)
    def forget_fact(
        self, caller: str, id: str, choices: Choices, remainder: str | None, if_revision: int | None, by: Attribution
    ) -> Event: ...
    @writes(FULL)
    def forget_text(
        self, caller: str, text: str, choices: Choices, reach: Reach | None, by: Attribution
    ) -> Forgotten: ...
    @local_only
    def reach_from(self, caller: str, conversation_id: str | None, everywhere: bool, projects: Projects) -> Reach: ...
    @writes(FULL)
    def readmit(
        self, caller: str, conversation_id: str, message_id: str, spans: Sequence[Span] | None = None
    ) -> Message: ...


class SuggestionOperations(Protocol):
    @reads(FULL)
    def list(self, caller: str, before: str | None, limit: int | None, projects: Projects | None) -> SuggestionPage: ...
    @writes(FULL)
    def accept(self, caller: str, ids: Sequence[str], texts: Mapping[str, str]) -> builtins.list[Fact]: ...
    @writes(FULL)
    def accept_each(
        self, caller: str, ids: Sequence[str], texts: Mapping[str, str], replacing: Mapping[str, str]
    ) -> builtins.list[Acceptance]: ...
    @writes(FULL)
    def dismiss(self, caller: str, ids: Sequence[str]) -> int: ...


class ContextOperations(Protocol):
    """`id` is a conversation's."""

    @reads(FULL)
    def build(self, caller: str, id: str | None, text: str | None, frame: Frame) -> Context: ...
    @reads(FULL)
    def briefing(self, caller: str, text: str, max_tokens: int, within: SearchFilter) -> Briefing: ...
    @reads(FULL)
    def explained_briefing(self, caller: str, text: str, max_tokens: int, within: SearchFilter) -> Briefing: ...
    @reads(FULL)
    def briefing_in(
        self, caller: str, id: str, text: str, max_tokens: int, before: str | None, recall: Recall, timezone: str | None
    ) -> Briefing: ...
    @reads(FULL)
    def own_words(self, caller: str, id: str, messages: NewMessages) -> Any: ...
    @reads(FULL)
    def plan_compaction(self, caller: str, id: str, frame: Frame, force: bool) -> int | None: ...
    @reads(FULL)
    def next_piece(self, caller: str, id: str, through: int | None, frame: Frame) -> Piece | None: ...
    @writes(FULL)
    def save_summary(self, caller: str, id: str, piece: Piece, text: str) -> Summary | None: ...


class TurnOperations(Protocol):
    @reads(CHAT)
    def get(self, caller: str, turn_id: str) -> Turn: ...
    @reads(CHAT)
    def page(self, caller: str, wanted: TurnFilter, before: str | None, limit: int) -> Page[Turn]: ...
    @reads(CHAT)
    def count(self, caller: str, wanted: TurnFilter) -> int: ...
    @reads(FULL)
    def context(self, caller: str, turn_id: str) -> SeenContext: ...
    @local_only
    def context_size(self, caller: str, id: str, instructions: str | None, reserved: int) -> ContextSize: ...
    @writes(FULL)
    def delete(self, caller: str, turn_id: str, with_messages: bool) -> None: ...
    @reads(FULL)
    def tool_switches(self) -> Switches: ...
    @writes(OWNER)
    def switch_tool(self, name: str, channel: str | None, enabled: bool | None) -> None: ...


class ToolOperations(Protocol):
    """The memory tools. `chat` is the current conversation, as it was last read. Without one, `project` applies."""

    @reads(FULL)
    def offered(
        self, caller: str, chat: ConversationInfo | None, channel: str | None, project: str | None = None
    ) -> tuple[ToolSpec, ...]: ...
    @writes(FULL)
    def call(
        self,
        caller: str,
        chat: ConversationInfo | None,
        name: str,
        arguments: str | Mapping[str, Any] | None,
        channel: str | None,
        actor: str,
        sources: tuple[str, ...],
        project: str | None = None,
    ) -> ToolResult: ...
    @reads(CHAT)
    def context_size(self, caller: str, chat: ConversationInfo) -> ContextSize: ...


@dataclass(frozen=True)
class Backend:
    """All that a handle knows of a store."""

    settings: Settings
    callers: CallerOperations
    conversations: ConversationOperations
    messages: MessageOperations
    facts: FactOperations
    forgetting: ForgettingOperations
    contexts: ContextOperations
    turns: TurnOperations
    tools: ToolOperations
    common_facts: FactOperations
    common_forgetting: ForgettingOperations
    suggestions: SuggestionOperations
