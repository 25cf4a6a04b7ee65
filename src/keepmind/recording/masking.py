"""What a model may see of a client's copy of a stored or an erased message."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from keepmind._util.checks import dump_json
from keepmind.contexts import replay
from keepmind.messages import references, responses, withheld
from keepmind.messages.content import Json, json_object, text_for_model, text_of
from keepmind.messages.drafts import Draft, read_message
from keepmind.messages.masks import Mask
from keepmind.messages.message import TEXT, Message
from keepmind.messages.withheld import MARKER
from keepmind.recording.entries import Entry

# What holds a Responses item together, and pairs it with its output.
_STRUCTURE = frozenset(("type", "id", "call_id", "name", "status", "server_label", "approval_request_id"))


def mask_for(entry: Entry, copies: Sequence[Message]) -> Mask | None:
    """`copies` are what is stored of the message, with references filled in."""
    if not any(copy.withheld or references.has_references(copy) for copy in copies):
        return None
    if len(copies) > 1:
        pieces = [withheld.masked(copy).text for copy in copies]
        return Mask("\n\n".join(pieces)) if any(copy.withheld_spans for copy in copies) else None
    stored, given = copies[0], _as_message(entry)
    if withheld.is_whole(stored):
        return _whole(given, withheld.masked(stored))
    shown = withheld.masked(stored)
    places = [place.partition("/")[0] for place in stored.withheld_parts]
    if places and (item := responses.whole_item(shown)):
        return Mask(item=item, bare=True)
    arguments = {call.id: _json(call.arguments) for call in references.calls_of(given)}
    arguments = _changed(arguments, _shown_arguments(shown, bool(places)))
    results = _changed(_results(given), _results(shown, only_memory=not places))
    text = results.get(str(given.tool_call_id)) if given.role == "tool" else shown.text if TEXT in places else None
    mask = Mask(text, arguments, results, bare="content" in places or "extra" in places)
    return mask if mask != Mask() else None


def mask_for_erased(entry: Entry) -> Mask | None:
    """An erased system prompt stays. It is the developer's, and may have changed since."""
    return None if entry.kind == "system" else _whole(_as_message(entry), None)


def mask_for_blocks(message: Mapping[str, Any]) -> Mask | None:
    """An old briefing may hold what has been forgotten since."""
    content = message.get("content")
    text = text_of(content) if isinstance(content, str | list) else ""
    return Mask(own.strip()) if (own := replay.own_text(text)) != text else None


def together(mask: Mask | None, for_blocks: Mask | None) -> Mask | None:
    if mask is None or for_blocks is None:
        return mask or for_blocks
    return mask if mask.text is not None else replace(mask, text=for_blocks.text)


def holds_memory_result(message: Message) -> bool:
    return any(references.results_in(message.role, message.content))


def inheriting(draft: Draft, earlier: Iterable[Message]) -> Draft:
    """The draft, withholding what it repeats of the withheld parts of the messages that it replaces."""
    hidden = [text for old in earlier if old.withheld for text in withheld.texts_in(old, old.withheld_parts)]
    if not hidden:
        return draft
    message = draft.as_message("", "", 0)
    strings = {TEXT: message.text, **dict(withheld.other_strings(message))}
    strings.pop("extra/id", None)
    found = {place: tuple(span for each in hidden for span in _spans(each, text)) for place, text in strings.items()}
    parts = {place: spans for place, spans in found.items() if spans}
    return draft.withholding(withheld.together(message, parts)) if parts else draft


def _spans(part: str, text: str) -> Iterable[tuple[int, int]]:
    """A short part, such as "Yes", is the same only as a whole text."""
    at = text.find(part) if " " in part.strip() or text.strip() == part.strip() else -1
    while at >= 0:
        yield at, at + len(part)
        at = text.find(part, at + len(part))


def _as_message(entry: Entry) -> Message:
    return read_message(entry.given, f"history[{entry.number}]", recallable=False).as_message("", "", 0)


def _whole(given: Message, shown: Message | None) -> Mask:
    """Calls and results keep their places, as a provider refuses one without the other."""
    if item := responses.whole_item(given):
        return Mask(item=_blank(item), bare=True)
    results = dict.fromkeys(_results(given), MARKER) | (_results(shown) if shown else {})
    calls = dict.fromkeys(references.call_names(given), "{}")
    is_spoken = given.text.strip() or not (calls or results)
    text = results[str(given.tool_call_id)] if given.role == "tool" else MARKER if is_spoken else None
    return Mask(text, calls, results, bare=True)


def _shown_arguments(shown: Message, is_withheld: bool) -> dict[str, str]:
    """A call that wrote a fact stays as the client has it for as long as the fact does."""
    found = {}
    for call in references.calls_of(shown):
        arguments = _json(call.arguments)
        still_true = call.name in references.WRITING_TOOLS and "text" in (json_object(arguments) or {})
        if is_withheld or (call.name in references.FACT_TOOLS and not still_true):
            found[call.id] = arguments
    return found


def _results(message: Message, *, only_memory: bool = False) -> dict[str, str]:
    results = references.results_of(message)
    wanted = [each for each in results if not only_memory or references.parse_result(each.content)]
    return {result.call_id: text_for_model(result.content) for result in wanted}


def _changed(given: Mapping[str, str], shown: Mapping[str, str]) -> dict[str, str]:
    def value(text: str) -> object:
        return json_object(text) or text

    return {id: text for id, text in shown.items() if id in given and value(text) != value(given[id])}


def _json(arguments: object) -> str:
    return arguments if isinstance(arguments, str) else dump_json(arguments or {})


def _blank(item: Json) -> Json:
    def blank(key: str, value: Any) -> Any:
        if isinstance(value, dict):
            return _blank(value)
        if isinstance(value, list):
            return [blank(key, each) for each in value]
        return value if key in _STRUCTURE or not isinstance(value, str) else "{}" if key == "arguments" else MARKER

    return {key: blank(key, value) for key, value in item.items()}
