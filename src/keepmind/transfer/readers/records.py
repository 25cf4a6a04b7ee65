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
    follows: str | None = None
    """The id of the piece before this one, if they are one message."""


@dataclass(frozen=True)
class ReadConversation:
    """A conversation, or one stretch of a long one.

    Attributes:
        format: The name of the file's format, such as "chatgpt".
        where: The place in the file, for the report.
        key: The same for all stretches of one conversation.
        id: The id that the file gave it.
        project_id: The other system's id for its project, whose name is in a `ReadProject`.
        title_is_derived: Whether the title was made from the messages, so that forgetting must reach it.
        title_is_quoted: Whether it is only the beginning of the first prompt.
        is_session: Whether it is a coding agent's, which a hook may have recorded in part.
        off_branch: How many of its messages are left out, because they were edited or regenerated.
    """

    format: str
    where: str
    key: str
    id: str | None
    title: str | None
    created_at: datetime | None
    messages: list[ReadMessage]
    project: str | None = None
    project_id: str | None = None
    title_is_derived: bool = False
    title_is_quoted: bool = False
    is_session: bool = False
    off_branch: int = 0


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
    project_id: str | None = None


@dataclass(frozen=True)
class ReadProject:
    """The name of a project, which other files know by its id."""

    format: str
    id: str
    name: str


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


class LeftOut(Skipped):
    """Something that was understood, and is rightly not imported."""


class Aside(LeftOut):
    """A file that comes with an export, and holds nothing that was said. An import of only such files is an error."""


@dataclass(frozen=True)
class Omitted:
    """Things of a kind that is never imported. The report has one count for all the files."""

    what: str
    count: int


Record = ReadConversation | ReadFact | ReadProject | ReadRow | Skipped | Omitted


class BrokenEntry(Exception):
    """One entry cannot be read. The rest of its file can."""
