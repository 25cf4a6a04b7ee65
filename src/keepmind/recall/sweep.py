"""Looking through all of a caller's passages, the hidden ones too, for forgetting.

A search may stop at the best few and sees only what can be recalled. A sweep lists every passage that holds a term.
"""

import contextlib
import itertools
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from sqlalchemy import bindparam, func, select

from keepmind.recall.arrays import ALL, Floats, GrowingArray, Ints, largest
from keepmind.recall.indexing.index import Index
from keepmind.recall.indexing.postings import Postings
from keepmind.recall.indexing.vectors import Vectors
from keepmind.recall.tables import passages, token_bits, vectors
from keepmind.recall.values import ROLES
from keepmind.store import callers
from keepmind.store.database import Database, Transaction
from keepmind.store.statement import Statement, among, joined_bytes, joined_lines

if TYPE_CHECKING:
    from keepmind.recall.searcher import Searcher

_PART = 25_000
# Above this many vectors, their sign bits choose which to compare.
_FULL_SCAN, _OVERSAMPLING = 20_000, 8
# A large store waits for its backlog: a few more passages would be a small part of it, for a long wait.
_SMALL, _UNENCODED_IF_SMALL, _UNENCODED_IF_LARGE = 4_096, 128, 8
_NO_ROWS = np.zeros(0, np.int64)

_P = passages.c
_IN_PART = (_P.caller == bindparam("caller"), _P.number > bindparam("after"), _P.number <= bindparam("through"))
_TERMS = Statement(
    select(joined_lines(_P.number), joined_lines(func.length(_P.terms)), joined_bytes(_P.terms)).where(
        *_IN_PART, _P.hidden >= bindparam("least_hidden")
    )
)
_PLACES = Statement(
    select(*_P["number", "message_id", "conversation_id", "position", "role", "span_start", "span_end"]).where(
        _P.caller == bindparam("caller"), among(_P.number, "numbers")
    )
)
_VECTORS = Statement(
    select(*vectors.c["number", "pooled"]).where(
        vectors.c.caller == bindparam("caller"), among(vectors.c.number, "numbers")
    )
)
_BITS = Statement(
    select(*token_bits.c["number", "bits"]).where(
        token_bits.c.caller == bindparam("caller"), among(token_bits.c.number, "numbers")
    )
)


class PassagePlace(NamedTuple):
    """Where a passage is. One that stands for a message's other text, such as its metadata, has an empty span."""

    number: int
    message_id: str
    conversation_id: str
    position: int
    role: str
    start: int
    end: int


