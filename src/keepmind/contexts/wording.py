"""Which words of each fact, message and summary a context held. These values point to text, and hold none."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class QuoteRecord:
    """Where a statement or an excerpt was taken from.

    Attributes:
        kind: `statement` or `excerpt`.
        message_id: The message.
        span: The start and end in its stored text.
        message_chars: The length of that text. If it changes, a part was erased and the span no longer holds.
        superseded: Whether the model was told that a fact has changed since.
    """

    kind: Literal["statement", "excerpt"]
    message_id: str
    span: tuple[int, int]
    message_chars: int
    superseded: bool = False


@dataclass(frozen=True)
class Wording:
    """What it takes, beyond ids, to tell later exactly what a context said.

    Attributes:
        revisions: A fact's id with the id of its newest revision, for each fact that had been edited. A fact with a
            conflict has several.
        quotes: The statements and excerpts, in the order of the text.
        matches_left_out: How many more messages the model was told had matched.
        summary_chars: The length of the summary's line.
        summary_chars_kept: How much of that line went in.
    """

    revisions: tuple[tuple[str, str], ...] = ()
    quotes: tuple[QuoteRecord, ...] = ()
    matches_left_out: int = 0
    summary_chars: int = 0
    summary_chars_kept: int = 0
