"""Calls and results of the memory tools sit in transcripts as references, so they vanish with what they name.

A result is JSON whose `memory_tool` key names its tool. Storing strips the text of facts, messages and names
from it, and from the calls that change facts. Reading fills in what still exists.
"""

import dataclasses
import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from keepmind._util.checks import dump_json
from keepmind._util.foreign_json import load_json
from keepmind.messages.drafts import Draft, read_message
from keepmind.messages.message import Message

WRITING_TOOLS = frozenset(("remember_fact", "update_fact", "forget_fact"))
FACT_TOOLS = WRITING_TOOLS | {"search_facts"}
MEMORY_TOOLS = FACT_TOOLS | {"list_conversations", "search_history"}
MARKER = "memory_tool"
_FACT_ID = re.compile(r"fact_\w{1,64}", re.ASCII)
# What a reference keeps of each kind of entry.
_KEPT = {
    "fact": ("id", "revision"),
    "similar": ("id", "revision"),
    "facts": ("id", "revision"),
    "messages": ("id", "conversation_id", "role", "at", "span", "superseded"),
    "conversations": ("id", "current", "created", "updated"),
}
Json = dict[str, Any]


def strip(draft: Draft) -> Draft:
    """The draft with references in place of copies."""
    if MARKER not in draft.body and '_fact"' not in draft.body:
        return draft
    given = json.loads(draft.body)
    fields = rewrite(draft.role, given, _strip_call, _strip_result)
    is_result = any(results_in(draft.role, fields["content"]))
    if fields == given and not is_result:
        return draft
    item = {**fields.pop("extra", {}), **fields, "role": draft.role}
    fresh = read_message(item, notes=item.pop("notes", None), recallable=not is_result)
    return dataclasses.replace(draft, body=fresh.body, passages=fresh.passages)


def facts_named(content: str) -> list[str]:
    """The ids of the facts whose text a tool's result shows."""
    result = parse_result(content) or {}
    return [entry["id"] for key in ("fact", "similar", "facts") for entry in entries_of(result, key) if "text" in entry]


def _strip_call(_: str, name: str, arguments: Json) -> Json | None:
    if name not in WRITING_TOOLS:
        return None
    id = arguments.get("id")
    return {"id": id} if isinstance(id, str) and _FACT_ID.fullmatch(id) else {}


def _strip_result(result: Json) -> Json:
    return map_entries(result, lambda key, entry: {name: entry[name] for name in _KEPT[key] if name in entry})


def entries_of(result: Json, key: str) -> list[Json]:
    value = result.get(key)
    given = value if isinstance(value, list) else [value]
    return [e for e in given if isinstance(e, dict) and isinstance(e.get("id"), str) and e["id"].isprintable()]


def map_entries(result: Json, change: Callable[[str, Json], Json | None]) -> Json:
    changed = dict(result)
    for key in _KEPT.keys() & result.keys():
        entries = [new for entry in entries_of(result, key) if (new := change(key, entry))]
        changed[key] = next(iter(entries), None) if key == "fact" else entries
    return changed


def _parse(text: object) -> Json:
    try:
        value = load_json(text) if isinstance(text, str) else text
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def parse_result(content: object) -> Json | None:
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        content = content[0].get("text")
    if not isinstance(content, str) or MARKER not in content:
        return None
    result = _parse(content)
    return result if isinstance(result.get(MARKER), str) and result[MARKER] in MEMORY_TOOLS else None


def blocks_of(content: object, kind: str) -> list[Json]:
    """Anthropic's calls and results are parts of a message's content."""
    return [p for p in content if isinstance(p, dict) and p.get("type") == kind] if isinstance(content, list) else []


def results_in(role: str, content: object) -> Iterator[Json]:
    places = [content] if role == "tool" else [block.get("content") for block in blocks_of(content, "tool_result")]
    return filter(None, map(parse_result, places))


def nearest_results(messages: list[Message], wanted: set[str]) -> dict[str, Json]:
    found: dict[str, Json] = {}
    for message in messages if wanted else ():
        places = [
            (block.get("tool_use_id"), block.get("content")) for block in blocks_of(message.content, "tool_result")
        ]
        for id, content in [(message.tool_call_id, message.content)] if message.role == "tool" else places:
            if str(id) in wanted and str(id) not in found:
                found[str(id)] = parse_result(content) or {}
    return found


def has_references(message: Message) -> bool:
    if message.role == "tool":
        return MARKER in message.text
    if any(call.name in FACT_TOOLS for call in message.tool_calls):
        return True
    return bool(blocks_of(message.content, "tool_use") or blocks_of(message.content, "tool_result"))


def rewrite(
    role: str, fields: Json, on_call: Callable[[str, str, Json], Json | None], on_result: Callable[[Json], Json]
) -> Json:
    """A message's fields with each call's arguments and each result changed. `on_call` gives None to keep them."""

    def call(stored: Json) -> Json:
        arguments = on_call(stored["id"], stored["name"], _parse(stored["arguments"]))
        return stored if arguments is None else {**stored, "arguments": dump_json(arguments)}

    def result(content: object) -> object:
        parsed = parse_result(content)
        return content if parsed is None else dump_json(on_result(parsed))

    def part(block: Any) -> Any:
        if blocks_of([block], "tool_use"):
            arguments = on_call(str(block.get("id")), str(block.get("name")), _parse(block.get("input")))
            return block if arguments is None else {**block, "input": arguments}
        is_result = blocks_of([block], "tool_result") and "content" in block
        return {**block, "content": result(block["content"])} if is_result else block

    changed = dict(fields)
    if role == "tool":
        changed["content"] = result(fields["content"])
    elif isinstance(fields["content"], list):
        changed["content"] = [part(block) for block in fields["content"]]
    if "tool_calls" in fields:
        changed["tool_calls"] = [call(stored) for stored in fields["tool_calls"]]
    return changed
