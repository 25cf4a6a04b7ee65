"""Checking what a model proposes. Its proof is a quote from a message that the user wrote."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from keepmind import limits
from keepmind._util.checks import check_text, storable
from keepmind._util.secrets import MASK, REFUSAL, mask_secrets, refusal_of
from keepmind.errors import InvalidInput
from keepmind.learning.batches import Said
from keepmind.messages.message import Message, Span
from keepmind.recall.sentences import sentence_spans
from keepmind.recall.terms import terms_of
from keepmind.suggestions.marks import overlaps

_REASON = "Learnt from a conversation"
_LETTER = "[0-9A-Za-zÀ-ɏͰ-ӿ]"


class Proposal(NamedTuple):
    """`span` is the quoted sentence in `message`, and `fact_id` the fact to update."""

    text: str
    reason: str
    fact_id: str | None
    message: Message
    span: Span


def checked(given: Any, said: Sequence[Said], *, allows_secrets: bool) -> Proposal:
    """Raises `InvalidInput` or `LimitExceeded`, with the reason to drop it."""
    if not isinstance(given, dict) or given.get("action", "add") not in ("add", "update"):
        raise InvalidInput("It neither adds nor updates a fact.")
    text = check_text(given.get("text"), "Its text", limits.FACT_CHARS)
    reason = storable(given["reason"]).strip() if isinstance(given.get("reason"), str) else ""
    if not allows_secrets:
        # A model that repeats the mask means the secret behind it.
        if refusal := REFUSAL.format("a secret") if MASK in text else refusal_of(text):
            raise InvalidInput(refusal)
        reason = mask_secrets(reason)
    message, span = _find(check_text(given.get("quote"), "Its quote", limits.MESSAGE_BYTES), said)
    return Proposal(text, reason[: limits.REASON_CHARS] or _REASON, str(given.get("id") or "") or None, message, span)


def _find(quote: str, said: Sequence[Said]) -> tuple[Message, Span]:
    """The latest message that has the quote's words in a row, whatever their case and punctuation."""
    words = r"\W+".join(map(re.escape, re.findall(r"\w+", quote)))
    start, end = (
        f"(?{way}{_LETTER})" * bool(re.match(_LETTER, c)) for way, c in (("<!", words[:1]), ("!", words[-1:]))
    )
    pattern = re.compile(start + words + end, re.IGNORECASE)
    for message, hidden, *_ in reversed(said) if words else ():
        for found in pattern.finditer(message.text):
            around = [span for span in sentence_spans(message.text) if overlaps(span, [found.span()])]
            sentence = around[0][0], around[-1][1]
            # A small word such as "I" proves nothing, unless it is all that was said, as "Yes." may be.
            is_proof = terms_of(quote) or len(re.findall(r"\w+", message.text[slice(*sentence)])) <= 2 * len(
                quote.split()
            )
            if is_proof and not overlaps(found.span(), hidden):
                return message, found.span() if overlaps(sentence, hidden) else sentence
    raise InvalidInput("Its quote is not in a message of the user.")
