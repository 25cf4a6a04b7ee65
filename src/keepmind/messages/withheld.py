"""Which parts of a message are withheld, and the message as a model may see it.

A part is named by a place and spans. The place `text` is `Message.text`. Any other is the path of a string elsewhere
in the message, such as `tool_calls/0/note` or `metadata/city`.
"""

import dataclasses
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from keepmind._util.checks import dump_json
from keepmind.messages import anthropic, reasoning, references
from keepmind.messages.content import Content, has_type, is_text_part, json_object, text_parts
from keepmind.messages.message import TEXT, Message, MessageToolCall, Parts, Span

MARKER = "[Withheld: this told of something that was forgotten on request.]"
WHOLE: Parts = {}
"""A withheld message that names no parts is withheld whole."""

# The keys that hold a part of the content together, and say nothing.
_STRUCTURE = frozenset(("type", "id", "name", "tool_use_id", "call_id", "signature", "media_type", "data"))
_DEEPEST = 64
Change = Callable[[str, str], str]
"""Takes a string's place and the string, and returns what is to stand there."""


def is_whole(message: Message) -> bool:
    return message.withheld and not message.withheld_parts


def masked(message: Message) -> Message:
    """The message with a marker for each withheld part. Its `withheld_parts` then say where the markers stand."""
    if not message.withheld:
        return message
    least = reasoning.least_of(message.extra)
    if not (parts := message.withheld_parts):
        message = _emptied(message)
        return dataclasses.replace(message, extra={**message.extra, **least})
    message = _with_other_strings(message, lambda place, text: mask(text, parts.get(place, ())))
    markers = {place: tuple(_marker_spans(spans)) for place, spans in parts.items()}
    content = _masked_content(message.content, parts.get(TEXT, ()))
    extra = {**reasoning.without_text(message.extra), **least}
    return dataclasses.replace(message, content=content, extra=extra, withheld_parts=markers)


def mask(text: str, spans: Iterable[Span], marker: str = MARKER) -> str:
    """The text with the marker in place of each span. The spans must be in order, and apart."""
    pieces, at = [], 0
    for start, end in spans:
        pieces += [text[at:start], marker]
        at = end
    return "".join([*pieces, text[at:]])


def masked_span(message: Message, span: Span) -> Span:
    """Where a span of a stored message's text stands once the message is masked."""
    spans = message.withheld_parts.get(TEXT, ())
    return _moved(span, spans, list(_marker_spans(spans)))


def joined(text: str, spans: Iterable[Span]) -> tuple[Span, ...]:
    """The spans in order, with those that overlap, or have only white space between them, made one."""
    result: list[Span] = []
    for start, end in sorted(spans):
        if result and not text[result[-1][1] : start].strip():
            start, earlier_end = result.pop()
            end = max(end, earlier_end)
        result.append((start, end))
    return tuple(result)


def together(message: Message, *several: Parts) -> Parts:
    """All that any of these withholds of the message. If that leaves it nothing to show, it is the whole."""
    if not all(several):
        return WHOLE
    strings = {TEXT: message.text, **dict(other_strings(message))}
    places = dict.fromkeys(place for parts in several for place in parts if place in strings)
    found = {place: joined(strings[place], (s for parts in several for s in parts.get(place, ()))) for place in places}
    if TEXT in found:
        if not mask(message.text, found[TEXT], "").strip() and not has_calls_or_results(message):
            return WHOLE
        found[TEXT] = tuple(span for _, spans in _by_text_part(message.content, found[TEXT]) for span in spans)
    return found


def checked(message: Message, parts: Parts) -> Parts:
    """Parts that came from outside. If any does not fit the message, all of the message is withheld."""
    strings = {TEXT: message.text, **dict(other_strings(message))}
    fit = all(spans and all(0 <= a < b <= len(strings.get(at, "")) for a, b in spans) for at, spans in parts.items())
    return together(message, parts) if fit else WHOLE


def has_calls_or_results(message: Message) -> bool:
    """Whether the message holds tool calls, or results as parts of its content."""
    return bool(message.tool_calls) or anthropic.has_tool_parts(message.content)


def other_strings(message: Message) -> list[tuple[str, str]]:
    """The place and the text of each string outside `message.text`. References hold no text, and are left out."""
    found = []

    def note(place: str, text: str) -> str:
        found.append((place, text))
        return text

    _with_other_strings(message, note)
    return found


def texts_in(message: Message, parts: Parts) -> tuple[str, ...]:
    """What stands in these parts of a stored message."""
    strings = {TEXT: message.text, **dict(other_strings(message))}
    if not parts:
        is_reference = message.role == "tool" and references.parse_result(message.content)
        return () if is_reference else tuple(text for text in strings.values() if text.strip())
    return tuple(strings[place][start:end] for place in parts if place in strings for start, end in parts[place])