class _Unindexed:
    """The terms and vectors of passages that no `Index` holds, under the names that an `Index` gives them."""

    def __init__(self, after: int, *, only_hidden: bool) -> None:
        self.through = after
        self._only_hidden = only_hidden
        self.number = GrowingArray(np.int64)
        self.postings = Postings()
        self.vectors: Vectors | None = None

    def refresh(self, tx: Transaction, caller: str, state: callers.CallerState, encoder: str | None) -> None:
        while self.through < state.passages:
            part = {"after": self.through, "through": min(self.through + _PART, state.passages)}
            numbers, sizes, terms = tx.run(_TERMS, caller=caller, least_hidden=int(self._only_hidden), **part)[0]
            if numbers is not None:
                self.number.extend(np.fromstring(numbers, np.int64, sep="\n"))
                self.postings.add(np.frombuffer(terms or b"", np.uint32), np.fromstring(sizes, np.int64, sep="\n") // 4)
            self.through = part["through"]
        self.postings.sort()
        if encoder:
            self._refresh_vectors(tx, caller, state, encoder)

    def _refresh_vectors(self, tx: Transaction, caller: str, state: callers.CallerState, encoder: str) -> None:
        if self.vectors is None or self.vectors.identity != encoder:
            self.vectors = Vectors(encoder)
        held, numbers = self.vectors, self.number.values
        held.resize(len(numbers))
        if state.encoder != encoder:
            return
        new = np.flatnonzero((numbers > held.loaded_through) & (numbers <= state.encoded))
        for start in range(0, len(new), _PART):
            rows = new[start : start + _PART]
            row_of = dict(zip(numbers[rows].tolist(), rows.tolist(), strict=True))
            if found := tx.run(_VECTORS, caller=caller, numbers=list(row_of)):
                matrix = np.frombuffer(b"".join(pooled for _, pooled in found), np.int8).reshape(-1, held.width)
                held.put(np.array([row_of[number] for number, _ in found]), matrix)
        held.loaded_through = state.encoded


class Sweep:
    """A caller's passages in one snapshot. Each has a row, and the methods give rows.

    Attributes:
        through: The number of the caller's last passage.
        numbers: Each row's passage number. No method gives the row of a passage that the index has removed.
        count: How many passages there are.
    """

    def __init__(self, parts: list[Index | _Unindexed], through: int) -> None:
        self.through = through
        self.numbers = np.concatenate([part.number.values for part in parts])
        self.count = sum(part.postings.count for part in parts)
        starts = itertools.accumulate((len(part.number.values) for part in parts), initial=0)
        self._parts = [(start, part) for start, part in zip(starts, parts, strict=False) if len(part.number.values)]

    def holding_all(self, wanted: list[set[int]]) -> Ints:
        """Return the rows that hold a term from each of the sets."""
        found = self._holding(wanted[-1]) if wanted else _NO_ROWS
        for terms in wanted[:-1]:
            found = np.intersect1d(found, self._holding(terms)) if len(found) else found
        return found

    def _holding(self, terms: set[int]) -> Ints:
        found = [start + part.postings.holding(term) for start, part in self._parts for term in terms]
        return np.concatenate([_NO_ROWS, *found])

    def nearest(self, pooled: Ints, count: int) -> Ints:
        """Return the `count` rows whose vectors are nearest to this one."""
        rows, cosines = _NO_ROWS, np.zeros(0, np.float32)
        for start, part in self._parts:
            if part.vectors and part.vectors.count:
                own, scores = _nearest(part.vectors, pooled, np.flatnonzero(part.postings.live), count)
                rows, cosines = np.append(rows, start + own[scores > 0]), np.append(cosines, scores[scores > 0])
        return rows[largest(cosines, count)]

    def newest_unencoded(self) -> Ints:
        """Return the newest rows that have no vector: as many as a person can wait to have encoded."""
        found = [
            start + np.flatnonzero(~part.vectors.ready(ALL) & part.postings.live)
            for start, part in self._parts
            if part.vectors
        ]
        rows = np.concatenate([_NO_ROWS, *found])
        most = _UNENCODED_IF_SMALL if self.count <= _SMALL else _UNENCODED_IF_LARGE
        return rows[np.argsort(self.numbers[rows])[-most:]]


def _nearest(held: Vectors, pooled: Ints, rows: Ints, count: int) -> tuple[Ints, Floats]:
    if len(rows) > _FULL_SCAN:
        rows = rows[largest(-held.sign_distances(pooled)[rows].astype(np.float32), _OVERSAMPLING * count)]
    cosines = held.cosines(pooled, rows)
    best = largest(cosines, count)
    return rows[best], cosines[best]


def sweep_after(tx: Transaction, caller: str, after: int, encoder: str | None = None) -> Sweep:
    """Read the passages after the number `after`. With `encoder`, an `Encoder.identity`, their vectors too."""
    state = callers.state(tx, caller)
    part = _Unindexed(after, only_hidden=False)
    part.refresh(tx, caller, state, encoder)
    return Sweep([part], state.passages)


@contextlib.contextmanager
def open_sweep(
    db: Database, caller: str, searcher: "Searcher | None", encoder: str | None
) -> Iterator[tuple[Transaction, Sweep]]:
    """Open a read transaction with a sweep of all the caller's passages. A searcher's index saves reading them."""
    if searcher is None:
        with db.read() as tx:
            yield tx, sweep_after(tx, caller, 0, encoder)
        return
    index = searcher.indexes.get(caller)
    with index.lock, db.read() as tx:
        state = callers.state(tx, caller)
        index.refresh(tx, state, encoder)
        searcher.indexes.note_use(index)
        # Taken out while it changes, so that an error leaves no half-read copy.
        hidden, index.hidden = index.hidden or _Unindexed(0, only_hidden=True), None
        hidden.refresh(tx, caller, state, encoder)
        index.hidden = hidden
        yield tx, Sweep([index, hidden], state.passages)


def places_of(tx: Transaction, caller: str, numbers: Iterable[int]) -> dict[int, PassagePlace]:
    """Return the place of each of these passages that exists."""
    rows = tx.run(_PLACES, caller=caller, numbers=list(numbers))
    return {row[0]: PassagePlace(*row)._replace(role=ROLES[row[4]]) for row in rows}


def token_bits_of(tx: Transaction, caller: str, numbers: Iterable[int], encoder: str) -> dict[int, bytes]:
    """Return the token bits that this encoder has stored for these passages."""
    if callers.state(tx, caller).encoder != encoder:
        return {}
    return {number: bits for number, bits in tx.run(_BITS, caller=caller, numbers=list(numbers)) if bits}
