"""ChatGPT's export. Each conversation is a tree of messages, and only the branch on the screen is imported."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from keepmind._util.foreign_json import load_json
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import (
    branch_to,
    document,
    fields_of,
    id_of,
    is_true,
    items_of,
    label_of,
    role_of,
    storable_json,
    text_message,
)
from keepmind.transfer.readers.records import (
    BrokenEntry,
    LeftOut,
    Omitted,
    ReadConversation,
    ReadFact,
    ReadMessage,
    Record,
    Skipped,
)

_CITATION = re.compile("【\\d+(?::\\d+)?†[^【】]*】|\ue200[^\ue200\ue201]*\ue201|[\ue200-\ue206]")
# A citation is dropped. An entity holds words of the sentence, which are kept.
_ENTITY = re.compile('\ue200entity\ue202\\["[^"]*",\\s*"([^"]*)"[^\ue200\ue201]*\ue201')
_CANVAS = ("canmore.create_textdoc", "canmore.update_textdoc")
_FORGET = re.compile(r"(?:please )?forget\b", re.IGNORECASE)
_VISIBLE_TYPES = ("text", "multimodal_text", "code")
_WORKINGS = ("thoughts", "reasoning_recap", "model_editable_context")


def read(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`, after a `Skipped` for each broken message."""
    if is_true(entry.get("is_do_not_remember")):
        yield LeftOut(where, "It is marked as not to be remembered.")
        return
    mapping = entry.get("mapping") or {}
    if not isinstance(mapping, dict):
        raise BrokenEntry("its mapping is not an object")
    created_at = last_time = dates.read(entry.get("create_time"), where)
    messages = []
    source_id = id_of(entry, "conversation_id", "id")
    branch = _visible_branch(mapping, entry.get("current_node"))
    for node_id in branch:
        try:
            message = fields_of(fields_of(mapping[node_id], "a node").get("message"), "a message")
            role = role_of(fields_of(message.get("author"), "an author").get("role"))
            if role == "assistant" and role_of(message.get("recipient")) == "bio":
                at = dates.read(message.get("create_time") or None, where) or last_time
                id = source_id and f"{source_id} {id_of({'id': node_id}, 'id')}"
                fact = ReadFact(
                    "chatgpt", f"{where}, a saved memory", storable_json(_text(message)).strip(), id, created_at=at
                )
                is_order = _FORGET.match(fact.text)
                yield (
                    LeftOut(fact.where, "It asks ChatGPT to forget a memory, which may be among those imported.")
                    if is_order
                    else fact
                )
            elif role == "user" and _kind_of(message) == "user_editable_context":
                yield Omitted("copies of ChatGPT's custom instructions", 1)
            elif role in ("user", "assistant") and (text := _visible_text(message, role)).strip():
                last_time = dates.read(message.get("create_time") or None, where) or last_time
                messages.append(ReadMessage(id_of({"id": node_id}, "id"), text_message(role, text, last_time)))
            elif _is_of_unknown_kind(message, role):
                yield Omitted("ChatGPT's messages of a kind that is not known", 1)
        except BrokenEntry as error:
            yield Skipped(f"{where}, message {label_of(node_id[:40])}", f"It is broken: {error}.")
    title, others = label_of(entry.get("title")), sum(_was_shown(mapping[id]) for id in mapping.keys() - set(branch))
    yield ReadConversation("chatgpt", where, where, source_id, title, created_at, messages, off_branch=others)


def _was_shown(node: Any) -> bool:
    with suppress(BrokenEntry):
        message = fields_of(fields_of(node, "").get("message"), "")
        role = role_of(fields_of(message.get("author"), "").get("role"))
        is_memory = role_of(message.get("recipient")) == "bio"
        return role in ("user", "assistant") and (is_memory or bool(_visible_text(message, role).strip()))
    return False


def _is_of_unknown_kind(message: dict[str, Any], role: str) -> bool:
    """The kinds keep growing, and a new one may have been on the screen."""
    if role not in ("user", "assistant"):
        return role not in ("", "system", "developer", "tool")
    return role_of(message.get("recipient") or "all") == "all" and _kind_of(message) not in _VISIBLE_TYPES + _WORKINGS


def _kind_of(message: dict[str, Any]) -> str:
    return role_of(fields_of(message.get("content"), "its content").get("content_type") or "text")


def _visible_branch(mapping: dict[str, Any], current: Any) -> list[str]:
    """Return the node ids from the root to `current`, or to the newest leaf if `current` is not in the tree."""
    parents = {key: str(node.get("parent")) if isinstance(node, dict) else "" for key, node in mapping.items()}
    if not isinstance(current, str) or current not in mapping:
        inner = set(parents.values())
        leaves = [key for key in reversed(mapping) if key not in inner] or list(reversed(mapping))
        current = max(leaves, key=lambda key: _written_at(mapping[key]), default=None)
    return branch_to(current, parents)


def _written_at(node: Any) -> float:
    try:
        return float(node["message"]["create_time"])
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0.0


def _visible_text(message: dict[str, Any], role: str) -> str:
    metadata = fields_of(message.get("metadata"), "its metadata")
    hidden = is_true(metadata.get("is_visually_hidden_from_conversation"))
    recipient = role_of(message.get("recipient") or "all")
    if recipient in _CANVAS:
        return _canvas(_text(message))
    if hidden or recipient != "all" or _kind_of(message) not in _VISIBLE_TYPES:
        return ""
    text = _text(message)
    if role == "user" and not text.strip() and metadata.get("attachments"):
        return "[file]"
    if role == "assistant" and not text.isascii():
        return _CITATION.sub("", _ENTITY.sub(r"\1", text))
    return text


def _text(message: dict[str, Any]) -> str:
    content = fields_of(message.get("content"), "its content")
    parts = items_of(content.get("parts"), "its parts") or [content.get("text")]
    return "\n".join(filter(None, map(_part_text, parts)))


def _canvas(text: str) -> str:
    """A new canvas, or what an update wrote into one. JSON that was cut off is kept as it is."""
    try:
        canvas = fields_of(load_json(text, strict=False), "a canvas")
        changes = [fields_of(each, "an update").get("replacement") for each in items_of(canvas.get("updates"), "")]
    except (ValueError, RecursionError, BrokenEntry):
        return document(None, text)
    changed = "\n\n".join(each for each in changes if isinstance(each, str))
    return document(canvas.get("name"), canvas.get("content")) or document("canvas", changed, "edit")


def _part_text(part: Any) -> str:
    if not isinstance(part, dict):
        return "" if part is None else str(part)
    if isinstance(part.get("text"), str):
        return str(part["text"])
    return "[image]" if part.get("content_type") == "image_asset_pointer" else ""
