"""ShareGPT, which is Chat Completions under other names."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from keepmind.transfer.readers import chat
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import fields_of, items_of, role_of
from keepmind.transfer.readers.html_text import text_of_html
from keepmind.transfer.readers.records import ReadConversation, Record


def read(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`, after a `Skipped` for each broken message."""
    items = items_of(entry["conversations"], "its conversations")
    messages = [as_chat_message(fields_of(item, "")) if isinstance(item, dict) else item for item in items]
    for record in chat.read(entry | {"messages": messages}, where, dates):
        yield replace(record, format="sharegpt") if isinstance(record, ReadConversation) else record


def as_chat_message(fields: dict[str, Any]) -> dict[str, Any]:
    role, text = role_of(fields.get("from", fields.get("role"))), fields.get("value", fields.get("content"))
    role = "assistant" if role in ("chatgpt", "bing", "bard") else role
    is_page = role == "assistant" and isinstance(text, str) and text.startswith('<div class="markdown')
    return fields | {"role": role, "content": text_of_html(str(text)) if is_page else text}
