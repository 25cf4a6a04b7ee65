"""Writing, reading and searching transcripts."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from keepmind._util.checks import check_count, check_flag, check_id
from keepmind.backend.protocol import NewMessages, Surroundings
from keepmind.contexts import replay, searching
from keepmind.contexts.searching import Hits
from keepmind.conversations import archives, catalog, periods, reading, removal, summaries
from keepmind.conversations.reading import PageRequest
from keepmind.conversations.summaries import Summary
from keepmind.errors import InvalidInput
from keepmind.messages.drafts import Draft, read_messages
from keepmind.messages.message import Message
from keepmind.recall.values import SearchFilter
from keepmind.recording.recorder import Recorder
from keepmind.recording.values import Outcome
from keepmind.runtime import Runtime
from keepmind.store.database import Transaction
from keepmind.values import Page

_PART = 50


@dataclass(frozen=True)
class LocalMessages:
    runtime: Runtime

    def append(self, caller: str, id: str, messages: NewMessages) -> list[Message]:
        return self._store(caller, id, self._drafts(caller, id, messages))

    def preload(self, caller: str, id: str, messages: NewMessages, mark: bool) -> list[Message]:
        is_list = isinstance(messages, Iterable) and not isinstance(messages, Mapping)
        given: list[Any] = list(messages) if is_list else [messages]
        for index, message in enumerate(given):
            if isinstance(message, Mapping) and message.get("timestamp") is None:
                where = f"messages[{index}].timestamp"
                raise InvalidInput(f"{where} is missing. Write it like 2026-03-02T08:00:00Z.", param=where)
        drafts = sorted(self._drafts(caller, id, given), key=lambda draft: draft.at or 0)
        marked = [replace(draft, preloaded=True) for draft in drafts] if check_flag(mark, "mark") else drafts
        return self._store(caller, id, marked)

    def record(self, caller: str, id: str, history: Sequence[Mapping[str, Any]], rewind: bool) -> Outcome:
        return Recorder(self.runtime, caller, id, history).record(rewind=check_flag(rewind, "rewind"))

    def compare(self, caller: str, id: str, history: Sequence[Mapping[str, Any]], rewind: bool) -> Outcome:
        return Recorder(self.runtime, caller, id, history).compare(rewind=check_flag(rewind, "rewind"))

    def page(self, caller: str, id: str, request: PageRequest) -> Page[Message]:
        """With `max_chars` it reads in parts and ends early, since a thousand messages could be a gigabyte."""
        limit = check_count(request.limit, "limit")
        if request.max_chars is None:
            return self._read(caller, id, replace(request, limit=limit))
        found: tuple[Message, ...] = ()
        room = check_count(request.max_chars, "max_chars")
        while True:
            part = self._read(caller, id, replace(request, limit=min(_PART, limit - len(found))))
            found = found + part.items if request.forwards else part.items + found
            room -= sum(len(str((each.content, each.metadata, each.tool_calls, each.extra))) for each in part)
            if not part.has_more or len(found) == limit or room < 0:
                return Page(found, part.cursor)
            request = replace(request, after=part.cursor) if request.forwards else replace(request, before=part.cursor)

    def around(self, caller: str, id: str, message_id: str, limit: int, max_chars: int | None) -> Surroundings:
        middle = self.get(caller, id, message_id)
        request = PageRequest(limit, archive=middle.archive_id, max_chars=max_chars)
        older = self.page(caller, id, replace(request, before=middle.id))
        newer = self.page(caller, id, replace(request, after=middle.id, forwards=True))
        both = (*older, middle, *newer)
        start = max(0, min(len(older) - limit // 2, len(both) - limit))
        has_older, has_newer = start > 0 or older.has_more, start + limit < len(both) or newer.has_more
        return Surroundings(both[start : start + limit], both[start].id if has_older else None, has_older, has_newer)

    def get(self, caller: str, id: str, message_id: str) -> Message:
        with self.runtime.db.read(caller, within=id) as tx:
            return self.runtime.resolve(tx, caller, [reading.get(tx, caller, id, check_id(message_id))])[0]

    def get_many(self, caller: str, message_ids: Sequence[str]) -> list[Message]:
        wanted = [check_id(id) for id in message_ids]

        def read(tx: Transaction) -> list[Message]:
            found = reading.by_id(tx, caller, wanted)
            return self.runtime.resolve(tx, caller, [found[id] for id in wanted if id in found])

        if len(wanted) <= 2:  # A turn with no tool call, whose messages refer to nothing.
            return self.runtime.db.read_briefly(caller, read)
        with self.runtime.db.read(caller) as tx:
            return read(tx)

    def delete(self, caller: str, id: str, message_id: str) -> None:
        with self.runtime.db.write(caller, within=id) as tx:
            removal.erase_messages(tx, caller, [reading.get(tx, caller, id, check_id(message_id)).id])

    def summaries(self, caller: str, id: str, archive: str | None) -> list[Summary]:
        with self.runtime.db.read(caller, within=id) as tx:
            return summaries.listing(tx, caller, id, archive_id=_archive_id(tx, caller, id, archive))

    def recall(self, caller: str, query: str, limit: int, within: SearchFilter) -> Hits:
        return searching.recall(self.runtime, caller, query, limit, within)

    def said(self, caller: str, limit: int, within: SearchFilter) -> tuple[list[Message], int]:
        with self.runtime.db.read(caller) as tx:
            return periods.said(tx, caller, searching.checked(self.runtime, within), check_count(limit, "limit"))

    def _drafts(self, caller: str, id: str, messages: NewMessages) -> list[Draft]:
        was_asked = partial(self.runtime.handed_out.is_latest, caller, id)
        return read_messages(replay.own_words(messages, replay.reader_of(self.runtime.db, caller, id), was_asked))

    def _store(self, caller: str, id: str, drafts: list[Draft]) -> list[Message]:
        with self.runtime.db.write(caller, within=id) as tx:
            return self.runtime.resolve(tx, caller, self.runtime.transcripts.append(tx, caller, id, drafts))

    def _read(self, caller: str, id: str, request: PageRequest) -> Page[Message]:
        with self.runtime.db.read(caller, within=id) as tx:
            page = reading.page(tx, caller, id, request, _archive_id(tx, caller, id, request.archive))
            return Page(tuple(self.runtime.resolve(tx, caller, page)), page.cursor)


def _archive_id(tx: Transaction, caller: str, id: str, archive: str | None) -> str:
    catalog.get(tx, caller, id)
    if archive is None:
        return reading.LIVE
    archives.require(tx, caller, id, check_id(archive, "archive"))
    return archive