def _marker_spans(spans: Iterable[Span]) -> Iterator[Span]:
    shift = 0
    for start, end in spans:
        yield start + shift, start + shift + len(MARKER)
        shift += len(MARKER) - (end - start)


def _moved(span: Span, old: Sequence[Span], new: Sequence[Span]) -> Span:
    """The span after each of `old` has become its like in `new`. An end inside one of them takes in all of it."""

    def moved(offset: int, side: int) -> int:
        shift = 0
        for (start, end), replacement in zip(old, new, strict=True):
            if offset <= start:
                break
            if offset < end:
                return replacement[side]
            shift = replacement[1] - end
        return offset + shift

    return moved(span[0], 0), moved(span[1], 1)


def _by_text_part(content: Content, spans: Sequence[Span]) -> Iterator[tuple[int, list[Span]]]:
    """For each text part of the content, where it begins in the message's text, and its share of the spans."""
    at = 0
    for part in content if isinstance(content, list) else [content or ""]:
        if isinstance(part, str) or is_text_part(part):
            end = at + len(part if isinstance(part, str) else part["text"])
            yield at, [(max(first, at), min(last, end)) for first, last in spans if max(first, at) < min(last, end)]
            at = end + len("\n")


def _masked_content(content: Content, spans: Sequence[Span]) -> Content:
    if not isinstance(content, list):
        return content and mask(content, spans)
    shares = ([(start - at, end - at) for start, end in own] for at, own in _by_text_part(content, spans))

    def masked_part(part: Any) -> Any:
        if isinstance(part, str):
            return mask(part, next(shares))
        return {**part, "text": mask(part["text"], next(shares))} if is_text_part(part) else part

    return list(map(masked_part, content))


def _with_other_strings(message: Message, change: Change) -> Message:
    def changed_call(number: int, call: MessageToolCall) -> MessageToolCall:
        place, given = f"tool_calls/{number}", json_object(call.arguments)
        if given is None:
            return dataclasses.replace(call, arguments=change(place, call.arguments))
        changed = _changed(given, place, change)
        return call if changed == given else dataclasses.replace(call, arguments=dump_json(changed))

    def changed_part(number: int, part: Any) -> Any:
        if not isinstance(part, dict):
            return part if isinstance(part, str) else _changed(part, f"content/{number}", change)
        if is_text_part(part) or (has_type(part, "tool_result") and references.parse_result(part.get("content"))):
            return part
        return _changed(part, f"content/{number}", change, _STRUCTURE)

    content = message.content
    return dataclasses.replace(
        message,
        content=[changed_part(*each) for each in enumerate(content)] if isinstance(content, list) else content,
        tool_calls=tuple(changed_call(*each) for each in enumerate(message.tool_calls)),
        metadata=_changed(message.metadata, "metadata", change),
        extra=_changed(message.extra, "extra", change),
    )


def _changed(value: Any, place: str, change: Change, skipped: frozenset[str] = frozenset(), depth: int = 0) -> Any:
    """The JSON value with `change` applied to its strings and numbers, but for those under the `skipped` keys."""
    if isinstance(value, dict) and depth < _DEEPEST:
        # A call's input is the model's own, whatever its keys are called.
        return {
            key: each
            if key in skipped
            else _changed(each, f"{place}/{key}", change, frozenset() if key == "input" else skipped, depth + 1)
            for key, each in value.items()
        }
    if isinstance(value, list) and depth < _DEEPEST:
        return [_changed(each, f"{place}/{at}", change, skipped, depth + 1) for at, each in enumerate(value)]
    text = value if isinstance(value, str) else dump_json(value)
    if value is None or isinstance(value, bool) or text.startswith("data:"):
        return value
    return value if (changed := change(place, text)) == text else changed


def _emptied(message: Message) -> Message:
    """Only a call that forgot something stays, with its result, so that the model knows what happened."""

    def shown(result: object) -> Any:
        is_forgetting = (references.parse_result(result) or {}).get(references.MARKER) == references.FORGETTING_TOOL
        return result if is_forgetting else MARKER

    content: Content = MARKER if message.text.strip() or not has_calls_or_results(message) else None
    if message.role == "tool":
        content = shown(message.content)
    elif isinstance(message.content, list) and anthropic.has_tool_parts(message.content):
        results = [{**p, "content": shown(p.get("content"))} for p in message.content if has_type(p, "tool_result")]
        uses = [p for p in message.content if has_type(p, "tool_use") and p.get("name") == references.FORGETTING_TOOL]
        content = [*results, *text_parts(MARKER if content else ""), *uses]
    elif message.role == "assistant" and not message.text.strip() and not message.extra.get("refusal"):
        content = None  # It is reasoning, which a reply follows.
    calls = tuple(call for call in message.tool_calls if call.name == references.FORGETTING_TOOL)
    kind = {"event": True} if message.is_event else {}
    bare = dataclasses.replace(message, content=content, tool_calls=calls, metadata={}, extra=kind)
    return references.without_arguments(bare)
