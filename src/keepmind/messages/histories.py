"""A history as a client holds it: read into plain messages, and given back with masks, in the client's own types."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from keepmind.errors import InvalidInput
from keepmind.messages import formats, reasoning, withheld
from keepmind.messages.content import Json
from keepmind.messages.masks import REASONING_TYPES, Mask
from keepmind.messages.message import Message

_BARE_KEYS = ("type", "role", "name", "content", "tool_calls", "tool_call_id", "call_id", "arguments", "output")


class History:
    """Read a client's history. `messages` has it as Chat Completions messages, not yet checked.

    Raises:
        InvalidInput: It is not a list, or holds something that is no message.
    """

    def __init__(self, history: object) -> None:
        if isinstance(history, str | bytes | Mapping) or not isinstance(history, Iterable) or formats.is_one(history):
            raise InvalidInput("history must be a list of messages.", param="history")
        self._items = list(history)
        self._read = [formats.as_chat_messages(item, f"history[{at}]") for at, item in enumerate(self._items)]
        self.messages = [message for messages in self._read for message in messages]

    def masked(self, masks: Sequence[Mask | None]) -> list[Any]:
        """The history with a mask, or `None`, for each of `messages`. The client's objects are not changed."""
        if not any(masks):
            return list(self._items)
        result, start, reasoning_went = [], 0, False
        for item, messages in zip(self._items, self._read, strict=True):
            own = masks[start : (start := start + len(messages))]
            if any(own):
                is_reasoning = _kind(item) in REASONING_TYPES
                item = None if is_reasoning else _masked(item, own)
                reasoning_went |= is_reasoning
            elif reasoning_went and messages and messages[0].get("role") == "assistant":
                # The Responses API takes an item's id only together with the reasoning that led to it.
                item = {key: value for key, value in formats.as_json(item).items() if key != "id"}
            reasoning_went &= all(message.get("role") == "assistant" for message in messages)
            if item is not None:
                result.append(item)
        return result


def _kind(item: object) -> object:
    return item.get("type") if isinstance(item, Mapping) else getattr(item, "type", None)


def _masked(item: Any, masks: Sequence[Mask | None]) -> Any:
    """The masked item, or `None` if nothing is left of it."""
    if isinstance(item, Message):
        return withheld.masked(item) if item.withheld else _masked(formats.as_chat_message(item, "message"), masks)
    framework = formats.framework_of(item)
    changed = framework.masked(item, masks) if framework else _masked_json(formats.as_json(item), masks[0] or Mask())
    return changed if any(map(_says_something, formats.as_chat_messages(changed, "message"))) else None


def _says_something(message: Mapping[str, Any]) -> bool:
    return bool(message.get("content") or message.get("tool_calls") or message.get("role") == "tool")


def _masked_json(item: Mapping[str, Any], mask: Mask) -> Json:
    """A Chat Completions message, a Responses item or an Anthropic message."""
    if mask.item is not None:
        return mask.item
    # By its id, a provider could use its own copy of the item.
    changed = {key: value for key, value in item.items() if (key in _BARE_KEYS if mask.bare else key != "id")}
    if mask.bare:
        # Some servers refuse a call that comes back without the field for its reasoning.
        changed |= reasoning.least_of(item)
    if item.get("type") == "function_call":
        return {**changed, "arguments": mask.arguments_of(item.get("call_id"), item.get("arguments"))}
    key = "output" if item.get("type") == "function_call_output" else "content"
    changed[key] = mask.content(item.get(key))
    if calls := item.get("tool_calls"):
        changed["tool_calls"] = [_masked_call(call, mask) for call in calls]
        changed |= reasoning.least_of(item) if mask.bare else {}
    return changed


def _masked_call(call: Json, mask: Mask) -> Json:
    holder = next((key for key in ("function", "custom") if call.get(key)), None)
    inner = call[holder] if holder else call
    key = "arguments" if "arguments" in inner or "input" not in inner else "input"
    inner = {**inner, key: mask.arguments_of(call.get("id"), inner.get(key))}
    return {**call, holder: inner} if holder else inner
