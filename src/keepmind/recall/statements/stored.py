"""The stored statements. Each caller's row records the last passage that has been searched for them."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import bindparam, delete, select

from keepmind.recall.indexing.passages import Hidden
from keepmind.recall.statements.recogniser import Recognised, UserPassage
from keepmind.recall.tables import passages, statements, token_bits
from keepmind.recall.values import ROLES, ReadTexts
from keepmind.store import callers
from keepmind.store.database import Transaction
from keepmind.store.statement import Insert, Statement, among

_BITS = (
    select(token_bits.c.bits)
    .where(token_bits.c.caller == passages.c.caller, token_bits.c.number == passages.c.number)
    .scalar_subquery()
)
_OF_USER = select(*passages.c["number", "message_id", "span_start", "span_end"], _BITS).where(
    passages.c.caller == bindparam("caller"),
    passages.c.role == ROLES.index("user"),
    passages.c.hidden.op("&")(int(Hidden.WITHHELD | Hidden.ASIDE)) == 0,
)
_BETWEEN = _OF_USER.where(passages.c.number > bindparam("after"), passages.c.number <= bindparam("through"))
_NUMBERED = _OF_USER.where(among(passages.c.number, "numbers"))
_AFTER = Statement(
    select(*statements.c[Recognised._fields])
    .where(statements.c.caller == bindparam("caller"), statements.c.number > bindparam("after"))
    .order_by(statements.c.number, statements.c.span_start)
)
_PLACES = (
    select(passages.c.message_id, statements.c.span_start, statements.c.span_end)
    .join_from(
        statements, passages, (passages.c.caller == statements.c.caller) & (passages.c.number == statements.c.number)
    )
    .where(statements.c.caller == bindparam("caller"), passages.c.hidden == 0)
)
_INSERT = Insert(statements)


def passages_between(tx: Transaction, caller: str, after: int, through: int, read: ReadTexts) -> list[UserPassage]:
    """Return the user's passages in this range of numbers."""
    return _with_texts(tx, caller, tx.execute(_BETWEEN, caller=caller, after=after, through=through).all(), read)


def passages_numbered(tx: Transaction, caller: str, numbers: list[int], read: ReadTexts) -> list[UserPassage]:
    """Return the user's passages that have these numbers."""
    return _with_texts(tx, caller, tx.execute(_NUMBERED, caller=caller, numbers=numbers).all(), read)


def _with_texts(tx: Transaction, caller: str, rows: Sequence[Any], read: ReadTexts) -> list[UserPassage]:
    texts = read(tx, caller, {row[1] for row in rows})
    return [UserPassage(number, texts[id], (start, end), bits) for number, id, start, end, bits in rows]


def after(tx: Transaction, caller: str, number: int) -> list[Recognised]:
    """Return the statements of the passages after `number`, in order."""
    return list(map(Recognised._make, tx.run(_AFTER, caller=caller, after=number)))


def places(tx: Transaction, caller: str) -> list[tuple[str, tuple[int, int]]]:
    """Return the message's id and the span of each statement that is neither archived nor withheld."""
    return [(id, (start, end)) for id, start, end in tx.execute(_PLACES, caller=caller)]


def add(tx: Transaction, caller: str, found: Sequence[Recognised], recogniser: str, through: int) -> None:
    """Store what `recogniser` found up to the passage `through`. Another recogniser's statements are deleted."""
    if callers.state(tx, caller).recogniser != recogniser:
        tx.execute(delete(statements).where(statements.c.caller == caller))
    tx.run_many(_INSERT, [{"caller": caller, **each._asdict()} for each in found])
    callers.set_recognised(tx, caller, recogniser, through)
