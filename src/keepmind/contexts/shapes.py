"""One list of steps as Chat Completions messages, Responses items and Anthropic messages."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence

from keepmind.contexts.entries import PromptMessage
from keepmind.contexts.steps import PromptStep
from keepmind.contexts.values import Json, ReplayedMessage
from keepmind.messages.message import MessageToolCall

OPENER, CLOSER = "(Start.)", "(Continue.)"

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")
_ID_CHARS, _NAME_CHARS = 40, 64


def with_safe_calls(steps: Sequence[PromptStep]) -> list[PromptStep]:
    """Providers want ids and names of a few plain characters, and no id twice."""
    taken: set[str] = set()

    def safe(call: MessageToolCall, position: int) -> MessageToolCall:
        id = call.id
        while id in taken or not 0 < len(id) <= _ID_CHARS or _UNSAFE.search(id):
            id = "call_" + hashlib.sha256(f"{position} {id}".encode()).hexdigest()[:12]
        taken.add(id)
        return MessageToolCall(id, _safe_name(call.name), call.arguments)

    return [
        step._replace(head=step.head._replace(calls=tuple(safe(call, step.position) for call in step.head.calls)))
        if step.results
        else step
        for step in steps
    ]


def chat(system: str, steps: Sequence[PromptStep]) -> list[Json]:
    messages: list[Json] = [ReplayedMessage(role="system", content=system)] if system else []
    for step in steps:
        head = step.head
        message = _kind(head)(role=head.role, content=head.text or None)
        if head.images:
            images = [{"type": "image_url", "image_url": {"url": url}} for url in head.images]
            message["content"] = [*_text_parts("text", head.text), *images]
        if head.source.name:
            message["name"] = _safe_name(head.source.name)
        messages.append(message)
        if head.calls:
            message["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in head.calls
            ]
            messages += (
                ReplayedMessage(role="tool", tool_call_id=call.id, content=result.text) for call, result in _pairs(step)
            )
    return messages


def responses(system: str, steps: Sequence[PromptStep]) -> Json:
    items: list[Json] = []
    for step in steps:
        head = step.head
        if head.reasoning:
            items += (ReplayedMessage(part) for part in head.reasoning if part["type"] == "reasoning")
        if head.images:
            images = [{"type": "input_image", "image_url": url, "detail": "auto"} for url in head.images]
            items.append(ReplayedMessage(role=head.role, content=[*_text_parts("input_text", spoken(head)), *images]))
        elif head.text:
            items.append(_kind(head)(role=head.role, content=spoken(head)))
        if head.calls:
            items += (
                ReplayedMessage(type="function_call", call_id=c.id, name=c.name, arguments=c.arguments)
                for c in head.calls
            )
            items += (
                ReplayedMessage(type="function_call_output", call_id=c.id, output=r.text) for c, r in _pairs(step)
            )
    return {**({"instructions": system} if system else {}), "input": items}


def anthropic(system: str, steps: Sequence[PromptStep]) -> Json:
    """Roles alternate, and the user has the first word and the last."""
    messages: list[Json] = []

    def say(role: str, parts: list[Json], kind: type[Json] = ReplayedMessage) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += parts
        else:
            messages.append(kind(role=role, content=parts))

    if steps and steps[0].head.role != "user":
        say("user", _text_parts("text", OPENER))
    for step in steps:
        head = step.head
        parts = _text_parts("text", spoken(head))
        if head.images or head.calls:
            parts[:0] = [part for part in head.reasoning if part["type"] != "reasoning"]
            parts += map(_anthropic_image, head.images)
            parts += (
                {"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)} for c in head.calls
            )
        say(head.role, parts, _kind(head))
        if head.calls:
            say("user", [_anthropic_result(call, result) for call, result in _pairs(step)])
    if messages and messages[-1]["role"] != "user":
        say("user", _text_parts("text", CLOSER))
    return {**({"system": system} if system else {}), "messages": messages}


def spoken(entry: PromptMessage) -> str:
    """Only Chat Completions has a field for the speaker."""
    return f"{entry.source.name}: {entry.text}" if entry.source.name and entry.text.strip() else entry.text


def _kind(entry: PromptMessage) -> type[Json]:
    return ReplayedMessage if entry.source.id else dict


def _pairs(step: PromptStep) -> Iterator[tuple[MessageToolCall, PromptMessage]]:
    return zip(step.head.calls, step.results, strict=True)


def _safe_name(name: str) -> str:
    return _UNSAFE.sub("_", name)[:_NAME_CHARS] or "_"


def _text_parts(kind: str, text: str) -> list[Json]:
    return [{"type": kind, "text": text}] if text.strip() else []


def _anthropic_image(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _anthropic_result(call: MessageToolCall, result: PromptMessage) -> Json:
    failure = {"is_error": True} if result.failed else {}
    return {"type": "tool_result", "tool_use_id": call.id, "content": result.text, **failure}
