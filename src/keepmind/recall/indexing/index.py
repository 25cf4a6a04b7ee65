"""One caller's search index in memory. Counters in the database tell it when it is out of date."""

import threading
from typing import Any, Protocol

import numpy as np

from keepmind.recall.arrays import Flags, GrowingArray, Ints, spread
from keepmind.recall.indexing import changes, loading
from keepmind.recall.indexing.chains import MISSING, Chains
from keepmind.recall.indexing.labels import Labels
from keepmind.recall.indexing.postings import Postings
from keepmind.recall.indexing.vectors import Vectors
from keepmind.recall.values import LeftOut, ReadLeftOut
from keepmind.store.callers import CallerState
from keepmind.store.database import Transaction

_NO_ROWS = np.zeros(0, np.int64)


class Companion(Protocol):
    """What is kept beside an index, and is dropped when the index is loaded again."""

    @property
    def nbytes(self) -> int: ...

    def afresh(self, tx: Transaction, index: "Index", state: CallerState) -> "Companion": ...


class Index:
    """Parallel arrays with a row for each passage that can be recalled. Hold `lock` while using them.

    A message is identified by the row of its first passage, and `MISSING` stands for no row. A passage that is erased
    or hidden later keeps its row, which is then not `live`: it is in no answer, no statistic and no chain.

    Attributes:
        number: The passage's number in the store.
        position: Its message's position in the conversation.
        at: Its message's time in microseconds.
        conversation: Its conversation's code in `conversation_codes`.
        speaker: Its speaker's code in `speaker_codes`.
        role: Its message's role, as an index into `ROLES`.
        message: Its message.
        size: In a message's first row, how many passages it has.
        chains: Each message's neighbours.
        speaker_counts: How many live rows each speaker's code has.
    """

    def __init__(self, caller: str, read_left_out: ReadLeftOut) -> None:
        self.caller = caller
        self._read_left_out = read_left_out
        self.lock = threading.Lock()
        self._reset()

    def _reset(self) -> None:
        self._epoch = self._incarnation = 0
        self._change = changes.Entry()
        self._in_order = True
        self._loaded_through = 0
        self.number, self.position, self.at, self.speaker = (GrowingArray(np.int64) for _ in range(4))
        self.conversation, self.message, self.speaker_counts = (GrowingArray(np.int32) for _ in range(3))
        self.chains = Chains(self.conversation, self.position)
        self.role, self.size = GrowingArray(np.int8), GrowingArray(np.int32)
        self.labels = Labels()
        self.statements: Companion | None = None
        """The `StatementTable`, once a briefing has needed it. It is kept here so that it goes with these rows."""
        self.conversation_codes: dict[str, int] = {}
        self.speaker_codes: dict[str, int] = {}
        self.left_out = LeftOut()
        self.hidden: Any = None
        """A sweep's copy of the hidden passages. It is dropped at each change."""
        self.postings = Postings()
        self.vectors: Vectors | None = None

    def __len__(self) -> int:
        return len(self.number.values)

    @property
    def count(self) -> int:
        """How many rows are live."""
        return self.postings.count

    @property
    def live(self) -> Flags:
        return self.postings.live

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
        """Take out the passages that are gone, and load the new ones. `encoder` is an `Encoder.identity`."""
        while self.advance(tx, state, encoder):
            pass

    def advance(self, tx: Transaction, state: CallerState, encoder: str | None) -> bool:
        """Do a short part of `refresh`, and return whether more is left. The next part may be in a later snapshot."""
        try:
            changed = state.index_epoch != self._epoch or state.passages < self._loaded_through
            removed, start = self._catch_up(tx, state) if changed else _NO_ROWS, len(self)
            if self._loaded_through < state.passages:
                part = loading.passages_after(tx, self.caller, self._loaded_through)
                more = part and len(part.numbers) == loading.PASSAGE_PART
                self._loaded_through = int(part.numbers[-1]) if part and more else state.passages
                if part:
                    self._add(part)
            if len(removed) or len(self) > start:
                self._in_order &= self.chains.update(self._messages_from(start), removed, len(self.conversation_codes))
            if self._loaded_through < state.passages:
                return True
            self.postings.sort()
            if not self._in_order:
                self.chains.rebuild(self._messages_from(0))
                self._in_order = True
            return bool(encoder and self._advance_vectors(tx, state, encoder))
        except BaseException:
            self._reset()
            raise

    def _catch_up(self, tx: Transaction, state: CallerState) -> Ints:
        """Follow the log of changes and return the removed messages, or start again if the log does not say enough."""
        is_same = len(self) and state.incarnation == self._incarnation and state.passages >= self._loaded_through
        logged = changes.since(tx, self.caller, self._change) if is_same else None
        if logged is None or (messages := self._remove(logged[1])) is None:
            self._reset()
            self._change, messages = changes.newest(tx, self.caller), _NO_ROWS
        else:
            self._change = logged[0]
        self._epoch, self._incarnation, self.hidden = state.index_epoch, state.incarnation, None
        self.left_out = self._read_left_out(tx, self.caller)
        return messages

    def _remove(self, ranges: bytes) -> Ints | None:
        """Remove the rows in these ranges of numbers and return their messages, or `None` if one is not whole."""
        edges = self.number.values.searchsorted(np.frombuffer(ranges, np.int64)).reshape(-1, 2)
        starts, ends = edges[edges[:, 0].argsort()].T
        # Ranges overlap when a passage was hidden and then erased.
        starts[1:] = np.maximum(starts[1:], np.maximum.accumulate(ends)[:-1])
        rows = spread(starts, np.maximum(ends - starts, 0))
        rows = rows[self.live[rows]]
        self.postings.remove(rows)
        owners = self.message.values[rows]
        messages = rows[owners == rows]
        if self.live[owners].any() or self.size.values[messages].sum() != len(rows):
            return None
        self.speaker_counts.values -= np.bincount(self.speaker.values[rows], minlength=len(self.speaker_codes))
        if self.vectors:
            self.vectors.remove(rows)
        return messages  # type: ignore[no-any-return]

    def _add(self, part: loading.PassageColumns) -> None:
        start = len(self)
        self.number.extend(part.numbers)
        self.position.extend(part.positions)
        self.at.extend(part.times)
        self.role.extend(part.roles)
        self.conversation.extend(_codes_of(part.conversation_ids, self.conversation_codes))
        self.speaker.extend(speakers := _codes_of(part.speakers, self.speaker_codes))
        self.speaker_counts.resize(len(self.speaker_codes))
        self.speaker_counts.values += np.bincount(speakers, minlength=len(self.speaker_codes))
        self.postings.add(part.terms, part.term_counts)

        rows, codes, positions = np.arange(start, len(self)), self.conversation.values, self.position.values
        begins = (codes[rows] != codes[rows - 1]) | (positions[rows] != positions[rows - 1])
        begins[0] |= not (start and self.live[start - 1])
        unfinished = self.message.values[-1] if start else MISSING
        self.message.extend(np.maximum.accumulate(np.where(begins, rows, unfinished)))
        self.size.resize(len(self))
        np.add.at(self.size.values, self.message.values[start:], 1)

    def _messages_from(self, start: int) -> Ints:
        """Return the live messages from this row on."""
        return start + np.flatnonzero((self.message.values[start:] == np.arange(start, len(self))) & self.live[start:])

    def _advance_vectors(self, tx: Transaction, state: CallerState, identity: str) -> bool:
        if self.vectors is None or self.vectors.identity != identity:
            self.vectors = Vectors(identity)
        vectors = self.vectors
        vectors.resize(len(self))
        stored = state.encoded if state.encoder == identity and len(self) else 0
        if vectors.loaded_through < stored:
            part = loading.vectors_after(tx, self.caller, vectors.loaded_through, vectors.width)
            more = part and len(part.numbers) == loading.VECTOR_PART
            vectors.loaded_through = int(part.numbers[-1]) if part and more else state.encoded
            if part:
                rows = np.minimum(self.number.values.searchsorted(part.numbers), len(self) - 1)
                # Hidden passages have no row, and some rows were encoded ahead of the backlog.
                new = (self.number.values[rows] == part.numbers) & ~vectors.ready(rows) & self.live[rows]
                if new.all():
                    vectors.put(rows, part.pooled)
                    vectors.pieces.add(rows, part.pieces, part.piece_counts)
                elif new.any():
                    vectors.put(rows[new], part.pooled[new])
                    vectors.pieces.add(rows[new], part.pieces[new.repeat(part.piece_counts)], part.piece_counts[new])
            for number in [number for number in vectors.unsaved_bits if number <= vectors.loaded_through]:
                del vectors.unsaved_bits[number]
        return vectors.loaded_through < stored

    def unencoded(self, most: int) -> Ints:
        """Return the rows that have no vector, among the newest `most` live ones."""
        if self.vectors is None or self.vectors.count == self.count:
            return _NO_ROWS
        newest = np.flatnonzero(self.live)[-most:]
        return newest[~self.vectors.ready(newest)]


def _codes_of(values: list[str], codes: dict[str, int]) -> Ints:
    """Return each value's code, and add a code to `codes` for each new value."""
    for value in dict.fromkeys(values):
        codes.setdefault(value, len(codes))
    return np.fromiter(map(codes.__getitem__, values), np.int32, len(values))
