"""What a turn takes and what it leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from keepmind.facts.values import Event

TurnInput = str | Sequence[Mapping[str, Any]]
TurnStatus = Literal["running", "completed", "incomplete", "requires_action", "stopped", "failed"]


@dataclass(frozen=True)
class Usage:
    """Model tokens. `cached_tokens` is the part of the input that the provider read from its cache."""

    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        return self.input_tokens + self.output_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cached_tokens + other.cached_tokens,
        )


@dataclass(frozen=True)
class ToolSpec:
    """A tool as a model sees it. `parameters` is a JSON Schema."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})
    read_only: bool = False
    destructive: bool = False
    live: bool = False


@dataclass(frozen=True)
class ToolResult:
    """What goes back to the model, and the changes to memory that really committed."""

    content: str
    is_error: bool = False
    changes: tuple[Event, ...] = ()


@dataclass(frozen=True)
class ToolCall:
    """One call. `arguments` is JSON text; `result` is None until it has run; `duration` is in seconds."""

    id: str
    name: str
    arguments: str
    result: str | None = None
    is_error: bool = False
    live: bool = False
    started_at: datetime | None = None
    duration: float | None = None


@dataclass(frozen=True)
class Sampling:
    """`tool_choice` is `auto`, `none`, `required` or a tool's name."""

    temperature: float | None = None
    top_p: float | None = None
    max_output_tokens: int | None = None
    tool_choice: str | None = None
    parallel_tool_calls: bool | None = None


@dataclass(frozen=True)
class TurnOptions:
    """What one turn may set for itself. The client runs `client_tools`: a call to one ends the turn."""

    id: str | None = None
    instructions: str | None = None
    model: str | None = None
    sampling: Sampling = Sampling()
    client_tools: Sequence[ToolSpec] = ()
    store: bool = True
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class ContextRecord:
    """What went into a turn's last request, as ids only. Its `messages` recent ones begin at `first_message_id`."""

    tokens: int = 0
    max_tokens: int = 0
    fact_ids: tuple[str, ...] = ()
    summary_id: str | None = None
    excerpt_ids: tuple[str, ...] = ()
    messages: int = 0
    first_message_id: str | None = None
    shortened_ids: tuple[str, ...] = ()
    facts_left_out: int = 0
    messages_left_out: int = 0


@dataclass(frozen=True)
class MemoryMark:
    """A committed change to a fact, without its text."""

    kind: str
    fact_id: str


@dataclass(frozen=True)
class Turn:
    """The stored record of a turn. It holds ids, and no text of messages or facts."""

    id: str
    conversation_id: str | None
    status: TurnStatus
    model: str
    started_at: datetime
    finished_at: datetime | None = None
    channel: str | None = None
    usage: Usage = Usage()
    input_ids: tuple[str, ...] = ()
    output_ids: tuple[str, ...] = ()
    context: ContextRecord = ContextRecord()
    changes: tuple[MemoryMark, ...] = ()
    notices: tuple[str, ...] = ()
    error: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Reply:
    """The outcome of a turn. `pending_calls` are for the client to run."""

    text: str
    status: TurnStatus
    usage: Usage
    turn: Turn
    memory_changes: tuple[Event, ...] = ()
    tool_calls: tuple[ToolCall, ...] = ()
    pending_calls: tuple[ToolCall, ...] = ()
