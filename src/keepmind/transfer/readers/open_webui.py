"""Open WebUI's export. Each chat is a tree of messages, and only the branch on the screen is imported."""

import re
from collections.abc import Iterator
from typing import Any

from keepmind.messages.content import text_of
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import branch_to, fields_of, id_of, items_of, label_of, role_of, text_message
from keepmind.transfer.readers.records import BrokenEntry, ReadConversation, ReadMessage, Record, Skipped

_WORKINGS = re.compile(
    r'<details type="(?:reasoning|tool_calls|code_interpreter)"(?:[^<]++|<(?!/?details))*+</details>'
)


def read(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`, after a `Skipped` for each broken message."""
    chat = fields_of(entry.get("chat", entry), "its chat")
    history = fields_of(chat.get("history"), "its history")
    tree = history.get("messages")
    if isinstance(tree, dict) and tree:
        parents = {id: str(fields_of(each, "a message").get("parentid")) for id, each in tree.items()}
        current = str(history.get("currentid"))
        shown = [(id, tree[id]) for id in branch_to(current if current in tree else next(reversed(tree)), parents)]
    else:
        tree = shown = [("", each) for each in items_of(chat.get("messages"), "its messages")]
    created_at = last_time = dates.read(entry.get("created_at") or chat.get("timestamp"), where)
    messages = []
    for number, (id, item) in enumerate(shown, 1):
        try:
            message = fields_of(item, "a message")
            role = role_of(message.get("role"))
            if text := _text(message, role):
                last_time = dates.read(message.get("timestamp") or None, where) or last_time
                messages.append(ReadMessage(id_of({"id": id} | message, "id"), text_message(role, text, last_time)))
        except BrokenEntry as error:
            yield Skipped(f"{where}, message {number}", f"It is broken: {error}.")
    source_id, title = id_of(entry, "id") or id_of(chat, "id"), label_of(entry.get("title") or chat.get("title"))
    yield ReadConversation(
        "open-webui", where, where, source_id, title, created_at, messages, off_branch=len(tree) - len(shown)
    )


def _text(message: dict[str, Any], role: str) -> str:
    content = message.get("content")
    text = text_of(content) if isinstance(content, list) else str(content or "")
    if not text.strip() and isinstance(output := message.get("output"), list):
        # Later versions keep a reply as the items of the Responses API.
        said = (item for item in output if isinstance(item, dict) and item.get("type") == "message")
        parts = (fields_of(part, "a part") for item in said for part in items_of(item.get("content"), "its content"))
        text = "\n\n".join(str(part.get("text") or "") for part in parts)
    files = [fields_of(each, "a file") for each in items_of(message.get("files"), "its files")]
    marks = [
        "[image]" if each.get("type") == "image" else f"[attachment: {label_of(each.get('name')) or 'file'}]"
        for each in files
    ]
    return "\n".join([*marks, _WORKINGS.sub("", text) if role == "assistant" else text]).strip()
