"""Claude's export: `conversations.json`, and `memories.json` with Markdown inside."""

import re
from collections.abc import Iterator
from typing import Any

from keepmind.transfer.readers import notes
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import fields_of, id_of, items_of, label_of, role_of, text_message
from keepmind.transfer.readers.records import BrokenEntry, ReadConversation, ReadMessage, Record, Skipped

_PLACEHOLDER = re.compile(r"\n?```\nThis block is not supported on your current device yet\.\n```\n*")


def read(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`, after a `Skipped` for each broken message."""
    created_at = last_time = dates.read(entry.get("created_at"), where)
    messages = []
    for number, item in enumerate(items_of(entry.get("chat_messages"), "its chat_messages"), 1):
        try:
            message = fields_of(item, "a message")
            role = role_of(message.get("sender"))
            if role not in ("user", "assistant"):
                raise BrokenEntry(f"its sender {role[:40]!r} is neither human nor assistant")
            if (text := _visible_text(message)).strip():
                last_time = dates.read(message.get("created_at"), where) or last_time
                messages.append(ReadMessage(id_of(message, "uuid", "id"), text_message(role, text, last_time)))
        except BrokenEntry as error:
            yield Skipped(f"{where}, message {number}", f"It is broken: {error}.")
    title = label_of(entry.get("name"))
    yield ReadConversation("claude", where, where, id_of(entry, "uuid", "id"), title, created_at, messages)


def _visible_text(message: dict[str, Any]) -> str:
    """Prefer the text blocks to the `text` field, which also holds thoughts and placeholders for tool calls."""
    content = message.get("content")
    blocks = [{"text": content}] if isinstance(content, str) else items_of(content, "its content")
    blocks = [fields_of(block, "a content block") for block in blocks]
    parts = [
        str(block["text"])
        for block in blocks
        if role_of(block.get("type") or "text") in ("text", "voice_note") and block.get("text")
    ] or [_without_hidden(str(message.get("text") or ""), blocks)]
    for item in items_of(message.get("attachments"), "its attachments"):
        attachment = fields_of(item, "an attachment")
        label = f"[attachment: {label_of(attachment.get('file_name')) or 'pasted text'}]"
        parts.append(f"{label}\n{attachment.get('extracted_content') or ''}".rstrip())
    if not any(parts) and message.get("files"):
        return "[file]"
    return "\n\n".join(filter(None, parts))


def _without_hidden(text: str, blocks: list[dict[str, Any]]) -> str:
    for block in blocks:
        if isinstance(thought := block.get("thinking"), str):
            text = text.replace(thought, "", 1)
    return _PLACEHOLDER.sub("\n", text) if "```" in text else text


def read_memories(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the facts in an entry of `memories.json`."""
    projects = fields_of(entry.get("project_memories"), "its project_memories")
    for text in (entry.get("conversations_memory"), *projects.values()):
        if isinstance(text, str):
            yield from notes.read(text, f"{where}, memory", "claude")
