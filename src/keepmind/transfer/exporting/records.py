"""All that the store holds of a caller, as records. Each is read in a short transaction, so erasure never waits."""

import contextlib
import dataclasses
import itertools
import os
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal

from sqlalchemy import bindparam, select, tuple_

from keepmind._util.checks import EVERYONE, OWNER, dump_json
from keepmind._util.clock import from_micros, now_micros, to_micros
from keepmind.api.caller import Caller
from keepmind.api.memory import Memory
from keepmind.conversations import archives, catalog, reading, summaries
from keepmind.errors import InvalidInput, NotFound
from keepmind.facts.queries import FactReader
from keepmind.messages.message import Message
from keepmind.recall.indexing.passages import Hidden
from keepmind.store import callers, tables
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Statement, among
from keepmind.transfer import marks
from keepmind.transfer.exporting import readable
from keepmind.transfer.exporting.files import replacing
from keepmind.transfer.restoring.schema import FORMAT, VERSION
from keepmind.turns.records import Turns
from keepmind.values import to_json

Format = Literal["jsonl", "markdown"]
Fields = dict[str, Any]

_PAGE = 500
_MESSAGES = 50
_PIECE_CHARS = 64 * 1024
_messages, _passages = tables.messages.c, tables.passages.c
_PLACES = Statement(
    select(_messages.id, _messages.archive_id)
    .where(_messages.caller == bindparam("caller"), _messages.conversation_id == bindparam("conversation"))
    .order_by(_messages.position)
)
_FIRST_PASSAGE = select(_passages.hidden).where(
    _passages.caller == _messages.caller, _passages.number == _messages.first_passage, _messages.passage_count > 0
)
_HIDDEN = Statement(
    select(_messages.id, _FIRST_PASSAGE.scalar_subquery()).where(
        _messages.caller == bindparam("caller"), among(_messages.id, "ids")
    )
)


def export_file(source: Caller | Memory, path: str | os.PathLike[str], *, format: Format = "jsonl") -> None:
    """Write one caller's data, or with a `Memory` every caller's. The file appears only once it is whole."""
    pieces = export_text(source, format=format)
    database = (source if isinstance(source, Memory) else source.memory).db
    with replacing(path, database) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(pieces)


def export_text(source: Caller | Memory, *, format: Format = "jsonl") -> Iterator[str]:
    """The export in pieces of whole lines, for a stream."""
    if format not in ("jsonl", "markdown"):
        raise InvalidInput(f"The export format must be jsonl or markdown, not {format!r:.40}.", param="format")
    records = _records(source)
    return _gathered(readable.render(records) if format == "markdown" else map(_line, records))


def _line(record: Fields) -> str:
    # Some programs end a line at these too.
    return dump_json(record).replace("\u2028", "\\u2028").replace("\u2029", "\\u2029").replace("\x85", "\\u0085") + "\n"


def _gathered(lines: Iterator[str]) -> Iterator[str]:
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
    memory = source if isinstance(source, Memory) else source.memory
    names = source.callers() if isinstance(source, Memory) else [source.name]
    header = {"format": FORMAT, "version": VERSION, "all_callers": source is memory}
    yield {"record": "export", **header, "exported_at": to_json(from_micros(now_micros()))}
    if isinstance(source, Memory) or (source.facts.scope == EVERYONE and source.name == OWNER):
        yield from _ledger(memory.db, EVERYONE)
        yield from _marks(memory.db, EVERYONE)
    elif source.facts.scope == EVERYONE:
        # The history of shared facts holds other callers' names and reasons.
        for fact in source.facts.list():
            shown = {key: getattr(fact, key) for key in ("id", "text", "topic", "pinned", "created_at")}
            yield _record("fact", source.name, **shown)
    for name in names:
        with memory.db.read() as tx:
            state = callers.state(tx, name)
            wiped = len(FactReader(tx, name).log(before=state.history_start + 1))
        yield _record("caller", name, memory_enabled=bool(state.memory_enabled), before_wipe=wiped)
        yield from _ledger(memory.db, name)
        yield from _conversations(memory.caller(name))
        yield from _marks(memory.db, name)
    yield {"record": "end"}


def _ledger(database: Database, scope: str) -> Iterator[Fields]:
    position = 0
    while True:
        with database.read() as tx:
            reader = FactReader(tx, scope)
            entries = reader.log(after=position, limit=_PAGE)
            items = reader.items(entries)
        for item in items:
            fields = dataclasses.asdict(item)
            if "at" in fields:
                fields["at"] = from_micros(fields["at"])
            yield _record(type(item).__name__.lower(), scope, **fields)
        if len(entries) < _PAGE:
            return
        position = entries[-1].position


