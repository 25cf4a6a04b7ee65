"""A stored message."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from keepmind._util.clock import from_micros
from keepmind.messages.content import Content, text_of

Role = Literal["user", "assistant", "system", "tool"]


@dataclass(frozen=True)
class MessageToolCall:
    id: str
    name: str
    arguments: str
    """JSON, as the model wrote it."""


@dataclass(frozen=True)
class Message:
    id: str
    role: Role
    content: Content
    timestamp: datetime
    conversation_id: str
    position: int
    """Grows with each message of the conversation; it, not the timestamp, gives the order."""
    name: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    tool_calls: tuple[MessageToolCall, ...] = ()
    tool_call_id: str | None = None
    turn_id: str | None = None
    archive_id: str | None = None
    withheld: bool = False
    """It told of a fact that is now forgotten, so it can be read but is neither recalled nor sent to a model."""
    extra: Mapping[str, Any] = field(default_factory=dict)
    """Keys of the appended message that keepmind does not use."""
    notes: Mapping[str, Any] = field(default_factory=dict)
    """What keepmind itself noted, such as a tool's duration. `append` cannot set these."""

    @property
    def text(self) -> str:
        """The content's text, without images and other parts."""
        return text_of(self.content)


def decode(row: tuple[Any, ...]) -> Message:
    """The row is as `reading.COLUMNS` lists it."""
    id, role, at, conversation_id, position, turn_id, archive_id, withheld, body = row
    fields = json.loads(body)
    if "tool_calls" in fields:
        fields["tool_calls"] = tuple(MessageToolCall(**call) for call in fields["tool_calls"])
    return Message(
        id=id,
        role=role,
        timestamp=from_micros(at),
        conversation_id=conversation_id,
        position=position,
        turn_id=turn_id,
        archive_id=archive_id or None,
        withheld=bool(withheld),
        **fields,
    )
