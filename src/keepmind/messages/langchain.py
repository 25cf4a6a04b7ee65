"""LangChain's messages: as objects, and as `model_dump`, `messages_to_dict` and `dumpd` write them."""

from collections.abc import Mapping, Sequence
from typing import Any

from keepmind.errors import InvalidInput
from keepmind.messages import reasoning
from keepmind.messages.content import Json, has_type
from keepmind.messages.masks import Mask

_ROLES = {"human": "user", "ai": "assistant", "system": "system", "tool": "tool", "chat": None}
_ROLES |= {"HumanMessageChunk": "user", "AIMessageChunk": "assistant", "SystemMessageChunk": "system"}
_ROLES |= {"ToolMessageChunk": "tool", "ChatMessageChunk": None}
# A provider's own form of a call. `tool_calls` has each of them again.
_CALL_BLOCKS = ("tool_use", "tool_call", "function_call", "tool_call_chunk", "invalid_tool_call")
_CALL_KEYS = ("tool_calls", "invalid_tool_calls")


def claims(item: object) -> bool:
    if isinstance(item, Mapping):
        kind = _fields(item).get("type")
        return isinstance(kind, str) and kind in _ROLES and ("role" not in item or _ROLES[kind] is None)
    return hasattr(item, "additional_kwargs") and hasattr(item, "response_metadata")


def read(item: Any, where: str) -> list[Json]:
    """The message as one Chat Completions message."""
    fields = _fields(item)
    if fields.get("type") not in _ROLES:
        raise InvalidInput(f"{where} is LangChain's {type(item).__name__}, which keepmind cannot read.", param=where)
    role, content = _ROLES[fields["type"]] or fields.get("role"), fields.get("content")
    message = {"role": role, "content": content, "id": fields.get("id"), "tool_call_id": fields.get("tool_call_id")}
    if isinstance(content, list):
        message["content"] = [_read_block(block) for block in content if not _is_call(block)]
    if role != "tool":
        message["name"] = fields.get("name")
    if calls := [call for key in _CALL_KEYS for call in _calls(fields, key, where)]:
        message["tool_calls"] = [{"id": c.get("id"), "name": c.get("name"), "arguments": c.get("args")} for c in calls]
    if isinstance(more := fields.get("additional_kwargs"), Mapping) and more.get("refusal"):
        message["refusal"] = more["refusal"]
    return [message]


def masked(item: Any, masks: Sequence[Mask | None]) -> Any:
    """A masked copy of the message, in the form that it came in."""
    fields, mask = _fields(item), masks[0] or Mask()
    content = fields.get("content")
    if isinstance(content, list):
        content = [block for block in content if not _is_call(block)]
    # `additional_kwargs` can repeat the calls, and hold reasoning.
    more = {key: value for key, value in (fields.get("additional_kwargs") or {}).items() if key != "tool_calls"}
    # The reasoning there is not stored, so nothing says whether it told of what is masked.
    more = reasoning.least_of(more) if mask.bare else reasoning.without_text(more)
    changes: Json = {"content": mask.content(content), "additional_kwargs": more}
    for key in _CALL_KEYS:
        if calls := fields.get(key):
            changes[key] = [{**call, "args": mask.arguments_of(call.get("id"), call.get("args"))} for call in calls]
    if not isinstance(item, Mapping):
        return item.model_copy(update=changes)
    wrapper = _wrapper(item)
    return {**item, wrapper: {**fields, **changes}} if wrapper else {**item, **changes}


def _wrapper(item: Mapping[str, Any]) -> str | None:
    key = "kwargs" if "lc" in item else "data"
    return key if "content" not in item and isinstance(item.get(key), Mapping) else None


def _fields(item: Any) -> Mapping[str, Any]:
    if not isinstance(item, Mapping):
        return dict(vars(item))
    key = _wrapper(item)
    return {"type": item.get("type"), **item[key]} if key else item


def _calls(fields: Mapping[str, Any], key: str, where: str) -> list[Json]:
    calls = fields.get(key) or []
    if not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise InvalidInput(f"{where}.{key} must be a list of calls.", param=f"{where}.{key}")
    return calls


def _is_call(block: object) -> bool:
    return isinstance(block, dict) and block.get("type") in _CALL_BLOCKS


def _read_block(block: object) -> object:
    if has_type(block, "image") and ("url" in block or "base64" in block):
        url = block.get("url") or f"data:{block.get('mime_type')};base64,{block.get('base64')}"
        return {"type": "image_url", "image_url": {"url": url}}
    return block
