"""The list of wire formats, for code that does not know which one it has.

To add a format, write its module and name its functions in the tables here.
"""

import json
from collections.abc import Mapping
from typing import Any, Literal

from keepmind.errors import InvalidInput
from keepmind.messages import anthropic, chat_completions, responses
from keepmind.messages.content import Json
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


def as_chat_message(item: object, where: str) -> Mapping[str, Any]:
    """A dict in any format, an SDK's object or a stored `Message` as a Chat Completions message, not yet checked."""
    if isinstance(item, Message):
        return chat_completions.write_message(item)
    if hasattr(item, "model_dump"):
        item = item.model_dump(mode="json", exclude_none=True)
    if not isinstance(item, Mapping):
        raise InvalidInput(f"{where} must be an object with a role and content.", param=where)
    for read in _ITEM_READERS:
        if message := read(item):
            return message
    return item


def read_part(part: Any) -> Part | None:
    """What a part of a stored message is. `None` stands for text, and for a part that no format can use."""
    kind = part.get("type") if isinstance(part, dict) else None
    return _PART_READERS[kind](part) if isinstance(kind, str) and kind in _PART_READERS else None


def schema_of(spec: ToolSpec, shape: FormatName = "chat") -> Json:
    """A tool as an entry of the `tools` parameter of that format's requests."""
    if not (isinstance(shape, str) and shape in _TOOL_WRITERS):
        raise InvalidInput(f"The shape must be chat, responses or anthropic, not {shape!r}.", param="shape")
    return _TOOL_WRITERS[shape](spec.name, spec.description, json.loads(json.dumps(spec.parameters)))
