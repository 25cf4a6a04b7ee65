"""The list of wire formats, for code that does not know which one it has.

To add a format, write its module and name its functions in the tables here.
"""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, Protocol

from keepmind.errors import InvalidInput
from keepmind.messages import anthropic, chat_completions, langchain, pydantic_ai, responses
from keepmind.messages.content import Json
from keepmind.messages.masks import Mask
from keepmind.messages.message import Message
from keepmind.messages.parts import Part
from keepmind.messages.tool_values import ToolSpec

FormatName = Literal["chat", "responses", "anthropic"]

# Each turns an item of its format into a Chat Completions message, and returns `None` for any other item.
_ITEM_READERS = (responses.read_item,)
_PART_READERS = {**chat_completions.PART_READERS, **responses.PART_READERS, **anthropic.PART_READERS}
_TOOL_WRITERS = {
    "chat": chat_completions.write_tool,
    "responses": responses.write_tool,
    "anthropic": anthropic.write_tool,
}


class Framework(Protocol):
    """The module for a framework's own message types."""

    def claims(self, item: object, /) -> bool: ...
    def read(self, item: Any, where: str, /) -> list[Json]: ...
    def masked(self, item: Any, masks: Sequence[Mask | None], /) -> Any: ...


_FRAMEWORKS: tuple[Framework, ...] = (langchain, pydantic_ai)


def framework_of(item: object) -> Framework | None:
    if isinstance(item, dict) and "role" in item and "type" not in item:
        return None
    return next((framework for framework in _FRAMEWORKS if framework.claims(item)), None)


def is_one(given: object) -> bool:
    """Whether this is one message, and not several. Some frameworks' messages can be iterated."""
    return isinstance(given, Mapping | Message) or hasattr(given, "model_dump") or framework_of(given) is not None


def without_frameworks(items: Iterable[Any], param: str) -> list[Any]:
    """The items, with Chat Completions messages in place of a framework's own."""
    plain: list[Any] = []
    for index, item in enumerate(items):
        framework = framework_of(item)
        plain += framework.read(item, f"{param}[{index}]") if framework else [item]
    return plain


def as_chat_messages(item: object, where: str) -> Sequence[Mapping[str, Any]]:
    """As `as_chat_message`, and for a framework's message too, which may be several."""
    framework = framework_of(item)
    return framework.read(item, where) if framework else [as_chat_message(item, where)]


def as_chat_message(item: object, where: str) -> Mapping[str, Any]:
    """A dict in any format, an SDK's object or a stored `Message` as a Chat Completions message, not yet checked."""
    if isinstance(item, Message):
        return chat_completions.write_message(item)
    if not (isinstance(item, Mapping) or hasattr(item, "model_dump")):
        raise InvalidInput(
            f"{where} must be an object with a role and content, not {type(item).__name__}.", param=where
        )
    given = as_json(item)
    for read in _ITEM_READERS:
        if message := read(given, where):
            return message
    return given


def as_json(item: Any) -> Mapping[str, Any]:
    """An SDK's object as a dict. So too the objects in a dict's content or calls, which SDKs let you put there."""
    if not isinstance(item, Mapping):
        return dict(_dumped(item))
    given: Mapping[str, Any] = item
    for key in ("content", "tool_calls"):
        if isinstance(parts := given.get(key), list) and any(hasattr(part, "model_dump") for part in parts):
            given = {**given, key: list(map(_dumped, parts))}
    return given


def _dumped(value: Any) -> Any:
    return value.model_dump(mode="json", exclude_none=True) if hasattr(value, "model_dump") else value


def read_part(part: Any) -> Part | None:
    """What a part of a stored message is. `None` stands for text, and for a part that no format can use."""
    kind = part.get("type") if isinstance(part, dict) else None
    return _PART_READERS[kind](part) if isinstance(kind, str) and kind in _PART_READERS else None


def schema_of(spec: ToolSpec, shape: FormatName = "chat") -> Json:
    """A tool as an entry of the `tools` parameter of that format's requests."""
    if not (isinstance(shape, str) and shape in _TOOL_WRITERS):
        raise InvalidInput(f"The shape must be chat, responses or anthropic, not {shape!r}.", param="shape")
    return _TOOL_WRITERS[shape](spec.name, spec.description, json.loads(json.dumps(spec.parameters)))
