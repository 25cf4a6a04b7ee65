"""Lenient access to the fields of a decoded entry."""

import re
from datetime import datetime
from typing import Any

from keepmind import limits
from keepmind.transfer.readers.records import BrokenEntry

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant", "gpt": "assistant"}


def fields_of(value: Any, what: str) -> dict[str, Any]:
    """An object's fields by lower-case name. A missing object has none."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise BrokenEntry(f"{what} is not an object")
    return {key.strip().lower(): item for key, item in value.items()}


def items_of(value: Any, what: str) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise BrokenEntry(f"{what} is not a list")
    return value or []


def first_of(fields: dict[str, Any], *names: str) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def storable(value: Any) -> Any:
    """With U+FFFD for each NUL and half emoji, which no database keeps."""
    if isinstance(value, str):
        return value if value.isascii() and "\0" not in value else _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [storable(item) for item in value]
    if isinstance(value, dict):
        return {storable(key): storable(item) for key, item in value.items()}
    return value


def label_of(value: Any) -> str | None:
    """A title or a name, on one line."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    label = " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f]", " ", str(value)).split())
    return str(storable(label)) or None


def id_of(fields: dict[str, Any], *names: str) -> str | None:
    found = label_of(first_of(fields, *names))
    if found and len(found) > limits.ID_CHARS:
        raise BrokenEntry(f"its id is past the limit of {limits.ID_CHARS} characters")
    return found


def role_of(value: Any) -> str:
    role = str(value or "").strip().lower()
    return _ROLES.get(role, role)


def is_true(value: Any) -> bool:
    return str(value).strip().lower() in ("true", "1", "yes")


def text_message(role: str, text: str, at: datetime | None) -> dict[str, Any]:
    return {"role": role, "content": storable(text)} | ({"timestamp": at} if at else {})
