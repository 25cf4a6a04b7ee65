"""One caller's search index in memory. Counters in the database tell it when it is out of date."""

import threading
from collections.abc import Callable
from typing import Protocol

import numpy as np

from keepmind.recall.arrays import GrowingArray, Ints, run_starts
from keepmind.recall.indexing import loading
from keepmind.recall.indexing.labels import Labels
from keepmind.recall.indexing.postings import Postings
from keepmind.recall.indexing.vectors import Vectors
from keepmind.store.callers import CallerState
from keepmind.store.database import Transaction

MISSING = -1


ReadPrivate = Callable[[Transaction, str], set[str]]
"""Gives the ids of a caller's conversations whose memory is off."""


class Companion(Protocol):
    """What is kept beside an index, and is dropped when the index is loaded again."""

    @property
    def nbytes(self) -> int: ...


class Index:
    """Parallel arrays with a row for each passage that can be recalled. Hold `lock` while using them.

    A message is identified by the row of its first passage, and `MISSING` stands for no row.

    Attributes:
        number: The passage's number in the store.
        position: Its message's position in the conversation.
        at: Its message's time in microseconds.
        conversation: Its conversation's code in `conversation_codes`.
        speaker: Its speaker's code in `speaker_codes`.
        role: Its message's role, as an index into `ROLES`.
        message: Its message.
        size: In a message's first row, how many passages it has.
        previous: In a message's first row, the message before it. `next` has the one after it.
    """

    def __init__(self, caller: str, read_private: ReadPrivate) -> None:
        self.caller = caller
        self._read_private = read_private
        self.lock = threading.Lock()
        self._reset(0)

    def _reset(self, epoch: int) -> None:
        self._epoch = epoch
        self._loaded_through = 0
        self.number, self.position, self.at, self.speaker = (GrowingArray(np.int64) for _ in range(4))
        self.conversation, self.message, self.previous, self.next = (GrowingArray(np.int32) for _ in range(4))
        self.role, self.size = GrowingArray(np.int8), GrowingArray(np.int32)
        self.labels = Labels()
        self.statements: Companion | None = None
        """The `StatementTable`, once a briefing has needed it. It is kept here so that it goes with these rows."""
        self.conversation_codes: dict[str, int] = {}
        self.speaker_codes: dict[str, int] = {}
        self.private: set[str] = set()
        """The conversations whose memory is off."""
        self.postings = Postings()
        self.vectors: Vectors | None = None
        self._last_message = GrowingArray(np.int32)

    def __len__(self) -> int:
        return len(self.number.values)

    @property
    def nbytes(self) -> int:
        """An estimate of the memory that the index takes."""
        fixed = 8_000 + 200 * len(self.conversation_codes)
        return (
            fixed
            + 64 * len(self)
            + self.labels.nbytes
            + (self.statements.nbytes if self.statements else 0)
            + self.postings.nbytes
            + (self.vectors.nbytes if self.vectors else 0)
        )

    def refresh(self, tx: Transaction, state: CallerState, encoder: str | None) -> None:
        """Load the new passages, or all of them if old ones changed. `encoder` is an `Encoder.identity`."""
        try:
            if state.index_epoch != self._epoch or state.passages < self._loaded_through:
                self._reset(state.index_epoch)
                self.private = self._read_private(tx, self.caller)
            while self._loaded_through < state.passages:
                part = loading.passages_after(tx, self.caller, self._loaded_through)
                more = part and len(part.numbers) == loading.PASSAGE_PART
                self._loaded_through = int(part.numbers[-1]) if part and more else state.passages
                if part:
                    self._add(part)
            self.postings.sort()
            if encoder:
                self._refresh_vectors(tx, state, encoder)
        except BaseException:
            self._reset(0)
            raise

    def _add(self, part: loading.PassageColumns) -> None:
        start, known = len(self), len(self.conversation_codes)
        self.number.extend(part.numbers)
        self.position.extend(part.positions)
        self.at.extend(part.times)
        self.role.extend(part.roles)
        self.conversation.extend(_codes_of(part.conversation_ids, self.conversation_codes))
        self.speaker.extend(_codes_of(part.speakers, self.speaker_codes))
        self._last_message.extend([MISSING] * (len(self.conversation_codes) - known))
        self.postings.add(part.terms, part.term_counts)
        self._link(start)

    def _link(self, start: int) -> None:
        """Chain each conversation's messages, so that a message can share its neighbours' scores."""
        rows, codes, positions = np.arange(start, len(self)), self.conversation.values, self.position.values
        begins = (codes[rows] != codes[rows - 1]) | (positions[rows] != positions[rows - 1]) | (rows == 0)
        unfinished = self.message.values[-1] if start else MISSING
        self.message.extend(np.maximum.accumulate(np.where(begins, rows, unfinished)))
        self.size.resize(len(self))
        np.add.at(self.size.values, self.message.values[start:], 1)
        for links in (self.previous, self.next):
            links.extend(np.full(len(rows), MISSING))
        if not begins.any():
            return
        messages = rows[begins]
        messages = messages[codes[messages].argsort(kind="stable")]
        owners, last = codes[messages], self._last_message.values
        firsts = run_starts(owners)
        earlier = np.concatenate(([MISSING], messages[:-1]))
        earlier[firsts] = last[owners[firsts]]
        last[owners[firsts]] = np.maximum.reduceat(messages, firsts)
        self.previous.values[messages] = earlier
        self.next.values[earlier[earlier != MISSING]] = messages[earlier != MISSING]
        if ((earlier != MISSING) & (positions[earlier] > positions[messages])).any():
            self._link_by_position()

    def _link_by_position(self) -> None:
        """A message that was partly withheld, or readmitted, has newer passages than the messages after it."""
        codes, messages = self.conversation.values, np.unique(self.message.values)
        messages = messages[np.lexsort((self.position.values[messages], codes[messages]))]
        follows = codes[messages[1:]] == codes[messages[:-1]]
        self.previous.values[messages] = np.concatenate(([MISSING], np.where(follows, messages[:-1], MISSING)))
        self.next.values[messages] = np.concatenate((np.where(follows, messages[1:], MISSING), [MISSING]))
        lasts = messages[self.next.values[messages] == MISSING]
        self._last_message.values[codes[lasts]] = lasts

    def _refresh_vectors(self, tx: Transaction, state: CallerState, identity: str) -> None:
        if self.vectors is None or self.vectors.identity != identity:
            self.vectors = Vectors(identity)
        vectors = self.vectors
        vectors.resize(len(self))
        while state.encoder == identity and vectors.loaded_through < state.encoded and len(self):
            part = loading.vectors_after(tx, self.caller, vectors.loaded_through, vectors.width)
            more = part and len(part.numbers) == loading.VECTOR_PART
            vectors.loaded_through = int(part.numbers[-1]) if part and more else state.encoded
            if part:
                rows = np.minimum(self.number.values.searchsorted(part.numbers), len(self) - 1)
                # Hidden passages have no row, and some rows were encoded ahead of the backlog.
                new = (self.number.values[rows] == part.numbers) & ~vectors.ready(rows)
                if new.all():
                    vectors.put(rows, part.pooled, part.pieces)
                elif new.any():
                    vectors.put(rows[new], part.pooled[new], part.pieces[new.repeat(part.piece_counts)])
            for number in [number for number in vectors.unsaved_bits if number <= vectors.loaded_through]:
                del vectors.unsaved_bits[number]

    def unencoded(self, most: int) -> Ints:
        """Return the rows that have no vector, among the newest `most`."""
        if self.vectors is None or self.vectors.count == len(self):
            return np.zeros(0, np.int64)
        start = max(0, len(self) - most)
        return np.flatnonzero(~self.vectors.ready(slice(start, None))) + start


def _codes_of(values: list[str], codes: dict[str, int]) -> Ints:
    """Return each value's code, and add a code to `codes` for each new value."""
    for value in dict.fromkeys(values):
        codes.setdefault(value, len(codes))
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
