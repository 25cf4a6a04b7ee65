"""What a search is limited to, and what it finds."""

import dataclasses
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from keepmind._util.projects import Projects
from keepmind.store.database import Transaction

ROLES = ("user", "assistant", "tool", "system")
"""A passage's role is stored as its index here."""
ReadOutside = Callable[[Transaction, str, Projects | None], set[str]]
"""Gives the conversations of a caller that are in other projects than these."""
ReadTexts = Callable[[Transaction, str, Collection[str]], dict[str, str]]
"""Gives the text of each of these messages of a caller, by id."""


class LeftOut(NamedTuple):
    """The ids of the conversations that searches leave out, although their passages are in the index.

    An index reads this when the caller's `index_epoch` changes. So call `callers.invalidate_index` in the transaction
    that changes any of them. That loads no passage again.

    Attributes:
        private: Those whose memory is off. A search within one of them still sees it.
        closed: Those that no search sees, not even one within them: for one that is being erased in steps.
        returning: Those of `closed` that are being restored. A search waits for them, or it would miss what is there.
    """

    private: Collection[str] = ()
    closed: Collection[str] = ()
    returning: Collection[str] = ()


ReadLeftOut = Callable[[Transaction, str], LeftOut]
"""Gives the conversations of a caller that searches leave out."""


@dataclass(frozen=True)
class ScoreParts:
    """The parts that add up to a hit's score.

    Attributes:
        meaning: How near its meaning is to the query, compared with the other candidates.
        keywords: How well it matches the query's words, compared with them.
        neighbours: A share of the score of the message before or after it.
        conversation: A share of the best score in its conversation.
        speaker: Added if the query names its speaker. "I" and "my" name the user.
        date: Added if the query names its day or month.
        identifier: Added for each identifier of the query that it holds.
        length: Taken off a message with many passages, one of which may match by chance.
    """

    meaning: float = 0.0
    keywords: float = 0.0
    neighbours: float = 0.0
    conversation: float = 0.0
    speaker: float = 0.0
    date: float = 0.0
    identifier: float = 0.0
    length: float = 0.0

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:+.2f}" for name, value in dataclasses.asdict(self).items() if value)


@dataclass(frozen=True)
class SearchFilter:
    """Which messages a search may find.

    Attributes:
        conversation: Only those of this conversation.
        since: Only those from this time on, in microseconds.
        until: Only those up to and including this time.
        visible_from: A conversation and a position. Its messages from there on are left out, as the prompt has them.
        roles: Only those with one of these roles.
        metadata: Only those with all of these values, in their own metadata or else in their conversation's.
        exclude: Conversations to leave out.
        timezone: The zone in which the query's dates are read. By default, that of the settings.
        projects: Only those of conversations in these projects, and in none. By default, all.
    """

    conversation: str | None = None
    since: int | None = None
    until: int | None = None
    visible_from: tuple[str, int] | None = None
    roles: tuple[str, ...] = ()
    metadata: Mapping[str, Any] = field(default_factory=dict)
    exclude: tuple[str, ...] = ()
    timezone: str | None = None
    projects: Projects | None = None


class FoundPassage(NamedTuple):
    """A message's best passage."""

    message_id: str
    start: int
    end: int
    score: float
    parts: ScoreParts


StatementKind = Literal["instruction", "near", "far"]
"""Whether a statement says how to answer, or else whether it is at all like the query."""


class FoundStatement(NamedTuple):
    """A sentence in which a user said something lasting. `score` is how much it bears on the query."""

    message_id: str
    start: int
    end: int
    score: float
    kind: StatementKind


class Findings(NamedTuple):
    """What a search offers to a briefing.

    Attributes:
        passages: The evidence, best first. It is empty for a request that needs no memory.
        statements: The instructions and then the other statements, each best first.
        strength: From 0 to 1, how much of its budget the evidence deserves.
        matching: The ids of those of `passages` that are clearly about the query.
        match_count: How many messages in all are clearly about it.
    """

    passages: list[FoundPassage]
    statements: list[FoundStatement]
    strength: float
    matching: frozenset[str]
    match_count: int
