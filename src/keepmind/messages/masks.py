"""What must change in a client's own copy of a message before a model sees it, whichever format the copy is in."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from keepmind.messages.content import Content, Json, has_type, is_text_part, json_object

REASONING_TYPES = ("thinking", "redacted_thinking", "reasoning")


@dataclass(frozen=True)
class Mask:
    """What is left at its default stays as the client has it.

    Attributes:
        text: The message's whole text. For a tool's message, that is its result.
        arguments: JSON for each call that changes, by the call's id.
        results: The text of each result that changes, by its call's id, where results are parts of the content.
        bare: Leave out all but text, calls and results: reasoning, images and the format's further fields.
        item: For a Responses item that is no message, such as a web search, the item to put in its place.
    """

    text: str | None = None
    arguments: Mapping[str, str] = field(default_factory=dict)
    results: Mapping[str, str] = field(default_factory=dict)
    bare: bool = False
    item: Json | None = None

    def content(self, content: Content) -> Content:
        """The masked content. New text takes the place of the first text part, and the other text parts go."""
        if isinstance(content, list):
            return list(self._parts(content))
        return content if self.text is None else self.text

    def arguments_of(self, call_id: object, given: Any) -> Any:
        """A call's masked arguments, as JSON text or as an object, whichever they were."""
        if (arguments := self.arguments.get(str(call_id))) is None:
            return given
        return arguments if isinstance(given, str) else json_object(arguments) or {}

    def _parts(self, parts: list[Any]) -> Iterator[Any]:
        text = self.text
        for part in parts:
            if isinstance(part, str) or is_text_part(part):
                if self.text is None:
                    yield part
                elif text:
                    yield text if isinstance(part, str) else _text_part(part["type"], text)
                    text = None
            elif has_type(part, "tool_use"):
                yield {**part, "input": self.arguments_of(part.get("id"), part.get("input"))}
            elif has_type(part, "tool_result"):
                result = self.results.get(str(part.get("tool_use_id")))
                yield part if result is None else {**part, "content": result}
            elif not self.bare:
                yield part
        if text:
            kinds = {part.get("type") for part in parts if isinstance(part, dict)}
            is_input = kinds & {"input_image", "input_file"}
            yield _text_part("input_text" if is_input else "text", text)


def _text_part(kind: str, text: str) -> Json:
    return {"type": kind, "text": text, **({"annotations": []} if kind == "output_text" else {})}
