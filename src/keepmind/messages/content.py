"""A message's content: text, or a list of parts. Parts are stored as they were given, in any wire format."""

import json
from collections.abc import Iterator
from typing import Any, TypeGuard

from keepmind._util.checks import dump_json
from keepmind._util.foreign_json import load_json

Content = str | list[Any] | None
Json = dict[str, Any]

_TEXT_TYPES = ("text", "input_text", "output_text")


def text_of(content: Content) -> str:
    """The content's text, without images and other parts."""
    if isinstance(content, list):
        return text_for_model([part for part in content if isinstance(part, str) or is_text_part(part)])
    return content or ""


def text_for_model(content: object) -> str:
    """The content's text and refusals, with a note in place of each other part."""
    return "\n".join(_texts_for_model(content if isinstance(content, list) else [content or ""]))


def has_type(part: object, kind: str) -> TypeGuard[Json]:
    return isinstance(part, dict) and part.get("type") == kind


def is_text_part(part: object) -> bool:
    return isinstance(part, dict) and part.get("type") in _TEXT_TYPES and isinstance(part.get("text"), str)


def text_parts(text: str, kind: str = "text") -> list[Json]:
    """The text as a list of one part, or of none if it is blank: providers refuse blank parts."""
    return [{"type": kind, "text": text}] if text.strip() else []


def json_object(text: str) -> Json | None:
    """The JSON object in the text, or `None` if there is none or a provider would refuse it, as it does a NaN."""
    try:
        value = load_json(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _texts_for_model(parts: list[Any]) -> Iterator[str]:
    for part in parts:
        if isinstance(part, str):
            yield part
        elif is_text_part(part):
            yield part["text"]
        elif isinstance(part, dict) and isinstance(part.get("refusal"), str):
            yield part["refusal"]
        elif isinstance(part, dict) and isinstance(part.get("type"), str):
            yield f"[A part of the type {part['type'][:40]!r} is not shown.]"
        else:
            yield dump_json(part)
