"""Reading Chat Completions messages and Responses items into messages that are ready to store."""

import contextlib
import dataclasses
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, cast

from keepmind import limits
from keepmind._util.checks import check_id, check_json, check_line
from keepmind._util.clock import parse_time, to_micros
from keepmind._util.foreign_json import load_json
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.messages.content import is_text_part, text_of
from keepmind.messages.message import Message, Role
from keepmind.recall.indexing import passages

_ROLES = {"user": "user", "assistant": "assistant", "system": "system", "developer": "system", "tool": "tool"}
_KNOWN_KEYS = {"type", "role", "content", "name", "timestamp", "metadata", "tool_calls", "tool_call_id"}
# Room for the keys around a message whose content is exactly at the limit.
_ENVELOPE_BYTES = 256


@dataclass(frozen=True)
class Draft:
    """A checked message with its terms, made before the transaction so that the transaction is short."""

    role: Role
    body: str
    at: int | None
    passages: list[passages.Passage]
    id: str | None = None
    turn_id: str | None = None
    withheld: bool = False


def read_messages(messages: object) -> list[Draft]:
    if isinstance(messages, Mapping | Message):
        messages = [messages]
    if isinstance(messages, str | bytes) or not isinstance(messages, Iterable):
        raise InvalidInput("messages must be a list of messages, each with a role and content.", param="messages")
    return [read_message(item, f"messages[{index}]") for index, item in enumerate(messages)]


def read_message(
    item: object, where: str = "message", *, notes: Mapping[str, Any] | None = None, recallable: bool = True
) -> Draft:
    """Check one message. `where` names it in errors; without `recallable` it is kept out of recall."""
    given = _as_chat_message(item, where)
    role = _ROLES.get(str(given.get("role")).strip().lower())
    if role is None:
        raise InvalidInput(
            f"{where} has the role {given.get('role')!r:.40}; use user, assistant, system or tool.",
            param=f"{where}.role",
        )
    fields = _read_fields(given, role, where)
    if notes:
        fields["notes"] = notes
    body = check_json(fields, where, limits.MESSAGE_BYTES + _ENVELOPE_BYTES * (9 if notes else 1))
    at = given.get("timestamp")
    text, aside = text_of(fields["content"]), " ".join(_other_text(fields))
    if not recallable:
        text, aside = "", f"{text} {aside}"
    return Draft(
        role=cast(Role, role),
        body=body,
        at=None if at is None else to_micros(parse_time(at, f"{where}.timestamp")),
        passages=passages.split(text, fields.get("name"), aside),
    )


def _as_chat_message(item: object, where: str) -> Mapping[str, Any]:
    if isinstance(item, Message):
        calls = [dataclasses.asdict(call) for call in item.tool_calls]
        return {**item.extra, **{key: getattr(item, key, None) for key in _KNOWN_KEYS}, "tool_calls": calls}
    if hasattr(item, "model_dump"):
        item = item.model_dump(mode="json", exclude_none=True)
    if not isinstance(item, Mapping):
        raise InvalidInput(f"{where} must be an object with a role and content.", param=where)
    kind = item.get("type")
    if kind in (None, "message") or "role" in item:
        return item
    ours = {key: item.get(key) for key in ("timestamp", "metadata")}
    if kind == "function_call":
        call = {"id": item.get("call_id"), "name": item.get("name"), "arguments": item.get("arguments")}
        return {**ours, "role": "assistant", "tool_calls": [call]}
    if kind == "function_call_output":
        return {**ours, "role": "tool", "tool_call_id": item.get("call_id"), "content": item.get("output")}
    # Another Responses item, such as reasoning, is kept whole as a part.
    return {**ours, "role": "assistant", "content": [{key: item[key] for key in item if key not in ours}]}


def _read_fields(given: Mapping[str, Any], role: str, where: str) -> dict[str, Any]:
    content = given.get("content")
    if isinstance(content, str) and len(content) > limits.MESSAGE_BYTES:
        raise LimitExceeded(f"{where} has {len(content):,} characters; the limit is 1 MB.", param=where)
    if not (content is None or isinstance(content, str | list)):
        raise InvalidInput(f"{where}.content must be text or a list of parts.", param=f"{where}.content")
    fields: dict[str, Any] = {"content": content}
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
    if content is None and not (role == "assistant" and (calls or extra.get("refusal") or extra.get("audio"))):
        raise InvalidInput(f"{where} has no content.", param=f"{where}.content")
    return fields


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


def _other_text(fields: Mapping[str, Any]) -> Iterator[str]:
    """Text outside the content's own, where a fact could hide from forgetting."""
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
