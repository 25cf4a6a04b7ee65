"""Turns a file into records. Each entry's format is recognised from its content."""

import os
import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import IO, Any

from keepmind import limits
from keepmind._util.textfile import TextReader, Truncated
from keepmind.errors import InvalidInput, LimitExceeded
from keepmind.transfer.readers import (
    chat,
    chatgpt,
    claude,
    coding_agents,
    gemini,
    layouts,
    memories,
    notes,
    open_webui,
    sharegpt,
)
from keepmind.transfer.readers.dates import Dates
from keepmind.transfer.readers.fields import fields_of, label_of, role_of
from keepmind.transfer.readers.folders import Folders
from keepmind.transfer.readers.jsonstream import JsonStream
from keepmind.transfer.readers.records import (
    READING_COPY,
    Aside,
    BrokenEntry,
    LeftOut,
    ReadFact,
    ReadRow,
    Record,
    Skipped,
)
from keepmind.transfer.readers.sources import DamagedFile, FilePart, reading

_Reader = Callable[[dict[str, Any], str, Dates], Iterator[Record]]
_HEAD_BYTES = 1024**2
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_OTHER_SUFFIXES = (".csv", ".tsv", ".html", ".htm", ".xml", ".yaml", ".yml", ".toml", ".pdf", ".rtf", ".gz", ".tar")
_JSON_START = re.compile(r'\s*(?:\{\s*(?:["}]|\Z)|\[\s*(?:[{"]|\]\s*\Z|\Z|\[\s*[\[{\]]|[\d.]+\s*,|null\b))')
_BRACKETED_TITLE = re.compile(r'\s*\[\w[^][{"]*\]\s*')
_KNOWN_FIELD = re.compile(
    r'"(mapping|chat_messages|role|memory|observations|relationType|record|conversations_memory'
    r'|memory_files|sessionId|payload|conversations|currentId|safeHtmlItem)"\s*:'
)
_NOT_TEXT = re.compile(r"[\0-\x08\x0e-\x19]")
_OTHER_START = re.compile(r"\s*(?:%PDF|<!doctype|<html|<\?xml|\{\\rtf)", re.IGNORECASE)
_FORMATS = (
    "an export of ChatGPT, Claude, Gemini, Open WebUI, mem0, MCP memory or keepmind, a transcript of Claude Code, "
    "Codex or Cursor, ShareGPT, Chat Completions messages, Markdown or text"
)


def read_part(part: FilePart, dates: Dates, folders: Folders, on_bytes: Callable[[int], None]) -> Iterator[Record]:
    """Yield the records of one file.

    Args:
        part: The file.
        dates: Reads the dates in it.
        folders: Knows the folders in which coding agents worked.
        on_bytes: Called with the number of bytes after each read, to show progress.

    Raises:
        InvalidInput: The file cannot be read. If it is one of several parts of an export, and its bytes are intact,
            the rest of it is reported as `Skipped` instead.
        LimitExceeded: The file, or an entry in it, is too large or too deeply nested.
    """
    try:
        with reading(part.name):
            opened = part.open()
        with opened as file:
            yield from _read(part, file, dates, folders, on_bytes)
    except InvalidInput as error:
        if not part.has_siblings or error.param or isinstance(error, DamagedFile):
            raise
        yield Skipped(part.name, error.message)


def _read(
    part: FilePart, file: IO[bytes], dates: Dates, folders: Folders, on_bytes: Callable[[int], None]
) -> Iterator[Record]:
    def read_bytes(size: int) -> bytes:
        with reading(part.name):
            data = file.read(size)
        on_bytes(len(data))
        return data

    suffix = PurePosixPath(part.name).suffix.lower()
    if suffix in _OTHER_SUFFIXES:
        raise _unknown_format(part.name)
    text = TextReader(read_bytes, part.name)
    head = text.read(_HEAD_BYTES)
    if not head.strip() and part.size <= _HEAD_BYTES:
        if suffix != ".jsonl":
            raise InvalidInput(f"{part.name} is empty.")
        # A coding agent leaves such a file for a session in which nothing was said.
        yield LeftOut(part.name, "It is empty.")
        return
    if head.startswith(READING_COPY):
        raise InvalidInput(f"{part.name} is an export for reading. Only the JSON Lines export can be imported.")
    start = _json_start(head, suffix)
    if start is not None:
        if not part.packed and part.size > 8 * _HEAD_BYTES and head[start:].lstrip().startswith("["):
            _check_list_ends(part.name, file)
        stream = JsonStream(text.read, part.name, head[start:], head.count("\n", 0, start) + 1)
        yield from _read_json(stream, part.name, dates, folders)
    elif suffix in _JSON_SUFFIXES or _OTHER_START.match(head):
        raise _unknown_format(part.name)
    elif found := _NOT_TEXT.search(head):
        line = head.count("\n", 0, found.start()) + 1
        raise InvalidInput(f"{part.name} is not a text file: line {line} holds the byte 0x{ord(found[0]):02x}.")
    elif part.size > limits.REQUEST_BYTES:
        raise LimitExceeded(f"{part.name} is past the limit of {limits.REQUEST_BYTES // 1024**2} MB for a text file.")
    else:
        yield from _read_notes(head + "".join(iter(lambda: text.read(_HEAD_BYTES), "")), part, folders)


