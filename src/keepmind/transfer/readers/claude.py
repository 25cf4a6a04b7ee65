"""Claude's export: conversations, projects, and memories with Markdown inside."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any

from keepmind.transfer.readers import notes
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import (
    branch_to,
    document,
    fields_of,
    first_of,
    id_of,
    is_true,
    items_of,
    label_of,
    role_of,
    text_message,
)
from keepmind.transfer.readers.records import (
    BrokenEntry,
    LeftOut,
    ReadConversation,
    ReadFact,
    ReadMessage,
    ReadProject,
    Record,
    Skipped,
)

_ROOT = "00000000-0000-4000-8000-000000000000"
_PLACEHOLDER = re.compile(r"\n?```\nThis block is not supported on your current device yet\.\n```\n*")


def read(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`, after a `Skipped` for each broken message."""
    created_at = last_time = dates.read(entry.get("created_at"), where)
    messages = []
    items = items_of(entry.get("chat_messages"), "its chat_messages")
    shown = _visible_branch(items)
    for number in shown:
        try:
            message = fields_of(items[number - 1], "a message")
            role = role_of(message.get("sender"))
            if role not in ("user", "assistant"):
                raise BrokenEntry(f"its sender {role[:40]!r} is neither human nor assistant")
            if (text := _visible_text(message)).strip():
                last_time = dates.read(message.get("created_at"), where) or last_time
                messages.append(ReadMessage(id_of(message, "uuid", "id"), text_message(role, text, last_time)))
        except BrokenEntry as error:
            yield Skipped(f"{where}, message {number}", f"It is broken: {error}.")
    title = label_of(entry.get("name"))
    project = entry.get("project")
    project_id = id_of(fields_of(project, ""), "uuid") if isinstance(project, dict) else id_of(entry, "project_uuid")
    if project_id and isinstance(project, dict) and (name := label_of(project.get("name"))):
        yield ReadProject("claude", project_id, name)
    chat = ReadConversation("claude", where, where, id_of(entry, "uuid", "id"), title, created_at, messages)
    yield replace(chat, project_id=project_id, off_branch=len(items) - len(shown))


def _visible_branch(items: list[Any]) -> list[int]:
    """Return the numbers of the messages that lead to the last. One whose parent is not known follows the one above."""
    messages = [fields_of(item, "") if isinstance(item, dict) else {} for item in items]
    numbers = {str(each["uuid"]): str(number) for number, each in enumerate(messages, 1) if each.get("uuid")}
    named = [str(each.get("parent_message_uuid", "")) for each in messages]
    roots = (_ROOT, "None") if any(parent in numbers for parent in named) else ()
    parents = {
        str(number): "" if parent in roots else numbers.get(parent, str(number - 1))
        for number, parent in enumerate(named, 1)
    }
    return list(map(int, branch_to(str(len(items)), parents)))


def _visible_text(message: dict[str, Any]) -> str:
    """Prefer the text blocks to the `text` field, which also holds thoughts and placeholders for tool calls."""
    content = message.get("content")
    blocks = [{"text": content}] if isinstance(content, str) else items_of(content, "its content")
    blocks = [fields_of(block, "a content block") for block in blocks]
    parts = [_words(block) or _document(block) for block in blocks]
    if not any(map(_words, blocks)):
        parts.insert(0, _without_hidden(str(message.get("text") or ""), blocks).strip("\n"))
    for item in items_of(message.get("attachments"), "its attachments"):
        attachment = fields_of(item, "an attachment")
        label = f"[attachment: {label_of(attachment.get('file_name')) or 'pasted text'}]"
        parts.append(f"{label}\n{attachment.get('extracted_content') or ''}".rstrip())
    if not any(parts) and message.get("files"):
        return "[file]"
    return "\n\n".join(filter(None, parts))


def _words(block: dict[str, Any]) -> str:
    return str(block.get("text") or "") if role_of(block.get("type") or "text") in ("text", "voice_note") else ""


def _document(block: dict[str, Any]) -> str:
    """A document that Claude wrote, or what it changed in one."""
    if role_of(block.get("name")) not in ("artifacts", "create_file", "str_replace") or not isinstance(
        block.get("input"), dict
    ):
        return ""
    given = fields_of(block["input"], "")
    name = given.get("title") or PurePosixPath(str(given.get("path") or "")).name or given.get("id")
    return document(name, first_of(given, "content", "file_text")) or document(name, given.get("new_str"), "edit")


def _without_hidden(text: str, blocks: list[dict[str, Any]]) -> str:
    for block in blocks:
        if isinstance(thought := block.get("thinking"), str):
            text = text.replace(thought, "", 1)
    return _PLACEHOLDER.sub("\n", text) if "```" in text else text


def read_project(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield a project's name, and a conversation that holds its description, instructions and documents."""
    id, name = id_of(entry, "uuid"), label_of(entry.get("name"))
    if id and name:
        yield ReadProject("claude", id, name)
    if is_true(entry.get("is_starter_project")):
        yield LeftOut(where, "It is the example project that comes with Claude.")
        return
    at = dates.read(entry.get("created_at"), where)
    texts = [
        ("description", document(name, entry.get("description"), "project"), at),
        ("instructions", document(name, entry.get("prompt_template"), "instructions"), at),
    ]
    for item in items_of(entry.get("docs"), "its docs"):
        doc = fields_of(item, "a document")
        text = document(doc.get("filename"), doc.get("content"))
        texts.append((id_of(doc, "uuid", "filename") or "", text, dates.read(doc.get("created_at"), where) or at))
    if messages := [ReadMessage(key, text_message("user", text, time)) for key, text, time in texts if text]:
        yield ReadConversation(
            "claude", where, where, id, f"{name or 'Project'}: documents", at, messages, project_id=id
        )


def read_memories(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the facts in Claude's memory: the general one, each project's, and its files."""
    found: list[tuple[Any, str, str | None, str | None]] = [(entry.get("conversations_memory"), "memory", None, None)]
    for id, text in fields_of(entry.get("project_memories"), "its project_memories").items():
        found.append((text, f"memory of the project {label_of(id)}", label_of(id), None))
    for item in items_of(entry.get("memory_files"), "its memory_files"):
        file = fields_of(item, "a memory file")
        path = PurePosixPath(label_of(file.get("path")) or "memory")
        project = re.match(r"/?projects/([^/]+)/", str(path))
        found.append((file.get("content"), str(path), project and project[1], path.stem))
    if not any(text for text, *_ in found):
        yield LeftOut(where, "The memory is empty.")
    for text, part, project_id, topic in found:
        if text and not isinstance(text, str):
            yield Skipped(f"{where}, {part}", "It is not text.")
            continue
        for record in notes.read((text or "").lstrip(" "), f"{where}, {part}", "claude"):
            yield (
                replace(record, project_id=project_id, topic=record.topic or topic)
                if isinstance(record, ReadFact)
                else record
            )
