"""The transcripts of Claude Code, Codex and Cursor. Only the person's prompts and the agent's replies are kept."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from keepmind._util.coding_sessions import conversation_id
from keepmind._util.secrets import mask_secrets
from keepmind.contexts.replay import own_text
from keepmind.transfer.batches import MemoryBudget
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import (
    fields_of,
    id_of,
    is_true,
    items_of,
    label_of,
    role_of,
    text_message,
    title_from,
)
from keepmind.transfer.readers.folders import Folders
from keepmind.transfer.readers.records import LeftOut, ReadConversation, ReadMessage, Record

_NOT_SAID_FLAGS = ("ismeta", "issidechain", "iscompactsummary", "isapierrormessage")
_NOT_A_PROMPT = ("<command-", "<local-command-", "<bash-", "[Request interrupted", "<task-notification>")
_ADDED_TAG = re.compile(
    r"^[ \t]*<(ide_opened_file|ide_selection|system-reminder|user-prompt-submit-hook|session-start-hook)>", re.MULTILINE
)
_CODEX_REQUEST = "## My request for Codex:"
_CODEX_LINES = ("session_meta", "event_msg", "response_item", "turn_context")
_CODEX_ROLES = {
    "user_message": "user",
    "usermessage": "user",
    "agent_message": "assistant",
    "agentmessage": "assistant",
}
_CLAUDE_CODE_LINES = ("summary", "file-history-snapshot", "queue-operation", "custom-title", "ai-title")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def format_of(entry: dict[str, Any]) -> str | None:
    """Return the agent that wrote this line, if it tells."""
    kind, has_message = role_of(entry.get("type")), isinstance(entry.get("message"), dict)
    if kind in _CODEX_LINES and "payload" in entry:
        return "codex"
    is_other = entry.keys() & {"role", "messages", "memory"}
    if kind and not is_other and (kind in _CLAUDE_CODE_LINES or entry.keys() & {"sessionid", "parentuuid"}):
        return "claude-code"
    if has_message and "role" in entry and "content" not in entry and "content" in fields_of(entry["message"], ""):
        return "cursor"
    return None


class Transcript:
    """Gathers the sessions in one agent's file. Pass each line to `read`, and then call `flush`."""

    def __init__(self, format: str, name: str, folders: Folders) -> None:
        self._format, self._name, self._folders = format, name, folders
        self._sessions: dict[str | None, ReadConversation] = {}
        self._titles: dict[tuple[str | None, str], str | None] = {}
        self._budget = MemoryBudget(f"The messages in {name}")
        self._seen: set[object] = set()
        self._excluded = 0
        self._last_reply: str | None = None
        self._is_subagent = "subagents" in PurePosixPath(name).parts[-2:-1]
        self._last_event = ("", "", "")
        self._folder = folders.of_cursor_file(name) if format == "cursor" else None
        named = _UUID.search(PurePosixPath(name).name)
        self._session = named[0] if named else None

    def read(self, entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
        if self._format == "codex":
            self._read_codex(entry, where, dates)
        elif self._format == "claude-code":
            self._read_claude_code(entry, where, dates)
        elif (role := role_of(entry.get("role"))) in ("user", "assistant") and not self._is_subagent:
            text = "\n\n".join(_texts(fields_of(entry.get("message"), "its message").get("content")))
            start, end = text.find("<user_query>"), text.rfind("</user_query>")
            if role == "user" and 0 <= start < end:
                text = text[start + len("<user_query>") : end]
            self._add(role, text.removesuffix("[REDACTED]") if role == "assistant" else text, None, None)
        return iter(())

    def _read_claude_code(self, entry: dict[str, Any], where: str, dates: Dates) -> None:
        kind = role_of(entry.get("type"))
        self._session = id_of(entry, "sessionid") or self._session
        if kind in ("custom-title", "ai-title"):
            self._titles[self._session, kind] = label_of(entry.get(kind.replace("-", "")) or entry.get("title"))
        if any(is_true(entry.get(flag)) for flag in _NOT_SAID_FLAGS):
            return
        if kind == "attachment" and (typed := _typed_meanwhile(entry)):
            kind, entry = "user", entry | {"message": {"content": typed}}
        if kind not in ("user", "assistant"):
            return
        message = fields_of(entry.get("message"), "its message")
        texts = _texts(message.get("content"))
        if kind == "user":
            texts = [text for text in map(_without_added, texts) if not text.startswith(_NOT_A_PROMPT)]
        elif message.get("model") == "<synthetic>":
            return
        self._folder = _folder_in(entry) or self._folder
        at = dates.read(entry.get("timestamp"), where)
        self._add(kind, "\n\n".join(filter(None, texts)), id_of(entry, "uuid"), at, reply=id_of(message, "id"))

    def _read_codex(self, entry: dict[str, Any], where: str, dates: Dates) -> None:
        kind = role_of(entry.get("type"))
        payload = fields_of(entry.get("payload"), "its payload") if kind in _CODEX_LINES else {}
        # A fork repeats its parent's first line below its own.
        if kind == "session_meta" and kind not in self._seen:
            self._seen.add(kind)
            self._session = id_of(payload, "id") or self._session
            self._is_subagent = isinstance(source := payload.get("source"), dict) and "subagent" in source
        if kind in ("session_meta", "turn_context"):
            self._folder = _folder_in(payload) or self._folder
        if kind != "event_msg" or self._is_subagent:
            return
        shape = "item" if role_of(payload.get("type")) == "item_completed" else "message"
        said = fields_of(payload.get("item"), "its item") if shape == "item" else payload
        role = _CODEX_ROLES.get(role_of(said.get("type")))
        if role is None or role_of(said.get("kind") or "plain") != "plain":
            return
        text = "\n\n".join(_texts(said.get("content") or said.get("message") or said.get("text")))
        text = text.rpartition(_CODEX_REQUEST)[2] if role == "user" else text
        # A version that writes both shapes has each text in two events, one after the other.
        if self._last_event[0] != shape and self._last_event[1:] == (role, text):
            self._last_event = ("", "", "")
            return
        self._add(role, text, None, dates.read(entry.get("timestamp"), where))
        self._last_event = (shape, role, text)

    def _add(self, role: str, text: str, id: str | None, at: datetime | None, reply: str | None = None) -> None:
        if not (text := own_text(text).strip()) or (id and (self._session, id) in self._seen):
            return
        self._seen.add((self._session, id))
        chat = self._sessions.get(self._session) or self._begin(at)
        if self._folders.excludes(self._folder) or self._folders.excludes(chat.project):
            self._excluded += 1
            # Its place is kept, since messages without an id are known by their number.
            chat.messages.append(ReadMessage(id, {}))
            return
        self._budget.count(text)
        follows = chat.messages[-1].id if chat.messages and reply and reply == self._last_reply else None
        self._last_reply = reply
        chat.messages.append(ReadMessage(id, text_message(role, mask_secrets(text), at), follows))

    def _begin(self, at: datetime | None) -> ReadConversation:
        """Until `flush`, the conversation's project is the folder in which it began."""
        id = self._session and conversation_id(self._session)
        chat = ReadConversation(self._format, self._name, f"{self._name}:{id}", id, None, at, [], self._folder)
        return self._sessions.setdefault(self._session, chat)

    def flush(self) -> Iterator[Record]:
        """Yield the sessions, and say what was left out."""
        if self._excluded:
            yield LeftOut(
                self._name, f"The setting coding.exclude names the folder of its messages ({self._excluded:,})."
            )
        elif not self._sessions:
            yield LeftOut(self._name, "It has no prompt of a person's, and no reply to one.")
        for session, chat in self._sessions.items():
            numbered = enumerate(chat.messages, 1)
            kept = [replace(each, id=each.id or f"#{number}") for number, each in numbered if each.message]
            if kept:
                given = self._titles.get((session, "custom-title"))
                title = given or self._titles.get((session, "ai-title"))
                yield replace(
                    chat,
                    messages=kept,
                    title=mask_secrets(title) if title else title_from(kept),
                    title_is_derived=not given,
                    project=self._folders.project(chat.project),
                    is_session=True,
                )


def _folder_in(fields: dict[str, Any]) -> str | None:
    folder = fields.get("cwd")
    return folder if isinstance(folder, str) and folder.strip() and not re.search("[\0\ud800-\udfff]", folder) else None


def _typed_meanwhile(entry: dict[str, Any]) -> Any:
    """A prompt that the person sent while Claude Code was at work stands only in an attachment."""
    attachment = entry.get("attachment")
    is_prompt = (
        isinstance(attachment, dict) and attachment.get("type") == "queued_command" and not attachment.get("isMeta")
    )
    return attachment.get("prompt") if attachment and is_prompt and attachment.get("commandMode") == "prompt" else None


def _texts(content: Any) -> list[str]:
    """The words in a string or in blocks. Beside a tool's result there are only the program's own."""
    if isinstance(content, str):
        return [content]
    texts = []
    for item in items_of(content, "its content"):
        block = {"type": "text", "text": item} if isinstance(item, str) else fields_of(item, "a content block")
        kind = role_of(block.get("type") or "text")
        if kind == "tool_result":
            return []
        if kind in ("image", "local_image", "document"):
            texts.append("[file]" if kind == "document" else "[image]")
        elif kind in ("text", "input_text", "output_text") and isinstance(block.get("text"), str):
            texts.append(block["text"])
    return texts


def _without_added(text: str) -> str:
    """A user's block without what the editor, the program or a hook added to it."""
    kept, at = [], 0
    while found := _ADDED_TAG.search(text, at):
        end = text.find(f"</{found[1]}>", found.end())
        if end < 0 and found.start():
            break
        kept.append(text[at : found.start()])
        at = len(text) if end < 0 else end + len(found[1]) + 3
    return "".join([*kept, text[at:]]).strip()
