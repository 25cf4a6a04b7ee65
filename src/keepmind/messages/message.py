"""A stored message."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

from keepmind._util.clock import from_micros
from keepmind.messages.content import Content, text_of

Role = Literal["user", "assistant", "system", "tool"]
Span = tuple[int, int]
Parts = Mapping[str, tuple[Span, ...]]
"""Spans by place: `text`, or the path of another string in a message."""
TEXT = "text"


@dataclass(frozen=True)
class MessageToolCall:
    """A tool call in an assistant's message.

    Attributes:
        id: The id that the call's result repeats as its `tool_call_id`.
        name: The tool's name.
        arguments: The arguments as the model wrote them. They are meant to be JSON, but may not parse.
    """

    id: str
    name: str
    arguments: str


@dataclass(frozen=True)
class Message:
    """One message of a transcript.

    Attributes:
        id: keepmind's id for it.
        role: `user`, `assistant`, `system` or `tool`. A `developer` message is stored as `system`.
        content: Text, or a list of parts in the format that they came in. `None` if the assistant only called tools,
            refused or answered with audio.
        timestamp: The time given with the message, or else when it was stored. In UTC.
        conversation_id: The conversation that holds it.
        position: Grows with each message of the conversation. Order messages by this, not by `timestamp`.
        name: The speaker's name, if one was given.
        metadata: Your own data, as given with the message. It is not sent to a model.
        tool_calls: The calls that an assistant made. Anthropic's `tool_use` parts stay in `content` instead.
        tool_call_id: For a tool's result, the call that it answers.
        turn_id: The agent's turn that stored it, if one did.
        archive_id: The archive that holds it, if it was cleared from the conversation.
        withheld: Whether any part of it told of something that is now forgotten. You can still read that part, but it
            is neither recalled nor sent to a model.
        extra: The keys of the appended message that have no field here.
        notes: What keepmind itself recorded, such as a tool's duration. `append` cannot set these.
        withheld_parts: The starts and ends of the withheld parts, by place: `text`, or a path such as
            `tool_calls/0/note`. It is empty for a message that is withheld whole.
        preloaded: Whether `preload` stored it. Forgetting treats it as an instruction, and guesses nothing about it.

    Example:
        ```python
        chat.append({"role": "user", "content": "Hello"})
        assert chat.messages()[-1].text == "Hello"
        ```
    """

    id: str
    role: Role
    content: Content
    timestamp: datetime
    conversation_id: str
    position: int
    name: str | None = None
    metadata: Mapping[str, Any] = field(default_factory=dict)
    tool_calls: tuple[MessageToolCall, ...] = ()
    tool_call_id: str | None = None
    turn_id: str | None = None
    archive_id: str | None = None
    withheld: bool = False
    extra: Mapping[str, Any] = field(default_factory=dict)
    notes: Mapping[str, Any] = field(default_factory=dict)
    withheld_parts: Parts = field(default_factory=dict)
    preloaded: bool = False

    @property
    def text(self) -> str:
        """The content's text, without images and other parts."""
        return text_of(self.content)

    @property
    def is_event(self) -> bool:
        """Whether it is a system message with `"event": True`, which reports something and instructs nobody."""
        return self.role == "system" and self.extra.get("event") is True

    @property
    def withheld_spans(self) -> tuple[Span, ...]:
        """Where the withheld sentences stand in `text`."""
        if self.withheld and not self.withheld_parts:
            return ((0, len(self.text)),) if self.text else ()
        return self.withheld_parts.get(TEXT, ())


def encode_parts(parts: Parts) -> str:
    return json.dumps(dict(parts), separators=(",", ":")) if parts else ""


def decode(row: tuple[Any, ...]) -> Message:
    """The message in a row of the messages table, whose columns are in the order of the first line below."""
    id, role, at, conversation_id, position, turn_id, archive_id, withheld, parts, preloaded, body = row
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
        withheld_parts={at: tuple(map(tuple, spans)) for at, spans in json.loads(parts).items()} if parts else {},
        preloaded=bool(preloaded),
        **fields,
    )
