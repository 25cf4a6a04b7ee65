"""A transcript as the Responses items that a session of openai-agents holds."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from keepmind._util.checks import dump_json
from keepmind.messages import anthropic, references, responses
from keepmind.messages.content import Json, has_type, text_for_model
from keepmind.messages.message import Message

# A transcript has no field for these keys of a call, and a provider may want them back.
_KEPT = "responses_item"
_KEPT_KEYS = ("id", "status", "namespace", "provider_data")
_MESSAGE_KEYS = ("id", "status", "phase", "provider_data")


def to_store(item: Mapping[str, Any]) -> Mapping[str, Any]:
    kept = {key: item[key] for key in _KEPT_KEYS if item.get(key) is not None}
    is_call_or_output = item.get("type") in ("function_call", "function_call_output")
    return {**item, "metadata": {_KEPT: kept}} if kept and is_call_or_output else item


def items_of(message: Message) -> Iterator[Json]:
    """The message's items, whichever format it came in. Nothing is masked yet."""
    if item := responses.whole_item(message):
        yield item
        return
    kept = message.metadata.get(_KEPT)
    kept = kept if isinstance(kept, dict) else {}
    for result in references.results_of(message):
        output = (
            result.content if message.role == "tool" and _is_ours(result.content) else text_for_model(result.content)
        )
        yield {**kept, "type": "function_call_output", "call_id": result.call_id, "output": output}
    if message.role != "tool" and (content := _content_of(message)):
        own = {key: message.extra[key] for key in _MESSAGE_KEYS if key in message.extra and "status" in message.extra}
        is_output = message.role == "assistant" and isinstance(content, list)
        yield {**own, **({"type": "message"} if is_output or own else {}), "role": message.role, "content": content}
    for call in references.calls_of(message):
        arguments = call.arguments if isinstance(call.arguments, str) else dump_json(call.arguments)
        yield {**kept, "type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}


def without_strays(items: Sequence[Json]) -> list[Json]:
    """A provider refuses a result whose call is missing, as it is once that is erased. The runner drops lone calls."""
    called, kept = set(), []
    for item in items:
        if has_type(item, "function_call"):
            called.add(item["call_id"])
        if not has_type(item, "function_call_output") or item["call_id"] in called:
            kept.append(item)
    return kept


def _is_ours(output: object) -> bool:
    """Whether a tool's output is in this format already."""
    if isinstance(output, list):
        return all(isinstance(part, dict) and str(part.get("type")).startswith("input_") for part in output)
    return isinstance(output, str)


def _content_of(message: Message) -> str | list[Json]:
    if isinstance(message.content, str):
        return message.content
    parts = responses.write_content(message)
    known = [part for part in parts if str(part.get("type")).startswith(("input_", "output_", "refusal"))]
    return known if len(known) == len(parts) and not anthropic.has_tool_parts(parts) else message.text