def _conversations(owner: Caller) -> Iterator[Fields]:
    database, caller = owner.memory.db, owner.name
    rows, sources = tables.conversations.c, tables.fact_sources.c
    fact_ids: defaultdict[str, list[str]] = defaultdict(list)
    with database.read() as tx:
        oldest_first = select(rows.id).where(rows.caller == caller).order_by(rows.created_at, rows.id)
        ids = tx.execute(oldest_first).scalars().all()
        links = select(sources.message_id, sources.fact_id).where(sources.caller == caller).order_by(sources.fact_id)
        for link in tx.execute(links):
            fact_ids[link.message_id].append(link.fact_id)
    has_turns = Turns(owner.memory).count(owner) > 0
    for id in ids:
        yield from _conversation(database, caller, id, fact_ids)
        yield from _turns(owner, id) if has_turns else ()


def _turns(caller: Caller, conversation_id: str) -> Iterator[Fields]:
    turns, cursor = Turns(caller.memory), None
    # The cursor is a turn, which goes if its conversation is deleted meanwhile.
    with contextlib.suppress(NotFound):
        while True:
            page = turns.list(caller, conversation_id, before=cursor, limit=_PAGE)
            yield from (_record("turn", caller.name, conversation_id=conversation_id, turn=turn) for turn in page)
            if (cursor := page.cursor) is None:
                return


def _conversation(database: Database, caller: str, id: str, fact_ids: dict[str, list[str]]) -> Iterator[Fields]:
    # Where the messages stand is read at once, so that a clear meanwhile neither loses nor doubles them.
    with database.read() as tx:
        if (info := catalog.find(tx, caller, id)) is None:
            return
        last_position = catalog.last_position(tx, caller, id)
        cleared = {archive.id: archive.created_at for archive in archives.listing(tx, caller, id)}
        places = dict(tx.run(_PLACES, caller=caller, conversation=id))
    kept = ("id", "name", "named_by_model", "memory_enabled", "model", "metadata", "created_at", "updated_at")
    fields = {key: getattr(info, key) for key in kept}
    yield _record("conversation", caller, **fields, last_position=last_position, archives=cleared)
    waiting = iter(places)
    while ids := list(itertools.islice(waiting, _MESSAGES)):
        with database.read() as tx:
            found = reading.by_id(tx, caller, ids)
            hidden = dict(tx.run(_HIDDEN, caller=caller, ids=ids))
        for message in (found[each] for each in ids if each in found):
            yield _record(
                "message",
                caller,
                **{key: getattr(message, key) for key in ("conversation_id", "id", "position", "turn_id", "withheld")},
                archive_id=places[message.id] or None,
                recallable=not (message.text.strip() and (hidden[message.id] or 0) & Hidden.ASIDE),
                fact_ids=fact_ids.get(message.id, []),
                notes=message.notes,
                message=_chat_message(message),
            )
    with database.read() as tx:
        latest = catalog.find(tx, caller, id)
        unchanged = latest is not None and latest.version == info.version
        parts = [*cleared, reading.LIVE] if unchanged else []
        written = [(part, each) for part in parts for each in summaries.listing(tx, caller, id, archive_id=part)]
    for part, summary in written:
        if summary.through <= last_position:
            yield _record("summary", caller, conversation_id=id, archive_id=part or None, **dataclasses.asdict(summary))


def _chat_message(message: Message) -> Fields:
    calls = [
        {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
        for call in message.tool_calls
    ]
    optional = {
        "name": message.name,
        "tool_calls": calls,
        "tool_call_id": message.tool_call_id,
        "metadata": message.metadata,
    }
    given = {key: value for key, value in optional.items() if value}
    return {"role": message.role, "content": message.content, **given, "timestamp": message.timestamp, **message.extra}


def _goes_without_saying(tx: Transaction, caller: str, source: str, item: str, target: str) -> bool:
    """Marks of what stands here as an export of ours had it would make each copy of a store differ from the last."""
    if not source.startswith(marks.RESTORED):
        return False
    if item != marks.ITSELF:
        return True
    info = catalog.find(tx, caller, target)
    return info is not None and source == marks.restored(info.id, to_micros(info.created_at))


def _marks(database: Database, caller: str) -> Iterator[Fields]:
    rows = marks.imported.c
    statement = select(rows.source, rows.item, rows.target).where(rows.caller == caller)
    statement = statement.order_by(rows.source, rows.item).limit(_PAGE)
    page = statement
    while True:
        with database.read() as tx:
            found = tx.execute(page).all()
            needed = [row for row in found if not _goes_without_saying(tx, caller, *row)]
        for source, group in itertools.groupby(needed, lambda row: row.source):
            yield _record("imported", caller, source=source, items={row.item: row.target for row in group})
        if len(found) < _PAGE:
            return
        page = statement.where(tuple_(rows.source, rows.item) > (found[-1].source, found[-1].item))
