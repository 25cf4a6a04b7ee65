"""OpenAI's Chat Completions format. Every other format's messages are turned into it before they are checked."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from keepmind import limits
from keepmind._util.checks import check_id, check_json, check_line, dump_json
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages import reasoning
from keepmind.messages.content import Json, json_object, text_parts
from keepmind.messages.message import Message, MessageToolCall, Role
from keepmind.messages.parts import PartReaders, read_image
from keepmind.messages.prompt import PromptStep, ReplayedMessage, safe_name

PART_READERS: PartReaders = {"image_url": read_image}
SYSTEM_ROLES = ("system", "developer")

_ROLES: dict[str, Role] = {"user": "user", "assistant": "assistant", "tool": "tool"}
_ROLES |= dict.fromkeys(SYSTEM_ROLES, "system")
_KNOWN_KEYS = {"type", "role", "content", "name", "timestamp", "metadata", "tool_calls", "tool_call_id"}
_KEYS_WITHOUT_TEXT = ("id", "type", "image_url")


def read_message(given: Mapping[str, Any], where: str) -> tuple[Role, Json]:
    """Check a message, and return its role and the fields to store. `where` names it in errors."""
    role = _ROLES.get(str(given.get("role")).strip().lower())
    if role is None:
        raise InvalidInput(
            f"{where} has the role {given.get('role')!r:.40}; use user, assistant, system or tool.",
            param=f"{where}.role",
        )
    content = given.get("content")
    if isinstance(content, str) and len(content) > limits.MESSAGE_BYTES:
        raise LimitExceeded(f"{where} has {len(content):,} characters; the limit is 1 MB.", param=where)
    if not (content is None or isinstance(content, str | list)):
        raise InvalidInput(f"{where}.content must be text or a list of parts.", param=f"{where}.content")
    fields: Json = {"content": content}
    if given.get("name") not in (None, ""):
        fields["name"] = check_line(given["name"], f"{where}.name")
    if (metadata := given.get("metadata")) is not None and not isinstance(metadata, Mapping):
        raise InvalidInput(f"{where}.metadata must be an object.", param=f"{where}.metadata")
    if metadata:
        fields["metadata"] = metadata
    if calls := given.get("tool_calls"):
        if role != "assistant" or not isinstance(calls, list | tuple):
            raise InvalidInput(f"{where}.tool_calls must be a list, on an assistant's message.", param=where)
        fields["tool_calls"] = [_read_call(call, f"{where}.tool_calls[{index}]") for index, call in enumerate(calls)]
    if role == "tool":
        if given.get("tool_call_id") is None:
            raise InvalidInput(f"{where} is a tool's result, so it needs a tool_call_id.", param=where)
        fields["tool_call_id"] = check_id(given["tool_call_id"], f"{where}.tool_call_id")
    if extra := {key: value for key, value in given.items() if key not in _KNOWN_KEYS and value is not None}:
        fields["extra"] = extra
    for call, read in zip(calls or (), fields.get("tool_calls", ()), strict=True):
        if signature := reasoning.signature_of(call):
            signed = extra.get(reasoning.SIGNATURES)
            extra[reasoning.SIGNATURES] = {**(signed if isinstance(signed, dict) else {}), read["id"]: signature}
            fields["extra"] = extra
    if content is None and not (role == "assistant" and (calls or extra.get("refusal") or extra.get("audio"))):
        raise InvalidInput(f"{where} has no content.", param=f"{where}.content")
    return role, fields


def refusal_of(message: Message) -> object:
    """What a model said instead of answering. This format has it beside the content, not in it."""
    return message.extra.get("refusal")


def is_call_or_result(message: Mapping[str, Any]) -> bool:
    """Whether the message makes a tool call or answers one."""
    return bool(message.get("tool_calls")) or message.get("role") == "tool"


def rewrite_arguments(message: Mapping[str, Any], change: Callable[[str, str], str]) -> Mapping[str, Any]:
    """A message from `write_prompt`, with `change(call_id, arguments)` in place of each call's arguments."""
    calls = [
        {**call, "function": {**call["function"], "arguments": change(call["id"], call["function"]["arguments"])}}
        for call in message.get("tool_calls", ())
    ]
    return {**message, "tool_calls": calls} if calls else message


def rewrite_text(message: Mapping[str, Any], change: Callable[[str], str]) -> Mapping[str, Any]:
    """A message from `write_prompt`, with `change` applied to each text in its content and its calls' arguments."""

    def changed(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: each if key in _KEYS_WITHOUT_TEXT else changed(each) for key, each in value.items()}
        if isinstance(value, list):
            return list(map(changed, value))
        return change(value) if isinstance(value, str) else value

    message = {**message, "content": changed(message["content"])}
    return rewrite_arguments(message, lambda _, arguments: dump_json(changed(json_object(arguments) or {})))


def write_prompt(system: str, steps: Sequence[PromptStep]) -> list[Json]:
    """The `messages` of a request."""
    messages: list[Json] = [ReplayedMessage(role="system", content=system)] if system else []
    taken: set[str] = set()
    for step in steps:
        head = step.head
        message = head.wire_type(role=head.role, content=head.text or None)
        if head.images:
            images = [{"type": "image_url", "image_url": {"url": url}} for url in head.images]
            message["content"] = [*text_parts(head.text), *images]
        if head.source.name:
            message["name"] = safe_name(head.source.name)
        messages.append(message)
        if head.calls:
            message["tool_calls"] = list(map(write_call, head.calls))
            if head.receipt:
                _add_reasoning(message, head.receipt, head.reasoning, taken)
            for call, result in zip(message["tool_calls"], step.results, strict=True):
                messages.append(ReplayedMessage(role="tool", tool_call_id=call["id"], content=result.text))
                taken.add(call["id"])
    return messages


def _add_reasoning(message: Json, receipt: reasoning.Receipt, parts: Sequence[Json], taken: set[str]) -> None:
    """The reasoning may name a call by the id that its server gave it, so that id goes back too, however odd."""
    message |= receipt.fields
    for part in parts:
        message |= part["fields"] if part["type"] == reasoning.PART_TYPE else {}
    for call, own in zip(message["tool_calls"], receipt.calls, strict=True):
        call |= {**own, "id": call["id"] if own["id"] in taken else own["id"]}
        taken.add(call["id"])


def write_message(message: Message) -> Json:
    """A stored message, whole, so that it can be read again as a new one."""
    known = {key: getattr(message, key, None) for key in _KNOWN_KEYS}
    return {**message.extra, **known, "tool_calls": list(map(write_call, message.tool_calls))}


def write_call(call: MessageToolCall) -> Json:
    return {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}


def write_tool(name: str, description: str, parameters: Json) -> Json:
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def _read_call(call: object, where: str) -> dict[str, str]:
    function = call.get("function") or call.get("custom") or call if isinstance(call, Mapping) else None
    if not isinstance(call, Mapping) or not isinstance(function, Mapping):
        raise InvalidInput(f"{where} must be an object with an id and a function.", param=where)
    arguments = function.get("arguments", function.get("input"))
    if not isinstance(arguments, str):
        arguments = check_json(arguments or {}, f"{where}.arguments", limits.MESSAGE_BYTES)
    return {
        "id": check_id(call.get("id"), f"{where}.id"),
        "name": check_line(function.get("name"), f"{where}.name"),
        "arguments": arguments,
    }
