"""The transcripts of Claude Code, Codex and Cursor. Only the person's prompts and the agent's replies are kept."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from pathlib import PurePosixPath
from typing import Any

from keepmind._util.coding_prompts import typed_in_claude_code, typed_in_codex
from keepmind._util.coding_sessions import conversation_id
from keepmind._util.secrets import mask_secrets
from keepmind.contexts.replay import own_text
from keepmind.errors import InvalidInput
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
from keepmind.transfer.readers.records import BrokenEntry, LeftOut, Omitted, ReadConversation, ReadMessage, Record

_NOT_SAID_FLAGS = ("ismeta", "issidechain", "iscompactsummary", "isapierrormessage")
# Early versions of Claude Code wrote these without a flag.
_UNFLAGGED = ("This session is being continued from a previous conversation", "Caveat: The messages below were")
_COMMAND = ("<command-", "<bash-input>")
_COMMANDS, _TOOL_CALLS = "slash and shell commands", "coding agents' tool calls and their output"
_CODEX_CONTEXT = re.compile(r"\s*(?:<([a-z]+(?:[_ -][a-z]+)+)[ >].*</\1>\s*\Z|# AGENTS\.md instructions)", re.DOTALL)
_CODEX_NOTICES = ("<environment_context>", "<user_instructions>", "<turn_aborted>", "<subagent_notification>")
_CURSOR_CONTEXT = re.compile(r"\s*<(?:timestamp|[a-z]+(?:_[a-z]+)+)>.*</[a-z_]+>\s*\Z", re.DOTALL)
_CURSOR_NOTICES = ("Briefly inform the user about the task result", "Perform any necessary follow-up actions")
_CURSOR_TIME = re.compile(r"<timestamp>([^<(]{1,60})(?:\((UTC[-+\d:]{0,6})\))?</timestamp>")
_CODEX_LINES = ("session_meta", "event_msg", "response_item", "turn_context")
_CODEX_ROLES = {
    "user_message": "user",
    "usermessage": "user",
    "agent_message": "assistant",
    "agentmessage": "assistant",
    "plan": "assistant",
}
_CLAUDE_CODE_LINES = ("summary", "file-history-snapshot", "queue-operation", "custom-title", "ai-title")
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def format_of(entry: dict[str, Any]) -> str | None:
    """Return the agent that wrote this line, if it tells."""
    kind, has_message = role_of(entry.get("type")), isinstance(entry.get("message"), dict)
    if (kind in _CODEX_LINES and "payload" in entry) or _is_early_codex_header(entry):
        return "codex"
    is_other, is_said = entry.keys() & {"role", "messages", "memory"}, has_message and kind in ("user", "assistant")
    if kind and not is_other and (is_said or kind in _CLAUDE_CODE_LINES or entry.keys() & {"sessionid", "parentuuid"}):
        return "claude-code"
    if has_message and "role" in entry and "content" not in entry and "content" in fields_of(entry["message"], ""):
        return "cursor"
    return None


def _is_early_codex_header(entry: dict[str, Any]) -> bool:
    """Before it had `session_meta`, Codex wrote this line, and then the model's items with no wrapper."""
    return {"id", "timestamp"} <= entry.keys() <= {"id", "timestamp", "instructions", "git", "cwd"}