def _read_notes(text: str, part: FilePart, folders: Folders) -> Iterator[Record]:
    name = part.name
    folder = folders.of_note(name)
    if folders.excludes(folder):
        yield LeftOut(name, "The setting coding.exclude names its project's folder.")
        return
    # An agent's folder is imported again and again, and what was forgotten meanwhile must not come back each time.
    version = f"{folder} {Path(name).name} {part.size} {part.modified}" if folder and part.modified else None
    for record in notes.read(text, name, version=version):
        yield (
            replace(record, project=record.project or folders.project(folder))
            if isinstance(record, ReadFact)
            else record
        )


def _json_start(head: str, suffix: str) -> int | None:
    """Return where the JSON begins, below any title, or `None` if the file is not JSON."""
    if _JSON_START.match(head) or not head.strip():
        return 0
    if suffix in (".md", ".markdown"):
        return None
    start, named_json = 0, suffix in _JSON_SUFFIXES
    for line in head.split("\n", 12)[:12]:
        if line.lstrip().startswith(("[", "{")) and not _BRACKETED_TITLE.fullmatch(line):
            is_data = _JSON_START.match(head, start) and _KNOWN_FIELD.search(head, start)
            return start if named_json or is_data else None
        if not named_json and line.lstrip().startswith(("- ", "* ", "```", "~~~")):
            break
        start += len(line) + 1
    return None


def _check_list_ends(name: str, file: IO[bytes]) -> None:
    """Refuse a large download that was cut short at once, and not after reading all of it."""
    position = file.tell()
    file.seek(-256, os.SEEK_END)
    end = file.read().rstrip(b" \t\r\n\0\x1a`")
    file.seek(position)
    if end and not end.endswith(b"]"):
        raise InvalidInput(f"{name} is truncated: its JSON list is never closed. Download or copy it again.")


def _read_json(stream: JsonStream, name: str, dates: Dates, folders: Folders) -> Iterator[Record]:
    bare, activities = chat.BareMessages(name, label_of(PurePosixPath(name).stem)), gemini.Activities(name)
    transcript: coding_agents.Transcript | None = None
    # These wait until the format is known, since a transcript may begin with lines of any kind.
    unknown: list[Skipped] = []
    recognised = number = 0
    file_name = Path(name).name.lower()
    try:
        for item in stream.entries():
            number += 1
            if isinstance(item, Skipped):
                yield item
            else:
                line, value = item
                where = f"{name}, entry {number}" + (f" (line {line})" if line > 1 else "")
                try:
                    entry = {"messages": value} if _is_message_list(value) else fields_of(value, "it")
                    if not recognised and (agent := coding_agents.format_of(entry)):
                        transcript, unknown = coding_agents.Transcript(agent, name, folders), []
                        # A tool's output, or the pictures in it, can be of any size.
                        stream.skips_large_lines = True
                    reader = transcript.read if transcript else _reader_for(entry, bare, activities)
                    recognised += 1
                    yield from unknown
                    unknown = []
                    yield from reader(entry, where, dates)
                except BrokenEntry as error:
                    broken = Skipped(where, f"It is broken: {error}.")
                    if recognised:
                        yield broken
                    else:
                        unknown.append(broken)
            if number > 10_000 and not recognised:
                break
    except Truncated:
        if transcript is None and (recognised or not layouts.is_transcript(file_name)):
            raise
        yield LeftOut(name, "Its last line is not whole yet. The next import will read it.")
        if transcript is None:
            return
    if not recognised and layouts.is_about_the_account(file_name):
        yield Aside(name, "It is about the account, and holds no conversations or memories.")
    elif not number:
        yield LeftOut(name, "It has no entries.")
    elif not recognised:
        raise _unknown_format(name)
    yield from bare.flush()
    yield from activities.flush()
    yield from transcript.flush() if transcript else ()


def _is_message_list(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict) and "role" in fields_of(value[0], "")


def _reader_for(entry: dict[str, Any], bare: chat.BareMessages, activities: gemini.Activities) -> _Reader:
    kind = role_of(entry.get("type"))
    readers: tuple[tuple[bool, _Reader], ...] = (
        ("record" in entry, lambda row, where, _: iter([ReadRow(where, row)])),
        ("mapping" in entry or "current_node" in entry, chatgpt.read),
        ("chat_messages" in entry, claude.read),
        (bool(entry.keys() & {"conversations_memory", "project_memories", "memory_files"}), claude.read_memories),
        (isinstance(entry.get("chat"), dict) and "role" not in entry, open_webui.read),
        (isinstance(entry.get("history"), dict) and "messages" in entry["history"], open_webui.read),
        ("conversations" in entry and "messages" not in entry, sharegpt.read),
        (claude.is_design_chat(entry), claude.read_design_chat),
        ("messages" in entry, chat.read),
        ("memory" in entry, memories.read_mem0),
        ("role" in entry, bare.read),
        (kind == "entity" or "observations" in entry, memories.read_entity),
        (kind == "relation" or "relationtype" in entry, memories.read_relation),
        ("source" in entry and "relationship" in entry, memories.read_mem0_relation),
        ("from" in entry and "value" in entry, lambda turn, *rest: bare.read(sharegpt.as_chat_message(turn), *rest)),
        ("time" in entry and "title" in entry, activities.read),
        ("create_time" in entry and "title" in entry, chatgpt.read),
        ("uuid" in entry and bool(entry.keys() & {"name", "docs", "prompt_template"}), claude.read_project),
    )
    for fits, reader in readers:
        if fits:
            return reader
    raise BrokenEntry("it is not a conversation, a message or a memory")


def _unknown_format(name: str) -> InvalidInput:
    return InvalidInput(f"{name} is not in a format that can be imported: {_FORMATS}.")
