"""The reasoning that servers add to a Chat Completions tool call, and want back until the turn has ended.

Gemini signs a call, DeepSeek and Kimi write `reasoning_content`, and OpenRouter writes `reasoning_details`. A stored
message has them all in `Message.extra`.
"""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from keepmind.messages.content import Json, has_type

TEXT_FIELDS = ("reasoning_content", "reasoning")
DETAILS = "reasoning_details"
FIELDS = (*TEXT_FIELDS, DETAILS)
SIGNATURES = "thought_signatures"
"""The key under which a message keeps Gemini's signatures, by the id of their call."""
PART_TYPE = "chat_reasoning"
"""The type of the part in `PromptMessage.reasoning` that holds the fields whole."""

_LEFT_OUT = "(Left out.)"


class Receipt(NamedTuple):
    """The least that a server must get back with its tool calls. It holds no text, so it can always be sent."""

    fields: Json
    calls: tuple[Json, ...]
    """For each call, the `id` that the server gave it, and its `extra_content` if it was signed."""


def signature_of(call: Mapping[str, Any]) -> str | None:
    match call:
        case {"extra_content": {"google": {"thought_signature": str(signature)}}}:
            return signature
    return None


def fields_of(message: Mapping[str, Any]) -> Json:
    """The reasoning among a message's keys. An empty text counts: some servers want that back too."""
    found: Json = {key: message[key] for key in TEXT_FIELDS if isinstance(message.get(key), str)}
    return found | ({DETAILS: message[DETAILS]} if isinstance(message.get(DETAILS), list) and message[DETAILS] else {})


def without_text(message: Mapping[str, Any]) -> Json:
    """The message's keys, with nothing left of the reasoning that can be read."""
    bare = {key: value for key, value in message.items() if key not in FIELDS}
    for key, value in fields_of(message).items():
        if key != DETAILS:
            bare[key] = value and _LEFT_OUT
        elif sealed := [each for each in value if has_type(each, "reasoning.encrypted")]:
            bare[key] = sealed
    return bare


def least_of(extra: Mapping[str, Any]) -> Json:
    """Only the reasoning of a stored message, without its text."""
    return without_text({key: extra[key] for key in (*FIELDS, SIGNATURES) if key in extra})


def receipt_for(extra: Mapping[str, Any], call_ids: Sequence[str]) -> Receipt | None:
    """The receipt for those of a stored message's calls that are shown, or `None` if it has no reasoning."""
    if not (least := least_of(extra)):
        return None
    given = least.pop(SIGNATURES, None)
    signatures = {id: each for id, each in given.items() if isinstance(each, str)} if isinstance(given, dict) else {}
    # Gemini signs the first of several calls, which may be one that is not shown.
    signatures.setdefault(call_ids[0], next(iter(signatures.values()), ""))
    return Receipt(least, tuple({"id": id, **_extra_content(signatures.get(id))} for id in call_ids))


def _extra_content(signature: str | None) -> Json:
    return {"extra_content": {"google": {"thought_signature": signature}}} if signature else {}
