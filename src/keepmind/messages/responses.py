"""OpenAI's Responses format, in which a message, a tool call, a result and reasoning are each an item."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from keepmind._util.checks import dump_json
from keepmind.errors import InvalidInput
from keepmind.messages.chat_completions import refusal_of
from keepmind.messages.content import Json, has_type, is_text_part, text_parts
from keepmind.messages.message import Message
from keepmind.messages.parts import PartReaders, read_image, read_reasoning
from keepmind.messages.prompt import PromptStep, ReplayedMessage

PART_READERS: PartReaders = {"input_image": read_image, "reasoning": read_reasoning}

_ITEMS_FOR_A_MODEL = (None, "message", "function_call", "function_call_output", "reasoning")
_ITEMS_KEPT_WHOLE = re.compile(
    r"reasoning|compaction\w*|additional_tools|program|item_reference|mcp_\w+|\w+_(call|output)"
)


def read_item(item: Mapping[str, Any], where: str) -> Json | None:
    """The item as a Chat Completions message, or `None` if it is a message already."""
    kind = item.get("type")
    if kind in (None, "message") or "role" in item:
        return None
    ours = {key: item.get(key) for key in ("timestamp", "metadata")}
    if kind == "function_call":
        call = {"id": item.get("call_id"), "name": item.get("name"), "arguments": item.get("arguments")}
        return {**ours, "role": "assistant", "tool_calls": [call]}
    if kind == "function_call_output":
        return {**ours, "role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
    if not (isinstance(kind, str) and _ITEMS_KEPT_WHOLE.fullmatch(kind)):
        raise InvalidInput(f"{where} has no role, and the type {kind!r:.60}, which keepmind cannot read.", param=where)
    # Any other item, such as reasoning, becomes the only part of a message. `whole_item` gets it back.
    return {**ours, "role": "assistant", "content": [{key: item[key] for key in item if key not in ours}]}


def is_from_user_or_tool(item: Mapping[str, Any]) -> bool:
    return item.get("role", item.get("type")) in ("user", "tool", "function_call_output")


def refuse_references(items: Sequence[Json], param: str) -> None:
    """Raise `InvalidInput` for an item that only points at another, which keepmind does not have."""
    for index, item in enumerate(items):
        if has_type(item, "item_reference") or item.keys() <= {"id", "type"}:
            where = f"{param}[{index}]"
            raise InvalidInput(f"{where} is empty or refers to another item. Send the item itself.", param=where)


def refuse_unreadable(items: Sequence[Json], param: str) -> None:
    """Raise `InvalidInput` for an item or a part that could be stored, but would not be shown to a model."""
    for index, item in enumerate(items):
        where, kind = f"{param}[{index}]", item.get("type")
        if kind not in _ITEMS_FOR_A_MODEL:
            raise InvalidInput(f"{where} has the type {kind!r:.60}, which is not supported.", param=where)
        key = "output" if kind == "function_call_output" else "content"
        for number, part in enumerate(item[key] if kind != "reasoning" and isinstance(item.get(key), list) else ()):
            is_image = has_type(part, "input_image") and isinstance(part.get("image_url"), str)
            if not (is_text_part(part) or has_type(part, "refusal") or (is_image and item.get("role") == "user")):
                place = f"{where}.{key}[{number}]"
                raise InvalidInput(f"{place} is not supported. Send text, or a user's image by image_url.", param=place)


def write_prompt(system: str, steps: Sequence[PromptStep]) -> Json:
    """The `instructions` and `input` of a request."""
    items: list[Json] = []
    for step in steps:
        head = step.head
        if head.reasoning:
            items += (ReplayedMessage(part) for part in head.reasoning if part["type"] in PART_READERS)
        if head.images:
            parts = [*text_parts(head.text_with_speaker, "input_text"), *map(_write_image, head.images)]
            items.append(ReplayedMessage(role=head.role, content=parts))
        elif head.text:
            items.append(head.wire_type(role=head.role, content=head.text_with_speaker))
        if head.calls:
            for c in head.calls:
                items.append(ReplayedMessage(type="function_call", call_id=c.id, name=c.name, arguments=c.arguments))
            for call, result in step.calls_with_results():
                items.append(ReplayedMessage(type="function_call_output", call_id=call.id, output=result.text))
    return {**({"instructions": system} if system else {}), "input": items}


def whole_item(message: Message) -> Json | None:
    """The item that `read_item` kept whole in this message, if it did."""
    match message.content:
        case [{"type": str(kind)} as part] if message.role == "assistant" and _ITEMS_KEPT_WHOLE.fullmatch(kind):
            return dict(part)
    return None


def write_content(message: Message) -> list[Json]:
    """A stored message's content as parts. Those that have no counterpart in this format stay as they are."""
    if message.content is None:
        refusal = refusal_of(message)
        return [{"type": "refusal", "refusal": refusal}] if isinstance(refusal, str) else []
    parts = message.content if isinstance(message.content, list) else [message.content]
    return [_write_part(part, message.role) for part in parts]


def output_text(text: str) -> Json:
    return {"type": "output_text", "text": text, "annotations": [], "logprobs": []}


def write_tool(name: str, description: str, parameters: Json) -> Json:
    return {"type": "function", "name": name, "description": description, "parameters": parameters, "strict": False}


def _write_part(part: object, role: str) -> Json:
    if not isinstance(part, dict):
        part = {"type": "text", "text": part if isinstance(part, str) else dump_json(part)}
    if is_text_part(part):
        if role != "assistant":
            return {"type": "input_text", "text": part["text"]}
        return {**output_text(part["text"]), "annotations": part.get("annotations") or []}
    if has_type(part, "image_url") and isinstance(image := part.get("image_url"), dict):
        return _write_image(image.get("url"), image.get("detail"))
    return {"image_url": None, "detail": "auto", **part} if has_type(part, "input_image") else part


def _write_image(url: object, detail: object = None) -> Json:
    return {"type": "input_image", "image_url": url, "detail": detail or "auto"}
