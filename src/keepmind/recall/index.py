"""One caller's index in this process. The database is the truth; this follows its counters."""

import threading
from collections.abc import Hashable, Sequence
from typing import Any, TypeVar

import numpy as np
from sqlalchemy import bindparam, select

from keepmind.recall.arrays import Growing, Ints
from keepmind.recall.postings import Postings
from keepmind.recall.vectors import Vectors
from keepmind.store import tables
from keepmind.store.callers import CallerState
from keepmind.store.database import Transaction
from keepmind.store.statement import Statement
from keepmind.store.tables import conversations, passages

K = TypeVar("K", bound=Hashable)

NONE = -1
_DAY_MICROS = 86_400_000_000
# Rows are read in parts, so that loading needs little more memory than the index.
_PASSAGE_PART, _VECTOR_PART = 50_000, 8_000

_PASSAGES = Statement(
    select(*passages.c["number", "conversation_id", "position", "at", "speaker", "terms"])
    .where(passages.c.caller == bindparam("caller"), passages.c.number > bindparam("after"), passages.c.hidden == 0)
    .order_by(passages.c.number)
    .limit(_PASSAGE_PART)
)
_VECTORS = Statement(
    select(*tables.vectors.c["number", "pooled", "pieces"])
    .where(tables.vectors.c.caller == bindparam("caller"), tables.vectors.c.number > bindparam("after"))
    .order_by(tables.vectors.c.number)
    .limit(_VECTOR_PART)
)
_PRIVATE = Statement(
    select(conversations.c.id).where(conversations.c.caller == bindparam("caller"), conversations.c.memory_enabled == 0)
)


class Index:
    """Arrays with a row for each passage. A message is named by the row of its first passage."""

    def __init__(self, caller: str) -> None:
        self.caller = caller
        self.lock = threading.Lock()
        self._reset(0)

    def _reset(self, epoch: int) -> None:
        self._epoch = epoch
        self._loaded_through = 0
        self.number, self.position, self.at, self.speaker = (Growing(np.int64) for _ in range(4))
        self.conversation, self.day, self.message, self.previous, self.next = (Growing(np.int32) for _ in range(5))
        self.conversation_codes: dict[str, int] = {}
        self.speaker_codes: dict[bytes, int] = {}
        self.private: set[str] = set()
        """The conversations whose memory is off."""
        self.postings = Postings()
        self.vectors: Vectors | None = None
        self._last_message: dict[int, int] = {}

    def __len__(self) -> int:
        return len(self.number.values)

    @property
    def nbytes(self) -> int:
        fixed = 8_000 + 200 * len(self.conversation_codes)
        return fixed + 64 * len(self) + self.postings.nbytes + (self.vectors.nbytes if self.vectors else 0)

    def refresh(self, tx: Transaction, state: CallerState, encoder: tuple[str, int] | None) -> None:
        """Catch up with the store. `encoder` is the identity and width of the one in use."""
        try:
            if state.index_epoch != self._epoch or state.passages < self._loaded_through:
                self._reset(state.index_epoch)
                self.private = {row[0] for row in tx.run(_PRIVATE, caller=self.caller)}
            while self._loaded_through < state.passages:
                rows = tx.run(_PASSAGES, caller=self.caller, after=self._loaded_through)
                self._loaded_through = rows[-1][0] if len(rows) == _PASSAGE_PART else state.passages
                if rows:
                    self._add(*zip(*rows, strict=True))
            if encoder:
                self._refresh_vectors(tx, state, *encoder)
        except BaseException:
            self._reset(0)
            raise

    def _add(self, *columns: Sequence[Any]) -> None:
        numbers, conversation_ids, positions, times, speakers, terms = columns
        start = len(self)
        self.number.extend(numbers)
        self.position.extend(positions)
        self.at.extend(times)
        self.day.extend(self.at.values[start:] // _DAY_MICROS)
        self.conversation.extend(_coded(conversation_ids, self.conversation_codes))
        self.speaker.extend(_coded(speakers, self.speaker_codes))
        self.postings.add(terms)
        self._link(start, self.conversation.values[start:].tolist(), positions)

    def _link(self, start: int, codes: list[int], positions: Sequence[int]) -> None:
        """Chain each conversation's messages, so that a message can share its neighbours' scores."""
        last, owners, earlier = self._last_message, [], []
        owner = int(self.message.values[-1]) if start else NONE
        place = (int(self.conversation.values[owner]), int(self.position.values[owner])) if start else None
        for row, here in enumerate(zip(codes, positions, strict=True), start):
            if here == place:
                earlier.append(NONE)
            else:
                earlier.append(last.get(here[0], NONE))
                last[here[0]] = owner = row
                place = here
            owners.append(owner)
        self.message.extend(owners)
        self.previous.extend(earlier)
        self.next.extend([NONE] * len(owners))
        linked = np.flatnonzero(self.previous.values[start:] != NONE) + start
        self.next.values[self.previous.values[linked]] = linked

    def _refresh_vectors(self, tx: Transaction, state: CallerState, identity: str, width: int) -> None:
        if self.vectors is None or self.vectors.identity != identity:
            self.vectors = Vectors(identity, width)
        vectors = self.vectors
        vectors.resize(len(self))
        while state.encoder == identity and vectors.loaded_through < state.encoded and len(self):
            found = tx.run(_VECTORS, caller=self.caller, after=vectors.loaded_through)
            vectors.loaded_through = found[-1][0] if len(found) == _VECTOR_PART else state.encoded
            numbers = np.array([row[0] for row in found], np.int64)
            rows = np.minimum(self.number.values.searchsorted(numbers), len(self) - 1)
            if (visible := self.number.values[rows] == numbers).any():
                found = found if visible.all() else [found[at] for at in np.flatnonzero(visible)]
                vectors.put(rows[visible], [row[1] for row in found], [row[2] for row in found])
            for number in [number for number in vectors.unsaved_bits if number <= vectors.loaded_through]:
                del vectors.unsaved_bits[number]

    def unencoded(self, most: int) -> Ints:
        """The rows without a vector among the newest `most`."""
        if self.vectors is None or self.vectors.count == len(self):
            return np.zeros(0, np.int64)
        start = max(0, len(self) - most)
        return np.flatnonzero(~self.vectors.ready(slice(start, None))) + start


def _coded(values: Sequence[K], codes: dict[K, int]) -> list[int]:
    for value in dict.fromkeys(values):
        codes.setdefault(value, len(codes))
    return list(map(codes.__getitem__, values))
