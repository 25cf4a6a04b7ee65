"""Anthropic's Messages format, in which tool calls, results and reasoning are parts of a message's content.

A message has a role and content, as in Chat Completions, and is checked in the same way. Only the parts differ.
"""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from keepmind.messages.content import Json, has_type, text_parts
from keepmind.messages.message import MessageToolCall
from keepmind.messages.parts import CallPart, PartReaders, ResultPart, read_image, read_reasoning
from keepmind.messages.prompt import CLOSER, OPENER, PromptMessage, PromptStep, ReplayedMessage


def _read_call(part: Json) -> CallPart:
    return CallPart(str(part.get("id")), str(part.get("name")), part.get("input"))


def read_result(part: Json) -> ResultPart:
    return ResultPart(str(part.get("tool_use_id")), part.get("content"), bool(part.get("is_error")))


PART_READERS: PartReaders = {
    "image": read_image,
    "thinking": read_reasoning,
    "redacted_thinking": read_reasoning,
    "tool_use": _read_call,
    "tool_result": read_result,
}


def is_image(part: object) -> bool:
    return has_type(part, "image")


def has_tool_parts(content: object) -> bool:
    return bool(_parts_in(content, "tool_use", "tool_result"))


def calls_in(content: object) -> Iterator[CallPart]:
    return map(_read_call, _parts_in(content, "tool_use"))


def results_in(content: object) -> Iterator[ResultPart]:
    return map(read_result, _parts_in(content, "tool_result"))


def rewrite_part(part: Any, on_call: Callable[[CallPart], Json | None], on_result: Callable[[object], object]) -> Any:
    """The part with a call's arguments or a result's content replaced. `on_call` returns `None` to keep them."""
    kind = part.get("type") if isinstance(part, dict) else None
    if kind == "tool_use" and (arguments := on_call(_read_call(part))) is not None:
        return {**part, "input": arguments}
    if kind == "tool_result" and "content" in part:
        return {**part, "content": on_result(part["content"])}
    return part


def write_prompt(system: str, steps: Sequence[PromptStep]) -> Json:
    """The `system` and `messages` of a request. Roles alternate, and the user speaks first and last."""
    messages: list[Json] = []

    def say(role: str, parts: list[Json], wire_type: type[Json] = ReplayedMessage) -> None:
        if messages and messages[-1]["role"] == role:
            messages[-1]["content"] += parts
        else:
            messages.append(wire_type(role=role, content=parts))

    if steps and steps[0].head.role != "user":
        say("user", text_parts(OPENER))
    for step in steps:
        head = step.head
        if head.is_aside and messages:
            # Anthropic writes its cache only at a breakpoint, and one after this step would never be read again.
            messages[-1]["content"][-1] = {**messages[-1]["content"][-1], "cache_control": {"type": "ephemeral"}}
        parts = text_parts(head.text_with_speaker)
        if head.images or head.calls:
            thinking = [part for part in head.reasoning if part["type"] in PART_READERS]
            parts = [*thinking, *parts, *map(_write_image, head.images), *map(_write_call, head.calls)]
        say(head.role, parts, head.wire_type)
        if head.calls:
            say("user", [_write_result(call, result) for call, result in step.calls_with_results()])
    if messages and messages[-1]["role"] != "user":
        say("user", text_parts(CLOSER))
    return {**({"system": system} if system else {}), "messages": messages}


def write_tool(name: str, description: str, parameters: Json) -> Json:
    return {"name": name, "description": description, "input_schema": parameters}


def _parts_in(content: object, *kinds: str) -> list[Json]:
    return [p for p in content if isinstance(p, dict) and p.get("type") in kinds] if isinstance(content, list) else []


def _write_image(url: str) -> Json:
    if not url.startswith("data:"):
        return {"type": "image", "source": {"type": "url", "url": url}}
    media_type, _, data = url.removeprefix("data:").partition(";base64,")
    return {"type": "image", "source": {"type": "base64", "media_type": media_type, "data": data}}


def _write_call(call: MessageToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": json.loads(call.arguments)}


def _write_result(call: MessageToolCall, result: PromptMessage) -> Json:
    failure = {"is_error": True} if result.failed else {}
    return {"type": "tool_result", "tool_use_id": call.id, "content": result.text, **failure}
