"""What `Agent.stream` yields. Each event's `type` is a stable name."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

from keepmind.facts.values import Event
from keepmind.messages.tool_values import ToolCall
from keepmind.models.values import Usage
from keepmind.turns.values import Reply, Turn


@dataclass(frozen=True)
class TurnStarted:
    """Always first: the conversation is held and the input is stored.

    Attributes:
        turn: The record so far.
    """

    type: ClassVar[str] = "turn.started"
    turn: Turn


@dataclass(frozen=True)
class TextDelta:
    """A piece of the model's answer.

    Attributes:
        text: The new text.
        message_id: The id under which the whole message will be stored.
    """

    type: ClassVar[str] = "text.delta"
    text: str
    message_id: str


@dataclass(frozen=True)
class ToolCallStarted:
    """A tool is about to run.

    Attributes:
        call: The call, with no result yet.
    """

    type: ClassVar[str] = "tool.started"
    call: ToolCall


@dataclass(frozen=True)
class ToolCallFinished:
    """A tool has run, and its result is stored.

    Attributes:
        call: The call with its result.
    """

    type: ClassVar[str] = "tool.finished"
    call: ToolCall


@dataclass(frozen=True)
class MemoryChanged:
    """A change to a fact has been committed.

    Attributes:
        change: What changed.
    """

    type: ClassVar[str] = "memory.changed"
    change: Event


@dataclass(frozen=True)
class ContextUsage:
    """How full the context is. Sent before and after each request to the model.

    Attributes:
        tokens: What the context takes.
        max_tokens: The budget.
        usage: The turn's usage so far.
    """

    type: ClassVar[str] = "context.usage"
    tokens: int
    max_tokens: int
    usage: Usage


@dataclass(frozen=True)
class CompactionStarted:
    """The model has been asked to summarise older messages."""

    type: ClassVar[str] = "compaction.started"


@dataclass(frozen=True)
class CompactionFinished:
    """The summarising has ended.

    Attributes:
        summary_id: The new summary, or `None` if none was written.
        messages: How many more messages are now covered.
        usage: What it cost.
        error: Why it failed, if it did.
    """

    type: ClassVar[str] = "compaction.finished"
    summary_id: str | None = None
    messages: int = 0
    usage: Usage = field(default_factory=Usage)
    error: str | None = None


@dataclass(frozen=True)
class Notice:
    """Something that the person should know, such as that messages were left out.

    Attributes:
        code: A stable name to branch on.
        message: A sentence for the person.
    """

    type: ClassVar[str] = "notice"
    code: str
    message: str


@dataclass(frozen=True)
class TurnFinished:
    """Always last, unless the turn raises: everything is stored and the conversation is free.

    Attributes:
        reply: The outcome.
    """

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
Emit = Callable[[TurnEvent], None]
