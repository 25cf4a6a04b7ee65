"""What the readers make of a file, whatever its format."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any


@dataclass(frozen=True)
class ReadMessage:
    id: str | None
    message: dict[str, Any]
    """A Chat Completions message, with a `timestamp` if the file has one."""


@dataclass(frozen=True)
class ReadConversation:
    """A conversation, or the next stretch of one: stretches share a `key`. `id` is the one that its source gave it."""

    format: str
    where: str
    key: str
    id: str | None
    title: str | None
    created_at: datetime | None
    messages: list[ReadMessage]


@dataclass(frozen=True)
class ReadFact:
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


@dataclass(frozen=True)
class ReadRow:
    """One line of keepmind's own export."""

    where: str
    row: dict[str, Any]


READING_COPY = "<!-- keepmind export for reading -->"
"""The first line of a Markdown export, whose transcripts must not be taken for facts."""


@dataclass(frozen=True)
class Skipped:
    """Something in a file that was not imported."""

    where: str
    reason: str


Record = ReadConversation | ReadFact | ReadRow | Skipped


class BrokenEntry(Exception):
    """One entry cannot be read. The rest of its file can."""
