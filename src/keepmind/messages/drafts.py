"""Checking messages in any wire format, and making them ready to store."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from keepmind import limits
from keepmind._util.checks import check_json
from keepmind._util.clock import now_micros, parse_time, to_micros
from keepmind._util.foreign_json import load_json
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages import chat_completions, formats, responses
from keepmind.messages.content import Json, is_text_part, text_of
from keepmind.messages.message import TEXT, Message, Parts, Role, Span, decode, encode_parts
from keepmind.recall.indexing import passages

# Room for the keys around a message whose content is exactly at the limit.
_ENVELOPE_BYTES = 256
# A stored message that comes back as JSON has these keys. Two of them repeat its content, withheld parts and all.
_NOT_COPIED = frozenset(("text", "html", "withheld", "withheld_parts", "preloaded"))


@dataclass(frozen=True)
class Draft:
    """A checked message, encoded and split for recall. That work is done first, to keep the transaction short."""

    role: Role
    body: str
    at: int | None
    passages: list[passages.Passage]
    id: str | None = None
    turn_id: str | None = None
    withheld: bool = False
    fact_ids: Sequence[str] = ()
    """The facts that an export linked it to."""
    withheld_parts: Parts = field(default_factory=dict)
    preloaded: bool = False

    def withholding(self, parts: Parts) -> "Draft":
        """This draft with these parts withheld, or all of it if they are none."""
        recallable = any(not passage.aside for passage in self.passages)
        split = passages_of(json.loads(self.body), recallable=recallable, withheld=parts.get(TEXT, ()))
        return replace(self, withheld=True, withheld_parts=parts, passages=split)

    def as_message(self, id: str, conversation_id: str, position: int, turn_id: str | None = None) -> Message:
        """The message that this would be in that place, without storing it."""
        at = self.at or now_micros()
        marks = self.withheld, encode_parts(self.withheld_parts), self.preloaded
        return decode((id, self.role, at, conversation_id, position, turn_id, "", *marks, self.body))


def read_messages(messages: object) -> list[Draft]:
    """Check one message or a list of them, as `append` takes them."""
    if formats.is_one(messages):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Iterable):
        raise InvalidInput("messages must be a list of messages, each with a role and content.", param="messages")
    plain = formats.without_frameworks(messages, "messages")
    return [read_message(item, f"messages[{index}]") for index, item in enumerate(plain)]


def read_items(items: Sequence[Json], param: str) -> list[Draft]:
    """Check the Responses items of one HTTP request. `param` names their list in errors."""
    if len(items) > limits.REQUEST_MESSAGES:
        raise LimitExceeded(f"{param} has {len(items):,} items; the limit is {limits.REQUEST_MESSAGES:,}.", param=param)
    responses.refuse_references(items, param)
    return [read_message(item, f"{param}[{index}]") for index, item in enumerate(items)]


def read_message(
    item: object, where: str = "message", *, notes: Mapping[str, Any] | None = None, recallable: bool = True
) -> Draft:
    """Check one message.

    Args:
        item: A dict in any wire format, an SDK's object or a stored `Message`. A copy keeps what is withheld.
        where: What errors call the message.
        notes: The value for `Message.notes`.
        recallable: If false, recall does not return the message. Forgetting still finds its words.

    Raises:
        InvalidInput: It is not a valid message.
        LimitExceeded: It is too large.
    """
    given = formats.as_chat_message(item, where)
    marks = given if "withheld_parts" in given else {}
    if marks:
        given = {key: value for key, value in given.items() if key not in _NOT_COPIED}
    role, fields = chat_completions.read_message(given, where)
    if notes:
        fields["notes"] = notes
    body = check_json(fields, where, limits.MESSAGE_BYTES + _ENVELOPE_BYTES * (9 if notes else 1))
    at = given.get("timestamp")
    draft = Draft(
        role=role,
        body=body,
        at=None if at is None else to_micros(parse_time(at, f"{where}.timestamp")),
        passages=passages_of(fields, recallable=recallable),
        preloaded=item.preloaded if isinstance(item, Message) else marks.get("preloaded") is True,
    )
    if isinstance(item, Message):
        return draft.withholding(item.withheld_parts) if item.withheld else draft
    if marks.get("withheld") is True:
        return draft.withholding(_copied_parts(marks["withheld_parts"], text_of(fields["content"])))
    return draft


def _copied_parts(given: object, text: str) -> Parts:
    """Parts that came as JSON. Unless they are spans of the text, all of the message is withheld."""
    spans = given.get(TEXT) if isinstance(given, Mapping) and len(given) == 1 else None
    if not isinstance(spans, list | tuple) or not all(isinstance(s, list | tuple) and len(s) == 2 for s in spans):
        return {}
    edges = [0, *(edge for span in spans for edge in span), len(text)]
    fit = spans and all(type(edge) is int for edge in edges) and edges == sorted(edges)
    return {TEXT: tuple((start, end) for start, end in spans)} if fit else {}


def passages_of(fields: Json, *, recallable: bool, withheld: Sequence[Span] = ()) -> list[passages.Passage]:
    """Cut a message's stored fields into passages. `withheld` are spans of its text."""
    text, aside = text_of(fields["content"]), " ".join(_other_text(fields))
    if not recallable:
        text, aside, withheld = "", f"{text} {aside}", ()
    return passages.split(text, fields.get("name"), aside, withheld)


def _other_text(fields: Mapping[str, Any]) -> Iterator[str]:
    """Every string of a message apart from its text. Forgetting must find a fact there too."""
    for key in ("metadata", "extra"):
        if key in fields:
            yield from _strings(fields[key])
    for call in fields.get("tool_calls", ()):
        arguments = call["arguments"]
        with contextlib.suppress(ValueError, RecursionError):
            arguments = load_json(arguments)
        yield from _strings(arguments)
    if isinstance(fields["content"], list):
        yield from _strings([part for part in fields["content"] if not is_text_part(part)])


def _strings(value: object) -> Iterator[str]:
    waiting = [value]
    while waiting:
        item = waiting.pop()
        if isinstance(item, Mapping):
            waiting += item.values()
        elif isinstance(item, list | tuple):
            waiting += item
        elif isinstance(item, str | int) and not isinstance(item, bool) and not str(item).startswith("data:"):
            yield str(item)
