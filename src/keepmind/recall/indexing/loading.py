"""Reading the index's rows as whole columns.

The database joins each column into one value. That spares Python an object for every cell, and lets other
threads run meanwhile.
"""

from typing import Any, NamedTuple

import numpy as np
from sqlalchemy import Subquery, TableClause, bindparam, func, select

from keepmind.recall.arrays import Ints
from keepmind.recall.tables import passages, vectors
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement, joined_bytes, joined_hex, joined_lines

# Rows are read in parts, so that loading needs little more memory than the index.
PASSAGE_PART, VECTOR_PART = 25_000, 4_000


class PassageColumns(NamedTuple):
    """Consecutive passages, by column. `terms` has their terms end to end, and `term_counts` how many each has."""

    numbers: Ints
    positions: Ints
    times: Ints
    roles: Ints
    term_counts: Ints
    conversation_ids: list[str]
    speakers: list[str]
    """Each speaker's packed terms, in hexadecimal."""
    terms: Ints


class VectorColumns(NamedTuple):
    """Consecutive vectors, by column. `pieces` has their word pieces end to end, counted by `piece_counts`."""

    numbers: Ints
    piece_counts: Ints
    pooled: Ints
    pieces: Ints


def _part(table: TableClause, size: int, *conditions: Any) -> Subquery:
    after = (table.c.caller == bindparam("caller"), table.c.number > bindparam("after"))
    return select(table).where(*after, *conditions).order_by(table.c.number).limit(size).subquery()


_P = _part(passages, PASSAGE_PART, passages.c.hidden == 0).c
_PASSAGES = Statement(
    select(
        *map(joined_lines, (_P.number, _P.position, _P.at, _P.role, func.length(_P.terms), _P.conversation_id)),
        joined_hex(_P.speaker),
        joined_bytes(_P.terms),
    )
)
_V = _part(vectors, VECTOR_PART).c
_VECTORS = Statement(
    select(
        joined_lines(_V.number), joined_lines(func.length(_V.pieces)), joined_bytes(_V.pooled), joined_bytes(_V.pieces)
    )
)


def passages_after(tx: Transaction, caller: str, number: int) -> PassageColumns | None:
    """Read the next passages after `number` that are not hidden, or return `None` if there are none."""
    numbers, positions, times, roles, sizes, conversation_ids, speakers, terms = tx.run(
        _PASSAGES, caller=caller, after=number
    )[0]
    if numbers is None:
        return None
    return PassageColumns(
        _integers(numbers),
        _integers(positions),
        _integers(times),
        _integers(roles),
        _integers(sizes) // 4,
        conversation_ids.split("\n"),
        (speakers or "").split("\n"),
        np.frombuffer(terms or b"", np.uint32),
    )


def vectors_after(tx: Transaction, caller: str, number: int, width: int) -> VectorColumns | None:
    """Read the next vectors after passage `number`, or return `None` if there are none."""
    numbers, sizes, pooled, pieces = tx.run(_VECTORS, caller=caller, after=number)[0]
    if numbers is None:
        return None
    matrix = np.frombuffer(pooled, np.int8).reshape(-1, width)
    return VectorColumns(_integers(numbers), _integers(sizes) // 4, matrix, np.frombuffer(pieces or b"", np.uint32))


def _integers(lines: str) -> Ints:
    return np.fromstring(lines, np.int64, sep="\n")
