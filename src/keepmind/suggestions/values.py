"""Suggestions, as callers see them."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from keepmind.values import Page


@dataclass(frozen=True)
class SuggestionSource:
    """Where the user said it.

    Attributes:
        sentence: Their words.
        message_id: The message that has them.
        conversation_id: That message's conversation.
        at: That message's time.
        span: Where the sentence stands in that message's `text`.
    """

    sentence: str
    message_id: str
    conversation_id: str
    at: datetime
    span: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Suggestion:
    """Something that may be worth keeping as a fact. No model is shown it until a person accepts it.

    Attributes:
        id: Pass it to `accept` or `dismiss`.
        text: The fact that `accept` would save.
        origin: `statement` for the user's own sentence, `learning` for a model's proposal, or `import`.
        source: Where it was said. An import's has none.
        topic: The fact's topic.
        project: The fact's project.
        reason: Why it is proposed.
        fact_id: The fact that `accept` would update, if it would not add one.
        replaces: That fact's text now.
    """

    id: str
    text: str
    origin: Literal["statement", "learning", "import"]
    source: SuggestionSource | None
    topic: str | None = None
    project: str | None = None
    reason: str | None = None
    fact_id: str | None = None
    replaces: str | None = None


AcceptResult = Literal["added", "updated", "merged", "known", "no_room", "changed", "gone"]


@dataclass(frozen=True)
class Acceptance:
    """What came of accepting one suggestion.

    Attributes:
        id: The suggestion's id.
        result: `added`, `updated`, `merged` (updated to another fact's words, so the two are one now), or `known` (it
            was a fact already). With `no_room` under `facts.limit`, or if the fact to update has `changed`, the
            suggestion stays. `gone` means that there is no such suggestion.
        fact_id: The fact that holds it, if it was accepted.
    """

    id: str
    result: AcceptResult
    fact_id: str | None = None


@dataclass(frozen=True, eq=False)
class SuggestionPage(Page[Suggestion]):
    """Suggestions, newest first.

    Attributes:
        total: How many there are on all pages.
        notice: Says so if some messages have not been looked through yet.
    """

    total: int = 0
    notice: str | None = None
