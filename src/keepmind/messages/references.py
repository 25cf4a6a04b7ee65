"""A transcript stores the memory tools' calls and results as references, so that no forgotten text stays in it.

A result is a JSON object whose `memory_tool` key names its tool. Its entries are the facts, messages or
conversations that it lists. `strip` removes their text before a message is stored, and the arguments of the calls that
change facts. `forgetting` fills in the text of what still exists when the message is read.
"""

import dataclasses
import json
import re
from collections.abc import Callable, Iterable, Iterator

from keepmind._util.checks import dump_json
from keepmind._util.foreign_json import load_json
from keepmind.messages import anthropic
from keepmind.messages.content import Json
from keepmind.messages.drafts import Draft, read_message
from keepmind.messages.message import Message, MessageToolCall
from keepmind.messages.parts import CallPart, ResultPart

FORGETTING_TOOL = "forget_fact"
WRITING_TOOLS = frozenset(("remember_fact", "update_fact", FORGETTING_TOOL))
FACT_TOOLS = WRITING_TOOLS | {"search_facts"}
MEMORY_TOOLS = FACT_TOOLS | {"list_conversations", "search_history"}
MARKER = "memory_tool"
ENTRIES_GONE = "entries_gone"
"""The note, made when a message is read, of how many of its result's entries can no longer be shown."""
_FACT_ID = re.compile(r"fact_\w{1,64}", re.ASCII)
# For each key of a result that holds entries, what a reference keeps of an entry.
_KEPT_KEYS = {
    "fact": ("id", "revision"),
    "similar": ("id", "revision"),
    "facts": ("id", "revision"),
    "messages": ("id", "conversation_id", "role", "at", "span", "superseded", "nearby", "cut"),
    "conversations": ("id", "current", "created", "updated"),
}
OnCall = Callable[[str, str, Json], Json | None]
"""Takes a call's id, tool name and arguments. Returns new arguments, or `None` to keep them."""
OnResult = Callable[[Json], Json]


def strip(draft: Draft) -> Draft:
    """The draft with references in place of the text that the memory tools copied into it."""
    if MARKER not in draft.body and '_fact"' not in draft.body:
        return draft
    given = json.loads(draft.body)
    fields = rewrite(draft.role, given, _strip_call, _strip_result)
    is_result = any(results_in(draft.role, fields["content"]))
    if fields == given and not is_result:
        return draft
    item = {**fields.pop("extra", {}), **fields, "role": draft.role}
    fresh = read_message(item, notes=item.pop("notes", None), recallable=not is_result)
    stripped = dataclasses.replace(draft, body=fresh.body, passages=fresh.passages)
    return stripped.withholding(draft.withheld_parts) if draft.withheld_parts else stripped


def without_arguments(message: Message) -> Message:
    """The message with no more than a fact's id in each call that changes facts."""
    return rewrite_message(message, _strip_call, lambda result: result)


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
    return map_entries(result, lambda key, entry: {name: entry[name] for name in _KEPT_KEYS[key] if name in entry})


def entries_of(result: Json, key: str) -> list[Json]:
    """The entries under a key, without those that have no usable id. Anyone may have written the result."""
    value = result.get(key)
    given = value if isinstance(value, list) else [value]
    return [e for e in given if isinstance(e, dict) and isinstance(e.get("id"), str) and e["id"].isprintable()]


def count_entries(result: Json) -> int:
    return sum(len(entries_of(result, key)) for key in _KEPT_KEYS)


def map_entries(result: Json, change: Callable[[str, Json], Json | None]) -> Json:
    """The result with `change(key, entry)` in place of each entry. `change` returns `None` to drop one."""
    changed = dict(result)
    for key in _KEPT_KEYS.keys() & result.keys():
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
    """A tool's output as JSON, or `None` if it is not a memory tool's."""
    if isinstance(content, list) and len(content) == 1 and isinstance(content[0], dict):
        content = content[0].get("text")
    if not isinstance(content, str) or MARKER not in content:
        return None
    result = _parse(content)
    return result if isinstance(result.get(MARKER), str) and result[MARKER] in MEMORY_TOOLS else None


def calls_of(message: Message) -> list[MessageToolCall | CallPart]:
    return [*message.tool_calls, *anthropic.calls_in(message.content)]


def call_names(message: Message) -> dict[str, str]:
    """The tool's name for the id of each of the message's calls."""
    return {call.id: call.name for call in calls_of(message)}


def fact_call_ids(message: Message) -> set[str]:
    """The ids of the message's calls to the tools that read or change facts."""
    return {id for id, name in call_names(message).items() if name in FACT_TOOLS}


def results_in(role: str, content: object) -> Iterator[Json]:
    """The memory tools' results in a message's content."""
    outputs = [content] if role == "tool" else [result.content for result in anthropic.results_in(content)]
    return filter(None, map(parse_result, outputs))


def nearest_results(messages: list[Message], wanted: set[str]) -> dict[str, Json]:
    """The first result for each wanted call id. One that is not a memory tool's is given as `{}`."""
    found: dict[str, Json] = {}
    for message in messages if wanted else ():
        for result in results_of(message):
            if result.call_id in wanted and result.call_id not in found:
                found[result.call_id] = parse_result(result.content) or {}
    return found


def results_of(message: Message) -> Iterable[ResultPart]:
    """The results of any tools that the message holds."""
    if message.role == "tool":
        return [ResultPart(str(message.tool_call_id), message.content)]
    return anthropic.results_in(message.content)


def has_references(message: Message) -> bool:
    """A quick test that rules out most messages. It can be true of one that has no reference."""
    if message.role == "tool":
        return MARKER in message.text
    return any(call.name in FACT_TOOLS for call in message.tool_calls) or anthropic.has_tool_parts(message.content)


def rewrite_message(message: Message, on_call: OnCall, on_result: OnResult) -> Message:
    """Like `rewrite`, for a `Message`."""
    given = {"content": message.content, "tool_calls": list(map(vars, message.tool_calls))}
    fields = rewrite(message.role, given, on_call, on_result)
    calls = tuple(MessageToolCall(**call) for call in fields["tool_calls"])
    return dataclasses.replace(message, content=fields["content"], tool_calls=calls)


def rewrite(role: str, fields: Json, on_call: OnCall, on_result: OnResult) -> Json:
    """A message's stored fields, with each call's arguments and each memory tool's result replaced."""

    def arguments_of(call: CallPart) -> Json | None:
        return on_call(call.id, call.name, _parse(call.arguments))

    def rewritten_call(stored: Json) -> Json:
        arguments = arguments_of(CallPart(**stored))
        return stored if arguments is None else {**stored, "arguments": dump_json(arguments)}

    def rewritten_result(content: object) -> object:
        parsed = parse_result(content)
        return content if parsed is None else dump_json(on_result(parsed))

    changed, content = dict(fields), fields["content"]
    if role == "tool":
        changed["content"] = rewritten_result(content)
    elif isinstance(content, list):
        changed["content"] = [anthropic.rewrite_part(part, arguments_of, rewritten_result) for part in content]
    if "tool_calls" in fields:
        changed["tool_calls"] = list(map(rewritten_call, fields["tool_calls"]))
    return changed
