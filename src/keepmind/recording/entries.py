"""A client's messages, stored messages and erased places, in the one form in which they are compared."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from keepmind import limits
from keepmind._util.checks import dump_json
from keepmind.contexts import replay
from keepmind.conversations import reading
from keepmind.conversations.erased import ErasedPlace
from keepmind.messages import anthropic, chat_completions
from keepmind.messages.content import Content, is_text_part, text_of
from keepmind.messages.identity import SPEECH, kind_of, source_id
from keepmind.messages.message import Message
from keepmind.messages.parts import read_image
from keepmind.messages.prompt import CLOSER, OPENER
from keepmind.messages.withheld import MARKER

PROMPT_NOTE = "prompt"
"""In `Message.notes`, it marks a system message that opened a recorded history. The next such message replaces it."""
_LARGEST_ATTACHMENT = limits.MESSAGE_BYTES * 3 // 4


@dataclass(eq=False, slots=True)
class Entry:
    """One message, or the place of an erased one.

    Attributes:
        kind: As `kind_of` gives it. For a place it may also be `replaced`, or `unknown`.
        key: The text of speech. For a call or a result, the calls' ids.
        detail: What tells two messages with one text apart, if both still have it: images, or calls.
        source_id: The client's id for it.
        number: The index among the client's messages, or the position in the transcript.
        given: The client's message, without keepmind's blocks.
        message: The stored message.
    """

    kind: str
    key: str
    detail: tuple[str, ...]
    source_id: str | None
    number: int
    given: Mapping[str, Any] | None = None
    message: Message | None = None

    @property
    def is_speech(self) -> bool:
        return self.kind in SPEECH

    @property
    def is_replaced(self) -> bool:
        return self.message is not None and self.message.archive_id == reading.REPLACED

    @property
    def is_live(self) -> bool:
        return self.message is not None and self.message.archive_id is None


def of_history(messages: Sequence[Mapping[str, Any]]) -> list[Entry]:
    """An entry for each message that is the client's own. What a context added to them is left out.

    Raises:
        InvalidInput: A message cannot be read.
    """
    entries = []
    for number, message in enumerate(messages):
        if (own := replay.without_ours(message)) is None:
            continue
        if isinstance(content := own.get("content"), list):
            own = {**own, "content": list(map(_storable, content))}
        role, fields = chat_completions.read_message(own, f"history[{number}]")
        calls = [call["id"] for call in fields.get("tool_calls", ())]
        entry = _entry(role, fields["content"], calls, fields.get("tool_call_id"), fields.get("extra", {}), number)
        entry.given = own
        if entry.key not in (OPENER, CLOSER):
            entries.append(entry)
    return without_shared_ids(entries)


def of_message(message: Message) -> Entry:
    calls = [call.id for call in message.tool_calls]
    entry = _entry(message.role, message.content, calls, message.tool_call_id, message.extra, message.position)
    entry.message = message
    return entry


def of_place(place: ErasedPlace) -> Entry:
    return Entry(place.kind, "", (), place.source_id, place.position)


def without_shared_ids(entries: list[Entry]) -> list[Entry]:
    """Some servers give every reply the same id, which then tells nothing."""
    counts = Counter(entry.source_id for entry in entries if entry.given or entry.is_live)
    for entry in entries:
        if counts[entry.source_id] > 1:
            entry.source_id = None
    return entries


def is_same(given: Entry, stored: Entry) -> bool:
    """Whether a client's message is a copy of a stored one. Either may have markers where the other has text."""
    if given.kind != stored.kind or stored.message is None:
        return False
    if given.detail and stored.detail and given.detail != stored.detail:
        return False
    if given.key == stored.key:
        return True
    if MARKER in given.key or MARKER in stored.key:
        return _is_masked_copy(given.key, stored.key) or _is_masked_copy(stored.key, given.key)
    # Two of a context's formats put the speaker's name before the text.
    return stored.message.name is not None and given.key == f"{stored.message.name}: {stored.key}"


def has_same_id(given: Entry, stored: Entry) -> bool:
    return given.source_id is not None and given.source_id == stored.source_id


def has_other_id(given: Entry, stored: Entry) -> bool:
    return bool(given.source_id and stored.source_id and given.source_id != stored.source_id)


def _entry(
    role: str, content: Content, calls: list[str], answers: str | None, extra: Mapping[str, Any], number: int
) -> Entry:
    kind, key, detail = kind_of(role, content, bool(calls)), text_of(content).strip(), tuple(calls)
    if isinstance(content, list):
        others = [part for part in content if not (isinstance(part, str) or is_text_part(part))]
        results = tuple(result.call_id for result in anthropic.results_in(others))
        detail += tuple(call.id for call in anthropic.calls_in(others)) + results
        if kind == "user" and not results:
            detail = tuple(map(_attachment, others))
        elif kind == "other":
            key = " ".join(map(_name_of_part, others))
    if kind in ("call", "result"):
        key, detail = answers or " ".join(detail), ()
    return Entry(kind, key, detail, source_id(extra), number)


def _attachment(part: Any) -> str:
    image = read_image(part) if isinstance(part, dict) else None
    return image.url if image else _name_of_part(part)


def _name_of_part(part: Any) -> str:
    return f"{part.get('type')}:{part.get('call_id', '')}" if isinstance(part, dict) else ""


def _storable(part: Any) -> Any:
    """A client sends a large picture again with every turn. Refusing it would stop the recording for good."""
    if isinstance(part, dict) and not is_text_part(part) and not anthropic.has_tool_parts([part]):
        try:
            if len(dump_json(part)) > _LARGEST_ATTACHMENT:
                return {"type": "attachment_too_large", "was": str(part.get("type"))[:40]}
        except (TypeError, ValueError, RecursionError):
            return part  # It is refused by name if it is new.
    return part


def _is_masked_copy(masked: str, text: str) -> bool:
    first, *pieces = (piece.strip() for piece in masked.split(MARKER))
    if not pieces or not text.startswith(first):
        return False
    at = len(first)
    for piece in pieces[:-1]:
        if (at := text.find(piece, at)) < 0:
            return False
        at += len(piece)
    return text[at:].endswith(pieces[-1])
