"""Shortening what recall found, by keeping the sentences that match the query."""

from collections.abc import Callable

from keepmind._util.checks import dump_json
from keepmind.contexts.blocks import passage
from keepmind.messages.content import Json, json_object
from keepmind.messages.references import MARKER
from keepmind.messages.tokens import estimate_tokens
from keepmind.recall.sentences import Span, sentence_spans
from keepmind.recall.terms import query_terms, terms_of

_ENTRY_LISTS = ("messages", "facts", "similar", "conversations")
# The transcript's references need these keys, but a model does not.
_BOOKKEEPING = ("id", "span")


def narrowed(text: str, span: Span, query: str, fits: Callable[[Span], bool]) -> Span | None:
    """The span if it fits, or else its best sentence with as many neighbours as fit. `None` if that fails too."""
    if fits(span):
        return span
    sentences, scores = _scored_sentences(text, span, query)
    if not any(scores) or not fits(sentences[best := scores.index(max(scores))]):
        return None
    start, end = sentences[best]
    for before, after in [*sentences[best + 1 :], *reversed(sentences[:best])]:
        if fits(wider := (min(start, before), max(end, after))):
            start, end = wider
    return start, end


def around_best_sentence(text: str, span: Span, query: str, chars: int) -> Span:
    """The shortest run of sentences with at least `chars` characters that holds the most of the query's words."""
    if span[1] - span[0] <= chars * 4 // 3:
        return span
    sentences, scores = _scored_sentences(text, span, query)
    runs = []
    for first, (start, _) in enumerate(sentences):
        ends = (
            last
            for last in range(first, len(sentences))
            if len(" ".join(text[start : sentences[last][1]].split())) >= chars
        )
        if (last := next(ends, None)) is not None:
            runs.append((sum(scores[first : last + 1]), -first, (start, sentences[last][1])))
    return max(runs)[2] if runs else span


def _scored_sentences(text: str, span: Span, query: str) -> tuple[list[Span], list[int]]:
    wanted, sentences = set(query_terms(query)), sentence_spans(text, *span)
    return sentences, [len(wanted.intersection(terms_of(text[start:end]))) for start, end in sentences]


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
