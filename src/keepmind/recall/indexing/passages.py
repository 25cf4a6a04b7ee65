"""The stored half of the keyword index: a row of terms for each passage of a message."""

import enum
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, TableClause, bindparam, delete, update

from keepmind.recall.terms import pack, terms_of
from keepmind.store import callers, tables
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, among, insert_row
from keepmind.store.tables import passages

PASSAGE_CHARS = 700
_SHORTEST_CUT = 400
_BREAKS = [re.compile(rf"(?s).*{end}") for end in (r"\n\n", r"(?:[.!?]\s|\n|[。！？])", r"\s", r"[^\w-]")]


class Hidden(enum.IntFlag):
    """Why a passage is out of recall. Its terms stay, so that forgetting can still find the message."""

    ARCHIVED = 1
    WITHHELD = 2
    ASIDE = 4


class Passage(NamedTuple):
    start: int
    end: int
    speaker: bytes
    terms: bytes
    aside: bool = False


class PlacedMessage(NamedTuple):
    """A message's passages, and where the message stands."""

    message_id: str
    position: int
    at: int
    hidden: int
    passages: Sequence[Passage]


def _chosen(table: TableClause) -> ColumnElement[bool]:
    return (table.c.caller == bindparam("owner")) & among(table.c.number, "numbers")


_INSERT = insert_row(passages)
_ADVANCE = Statement(
    update(tables.callers).where(tables.callers.c.caller == bindparam("owner")).values(passages=bindparam("last"))
)
_MARK = Statement(
    update(passages)
    .where(_chosen(passages))
    .values(hidden=passages.c.hidden.op("&")(bindparam("keep")).op("|")(bindparam("add")))
)
_DELETE = [Statement(delete(table).where(_chosen(table))) for table in (passages, tables.vectors, tables.token_bits)]


def split(text: str, speaker: str | None, aside: str) -> list[Passage]:
    """Cut a message into passages. `aside` is its other text, such as metadata, which is never recalled."""
    name = pack(terms_of(speaker)) if speaker else b""
    found = [Passage(start, end, name, name + pack(terms_of(text[start:end]))) for start, end in _spans(text)]
    if aside and (terms := terms_of(aside)):
        found.append(Passage(0, 0, b"", pack(terms), aside=True))
    return found


def _spans(text: str) -> Iterable[tuple[int, int]]:
    start = 0
    while start < len(text):
        end = len(text)
        if end - start > PASSAGE_CHARS + 100:
            cuts = (pattern.match(text, start + _SHORTEST_CUT, start + PASSAGE_CHARS + 50) for pattern in _BREAKS)
            end = next((cut.end() for cut in cuts if cut), start + PASSAGE_CHARS)
        if not text[start:end].isspace():
            yield start, end
        start = end


def add(tx: Transaction, caller: str, conversation_id: str, placed: Sequence[PlacedMessage], first: int) -> None:
    """Store the passages under consecutive numbers. `first` is one past the caller's counter."""
    flat = ((message, passage) for message in placed for passage in message.passages)
    rows = [
        {
            "caller": caller,
            "number": number,
            "message_id": message.message_id,
            "conversation_id": conversation_id,
            "position": message.position,
            "at": message.at,
            "span_start": passage.start,
            "span_end": passage.end,
            "hidden": int(message.hidden | Hidden.ASIDE if passage.aside else message.hidden),
            "speaker": passage.speaker,
            "terms": passage.terms,
        }
        for number, (message, passage) in enumerate(flat, first)
    ]
    tx.run_many(_INSERT, rows)
    tx.run(_ADVANCE, owner=caller, last=first + len(rows) - 1)


def mark(tx: Transaction, caller: str, numbers: list[int], reason: Hidden, *, hidden: bool) -> None:
    tx.run(_MARK, owner=caller, numbers=numbers, keep=~int(reason), add=int(reason) if hidden else 0)
    invalidate(tx, caller)


def erase(tx: Transaction, caller: str, numbers: list[int]) -> None:
    for statement in _DELETE:
        tx.run(statement, owner=caller, numbers=numbers)
    invalidate(tx, caller)


def invalidate(tx: Transaction, caller: str) -> None:
    """Make every process load this caller's index again."""
    callers.change(tx, caller, index_epoch=callers.new_epoch())


def numbers_in(spans: Iterable[Sequence[int]]) -> list[int]:
    """Messages' `first_passage` and `passage_count`, spelt out."""
    return [number for first, count in spans for number in range(first, first + count)]
