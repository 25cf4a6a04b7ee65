"""Lenient access to the fields of a decoded entry. `what` names the value if it is a `BrokenEntry`."""

import re
from datetime import datetime
from typing import Any

from keepmind import limits
from keepmind._util.coding_prompts import title_of
from keepmind.transfer.readers.records import BrokenEntry, ReadMessage

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_ROLES = {"human": "user", "ai": "assistant", "bot": "assistant", "model": "assistant", "gpt": "assistant"}


def fields_of(value: Any, what: str) -> dict[str, Any]:
    """Return an object's fields under lower-case names. `None` has no fields."""
    if value is None:
        return {}
    if not isinstance(value, dict):
        raise BrokenEntry(f"{what} is not an object")
    return {key.strip().lower(): item for key, item in value.items()}


def items_of(value: Any, what: str) -> list[Any]:
    """Return a list's items. `None` has no items."""
    if value is not None and not isinstance(value, list):
        raise BrokenEntry(f"{what} is not a list")
    return value or []


def first_of(fields: dict[str, Any], *names: str) -> Any:
    """Return the value of the first of these fields that is not empty, or `None`."""
    return next((fields[name] for name in names if fields.get(name) not in (None, "")), None)


def storable_json(value: Any) -> Any:
    """Return a JSON value with U+FFFD in place of each NUL and lone surrogate, which a database cannot store."""
    if isinstance(value, str):
        return value if value.isascii() and "\0" not in value else _UNSTORABLE.sub("\ufffd", value)
    if isinstance(value, list):
        return [storable_json(item) for item in value]
    if isinstance(value, dict):
        return {storable_json(key): storable_json(item) for key, item in value.items()}
    return value


def label_of(value: Any) -> str | None:
    """Return a title or a name as one clean line, or `None` if there is none."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    label = " ".join(re.sub(r"\x1b\[[\d;]*m|[\x00-\x1f\x7f-\x9f]", " ", str(value)).split())
    return str(storable_json(label)) or None


def id_of(fields: dict[str, Any], *names: str) -> str | None:
    """Return the id in the first of these fields that has one, or `None`."""
    found = label_of(first_of(fields, *names))
    if found and len(found) > limits.ID_CHARS:
        raise BrokenEntry(f"its id is past the limit of {limits.ID_CHARS} characters")
    return found


def role_of(value: Any) -> str:
    """Return a role or a type in lower case. Other names for "user" and "assistant" become those."""
    role = str(value or "").strip().lower()
    return _ROLES.get(role, role)


def is_true(value: Any) -> bool:
    """Tell whether a flag is set, however it is spelt."""
    return str(value).strip().lower() in ("true", "1", "yes")


def branch_to(leaf: str | None, parents: dict[str, str]) -> list[str]:
    """Return the ids from the root of a tree down to `leaf`."""
    branch: dict[str, None] = {}
    while leaf is not None and leaf in parents:
        if leaf in branch:
            raise BrokenEntry("its messages are their own parents")
        branch[leaf] = None
        leaf = parents[leaf]
    return list(reversed(branch))


def title_from(messages: list[ReadMessage]) -> str | None:
    """Return the beginning of the first prompt."""
    first = next((each.message["content"] for each in messages if each.message["role"] == "user"), "")
    return label_of(title_of(first))


def document(name: Any, text: Any, kind: str = "document") -> str:
    """Return a document as a part of a message, or "" if it has no text."""
    if not isinstance(text, str) or not text.strip():
        return ""
    return f"[{kind}: {label_of(name) or 'untitled'}]\n{text}"


def text_message(role: str, text: str, at: datetime | None) -> dict[str, Any]:
    """Return a Chat Completions message, with a `timestamp` if the time is known."""
    return {"role": role, "content": storable_json(text)} | ({"timestamp": at} if at else {})
