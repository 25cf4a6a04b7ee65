"""Claude's export: conversations, projects, and memories with Markdown inside."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Any, NamedTuple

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


def is_design_chat(entry: dict[str, Any]) -> bool:
    """Claude Design's chats look like Chat Completions, but each message's content is an object."""
    items = entry.get("messages")
    first = items[0] if "uuid" in entry and isinstance(items, list) and items else None
    return isinstance(first, dict) and isinstance(first.get("content"), dict)


def read_design_chat(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the conversation in `entry`. All are titled "Chat", so it takes its design's name."""
    messages: dict[object, dict[str, Any]] = {}
    for number, item in enumerate(entry["messages"]):
        message = fields_of(item, "a message")
        content = fields_of(message.get("content"), "a message's content")
        blocks = [fields_of(each, "a block") for each in items_of(content.get("contentblocks"), "its contentBlocks")]
        said = [{"text": content.get("content")}] if not any(map(_words, blocks)) else []
        attached = [
            fields_of(each, "an attachment") for each in items_of(content.get("attachments"), "its attachments")
        ]
        pasted = [
            {"file_name": each.get("name"), "extracted_content": each.get("content")}
            for each in attached
            if each.get("type") != "skill" and not is_true(each.get("hidden"))
        ]
        # A prompt can stand twice. A pill is the program's notice.
        if not is_true(content.get("pill")):
            fields = {"sender": message.get("role"), "content": said or blocks, "attachments": pasted}
            messages.setdefault(id_of(content, "id") or number, message | fields)
        for block in blocks:
            if block.get("type") == "user_interjection" and isinstance(meanwhile := block.get("message"), dict):
                fields = {"uuid": meanwhile.get("id"), "sender": "user", "content": str(meanwhile.get("content") or "")}
                messages.setdefault(id_of(meanwhile, "id") or object(), fields)
    name = fields_of(entry.get("project"), "its project").get("name") or entry.get("title")
    yield from read(entry | {"chat_messages": list(messages.values()), "name": name, "project": None}, where, dates)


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
    """A document or a letter that Claude wrote, or what it changed in one."""
    tool = role_of(block.get("name"))
    given = fields_of(block["input"], "") if isinstance(block.get("input"), dict) else {}
    if tool.startswith("message_compose"):
        variants = given["variants"] if isinstance(given.get("variants"), list) else [given]
        drafts = (
            document(each.get("subject"), each.get("body"), "draft") for each in variants if isinstance(each, dict)
        )
        return "\n\n".join(filter(None, drafts))
    if tool not in ("artifacts", "create_file", "str_replace"):
        return ""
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


class _MemoryPart(NamedTuple):
    text: Any
    name: str
    project_id: str | None = None
    topic: str | None = None
    version: str | None = None


def read_memories(entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
    """Yield the facts in Claude's memory: the general one, each project's, and its files."""
    parts = [_MemoryPart(entry.get("conversations_memory"), "memory")]
    for id, text in fields_of(entry.get("project_memories"), "its project_memories").items():
        parts.append(_MemoryPart(text, f"memory of the project {label_of(id)}", label_of(id)))
    account = label_of(entry.get("account_uuid"))
    for item in items_of(entry.get("memory_files"), "its memory_files"):
        file = fields_of(item, "a memory file")
        path, changed = PurePosixPath(label_of(file.get("path")) or "memory"), label_of(file.get("updated_at"))
        project = re.match(r"/?projects/([^/]+)/", str(path))
        version = changed and f"{account} {path} {changed} {len(str(file.get('content')))}"
        parts.append(_MemoryPart(file.get("content"), str(path), project and project[1], path.stem, version))
    if not any(part.text for part in parts):
        yield LeftOut(where, "The memory is empty.")
    for part in parts:
        if part.text and not isinstance(part.text, str):
            yield Skipped(f"{where}, {part.name}", "It is not text.")
            continue
        for record in notes.read((part.text or "").lstrip(" "), f"{where}, {part.name}", "claude", part.version):
            yield (
                replace(record, project_id=part.project_id, topic=record.topic or part.topic, user=account)
                if isinstance(record, ReadFact)
                else record
            )
