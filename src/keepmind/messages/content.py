"""A message's content: text, or a list of parts."""

from collections.abc import Iterator
from typing import Any

Content = str | list[Any] | None


def text_of(content: Content) -> str:
    if isinstance(content, list):
        return "\n".join(_text_parts(content))
    return content or ""


def is_text_part(part: object) -> bool:
    kinds = ("text", "input_text", "output_text")
    return isinstance(part, dict) and part.get("type") in kinds and isinstance(part.get("text"), str)


def _text_parts(parts: list[Any]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        elif is_text_part(part):
            yield part["text"]