class Transcript:
    """Gathers the sessions in one agent's file. Pass each line to `read`, and then call `flush`."""

    def __init__(self, format: str, name: str, folders: Folders) -> None:
        self._format, self._name, self._folders = format, name, folders
        self._sessions: dict[str | None, ReadConversation] = {}
        self._moved: dict[str, ReadConversation] = {}
        self._titles: dict[tuple[str | None, str], str | None] = {}
        self._budget = MemoryBudget(f"The messages in {name}")
        self._seen: set[object] = set()
        self._excluded = 0
        self._last_reply: str | None = None
        self._is_subagent = "subagents" in PurePosixPath(name).parts[-2:-1]
        self._last_event = ("", "", "")
        self._last_time: datetime | None = None
        self._codex_items: list[tuple[str, str, datetime | None]] = []
        self._omitted = Counter[str]()
        self._folder = folders.of_cursor_file(name) if format == "cursor" else None
        named = _UUID.search(PurePosixPath(name).name)
        self._session = named[0] if named else None

    def read(self, entry: dict[str, Any], where: str, dates: Dates) -> Iterator[Record]:
        if self._format == "codex":
            self._read_codex(entry, where, dates)
        elif self._format == "claude-code":
            self._read_claude_code(entry, where, dates)
        elif not self._is_subagent:
            self._read_cursor(entry, where, dates)
        return iter(())

    def _read_cursor(self, entry: dict[str, Any], where: str, dates: Dates) -> None:
        if (role := role_of(entry.get("role"))) not in ("user", "assistant"):
            if role not in ("", "system", "tool"):
                raise BrokenEntry(f"its role {role[:40]!r} is neither user nor assistant")
            return
        content = fields_of(entry.get("message"), "its message").get("content")
        text = "\n\n".join(_texts(content))
        self._omitted[_TOOL_CALLS] += _count_calls(content)
        if role == "assistant":
            self._add(role, text.rstrip().removesuffix("[REDACTED]"), None, self._last_time)
            return
        start, end = text.find("<user_query>"), text.rfind("</user_query>")
        if stamp := _CURSOR_TIME.search(text, 0, start if start >= 0 else len(text)):
            with suppress(BrokenEntry, InvalidInput):
                self._last_time = dates.read(f"{stamp[1]} {stamp[2] or ''}", where)
        if 0 <= start < end:
            text = text[start + len("<user_query>") : end]
        elif _CURSOR_CONTEXT.match(text):
            return
        if not text.lstrip().startswith(_CURSOR_NOTICES):
            self._add(role, text, None, self._last_time)

    def _read_claude_code(self, entry: dict[str, Any], where: str, dates: Dates) -> None:
        kind = role_of(entry.get("type"))
        self._session = id_of(entry, "sessionid", "session_id") or self._session
        if kind in ("custom-title", "ai-title"):
            self._titles[self._session, kind] = label_of(entry.get(kind.replace("-", "")) or entry.get("title"))
        if any(is_true(entry.get(flag)) for flag in _NOT_SAID_FLAGS) or _is_from_a_program(entry):
            return
        if kind == "attachment" and (typed := _typed_meanwhile(entry)):
            kind, entry = "user", entry | {"message": {"content": typed}}
        if kind not in ("user", "assistant"):
            return
        message = fields_of(entry.get("message"), "its message")
        texts = _texts(message.get("content"))
        if kind == "user":
            self._omitted[_COMMANDS] += any(text.lstrip().startswith(_COMMAND) for text in texts)
            texts = [text for text in map(typed_in_claude_code, texts) if not text.startswith(_UNFLAGGED)]
        elif message.get("model") == "<synthetic>":
            return
        self._omitted[_TOOL_CALLS] += _count_calls(message.get("content"))
        self._folder = _folder_in(entry) or self._folder
        at = dates.read(entry.get("timestamp"), where)
        self._add(kind, "\n\n".join(filter(None, texts)), id_of(entry, "uuid"), at, reply=id_of(message, "id"))

    def _read_codex(self, entry: dict[str, Any], where: str, dates: Dates) -> None:
        kind = role_of(entry.get("type"))
        if kind in _CODEX_LINES:
            payload = fields_of(entry.get("payload"), "its payload")
        else:
            kind, payload = "session_meta" if _is_early_codex_header(entry) else "response_item", entry
        # A fork repeats its parent's first line below its own.
        if kind == "session_meta" and kind not in self._seen:
            self._seen.add(kind)
            self._session = id_of(payload, "id") or self._session
            self._last_time = dates.read(entry.get("timestamp"), where)
            self._is_subagent = isinstance(source := payload.get("source"), dict) and "subagent" in source
        if kind in ("session_meta", "turn_context"):
            self._folder = _folder_in(payload) or self._folder
        if kind == "response_item" and not self._is_subagent:
            self._read_codex_item(payload, dates.read(entry.get("timestamp"), where) or self._last_time)
        if kind != "event_msg" or self._is_subagent:
            return
        shape = "item" if role_of(payload.get("type")) == "item_completed" else "message"
        said = fields_of(payload.get("item"), "its item") if shape == "item" else payload
        role = _CODEX_ROLES.get(role_of(said.get("type")))
        if role is None or role_of(said.get("kind") or "plain") != "plain":
            return
        text = "\n\n".join(_texts(said.get("content") or said.get("message") or said.get("text")))
        if role == "user":
            text = "" if text.lstrip().startswith(_CODEX_NOTICES) else typed_in_codex(text)
        # A version that writes both shapes has each text in two events, one after the other.
        if self._last_event[0] != shape and self._last_event[1:] == (role, text):
            self._last_event = ("", "", "")
            return
        self._add(role, text, None, dates.read(entry.get("timestamp"), where))
        self._last_event = (shape, role, text)

    def _read_codex_item(self, item: dict[str, Any], at: datetime | None) -> None:
        """What the model was sent and wrote. It is used only if the file has no events, as early versions' have not."""
        kind, role = role_of(item.get("type")), role_of(item.get("role"))
        self._omitted[_TOOL_CALLS] += kind.endswith("_call")
        if self._sessions or kind != "message" or role not in ("user", "assistant"):
            return
        texts = _texts(item.get("content"))
        if role == "user":
            context = [text for text in texts if _CODEX_CONTEXT.match(text)]
            if named := re.search(r"(?:<cwd>|Current working directory: )([^<\n]+)", "".join(context)):
                self._folder = self._folder or _folder_in({"cwd": named[1]})
            texts = [typed_in_codex(text) for text in texts if text not in context]
        self._budget.count(text := "\n\n".join(texts))
        self._codex_items.append((role, text, at))

    def _add(self, role: str, text: str, id: str | None, at: datetime | None, reply: str | None = None) -> None:
        if not (text := own_text(text).strip()) or (id and (self._session, id) in self._seen):
            return
        self._seen.add((self._session, id))
        first = self._sessions.get(self._session) or self._begin(at)
        chat = self._part_of(first, at)
        if self._folders.excludes(self._folder) or self._folders.excludes(first.project):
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

    def _part_of(self, first: ReadConversation, at: datetime | None) -> ReadConversation:
        """What a session says after it has moved to another repository is a conversation of its own, as for a hook."""
        if not (self._session and self._folder and first.project) or self._folder == first.project:
            return first
        id = self._folders.place(self._session, self._folder, self._folders.project(first.project) or "").conversation
        if id != first.id and id not in self._moved:
            key = f"{self._name}:{id}"
            self._moved[id] = replace(first, key=key, id=id, created_at=at, messages=[], project=self._folder)
        return self._moved.get(id, first)

    def flush(self) -> Iterator[Record]:
        """Yield the sessions, and say what was left out."""
        if not self._sessions:
            for role, text, at in self._codex_items:
                self._add(role, text, None, at)
        yield from (Omitted(what, count) for what, count in self._omitted.items() if count)
        if self._excluded:
            yield LeftOut(
                self._name, f"The setting coding.exclude names the folder of its messages ({self._excluded:,})."
            )
        elif not self._sessions:
            yield LeftOut(self._name, "It has no prompt of a person's, and no reply to one.")
        for session, chat in (*self._sessions.items(), *self._moved.items()):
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
                    title_is_quoted=not title,
                    project=self._folders.project(chat.project),
                    is_session=True,
                )


def _folder_in(fields: dict[str, Any]) -> str | None:
    folder = fields.get("cwd")
    return folder if isinstance(folder, str) and folder.strip() and not re.search("[\0\ud800-\udfff]", folder) else None


def _is_from_a_program(fields: dict[str, Any]) -> bool:
    """Claude Code passes on what tasks and other agents say as if the person had."""
    origin = fields.get("origin")
    return isinstance(origin, dict) and origin.get("kind") in ("task", "task-notification", "peer", "coordinator")


def _typed_meanwhile(entry: dict[str, Any]) -> Any:
    """A prompt that the person sent while Claude Code was at work stands only in an attachment."""
    found = entry.get("attachment")
    if not isinstance(found, dict) or found.get("type") != "queued_command" or _is_from_a_program(found):
        return None
    return found.get("prompt") if found.get("commandMode", "prompt") == "prompt" and not found.get("isMeta") else None


def _count_calls(content: Any) -> int:
    blocks = content if isinstance(content, list) else ()
    return sum(isinstance(block, dict) and block.get("type") == "tool_use" for block in blocks)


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
