"""What `Agent.stream` yields. Each event's `type` is a stable name."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, ClassVar

from keepmind.messages.tool_values import ToolCall
from keepmind.models.values import Usage
from keepmind.turns.values import Reply, Turn

if TYPE_CHECKING:
    from keepmind.facts.values import Event


@dataclass(frozen=True)
class TurnStarted:
    """Always first: the conversation is held and the input is stored."""

    type: ClassVar[str] = "turn.started"
    turn: Turn


@dataclass(frozen=True)
class TextDelta:
    """A piece of the assistant message that will be stored as `message_id`."""

    type: ClassVar[str] = "text.delta"
    text: str
    message_id: str


@dataclass(frozen=True)
class ToolCallStarted:
    type: ClassVar[str] = "tool.started"
    call: ToolCall


@dataclass(frozen=True)
class ToolCallFinished:
    type: ClassVar[str] = "tool.finished"
    call: ToolCall


@dataclass(frozen=True)
class MemoryChanged:
    """A change to a fact that has committed."""

    type: ClassVar[str] = "memory.changed"
    change: Event


@dataclass(frozen=True)
class ContextUsage:
    """How full the context is, and the turn's usage so far. Sent before and after each request to the model."""

    type: ClassVar[str] = "context.usage"
    tokens: int
    max_tokens: int
    usage: Usage


@dataclass(frozen=True)
class CompactionStarted:
    type: ClassVar[str] = "compaction.started"


@dataclass(frozen=True)
class CompactionFinished:
    """`summary_id` is None when no summary was written; `error` says why, if the summariser failed."""

    type: ClassVar[str] = "compaction.finished"
    summary_id: str | None = None
    messages: int = 0
    usage: Usage = field(default_factory=Usage)
    error: str | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the person should know, such as messages being left out."""

    type: ClassVar[str] = "notice"
    code: str
    message: str


@dataclass(frozen=True)
class TurnFinished:
    """Last, unless the turn raises: everything is stored and the conversation is free."""

    type: ClassVar[str] = "turn.finished"
    reply: Reply


TurnEvent = (
    TurnStarted
    | TextDelta
    | ToolCallStarted
    | ToolCallFinished
    | MemoryChanged
    | ContextUsage
    | CompactionStarted
    | CompactionFinished
    | Notice
    | TurnFinished
)
