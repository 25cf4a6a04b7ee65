"""What a turn takes and what it leaves."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from keepmind.facts.values import Event
from keepmind.messages.tool_values import ToolCall, ToolSpec
from keepmind.models.values import Sampling, Usage

TurnInput = str | Sequence[Mapping[str, Any]]
TurnStatus = Literal["running", "completed", "incomplete", "requires_action", "stopped", "failed"]


@dataclass(frozen=True)
class TurnOptions:
    """What one turn may set for itself. The client runs `client_tools`: a call to one ends the turn."""

    id: str | None = None
    instructions: str | None = None
    model: str | None = None
    sampling: Sampling = Sampling()  # noqa: RUF009  It is frozen.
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
    usage: Usage = Usage()  # noqa: RUF009  It is frozen.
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
