"""A briefing, and its parts."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal, NamedTuple

from keepmind.contexts.values import ContextNotice


@dataclass(frozen=True)
class BriefingPart:
    """One fact, statement or excerpt in a briefing.

    Attributes:
        kind: `fact`, `statement` or `excerpt`.
        id: The fact's id, or the message's.
        tokens: About how many tokens its line takes.
        reason: Why it was chosen or left out, in a few words for people.
        conversation_id: The message's conversation.
        span: Where the quoted text stands in the message's `text`.
        text: The fact's words, or the quoted ones.
        at: When the fact last changed, or the message's time.
        speaker: The message's name, or else its role.
        superseded: Whether the model is told that a fact has changed since this was said.
        project: The fact's project.
        common: Whether it is a fact that the owner gives to every caller.
        score: An excerpt's score and what it is made of, as `Hit.explain` gives them.
    """

    kind: Literal["fact", "statement", "excerpt"]
    id: str
    tokens: int
    reason: str
    conversation_id: str | None = None
    span: tuple[int, int] | None = None
    text: str = field(default="", repr=False)
    at: datetime | None = None
    speaker: str | None = None
    superseded: bool = False
    project: str | None = None
    common: bool = False
    score: str | None = None


class Shown(NamedTuple):
    """What a model's window holds from earlier briefings: facts by id, and spans by their messages' ids."""

    facts: frozenset[str]
    spans: Mapping[str, Sequence[tuple[int, int]]]

    def has(self, message_id: str, span: tuple[int, int]) -> bool:
        return any(start <= span[0] and span[1] <= end for start, end in self.spans.get(message_id, ()))


@dataclass(frozen=True)
class Briefing:
    """What a model should know for one request. `str(briefing)` is its text.

    Attributes:
        text: The text for your prompt. It is empty if there is nothing to tell.
        tokens: About how many tokens the text has.
        max_tokens: The budget that it was built within.
        parts: What went in, in the order of the text.
        facts_left_out: How many facts are not in it.
        statements_left_out: How many of the statements that were found for this request did not fit.
        messages_left_out: How many messages are clearly about the request and did not fit.
        notices: What was left out, and whether recall is degraded or memory is off.
        left_out: With `explain`, what was found and is not in the text: the 20 nearest of each kind at most.

    Example:
        ```python
        briefing = alice.briefing(request)
        messages = [{"role": "system", "content": briefing.text}, {"role": "user", "content": request}]
        ```
    """

    text: str = field(repr=False)
    tokens: int
    max_tokens: int
    parts: tuple[BriefingPart, ...] = field(default=(), repr=False)
    facts_left_out: int = 0
    statements_left_out: int = 0
    messages_left_out: int = 0
    notices: tuple[ContextNotice, ...] = ()
    left_out: tuple[BriefingPart, ...] = field(default=(), repr=False)

    def __str__(self) -> str:
        return self.text
