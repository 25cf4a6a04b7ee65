"""What the readers make of a file, whatever its format."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class ReadMessage:
    """A message, with the id that the file gave it."""

    id: str | None
    message: dict[str, Any]
    """A Chat Completions message, with a `timestamp` if the file has one."""


@dataclass(frozen=True)
class ReadConversation:
    """A conversation, or one stretch of a long one.

    Attributes:
        format: The name of the file's format, such as "chatgpt".
        where: The place in the file, for the report.
        key: The same for all stretches of one conversation.
        id: The id that the file gave it.
    """

    format: str
    where: str
    key: str
    id: str | None
    title: str | None
    created_at: datetime | None
    messages: list[ReadMessage]
    project: str | None = None


@dataclass(frozen=True)
class ReadFact:
    """A fact. `format`, `where` and `id` are as in `ReadConversation`."""

    format: str
    where: str
    text: str
    id: str | None = None
    topic: str | None = None
    pinned: bool = False
    created_at: datetime | None = None
    marker: str | None = None
    """Set on a line of keepmind's own memory.md."""
    user: str | None = None
    """Whose fact it was in the other system."""
    project: str | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    expires_at: datetime | None = None


@dataclass(frozen=True)
class ReadRow:
    """One line of keepmind's own export."""

    where: str
    row: dict[str, Any]


READING_COPY = "<!-- keepmind export for reading -->"
"""The first line of a Markdown export, whose transcripts must not be taken for facts."""


@dataclass(frozen=True)
class Skipped:
    """Something in a file that was not imported.

    Attributes:
        where: The file, and the entry or line in it.
        reason: Why, as a sentence for people.
    """

    where: str
    reason: str


Record = ReadConversation | ReadFact | ReadRow | Skipped


class BrokenEntry(Exception):
    """One entry cannot be read. The rest of its file can."""
