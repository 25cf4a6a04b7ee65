"""Shortening what recall found, by keeping the sentences that match the query."""

import re
from collections.abc import Callable

from keepmind._util.checks import dump_json
from keepmind.contexts.blocks import passage
from keepmind.messages.content import Json, json_object
from keepmind.messages.references import MARKER
from keepmind.messages.tokens import estimate_tokens
from keepmind.recall.terms import terms_of

Span = tuple[int, int]

_SENTENCE = re.compile(r"\S.*?(?:[.!?]+(?=\s)|[。！？]+|$)", re.MULTILINE)
_ENTRY_LISTS = ("messages", "facts", "similar", "conversations")
# The transcript's references need these keys, but a model does not.
_BOOKKEEPING = ("id", "span")


def narrowed(text: str, span: Span, query: str, fits: Callable[[Span], bool]) -> Span | None:
    """The span if it fits, or else its best sentence with as many neighbours as fit. `None` if that fails too."""
    if fits(span):
        return span
    wanted = set(terms_of(query))
    sentences = [match.span() for match in _SENTENCE.finditer(text, *span)]
    scores = [len(wanted.intersection(terms_of(text[start:end]))) for start, end in sentences]
    if not any(scores) or not fits(sentences[best := scores.index(max(scores))]):
        return None
    start, end = sentences[best]
    for before, after in [*sentences[best + 1 :], *reversed(sentences[:best])]:
        if fits(wider := (min(start, before), max(end, after))):
            start, end = wider
    return start, end


def best_entries(result: str, arguments: str, tokens: int) -> str | None:
    """Shorten a memory tool's result to its first entries, which are the best. Hits come before their neighbours.

    Returns `None` for another tool's result, and when no entry fits.
    """
    found = (json_object(result) or {}) if MARKER in result else {}
    key = next((key for key in _ENTRY_LISTS if isinstance(found.get(key), list)), None)
    if MARKER not in found or key is None:
        return None
    kept: dict[int, Json] = {}

    def shown(entries: list[Json]) -> str:
        return dump_json({**found, key: entries, "shortened": f"{len(found[key]) - len(entries)} more left out"})

    room = tokens - estimate_tokens(shown([]))
    query = str((json_object(arguments) or {}).get("query") or "")
    for index, given in sorted(enumerate(found[key]), key=lambda each: _is_nearby(each[1])):
        entry = _narrowed_message(given, query, room) if key == "messages" else given
        if not entry or (room := room - _cost(entry)) < 0:
            break
        kept[index] = entry
    return shown([kept[index] for index in sorted(kept)]) if kept else None


def _is_nearby(entry: object) -> bool:
    return isinstance(entry, dict) and "nearby" in entry


def _narrowed_message(message: object, query: str, room: int) -> Json | None:
    if not (isinstance(message, dict) and isinstance(text := message.get("text"), str)):
        return None
    labels = {name: value for name, value in message.items() if name not in _BOOKKEEPING}

    def entry(span: Span) -> Json:
        return {**labels, "text": passage(text, span)}

    span = narrowed(text, (0, len(text)), query, lambda span: _cost(entry(span)) <= room)
    return entry(span) if span else None


def _cost(entry: object) -> int:
    return estimate_tokens(dump_json(entry)) + 1
