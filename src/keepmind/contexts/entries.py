"""Stored messages, whatever API they came from, in one plain form that every provider can be given."""

import json
import re
from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, NamedTuple

from keepmind._util.checks import dump_json
from keepmind._util.foreign_json import load_json
from keepmind.contexts.blocks import defuse
from keepmind.contexts.values import Json
from keepmind.messages.content import is_text_part
from keepmind.messages.message import Message, MessageToolCall, Role
from keepmind.messages.tokens import estimate_tokens

# What a chat template puts around a message and around a call with its id; the most that an image usually costs.
MESSAGE_TOKENS, CALL_TOKENS, IMAGE_TOKENS = 5, 20, 1_600
STOPPED = "[This reply was stopped before its end.]"

_REASONING = ("reasoning", "thinking", "redacted_thinking")
_IMAGE = re.compile(r"https?://|data:image/(?:png|jpeg|gif|webp);base64,")


class PromptMessage(NamedTuple):
    """A message, or one of the tool results that an Anthropic message holds."""

    source: Message
    role: Role
    text: str
    tokens: int = 0
    images: tuple[str, ...] = ()
    calls: tuple[MessageToolCall, ...] = ()
    reasoning: tuple[Json, ...] = ()
    """Not counted in `tokens` until `steps` decides that it is replayed."""
    call_id: str | None = None
    failed: bool = False
    shortened: bool = False

    def changed(self, **values: Any) -> "PromptMessage":
        entry = self._replace(**values)
        tokens = MESSAGE_TOKENS + estimate_tokens(entry.text) + IMAGE_TOKENS * len(entry.images)
        tokens += sum(CALL_TOKENS + estimate_tokens(f"{call.name} {call.arguments}") for call in entry.calls)
        tokens += estimate_tokens(f"{entry.source.name}: ") if entry.source.name else 0
        return entry._replace(tokens=tokens + (CALL_TOKENS if entry.role == "tool" else 0))

    @property
    def at(self) -> datetime:
        return self.source.timestamp


def prompt_messages_of(message: Message) -> list[PromptMessage]:
    content = message.content
    if isinstance(content, str) and not (message.tool_calls or message.notes or message.name or message.tool_call_id):
        return [PromptMessage(message, message.role, content, MESSAGE_TOKENS + estimate_tokens(content))]
    parts: list[Any] = content if isinstance(content, list) else [content or message.extra.get("refusal") or ""]
    if message.role == "tool":
        return [_result(message, message.tool_call_id, parts, message.notes.get("error"))]
    results, rest, images, calls, reasoning = [], [], [], list(message.tool_calls), []
    for part in parts:
        kind = part.get("type") if isinstance(part, dict) else None
        if kind == "tool_result":
            results.append(_result(message, str(part.get("tool_use_id")), part.get("content"), part.get("is_error")))
        elif kind == "tool_use" and message.role == "assistant":
            calls.append(
                MessageToolCall(str(part.get("id")), str(part.get("name")), dump_json(part.get("input") or {}))
            )
        elif kind in _REASONING:
            reasoning += [part] if message.role == "assistant" and _is_sealed(part) else []
        elif message.role == "user" and (image := _image_of(part)):
            images.append(image)
        else:
            rest.append(part)
    text = "\n".join(_texts(rest))
    if (message.notes.get("stopped") or message.notes.get("broken_off")) and text.strip():
        text = f"{text}\n{STOPPED}"
    entry = PromptMessage(
        message, message.role, text, 0, tuple(images), tuple(map(_well_formed, calls)), tuple(reasoning)
    )
    return [*results, entry.changed()]


def json_object(text: str) -> Json | None:
    """The object, if the text is one that every provider can be sent."""
    try:
        value = load_json(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _result(message: Message, call_id: str | None, content: object, failed: object) -> PromptMessage:
    text = "\n".join(_texts(content if isinstance(content, list) else [content or ""]))
    shown = defuse(text) if text.strip() else "(no output)"
    return PromptMessage(message, "tool", shown, call_id=call_id, failed=bool(failed)).changed()


def _texts(parts: list[Any]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        elif is_text_part(part):
            yield part["text"]
        elif isinstance(part, dict) and isinstance(part.get("refusal"), str):
            yield part["refusal"]
        elif isinstance(part, dict) and isinstance(part.get("type"), str):
            yield f"[A part of the type {part['type'][:40]!r} is not shown.]"
        else:
            yield dump_json(part)


def _is_sealed(part: Json) -> bool:
    """Only reasoning that its provider signed or encrypted can be sent back."""
    return any(part.get(key) for key in ("encrypted_content", "signature", "data"))


def _image_of(part: object) -> str | None:
    if not isinstance(part, dict) or part.get("type") not in ("image_url", "input_image", "image"):
        return None
    place = part.get("image_url") or part.get("source")
    if isinstance(place, Mapping):
        place = f"data:{place.get('media_type')};base64,{place['data']}" if "data" in place else place.get("url")
    return place if isinstance(place, str) and _IMAGE.match(place) else None


def _well_formed(call: MessageToolCall) -> MessageToolCall:
    if json_object(call.arguments) is not None:
        return call
    return MessageToolCall(
        call.id, call.name, dump_json({"arguments": call.arguments} if call.arguments.strip() else {})
    )
