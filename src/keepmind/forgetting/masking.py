"""Masking a forgotten fact's words in text that has to stay: the reason for forgetting it, and a running turn."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from keepmind.forgetting.telling import Subject
from keepmind.messages.chat_completions import rewrite_text
from keepmind.messages.references import MARKER
from keepmind.messages.withheld import joined, mask
from keepmind.recall.terms import WORD, terms_of

_MASK = "…"
_RUN = re.compile(r"\S+")

Message = Mapping[str, Any]


def masked_turn(messages: Sequence[Message], forgotten: Subject | None) -> Sequence[Message]:
    """From the newest user message on, which may not be stored. What came before it was withheld by the forget."""
    if forgotten is None:
        return messages
    start = max((at for at, message in enumerate(messages) if message["role"] == "user"), default=len(messages))

    def masked_message(message: Message) -> Message:
        # A memory tool's result is filled in from what still exists.
        if message["role"] == "tool" and MARKER in message["content"]:
            return message
        return rewrite_text(message, lambda text: mask(text, joined(text, forgotten.spans_in(text, echo=True))))

    return [*messages[:start], *map(masked_message, messages[start:])]


def mask_shared_words(reason: str, texts: Iterable[str]) -> str:
    """The reason, without the words that it shares with the texts."""
    said = "\n".join(texts)
    terms = set(terms_of(said))
    long_words = {word.casefold() for word in WORD.findall(said) if len(word) >= 4 and terms_of(word)}
    # A text made of stop words or symbols has no terms to match by.
    for line in said.splitlines():
        if line and not terms_of(line):
            reason = re.sub(re.escape(line), _MASK, reason, flags=re.IGNORECASE)

    def masked(match: re.Match[str]) -> str:
        run = match.group()
        return _MASK if terms.intersection(terms_of(run)) or any(word in run.casefold() for word in long_words) else run

    return _RUN.sub(masked, reason)
