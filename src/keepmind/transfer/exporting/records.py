"""Exporting a caller's data as records. They are read in many short transactions, so erasure never waits long."""

import contextlib
import dataclasses
import itertools
import os
from collections.abc import Iterator
from typing import Any, Literal

from keepmind._util.checks import EVERYONE, dump_json
from keepmind._util.clock import from_micros, now_micros, to_micros
from keepmind.api.caller import Caller
from keepmind.api.inside import runtime_of
from keepmind.api.memory import Memory
from keepmind.conversations import archives, catalog, fact_links, places, reading, summaries
from keepmind.conversations.keeping import Keeping
from keepmind.errors import InvalidInput, NotFound
from keepmind.facts.items import OPTIONAL_FIELDS
from keepmind.facts.reader import FactReader
from keepmind.facts.scope import COMMON, SHARED, Scope
from keepmind.facts.wire import item_to_json
from keepmind.messages.chat_completions import write_call
from keepmind.messages.message import Message
from keepmind.recall.indexing import passages
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.suggestions import marks as suggestion_marks
from keepmind.suggestions import stored
from keepmind.transfer import marks
from keepmind.transfer.exporting import readable
from keepmind.transfer.exporting.files import replacing
from keepmind.transfer.restoring.schema import FORMAT, ITEM_TIMES, VERSION
from keepmind.turns import records as turn_records
from keepmind.turns.records import TurnFilter
from keepmind.values import to_json

Format = Literal["jsonl", "markdown"]
Fields = dict[str, Any]

_PAGE = 500
_MESSAGES = 50
_PIECE_CHARS = 64 * 1024


def export_file(source: Caller | Memory, path: str | os.PathLike[str], *, format: Format = "jsonl") -> None:
    """Write an export to a file, which only its owner may read.

    Args:
        source: A `Caller` for that caller's data, or a `Memory` for every caller's.
        path: The file to write. An existing file is replaced once the export is complete.
        format: "jsonl", which `import_files` can read back, or "markdown", for people to read.

    Raises:
        InvalidInput: The format is unknown, or `path` is the store itself or not a regular file.
        StorageError: The store cannot be read, or the file cannot be written.

    Example:
        >>> export_file(memory.caller("alice"), "alice.jsonl")
    """
    pieces = export_text(source, format=format)
    with replacing(path, runtime_of(source).db) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)


def export_text(source: Caller | Memory, *, format: Format = "jsonl") -> Iterator[str]:
    """Return an export piece by piece, to stream it without holding all of it in memory.

    Args:
        source: A `Caller` for that caller's data, or a `Memory` for every caller's.
        format: "jsonl", which `import_files` can read back, or "markdown", for people to read.

    Returns:
        Pieces of text, each made of whole lines. The store is read as they are taken, so keep it open.

    Raises:
        InvalidInput: The format is unknown.
        StorageError: The store cannot be read.

    Example:
        >>> sys.stdout.writelines(export_text(memory.caller("alice"), format="markdown"))
    """
    if format not in ("jsonl", "markdown"):
        raise InvalidInput(f"The export format must be jsonl or markdown, not {format!r:.40}.", param="format")
    records = _records(source)
    return _in_pieces(readable.render(records) if format == "markdown" else map(_line, records))


def _line(record: Fields) -> str:
    # Some programs take these three characters for line ends.
    return dump_json(record).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"


def _in_pieces(lines: Iterator[str]) -> Iterator[str]:
    piece, size = [], 0
    for line in lines:
        piece.append(line)
        size += len(line)
        if size >= _PIECE_CHARS:
            yield "".join(piece)
            piece, size = [], 0
    yield "".join(piece)


def _record(kind: str, caller: str, **fields: Any) -> Fields:
    return {"record": kind, "caller": caller, **to_json(fields)}


def _records(source: Caller | Memory) -> Iterator[Fields]:
    runtime = runtime_of(source)
    names = source.callers() if isinstance(source, Memory) else [source.name]
    header = {"format": FORMAT, "version": VERSION, "all_callers": isinstance(source, Memory)}
    yield {"record": "export", **header, "exported_at": to_json(from_micros(now_micros()))}
    if isinstance(source, Memory) or source.name == COMMON.keeper:
        yield from _ledger(runtime.db, COMMON)
    if isinstance(source, Memory) or (runtime.scope_of(source.name).is_shared and source.name == SHARED.keeper):
        yield from _ledger(runtime.db, SHARED)
        yield from _marks(runtime.db, SHARED.key)
    elif runtime.scope_of(source.name).is_shared:
        # The history of shared facts holds other callers' names and reasons.
        for fact in source.facts.list():
            shown = {key: getattr(fact, key) for key in ("id", "text", "topic", "pinned", "created_at")}
            shown |= {key: value for key in OPTIONAL_FIELDS if (value := getattr(fact, key))}
            yield _record("fact", source.name, **shown)
    for name in names:
        with runtime.db.read(name) as tx:
            state = callers.state(tx, name)
            wiped = len(FactReader(tx, Scope(name)).log(before=state.history_start + 1))
        yield _record("caller", name, memory_enabled=bool(state.memory_enabled), before_wipe=wiped)
        yield from _ledger(runtime.db, Scope(name))
        yield from _conversations(runtime.db, name)
        yield from _suggestions(runtime.db, name)
        yield from _marks(runtime.db, name)
    yield {"record": "end"}


