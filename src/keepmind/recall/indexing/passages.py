"""The stored half of the keyword index: a row of terms for each passage of a message."""

import enum
import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from sqlalchemy import ColumnElement, TableClause, bindparam, delete, select, update

from keepmind.recall.indexing import changes
from keepmind.recall.tables import passages, statements, token_bits, vectors
from keepmind.recall.terms import index_terms, pack, terms_of
from keepmind.recall.values import ROLES
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, among

PASSAGE_CHARS = 700
_SHORTEST_CUT = 400
_BREAKS = [re.compile(rf"(?s).*{end}") for end in (r"\n\n", r"(?:[.!?]\s|\n|[。！？])", r"\s", r"[^\w-]")]


class Hidden(enum.IntFlag):
    """Why a passage cannot be recalled. Its terms stay, so that forgetting can still find its message.

    `ASIDE` marks a message's other text, such as its metadata, which is never recalled.
    """

    ARCHIVED = 1
    WITHHELD = 2
    ASIDE = 4


class Passage(NamedTuple):
    """A stretch of a message's text, with its packed terms. They begin with those of the speaker's name."""

    start: int
    end: int
    speaker: bytes
    terms: bytes
    aside: bool = False
    withheld: bool = False


class PlacedMessage(NamedTuple):
    """A message's passages, with its place in the conversation."""

    message_id: str
    role: str
    position: int
    at: int
    hidden: int
    passages: Sequence[Passage]


def _chosen(table: TableClause) -> ColumnElement[bool]:
    return (table.c.caller == bindparam("owner")) & among(table.c.number, "numbers")


_INSERT = Insert(passages)
_MARK = (
    update(passages)
    .where(_chosen(passages))
    .values(hidden=passages.c.hidden.op("&")(bindparam("keep")).op("|")(bindparam("add")))
)
_FLAGS = select(passages.c.number, passages.c.hidden).where(_chosen(passages))
_TERMS = (
    select(*passages.c["number", "message_id", "speaker", "terms"])
    .where(passages.c.caller == bindparam("owner"))
    .order_by(passages.c.number)
)
TABLE_NAME = passages.name
_DELETE = [delete(table).where(_chosen(table)) for table in (passages, vectors, token_bits, statements)]


def split(text: str, speaker: str | None, aside: str, withheld: Sequence[tuple[int, int]] = ()) -> list[Passage]:
    """Cut a message into passages. `aside` is its other text, such as metadata, which is never recalled.

    The `withheld` spans of the text get passages of their own, so that no other passage has a word of them.
    """
    name = pack(terms_of(speaker)) if speaker else b""
    edges = [0, *itertools.chain.from_iterable(withheld), len(text)]
    found = [
        Passage(at + start, at + end, name, name + pack(index_terms(text[at + start : at + end])), withheld=bool(odd))
        for odd, (at, until) in zip(itertools.cycle((0, 1)), itertools.pairwise(edges))
        for start, end in _spans(text[at:until])
    ]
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
    """Store the passages under consecutive numbers. `first` is the caller's next unused number."""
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
            "hidden": int(message.hidden | _own_flags(passage)),
            "speaker": passage.speaker,
            "terms": passage.terms,
            "role": ROLES.index(message.role),
        }
        for number, (message, passage) in enumerate(flat, first)
    ]
    tx.run_many(_INSERT, rows)
    callers.set_last_passage(tx, caller, first + len(rows) - 1)


def _own_flags(passage: Passage) -> int:
    return Hidden.ASIDE if passage.aside else Hidden.WITHHELD if passage.withheld else 0


def mark(tx: Transaction, caller: str, numbers: list[int], reason: Hidden, *, hidden: bool) -> None:
    """Set or clear one reason for which these passages are hidden. Clearing it makes the index load again."""
    tx.execute(_MARK, owner=caller, numbers=numbers, keep=~int(reason), add=int(reason) if hidden else 0)
    if hidden or not numbers:
        changes.note_removed(tx, caller, numbers)
    else:
        changes.note_rewritten(tx, caller)


def erase(tx: Transaction, caller: str, numbers: list[int]) -> None:
    """Delete these passages, with their vectors and statements."""
    for statement in _DELETE:
        tx.execute(statement, owner=caller, numbers=numbers)
    changes.note_removed(tx, caller, numbers)


def asides_among(tx: Transaction, caller: str, numbers: list[int]) -> set[int]:
    """Return those of the passage `numbers` that are marked `Hidden.ASIDE`."""
    return {number for number, hidden in tx.execute(_FLAGS, owner=caller, numbers=numbers) if hidden & Hidden.ASIDE}


def all_terms(tx: Transaction, caller: str) -> Iterator[tuple[int, str, bytes]]:
    """Yield each passage's number, message id and packed terms, without the speaker's. Hidden ones are included."""
    for number, message_id, speaker, terms in tx.execute(_TERMS, owner=caller):
        yield number, message_id, terms[len(speaker) :]


def numbers_in(spans: Iterable[Sequence[int]]) -> list[int]:
    """Return all the passage numbers in these pairs of `first_passage` and `passage_count`."""
    return [number for first, count in spans for number in range(first, first + count)]