def _ledger(database: Database, scope: Scope) -> Iterator[Fields]:
    position = 0
    while True:
        with database.read() as tx:
            reader = FactReader(tx, scope)
            entries = reader.log(after=position, limit=_PAGE)
            items = reader.items(entries)
        for item in items:
            fields = item_to_json(item)
            fields |= {key: from_micros(fields[key]) for key in ITEM_TIMES if key in fields}
            if scope.is_common:
                yield _record(fields.pop("kind"), EVERYONE, common=True, **fields)
            else:
                yield _record(fields.pop("kind"), scope.key, **fields)
        if len(entries) < _PAGE:
            return
        position = entries[-1].position


def _conversations(database: Database, caller: str) -> Iterator[Fields]:
    with database.read(caller) as tx:
        ids, fact_ids = catalog.ids_oldest_first(tx, caller), fact_links.facts_by_message(tx, caller)
        has_turns = turn_records.count(tx, caller, TurnFilter()) > 0
    for id in ids:
        yield from _conversation(database, caller, id, fact_ids)
        yield from _turns(database, caller, id) if has_turns else ()


def _turns(database: Database, caller: str, conversation_id: str) -> Iterator[Fields]:
    cursor = None
    # The cursor is a turn's id, which is not found if the conversation is deleted meanwhile.
    with contextlib.suppress(NotFound):
        while True:
            with database.read(caller) as tx:
                page = turn_records.page(tx, caller, TurnFilter(conversation_id), cursor, _PAGE)
            yield from (_record("turn", caller, conversation_id=conversation_id, turn=turn) for turn in page)
            if (cursor := page.cursor) is None:
                return


def _conversation(database: Database, caller: str, id: str, fact_ids: dict[str, list[str]]) -> Iterator[Fields]:
    # Read all the messages' places in one snapshot, so that a `clear` meanwhile cannot lose or repeat any.
    with database.read(caller) as tx:
        if (info := catalog.find(tx, caller, id)) is None:
            return
        last_position, keeping = catalog.last_position(tx, caller, id), catalog.keeping(tx, caller, id)
        cleared = {archive.id: archive.created_at for archive in archives.listing(tx, caller, id)}
        waiting = iter(places.in_conversation(tx, caller, id))
    kept = ("id", "name", "named_by_model", "memory_enabled", "model", "metadata", "created_at", "updated_at")
    fields = {key: getattr(info, key) for key in kept} | ({"project": info.project} if info.project else {})
    fields |= {} if keeping is Keeping.UNCONFIRMED else {"retention": keeping.name.lower()}
    yield _record("conversation", caller, **fields, last_position=last_position, archives=cleared)
    while part := {place.id: place for place in itertools.islice(waiting, _MESSAGES)}:
        with database.read(caller) as tx:
            found = reading.by_id(tx, caller, part)
            asides = passages.asides_among(tx, caller, [each.first_passage for each in part.values()])
        for message, place in ((found[each], place) for each, place in part.items() if each in found):
            yield _record(
                "message",
                caller,
                **{key: getattr(message, key) for key in ("conversation_id", "id", "position", "turn_id", "withheld")},
                **{key: value for key in ("withheld_parts", "preloaded") if (value := getattr(message, key))},
                archive_id=place.archive_id or None,
                recallable=not (message.text.strip() and place.passage_count and place.first_passage in asides),
                fact_ids=fact_ids.get(message.id, []),
                notes=message.notes,
                message=_chat_message(message),
            )
    with database.read(caller) as tx:
        latest = catalog.find(tx, caller, id)
        unchanged = latest is not None and latest.version == info.version
        parts = [*cleared, reading.LIVE] if unchanged else []
        written = [(at, each) for at in parts for each in summaries.listing(tx, caller, id, archive_id=at)]
    for archive_id, summary in written:
        if summary.through <= last_position:
            fields = dataclasses.asdict(summary)
            yield _record("summary", caller, conversation_id=id, archive_id=archive_id or None, **fields)


def _chat_message(message: Message) -> Fields:
    optional = {
        "name": message.name,
        "tool_calls": list(map(write_call, message.tool_calls)),
        "tool_call_id": message.tool_call_id,
        "metadata": message.metadata,
    }
    given = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": message.content, **given, "timestamp": message.timestamp, **message.extra}


def _suggestions(database: Database, caller: str) -> Iterator[Fields]:
    """Those of statements are left out: a restored store finds them again in its messages."""
    after = None
    while True:
        with database.read(caller) as tx:
            if not (found := suggestion_marks.page(tx, caller, after, _PAGE)):
                waiting = stored.listing(tx, caller)
                break
        yield _record("suggestion_marks", caller, marks=found)
        after = found[-1]
    yield from (_record("suggestion", caller, **vars(each)) for each in waiting)


def _restore_would_add(tx: Transaction, caller: str, source: str, item: str, target: str) -> bool:
    """Tell whether restoring the export adds this mark anyway. If it were exported, a restored copy would differ."""
    if not source.startswith(marks.RESTORED):
        return False
    if item != marks.ITSELF:
        return True
    info = catalog.find(tx, caller, target)
    return info is not None and source == marks.restored(info.id, to_micros(info.created_at))


def _marks(database: Database, caller: str) -> Iterator[Fields]:
    after = None
    while True:
        with database.read(caller) as tx:
            found = marks.page(tx, caller, after, _PAGE)
            needed = [row for row in found if not _restore_would_add(tx, caller, *row)]
        for source, group in itertools.groupby(needed, lambda row: row[0]):
            yield _record("imported", caller, source=source, items={item: target for _, item, target in group})
        if len(found) < _PAGE:
            return
        after = found[-1][:2]
